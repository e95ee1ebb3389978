"""Row sources: map a function over blocks of rows and merge the results in order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.checks import suggestion
from shortlist.data.conversion import is_enum
from shortlist.data.outcomes import (
    SURVIVAL,
    TRIALS,
    Outcomes,
    from_records,
    is_structured,
    with_roles,
)
from shortlist.data.table import NUMBER, RowIndex, Table, as_column, as_table
from shortlist.kernels.threads import in_order

Summary = TypeVar("Summary")

BLOCK_CELLS = 1 << 20
THREADED_CELLS = 4 * BLOCK_CELLS
# From this many rows, the blocks that threads hold at once are a small share of the table.
MANY_ROWS = 20_000


class RowSource(Protocol):
    """Rows that can be read any number of times."""

    @property
    def head(self) -> "Sample":
        """Some first rows, which tell the columns and their types."""

    def reduce(
        self,
        summarise: Callable[["Sample"], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        """One pass: summarise each partition that has rows, and merge in order."""

    def complete(self, columns: Array) -> Self:
        """Only the rows that have a target and a value in each of these columns."""

    def with_weights_as(self, kind: str | None, scale: float = 1.0) -> Self:
        """With weights of this kind, multiplied by `scale`; or with none."""


@dataclass(frozen=True)
class Sample:
    """Rows in memory with all that belongs to them. It is a row source of one partition."""

    table: Table
    y: Table
    weights: Array | None = None
    offset: Array | None = None
    groups: Array | None = None
    time: Array | None = None
    weight_kind: str = "precisions"

    @property
    def counts(self) -> Array | None:
        """How many rows each stands for, where the weights say so."""
        return self.weights if self.weight_kind == "counts" else None

    @property
    def roles(self) -> dict[str, Array]:
        """What else belongs to the rows, under the names that `fit` knows."""
        given = (self.weights, self.offset, self.groups, self.time)
        named = zip(("sample_weight", "offset", "groups", "time"), given, strict=True)
        return {role: values for role, values in named if values is not None}

    @property
    def n_rows(self) -> int:
        return int(self.table.n_rows)

    @property
    def head(self) -> "Sample":
        return self

    @cached_property
    def labels(self) -> Any:
        """The target as an estimator should get it, or None if there is none."""
        if not self.y.n_columns:
            return None
        if isinstance(self.y, Outcomes):
            return self.y.records
        return np.asarray(
            self.y.take() if self.y.n_columns > 1 else self.y.series(0).infer_objects()
        )

    @property
    def events(self) -> Array | None:
        """Where the target is a survival time, whether each row's ends in the event."""
        is_survival = isinstance(self.y, Outcomes) and self.y.kind == SURVIVAL
        return self.y.parts[:, 1] == 1 if is_survival else None  # type: ignore[attr-defined]

    def reduce(
        self,
        summarise: Callable[["Sample"], Summary],
        merge: Callable[[Summary, Summary], Summary],
    ) -> Summary:
        return summarise(self)

    def view(self, rows: RowIndex) -> Self:
        weights, offset, groups, time = (
            None if values is None else values[rows]
            for values in (self.weights, self.offset, self.groups, self.time)
        )
        table, y = self.table.view(rows), self.y.view(rows)
        return type(self)(table, y, weights, offset, groups, time, self.weight_kind)

    def compact(self) -> Self:
        """The same rows as tables of their own, so that positions start from 0 again."""
        if self.table.is_whole:
            return self
        if isinstance(self.y, Outcomes):
            return replace(self, table=as_table(self.table.take()), y=self.y.whole())
        y = as_column(self.y.series(0).rename(self.y.names[0]), "y")
        y.only_lists_levels = self.y.only_lists_levels
        return replace(self, table=as_table(self.table.take()), y=y)

    def converted(self) -> Self:
        """With the numbers converted once, for rows that will be read in many small parts."""
        return replace(self, table=self.table.with_numbers_kept())

    def where(self, keep: Array) -> Self:
        return self if keep.all() else self.view(np.flatnonzero(keep))

    def blocks(self, width: int) -> Iterator["Sample"]:
        """Pieces small enough to copy, at `width` numbers a row."""
        # Dummies cost a little for each column of each block, so they want larger ones. And
        # beside a converted copy, small ones would save no memory to speak of.
        is_large = width > self.table.n_columns or self.table.is_converted
        least_cells = BLOCK_CELLS // (2 if is_large else 16)
        # A small share of the table, but rows enough to keep BLAS busy between merges.
        share = max(self.n_rows // 24, 800, least_cells // max(width, 1))
        size = min(share, max(2048, BLOCK_CELLS // max(width, 1)))
        for start in range(0, self.n_rows, size):
            yield self.view(slice(start, start + size))

    def complete(self, columns: Array) -> Self:
        def filled(block: Sample) -> Array:
            gaps = is_missing(block.table, columns).any(axis=1)
            return ~(gaps | is_missing(block.y, np.arange(1))[:, 0])

        return self.where(np.hstack([True, *map(filled, self.blocks(len(columns)))])[1:])

    def with_weights_as(self, kind: str | None, scale: float = 1.0) -> Self:
        if kind is None or self.weights is None:
            return replace(self, weights=None)
        return replace(self, weights=self.weights * scale, weight_kind=kind)

    def weighted(self) -> Self:
        """Without the rows of weight 0, or of no trials."""
        sample = self if self.weights is None else self.where(self.weights > 0)
        if isinstance(sample.y, Outcomes) and sample.y.kind == TRIALS:
            return sample.where(sample.y.parts[:, 1] != 0)
        return sample


def added(left: Array, right: Array) -> Array:
    """The merge of summaries that are sums."""
    return left + right


def reduce_blocks(
    source: RowSource,
    summarise: Callable[[Sample], Summary],
    merge: Callable[[Summary, Summary], Summary],
    width: int,
) -> Summary:
    """One pass in blocks, for summaries that copy the rows they read."""

    def summarise_partition(part: Sample) -> Summary:
        least = BLOCK_CELLS if part.n_rows >= MANY_ROWS else THREADED_CELLS
        mapper = in_order if part.n_rows * width > least else map
        return reduce(merge, mapper(summarise, part.blocks(width)))

    return source.reduce(summarise_partition, merge)


def is_missing(table: Table, columns: Array) -> Array:
    """Rows by columns: true where a cell is empty."""
    missing = np.zeros((table.n_rows, len(columns)), dtype=bool)
    numeric = table.kinds[columns] == NUMBER
    if numeric.any():
        values = table.numbers(columns[numeric])
        if table.is_sparse:
            entries = values.tocoo()  # type: ignore[attr-defined]
            missing[entries.row, entries.col] = np.isnan(entries.data)
        else:
            missing[:, numeric] = np.isnan(values)
    for position in np.flatnonzero(~numeric):
        missing[:, position] = table.factor(columns[position])[0] < 0
    return missing


def as_sample(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    time: Any = None,
    *,
    multi_output: bool = False,
    **parts: Any,
) -> Sample:
    """Pair the rows of X with the rest by position. A string names a column, which leaves X.

    `parts` are those of the target: any of `shortlist.data.outcomes.ROLES`.
    """
    table = as_table(X)
    weights = (
        None if sample_weight is None else finite_column(table, sample_weight, "sample_weight")
    )
    if weights is not None and (weights < 0).any():
        raise ValueError("sample_weight has negative values. Give weights of 0 or more.")
    offsets = None if offset is None else finite_column(table, offset, "offset")
    if offsets is not None and (np.abs(offsets) > 100).any():
        raise ValueError("offset has values beyond ±100. Give the logarithm of the exposure.")
    given = (y, sample_weight, offset, groups, time, *parts.values())
    return Sample(
        table.without([v for v in given if type(v) is str]),
        _target(table, y, parts, multi_output),
        weights,
        offsets,
        None if groups is None else _filled_column(table, groups, "groups").to_numpy(),
        None if time is None else _moments(table, time),
    )


def _target(table: Table, y: Any, parts: dict[str, Any], multi_output: bool) -> Table:
    if y is None:
        return as_table(np.empty((table.n_rows, 0)))
    target = column_of(table, from_records(y) if is_structured(y) else y, "y", multi_output)
    if table.is_enum(table.names.index(y)) if type(y) is str else is_enum(y):
        target.only_lists_levels = True
    roles = {role: column_of(table, v, role) for role, v in parts.items() if v is not None}
    return with_roles(target, roles) if roles else target


def finite_column(table: Table, values: Any, role: str) -> Array:
    """A finite number for each row of the table, given as values or as a column's name."""
    column = column_of(table, values, role)
    if column.kinds[0] == NUMBER:
        numbers = column.numbers(np.arange(1))[:, 0].astype(np.float64)
        if np.isfinite(numbers).all():
            return numbers
    named = f"{role} {values!r}" if isinstance(values, str) else role
    raise ValueError(f"{named} has text, NaN or infinity. Give a finite number for each row.")


def _filled_column(table: Table, values: Any, role: str) -> pd.Series:
    series = column_of(table, values, role).series(0)
    if series.isna().any():
        raise ValueError(f"{role} has missing values. Fill them in, or drop those rows.")
    return series


def _moments(table: Table, values: Any) -> Array:
    """Whole numbers in the order of time."""
    series = _filled_column(table, values, "time")
    is_ranked = isinstance(series.dtype, pd.CategoricalDtype) and series.cat.ordered
    if not is_ranked and isinstance(series.iloc[0], str):
        try:
            series = pd.to_datetime(series.astype(str), format="ISO8601", utc=True)
        except ValueError as error:
            raise ValueError(
                f"time is text such as {series.iloc[0]!r}, whose order is not clear. Convert it "
                "with pandas.to_datetime, or write the dates as 2024-01-31."
            ) from error
    return pd.factorize(series, sort=True)[0]


def column_of(table: Table, values: Any, role: str, multi_output: bool = False) -> Table:
    if type(values) is str:
        if values not in table.names:
            raise ValueError(
                f"{role}={values!r} is not a column. {suggestion(values, table.names)}"
            )
        values = table.series(table.names.index(values)).rename(values)
    column = as_column(values, role, multi_output)
    if column.n_rows != table.n_rows:
        raise ValueError(
            f"X has {table.n_rows} rows but {role} has {column.n_rows}: inconsistent numbers of "
            "samples. Give one value for each row of X."
        )
    return column
