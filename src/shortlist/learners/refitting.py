"""The general path: fit any estimator on some columns and rows, and score or weigh it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline

from shortlist._types import Array
from shortlist.data.checks import listed, muted
from shortlist.data.rows import Sample
from shortlist.data.table import NUMBER, as_table
from shortlist.learners.builtin import BuiltinModel
from shortlist.learners.estimators import final_step, fit_estimator, score_estimator
from shortlist.learners.tracing import origins, steps_of

Fold = tuple[Array, Array]
"""Positions of the training rows and of the test rows."""


@dataclass(frozen=True)
class Refitter:
    """Clones of one estimator on columns of one sample. It is what workers are sent."""

    estimator: Any
    sample: Sample
    scorer: Callable[..., float]
    fit_params: dict[str, Any] = field(default_factory=dict)

    def fit(self, columns: Array, train: Array | None = None) -> Any:
        """With no columns, a model that always predicts the mean or the class shares."""
        if not len(columns):
            estimator = DummyClassifier() if is_classifier(self.estimator) else DummyRegressor()
        elif isinstance(self.estimator, BuiltinModel):
            marked = np.flatnonzero(np.isin(columns, self.estimator.categorical or []))
            estimator = BuiltinModel(self.estimator.task, marked.tolist())
        else:
            estimator = clone(self.estimator)
        X, y, weights = self._rows(columns, train)
        groups = (
            self.sample.groups
            if train is None or self.sample.groups is None
            else self.sample.groups[train]
        )
        try:
            with muted():
                return fit_estimator(estimator, X, y, weights, groups, **self.fit_params)
        except Exception as error:
            raise self._failure(columns, error) from error

    def score(self, estimator: Any, columns: Array, test: Array) -> float:
        try:
            with muted():
                score = score_estimator(self.scorer, estimator, *self._rows(columns, test))
        except Exception as error:
            raise self._failure(columns, error) from error
        if np.isnan(score):
            cause = "its score is NaN. A test fold may be too small or lack a class; lower cv=."
            raise self._failure(columns, ValueError(cause))
        return score

    def fold_score(self, task: tuple[Array, Fold]) -> float:
        columns, (train, test) = task
        return self.score(self.fit(columns, train), columns, test)

    def importances(
        self, estimator: Any, getter: Any, columns: Array, train: Array | None, seed: int
    ) -> Array:
        """Squared, so that they add up within a term; by permutation, the fall in score."""
        if getter == "permutation":
            X, y, weights = self._rows(columns, train)
            options = {"scoring": self.scorer, "random_state": seed, "sample_weight": weights}
            return permutation_importance(estimator, X, y, **options).importances_mean
        if isinstance(estimator, BuiltinModel):
            return estimator.squared_spreads(*self._rows(columns, train)[::2])
        squares = squared_importances(estimator, "auto" if getter == "standardized" else getter)
        *before, last = steps_of(estimator)
        # A callable has the whole estimator, and answers for the columns of X itself.
        sources = (
            np.arange(len(columns)) if callable(getter) else origins(before, len(columns), last)
        )
        if squares is None or len(squares) != len(sources):
            raise ValueError(
                f"{type(last).__name__} gives no coef_ or feature_importances_ with one value for "
                "each of its columns. Use importance_getter='permutation'."
            )
        if getter == "standardized" and hasattr(last, "coef_"):
            X, _, weights = self._rows(columns, train)
            squares = squares * _variances(
                make_pipeline(*before).transform(X) if before else X, weights
            )
        return np.bincount(sources, squares, len(columns))

    def _rows(self, columns: Array, rows: Array | None) -> tuple[Any, Any, Array | None]:
        sample = self.sample
        X = sample.table.take(columns) if len(columns) else np.zeros((sample.n_rows, 1))
        # The memory order that scikit-learn's selectors hand over, so that rounding is the same.
        X = np.asfortranarray(X) if isinstance(X, np.ndarray) else X
        if rows is None:
            return X, sample.labels, sample.weights
        weights = None if sample.weights is None else sample.weights[rows]
        return as_table(X).view(rows).take(), sample.labels[rows], weights

    def _failure(self, columns: Array, error: Exception) -> Exception:
        table = self.sample.table
        message = (
            f"{type(final_step(self.estimator)).__name__} failed on the subset "
            f"[{listed((table.names[c] for c in columns), 20)}]: {error}"
        )
        if (table.kinds[columns] != NUMBER).any() and not isinstance(self.estimator, BuiltinModel):
            message += "\nFor text, use a pipeline that encodes it, or leave the estimator out."
        return (TypeError if isinstance(error, TypeError) else ValueError)(message)


def squared_importances(estimator: Any, getter: Any = "auto") -> Array | None:
    """By scikit-learn's rule for `importance_getter`, which also sees into a pipeline."""
    if getter == "auto":
        last = final_step(estimator)
        values = getattr(last, "coef_", getattr(last, "feature_importances_", None))
    else:
        values = (attrgetter(getter) if isinstance(getter, str) else getter)(estimator)
    if values is None:
        return None
    return (np.atleast_2d(values.toarray() if sparse.issparse(values) else values) ** 2).sum(axis=0)


def _variances(X: Any, weights: Array | None) -> Array:
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    if sparse.issparse(X):
        return shares @ X.multiply(X) - (shares @ X) ** 2
    X = np.asarray(X, dtype=np.float64)
    return shares @ (X - shares @ X) ** 2
