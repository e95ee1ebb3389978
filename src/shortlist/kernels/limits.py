"""What kernels and plain code must agree on. Importing it loads no Numba."""

UNLIKELY = 0.01
"""However light a row is, a chance above this is never taken for 0."""
