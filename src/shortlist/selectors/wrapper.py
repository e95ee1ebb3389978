"""The base of the selectors that judge subsets by an estimator."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags, get_tags

from shortlist._types import OnStatus
from shortlist.data.checks import check_choice
from shortlist.data.design import (
    TASKS,
    Design,
    all_constant_error,
    build_design,
)
from shortlist.data.rows import RowSource, Sample
from shortlist.data.table import NUMBER, needs_memory_error
from shortlist.data.target import one_value_error
from shortlist.data.terms import Terms, build_terms, candidate_columns
from shortlist.kernels.workers import Workers
from shortlist.learners.builtin import BuiltinModel, in_scikit_learns_terms, sparse_builtin
from shortlist.learners.cross_validated import Learner
from shortlist.learners.linear import FastFits
from shortlist.learners.refitting import Fold, Refitter
from shortlist.learners.scoring import Scoring, scoring_rule
from shortlist.resampling.folds import make_folds
from shortlist.resampling.seeds import as_seed, seeded
from shortlist.selectors.base import ADVICE, Selector
from shortlist.solvers.objectives import Objective, builtin_objective, recognise
from shortlist.solvers.penalised import Unsolved

SCORE_CAVEAT = (
    "The search saw the folds that it is scored on, so its scores look better than they should."
    + ADVICE
)


class Wrapper(Selector):
    """With no estimator it uses the built-in model, to which `task`, `categorical` and `missing`
    apply. A user's estimator gets the columns as they came, and decides those things itself.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    task: str
    random_state: Any
    _fits_all_rows = False
    _shuffles = True

    @property
    def _estimator(self) -> Any:
        return self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if self._estimator is not None:
            inner = get_tags(self._estimator)
            tags.input_tags.sparse = inner.input_tags.sparse
            tags.input_tags.allow_nan = inner.input_tags.allow_nan
            tags.target_tags.multi_output = inner.target_tags.multi_output
        return tags

    def _scoring(self, classes: list[Any] | None) -> Scoring:
        scoring = getattr(self, "scoring", None)
        if scoring is None and self._estimator is None:
            # Accuracy moves in steps, so it cannot tell most subsets apart.
            scoring = "neg_log_loss" if classes else "r2"
        return scoring_rule(scoring, classes)

    def _settled(self, sample: Sample) -> Self:
        return super()._settled(sample) if self._estimator is None else clone(self)

    def _learner(self, source: RowSource, on_status: OnStatus, **fit_params: Any) -> Learner:
        check_choice("task", self.task, TASKS)
        seed = as_seed(self.random_state)
        design: Design | None
        if self._estimator is None:
            estimator, design, objective = self._builtin(source)
        else:
            estimator = seeded(self._estimator, seed)
            design, objective = self._recognised(
                source, None if fit_params else recognise(estimator)
            )
        source = design.source if design else source
        if not isinstance(source, Sample) and (
            not objective or objective.is_logistic or hasattr(self, "cv")
        ):
            raise needs_memory_error(f"{type(self).__name__} with this estimator")
        sample, stratify = source.head, is_classifier(estimator)
        terms = design.terms if design else self._plain_terms(sample)
        classes = design.target.classes if design else _classes(sample, stratify)
        scoring = self._scoring(classes)
        folds = (
            make_folds(self.cv, sample, stratify, seed, shuffle=self._shuffles)
            if hasattr(self, "cv")
            else []
        )
        fast = self._fast(design, objective, folds) if design and objective else None
        if fast and self._estimator is None:
            terms = _without_constants(terms, fast)
        workers = Workers(
            Refitter(estimator, sample, scoring.scorer, fit_params), getattr(self, "n_jobs", 1)
        )
        return Learner(workers, terms, folds, scoring, fast, on_status)

    def _builtin(self, source: RowSource) -> tuple[Any, Design, Objective | None]:
        design = in_scikit_learns_terms(self._design(source))
        is_logistic = design.target.classes is not None
        if source.head.table.is_sparse:
            return sparse_builtin(is_logistic), design, None
        return (
            BuiltinModel(design.target.task, design.categorical),
            design,
            builtin_objective(is_logistic),
        )

    def _recognised(
        self, source: RowSource, objective: Objective | None
    ) -> tuple[Design | None, Objective | None]:
        """A design for the fast path, if the estimator could take the data as it stands."""
        if self.categorical is not None or self.missing != "raise":
            raise ValueError(
                "categorical= and missing= are for the built-in model. Leave the estimator out, "
                "or use a pipeline that encodes and imputes."
            )
        self.left_out_ = {}
        self.task_ = "classification" if is_classifier(self._estimator) else "regression"
        table, y = source.head.table, source.head.y
        columns = candidate_columns(table, self.exclude, self.feature_groups)
        if (
            not objective
            or table.is_sparse
            or y.n_columns > 1
            or (table.kinds[columns] != NUMBER).any()
        ):
            return None, None
        if objective.is_logistic and y.kinds[0] == NUMBER and (y.numbers(np.arange(1)) % 1).any():
            return None, None
        return in_scikit_learns_terms(
            build_design(source, self._options(task=self.task_))
        ), objective

    def _plain_terms(self, sample: Sample) -> Terms:
        if sample.y.n_columns == 1 and (sample.labels == sample.labels[0]).all():
            raise one_value_error(sample.y.names[0])
        columns = candidate_columns(sample.table, self.exclude, self.feature_groups)
        return build_terms(sample.table, columns, self.include, self.feature_groups)

    def _fast(self, design: Design, objective: Objective, folds: list[Fold]) -> FastFits | None:
        try:
            fast = FastFits(design, objective, folds, self._fits_all_rows)
            if self._estimator is not None:
                fast.fits.require_unique_answers()
        except Unsolved:
            return None
        if not fast.varies.any():
            raise all_constant_error()
        return fast


def _classes(sample: Sample, is_classes: bool) -> list[Any] | None:
    return np.unique(sample.labels).tolist() if is_classes else None


def _without_constants(terms: Terms, fast: FastFits) -> Terms:
    barred = tuple(sorted(set(np.flatnonzero(~fast.varies).tolist()) - set(terms.space.forced)))
    return replace(terms, space=replace(terms.space, barred=barred))
