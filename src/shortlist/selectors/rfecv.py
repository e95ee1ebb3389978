"""Recursive feature elimination to the size that cross-validates best."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from shortlist._types import ColumnSpec
from shortlist.data.checks import check_count
from shortlist.data.terms import Space
from shortlist.display.summary import Grid
from shortlist.learners.cross_validated import Learner
from shortlist.learners.importances import FastWeigher, GeneralWeigher
from shortlist.learners.refitting import Fold, Refitter
from shortlist.search.elimination import Elimination, eliminate
from shortlist.selectors.base import capped
from shortlist.selectors.rfe import RFE
from shortlist.selectors.wrapper import SCORE_CAVEAT
from shortlist.solvers.penalised import Unsolved

Scored = tuple[Elimination, list[float]]


class RFECV(RFE):
    """Eliminate within each fold, and then on all rows down to the best size.

    Parameters
    ----------
    estimator, step, importance_getter, random_state, task
        As in `RFE`.
    min_features_to_select : int
    cv : int, splitter or list of splits, optional
        As in scikit-learn, a number (5) means folds that are not shuffled.
    scoring : str or callable, optional
        By default the estimator's own score; for the built-in model, R² or log loss.
    one_standard_error : bool
        Take the smallest size whose mean score is within one standard error of the best.
    n_jobs : int, optional
        Processes for an estimator that is not on the fast path.
    include, exclude, feature_groups, categorical, missing, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    cv_results_ : dict of ndarray
        scikit-learn's keys, with the smallest size first.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> RFECV(one_standard_error=True).fit(X, y).selected_features_
    ['bmi', 'bp', 's1', 's2', 's5']
    """

    _shuffles = False

    def __init__(
        self,
        estimator: Any = None,
        *,
        step: float = 1,
        min_features_to_select: int = 1,
        cv: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        n_jobs: int | None = None,
        importance_getter: Any = "auto",
        random_state: Any = 0,
        task: str = "auto",
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.step = step
        self.min_features_to_select = min_features_to_select
        self.cv = cv
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.n_jobs = n_jobs
        self.importance_getter = importance_getter
        self.random_state = random_state
        self.task = task
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.verbose = verbose

    def _final_size(self, learner: Learner, step: int) -> int:
        check_count("min_features_to_select", self.min_features_to_select, 1)
        if learner.refitter.fit_params:
            raise ValueError(
                f"RFECV.fit takes sample_weight and groups, not {[*learner.refitter.fit_params]}."
            )
        terms = learner.terms
        least = max(self.min_features_to_select, len(terms.space.forced))
        paths, scores = zip(
            *self._by_fold(learner, capped(least, terms, "min_features_to_select"), step),
            strict=True,
        )
        by_size, sizes = np.array(scores)[:, ::-1], paths[0].sizes
        mean, spread = by_size.mean(axis=0), by_size.std(axis=0)
        self.cv_results_ = {"mean_test_score": mean, "std_test_score": spread}
        self.cv_results_ |= {f"split{i}_test_score": row for i, row in enumerate(by_size)}
        n_columns = learner.refitter.sample.table.n_columns
        for i, path in enumerate(paths):
            by_term = path.rankings(len(terms))
            ranks = np.zeros((len(sizes), n_columns), dtype=int)
            ranks[:, terms.sources.values] = by_term[:, terms.sources.owners]
            last = ranks.max(axis=1, keepdims=True) + 1
            self.cv_results_[f"split{i}_ranking"] = np.where(ranks == 0, last, ranks)
            self.cv_results_[f"split{i}_support"] = ranks == 1
        self.cv_results_["n_features"], self.scoring_ = sizes, learner.scoring.name
        margin = 1e-12 * abs(mean.max())
        if self.one_standard_error:
            margin += spread[mean.argmax()] / np.sqrt(max(len(by_size) - 1, 1))
        return int(sizes[(mean >= mean.max() - margin).argmax()])

    def _by_fold(self, learner: Learner, size: int, step: int) -> list[Scored]:
        space, results = learner.terms.space, []
        with suppress(Unsolved):
            for position in range(len(learner.folds) if learner.scoring.batch else 0):
                results.append(_scored(self._fast_weigher(learner, position), space, size, step))
                learner.on_status(f"fold {position + 1} of {len(learner.folds)}")
        weigher = self._general_weigher(learner)
        task = partial(
            _general_fold, (weigher.sources, weigher.getter, weigher.seed), space, size, step
        )
        for result in learner.workers.map(task, learner.folds[len(results) :]):
            results.append(result)
            learner.on_status(f"fold {len(results)} of {len(learner.folds)}")
        return results

    def _explanation(self) -> list[str | Grid]:
        results = self.cv_results_
        nearest = np.sort(
            np.abs(results["n_features"] - len(self.selected_features_)).argsort()[:15]
        )
        columns = [
            results[key][nearest].tolist()
            for key in ("n_features", "mean_test_score", "std_test_score")
        ]
        rule = (
            "the smallest within one standard error of the best"
            if self.one_standard_error
            else "the best"
        )
        return [
            f"Recursive elimination, for {self.task_}, to the size that is {rule} by "
            f"cross-validated {self.scoring_}.",
            Grid(
                "Sizes near the chosen one",
                ["size", "mean score", "spread"],
                [*zip(*columns, strict=True)],
            ),
            SCORE_CAVEAT,
        ]


def _scored(weigher: FastWeigher | GeneralWeigher, space: Space, size: int, step: int) -> Scored:
    path = eliminate(weigher, space, size, step)
    weigher(path.kept, 0)
    return path, weigher.scores


def _general_fold(
    setting: tuple[Any, Any, int],
    space: Space,
    size: int,
    step: int,
    refitter: Refitter,
    fold: Fold,
) -> Scored:
    return _scored(GeneralWeigher(refitter, *setting, fold), space, size, step)
