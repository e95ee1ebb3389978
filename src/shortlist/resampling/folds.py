"""Folds and half-samples, listed once so that every candidate meets the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection as splitters

from shortlist._types import Array, Fold
from shortlist.data.checks import check_count
from shortlist.data.rows import Sample
from shortlist.resampling.seeds import seeded_splitter
from shortlist.resampling.time import forward_folds

N_HALF_SAMPLES = 50
MOST_EVENTS = 0.6
# Trees are tested on a quarter of the rows, so many times on a table of at least so many.
TREE_FOLDS = [(8000, 2), (1000, 4), (0, 8)]
ROWS_FOR_ONE_FOLD = 2000


@dataclass(frozen=True)
class Shuffled:
    """A number of folds that are shuffled even in RFECV, which otherwise keeps the rows' order."""

    count: int


class PairWatcher:
    """Passes folds on, and notes whether they come in twos whose training rows do not meet."""

    def __init__(self, folds: Iterator[Fold]) -> None:
        self._folds, self.are_pairs = folds, False

    def __iter__(self) -> Iterator[Fold]:
        first, are_apart = None, True
        for train, test in self._folds:
            if first is not None:
                are_apart = are_apart and not np.isin(first, train, kind="table").any()
            first = train if first is None else None
            yield train, test
        self.are_pairs = are_apart and first is None


def make_folds(
    cv: Any,
    sample: Sample,
    stratify: bool,
    seed: int,
    *,
    shuffle: bool = True,
    may_lower: bool = False,
) -> list[Fold]:
    """If `may_lower`, a number of folds is held to what the rows, groups or classes allow."""
    if may_lower and isinstance(cv, Integral):
        check_count("cv", cv, 2)
        return _parts(sample, stratify, seed, int(cv), int(cv))
    return list(each_fold(cv, sample, stratify, seed, shuffle, "cv"))


def folds_for_trees(cv: Any, sample: Sample, stratify: bool, seed: int) -> list[Fold]:
    """Unless told, repeated on a small table and cut short on a large one."""
    if sample.time is not None and (cv is None or isinstance(cv, Integral)):
        return forward_folds(4 if cv is None else int(cv), sample.time)
    if cv is not None:
        return make_folds(cv, sample, stratify, seed)
    count = next(count for least, count in TREE_FOLDS if sample.n_rows >= least)
    return _parts(sample, stratify, seed, 4, count)


def folds_within(folds: list[Fold], rows: Array, n_rows: int) -> list[Fold]:
    """What is left of folds of so many rows, as positions among these."""
    position = np.full(n_rows, -1)
    position[rows] = np.arange(len(rows))
    moved = ((position[train], position[test]) for train, test in folds)
    return [(train[train >= 0], test[test >= 0]) for train, test in moved]


def inner_folds(sample: Sample, stratify: bool, seed: int) -> list[Fold]:
    """Within training rows. One is enough where they are many."""
    if sample.time is not None:
        return forward_folds(3, sample.time)[-1:]
    return _parts(sample, stratify, seed, 4, 1 if sample.n_rows >= ROWS_FOR_ONE_FOLD else 4)


def _parts(sample: Sample, stratify: bool, seed: int, n_parts: int, count: int) -> list[Fold]:
    """So many folds, each of which tests one part. Once all have, the rows are dealt again."""
    stratify = stratify and sample.y.n_columns == 1
    dealt = (_deal(sample, stratify, n_parts, seed, i) for i in range(-(-count // n_parts)))
    masks = (parts == part for parts in dealt for part in range(min(n_parts, sample.n_rows)))
    folds = [(np.flatnonzero(~m), np.flatnonzero(m)) for m in masks if 0 < m.sum() < len(m)]
    if not folds:
        raise ValueError("groups has only one value. Leave it out, or give several groups.")
    return folds[:count]


def each_split(splitter: Any, sample: Sample, stratify: bool, seed: int) -> Iterator[Fold]:
    """An ensemble's splits: the splitter's, or else both halves of 25 divisions."""
    if splitter is None:
        pairs = (half_sample(sample, stratify, seed, i) for i in range(N_HALF_SAMPLES // 2))
        return (fold for first, second in pairs for fold in [(first, second), (second, first)])
    return each_fold(splitter, sample, stratify, seed, True, "splitter")


def each_fold(
    cv: Any, sample: Sample, stratify: bool, seed: int, shuffle: bool, name: str
) -> Iterator[Fold]:
    """From a number of folds, a splitter, or pairs of positions in the rows as they were given."""
    if isinstance(cv, Shuffled):
        cv, shuffle = cv.count, True
    cv = 5 if cv is None else cv
    stratify = (stratify and sample.y.n_columns == 1) or (
        isinstance(cv, Integral) and _has_few_events(sample)
    )
    if is_own := isinstance(cv, Integral):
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
        X = np.empty(sample.n_rows) if is_own else sample.table.take()
        y = sample.labels
        # scikit-learn's splitters take fractions for a quantity.
        if stratify and (is_own or (y.dtype.kind == "f" and (y % 1).any())):
            y = _class_codes(sample)
        rows, given = np.arange(sample.n_rows), seeded_splitter(cv, seed).split(X, y, sample.groups)
        folds = ((_positions(train, rows), _positions(test, rows)) for train, test in given)
    else:
        folds = ((_remaining(train, sample), _remaining(test, sample)) for train, test in cv)
    if (first := next(folds, None)) is None:
        raise ValueError(
            f"{name} gave no splits. A generator works only once; pass a list instead."
        )
    return chain([first], folds)


def half_sample(sample: Sample, stratify: bool, *seed: int) -> Fold:
    """Half of the rows, of each class, or of the groups; and the other half."""
    is_train = _deal(sample, stratify, 2, *seed) == 0
    return np.flatnonzero(is_train), np.flatnonzero(~is_train)


def _deal(sample: Sample, stratify: bool, count: int, *seed: int) -> Array:
    """For each row, which of so many even parts it is in."""
    rng, stratify = np.random.default_rng(seed), stratify or _has_few_events(sample)
    strata = _class_codes(sample) if stratify else np.zeros(sample.n_rows, dtype=np.intp)
    units = np.arange(sample.n_rows)
    if sample.groups is not None:
        _, first_rows, units = np.unique(sample.groups, return_index=True, return_inverse=True)
        strata = strata[first_rows]
    order = rng.permutation(len(strata))
    if stratify:
        order = order[strata[order].astype(np.int16).argsort(kind="stable")]
    parts = np.empty(len(strata), dtype=np.int32)
    parts[order] = (np.arange(len(order)) - rng.integers(min(count, len(order)))) % min(
        count, len(order)
    )
    return parts[units]


def _has_few_events(sample: Sample) -> bool:
    """Whether survival times are censored often enough that splits should share out the events."""
    return (events := sample.events) is not None and events.mean() < MOST_EVENTS


def _class_codes(sample: Sample) -> Array:
    """In the classes' sort order, so that every container gives the same folds."""
    if (events := sample.events) is not None:
        return events.astype(np.intp)
    codes, levels = sample.y.factor(0)
    order = sorted(range(len(levels)), key=lambda i: (isinstance(levels[i], str), levels[i]))
    return np.append(np.argsort(order), -1)[codes]


def _positions(rows: Any, among: Array) -> Array:
    """From a mask, a list, a slice or positions."""
    try:
        return among[rows] if isinstance(rows, slice) or len(rows) else among[:0]
    except IndexError as error:
        raise ValueError(f"A split does not fit the {len(among)} rows: {error}") from error


def _remaining(rows: Any, sample: Sample) -> Array:
    """Positions among the rows that a weight of 0 or a missing value has not removed."""
    position = np.full(sample.table.native.shape[0], -1)
    position[sample.table.rows] = np.arange(sample.n_rows)
    if (position >= 0).sum() < sample.n_rows:
        # Rows were repeated by their counts.
        given = np.arange(len(position))
        return np.flatnonzero(np.isin(given[sample.table.rows], _positions(rows, given)))
    found = _positions(rows, position)
    return found[found >= 0]
