"""How much rounding error a column may carry, from its type or from its values."""

from typing import Any

import numpy as np

from shortlist._types import Array

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
# With only three digits, the margin that the wider types get would swallow real differences.
HALF = float(np.finfo(np.float16).eps) / 4

# A double's last 29 bits are those that a single lacks. The next four are a single's last.
_BEYOND_SINGLE, _LAST_OF_SINGLE = (1 << 29) - 1, 15 << 29


def precision_of(dtype: Any) -> float:
    """Of a NumPy or pandas type, whether plain, nullable, sparse or backed by Arrow."""
    if dtype.kind != "f":
        return DOUBLE
    size = getattr(dtype, "subtype", dtype).itemsize
    return HALF if size == 2 else SINGLE if size == 4 else DOUBLE


def bits_used(X: Array) -> Array:
    """For each column, the bits set in any value, and in any that is not a whole number.

    Bits that cannot change `widened_precision` may be left out. Blocks of rows merge by `|`.
    """
    used = np.zeros((2, X.shape[1]), dtype=np.int64)
    if X.dtype != np.float64:
        return used
    # The first row rules out most true doubles, and spares reading the rest.
    used[0] = X[0].view(np.int64)
    if (used[0] & _BEYOND_SINGLE).all():
        return used
    used[0] = np.bitwise_or.reduce(X.view(np.int64))
    columns = np.flatnonzero((used[0] & _BEYOND_SINGLE == 0) & (used[0] & _LAST_OF_SINGLE != 0))
    values = X[:, columns]
    used[1, columns] = np.bitwise_or.reduce(values.view(np.int64) * (np.rint(values) != values))
    return used


def widened_precision(used: Array) -> Array:
    """Single for doubles that fill a single's digits and no more. Whole numbers are exact."""
    was_single = (used[0] & _BEYOND_SINGLE == 0) & (used[1] & _LAST_OF_SINGLE != 0)
    return np.where(was_single, SINGLE, DOUBLE)
