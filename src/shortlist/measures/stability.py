"""How much repeated selections agree. `supports` is selections by features."""

from math import ceil

import numpy as np

from shortlist._types import Array


def stability(supports: Array) -> float:
    """Nogueira's index: 1 where all agree, about 0 where they are random.

    Selections that are all empty, or all full, agree. One selection has no stability (NaN).
    """
    count, frequencies = len(supports), supports.mean(axis=0)
    if count < 2:
        return np.nan
    share = frequencies.mean() if supports.size else 0
    if share in (0, 1):
        return 1.0
    variance = count / (count - 1) * (frequencies * (1 - frequencies)).mean()
    return float(1 - variance / (share * (1 - share)))


def false_selection_bound(supports: Array, vote_share: float) -> float | None:
    """On the expected number, for both halves of each division (Shah and Samworth 2013).

    `supports` is half-samples by selectors by features.
    """
    if vote_share <= 0.5 or not supports.size:
        return None
    sizes = supports.sum(axis=2).mean(axis=0)
    return float((sizes**2).mean() / ((2 * vote_share - 1) * supports.shape[2]))


def multi_split_p_values(by_split: Array) -> Array:
    """Combine each feature's p-values across splits (Meinshausen, Meier and Bühlmann 2009).

    The shares and the interpolated quantiles are those of R's hdi.
    """
    count, least_share = len(by_split), 0.05
    shares = np.arange(ceil(least_share * count - 1e-9), count) / count
    ratios = np.quantile(by_split, shares, axis=0) / shares[:, None]
    return np.minimum(1, (1 - np.log(shares[0])) * ratios.min(axis=0))
