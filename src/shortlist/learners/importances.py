"""Fit ever smaller subsets on one set of training rows, and tell how much each term matters."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from shortlist._types import Array
from shortlist.data.encoding import Encoding
from shortlist.data.terms import Ragged
from shortlist.learners.builtin import BuiltinModel
from shortlist.learners.cross_validated import Learner
from shortlist.learners.estimators import fit_estimator
from shortlist.learners.refitting import Fold, Refitter
from shortlist.solvers.penalised import Coefficients, PenalisedLinear, Unsolved

# Importances this close, as a share of the largest, are told apart only by rounding.
TIED = 1e-8


@dataclass
class GeneralWeigher:
    """Refits the estimator for each subset. With a fold, it scores each fit too."""

    refitter: Refitter
    sources: Ragged
    getter: Any
    seed: int
    fold: Fold | None = None
    scores: list[float] = field(default_factory=list)

    def __call__(self, terms: Array, n_leaving: int) -> Array:
        own = self.sources.select(terms)
        columns, train = np.sort(own.values), self.fold[0] if self.fold else None
        estimator = self.refitter.fit(columns, train)
        if self.fold:
            self.scores.append(self.refitter.score(estimator, columns, self.fold[1]))
        if not n_leaving:
            return np.zeros(len(terms))
        values = self.refitter.importances(estimator, self.getter, columns, train, self.seed)
        summed = own.sums(values[columns.searchsorted(own.values)])
        return summed if self.getter == "permutation" else np.sqrt(summed)


class FastWeigher:
    """Solves the objective itself. `position` is a fold's, or one past the last for all rows."""

    def __init__(
        self, learner: Learner, position: int, kind: str, tie_breaker: GeneralWeigher | None
    ) -> None:
        assert learner.fast is not None
        self.fast, self.metric = learner.fast, learner.scoring.batch
        self.position, self.kind, self.tie_breaker = position, kind, tie_breaker
        self.fits: list[tuple[Array, Coefficients]] = []

    def __call__(self, terms: Array, n_leaving: int) -> Array:
        columns = self.fast.layout.gather(terms)
        fit = self.fast.fits.descend(self.position, columns)
        is_scored = self.position < len(self.fast.folds)
        self.fits = [*(self.fits if is_scored else ()), (columns, fit)]
        values = np.sqrt(np.abs(self.fast.importances(self.position, terms, fit.slopes, self.kind)))
        if not 0 < n_leaving < len(terms):
            return values
        ordered = np.sort(values)
        cut, tolerance = ordered[n_leaving], TIED * ordered[-1]
        if cut - ordered[n_leaving - 1] > tolerance:
            return values
        # scikit-learn's answer then rests on its own rounding, which only it can repeat.
        if self.tie_breaker:
            return self.tie_breaker(terms, n_leaving)
        return np.where(abs(values - cut) <= tolerance, cut, values)

    @property
    def scores(self) -> list[float]:
        assert self.metric is not None
        scores: list[float] = []
        for start in range(0, len(self.fits), 64):
            columns, fits = zip(*self.fits[start : start + 64], strict=True)
            joined = Coefficients(
                np.vstack([f.intercepts for f in fits]), np.vstack([f.slopes for f in fits])
            )
            scores += self.fast.score(
                self.position, Ragged.of(columns), joined, self.metric
            ).tolist()
        if np.isnan(scores).any():
            raise Unsolved
        return scores


def final_estimator(learner: Learner, terms: Array) -> Any:
    """The estimator fitted on these terms, which end the fast path on all rows."""
    fast, refitter = learner.fast, learner.refitter
    assert fast is not None
    design, columns = fast.design, fast.layout.gather(terms)
    if isinstance(refitter.estimator, BuiltinModel):
        assert isinstance(design.encoding, Encoding)
        encoding = design.encoding.restricted(tuple(terms.tolist())).on_own_columns()
        fit = fast.fits.descend(len(fast.folds), columns)
        model = BuiltinModel(design.target.task, sorted(encoding.levels))
        return model.adopt(encoding, design.target.classes, fit)
    if design.in_memory:
        return refitter.fit(learner.columns(terms))
    # A few made-up rows with the table's means and cross-products give the same fit.
    assert isinstance(fast.fits, PenalisedLinear)
    data, sources = fast.fits.solvers[0].data, design.terms.sources.gather(terms)
    columns, table = columns[sources.argsort()], refitter.sample.table
    spread = np.column_stack([data.X[:, columns], data.y]) * np.sqrt(len(data.y) / data.weight)
    rows = np.vstack([spread, -spread]) + np.append(data.x_mean[columns], data.y_mean)
    X = rows[:, :-1]
    if table.labels is not None:
        X = pd.DataFrame(X, columns=[table.labels[column] for column in np.sort(sources)])
    weights = np.full(len(rows), data.weight / len(rows))
    return fit_estimator(clone(refitter.estimator), X, rows[:, -1], weights)
