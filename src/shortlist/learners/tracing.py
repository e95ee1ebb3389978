"""Trace each column that fitted transformers put out back to the column that it came from."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from shortlist._types import Array


def steps_of(estimator: Any) -> list[Any]:
    """A pipeline's estimators, with nested pipelines laid flat; or the one estimator."""
    if not isinstance(estimator, Pipeline):
        return [estimator] * hasattr(estimator, "fit")
    return [part for _, step in estimator.steps for part in steps_of(step)]


def origins(steps: list[Any], n_inputs: int, receiver: Any = None) -> Array:
    """For each output of these steps, its input's position. `receiver` is the step after them."""
    positions = np.arange(n_inputs)
    for step, following in zip(steps, [*steps[1:], receiver], strict=False):
        positions = positions[_sources(step, len(positions), following)]
    return positions


def _sources(step: Any, n_inputs: int, following: Any) -> Array:
    if hasattr(step, "get_support"):
        return np.flatnonzero(step.get_support())
    names = list(getattr(step, "feature_names_in_", (f"x{i}" for i in range(n_inputs))))
    if isinstance(step, ColumnTransformer):
        return _of_columns(step, names)
    if hasattr(step, "get_feature_names_out"):
        return np.array(
            [_source(step, out, names) for out in step.get_feature_names_out()], np.intp
        )
    # A step that does not name its outputs may still show them to the next one.
    received = list(getattr(following, "feature_names_in_", ()))
    if received and set(received) <= set(names):
        return np.array([names.index(name) for name in received])
    if getattr(following, "n_features_in_", n_inputs) != n_inputs:
        raise _untraceable(step)
    return np.arange(n_inputs)


def _of_columns(step: ColumnTransformer, names: list[str]) -> Array:
    parts = [np.empty(0, dtype=np.intp)]
    for name, inner, wanted in step.transformers_:
        span = step.output_indices_[name]
        if span.stop == span.start:
            continue
        if isinstance(wanted, slice) and isinstance(wanted.start or wanted.stop, str):
            start, stop = wanted.start or names[0], wanted.stop or names[-1]
            wanted = names[names.index(start) : names.index(stop) + 1]
        if not isinstance(wanted, slice):
            wanted = [
                names.index(c) if isinstance(c, str) else c for c in np.atleast_1d(wanted).tolist()
            ]
        own = np.arange(len(names))[wanted]
        width = span.stop - span.start
        parts.append(
            own.repeat(width) if len(own) == 1 else own[origins(steps_of(inner), len(own))]
        )
        if len(parts[-1]) != width:
            raise _untraceable(inner)
    return np.concatenate(parts)


def _source(step: Any, output: str, names: list[str]) -> int:
    """scikit-learn names a dummy input_level, and a flag missingindicator_input."""
    stems = [output, output.removeprefix("missingindicator_")]
    stems += [output[:i] for i in range(len(output) - 1, 0, -1) if output[i] == "_"]
    if (stem := next((stem for stem in stems if stem in names), None)) is None:
        raise _untraceable(step)
    return names.index(stem)


def _untraceable(step: Any) -> ValueError:
    return ValueError(
        f"The columns that {type(step).__name__} makes cannot each be traced to one column of X. "
        "Apply that step first and select among its results; or, in RFE, use "
        "importance_getter='permutation'."
    )
