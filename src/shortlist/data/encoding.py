"""Turn columns into a matrix of numbers, in the same way for training rows and new ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.checks import listed, warn
from shortlist.data.survey import LEAST_GAPS, LevelCounts
from shortlist.data.table import NUMBER, Table
from shortlist.data.terms import Ragged

MISSING, UNSEEN = -1, -2


class Encoder(Protocol):
    """What models need of an encoding, whether it comes from columns or from a formula."""

    @property
    def layout(self) -> Ragged:
        """The encoded columns of each term."""

    @property
    def of_columns(self) -> "Encoding": ...

    def encode(self, table: Table) -> Array:
        """Rows by encoded columns. NaN marks a gap that no rule fills."""

    def category(self, term: int) -> int | None:
        """The column whose dummies, and nothing else, this term is."""

    def precision(self, table: Table) -> Array:
        """The relative rounding error of each encoded column."""

    def column_names(self, names: list[str]) -> list[str]: ...

    def restricted(self, terms: Subset) -> Self:
        """The encoding of these terms alone, in this order."""


@dataclass(frozen=True)
class Levels:
    """The levels of a categorical column. A last level of None stands for missing."""

    values: list[Any]
    shares: Array

    @classmethod
    def of(cls, counts: LevelCounts, missing_is_level: bool) -> Self:
        values = counts.levels
        tally = [counts.counts[value] for value in values]
        if (missing_is_level and counts.missing >= LEAST_GAPS) or not values:
            values, tally = [*values, None], [*tally, max(counts.missing, 1)]
        return cls(values, np.array(tally) / sum(tally))

    @property
    def labels(self) -> list[str]:
        return ["(missing)" if value is None else level_label(value) for value in self.values]

    def codes(self, table: Table, column: int) -> Array:
        codes = recode(table, column, self.values)
        return (
            np.where(codes == MISSING, len(self.values) - 1, codes)
            if self.values[-1] is None
            else codes
        )


@dataclass(frozen=True)
class Encoding:
    """Numbers as they are, categories as dummies, and gaps as a median with a flag.

    Gaps that were rare in training get the average effect.
    """

    sources: Ragged
    levels: Mapping[int, Levels]
    fills: Array | None = None
    """For each column of the table, what fills its gaps. None where gaps are not filled."""
    flagged: frozenset[int] = frozenset()
    every_level_from: int | None = None
    """With this many levels or more, the first has a dummy too."""

    @property
    def of_columns(self) -> Self:
        return self

    @cached_property
    def widths(self) -> Array:
        """Encoded columns for each source column, in the order of `sources`."""
        by_column = np.ones(self.sources.values.max(initial=0) + 1, dtype=np.intp)
        for column in self._special:
            levels = self.levels.get(column)
            by_column[column] = 2 if levels is None else len(levels.values) - self._first(levels)
        return by_column[self.sources.values]

    @cached_property
    def layout(self) -> Ragged:
        return Ragged.spans(self.sources.sums(self.widths).astype(np.intp))

    @cached_property
    def _special(self) -> dict[int, int]:
        """Columns that are more than a number, with their positions in `sources`."""
        wanted = np.isin(self.sources.values, [*self.levels, *self.flagged])
        positions = np.flatnonzero(wanted)
        return dict(zip(self.sources.values[positions].tolist(), positions.tolist(), strict=True))

    def restricted(self, terms: Subset) -> Self:
        sources = self.sources.select(terms)
        levels = {c: self.levels[c] for c in sources.values.tolist() if c in self.levels}
        return replace(self, sources=sources, levels=levels)

    def on_own_columns(self) -> Self:
        """The same encoding, for a table that has only the columns that it reads."""
        kept = np.sort(self.sources.values)
        new = {column: i for i, column in enumerate(kept.tolist())}
        return replace(
            self,
            sources=Ragged(kept.searchsorted(self.sources.values), self.sources.starts),
            levels={new[column]: levels for column, levels in self.levels.items()},
            fills=None if self.fills is None else self.fills[kept],
            flagged=frozenset(new[column] for column in self.flagged if column in new),
        )

    def category(self, term: int) -> int | None:
        columns = self.sources[term].tolist()
        return columns[0] if len(columns) == 1 and columns[0] in self.levels else None

    def precision(self, table: Table) -> Array:
        return np.repeat(table.precision(self.sources.values), self.widths)

    def column_names(self, names: list[str]) -> list[str]:
        encoded = []
        for column in self.sources.values.tolist():
            name = names[column]
            if levels := self.levels.get(column):
                first = self._first(levels)
                encoded += [f"{name}[{'T.' * first}{label}]" for label in levels.labels[first:]]
            else:
                encoded += [name, f"{name}[missing]"] if column in self.flagged else [name]
        return encoded

    def encode(self, table: Table) -> Array:
        columns = self.sources.values
        if not self._special:
            return self.filled(self.numbers(table, columns), columns)
        places = Ragged.spans(self.widths)
        matrix = np.zeros((table.n_rows, len(places.values)), order="F")
        numeric = ~np.isin(columns, list(self.levels))
        values = self.numbers(table, columns[numeric])
        matrix[:, places.starts[:-1][numeric]] = self.filled(values, columns[numeric])
        for column, position in self._special.items():
            block = matrix[:, places.starts[position] : places.starts[position + 1]]
            if column in self.levels:
                self._write_dummies(block, table, column)
            else:
                block[:, 1] = np.isnan(values[:, numeric[:position].sum()])
        return matrix

    @staticmethod
    def numbers(table: Table, columns: Array) -> Array:
        if len(text := columns[table.kinds[columns] != NUMBER]):
            raise ValueError(
                f"{listed(table.names[c] for c in text)} held numbers in training but not here. "
                "Convert it with pandas.to_numeric."
            )
        return table.numbers(columns)

    def _first(self, levels: Levels) -> int:
        count = len(levels.values)
        return 0 if count == 1 or count >= (self.every_level_from or np.inf) else 1

    def filled(self, values: Array, columns: Array) -> Array:
        if self.fills is None or not (gaps := np.isnan(values)).any():
            return values
        return np.where(gaps, self.fills[columns], values)

    def _write_dummies(self, block: Array, table: Table, column: int) -> None:
        levels = self.levels[column]
        first, codes = self._first(levels), levels.codes(table, column)
        rows = np.flatnonzero(codes >= first)
        block[rows, codes[rows] - first] = 1
        if codes.min(initial=0) >= 0:
            return
        unseen = codes < 0 if self.fills is not None else codes == UNSEEN
        block[codes == MISSING] = np.nan
        block[unseen] = levels.shares[first:]
        warn_of_unseen(table, column, codes, "They get the average effect.")


def warn_of_unseen(table: Table, column: int, codes: Array, treatment: str) -> None:
    if (codes == UNSEEN).any():
        new = table.series(column)[codes == UNSEEN].drop_duplicates().tolist()
        name = table.names[column]
        warn(f"Column {name!r} has levels unseen in training: {listed(new)}. {treatment}")


def recode(table: Table, column: int, levels: list[Any]) -> Array:
    """Each row's position in `levels`, or MISSING or UNSEEN."""
    codes, present = table.factor(column)
    position = {level: i for i, level in enumerate(levels)}
    return np.array([position.get(level, UNSEEN) for level in present] + [MISSING])[codes]


def level_label(value: Any) -> str:
    """Text for a level that is the same for 3 and 3.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
