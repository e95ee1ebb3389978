"""The fast learner: solve a linear or logistic estimator's objective ourselves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from shortlist._types import Array, Subset
from shortlist.data.design import Block, Design, all_constant_error
from shortlist.data.rows import RowSource
from shortlist.data.table import needs_memory_error
from shortlist.data.terms import Ragged, Terms
from shortlist.families import Family
from shortlist.learners.builtin import BuiltinModel, by_class, penalised, usable_terms
from shortlist.learners.estimators import cloned, fit_estimator
from shortlist.learners.fallback import WithFallback, solved_or
from shortlist.learners.protocols import Fits, Request, Result
from shortlist.learners.refitting import EstimatorLearner
from shortlist.solvers.objectives import Objective
from shortlist.solvers.penalised import Coefficients, PenalisedLinear, Unsolved

CELLS_A_BATCH = 1 << 21
FITS_SCORED_TOGETHER = 64
# Importances this close, as a share of the largest, are told apart only by rounding.
TIED = 1e-8


@dataclass(frozen=True)
class LinearLearner:
    """`general` is the estimator whose answers these are, and which gives them where we cannot."""

    design: Design
    objective: Objective
    general: EstimatorLearner
    kind: type["LinearFits"]

    @property
    def source(self) -> RowSource:
        return self.design.source

    @property
    def terms(self) -> Terms:
        return self.design.terms

    @property
    def classes(self) -> list[Any] | None:
        return self.general.classes

    @property
    def family(self) -> Family | None:
        return self.objective.family

    @property
    def left_out(self) -> dict[str, str]:
        return self.design.left_out

    @property
    def name(self) -> str:
        return self.general.name

    def bind(self, request: Request) -> Fits:
        if not self.design.in_memory and (
            self.objective.is_logistic or self.family or request.folds
        ):
            raise needs_memory_error("A wrapper with this estimator")

        def with_fallback() -> Fits:
            fast = self.kind(self, request)
            general = replace(self.general, terms=fast.terms).bind(request)
            return WithFallback(
                fast, general if self.design.in_memory else None, len(request.folds)
            )

        return solved_or(with_fallback, lambda: self.general.bind(request))


class LinearFits:
    """Fits on each fold's training rows and, where importances are wanted, on all rows."""

    engine = "linear"

    def __init__(self, learner: LinearLearner, request: Request) -> None:
        design = self.design = learner.design
        self.learner, self.request, self.layout = learner, request, design.encoding.layout
        wants_all = request.importance_getter is not None
        trains = [*(train for train, _ in request.folds), *[None] * wants_all]
        self._encoded = design.encoded() if request.folds else design
        self.solver = penalised(self._encoded, learner.objective, trains)
        spreads = sum(self.solver.spread(fold) for fold in range(len(trains)))
        self.varies = self.layout.sums(np.asarray(spreads)) > 0
        if not self.varies.any():
            raise all_constant_error()
        self.terms = self._usable_terms()
        # Fits that gave importances are scored in batches, since their scores are asked for next.
        self._unscored: dict[int, list[tuple[Array, Coefficients]]] = {}
        self._scored: dict[tuple[int, int], float] = {}

    @property
    def leaves_much_unsolved(self) -> bool:
        is_scored = self.request.scoring.batch is not None
        return not (is_scored and self._knows_getter and self.solver.can_solve(self.design.width))

    def scores(self, subsets: Sequence[Subset | Array], fold: int | None = None) -> Array:
        folds = self.request.folds
        if self.request.scoring.batch is None or not all(map(len, subsets)):
            raise Unsolved
        if fold is not None:
            return self._scores_in(fold, subsets)[:, None]
        size = min(256, max(1, CELLS_A_BATCH // max(len(test) for _, test in folds)))
        scores = np.empty((len(subsets), len(folds)))
        for start in range(0, len(subsets), size):
            columns = self.layout.expand(Ragged.of(subsets[start : start + size]))
            for number, fit in enumerate(self.solver.solve(columns)[: len(folds)]):
                scores[start : start + size, number] = self._score(number, columns, fit)
        return scores

    def importances(self, subset: Array, n_leaving: int, fold: int | None = None) -> Array:
        if not self._knows_getter:
            raise Unsolved
        position = len(self.request.folds) if fold is None else fold
        slopes = by_class(self._descend(position, self.layout.gather(subset)).slopes)
        values = np.sqrt(np.abs(self._squared_importances(position, subset, slopes)))
        if not 0 < n_leaving < len(subset):
            return values
        ordered = np.sort(values)
        cut, tolerance = ordered[n_leaving], TIED * ordered[-1]
        if cut - ordered[n_leaving - 1] > tolerance:
            return values
        if self._leaves_ties_to_the_estimator:
            raise Unsolved
        return np.where(abs(values - cut) <= tolerance, cut, values)

    def estimator(self, subset: Array) -> Any:
        if self.design.in_memory:
            return self.learner.general.bind(self.request).estimator(subset)
        # A few made-up rows with the table's means and cross-products give the same fit.
        assert isinstance(self.solver, PenalisedLinear)
        data, sources = self.solver.solvers[0].data, self.terms.sources.gather(subset)
        columns, table = (
            self.layout.gather(subset)[sources.argsort()],
            self.design.source.head.table,
        )
        spread = np.column_stack([data.X[:, columns], data.y]) * np.sqrt(len(data.y) / data.weight)
        rows = np.vstack([spread, -spread]) + np.append(data.x_mean[columns], data.y_mean)
        X = rows[:, :-1]
        if table.labels is not None:
            X = pd.DataFrame(X, columns=[table.labels[column] for column in np.sort(sources)])
        roles = {"sample_weight": np.full(len(rows), data.weight / len(rows))}
        return fit_estimator(cloned(self.learner.general.estimator), X, rows[:, -1], roles)

    def each_fold(self, work: Callable[[Fits, int], Result]) -> Iterator[Result]:
        return (work(self, fold) for fold in range(len(self.request.folds)))

    def _usable_terms(self) -> Terms:
        self.solver.require_unique_answers()
        return self.design.terms

    @cached_property
    def _knows_getter(self) -> bool:
        estimator, coefficients = self.learner.general.estimator, "coef_"
        if isinstance(estimator, Pipeline):
            coefficients = f"named_steps.{estimator.steps[-1][0]}.coef_"
        return self.request.importance_getter in ("auto", "standardized", coefficients)

    @property
    def _leaves_ties_to_the_estimator(self) -> bool:
        """scikit-learn's answer then rests on its own rounding, which only it can repeat."""
        return self.design.in_memory and not self.learner.objective.is_logistic

    def _squared_importances(self, position: int, subset: Array, slopes: Array) -> Array:
        squares, layout = np.vecdot(slopes, slopes), self.layout
        if self.request.importance_getter == "standardized" or self.learner.objective.is_scaled:
            squares *= self.solver.spread(position)[layout.gather(subset)] ** 2
        return squares if layout.is_flat else Ragged.spans(layout.widths[subset]).sums(squares)

    def _descend(self, position: int, columns: Array) -> Coefficients:
        fit = self.solver.descend(position, columns)
        if position < len(self.request.folds) and self.request.scoring.batch is not None:
            waiting = self._unscored.setdefault(position, [])
            waiting.append((columns, fit))
            if len(waiting) == FITS_SCORED_TOGETHER:
                self._score_waiting(position)
        return fit

    def _scores_in(self, fold: int, subsets: Sequence[Subset | Array]) -> Array:
        self._score_waiting(fold)
        keys = []
        for columns in map(self.layout.gather, subsets):
            keys.append((hash(columns.tobytes()), fold))
            if keys[-1] not in self._scored:
                self._descend(fold, columns)
        self._score_waiting(fold)
        return np.array([self._scored[key] for key in keys])

    def _score_waiting(self, fold: int) -> None:
        if not (waiting := self._unscored.pop(fold, None)):
            return
        columns, fits = zip(*waiting, strict=True)
        joined = Coefficients(
            np.vstack([fit.intercepts for fit in fits]), np.vstack([fit.slopes for fit in fits])
        )
        scores = self._score(fold, Ragged.of(columns), joined).tolist()
        keys = ((hash(each.tobytes()), fold) for each in columns)
        self._scored.update(zip(keys, scores, strict=True))

    def _score(self, fold: int, columns: Ragged, fit: Coefficients) -> Array:
        test, q, metric = self._tests[fold], fit.slopes.shape[1], self.request.scoring.batch
        assert metric is not None
        is_used = np.bincount(columns.values, minlength=self.design.width) > 0
        slopes = np.zeros((len(columns), q, is_used.sum()))
        slopes[columns.owners, :, is_used.cumsum()[columns.values] - 1] = fit.slopes
        X = test.X if is_used.all() else test.X[is_used]
        linear = (slopes.reshape(-1, len(X)) @ X).reshape(len(columns), q, -1)
        weights = np.ones(len(test.y)) if test.weights is None else test.weights
        return metric(test.y, linear + fit.intercepts[:, :, None], weights)

    @cached_property
    def _tests(self) -> list[Block]:
        """With X transposed, so that taking columns is quick."""
        block = self._encoded.dense()
        return [
            Block(
                np.array(block.X[test].T, dtype=np.float64, order="C"),
                block.response[test],
                None if block.weights is None else block.weights[test],
                None,
            )
            for _, test in self.request.folds
        ]


class BuiltinFits(LinearFits):
    """A term's importance is the standard deviation of its contribution."""

    _leaves_ties_to_the_estimator = False

    def estimator(self, subset: Array) -> Any:
        if self.learner.family:
            return super().estimator(subset)
        design, terms = self.design, tuple(subset.tolist())
        encoding = design.column_encoding.restricted(terms).on_own_columns()
        fit = self.solver.descend(len(self.request.folds), self.layout.gather(subset))
        model = BuiltinModel(design.target.task, sorted(encoding.levels))
        return model.adopt(encoding, design.target.classes, fit)

    def _usable_terms(self) -> Terms:
        return usable_terms(self.design.terms, self.varies)

    def _squared_importances(self, position: int, subset: Array, slopes: Array) -> Array:
        squares = super()._squared_importances(position, subset, slopes)
        if not self.layout.is_flat:
            places = Ragged.spans(self.layout.widths[subset])
            for i in np.flatnonzero(places.widths > 1).tolist():
                own = slopes[places[i]]
                squares[i] = (own * (self._covariance(position, subset.item(i)) @ own)).sum()
        return squares

    @cached_property
    def _covariance(self) -> Callable[[int, int], Array]:
        solver, layout = self.solver, self.layout
        return cache(lambda position, term: solver.covariance(position, layout[term]))
