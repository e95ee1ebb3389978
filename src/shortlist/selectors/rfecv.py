"""Recursive feature elimination to the size that cross-validates best."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from shortlist._types import Array, ColumnSpec, OnStatus
from shortlist.data.checks import check_count
from shortlist.display.summary import Grid
from shortlist.learners.protocols import Fits
from shortlist.resampling.folds import Shuffled
from shortlist.search.elimination import Elimination, eliminate
from shortlist.selectors.abilities import Plot, same_names
from shortlist.selectors.base import Selector, capped
from shortlist.selectors.rfe import RFE
from shortlist.selectors.wrapper import SCORE_CAVEAT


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
    family, power
        The built-in model's, as in `StepwiseSelector`.
    include, exclude, feature_groups, categorical, missing, weight_kind, verbose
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

    command_options: ClassVar = same_names("cv", "scoring", "step") | {"k": "n_features_to_select"}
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
        family: str = "auto",
        power: float | None = None,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        weight_kind: str = "sampling",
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
        self.family = family
        self.power = power
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.weight_kind = weight_kind
        self.verbose = verbose

    @classmethod
    def for_command(cls, params: dict[str, Any], n_rows: int, n_columns: int) -> Selector:
        # One term a round means a fit for each column, which only many rows and columns make slow.
        params = {"step": max(1, n_columns // (100 if n_rows > 200 else 2000))} | params
        if "n_features_to_select" not in params:
            own = {"cv": Shuffled(params.get("cv", 5)), "one_standard_error": True}
            return super().for_command(params | own, n_rows, n_columns)
        if "cv" in params or "scoring" in params:
            raise ValueError("With --k, rfe needs no --cv or --scoring. Leave them, or --k, out.")
        return RFE.for_command(params, n_rows, n_columns)

    def plots(self) -> list[Plot]:
        return [Plot("ScoreBySizeDisplay", "Score by size", "The band is the spread across folds.")]

    def _final_size(self, fits: Fits, step: int, on_status: OnStatus) -> int:
        check_count("min_features_to_select", self.min_features_to_select, 1)
        terms, paths, scores = fits.terms, [], []
        least = max(self.min_features_to_select, len(terms.space.forced))
        least = capped(least, terms, "min_features_to_select")
        for path, own in fits.each_fold(partial(_eliminate_and_score, least, step)):
            paths.append(path)
            scores.append(own)
            on_status(f"fold {len(paths)}")
        by_size, sizes = np.array(scores), paths[0].sizes
        mean, spread = by_size.mean(axis=0), by_size.std(axis=0)
        self.cv_results_ = {"mean_test_score": mean, "std_test_score": spread}
        self.cv_results_ |= {f"split{i}_test_score": row for i, row in enumerate(by_size)}
        for i, path in enumerate(paths):
            by_term = path.rankings(len(terms))
            ranks = np.zeros((len(sizes), self.n_features_in_), dtype=int)
            ranks[:, terms.sources.values] = by_term[:, terms.sources.owners]
            last = ranks.max(axis=1, keepdims=True) + 1
            self.cv_results_[f"split{i}_ranking"] = np.where(ranks == 0, last, ranks)
            self.cv_results_[f"split{i}_support"] = ranks == 1
        self.cv_results_["n_features"] = sizes
        margin = 1e-12 * abs(mean.max())
        if self.one_standard_error:
            margin += spread[mean.argmax()] / np.sqrt(max(len(by_size) - 1, 1))
        return int(sizes[(mean >= mean.max() - margin).argmax()])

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


def _eliminate_and_score(size: int, step: int, fits: Fits, fold: int) -> tuple[Elimination, Array]:
    path = eliminate(partial(fits.importances, fold=fold), fits.terms.space, size, step)
    return path, fits.scores(path.subsets, fold)[:, 0]
