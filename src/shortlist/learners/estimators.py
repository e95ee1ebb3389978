"""Fit and score a user's estimator, handing it weights and groups with no configuration.

Where scikit-learn's metadata routing is on, it delivers them, and a request that was left unset
counts as made. Where it is off, they go by scikit-learn's `step__name` keywords.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFECV
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from shortlist._types import Array

# Leaving one of these out would change the model, so the estimator must take it.
_BINDING = ("sample_weight", "offset")


def is_trees(estimator: Any) -> bool:
    """Whether it names our own booster."""
    if isinstance(estimator, str) and estimator != "trees":
        raise ValueError(f"estimator={estimator!r} is not known. Give an estimator, or 'trees'.")
    return isinstance(estimator, str)


def cloned(estimator: Any) -> Any:
    try:
        return clone(estimator)
    except RuntimeError:
        # CatBoost copies a list that it is given, which scikit-learn takes for a fault.
        return deepcopy(estimator)


def fit_estimator(estimator: Any, X: Any, y: Any, roles: Mapping[str, Array], **params: Any) -> Any:
    """Fit in place. `roles` are as in `Sample.roles`; groups and time go to whatever asks."""
    if not roles and not params:
        return estimator.fit(X, y)
    for role in roles.keys() & _BINDING:
        if not _addressed(final_step(estimator), role, roles[role]):
            raise ValueError(
                f"{type(final_step(estimator)).__name__} takes no {role}. Leave it out, or use "
                "an estimator that takes it."
            )
    if _is_routed(estimator, roles, params):
        with suppress(UnsetMetadataPassedError), config_context(enable_metadata_routing=True):
            _request_weights(estimator, params)
            return estimator.fit(X, y, **_routed(estimator, {**roles, **params}))
    for role, values in roles.items():
        params |= _addressed(estimator, role, values)
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **params)


def score_estimator(
    scorer: Callable[..., float], estimator: Any, X: Any, y: Any, weights: Array | None
) -> float:
    if weights is None or not accepts(scorer, "sample_weight"):
        return float(scorer(estimator, X, y))
    with config_context(enable_metadata_routing=False):
        return float(scorer(estimator, X, y, sample_weight=weights))


def weights_for_score(scored_by: Any, weights: Array | None, params: Mapping[str, Any]) -> Any:
    """Those that a scorer's, or an estimator's, routing request asks for; or else `weights`."""
    request = _weight_request(final_step(scored_by), "score") if is_routing_on() else None
    return None if request is False else params.get(str(request), weights)


def is_routing_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def routing_of(estimator: Any) -> Any:
    """None for an estimator that cannot route."""
    try:
        return estimator.get_metadata_routing()
    except (AttributeError, NotImplementedError, RecursionError):  # the last is RidgeCV's
        return None


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def is_linear_model(estimator: Any) -> bool:
    return type(final_step(estimator)).__module__.startswith("sklearn.linear_model")


def _is_routed(estimator: Any, roles: Mapping[str, Array], params: Mapping[str, Any]) -> bool:
    if any("__" in name for name in params):
        return False
    if is_routing_on():
        return all(routing_of(part) is not None for part in (estimator, final_step(estimator)))
    # Only routing can bring groups to a splitter such as LassoCV's.
    if "groups" not in roles or params or _addressed(estimator, "groups", roles["groups"]):
        return False
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    splitters = [routing_of(value) for value in params.values() if hasattr(value, "split")]
    return any(each is not None and each.consumes("split", ["groups"]) for each in splitters)


def _weight_request(part: Any, method: str) -> Any:
    """True, False, an alias, or None where it is unset."""
    routing = get_routing_for_object(part)
    if isinstance(routing, MetadataRouter):
        if (own := dict(routing).get("$self_request")) is None:
            return True
        routing = own.router
    return getattr(routing, method).requests.get("sample_weight", True)


def _request_weights(estimator: Any, params: Mapping[str, Any]) -> None:
    for part in (estimator, *estimator.get_params().values()):
        for method in ("fit", "score") if routing_of(part) is not None else ():
            request = _weight_request(part, method)
            if request is None or (isinstance(request, str) and request not in params):
                getattr(part, f"set_{method}_request")(sample_weight=True)


def _routed(estimator: Any, metadata: dict[str, Any]) -> dict[str, Any]:
    mapping = MethodMapping().add(caller="fit", callee="fit")
    router = MetadataRouter(owner="shortlist").add(estimator=estimator, method_mapping=mapping)
    return dict(router.route_params(caller="fit", params=metadata).estimator.fit)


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
    if name != "sample_weight" or isinstance(estimator, RFECV) or not accepts(estimator.fit, name):
        return {}
    # A meta-estimator passes unnamed keywords on to what it wraps.
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    if inner is not None:
        return _addressed(inner, name, values)
    return {name: values} if hasattr(estimator, "predict") else {}


def accepts(function: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(function).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())
