"""Read how much each column of X matters to a fitted estimator."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline

from shortlist._types import Array
from shortlist.data.rows import Sample
from shortlist.learners.estimators import final_step
from shortlist.learners.protocols import Request
from shortlist.learners.tracing import origins, steps_of

TrainingRows = Callable[[], tuple[Any, Sample]]
"""Gives the X that the estimator was fitted on, and all that belongs to its rows."""


def column_importances(
    estimator: Any, n_columns: int, rows: TrainingRows, request: Request
) -> Array:
    """Squared, so that they add up within a term; by permutation, the fall in score."""
    getter = request.importance_getter
    if isinstance(estimator, DummyClassifier | DummyRegressor):
        return np.zeros(n_columns)
    if getter == "permutation":
        X, part = rows()
        options = {"scoring": request.scoring.scorer, "sample_weight": part.weights}
        result = permutation_importance(
            estimator, X, part.labels, random_state=request.seed, **options
        )
        return result.importances_mean
    squares = squared_importances(estimator, "auto" if getter == "standardized" else getter)
    *before, last = steps_of(estimator)
    # A callable has the whole estimator, and answers for the columns of X itself.
    sources = np.arange(n_columns) if callable(getter) else origins(before, n_columns, last)
    if squares is None or len(squares) != len(sources):
        raise ValueError(
            f"{type(last).__name__} gives no coef_ or feature_importances_ with one value for "
            "each of its columns. Use importance_getter='permutation'."
        )
    if getter == "standardized" and hasattr(last, "coef_"):
        X, part = rows()
        X = make_pipeline(*before).transform(X) if before else X
        squares = squares * _variances(X, part.weights)
    return np.bincount(sources, squares, n_columns)


def squared_importances(estimator: Any, getter: Any = "auto") -> Array | None:
    """By scikit-learn's rule for `importance_getter`, which also sees into a pipeline."""
    if getter == "auto":
        last = final_step(estimator)
        values = getattr(last, "coef_", None)
        values = getattr(last, "feature_importances_", None) if values is None else values
    else:
        values = (attrgetter(getter) if isinstance(getter, str) else getter)(estimator)
    if values is None:
        return None
    values = values.toarray() if sparse.issparse(values) else values
    return (np.atleast_2d(values).astype(np.float64) ** 2).sum(axis=0)


def _variances(X: Any, weights: Array | None) -> Array:
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    if sparse.issparse(X):
        return shares @ X.multiply(X) - (shares @ X) ** 2
    X = np.asarray(X, dtype=np.float64)
    return shares @ (X - shares @ X) ** 2
