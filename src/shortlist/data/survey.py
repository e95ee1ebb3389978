"""One pass that finds levels, gaps and medians. Its results merge across partitions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shortlist._types import Array
from shortlist.data.categories import Order, agreed_order, sorted_levels
from shortlist.data.rows import BLOCK_CELLS, Sample
from shortlist.data.table import CATEGORY, Table

MAX_LEVELS = 5000
ROWS_FOR_A_SPARE_MEDIAN = 10_000


@dataclass(frozen=True)
class LevelCounts:
    """How often each value of a column occurs."""

    counts: dict[Any, int]
    """Past `MAX_LEVELS`, only a part of the levels."""
    distinct: int
    """Past `MAX_LEVELS`, a level may be counted once for each partition."""
    filled: int
    missing: int
    orders: frozenset[Order]
    """Of a categorical column, the levels as each partition lists them."""
    is_ranked: bool

    @classmethod
    def of(cls, table: Table, column: int) -> Self:
        codes, levels = table.factor(column)
        tally = np.bincount(codes.astype(np.intp) + 1, minlength=len(levels) + 1)
        seen = np.flatnonzero(tally[1:])
        kept = seen[: MAX_LEVELS + 1]
        counts = dict(zip([levels[i] for i in kept], tally[1:][kept].tolist(), strict=True))
        missing = int(tally[0])
        has_order = table.kinds[column] == CATEGORY and len(seen) <= MAX_LEVELS
        orders = frozenset([tuple(levels)] if has_order else [])
        return cls(
            counts, len(seen), len(codes) - missing, missing, orders, table.is_ranked(column)
        )

    def merged(self, other: Self) -> Self:
        counts = dict(self.counts)
        if max(self.distinct, other.distinct) > MAX_LEVELS:
            distinct = self.distinct + other.distinct
        else:
            for level, count in other.counts.items():
                counts[level] = counts.get(level, 0) + count
            distinct = len(counts)
        filled, missing = self.filled + other.filled, self.missing + other.missing
        orders = self.orders | other.orders if distinct <= MAX_LEVELS else frozenset()
        is_ranked = self.is_ranked and other.is_ranked
        return type(self)(counts, distinct, filled, missing, orders, is_ranked)

    @property
    def levels(self) -> list[Any]:
        """In a category's declared order, or else sorted."""
        declared = [v for v in agreed_order(self.orders, self.is_ranked) if v in self.counts]
        return declared if len(declared) == len(self.counts) else sorted_levels(self.counts)


@dataclass(frozen=True)
class Survey:
    """What must be known of the rows before they can be encoded."""

    levels: dict[int, LevelCounts]
    target: LevelCounts | None
    gaps: Array
    """Empty cells in each surveyed number column."""
    filled: Array
    medians: Array
    """Across partitions, the mean of their medians: the flag beside it absorbs any fill."""

    @classmethod
    def of(cls, sample: Sample, factors: Array, numbers: Array, with_target: bool) -> Self:
        levels = {column: LevelCounts.of(sample.table, column) for column in factors.tolist()}
        target = LevelCounts.of(sample.y, 0) if with_target else None
        gaps, medians = np.zeros(len(numbers), dtype=np.int64), np.zeros(len(numbers))
        width = max(8, 4 * BLOCK_CELLS // sample.n_rows)
        for start in range(0, len(numbers), width):
            part = slice(start, start + width)
            gaps[part], medians[part] = _gaps_and_medians(sample.table.numbers(numbers[part]))
        return cls(levels, target, gaps, sample.n_rows - gaps, medians)

    def merged(self, other: Self) -> Self:
        levels = {column: own.merged(other.levels[column]) for column, own in self.levels.items()}
        target = self.target and other.target and self.target.merged(other.target)
        filled = self.filled + other.filled
        share = other.filled / np.maximum(filled, 1)
        medians = self.medians + share * (other.medians - self.medians)
        return type(self)(levels, target, self.gaps + other.gaps, filled, medians)


def _gaps_and_medians(values: Array) -> tuple[Array, Array]:
    """A column with no gaps needs its median only for later rows, so some rows will do."""
    gaps = np.isnan(values).sum(axis=0)
    medians = _medians(values[:: 1 + len(values) // ROWS_FOR_A_SPARE_MEDIAN])
    medians[gaps > 0] = _medians(values[:, gaps > 0])
    return gaps, medians


def _medians(values: Array) -> Array:
    ordered = np.array(values.T, dtype=np.float64, order="C")
    ordered.sort(axis=1)
    filled, columns = (~np.isnan(ordered)).sum(axis=1), np.arange(len(ordered))
    with np.errstate(invalid="ignore"):
        medians = ordered[columns, (filled - 1) // 2] / 2 + ordered[columns, filled // 2] / 2
    return np.where(np.isfinite(medians), medians, 0.0)
