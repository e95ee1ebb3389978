"""Operations on columns by R's rules: numbers are doubles, and a gap in gives a gap out.

A column of numbers is a float64 Series with NaN for gaps. A logical one is a Series of pandas'
nullable booleans, whose & and | are R's. Text, categories and dates stay as they come.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


def standardised(values: Any) -> pd.Series:
    """A column of any type in one of the forms above."""
    series = pd.Series(values).reset_index(drop=True)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series
    if is_logical(series):
        return series.astype("boolean")
    is_untyped = series.dtype.kind == "O"
    if series.dtype.kind in "iuf" or (is_untyped and _holds_numbers(series)):
        return pd.Series(series.to_numpy(np.float64, na_value=np.nan))
    return series


def is_logical(values: Any) -> bool:
    if isinstance(values, pd.Series | np.ndarray):
        kind = values.dtype.kind
        return bool(kind == "b" or (kind == "O" and infer_dtype(values) == "boolean"))
    return isinstance(values, bool | np.bool_)


def as_number(value: Any) -> Any:
    """Logical and whole values as doubles. Anything else is left as it is."""
    if isinstance(value, pd.Series):
        is_number = value.dtype.kind in "biu"
        return pd.Series(value.to_numpy(np.float64, na_value=np.nan)) if is_number else value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return value.astype(np.float64)
    return float(value) if isinstance(value, int) else value


def as_logical(value: Any) -> Any:
    """Any number but 0 is true."""
    if np.ndim(value) == 0:
        return np.bool_(value)
    series = standardised(value)
    if series.dtype.kind not in "bf":
        raise TypeError("text is neither true nor false. Compare it with a level, as in f == 'a'.")
    return with_gaps_of(series != 0, [series])


def columns_among(operands: Iterable[Any]) -> Iterator[Any]:
    """Those operands that may hold a value for each row, inside lists too."""
    for each in operands:
        if isinstance(each, list | tuple):
            yield from columns_among(each)
        elif isinstance(each, pd.Series | np.ndarray) and each.ndim == 1:
            yield each


def with_gaps_of(result: Any, operands: Iterable[Any]) -> Any:
    """The result, with a gap in each row where a column among the operands has one."""
    if not isinstance(result, pd.Series | np.ndarray) or result.ndim != 1:
        return result
    gaps = [np.asarray(pd.isna(c)) for c in columns_among(operands) if len(c) == len(result)]
    return standardised(result).mask(np.any(gaps, axis=0)) if gaps else result


def arithmetic(operation: Callable[..., Any], *operands: Any) -> Any:
    # Whole constants stay whole, for arguments such as df=.
    if all(type(each) in (int, float) for each in operands):
        result = operation(*operands)
        return np.nan if isinstance(result, complex) else result
    return operation(*map(as_number, operands))


def compared(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if {_content(left), _content(right)} == {"text", "numbers"}:
        raise TypeError("it compares text with numbers. Put quotes around text, and only text.")
    if is_logical(left) or is_logical(right):
        left, right = (as_number(v) if isinstance(v, pd.Series) else v for v in (left, right))
    return with_gaps_of(operation(left, right), [left, right])


def is_among(values: Any, choices: Any) -> pd.Series:
    column = standardised(values)
    choices = list(choices) if pd.api.types.is_list_like(choices) else [choices]
    if column.dtype.kind in "bf":
        column, choices = as_number(column), [as_number(choice) for choice in choices]
    found = column.isin(choices)
    # To list a gap among the choices is to ask for the gaps.
    return standardised(found) if pd.isna(choices).any() else with_gaps_of(found, [column])


def chosen(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`np.where`, with a gap where the condition or the value that it picks is one."""
    if np.ndim(condition) == 0:
        return if_true if condition else if_false
    test, branches = as_logical(condition), (if_true, if_false)
    values = np.where(test.to_numpy(bool, na_value=False), *map(as_number, branches))
    result = with_gaps_of(values, [test])
    return as_logical(result) if all(map(is_logical, branches)) else result


def first_chosen(condlist: list[Any], choicelist: list[Any], default: Any = 0) -> Any:
    """`np.select`, as a chain of `chosen`."""
    pairs = reversed(list(zip(condlist, choicelist, strict=True)))
    return reduce(lambda rest, pair: chosen(pair[0], pair[1], rest), pairs, default)


def filled(column: pd.Series, value: Any) -> Any:
    """`fillna`, which pandas refuses where the value is of a type or level that is new."""
    if is_logical(column):
        return chosen(column.isna(), value, column)
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    if is_category and np.isscalar(value) and value not in column.cat.categories:
        column = column.cat.add_categories([value])
    return standardised(column.fillna(as_number(value) if column.dtype == float else value))


def converted(column: pd.Series, dtype: Any) -> pd.Series:
    """`astype`, which would refuse a gap or make a value of it."""
    known = column.dropna()
    return standardised(known.astype(dtype)).set_axis(known.index).reindex(column.index)


def _holds_numbers(series: pd.Series) -> bool:
    # pandas does not look inside Arrow's decimals.
    return infer_dtype(series.to_numpy(object, na_value=None)) in _NUMBERS


def _content(value: Any) -> str | None:
    if isinstance(value, pd.Series):
        is_category = isinstance(value.dtype, pd.CategoricalDtype)
        known = value.cat.categories if is_category else value.dropna()
        kind = infer_dtype(known) if len(known) else None
    else:
        kind = infer_dtype([value])
    return "text" if kind == "string" else "numbers" if kind in _NUMBERS else None
