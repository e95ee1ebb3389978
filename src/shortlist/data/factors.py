"""Evaluate the factors of a formula: the columns and Python expressions that terms multiply."""

import re
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval, stateful_transform

from shortlist._types import Array
from shortlist.data.checks import listed, suggestion
from shortlist.data.table import Table, as_table


def _rescaler(statistics: Any) -> Any:
    """A function that subtracts and divides by statistics of the training rows, gaps aside."""

    def rescale(values: Any, ddof: int = 1, _state: Any = None) -> Array:
        values = pd.Series(values).astype(np.float64)
        origin, unit = _state.setdefault("statistics", statistics(values, ddof))
        return ((values - origin) / (unit or 1)).to_numpy()

    return stateful_transform(rescale)


@stateful_transform  # type: ignore[untyped-decorator]
def _category(values: Any, ref: Any = None, _state: Any = None) -> pd.Series:
    levels, is_training = pd.Series(values).astype("category"), not _state
    _state["is_learnt"] = True
    if ref is None or not is_training:
        return levels
    if ref not in (known := levels.cat.categories):
        raise ValueError(f"{ref!r} is not one of its levels, {listed(known.tolist())}.")
    return levels.cat.reorder_categories([ref, *known.drop(ref)])


def _log(values: Any, base: float = np.e) -> Any:
    return np.log(values) / np.log(base)


@stateful_transform  # type: ignore[untyped-decorator]
def _spline(values: Any, *arguments: Any, _state: Any = None, **options: Any) -> Any:
    """As in R, it goes on past the training range."""
    return TRANSFORMS["bs"](
        values, *arguments, _state=_state, **{"extrapolation": "extend"} | options
    )


FUNCTIONS = {
    # The others of formulaic's either ignore gaps or code categories in their own way.
    **{name: TRANSFORMS[name] for name in ("np", "I", "Q", "poly", "cr")},
    **{name: getattr(np, name) for name in ("log2", "log10", "log1p", "exp", "sqrt")},
    "log": _log,
    "bs": _spline,
    "C": _category,
    "factor": _category,
    "center": _rescaler(lambda v, ddof: (v.mean(), 1)),
    "scale": _rescaler(lambda v, ddof: (v.mean(), v.std(ddof=ddof))),
    "minmax": _rescaler(lambda v, ddof: (v.min(), v.max() - v.min())),
    "meannorm": _rescaler(lambda v, ddof: (v.mean(), v.max() - v.min())),
}

_CALLABLE = {f"call_{name}": function for name, function in FUNCTIONS.items()}


class ColumnsByName(Mapping[str, pd.Series]):
    """A table's columns by name, read only when asked for."""

    def __init__(self, table: Table, extra: Mapping[str, pd.Series] | None = None) -> None:
        self.table, self.extra = table, dict(extra or {})
        self.position = {name: i for i, name in enumerate(table.names)}

    def __getitem__(self, name: str) -> pd.Series:
        return self.extra[name] if name in self.extra else self.table.series(self.position[name])

    def __contains__(self, name: object) -> bool:
        return name in self.extra or name in self.position

    def __iter__(self) -> Iterator[str]:
        return iter(self.position | self.extra)

    def __len__(self) -> int:
        return len(self.position | self.extra)


@dataclass
class Factor:
    """A column, or an expression with the statistics that it learnt from the training rows."""

    text: str
    is_column: bool
    state: dict[str, Any] = field(default_factory=dict)
    reads: list[str] = field(default_factory=list)

    def learn(self, columns: ColumnsByName) -> dict[str, Any]:
        """`values` on the training rows, where a new gap or infinity is an error."""
        used: set[str] = {self.text} if self.is_column else set()
        values = self._evaluate(columns, self.state, used)
        self.reads = [name for name in dict.fromkeys(map(str, sorted(used))) if name in columns]
        if not self.is_column:
            had_gap = np.any([columns[name].isna() for name in self.reads], axis=0)
            for each in map(pd.Series, values.values()):
                if ((each.isna() | each.isin([np.inf, -np.inf])) & ~had_gap).any():
                    raise ValueError(
                        f"{self.text} in the formula is NaN or infinite for some rows. Check "
                        f"{listed(self.reads)} for zeros and negative values."
                    )
        return values

    def values(self, columns: ColumnsByName) -> dict[str, Any]:
        """By name, the one or more columns that it stands for."""
        return self._evaluate(columns, deepcopy(self.state), set())

    def _evaluate(
        self, columns: ColumnsByName, state: dict[str, Any], used: set[str]
    ) -> dict[str, Any]:
        if self.is_column:
            if self.text not in columns:
                raise unknown_name(self.text, columns)
            return {self.text: columns[self.text]}
        environment = LayeredMapping(LayeredMapping(columns, name="data"), FUNCTIONS, _CALLABLE)
        try:
            with np.errstate(all="ignore"):
                result = stateful_eval(
                    _as_python(self.text, columns), environment, {}, state, None, used
                )
        except Exception as error:
            if isinstance(error, NameError | KeyError):
                absent = [
                    str(n)
                    for n in used
                    if n not in columns and n.split(".")[0] not in FUNCTIONS | _CALLABLE
                ]
                raise unknown_name(absent[0] if absent else self.text, columns) from error
            raise ValueError(f"{self.text} in the formula failed: {error}") from error
        result = getattr(result, "__wrapped__", result)
        if isinstance(result, dict):
            result = np.column_stack(
                [v for key, v in result.items() if not str(key).startswith("__")]
            )
        if np.shape(result)[:1] != (columns.table.n_rows,):
            raise ValueError(f"{self.text} in the formula must give one value for each row.")
        if np.ndim(result) == 1:
            return {self.text: result}
        return {f"{self.text}[{i}]": column for i, column in enumerate(np.asarray(result).T, 1)}


@dataclass(frozen=True)
class Derivation:
    """How a formula's own table and target come from the user's."""

    factors: list[Factor]
    response: Factor | None
    response_name: str

    def table(self, table: Table) -> Table:
        columns = ColumnsByName(table)
        return as_table(
            pd.DataFrame({k: v for f in self.factors for k, v in f.values(columns).items()})
        )

    def target(self, table: Table, y: Table) -> Table:
        if self.response is None:
            return y
        return as_table(
            pd.DataFrame(
                self.response.values(ColumnsByName(table, {self.response_name: y.series(0)}))
            )
        )


def _as_python(text: str, columns: ColumnsByName) -> str:
    """As R reads it: ^ is a power, a name may have dots, and a column hides no function."""

    def rewrite(match: re.Match[str]) -> str:
        token = match[0]
        if token.endswith("(") and token[:-1] in FUNCTIONS:
            return f"call_{token}"
        return (
            "**" if token == "^" else f"`{token}`" if "." in token and token in columns else token
        )

    return re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`|\^|[^\W\d][\w.]*\(?""", rewrite, text)


def unknown_name(name: str, columns: Collection[str]) -> ValueError:
    return ValueError(
        f"The formula names {name!r}, which is not a column. {suggestion(name, list(columns))} "
        "Put a name with spaces or signs between `backticks`."
    )
