"""Make an estimator's settings that speak of columns follow a subset of those columns."""

import re
from ast import literal_eval
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from shortlist._types import Array
from shortlist.data.rows import Sample
from shortlist.data.table import as_table
from shortlist.learners.estimators import cloned
from shortlist.learners.tracing import origins, steps_of

# What scikit-learn, LightGBM, XGBoost, CatBoost and the built-in model call these settings.
_SOME_COLUMNS = {
    *("categorical", "categorical_feature", "categorical_features", "categorical_column"),
    *("cat_feature", "cat_features", "text_features", "embedding_features", "ignored_features"),
}
_A_VALUE_A_COLUMN = {
    *("monotone_constraints", "monotone_constraint", "monotonic_cst", "feature_name"),
    *("feature_types", "feature_weights", "feature_contri", "max_bin_by_feature"),
}
_GROUPS_OF_COLUMNS = {"interaction_constraints", "interaction_cst"}
_SETTINGS = _SOME_COLUMNS | _A_VALUE_A_COLUMN | _GROUPS_OF_COLUMNS
_TABLES = {"eval_set", "eval_X", "X_val"}


@dataclass(frozen=True)
class Kept:
    """Which of an estimator's input columns it still gets."""

    names: list[str]
    columns: Array

    def some(self, wanted: Any) -> list[Any]:
        """Of names, positions, a mask or a slice. Names stay names."""
        places = {column: place for place, column in enumerate(self.columns.tolist())}
        items: list[Any] = [wanted] if isinstance(wanted, str | Integral | slice) else list(wanted)
        if items and all(isinstance(item, str) for item in items):
            # A name that is no column at all is left for the estimator to refuse.
            return [n for n in items if n not in self.names or self.names.index(n) in places]
        return [places[c] for c in self.positions(wanted).tolist() if c in places]

    def positions(self, wanted: Any) -> Array:
        def place(item: Any) -> Any:
            return self.names.index(item) if isinstance(item, str) else item

        if isinstance(wanted, slice):
            stop = place(wanted.stop) + 1 if isinstance(wanted.stop, str) else wanted.stop
            return np.arange(len(self.names))[place(wanted.start) : stop : wanted.step]
        items = [wanted] if isinstance(wanted, str | Integral) else list(wanted)
        return np.arange(len(self.names))[[place(item) for item in items]]

    def among(self, wanted: Any) -> "Kept":
        """For a part that is given only these columns."""
        own = self.positions(wanted)
        return Kept([self.names[c] for c in own], np.flatnonzero(np.isin(own, self.columns)))

    def setting(self, name: str, value: Any) -> Any:
        if isinstance(value, str):
            # XGBoost and LightGBM also take lists written out as text.
            if not re.fullmatch(r"[-\d\s,()\[\]]+", value):
                return value
            parsed = literal_eval(value)
            own = self.setting(name, [parsed] if isinstance(parsed, int) else list(parsed))
            text = str(own or []).replace(" ", "")
            brackets = {"[": "[{}]", "(": "({})"}.get(value.strip()[0], "{}")
            return brackets.format(text[1:-1])
        if isinstance(value, Mapping):
            return {new: v for old, v in value.items() for new in self.some(old)}
        if not np.iterable(value):
            return value
        kind = tuple if isinstance(value, tuple) else list
        if name in _GROUPS_OF_COLUMNS:
            return [own for group in value if (own := self.some(group))] or None
        if name in _SOME_COLUMNS:
            return kind(self.some(value))
        values = list(value)
        return kind(values[c] for c in self.columns) if len(values) == len(self.names) else value

    def table(self, X: Any) -> Any:
        """Of other rows. It may be a pair of X and y, or several of either."""
        if isinstance(X, list | tuple):
            is_pair = (
                len(X) == 2
                and not isinstance(X[0], tuple)
                and np.shape(X[0])[1:] != np.shape(X[1])[1:]
            )
            return (self.table(X[0]), X[1]) if is_pair else type(X)(map(self.table, X))
        if not hasattr(X, "__len__") and not hasattr(X, "tocsr"):
            raise TypeError(
                f"An evaluation set of type {type(X).__name__} cannot be narrowed to a subset. "
                "Give it as a pair of X and y."
            )
        table = as_table(X)
        if set(self.names) <= set(table.names):
            return table.take(np.array([table.names.index(self.names[c]) for c in self.columns]))
        if table.n_columns != len(self.names):
            raise ValueError(
                f"An evaluation set has {table.n_columns} columns, but X has {len(self.names)}. "
                "Give it the columns of X."
            )
        return table.take(self.columns)


@dataclass(frozen=True)
class Narrower:
    """An estimator and its keywords for `fit`, as they were written for all columns of a sample."""

    estimator: Any
    fit_params: Mapping[str, Any]
    sample: Sample

    def __call__(self, columns: Array) -> tuple[Any, dict[str, Any]]:
        """A clone and its keywords. The clone is None if it would use none of these columns."""
        estimator, params = cloned(self.estimator), dict(self.fit_params)
        steps, is_whole = steps_of(estimator), len(columns) == self.sample.table.n_columns
        for position in () if is_whole and not params else self._affected:
            names, sources = self._inputs[position]
            kept = Kept(names, np.flatnonzero(np.isin(sources, columns)))
            if not _narrow(steps[position], kept):
                return None, {}
            for key in params if position == len(steps) - 1 else ():
                if (name := key.rpartition("__")[2]) in _TABLES and params[key] is not None:
                    params[key] = kept.table(params[key])
                elif name in _SETTINGS:
                    params[key] = kept.setting(name, params[key])
        return estimator, params

    @cached_property
    def _affected(self) -> list[int]:
        steps = steps_of(self.estimator)
        has_keywords = any(
            key.rpartition("__")[2] in _SETTINGS | _TABLES for key in self.fit_params
        )
        return [
            position
            for position, step in enumerate(steps)
            if _speaks_of_columns(step) or (has_keywords and position == len(steps) - 1)
        ]

    @cached_property
    def _inputs(self) -> list[tuple[list[str], Array]]:
        """For each step, the names of its inputs and the columns of X that they come from."""
        table = self.sample.table
        inputs, X, fitted = [(table.names, np.arange(table.n_columns))], table.take(), []
        for step in steps_of(cloned(self.estimator))[: max(self._affected)]:
            # This fit only shows the layout. Nothing that it learns reaches a score.
            X = step.fit_transform(X, self.sample.labels)
            fitted.append(step)
            inputs.append((as_table(X).names, origins(fitted, table.n_columns)))
        return inputs


def is_about_other_rows(key: str) -> bool:
    """Whether a keyword of `fit` has nothing to do with the training rows."""
    name = key.rpartition("__")[2]
    return name in _SETTINGS or "eval" in name or name.endswith("_val")


def _parts(estimator: Any) -> list[Any]:
    """What a meta-estimator hands its own columns to."""
    if isinstance(estimator, Pipeline):
        return steps_of(estimator)[:1]
    params = estimator.get_params(deep=False)
    listed = [*(params.get("estimators") or ()), *(params.get("transformer_list") or ())]
    parts = [*(pair[1] for pair in listed), params.get("estimator"), params.get("regressor")]
    return [part for part in parts if hasattr(part, "get_params")]


def _speaks_of_columns(estimator: Any) -> bool:
    if isinstance(estimator, ColumnTransformer):
        return True
    params = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    is_set = any(params[name] is not None for name in params.keys() & _SETTINGS)
    return is_set or (bool(params) and any(map(_speaks_of_columns, _parts(estimator))))


def _narrow(estimator: Any, kept: Kept) -> bool:
    """In place. False if the estimator is left with no column."""
    if isinstance(estimator, ColumnTransformer):
        return _narrow_transformers(estimator, kept)
    if not hasattr(estimator, "get_params"):
        return True
    params = estimator.get_params(deep=False)
    if names := [name for name in params.keys() & _SETTINGS if params[name] is not None]:
        estimator.set_params(**{name: kept.setting(name, params[name]) for name in names})
    return all([_narrow(part, kept) for part in _parts(estimator)])  # noqa: C419 - each must run


def _narrow_transformers(step: ColumnTransformer, kept: Kept) -> bool:
    transformers, is_used = [], step.remainder != "drop"
    for name, inner, wanted in step.transformers:
        if not callable(wanted):
            own, is_single = kept.some(wanted), isinstance(wanted, str | Integral)
            if own and _speaks_of_columns(inner) and not _narrow(inner, kept.among(wanted)):
                own = []
            wanted = own[0] if own and is_single else own
        is_used |= inner != "drop" and wanted != []
        transformers.append((name, inner, wanted))
    step.set_params(transformers=transformers)
    return is_used
