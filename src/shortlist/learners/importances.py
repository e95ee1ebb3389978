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
from shortlist.data.table import as_table
from shortlist.learners.boosters import contributions
from shortlist.learners.estimators import final_step
from shortlist.learners.protocols import Request
from shortlist.learners.tracing import origins, steps_of

ROWS_EXPLAINED = 2000
TrainingRows = Callable[[], tuple[Any, Sample]]
"""Gives the X that the estimator was fitted on, and all that belongs to its rows."""


def column_importances(
    estimator: Any, n_columns: int, rows: TrainingRows, request: Request
) -> Array:
    """Squared, so that they add up within a term."""
    getter = request.importance_getter
    if isinstance(estimator, DummyClassifier | DummyRegressor):
        return np.zeros(n_columns)
    if getter == "shap":
        return _mean_contributions(estimator, n_columns, *rows(), request.seed) ** 2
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


def falls_in_score(
    estimator: Any, X: Any, held_out: Sample, n_repeats: int, request: Request
) -> Array:
    """For each column, when it is shuffled among rows that the estimator has not seen."""
    options = {"scoring": request.scoring.scorer, "sample_weight": held_out.weights}
    return permutation_importance(
        estimator, X, held_out.labels, n_repeats=n_repeats, random_state=request.seed, **options
    ).importances_mean


def _mean_contributions(estimator: Any, n_columns: int, X: Any, part: Sample, seed: int) -> Array:
    rows = np.sort(np.random.default_rng(seed).permutation(part.n_rows)[:ROWS_EXPLAINED])
    (*before, last), X = steps_of(estimator), as_table(X).view(rows).take()
    values = contributions(last, make_pipeline(*before).transform(X) if before else X)
    sources = origins(before, n_columns, last)
    adding = sparse.csr_array(
        (np.ones(len(sources)), (np.arange(len(sources)), sources)), (len(sources), n_columns)
    )
    sizes = sum(np.abs(own @ adding) for own in values.transpose(1, 0, 2))
    return np.average(sizes, axis=0, weights=None if part.weights is None else part.weights[rows])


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
