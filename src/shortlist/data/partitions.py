"""Where a lazy table's partitions come from, and where they are summarised."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Protocol

import numpy as np
import pandas as pd

from shortlist._types import Array, OnStatus, silent
from shortlist.data.alignment import aligned_pieces, parquet_reads
from shortlist.data.checks import listed
from shortlist.data.filtered import FilteredColumns, only_columns
from shortlist.kernels.threads import in_order

Piece = tuple[Any, dict[str, Any]]
"""Rows in memory, and for each role, such as y, their values or a column's name."""
Summarise = Callable[[Piece], Any]
Merge = Callable[[Any, Any], Any]

BATCH_CELLS = 1 << 22
MERGED_AT_ONCE = 8


class Partitions(Protocol):
    def pieces(self) -> Iterator[Piece]:
        """In order, here. Only the first few are asked for."""

    def reduce(self, summarise: Summarise, merge: Merge, on_status: OnStatus) -> Any: ...


def partitions_of(X: Any, roles: dict[str, Any]) -> Partitions:
    if _is_arrow(X):
        return ArrowPartitions.of(X, roles)
    return DaskPartitions.of(X, roles)


def no_rows(X: Any) -> Any:
    """An empty table in memory with a lazy one's columns."""
    if _is_arrow(X):
        if not hasattr(X, "schema"):
            raise TypeError(
                f"X is a pyarrow {type(X).__name__}. Pass its dataset, which may be filtered."
            )
        return X.schema.empty_table()
    return pd.DataFrame(columns=X.columns) if hasattr(X, "columns") else np.empty((0, X.shape[1]))


def lazy_columns(X: Any, names: list[str], positions: Array) -> Any:
    if _is_arrow(X):
        return only_columns(X, names)
    if hasattr(X, "columns"):
        return X[[label for label in X.columns if str(label) in names]]
    return X[:, positions]


def _is_arrow(X: Any) -> bool:
    return type(X).__module__.startswith("pyarrow") or isinstance(X, FilteredColumns)


@dataclass(frozen=True)
class ArrowPartitions:
    """Read by threads here or, if they are files and a Dask client is open, by its workers."""

    fragments: list[Any]
    schema: Any
    roles: dict[str, Any]

    @classmethod
    def of(cls, dataset: Any, roles: dict[str, Any]) -> "ArrowPartitions":
        if odd := [role for role, value in roles.items() if type(value) is not str]:
            raise TypeError(f"With a pyarrow dataset, {odd[0]} must be the name of a column.")
        try:
            files = list(dataset.get_fragments())
        except (ValueError, AttributeError):
            # A filtered dataset can be scanned only as a whole.
            return cls([dataset], dataset.schema, roles)
        return cls(
            [part for file in files for part in _split(file, dataset.schema)], dataset.schema, roles
        )

    def pieces(self) -> Iterator[Piece]:
        for fragment in self.fragments:
            yield from _batches(fragment, self.schema, self.roles, 1000)

    def reduce(self, summarise: Summarise, merge: Merge, on_status: OnStatus) -> Any:
        read = partial(_summarise_fragment, self.schema, self.roles, summarise, merge)
        if _has_cluster() and all(hasattr(part, "filesystem") for part in self.fragments):
            return _on_dask(read, self.fragments, merge)
        result = None
        for done, summary in enumerate(in_order(read, self.fragments), 1):
            result = merge(result, summary)
            on_status(f"{done} of {len(self.fragments)} partitions")
        return result


@dataclass(frozen=True)
class DaskPartitions:
    parts: list[Piece]
    collection: Any

    @classmethod
    def of(cls, X: Any, roles: dict[str, Any]) -> "DaskPartitions":
        return cls(aligned_pieces(X, roles), X)

    def pieces(self) -> Iterator[Piece]:
        import dask

        for part in self.parts:
            yield dask.compute(part)[0]

    def reduce(self, summarise: Summarise, merge: Merge, on_status: OnStatus) -> Any:
        try:
            return _on_dask(summarise, self.parts, merge)
        except Exception as error:
            _name_the_file(
                self.collection, read_pages=type(error).__name__ in ("OSError", "ArrowInvalid")
            )
            raise


def _name_the_file(collection: Any, read_pages: bool) -> None:
    """Dask's errors do not say which Parquet file is at fault, so look for one that is."""
    import pyarrow.dataset as ds

    for step in parquet_reads(collection):
        try:
            dataset = ds.dataset(step.path, partitioning="hive")
        except (OSError, TypeError):
            continue
        files = ArrowPartitions.of(dataset, {})
        if read_pages:
            files.reduce(len, lambda *_: None, silent)


def _has_cluster() -> bool:
    try:
        return "distributed" in sys.modules and bool(sys.modules["distributed"].default_client())
    except ValueError:
        return False


def _on_dask(summarise: Callable[[Any], Any], parts: list[Any], merge: Merge) -> Any:
    """A fixed tree of merges, so that the result does not depend on which worker is first."""
    import dask

    # As one node of the graph, the function and what it holds are sent once.
    function = dask.delayed(_Held(summarise))
    level = [dask.delayed(_Held.call)(function, part) for part in parts]
    while len(level) > 1:
        starts = range(0, len(level), MERGED_AT_ONCE)
        level = [dask.delayed(reduce)(merge, level[i : i + MERGED_AT_ONCE]) for i in starts]
    return level[0].compute() if level else None


class _Held:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def call(self, argument: Any) -> Any:
        return self.function(argument)


def _split(file: Any, schema: Any) -> list[Any]:
    """A file's row groups, once its columns are known to be the dataset's."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    try:
        own = {*file.physical_schema.names, *ds.get_partition_keys(file.partition_expression)}
        if absent := [name for name in schema.names if name not in own]:
            raise ValueError(
                f"{_name(file)} lacks {listed(absent)}. Give all files the same columns."
            )
        for field in file.physical_schema:
            wanted = schema.field(field.name).type if field.name in schema.names else field.type
            if not pa.types.is_null(field.type) and _is_number(field.type) != _is_number(wanted):
                raise ValueError(
                    f"In {_name(file)}, {field.name!r} is {field.type} and not {wanted}. Give all "
                    "files the same schema."
                )
        return file.split_by_row_group() if hasattr(file, "split_by_row_group") else [file]
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(file, error) from error


def _is_number(kind: Any) -> bool:
    import pyarrow as pa

    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _batches(fragment: Any, schema: Any, roles: dict[str, Any], size: int) -> Iterator[Piece]:
    import pyarrow as pa
    import pyarrow.dataset as ds

    options = {
        "batch_size": size,
        "batch_readahead": 0,
        "fragment_readahead": 0,
        "use_threads": False,
    }
    if isinstance(fragment, ds.ParquetFileFragment):
        # Otherwise a whole row group is held, however large it is.
        scan = ds.ParquetFragmentScanOptions(
            use_buffered_stream=True, buffer_size=1 << 16, pre_buffer=False
        )
        options["fragment_scan_options"] = scan
    if isinstance(fragment, ds.Fragment):
        options["schema"] = schema
    try:
        for batch in fragment.to_batches(**options):
            yield pa.Table.from_batches([batch]), roles
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(fragment, error) from error


def _summarise_fragment(
    schema: Any, roles: dict[str, Any], summarise: Summarise, merge: Merge, fragment: Any
) -> Any:
    size = max(1024, BATCH_CELLS // len(schema))
    return reduce(merge, map(summarise, _batches(fragment, schema, roles, size)), None)


def _name(fragment: Any) -> str:
    return str(getattr(fragment, "path", "the dataset"))


def _unreadable(fragment: Any, error: Exception) -> ValueError:
    return ValueError(f"{_name(fragment)} cannot be read: {error} Repair it or leave it out.")
