"""The likelihood of a subset. Models see arrays and term numbers."""
