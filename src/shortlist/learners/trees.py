"""The learner behind estimator="trees": our own booster, on columns that are binned once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from shortlist._types import Array, ColumnSpec, Subset
from shortlist.data.design import Design, Options, build_design
from shortlist.data.rows import as_sample
from shortlist.data.table import as_table
from shortlist.families import Family, family_for
from shortlist.kernels.threads import in_order, serial_blas
from shortlist.learners.builtin import usable_terms
from shortlist.learners.fallback import WithFallback
from shortlist.learners.family_model import FamilyPredictor
from shortlist.learners.protocols import Fits, Request, Result
from shortlist.learners.refitting import EstimatorLearner
from shortlist.solvers.penalised import Unsolved
from shortlist.trees.booster import Trees
from shortlist.trees.entry import fit_finding_pairs
from shortlist.trees.problem import Problem


class BoostedTrees(FamilyPredictor):
    """It takes text and gaps as they are, and predicts what the family's `model_` would."""

    def __init__(
        self, family: Family | None = None, categorical: ColumnSpec = None, random_state: int = 0
    ) -> None:
        self.family = family
        self.categorical = categorical
        self.random_state = random_state

    @property
    def task(self) -> str:  # type: ignore[override]
        family = getattr(self, "family_", self.family)
        return "auto" if family is None else family.target.task

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        sample = as_sample(X, y, sample_weight, groups=groups).weighted()
        design = build_design(sample, Options(categorical=self.categorical, task=self.task))
        self.family_ = self.family or family_for("auto", design.target)
        design = replace(design, target=self.family_.target)
        problem = Problem.of(design, self.family_, sample.groups)
        self.binner_, variables = problem.bins.binner, np.arange(len(problem.bins.kinds))
        with serial_blas():
            self.trees_ = fit_finding_pairs(problem, variables, [self.random_state])
        importances = self.trees_.importances / (self.trees_.importances.sum() or 1)
        self.feature_importances_ = np.bincount(
            self.binner_.columns, importances, sample.table.n_columns
        )
        if classes := design.target.classes:
            self.classes_ = np.array(sorted(classes))
        return self

    def _predictions(self, X: Any) -> Array:
        table, link = as_table(X), self.trees_.link
        raw = self.trees_.raw(*self.binner_.codes(table), np.arange(table.n_rows))
        return link.family.predictions(link.eta(raw, None))


@dataclass(frozen=True, kw_only=True)
class TreeLearner(EstimatorLearner):
    """`BoostedTrees` itself answers for a score or an importance that needs an estimator."""

    design: Design

    def bind(self, request: Request) -> Fits:  # type: ignore[override]
        family, sample = self.estimator.family, self.design.sample
        problem = Problem.of(self.design, family, sample.groups).varying()
        terms = usable_terms(self.terms, problem.bins.members.sums(problem.bins.varies) > 0)
        estimator = BoostedTrees(family, self.estimator.categorical, request.seed)
        general = EstimatorLearner.bind(replace(self, terms=terms, estimator=estimator), request)
        return WithFallback(TreeFits(problem, general, request), general, len(request.folds))


class TreeFits:
    engine = "trees"

    def __init__(self, problem: Problem, general: Fits, request: Request) -> None:
        self.problem, self.request, self.terms = problem, request, general.terms
        self.estimator = general.estimator
        self._training = cache(lambda fold: problem.take(request.folds[fold][0]))
        # A fit that gave importances is scored at once, since its score is asked for next.
        self._scored: dict[tuple[bytes, int], float] = {}

    @property
    def leaves_much_unsolved(self) -> bool:
        return self.request.scoring.batch is None or self.request.importance_getter not in (
            None,
            "auto",
        )

    def scores(self, subsets: Sequence[Subset | Array], fold: int | None = None) -> Array:
        if self.request.scoring.batch is None:
            raise Unsolved
        folds = range(len(self.request.folds)) if fold is None else [fold]

        def score(task: tuple[Array, int]) -> float:
            known = self._scored.get((task[0].tobytes(), task[1]))
            return self._score(self._fit(*task), task[1]) if known is None else known

        tasks = [(np.sort(np.array(s, dtype=np.intp)), f) for s in subsets for f in folds]
        return np.array([*in_order(score, tasks)]).reshape(-1, len(folds))

    def importances(self, subset: Array, n_leaving: int, fold: int | None = None) -> Array:
        if self.request.importance_getter != "auto":
            raise Unsolved
        trees = self._fit(ordered := np.sort(subset), fold)
        if fold is not None and self.request.scoring.batch is not None:
            self._scored[ordered.tobytes(), fold] = self._score(trees, fold)
        by_term = self.problem.bins.members.select(ordered).sums(trees.importances)
        return by_term[ordered.searchsorted(subset)] / (by_term.sum() or 1)

    def each_fold(self, work: Callable[[Fits, int], Result]) -> Iterator[Result]:
        return (work(self, fold) for fold in range(len(self.request.folds)))

    def _fit(self, subset: Array, fold: int | None) -> Trees:
        problem = self.problem if fold is None else self._training(fold)
        with serial_blas():
            return fit_finding_pairs(
                problem, problem.bins.members.gather(subset), [self.request.seed]
            )

    def _score(self, trees: Trees, fold: int) -> float:
        rows, metric = self.request.folds[fold][1], self.request.scoring.batch
        assert metric is not None
        test = self.problem.block.take(rows)
        weights = np.ones(len(rows)) if test.weights is None else test.weights
        return metric(test.response, trees.eta(self.problem, rows)[None], weights).item()
