"""Cut number columns at their exact quantiles, so that bins depend only on the values' ranks.

A column in memory is sorted. A lazy one is tallied, and the entries of its tally that a cut may
fall in are tallied again, more finely, until none is left.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.data.rows import BLOCK_CELLS, RowSource, Sample
from shortlist.data.table import as_slice
from shortlist.kernels import bins as kernels
from shortlist.kernels.threads import in_ranges

TALLY_CAPACITY = 4096
WINDOW_CAPACITY = 512
ONCE_EACH = np.empty(0, dtype=np.int64)

Reader = Callable[[Sample], Array]
"""Some number columns of a partition."""


class Infinite(Exception):
    """A column holds infinity; the caller can tell which."""


@dataclass(frozen=True)
class BinRule:
    """How finely to cut, given the rows and how many variables a table crosses."""

    bins: int
    most_distinct: int
    """A column with no more values than this is discrete, and is counted as it is."""

    @classmethod
    def of(cls, n_rows: int, crossed: int) -> Self:
        bins = int(np.clip(round(n_rows ** (1 / (crossed + 1))), 2, kernels.MOST_BINS // 2))
        # More values than this would show information by chance that the binned columns lack.
        affordable = max(bins, n_rows // 10**crossed, min(10, n_rows // 2))
        return cls(bins, min(kernels.MOST_BINS, affordable))

    @property
    def most_bins(self) -> int:
        """A value with a bin of its own may part the values around it."""
        return max(kernels.MOST_BINS, 2 * self.bins)


@dataclass(frozen=True)
class Cuts:
    edges: Array
    n_bins: Array
    has_gaps: Array
    is_discrete: Array

    @classmethod
    def of(cls, X: Array, rule: BinRule) -> Self:
        """Of whole columns in memory."""
        small = Tally.of_small(X, 2 * kernels.SMALL)
        sizes, has_gaps = small.sizes, np.zeros(X.shape[1], dtype=bool)
        edges, n_bins = np.zeros((len(sizes), rule.most_bins)), np.empty_like(sizes)
        setting = (rule.bins, rule.most_distinct, edges, n_bins)
        if len(rest := np.flatnonzero(sizes < 0)) < len(sizes):
            kernels.cut_tallies(small.values, small.counts, sizes, *setting)
        for which, ordered, lengths in _sorted_columns(X, rest):
            kernels.cut_sorted(ordered, lengths, which, sizes, *setting)
            has_gaps[which] = lengths < len(X)
        return cls(edges, n_bins, has_gaps, sizes <= rule.most_distinct)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def at_most(self, count: int) -> Self:
        """With evenly spaced edges, of a column that has more bins."""
        steps = np.maximum(self.n_bins / count, 1)[:, None]
        edges = np.take_along_axis(self.edges, (np.arange(1, count) * steps).astype(int) - 1, 1)
        return replace(self, edges=edges, n_bins=np.minimum(self.n_bins, count))

    def write(self, X: Array, first: int, rows: Array, codes: Array) -> None:
        """Code the columns of X, which are this one's from `first` on, into these rows."""
        own = (self.edges[first:], self.n_bins[first:], rows, codes)

        def some(start: int, stop: int) -> None:
            if kernels.assign_bins(X, start, stop, *own):
                raise Infinite

        in_ranges(some, X.shape[1], 10 * X.size)


@dataclass(frozen=True)
class Tally:
    """The values and counts of each column, or of each window; see `shortlist.kernels.bins`."""

    values: Array
    counts: Array
    sizes: Array
    shifts: Array
    n_rows: int
    capacity: int

    @classmethod
    def empty(cls, n_columns: int, n_rows: int, capacity: int) -> Self:
        shape = (n_columns, min(n_rows, capacity))
        sizes, shifts = np.zeros((2, n_columns), dtype=np.int64)
        values, counts = np.empty(shape), np.empty(shape, dtype=np.int64)
        return cls(values, counts, sizes, shifts, n_rows, capacity)

    @classmethod
    def of_small(cls, X: Array, capacity: int) -> Self:
        """Only the columns of small whole numbers. The others have a size of -1."""
        tally = cls.empty(X.shape[1], len(X), capacity)
        kernels.tally_small(X, tally.values, tally.counts, tally.sizes)
        return tally

    @classmethod
    def of(cls, X: Array) -> Self:
        """NaN is not tallied."""
        tally = cls.of_small(X, TALLY_CAPACITY)
        for which, ordered, lengths in _sorted_columns(X, np.flatnonzero(tally.sizes < 0)):
            tally._fill_rows(ordered, ONCE_EACH, lengths, which)
        return tally

    @classmethod
    def within(cls, X: Array, windows: list[Array]) -> Self:
        """`windows` has for each column some pairs of a least value and a value to stay under."""
        firsts = np.cumsum([0, *map(len, windows)])
        tally = cls.empty(firsts[-1], len(X), WINDOW_CAPACITY)
        for which, ordered, _ in _sorted_columns(X, np.flatnonzero(np.diff(firsts))):
            for column, row in zip(which.tolist(), ordered, strict=True):
                starts, stops = row.searchsorted(windows[column].T)
                tally._fill(row, ONCE_EACH, starts, stops, np.arange(*firsts[column : column + 2]))
        return tally

    def merged(self, other: Self) -> Self:
        tally = self.empty(len(self.sizes), self.n_rows + other.n_rows, self.capacity)
        tally.shifts[:] = np.maximum(self.shifts, other.shifts)
        (left, left_counts), (right, right_counts) = self._padded(), other._padded()
        values = np.hstack([left, right])
        order = values.argsort(axis=1, kind="stable")
        counts = np.take_along_axis(np.hstack([left_counts, right_counts]), order, axis=1)
        ordered = np.take_along_axis(values, order, axis=1)
        tally._fill_rows(ordered, counts, self.sizes + other.sizes, np.arange(len(values)))
        return tally

    def entries(self) -> list["Entries"]:
        rows = zip(self.values, self.counts, self.sizes, self.shifts, strict=True)
        return [Entries(v[:n], c[:n], (c[:n] > 1) & (shift > 0)) for v, c, n, shift in rows]

    def _padded(self) -> tuple[Array, Array]:
        width = self.sizes.max(initial=0)
        used = np.arange(width) < self.sizes[:, None]
        return np.where(used, self.values[:, :width], np.nan), self.counts[:, :width]

    def _fill_rows(self, ordered: Array, repeats: Array, lengths: Array, which: Array) -> None:
        starts = np.arange(len(ordered)) * ordered.shape[1]
        self._fill(ordered.ravel(), repeats.ravel(), starts, starts + lengths, which)

    def _fill(
        self, ordered: Array, repeats: Array, starts: Array, stops: Array, which: Array
    ) -> None:
        ordered += 0.0  # turns -0.0, whose leading bit differs, into 0.0
        own = (self.values, self.counts, self.sizes, self.shifts)
        kernels.tally_sorted(ordered, repeats, starts, stops, which, *own)


@dataclass
class Entries:
    """One column's tally. A pooled entry may hold any values from its own up to the next's."""

    values: Array
    counts: Array
    is_pooled: Array

    def cut(self, rule: BinRule, edges: Array) -> tuple[int, Array]:
        """Write the edges. Return the number of bins, and the entries that put them in doubt."""
        is_split = np.zeros(len(self.values), dtype=bool)
        setting = (rule.bins, rule.most_distinct, edges, is_split)
        n_bins = kernels.cut_entries(self.values, self.counts, *setting)
        return n_bins, np.flatnonzero(is_split & self.is_pooled)

    def windows(self, positions: Array) -> Array:
        return np.append(self.values, np.inf)[positions[:, None] + np.arange(2)]

    def refine(self, positions: Array, finer: Iterator[Self]) -> None:
        """Replace each of these entries by the next of `finer`."""
        parts = [next(finer) for _ in positions]
        for name, own in list(vars(self).items()):
            pieces = np.split(own, np.column_stack([positions, positions + 1]).ravel())
            pieces[1::2] = [getattr(part, name) for part in parts]
            setattr(self, name, np.concatenate(pieces))


def streamed_cuts(source: RowSource, readers: list[Reader], crossed: int) -> tuple[int, Cuts]:
    """The number of rows, and the cuts that `Cuts.of` would find if they were in memory."""
    tallies = source.reduce(lambda part: [Tally.of(read(part)) for read in readers], _merged)
    n_rows, firsts = tallies[0].n_rows, np.cumsum([0, *(len(each.sizes) for each in tallies)])
    columns = [entries for tally in tallies for entries in tally.entries()]
    rule, edges = BinRule.of(n_rows, crossed), np.zeros((len(columns), kernels.MOST_BINS))
    while True:
        n_bins, doubts = zip(
            *(c.cut(rule, e) for c, e in zip(columns, edges, strict=True)), strict=True
        )
        if not any(map(len, doubts)):
            break
        windows = [column.windows(doubt) for column, doubt in zip(columns, doubts, strict=True)]
        jobs = [
            (read, own)
            for i, read in enumerate(readers)
            if any(map(len, own := windows[firsts[i] : firsts[i + 1]]))
        ]
        tallies = source.reduce(partial(_tally_windows, jobs), _merged)
        finer = (entries for tally in tallies for entries in tally.entries())
        for column, doubt in zip(columns, doubts, strict=True):
            column.refine(doubt, finer)
    has_gaps = np.array([column.counts.sum() < n_rows for column in columns])
    is_discrete = np.array([len(column.values) <= rule.most_distinct for column in columns])
    return n_rows, Cuts(edges, np.array(n_bins), has_gaps, is_discrete)


def column_chunks(n_columns: int, n_rows: int) -> list[slice]:
    # Eight columns fill a cache line of a row-major array.
    width = max(8, BLOCK_CELLS // max(n_rows, 1))
    return [slice(start, start + width) for start in range(0, n_columns, width)]


def _tally_windows(jobs: list[tuple[Reader, list[Array]]], part: Sample) -> list[Tally]:
    return [Tally.within(read(part), windows) for read, windows in jobs]


def _merged(left: list[Tally], right: list[Tally]) -> list[Tally]:
    return [a.merged(b) for a, b in zip(left, right, strict=True)]


def _sorted_columns(X: Array, columns: Array) -> Iterator[tuple[Array, Array, Array]]:
    """A few at a time: their positions, their sorted values as rows, and how many are not NaN."""
    for part in column_chunks(len(columns), len(X)):
        which = columns[part]
        ordered = np.array(X[:, as_slice(which) or which].T, np.float64, order="C")
        ordered.sort(axis=1)
        lengths, gappy = np.full(len(ordered), len(X)), np.isnan(ordered[:, -1])
        lengths[gappy] -= np.isnan(ordered[gappy]).sum(axis=1)
        if np.isinf([ordered[:, 0], ordered[np.arange(len(ordered)), lengths - 1]]).any():
            raise Infinite
        yield which, ordered, lengths
