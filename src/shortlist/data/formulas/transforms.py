"""The functions that a formula can call by name."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from shortlist._types import Array
from shortlist.data.checks import listed
from shortlist.data.formulas.vectors import as_number
from shortlist.data.splines import NaturalSpline

State = dict[str, Any]
"""What one call learnt from the training rows. It is empty until then."""


def _rescaler(statistics: Callable[[pd.Series, int], tuple[float, float]]) -> Callable[..., Any]:
    """A function that subtracts and divides by statistics of the training rows, gaps aside."""

    def rescale(state: State, values: Any, ddof: int = 1) -> pd.Series:
        if isinstance(ddof, bool):
            raise ValueError("its second argument is ddof, a number. Use center() only to centre.")
        numbers = _one_column(values)
        origin, unit = state.setdefault("statistics", statistics(numbers, ddof))
        return (numbers - origin) / (unit or 1)

    return rescale


def _category(state: State, values: Any, ref: Any = None) -> pd.Series:
    series = pd.Series(values)
    # pandas has no index of half-precision numbers.
    levels = (series.astype(float) if series.dtype == np.float16 else series).astype("category")
    if ref is None or state:
        return levels
    state["is_learnt"] = True
    if ref not in (known := levels.cat.categories.tolist()):
        raise ValueError(f"{ref!r} is not one of its levels, {listed(known)}.")
    return levels.cat.reorder_categories(sorted(known, key=lambda level: level != ref))


def _polynomial(state: State, values: Any, degree: int = 1, raw: bool = False) -> Array:
    if not np.isscalar(degree):
        raise ValueError("it takes one column. Multiply two, as in poly(a, 2) * poly(b, 2).")
    if not (state or raw) and (distinct := _one_column(values).nunique()) <= degree:
        raise ValueError(f"the column has {distinct} distinct values. Use a degree below that.")
    return _basis("poly", state, values, degree, raw)


def _b_spline(
    state: State, values: Any, df: Any = None, knots: Any = None, *more: Any, **options: Any
) -> Array:
    """As in R, it goes on past the training range."""
    knots = None if knots is None else np.sort(np.ravel(knots))
    return _basis("bs", state, values, df, knots, *more, **{"extrapolation": "extend"} | options)


def _natural_spline(state: State, values: Any, *arguments: Any, **options: Any) -> Array:
    """Centred, or else one of its degrees of freedom would repeat the intercept."""
    return _basis("cr", state, values, *arguments, **{"constraints": "center"} | options)


def _r_natural_spline(
    state: State, values: Any, df: int | None = None, knots: Any = None, boundary: Any = None
) -> Array:
    numbers = _one_column(values).to_numpy()
    if not state:
        known = numbers[np.isfinite(numbers)]
        low, high = (known.min(), known.max()) if boundary is None else sorted(boundary)
        if knots is None:
            shares = np.linspace(0, 1, (df or 1) + 1)[1:-1]
            knots = np.quantile(known[(known >= low) & (known <= high)], shares)
            # As in R, one that ties have put at an end moves an eighth of the way to the next.
            inner = knots[(knots > low) & (knots < high)]
            first, last = inner.min(initial=high), inner.max(initial=low)
            knots = np.clip(knots, low + (first - low) / 8, high - (high - last) / 8)
        every = np.array([low, *np.sort(np.ravel(knots)), high], dtype=float)
        if not (every[0] < every[1] and every[-2] < every[-1]):
            raise ValueError("a knot is at or past an end of its range. Lower df, or give knots.")
        state["spline"] = NaturalSpline(every)
    return state["spline"].basis(numbers)


def _basis(name: str, state: State, values: Any, *arguments: Any, **options: Any) -> Array:
    """One of formulaic's bases. It sees no gaps, which would spoil its statistics."""
    numbers = _one_column(values).to_numpy()
    is_known = np.isfinite(numbers)
    if not (state or is_known.any()):
        raise ValueError("the column has no values. Take it out of the formula.")
    basis = TRANSFORMS[name](numbers[is_known], *arguments, _state=state, **options)
    basis = getattr(basis, "__wrapped__", basis)
    basis = np.column_stack(list(basis.values())) if isinstance(basis, dict) else basis
    result = np.full((len(numbers), basis.shape[1]), np.nan)
    result[is_known] = basis
    state["is_learnt"] = True
    return result


def _one_column(values: Any) -> pd.Series:
    return pd.Series(as_number(values)).astype(np.float64)


def _log(values: Any, base: float = np.e) -> Any:
    return np.log(as_number(values)) / np.log(as_number(base))


LEARNERS: dict[str, Callable[..., Any]] = {
    "C": _category,
    "factor": _category,
    "poly": _polynomial,
    "bs": _b_spline,
    "cr": _natural_spline,
    "ns": _r_natural_spline,
    "center": _rescaler(lambda v, ddof: (v.mean(), 1)),
    "scale": _rescaler(lambda v, ddof: (v.mean(), v.std(ddof=ddof))),
    "minmax": _rescaler(lambda v, ddof: (v.min(), v.max() - v.min())),
    "meannorm": _rescaler(lambda v, ddof: (v.mean(), v.max() - v.min())),
}
"""Each takes its `State` first. formulaic's own scale and C mishandle gaps or code differently."""

FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in ("log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "np": np,
    "log": _log,
    "I": lambda values: values,
    "c": lambda *values: list(values),
}
