"""One pass that finds levels, gaps and what fills them. Its results merge across partitions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shortlist._types import Array
from shortlist.data.categories import Order, agreed_order, sorted_levels
from shortlist.data.rows import BLOCK_CELLS, Sample
from shortlist.data.table import CATEGORY, Table

MAX_LEVELS = 5000
# Fewer gaps than this cannot show an effect of their own.
LEAST_GAPS = 10


@dataclass(frozen=True)
class LevelCounts:
    """How often each value of a column occurs."""

    counts: dict[Any, float]
    """Past `MAX_LEVELS`, only a part of the levels."""
    distinct: int
    """Past `MAX_LEVELS`, a level may be counted once for each partition."""
    filled: float
    missing: float
    orders: frozenset[Order]
    """Of a categorical column, the levels as each partition lists them."""
    is_ranked: bool

    @classmethod
    def of(cls, table: Table, column: int, repeats: Array | None = None) -> Self:
        codes, levels = table.factor(column)
        tally = np.bincount(codes.astype(np.intp) + 1, repeats, len(levels) + 1)
        seen = np.flatnonzero(tally[1:])
        kept = seen[: MAX_LEVELS + 1]
        counts = dict(zip([levels[i] for i in kept], tally[1:][kept].tolist(), strict=True))
        missing, filled = tally.item(0), tally[1:].sum().item()
        has_order = table.kinds[column] == CATEGORY and len(seen) <= MAX_LEVELS
        orders = frozenset([tuple(levels)] if has_order else [])
        return cls(counts, len(seen), filled, missing, orders, table.is_ranked(column))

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
    means: Array
    medians: Array
    """Across partitions, the mean of their medians: the flag beside it absorbs any fill."""

    @property
    def is_flagged(self) -> Array:
        return self.gaps >= LEAST_GAPS

    @property
    def fills(self) -> Array:
        """With no flag beside it, only the mean gives a gap the average effect."""
        return np.where(self.is_flagged, self.medians, self.means)

    @classmethod
    def of(cls, sample: Sample, factors: Array, numbers: Array, with_target: bool) -> Self:
        repeats = sample.counts
        levels = {c: LevelCounts.of(sample.table, c, repeats) for c in factors.tolist()}
        target = LevelCounts.of(sample.y, 0, repeats) if with_target else None
        figures, width = np.zeros((4, len(numbers))), max(8, 4 * BLOCK_CELLS // sample.n_rows)
        for start in range(0, len(numbers), width):
            part = slice(start, start + width)
            figures[:, part] = _figures(sample.table.numbers(numbers[part]), repeats)
        return cls(levels, target, *figures)

    def merged(self, other: Self) -> Self:
        levels = {column: own.merged(other.levels[column]) for column, own in self.levels.items()}
        target = self.target and other.target and self.target.merged(other.target)
        filled = self.filled + other.filled
        share = other.filled / np.where(filled > 0, filled, 1)
        means = self.means + share * (other.means - self.means)
        medians = self.medians + share * (other.medians - self.medians)
        return type(self)(levels, target, self.gaps + other.gaps, filled, means, medians)


def _figures(values: Array, repeats: Array | None) -> tuple[Array, Array, Array, Array]:
    """Gaps, filled cells, means and medians. A column with no gaps needs no median."""
    shares = np.ones(len(values)) if repeats is None else repeats
    gaps, filled = np.zeros(values.shape[1]), np.full(values.shape[1], shares.sum())
    with np.errstate(invalid="ignore", over="ignore"):
        means = shares @ values / shares.sum()
        medians = means.copy()
        for column in np.flatnonzero(np.isnan(means)).tolist():
            is_filled = ~np.isnan(values[:, column])
            own, weights = values[is_filled, column].astype(np.float64), shares[is_filled]
            gaps[column], filled[column] = shares[~is_filled].sum(), weights.sum()
            if len(own):
                # Measured from a value of its own, a constant column's mean is exact.
                means[column] = own[0] + weights @ (own - own[0]) / weights.sum()
                medians[column] = np.median(own) if repeats is None else _median(own, weights)
    means, medians = np.nan_to_num([means, medians], posinf=0, neginf=0)
    return gaps, filled, means, medians


def _median(values: Array, repeats: Array) -> float:
    order = values.argsort()
    passed = repeats[order].cumsum()
    middles = [passed.searchsorted(passed[-1] / 2), passed.searchsorted(passed[-1] / 2, "right")]
    return float(values[order][middles].mean())
