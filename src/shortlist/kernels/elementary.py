"""Functions in forms that vectorise. Numba's cache misses a change here, so clear it."""

import math

import numpy as np

from shortlist.kernels.compiler import inner

_EXP_SERIES = np.array([1 / math.factorial(k) for k in range(12, -1, -1)])
_LOG_SERIES = 2 / np.arange(31, 0, -2)


@inner
def exp(x: float) -> float:
    """libm's exp is a call, which stops a loop from vectorising."""
    x = min(max(x, -700.0), 700.0)
    halvings = np.floor(x * (1 / math.log(2)) + 0.5)
    rest, total = x - halvings * math.log(2), 0.0
    for i in range(13):
        total = total * rest + _EXP_SERIES[i]
    return total * np.int64((np.int32(halvings) + 1023) << 52).view(np.float64)


@inner
def log1p(x: float) -> float:
    """For x from 0 to 1, by the series of atanh."""
    z = x / (2 + x)
    square, total = z * z, 0.0
    for i in range(16):
        total = total * square + _LOG_SERIES[i]
    return total * z
