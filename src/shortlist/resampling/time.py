"""Folds that look forward, and blocks of time. `time` numbers each row's moment."""

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from shortlist._types import Array, Fold
from shortlist.data.checks import check_count
from shortlist.data.rows import Sample

STRETCHES = 100


def forward_folds(count: int, time: Array) -> list[Fold]:
    """Each is tested on what comes next. Rows of one moment stay together.

    Few moments give fewer folds.
    """
    check_count("cv", count, 2)
    moments = np.unique(time, return_inverse=True)[1]
    if (n_moments := moments.max() + 1) < 2:
        raise ValueError("time has only one value. Give a column in which the rows differ.")
    if n_moments <= count:
        return [
            (np.flatnonzero(moments < m), np.flatnonzero(moments == m)) for m in range(1, n_moments)
        ]
    return [
        (np.flatnonzero(moments <= train[-1]), np.flatnonzero(np.isin(moments, test)))
        for train, test in TimeSeriesSplit(count).split(np.arange(n_moments))
    ]


def look_forward(folds: list[Fold]) -> bool:
    """Whether these are a time-series splitter's. One such fold is only a holdout."""
    return len(folds) > 1 and all(
        train.max(initial=0) < test.min(initial=2**62) for train, test in folds
    )


def time_blocks(time: Array, count: int) -> Array:
    """For each row, which of about `count` stretches of equally many moments it is in."""
    moments = np.unique(time, return_inverse=True)[1]
    return moments * min(count, moments.max() + 1) // (moments.max() + 1)


def clusters_of(sample: Sample) -> Array | None:
    """The rows that count as one in a test: a group, or else a stretch of time."""
    if sample.groups is not None or sample.time is None:
        return sample.groups
    return time_blocks(sample.time, STRETCHES)
