"""Sequential selection: the stepwise search, judged by a cross-validated score."""

from collections.abc import Mapping
from math import inf
from typing import Any, Self

from shortlist._types import ColumnSpec
from shortlist.data.checks import check_choice, check_number
from shortlist.display.progress import progress
from shortlist.display.summary import Grid
from shortlist.learners.cross_validated import SubsetScorer
from shortlist.search.criteria import Score
from shortlist.search.stepwise import Walk, by_criterion, to_size
from shortlist.selectors.base import requested_size
from shortlist.selectors.stepwise import named_steps, path_tiers
from shortlist.selectors.wrapper import SCORE_CAVEAT, Wrapper


class SequentialSelector(Wrapper):
    """Add, or drop, the term that gives the best cross-validated score, one at a time.

    Parameters
    ----------
    estimator : estimator, optional
        By default the built-in linear or logistic model.
    direction : {"forward", "backward"}
    floating : bool
        Also take moves the other way, where they improve the score.
    n_features_to_select : "auto", int or float
        "auto" stops when no move improves on the current subset. A float is a share.
    tol : float, optional
        With "auto", a term must be worth more than this much score to enter or to stay. By
        default 0, or 0.001 for the built-in model with its own score.
    scoring : str or callable, optional
        By default the estimator's own score; for the built-in model, R² or log loss.
    cv : int, splitter or list of splits
        A number means shuffled folds, stratified for classes and grouped if there are groups.
    n_jobs : int, optional
        Processes for an estimator that is not on the fast path.
    random_state : int
        Seeds the folds, and the estimator if its own seed is None.
    task : {"auto", "classification", "regression"}
        For the built-in model.
    include, exclude, feature_groups, categorical, missing, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    steps_ : list of Step
    stop_reason_ : str
    score_ : float
        The chosen subset's mean score. The search saw these folds, so it is optimistic.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> SequentialSelector(n_features_to_select=3).fit(X, y).selected_features_
    ['bmi', 's5', 'bp']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        direction: str = "forward",
        floating: bool = False,
        n_features_to_select: str | float = "auto",
        tol: float | None = None,
        scoring: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
        task: str = "auto",
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.direction = direction
        self.floating = floating
        self.n_features_to_select = n_features_to_select
        self.tol = tol
        self.scoring = scoring
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.task = task
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the search. Weights reach both the estimator and the score."""
        check_choice("direction", self.direction, ("forward", "backward"))
        check_number("tol", self.tol, 0, inf, optional=True)
        with progress("Sequential", self.verbose) as on_status:
            learner = self._learner(
                self._read(X, y, on_status, sample_weight=sample_weight, groups=groups), on_status
            )
            terms, space, scorer = learner.terms, learner.terms.space, SubsetScorer(learner)
            start = (
                space.forced if self.direction == "forward" else tuple(space.everything.tolist())
            )
            is_auto = self.n_features_to_select == "auto"
            walk = Walk(
                scorer,
                space,
                Score(self._least_gain() * is_auto),
                start,
                space.size,
                on_status=on_status,
            )
            if is_auto:
                path = by_criterion(walk, "both" if self.floating else self.direction, "the score")
            else:
                size = requested_size(self.n_features_to_select, terms, "n_features_to_select")
                path = to_size(walk, self.direction, size, self.floating)
            self.score_, self.scoring_ = -scorer.deviance, learner.scoring.name
        self.steps_, self.stop_reason_ = named_steps(path, terms), path.stop_reason
        self._store(learner.refitter.sample.table, terms, path.subset, path_tiers(path))
        return self

    def _least_gain(self) -> float:
        if self.tol is not None:
            return self.tol
        # Log loss and R² can creep up by chance for hundreds of steps on a wide table.
        return 0.001 if self.estimator is None and self.scoring is None else 0.0

    def _explanation(self) -> list[str | Grid]:
        rows = [(i, step.action, step.feature, step.score) for i, step in enumerate(self.steps_, 1)]
        return [
            f"Sequential {self.direction} search by cross-validated {self.scoring_}, for "
            f"{self.task_}. It stopped because {self.stop_reason_}.",
            Grid("Steps", ["step", "action", "feature", "score"], rows),
            SCORE_CAVEAT,
        ]
