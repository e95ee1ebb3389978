"""Binned rows with their target: what trees are grown on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.design import NO_COLUMNS, Block, Design, all_constant_error, refuse_gaps
from shortlist.data.outcomes import Outcomes
from shortlist.data.target import one_value_error
from shortlist.families import Family, check_takes_offset
from shortlist.trees.bins import Bins
from shortlist.trees.losses import Loss, totals_of

# A sample of the rows keeps at least this many of a rare outcome.
LEAST_EVENTS = 3000


@dataclass(frozen=True)
class Problem:
    bins: Bins
    block: Block
    """With no columns."""
    family: Family
    clusters: Array | None = None
    """For each row, its group or its stretch of time, numbered from 0."""

    @classmethod
    def of(cls, design: Design, family: Family, clusters: Array | None = None) -> Self:
        sample = design.sample
        y = design.target.encode(sample.y)
        parts = sample.y.parts if isinstance(sample.y, Outcomes) else None
        if not np.isfinite(y if parts is None else parts[:, :2]).all():
            refuse_gaps(sample, NO_COLUMNS, design.target.name)
        if not np.ptp(y) and parts is None and sample.offset is None:
            raise one_value_error(design.target.name)
        check_takes_offset(family, sample.offset)
        family.check_range(y.min(), y.max())
        block = Block(np.empty((len(y), 0)), y, sample.weights, sample.offset, parts)
        return cls(Bins.of(design), block, family).clustered(clusters)

    def varying(self) -> Self:
        """Itself, if there is anything to choose from."""
        if not self.bins.varies.any():
            raise all_constant_error()
        return self

    def clustered(self, labels: Array | None) -> Self:
        return self if labels is None else replace(self, clusters=pd.factorize(labels)[0])

    @property
    def n_rows(self) -> int:
        return len(self.block.y)

    @cached_property
    def rows(self) -> Array:
        return np.arange(self.n_rows)

    def loss(self, rows: Array) -> Loss:
        return Loss.of(self.family, self.block if rows is self.rows else self.block.take(rows))

    def take(self, rows: Array) -> Self:
        clusters = None if self.clusters is None else self.clusters[rows]
        return replace(
            self, bins=self.bins.take(rows), block=self.block.take(rows), clusters=clusters
        )

    def enough(self, rows: Array, count: int, rng: np.random.Generator) -> Array:
        """About so many of these rows, or more where an outcome is rare."""
        if len(rows) <= count:
            return rows
        share = max(count / len(rows), LEAST_EVENTS / max(self._event_share * len(rows), 1))
        return rows if share >= 1 else rows[rng.random(len(rows)) < share]

    def shuffled(self, rows: Array, rng: np.random.Generator) -> Array:
        """Clusters swap whole, so that a copy has as much luck as a column that describes them."""
        if self.clusters is None:
            return rng.permutation(rows)
        _, clusters, sizes = np.unique(self.clusters[rows], return_inverse=True, return_counts=True)
        order, starts = clusters.argsort(kind="stable"), sizes.cumsum() - sizes
        partners, shifts = rng.permutation(len(sizes)), rng.integers(len(rows), size=len(sizes))
        turns, partners = order.argsort() - (starts - shifts)[clusters], partners[clusters]
        return rows[order[starts[partners] + turns % sizes[partners]]]

    @cached_property
    def _event_share(self) -> float:
        totals = totals_of(self.family, replace(self.block, weights=None))
        return self.family.n_events(totals) / self.n_rows
