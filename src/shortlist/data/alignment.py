"""Pair each partition of a Dask collection with its rows of y, the weights and the offset."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.categories import declared_in, joined, with_sorted_levels
from shortlist.data.table import as_column, is_lazy


def aligned_pieces(X: Any, roles: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
    """Rows match by position. They are counted only where the partitions may differ."""
    if not hasattr(X, "columns"):
        if X.ndim != 2:
            raise ValueError("A Dask array X must have two dimensions. Reshape it.")
        X = X.rechunk({1: -1})
    blocks = _blocks(X, may_regroup=not any(map(is_lazy, roles.values())))
    starts = cache(lambda: _starts(X, blocks))

    def parts(role: str, values: Any) -> list[Any]:
        if type(values) is str:
            return [values] * len(blocks)
        if not is_lazy(values):
            column = as_column(values, role)
            _check_length(role, column.n_rows, starts()[-1])
            series = column.series(0).rename(column.names[0])
            return [series.iloc[start:stop] for start, stop in pairwise(starts())]
        if hasattr(values, "chunks") and values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{role} should be 1d, one value a row, not shape {values.shape}.")
        own = _blocks(values, may_regroup=False)
        if len(own) == len(blocks) and _are_cut_alike(X, values):
            return own
        own_starts = _starts(values, own)
        _check_length(role, own_starts[-1], starts()[-1])
        return [_between(own, own_starts, *span, role) for span in pairwise(starts())]

    by_role = {role: parts(role, values) for role, values in roles.items()}
    return [(block, {role: by_role[role][i] for role in roles}) for i, block in enumerate(blocks)]


def parquet_reads(collection: Any) -> list[Any]:
    """The steps of a Dask frame that read Parquet files."""
    steps = collection.expr.walk() if hasattr(collection, "divisions") else ()
    return [step for step in steps if type(step).__name__.startswith("ReadParquet")]


def _blocks(collection: Any, may_regroup: bool) -> list[Any]:
    import dask

    if hasattr(collection, "chunks"):
        return list(np.ravel(collection.to_delayed()))
    # Dask's full optimiser joins files into larger partitions, the more so the fewer columns are
    # read. `simplify` alone still spares it the unused columns.
    blocks = (
        collection.to_delayed()
        if may_regroup
        else collection.simplify().to_delayed(optimize_graph=False)
    )
    if names := _in_order_of_appearance(collection):
        return [dask.delayed(_sort_levels)(block, names) for block in blocks]
    return list(blocks)


def _in_order_of_appearance(frame: Any) -> list[str]:
    """Categories read from Parquet dictionaries for which nobody declared an order."""
    dtypes = frame.dtypes.items() if frame.ndim == 2 else [(frame.name, frame.dtype)]
    names = [
        name
        for name, dtype in dtypes
        if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered and _is_unknown(dtype)
    ]
    reads = parquet_reads(frame) if names else []
    schemas = [getattr(step, "_dataset_info", {}).get("schema") for step in reads]
    undeclared = {name for s in schemas if s is not None for name in {*s.names} - declared_in(s)}
    return [name for name in names if name in undeclared]


def _is_unknown(dtype: pd.CategoricalDtype) -> bool:
    from dask.dataframe.utils import UNKNOWN_CATEGORIES

    return dtype.categories.empty or UNKNOWN_CATEGORIES in dtype.categories


def _sort_levels(part: Any, names: list[str]) -> Any:
    if isinstance(part, pd.Series):
        return with_sorted_levels(part)
    return part.assign(**{name: with_sorted_levels(part[name]) for name in names})


def _are_cut_alike(X: Any, values: Any) -> bool:
    """As far as can be told without reading. A mismatch is still caught in its partition."""
    if hasattr(X, "divisions") and hasattr(values, "divisions"):
        return bool(X.divisions == values.divisions)
    return _known_lengths(X) == _known_lengths(values)


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    is_known = hasattr(collection, "chunks") and not np.isnan(collection.shape[0])
    return collection.chunks[0] if is_known else None


def _starts(collection: Any, blocks: list[Any]) -> Array:
    import dask

    lengths = _known_lengths(collection) or dask.compute(*map(dask.delayed(len), blocks))
    return np.cumsum([0, *lengths])


def _between(blocks: list[Any], starts: Array, start: int, stop: int, role: str) -> Any:
    """Rows `start` to `stop` of these blocks, unread."""
    import dask

    first = min(int(starts.searchsorted(start, side="right")), len(blocks)) - 1
    last = max(int(starts.searchsorted(stop)), first + 1)
    rows = slice(start - starts[first], stop - starts[first])
    return dask.delayed(_rows_of)(blocks[first:last], rows, role)


def _rows_of(parts: list[Any], rows: slice, role: str) -> pd.Series:
    columns = [as_column(part, role) for part in parts]
    return joined([column.series(0) for column in columns]).iloc[rows].rename(columns[0].names[0])


def _check_length(role: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {role} has {length}. Give a column's name, or one value "
            "for each row of X."
        )
