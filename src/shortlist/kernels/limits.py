"""What kernels and plain code must agree on. Importing it loads no Numba."""

UNLIKELY = 0.01
"""However light a row is, a chance above this is never taken for 0."""

SLOTS = 32
"""The codes that a tree's column may have."""
NUMBER, GAPPY, CATEGORY = range(3)
"""The kinds of a tree's columns. The last code of a gappy number stands for a gap."""
GIVEN, SQUARES, CLASSES = range(3)
"""The losses of boosting. The kernels differentiate all but the first themselves."""
