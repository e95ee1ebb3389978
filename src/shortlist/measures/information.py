"""Mutual information from counts, in nats."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.encoding import Encoding
from shortlist.kernels import counts
from shortlist.kernels.threads import in_ranges
from shortlist.measures.binning import Coding
from shortlist.measures.counting import Counter, DenseCounter, Pairs, SparseCounter, StreamedCounter
from shortlist.measures.quantiles import BinRule

CELLS_A_BATCH = 1 << 22
MAX_CELLS_A_TABLE = 1 << 27
# With fewer rows a cell than this, a chosen category's levels are pooled to condition on it.
ROWS_A_CELL = 2
ROUNDING = 1e-13


@dataclass(frozen=True)
class Information:
    """Redundancy is I(a; b), or if `conditional` it is I(a; y) - I(a; y | b), of either sign.

    A column with more levels than a discrete one may have shows much information by chance
    alone, so that amount is taken off wherever it takes part.
    """

    counter: Counter
    rule: BinRule
    conditional: bool
    coding: Coding | None = None

    @classmethod
    def of(cls, design: Design, encoding: Encoding, conditional: bool = False) -> Self:
        crossed = 3 if conditional else 2
        if design.source.head.table.is_sparse:
            rule = BinRule.of(design.sample.n_rows, crossed)
            return cls(SparseCounter(design, rule), rule, conditional)
        coding = Coding.of(design, encoding, crossed)
        counter: Counter = StreamedCounter(design.source, coding)
        if design.in_memory:
            counter = DenseCounter(
                coding.codes(design.sample), coding.levels, design.sample.weights
            )
        return cls(counter, coding.rule, conditional, coding)

    @property
    def is_pairwise(self) -> bool:
        return not isinstance(self.counter, StreamedCounter)

    @property
    def varies(self) -> Array:
        """For each column and then the target."""
        return self.counter.levels > 1

    @cached_property
    def relevance(self) -> Array:
        target = len(self.counter.levels) - 1
        return self.mutual(np.arange(target), np.full(target, target))

    def between(self, candidates: Array, chosen: Array) -> Array:
        if not self.conditional:
            return self.mutual(candidates, chosen)
        batches = self._batches(candidates, chosen, int(self.counter.levels[-1]))
        return self.relevance[candidates] - np.concatenate([*map(self._gains, batches)])

    def mutual(self, a: Array, b: Array) -> Array:
        """I(a; b)."""
        batches = self._batches(a, b, 1)
        return np.concatenate([self._of_tables(p, self.counter.tables(p)) for p in batches])

    def has_copy(self, candidate: int, chosen: Array) -> bool:
        levels = self.counter.levels
        alike = abs(self.relevance[chosen] - self.relevance[candidate]) < 1e-11
        for other in chosen[alike & (levels[chosen] == levels[candidate])]:
            table = self.counter.tables(
                Pairs.of(np.array([candidate]), np.array([other]), 1, levels)
            )
            if np.count_nonzero(table > 1e-14 * table.sum()) == levels[candidate]:
                return True
        return False

    @cached_property
    def _has_many(self) -> Array:
        return self.counter.levels[:-1] > self.rule.most_distinct + 1

    @cached_property
    def _is_corrected(self) -> Array:
        levels, rule = self.counter.levels[:-1], self.rule
        corrected = self._has_many.copy()
        has_bins = self.coding is not None and not self.coding.cuts.is_discrete[:-1].all()
        # Beside coarsely binned columns, one that is counted as it is would have the edge.
        if has_bins and (levels[~corrected] > rule.bins + 1).any():
            corrected[:] = True
        return np.append(corrected, False)

    def _batches(self, a: Array, b: Array, depth: int) -> Iterator[Pairs]:
        levels = self.counter.levels
        cells = levels[a] * levels[b] * depth
        if cells.max(initial=0) > MAX_CELLS_A_TABLE:
            raise ValueError(
                f"Two columns' levels make a table of {cells.max():,} cells; the limit is "
                f"{MAX_CELLS_A_TABLE:,}. Pool rare levels, or exclude the columns with many."
            )
        cuts = np.flatnonzero(np.diff(np.cumsum(cells) // CELLS_A_BATCH)) + 1
        for batch in zip(np.split(a, cuts), np.split(b, cuts), strict=True):
            yield Pairs.of(*batch, depth, levels)

    def _of_tables(self, pairs: Pairs, tables: Array) -> Array:
        """I(a; b), or from tables that have the target too, I(a, b; y)."""
        size, corrected = len(pairs.b), self._is_corrected
        widths = self.counter.levels[pairs.b] if pairs.depth == 1 else np.full(size, pairs.depth)
        n_rows = np.full(size, float(self.counter.n_rows))
        is_corrected = corrected[pairs.a] | corrected[pairs.b]
        found = _information(tables, pairs.starts, widths, is_corrected, n_rows)
        return np.where(found > ROUNDING, found, 0.0)

    def _gains(self, pairs: Pairs) -> Array:
        """I(a; y | b)."""
        tables, levels = self.counter.tables(pairs), self.counter.levels
        gains = self._of_tables(pairs, tables) - self.relevance[pairs.b]
        # Chance for a and b as one variable overshoots where b tells much of y, by more than a
        # true feature adds. So with many levels it is worked out within each level of b.
        for i in np.flatnonzero(self._has_many[pairs.a] | self._has_many[pairs.b]).tolist():
            table = tables[pairs.starts[i] : pairs.starts[i + 1]]
            strata = table.reshape(levels[pairs.a[i]], -1, pairs.depth).swapaxes(0, 1)
            cells = len(strata) * self.rule.bins * pairs.depth
            if self._has_many[pairs.b[i]] and self.counter.n_rows < ROWS_A_CELL * cells:
                strata = self._pooled(strata)
            gains[i] = _within_strata(strata, self.counter.n_rows)
        return gains

    def _pooled(self, strata: Array) -> Array:
        """Join the levels that say the same of the target: its mean, or its commonest class."""
        by_target = strata.sum(axis=1)
        sizes, depth = by_target.sum(axis=1), by_target.shape[1]
        if self.coding is not None and self.coding.target.n_classes > 2:
            groups = by_target.argmax(axis=1)
        else:
            # Rounded, so that equal means stay together whatever the order of the sums.
            means = (by_target @ np.arange(depth) / np.maximum(sizes, 1e-300)).round(9)
            places = np.unique(means, return_inverse=True)[1]
            totals = np.bincount(places, sizes)
            middles = (totals.cumsum() - totals / 2) / sizes.sum()
            groups = (middles * self.rule.bins).round(9).astype(np.intp)[places]
        return np.array([strata[groups == group].sum(axis=0) for group in np.unique(groups)])


def _within_strata(strata: Array, n_rows: int) -> float:
    """The mean information of these tables, each less what chance would show in it."""
    count, height, width = strata.shape
    shares = strata.sum(axis=(1, 2)) / strata.sum()
    setting = (np.arange(count + 1) * height * width, np.full(count, width), np.ones(count, bool))
    return float(shares @ _information(strata.ravel(), *setting, shares * n_rows))


def _information(
    tables: Array, starts: Array, widths: Array, is_corrected: Array, n_rows: Array
) -> Array:
    out, setting = np.empty(len(widths)), (tables, starts, widths, is_corrected, n_rows)
    if len(out):
        in_ranges(
            lambda *span: counts.information(*setting, *span, out), len(out), 50 * len(tables)
        )
    return out
