"""Bring the less common containers to the few that `shortlist.data.table` reads."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.categories import as_pandas, joined


def as_series(values: Any) -> Any:
    """Any kind of series as pandas', with the order of its levels. Other things stay."""
    if isinstance(values, pd.api.extensions.ExtensionArray | pd.CategoricalIndex):
        return pd.Series(values)
    if type(values).__module__.startswith("dask.") and hasattr(values, "cat"):
        import dask

        return joined(list(dask.compute(*values.to_delayed())))
    series = nw.from_native(as_chunked(values), series_only=True, pass_through=True)
    return as_pandas(series) if isinstance(series, nw.Series) else values


def is_enum(values: Any) -> bool:
    """Whether it is a Polars series of that type."""
    is_polars = type(values).__module__.startswith("polars")
    return is_polars and type(getattr(values, "dtype", None)).__name__ == "Enum"


def as_chunked(data: Any) -> Any:
    """Narwhals reads Arrow's tables and chunked arrays, but not their single chunks."""
    if type(data).__module__ != "pyarrow.lib":
        return data
    import pyarrow as pa

    if isinstance(data, pa.RecordBatchReader):
        raise TypeError("An Arrow stream can be read only once. Pass its read_all() instead.")
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    return pa.chunked_array([data]) if isinstance(data, pa.Array) else data


def as_array(values: Any) -> Array:
    array = np.asarray(values)
    # NumPy turns the numbers of a mixed list into text.
    is_mixed = isinstance(values, list | tuple) and array.dtype.kind == "U"
    return np.asarray(values, dtype=object) if is_mixed else array
