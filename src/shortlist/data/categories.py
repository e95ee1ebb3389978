"""The order of a category's levels, which sets the event class and the reference level.

An order that the user declared is kept. One that only records which row came first is not.
"""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from shortlist._types import Array

Order = tuple[Any, ...]


def sorted_levels(levels: Iterable[Any]) -> list[Any]:
    """Numbers before text."""
    return sorted(levels, key=lambda v: (0, v) if _is_number(v) else (1, str(v)))


def agreed_order(orders: Collection[Order], is_ranked: bool) -> list[Any]:
    """One order from those of a column's parts. Where they conflict, the levels are sorted.

    Parts of a ranked category may each list only some levels; other parts must be identical.
    """
    orders = {order for order in orders if order}
    if len(orders) == 1:
        return list(*orders)
    levels = sorted_levels({level for order in orders for level in order})
    if not is_ranked:
        return levels
    position = {level: i for i, level in enumerate(levels)}
    sorter = TopologicalSorter[int](dict.fromkeys(range(len(levels)), ()))
    for lower, higher in sorted({pair for o in orders for pair in pairwise(map(position.get, o))}):
        sorter.add(higher, lower)  # type: ignore[arg-type]
    try:
        return [levels[i] for i in sorter.static_order()]
    except CycleError:
        return levels


def factorize(series: pd.Series) -> tuple[Array, list[Any], bool]:
    """A code a row, the levels, and whether they are ranked."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.codes.to_numpy(), series.cat.categories.tolist(), bool(series.cat.ordered)
    try:
        codes, levels = pd.factorize(series)
    except TypeError as error:
        raise TypeError(
            f"Column {series.name!r} holds a list or a dict, but each cell of the argument "
            "must be a string or a number. Flatten or exclude the column."
        ) from error
    return codes, levels.tolist(), False


def joined(parts: list[pd.Series]) -> pd.Series:
    """The parts of one column, end to end."""
    if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
        is_ranked = all(part.cat.ordered for part in parts)
        levels = agreed_order([tuple(part.cat.categories) for part in parts], is_ranked)
        parts = [part.cat.set_categories(levels, ordered=is_ranked) for part in parts]
    return pd.concat(parts, ignore_index=True)


def with_sorted_levels(series: pd.Series) -> pd.Series:
    return series.cat.reorder_categories(series.cat.categories.sort_values())


def as_pandas(series: nw.Series[Any], is_declared: bool = False) -> pd.Series:
    """A Polars or Arrow column. `is_declared` vouches for an unordered dictionary's order."""
    if series.dtype != nw.Categorical:
        return series.to_pandas()
    if series.implementation.is_pyarrow():
        return from_dictionary(series.to_native(), is_declared).rename(series.name)
    return with_sorted_levels(series.to_pandas())


def from_dictionary(column: Any, is_declared: bool = False) -> pd.Series:
    """A chunked Arrow dictionary array as a pandas categorical."""
    if any(chunk.dictionary.null_count for chunk in column.chunks):
        # pandas takes gaps only as codes, and not as a level.
        column, is_declared = column.cast(column.type.value_type).dictionary_encode(), False
    if not (column.type.ordered or is_declared):
        return with_sorted_levels(column.to_pandas())
    if all(chunk.dictionary.equals(column.chunk(0).dictionary) for chunk in column.chunks):
        return column.to_pandas()
    return joined([chunk.to_pandas() for chunk in column.chunks])


def is_dictionary(dtype: Any) -> bool:
    """Whether a pandas column is backed by an Arrow dictionary."""
    return isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type")


def declared_in(schema: Any) -> set[str]:
    """The columns of an Arrow schema that were pandas categoricals, and so have its order."""
    columns = (getattr(schema, "pandas_metadata", None) or {}).get("columns", ())
    return {c.get("field_name") for c in columns if c.get("pandas_type") == "categorical"}


def was_enum(field: Any) -> bool:
    """Whether Polars made this Arrow field of an Enum, which it marks as ordered."""
    return any(key.startswith(b"_PL_ENUM") for key in field.metadata or ())


def _is_number(value: Any) -> bool:
    return not isinstance(value, str) and bool(np.isreal(value))
