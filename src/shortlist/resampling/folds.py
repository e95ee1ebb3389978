"""Folds and half-samples, listed once so that every candidate meets the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection as splitters

from shortlist._types import Array
from shortlist.data.checks import check_count
from shortlist.data.rows import Sample
from shortlist.learners.refitting import Fold
from shortlist.resampling.seeds import seeded_splitter

N_HALF_SAMPLES = 50


@dataclass(frozen=True)
class Shuffled:
    """A number of folds that are shuffled even in RFECV, which otherwise keeps the rows' order."""

    count: int


def make_folds(
    cv: Any, sample: Sample, stratify: bool, seed: int, *, shuffle: bool = True
) -> list[Fold]:
    return list(each_fold(cv, sample, stratify, seed, shuffle, "cv"))


def each_split(splitter: Any, sample: Sample, stratify: bool, seed: int) -> Iterator[Fold]:
    """An ensemble's splits: the splitter's, or else 50 half-samples."""
    if splitter is None:
        return (half_sample(sample, stratify, seed, number) for number in range(N_HALF_SAMPLES))
    return each_fold(splitter, sample, stratify, seed, True, "splitter")


def each_fold(
    cv: Any, sample: Sample, stratify: bool, seed: int, shuffle: bool, name: str
) -> Iterator[Fold]:
    """From a number of folds, a splitter, or pairs of positions in the rows as they were given."""
    if isinstance(cv, Shuffled):
        cv, shuffle = cv.count, True
    cv = 5 if cv is None else cv
    stratify = stratify and sample.y.n_columns == 1
    if isinstance(cv, Integral):
        check_count(name, cv, 2)
        if sample.groups is None:
            kind = splitters.StratifiedKFold if stratify else splitters.KFold
        else:
            kind = splitters.StratifiedGroupKFold if stratify else splitters.GroupKFold
        cv = kind(cv, shuffle=shuffle, random_state=seed if shuffle else None)
    if isinstance(cv, splitters.PredefinedSplit):
        cv = cv.split()
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(
            f"{name}={cv!r} must be a number of folds, a splitter or a list of splits."
        )
    if hasattr(cv, "split"):
        is_stock = type(cv).__module__.startswith("sklearn.")
        X = np.empty(sample.n_rows) if is_stock else sample.table.take()
        y = _class_codes(sample) if stratify and is_stock else sample.labels
        folds = iter(seeded_splitter(cv, seed).split(X, y, sample.groups))
    else:
        folds = ((_remaining(train, sample), _remaining(test, sample)) for train, test in cv)
    if (first := next(folds, None)) is None:
        raise ValueError(
            f"{name} gave no splits. A generator works only once; pass a list instead."
        )
    return chain([first], folds)


def half_sample(sample: Sample, stratify: bool, *seed: int) -> Fold:
    """Half of the rows, of each class, or of the groups; and the other half."""
    rng = np.random.default_rng(seed)
    strata = _class_codes(sample) if stratify else np.zeros(sample.n_rows, dtype=np.intp)
    units = np.arange(sample.n_rows)
    if sample.groups is not None:
        _, first_rows, units = np.unique(sample.groups, return_index=True, return_inverse=True)
        strata = strata[first_rows]
    order = rng.permutation(len(strata))
    if stratify:
        order = order[strata[order].astype(np.int16).argsort(kind="stable")]
    is_train = np.zeros(len(strata), dtype=bool)
    is_train[order[rng.integers(2) :: 2]] = True
    return np.flatnonzero(is_train[units]), np.flatnonzero(~is_train[units])


def _class_codes(sample: Sample) -> Array:
    return sample.y.factor(0)[0]


def _remaining(rows: Any, sample: Sample) -> Array:
    """Positions among the rows that a weight of 0 or a missing value has not removed."""
    given = np.arange(sample.table.native.shape[0])
    position = np.full(len(given), -1)
    position[sample.table.rows] = np.arange(sample.n_rows)
    found = position[given[np.asarray(rows) if len(rows) else slice(0)]]
    return found[found >= 0]
