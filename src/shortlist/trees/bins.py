"""Each candidate column as one byte a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design, refuse_infinity
from shortlist.data.encoding import MISSING, Levels, warn_of_unseen
from shortlist.data.table import Table
from shortlist.data.terms import Ragged
from shortlist.kernels import trees as kernels
from shortlist.kernels.limits import CATEGORY, GAPPY, NUMBER, SLOTS
from shortlist.measures.binning import cuts_in_memory, write_bins
from shortlist.measures.quantiles import BinRule, Cuts, Infinite

# Quantiles of so many rows are as good as those of all.
ROWS_FOR_CUTS = 50_000
ROWS_A_BIN = 6


@dataclass(frozen=True)
class Binner:
    """Variables are the candidate columns, term by term. It holds no rows."""

    columns: Array
    factors: dict[int, Levels]
    """By variable."""
    cuts: Cuts
    """Of the other variables."""
    usual: Array | None = None
    """For each of those, the bin that takes its gaps in new rows, if training had none."""

    @cached_property
    def numbers(self) -> Array:
        return np.delete(np.arange(len(self.columns)), list(self.factors))

    def codes(self, table: Table) -> tuple[Array, dict[int, Array]]:
        """Variables by rows; and in full, the levels of categories with too many for that.

        Levels are numbered from the commonest, and the last code takes all that are left.
        """
        codes, many = np.empty((len(self.columns), table.n_rows), dtype=np.uint8), {}
        try:
            write_bins(table, self.columns[self.numbers], self.cuts, self.numbers, codes)
        except Infinite:
            refuse_infinity(table, self.columns)
        for place in np.flatnonzero(~self.cuts.has_gaps) if self.usual is not None else ():
            own = codes[self.numbers[place]]
            own[own == self.cuts.n_bins[place]] = self.usual[place]  # type: ignore[index]
        for variable, factor in self.factors.items():
            found, count = factor.codes(table, self.columns[variable]), len(factor.values)
            ranks = (-factor.shares).argsort(kind="stable").argsort()
            levels = np.where(found < 0, count + (found != MISSING), ranks[np.maximum(found, 0)])
            warn_of_unseen(table, self.columns[variable], found, "They go with the commoner ones.")
            codes[variable] = np.minimum(levels, SLOTS - 1)
            if count >= SLOTS:
                many[variable] = levels.astype(np.uint16)
        return codes, many


@dataclass(frozen=True)
class Bins:
    binner: Binner
    codes: Array
    many_levels: dict[int, Array]
    kinds: Array
    n_codes: Array
    varies: Array
    members: Ragged
    """The variables of each term."""

    @classmethod
    def of(cls, design: Design) -> Self:
        table, encoding = design.sample.table, design.column_encoding
        columns = encoding.sources.values
        is_factor = np.isin(columns, list(encoding.levels))
        factors = {v: encoding.levels[columns[v]] for v in np.flatnonzero(is_factor).tolist()}
        try:
            binner = Binner(columns, factors, _cuts(table, columns[~is_factor]))
        except Infinite:
            refuse_infinity(table, columns)
        codes, many = binner.codes(table)
        highest, cuts = codes.max(axis=1).astype(np.int64), binner.cuts
        varies = highest > codes.min(axis=1)
        has_gaps = highest[~is_factor] == cuts.n_bins
        kinds = np.where(is_factor, CATEGORY, NUMBER)
        kinds[np.flatnonzero(~is_factor)[has_gaps]] = GAPPY
        some = np.sort(codes[:, :: max(table.n_rows // 31, 1)][~is_factor], axis=1)
        usual = some[:, some.shape[1] // 2]
        binner = replace(binner, cuts=replace(cuts, has_gaps=has_gaps), usual=usual)
        members = Ragged.spans(encoding.sources.widths)
        return cls(binner, codes, many, kinds, highest + 1, varies, members)

    @cached_property
    def costs(self) -> Array:
        """How far a column's best split beats a single one by chance, as a chi-squared."""
        n_cuts = np.maximum(self.n_codes - 1, 1)
        by_cuts = 1.6 * np.log(n_cuts) + (self.kinds == GAPPY) * (n_cuts > 1)
        return np.where(self.kinds == CATEGORY, 1.05 * n_cuts * (n_cuts > 1), by_cuts)

    def take(self, rows: Array) -> Self:
        many = {variable: levels[rows] for variable, levels in self.many_levels.items()}
        return replace(self, codes=self.codes.take(rows, axis=1), many_levels=many)

    def assembled(self, parts: Sequence[tuple[Array, Array]]) -> Self:
        """Each part is some variables on some rows. They are numbered anew, each as a term."""
        variables, many, first = np.concatenate([own for own, _ in parts]), {}, 0
        for own, rows in parts:
            for place in (
                np.flatnonzero(np.isin(own, list(self.many_levels))).tolist()
                if self.many_levels
                else ()
            ):
                many[first + place] = self.many_levels[own[place]][rows]
            first += len(own)
        codes = np.empty((len(variables), len(parts[0][1])), dtype=np.uint8)
        spans = np.split(codes, np.cumsum([len(own) for own, _ in parts]))
        for (own, rows), span in zip(parts, spans, strict=False):
            kernels.take(self.codes, own, rows, span)
        kinds, n_codes, varies = (v[variables] for v in (self.kinds, self.n_codes, self.varies))
        members = Ragged.spans(np.ones(len(variables), dtype=np.intp))
        return type(self)(self.binner, codes, many, kinds, n_codes, varies, members)


def _cuts(table: Table, columns: Array) -> Cuts:
    if not len(columns):
        return Cuts(np.empty((0, SLOTS)), np.empty(0, np.int64), *np.empty((2, 0), bool))
    most, step = SLOTS - 1, table.n_rows // ROWS_FOR_CUTS
    rule = BinRule(int(np.clip(table.n_rows // ROWS_A_BIN, 4, most)), most)
    if step > 1:
        rows = np.random.default_rng(0).choice(table.n_rows, ROWS_FOR_CUTS, replace=False)
        table = table.view(np.sort(rows))
    return Cuts.joined(cuts_in_memory(table, columns, rule)).at_most(most)
