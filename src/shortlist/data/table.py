"""One way to read columns from NumPy, SciPy, pandas, Polars and Arrow, without copying them."""

from collections import Counter
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from shortlist._types import Array
from shortlist.data.categories import (
    as_pandas,
    declared_in,
    factorize,
    from_dictionary,
    is_dictionary,
    was_enum,
)
from shortlist.data.checks import listed
from shortlist.data.conversion import as_array, as_chunked, as_series
from shortlist.data.precision import DOUBLE, HALF, SINGLE, precision_of

# What a column holds. Booleans are numbers: 0 and 1 fit the same model as two levels.
NUMBER, TEXT, CATEGORY, OTHER = range(4)

_INFERRED_KINDS = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "boolean"], NUMBER),
    **dict.fromkeys(["date", "datetime", "datetime64", "time", "timedelta", "period"], OTHER),
    "empty": NUMBER,
}
_NARROW_FLOATS = {"Float32": SINGLE, "Float16": HALF}

RowIndex = slice | Array


class Table:
    """A view of some rows of the user's data. Subclasses know one kind of container."""

    only_lists_levels = False
    """Of a target: its levels' order may be mere listing, as a Polars Enum's is."""

    def __init__(self, native: Any, labels: list[Any] | None) -> None:
        self.native = native
        self.labels = labels
        self.rows: RowIndex = slice(0, native.shape[0])
        self.n_rows, self.n_columns = native.shape
        self._kept: Table | None = None
        self._inherited: Array | None = None
        self._factors: dict[int, tuple[Array, list[Any], bool]] = {}

    @cached_property
    def names(self) -> list[str]:
        if self.labels is None or self.labels == list(range(self.n_columns)):
            return [f"x{i}" for i in range(self.n_columns)]
        return [str(label) for label in self.labels]

    @cached_property
    def kinds(self) -> Array:
        return np.full(self.n_columns, NUMBER)

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.native))

    @property
    def is_converted(self) -> bool:
        return self._kept is not None

    @property
    def is_whole(self) -> bool:
        return isinstance(self.rows, slice) and self.n_rows == self.native.shape[0]

    def precision(self, columns: Array) -> Array:
        """The relative rounding error that each of these columns may carry."""
        own = self._precision() if self._inherited is None else self._inherited
        return np.full(len(columns), own) if isinstance(own, float) else np.asarray(own)[columns]

    def with_precision(self, precision: Array) -> Self:
        """For columns that were computed from others, and carry their rounding error."""
        view = self.view(slice(None))
        view._inherited = precision
        return view

    def view(self, rows: RowIndex) -> Self:
        """The given rows of this view: a slice or positions."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), kinds=self.kinds)
        if not isinstance(self.rows, slice):
            view.rows = self.rows[rows]
            view.n_rows = len(view.rows)
        elif isinstance(rows, slice):
            span = range(self.rows.start, self.rows.stop)[rows]
            view.rows, view.n_rows = slice(span.start, span.stop), len(span)
        else:
            view.rows, view.n_rows = rows + self.rows.start, len(rows)
        return view

    def without(self, names: list[str]) -> "Table":
        """The table less any of these columns that it has."""
        if not names or not set(names) & set(self.names):
            return self
        return as_table(self.take(np.flatnonzero([name not in names for name in self.names])))

    def factor(self, column: int) -> tuple[Array, list[Any]]:
        """A code a row, -1 where missing, and the levels, some of which may not occur here."""
        codes, levels, _ = self._factorized(column)
        return codes[self.rows], levels

    def is_ranked(self, column: int) -> bool:
        """Whether the column is a category whose levels run from low to high."""
        return self._factorized(column)[2]

    def is_enum(self, column: int) -> bool:
        """Whether the column is a Polars Enum, or was one."""
        return False

    def _factorized(self, column: int) -> tuple[Array, list[Any], bool]:
        if column not in self._factors:
            self._factors[column] = factorize(self._series(column))
        return self._factors[column]

    def series(self, column: int) -> pd.Series:
        return self._series(column).iloc[self.rows].reset_index(drop=True)

    def numbers(self, columns: Array) -> Array:
        """Columns as a numeric array, NaN where missing. It may be the user's own: never write."""
        if self._kept is None or (self.kinds[columns] != NUMBER).any():
            return self._numbers(columns)
        positions = (self.kinds == NUMBER).cumsum()[columns] - 1
        return self._kept.view(self.rows).numbers(positions)

    def with_numbers_kept(self) -> Self:
        """A view that converts the numbers once, since frames are slow to gather rows from."""
        view = self.view(slice(None))
        if self._kept is None and not isinstance(self, ArrayTable):
            whole = self.view(slice(None))
            whole.rows, whole.n_rows = slice(0, self.native.shape[0]), self.native.shape[0]
            view._kept = ArrayTable(whole.numbers(np.flatnonzero(self.kinds == NUMBER)), None)
        return view

    def _numbers(self, columns: Array) -> Array:
        raise NotImplementedError

    def take(self, columns: Array | None = None) -> Any:
        """Columns in the user's own container, with their types."""
        raise NotImplementedError

    def _series(self, column: int) -> pd.Series:
        raise NotImplementedError

    def _precision(self) -> float | list[float]:
        return precision_of(self.native.dtype)

    def _is_all(self, columns: Array | None) -> bool:
        return columns is None or (
            len(columns) == self.n_columns and bool((columns[1:] > columns[:-1]).all())
        )


class ArrayTable(Table):
    """A numeric NumPy array or a SciPy sparse matrix."""

    def take(self, columns: Array | None = None) -> Any:
        if self.is_sparse or isinstance(self.rows, slice) or not np.isfortran(self.native):
            part = self.native if self.is_whole else self.native[self.rows]
        else:
            part = self.native.T.take(self.rows, axis=1).T
        return part if self._is_all(columns) else part[:, columns]

    def _numbers(self, columns: Array) -> Array:
        run = as_slice(columns)
        if run is None or self.is_sparse or not isinstance(self.rows, slice):
            return self.take(columns)
        return self.native[self.rows, run]

    def _series(self, column: int) -> pd.Series:
        values = self.native[:, [column]].toarray() if self.is_sparse else self.native[:, column]
        return pd.Series(values.ravel(), copy=False)


class PandasTable(Table):
    """A pandas frame, read directly: Narwhals takes too long a column on wide frames."""

    def __init__(self, native: Any) -> None:
        is_frame = isinstance(native, pd.DataFrame)
        super().__init__(native, native.columns.tolist() if is_frame else None)
        self._frame = native if is_frame else pd.DataFrame(native)
        self._dtypes = self._frame.dtypes.tolist()
        self._is_plain = all(isinstance(d, np.dtype) and d.kind != "O" for d in set(self._dtypes))

    @cached_property
    def kinds(self) -> Array:
        by_dtype = {dtype: _pandas_kind(dtype) for dtype in set(self._dtypes)}
        kinds = np.array([by_dtype[dtype] for dtype in self._dtypes], dtype=int)
        for column in np.flatnonzero(kinds == TEXT).tolist():
            inferred = pd.api.types.infer_dtype(self._series(column))
            kinds[column] = _INFERRED_KINDS.get(inferred, TEXT)
        return kinds

    def _numbers(self, columns: Array) -> Array:
        part = self._part(columns)
        if self._is_plain:
            return part.to_numpy(None if len(set(self._dtypes)) == 1 else np.float64)
        return part.to_numpy(np.float64, na_value=np.nan)

    def take(self, columns: Array | None = None) -> Any:
        if self.native is self._frame:
            return self._part(columns)
        return self.native[self.rows][:, slice(None) if columns is None else columns]

    def _part(self, columns: Array | None) -> pd.DataFrame:
        if columns is None or self._is_all(columns):
            return self._frame.iloc[self.rows]
        wanted = as_slice(columns) or columns
        if isinstance(self.rows, slice) or len(columns) > len(self._dtypes) / 2:
            return self._frame.iloc[self.rows].iloc[:, wanted]
        return self._frame.iloc[:, wanted].iloc[self.rows]

    def _series(self, column: int) -> pd.Series:
        series = self._frame.iloc[:, column]
        if is_dictionary(series.dtype):
            return from_dictionary(series.array.__arrow_array__()).rename(series.name)
        return series

    def _precision(self) -> float | list[float]:
        by_dtype = {dtype: precision_of(dtype) for dtype in set(self._dtypes)}
        if set(by_dtype.values()) == {DOUBLE}:
            return DOUBLE
        return [by_dtype[dtype] for dtype in self._dtypes]


class NarwhalsTable(Table):
    """A Polars frame, an Arrow table, or any other eager frame that Narwhals reads."""

    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        super().__init__(frame.to_native(), frame.columns)
        self._frame = frame
        self._dtypes = frame.schema.dtypes()
        self._types = {type(dtype) for dtype in self._dtypes}

    @cached_property
    def kinds(self) -> Array:
        by_type = {kind: _narwhals_kind(kind) for kind in self._types}
        return np.array([by_type[type(dtype)] for dtype in self._dtypes], dtype=int)

    def _numbers(self, columns: Array) -> Array:
        if not len(columns):
            return np.empty((self.n_rows, 0))
        part = self._part(columns)
        if self._types & {nw.Boolean, nw.Decimal}:
            part = part.select(nw.all().cast(nw.Float64))
        if part.implementation.is_pyarrow():
            # Columns laid end to end are copied far faster than columns laid side by side.
            return np.array([column.to_numpy() for column in part.to_native().columns]).T
        return part.to_numpy()

    def take(self, columns: Array | None = None) -> Any:
        return self._part(columns).to_native()

    def _part(self, columns: Array | None) -> nw.DataFrame[Any]:
        frame = self._frame
        if columns is not None and not self._is_all(columns):
            frame = frame[:, columns.tolist()]
        return frame[self.rows] if len(frame.columns) else frame

    def _series(self, column: int) -> pd.Series:
        series = self._frame[:, int(column)]
        return as_pandas(series, series.dtype == nw.Categorical and series.name in self._declared)

    def is_enum(self, column: int) -> bool:
        if self._frame.implementation.is_pyarrow():
            return was_enum(self.native.schema.field(column))
        return bool(self._dtypes[column] == nw.Enum)

    @cached_property
    def _declared(self) -> set[str]:
        return declared_in(getattr(self.native, "schema", None))

    def _precision(self) -> float | list[float]:
        by_type = {kind: _NARROW_FLOATS.get(kind.__name__, DOUBLE) for kind in self._types}
        if set(by_type.values()) == {DOUBLE}:
            return DOUBLE
        return [by_type[type(dtype)] for dtype in self._dtypes]


def as_table(X: Any) -> Table:
    """Wrap a table in memory, refusing what is not two-dimensional or has repeated names."""
    if isinstance(X, Table):
        return X
    if is_lazy(X):
        raise needs_memory_error("This method")
    if sparse.issparse(X):
        return ArrayTable(X if X.format in ("csr", "csc") else X.tocsr(), None)
    if isinstance(X, pd.DataFrame):
        table = PandasTable(X)
        check_unique(table.names)
        return table
    if not isinstance(X, np.ndarray | list):
        check_unique(getattr(X, "column_names", []))
        frame = nw.from_native(as_chunked(X), pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return NarwhalsTable(frame)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it first, or pass a pyarrow dataset.")
    return _array_table(X)


def is_lazy(X: Any) -> bool:
    """A pyarrow dataset or a Dask collection, told without importing either."""
    return type(X).__module__.startswith(("dask.", "pyarrow._dataset", "shortlist.data.filtered"))


def needs_memory_error(method: str) -> TypeError:
    return TypeError(
        f"{method} needs all rows in memory, and X is a lazy table. Load it, or a sample of it, "
        "first; or use stepwise, best subset, least-squares RFE, or mRMR by F or counts."
    )


def as_column(values: Any, name: str, may_be_several: bool = False) -> Table:
    """A one-column table of a list, an array or a series."""
    if isinstance(values, Table):
        return values
    if not isinstance(values, np.ndarray | pd.Series):
        values = as_series(values)
    if isinstance(values, pd.Series):
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
            return ArrayTable(values.to_numpy()[:, None], [values.name or name])
        return PandasTable(values.to_frame(values.name or name))
    if not hasattr(values, "columns"):
        values = as_array(values)
        values = values[:, None] if values.ndim == 1 else values
    if len(values.shape) != 2 or (values.shape[1] != 1 and not may_be_several):
        raise ValueError(f"{name} should be a 1d array, one value a row, not shape {values.shape}.")
    table = as_table(values)
    table.labels = table.labels or [name] * table.n_columns
    return table


def check_unique(names: list[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"Duplicate column names: {listed(repeated)}. Rename or drop the copies.")


def as_slice(columns: Array) -> slice | None:
    """Neighbouring columns can be read without a copy."""
    is_run = len(columns) > 0 and (columns[1:] - columns[:-1] == 1).all()
    return slice(columns[0], columns[-1] + 1) if is_run else None


def _array_table(X: Any) -> Table:
    array = as_array(X)
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but it has {array.ndim} dimension(s). "
            "Reshape your data: X.reshape(-1, 1) makes a table of one column."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported. Split it into real and imaginary columns.")
    return ArrayTable(array, None) if array.dtype.kind in "biuf" else PandasTable(array)


def _pandas_kind(dtype: Any) -> int:
    if isinstance(dtype, pd.CategoricalDtype) or is_dictionary(dtype):
        return CATEGORY
    if dtype.kind in "biuf":
        return NUMBER
    return TEXT if dtype.kind in "OUS" else OTHER


def _narwhals_kind(dtype: Any) -> int:
    if dtype.is_numeric() or dtype is nw.Boolean:
        return NUMBER
    return {nw.String: TEXT, nw.Categorical: CATEGORY, nw.Enum: CATEGORY}.get(dtype, OTHER)
