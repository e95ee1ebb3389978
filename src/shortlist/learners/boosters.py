"""What LightGBM, XGBoost and CatBoost each do in their own way."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shortlist._types import Array
from shortlist.learners.estimators import cloned, final_step

_STOPPING = {
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "n_iter_no_change",
    "od_wait",
}


def library_of(estimator: Any) -> str | None:
    homes = {kind.__module__.partition(".")[0] for kind in type(final_step(estimator)).__mro__}
    return next(iter(homes & {"lightgbm", "xgboost", "catboost"}), None)


def contributions(booster: Any, X: Any) -> Array:
    """The booster's own Shapley values: rows by outputs by columns."""
    if (library := library_of(booster)) == "lightgbm":
        values = booster.predict(X, pred_contrib=True)
        values = values if isinstance(values, list) else [values]
        values = np.hstack([v.toarray() if hasattr(v, "toarray") else v for v in values])
    elif library == "xgboost":
        from xgboost import DMatrix

        rows = DMatrix(X, missing=booster.missing, enable_categorical=True)
        n_used = getattr(booster, "best_iteration", -1) + 1
        values = booster.get_booster().predict(
            rows, pred_contribs=True, iteration_range=(0, n_used)
        )
    elif library == "catboost":
        from catboost import Pool

        rows = Pool(X, cat_features=booster.get_cat_feature_indices())
        values = booster.get_feature_importance(rows, type="ShapValues")
    else:
        raise ValueError(
            "importance_getter='shap' is for LightGBM, XGBoost and CatBoost, not "
            f"{type(booster).__name__}. Use 'auto' or 'permutation'."
        )
    return np.reshape(values, (X.shape[0], -1, X.shape[1] + 1))[..., :-1]


def lacks_rows_to_stop_on(estimator: Any, params: Mapping[str, Any]) -> bool:
    """Whether it is set to stop early, and was given no evaluation set."""
    if library_of(estimator) is None:
        return False
    given = final_step(estimator).get_params() | {
        k.rpartition("__")[2]: v for k, v in params.items()
    }
    callbacks = (type(each).__name__ for each in given.get("callbacks") or ())
    stops = any(map(given.get, _STOPPING)) or any("EarlyStopping" in name for name in callbacks)
    return stops and given.get("eval_set") is None and given.get("eval_X") is None


@contextmanager
def stopping_quietly(keywords: Mapping[str, Any]) -> Iterator[None]:
    """The user did not write these keywords, so cannot act on a warning about them."""
    with warnings.catch_warnings() if keywords else nullcontext():
        if keywords:
            warnings.filterwarnings("ignore", ".*eval_set.*deprecated")
        yield


def stopping_keywords(
    estimator: Any, training: tuple[Any, Any], X: Any, y: Any, weights: Array | None
) -> dict[str, Any]:
    """Keywords of `fit` that make it stop on these rows, as a pipeline's last step sees them."""
    if isinstance(estimator, Pipeline):
        if len(estimator) > 1:
            before = cloned(estimator[:-1])
            training, X = (before.fit_transform(*training), training[1]), before.transform(X)
        name, last = estimator.steps[-1]
        own = stopping_keywords(last, training, X, y, weights)
        return {f"{name}__{key}": value for key, value in own.items()}
    keywords: dict[str, Any] = {"eval_set": [(X, y)]}
    # LightGBM 4.7 deprecates eval_set, but does not encode the classes of its successor.
    if not has_fit_parameter(estimator, "eval_set") and has_fit_parameter(estimator, "eval_X"):
        keywords = {"eval_X": X, "eval_y": y}
    for name in ("eval_sample_weight", "sample_weight_eval_set") if weights is not None else ():
        keywords |= {name: [weights]} if has_fit_parameter(estimator, name) else {}
    return keywords | ({"verbose": False} if library_of(estimator) == "xgboost" else {})
