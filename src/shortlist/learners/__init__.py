"""Held-out scores and importances of subsets."""
