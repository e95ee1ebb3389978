"""The learner for any scikit-learn estimator: fit a clone on each subset and fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import _safe_indexing

from shortlist._types import Array, Fold, Subset, silent
from shortlist.data.checks import listed, muted
from shortlist.data.outcomes import is_structured
from shortlist.data.rows import RowSource, Sample
from shortlist.data.table import NUMBER, as_table
from shortlist.data.terms import Terms
from shortlist.families import Family
from shortlist.kernels.workers import Workers
from shortlist.learners.boosters import lacks_rows_to_stop_on, stopping_keywords, stopping_quietly
from shortlist.learners.estimators import (
    final_step,
    fit_estimator,
    score_estimator,
    weights_for_score,
)
from shortlist.learners.importances import column_importances, falls_in_score
from shortlist.learners.narrowing import Narrower, is_about_other_rows
from shortlist.learners.protocols import Fits, Request, Result

N_SHUFFLES = 5


@dataclass(frozen=True)
class EstimatorLearner:
    estimator: Any
    source: RowSource
    terms: Terms
    classes: list[Any] | None
    left_out: dict[str, str] = field(default_factory=dict)
    column_importances: Callable[..., Array] = column_importances
    title: str | None = None
    family: Family | None = None

    @property
    def name(self) -> str:
        return self.title or type(final_step(self.estimator)).__name__

    def bind(self, request: Request) -> "Refits":
        return Refits(Refitter(self, replace(request, on_status=silent)), request)


@dataclass(frozen=True)
class Refitter:
    """One fit or score at a time. It is what workers are sent."""

    learner: EstimatorLearner
    request: Request

    @property
    def sample(self) -> Sample:
        return self.learner.source.head

    def columns(self, subset: Subset | Array) -> Array:
        return np.unique(self.learner.terms.sources.gather(subset))

    def fit(self, columns: Array, fold: int | None) -> Any:
        return self._fit(columns, self._training(fold))

    def _fit(self, columns: Array, train: Array | None) -> Any:
        """With no columns, a model that always predicts the mean or the class shares."""
        estimator, params = self._narrower(columns) if len(columns) else (None, {})
        if estimator is None:
            is_classes = is_classifier(self.learner.estimator)
            estimator = DummyClassifier() if is_classes else DummyRegressor()
        watched, stopping = None, {}
        if lacks_rows_to_stop_on(estimator, params):
            train, watched = self._inner_folds(train)[0]
        X, part = self._rows(columns, train)
        if watched is not None:
            its_X, its = self._rows(columns, watched)
            stopping = stopping_keywords(
                estimator, (X, part.labels), its_X, its.labels, its.weights
            )
        params, y = self._for_rows(params, part) | stopping, part.labels
        if isinstance(estimator, DummyRegressor) and is_structured(y):
            y = part.y.series(0)
        try:
            with muted(), stopping_quietly(stopping):
                return fit_estimator(estimator, X, y, part.roles, **params)
        except Exception as error:
            hint = "\nFor text, use a pipeline that encodes it, or leave the estimator out."
            raise self._failure(
                columns, error, hint * self._fails_on_text(columns, part)
            ) from error

    def score(self, estimator: Any, columns: Array, fold: int) -> float:
        X, part = self._rows(columns, self.request.folds[fold][1])
        scoring, params = self.request.scoring, self._for_rows(self.request.fit_params, part)
        scored_by = self.learner.estimator if scoring.is_estimators_own else scoring.scorer
        weights = weights_for_score(scored_by, part.weights, params)
        try:
            with muted():
                score = score_estimator(scoring.scorer, estimator, X, part.labels, weights)
        except Exception as error:
            raise self._failure(columns, error) from error
        if np.isnan(score):
            cause = "its score is NaN. A test fold may be too small or lack a class; lower cv=."
            raise self._failure(columns, ValueError(cause))
        return score

    def fold_score(self, task: tuple[Array, int]) -> float:
        return self.score(self.fit(*task), *task)

    def importances(self, estimator: Any, subset: Array, fold: int | None) -> Array:
        request, own = self.request, self.learner.terms.sources.select(subset)
        rows = partial(self._rows, columns := self.columns(subset), self._training(fold))
        values = self.learner.column_importances(estimator, len(columns), rows, request)
        return np.sqrt(own.sums(values[columns.searchsorted(own.values)]))

    def permutation_importances(self, subset: Array, fold: int | None) -> Array:
        """On rows held out from the training rows, so that a fold's test rows stay unseen."""
        columns, own = self.columns(subset), self.learner.terms.sources.select(subset)
        inner, falls = self._inner_folds(self._training(fold)), []
        for train, test in inner:
            estimator, count = self._fit(columns, train), -(-N_SHUFFLES // len(inner))
            with muted():
                falls.append(
                    falls_in_score(estimator, *self._rows(columns, test), count, self.request)
                )
        # A few held-out rows of one class may have no score.
        means = np.nan_to_num(falls).mean(axis=0)
        return own.sums(means[columns.searchsorted(own.values)])

    def _training(self, fold: int | None) -> Array | None:
        return None if fold is None else self.request.folds[fold][0]

    def _inner_folds(self, rows: Array | None) -> list[Fold]:
        assert self.request.inner_folds is not None
        rows = np.arange(self.sample.n_rows) if rows is None else rows
        return [(rows[a], rows[b]) for a, b in self.request.inner_folds(self.sample.view(rows))]

    @cached_property
    def _narrower(self) -> Narrower:
        return Narrower(self.learner.estimator, self.request.fit_params, self.sample)

    def _rows(self, columns: Array, rows: Array | None) -> tuple[Any, Sample]:
        sample = self.sample
        X = sample.table.take(columns) if len(columns) else np.zeros((sample.n_rows, 1))
        # The memory order that scikit-learn's selectors hand over, so that rounding is the same.
        X = np.asfortranarray(X) if isinstance(X, np.ndarray) else X
        if rows is None:
            return X, sample
        return as_table(X).view(rows).take(), sample.view(rows)

    def _for_rows(self, params: Any, part: Sample) -> dict[str, Any]:
        """Keywords with one value for each row of X follow their rows."""
        n_given, rows = part.table.native.shape[0], part.table.rows

        def is_by_row(key: str, value: Any) -> bool:
            shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
            return shape[:1] == (n_given,) and not is_about_other_rows(key)

        return {
            key: _safe_indexing(value, rows) if is_by_row(key, value) else value
            for key, value in params.items()
        }

    def _fails_on_text(self, columns: Array, part: Sample) -> bool:
        """Whether the fit that failed goes through once its text is replaced by numbers."""
        table = part.table
        if (table.kinds[columns] == NUMBER).all():
            return False
        try:
            X = as_table(table.take(columns))
            coded = [
                X.numbers(np.array([c]))[:, 0] if X.kinds[c] == NUMBER else X.factor(c)[0]
                for c in range(X.n_columns)
            ]
            estimator, params = self._narrower(columns)
            with muted():
                numbers = np.column_stack(coded).astype(np.float64)
                fit_estimator(
                    estimator, numbers, part.labels, part.roles, **self._for_rows(params, part)
                )
        except Exception:
            return False
        return True

    def _failure(self, columns: Array, error: Exception, hint: str = "") -> Exception:
        names = listed((self.sample.table.names[c] for c in columns), 20)
        kind = type(final_step(self.learner.estimator)).__name__
        message = f"{kind} failed on the subset [{names}]: {error}{hint}"
        return (TypeError if isinstance(error, TypeError) else ValueError)(message)


class Refits:
    engine = "refit"

    def __init__(self, refitter: Refitter, request: Request) -> None:
        self.refitter, self.request, self.terms = refitter, request, refitter.learner.terms
        self._workers = Workers(refitter, request.n_jobs)
        # A fit that gave importances is scored at once, since its score is asked for next.
        self._scored: dict[tuple[int, int], float] = {}
        self._count = 0

    def scores(self, subsets: Sequence[Subset | Array], fold: int | None = None) -> Array:
        folds = range(len(self.request.folds)) if fold is None else [fold]
        tasks = [(columns, f) for columns in map(self.refitter.columns, subsets) for f in folds]
        scores = np.array([self._scored.get(_key(*task), np.nan) for task in tasks])
        new = np.flatnonzero(np.isnan(scores)).tolist()
        results = self._workers.map(Refitter.fold_score, [tasks[i] for i in new])
        for i, score in zip(new, results, strict=True):
            scores[i], self._count = score, self._count + 1
            self.request.on_status(f"{self._count // len(folds)} subsets scored")
        return scores.reshape(-1, len(folds))

    def importances(self, subset: Array, n_leaving: int, fold: int | None = None) -> Array:
        refitter, columns = self.refitter, self.refitter.columns(subset)
        if self.request.importance_getter == "permutation":
            return refitter.permutation_importances(subset, fold)
        estimator = refitter.fit(columns, fold)
        if fold is not None:
            self._scored[_key(columns, fold)] = refitter.score(estimator, columns, fold)
        return refitter.importances(estimator, subset, fold)

    def estimator(self, subset: Array) -> Any:
        return self.refitter.fit(self.refitter.columns(subset), None)

    def each_fold(self, work: Callable[[Fits, int], Result]) -> Iterator[Result]:
        return self._workers.map(partial(_in_one_fold, work), range(len(self.request.folds)))


def _in_one_fold(work: Callable[[Fits, int], Result], refitter: Refitter, fold: int) -> Result:
    return work(Refits(refitter, replace(refitter.request, n_jobs=1)), fold)


def _key(columns: Array, fold: int) -> tuple[int, int]:
    return hash(columns.tobytes()), fold
