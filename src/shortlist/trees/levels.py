"""Categories with more levels than a tree can split by.

A tree sees their commonest levels. Beside the trees each level has an effect of its own, shrunk by
how much the levels really differ, so a category of noise adds next to nothing.
"""

import numpy as np

from shortlist._types import Array
from shortlist.measures.log_p_values import log_chi2_tail


def level_step(
    levels: Array, slopes: Array, curvatures: Array, effects: Array
) -> tuple[Array, float]:
    """Newton's step from these effects to those that a random-effects model gives, and its gain."""
    pulls, sizes = (np.bincount(levels, each, len(effects)) for each in (slopes, curvatures))
    total, squares = sizes.sum() + 1e-300, np.einsum("i,i", slopes, slopes, dtype=np.float64)
    pulls -= sizes * pulls.sum() / total
    own, sizes = sizes * effects - pulls, sizes + 1e-12 * total
    excess = own @ (own / sizes) - squares / total * (np.count_nonzero(pulls) - 1)
    if not excess > 0:
        return -effects, 0.0
    step = own / (sizes + squares / excess) - effects
    return step, float(sizes @ step**2)


def level_log_p(levels: Array, slopes: Array, curvatures: Array, clusters: Array | None) -> float:
    """Of the test that rows of one level have like slopes. Rows of one cluster prove nothing.

    The variance is that of random signs, so it needs no model of the slopes.
    """
    slopes = slopes - curvatures * (slopes.sum(dtype=np.float64) / curvatures.sum(dtype=np.float64))
    slopes, sizes = slopes.astype(np.float64), np.bincount(levels, curvatures)
    weights = 1 / (sizes + sizes.mean() + 1e-300)
    if clusters is not None:
        cells, places = np.unique(clusters * len(sizes) + levels, return_inverse=True)
        levels, slopes = cells % len(sizes), np.bincount(places, slopes)
    squared = slopes * slopes
    sums, squares, fourths = (
        np.bincount(levels, each, len(sizes)) for each in (slopes, squared, squared * squared)
    )
    variances = weights**2 * np.maximum(squares**2 - fourths, 0)
    if not variances.sum() > 1e-12 * (weights**2 @ fourths):
        return 0.0
    # A chi-squared with the same skew.
    df = variances.sum() ** 3 / (variances**1.5).sum() ** 2
    statistic = df + weights @ (sums**2 - squares) * np.sqrt(df / variances.sum())
    return float(log_chi2_tail(max(statistic, 0.0), df))
