"""How long a series remembers. Each takes one value for each moment, in order."""

import numpy as np
from scipy import special
from scipy.ndimage import median_filter

from shortlist._types import Array

PEAK_HEIGHT, PEAK_SURROUNDS, FEW_CYCLES = 12, 25, 4


def means_by(codes: Array, values: Array) -> Array:
    """For each code that occurs, in order."""
    counts = np.bincount(codes)
    return (np.bincount(codes, values)[counts > 0]) / counts[counts > 0]


def lag_correlation(series: Array) -> float:
    """Between each value and the next; 0 for a constant."""
    centred = series - series.mean()
    squares = centred @ centred
    return (
        float(centred[1:] @ centred[:-1] / squares) if squares > 1e-24 * (series @ series) else 0.0
    )


def unevenness(series: Array, n_stretches: int) -> float:
    """The p-value of the F test that equal stretches of it have one mean."""
    centred, n = series - series.mean(), len(series)
    stretches = np.arange(n) * n_stretches // n
    between = np.bincount(stretches) @ means_by(stretches, centred) ** 2
    within = 1 - between / (centred @ centred + 1e-300)
    return float(special.betainc((n - n_stretches) / 2, (n_stretches - 1) / 2, max(within, 0)))


def memory(series: Array) -> float:
    """How many moments are worth one independent one, by Geyer's sum of autocorrelations."""
    centred, n = series - series.mean(), len(series)
    if n < 4 or not centred.any():
        return 1.0
    products = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * n)) ** 2)[: n - n % 2]
    pairs = (products / products[0]).reshape(-1, 2).sum(axis=1)
    return max(1.0, float(2 * pairs[np.logical_and.accumulate(pairs > 0)].sum() - 1))


def is_sorted(values: Array) -> bool:
    """Whether it rises, or falls, throughout or within a few stretches."""
    steps = np.diff(values)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return (
        5 * min(rises, falls) <= max(rises, falls)
        or rises + falls <= 2 * len(np.unique(values)) < len(values) / 20
    )


def spectrum(series: Array) -> tuple[Array, Array, Array]:
    """The power at each frequency; the transform over its size at those around; the peaks."""
    transform = np.fft.rfft((series - series.mean()) * np.hanning(len(series)))[1:]
    power = np.abs(transform) ** 2
    usual = median_filter(power, PEAK_SURROUNDS, mode="mirror") + 1e-300
    is_peak = power > PEAK_HEIGHT * usual
    # A swing that comes only a few times is a drift.
    is_peak[:FEW_CYCLES] = False
    return power, transform / np.sqrt(usual), is_peak
