"""Fit and score a user's estimator, handing it weights and groups with no configuration."""

import inspect
from collections.abc import Callable
from typing import Any

from sklearn import config_context
from sklearn.feature_selection import RFECV
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shortlist._types import Array


def fit_estimator(
    estimator: Any,
    X: Any,
    y: Any,
    weights: Array | None = None,
    groups: Array | None = None,
    **params: Any,
) -> Any:
    """Fit in place. Groups go to whatever asks for them; weights must be usable."""
    if weights is None and groups is None and not params:
        return estimator.fit(X, y)
    if weights is not None:
        if not _addressed(final_step(estimator), "sample_weight", weights):
            raise ValueError(
                f"{type(final_step(estimator)).__name__} takes no sample_weight. Leave the weights "
                "out, or use an estimator that takes them."
            )
        params |= _addressed(estimator, "sample_weight", weights)
    if groups is not None:
        params |= _addressed(estimator, "groups", groups)
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **params)


def score_estimator(
    scorer: Callable[..., float], estimator: Any, X: Any, y: Any, weights: Array | None
) -> float:
    if weights is None or not _accepts(scorer, "sample_weight"):
        return float(scorer(estimator, X, y))
    with config_context(enable_metadata_routing=False):
        return float(scorer(estimator, X, y, sample_weight=weights))


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _addressed(estimator: Any, name: str, values: Array) -> dict[str, Array]:
    """The keywords that bring these values to each part of the estimator that takes them."""
    if isinstance(estimator, Pipeline):
        return {
            f"{step_name}__{key}": values
            for step_name, step in estimator.steps
            if hasattr(step, "fit")
            for key in _addressed(step, name, values)
        }
    has_own_folds = isinstance(estimator, GridSearchCV | RandomizedSearchCV | RFECV)
    if has_fit_parameter(estimator, name) or (name == "groups" and has_own_folds):
        return {name: values}
    if name == "groups" or isinstance(estimator, RFECV) or not _accepts(estimator.fit, name):
        return {}
    # A meta-estimator passes unnamed keywords on to what it wraps.
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    if inner is not None:
        return _addressed(inner, name, values)
    return {name: values} if hasattr(estimator, "predict") else {}


def _accepts(function: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
