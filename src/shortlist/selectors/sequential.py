"""Sequential selection: the stepwise search, judged by a cross-validated score."""

from collections.abc import Mapping
from math import inf
from typing import Any, ClassVar, Self

from shortlist._types import ColumnSpec, OnStatus
from shortlist.data.checks import check_choice, check_number
from shortlist.data.outcomes import target_parts
from shortlist.data.terms import Terms
from shortlist.display.progress import progress
from shortlist.display.summary import Grid
from shortlist.resampling.fitting import own_fit
from shortlist.search.criteria import Score
from shortlist.search.cross_validated import SubsetScorer
from shortlist.search.stepwise import Path, Walk, by_criterion, to_size
from shortlist.selectors.abilities import Plot, same_names
from shortlist.selectors.base import requested_size
from shortlist.selectors.stepwise import PATH_PLOT, named_steps, path_tiers
from shortlist.selectors.wrapper import LEAST_GAIN, SCORE_CAVEAT, Wrapper


class SequentialSelector(Wrapper):
    """Add, or drop, the term that gives the best cross-validated score, one at a time.

    Parameters
    ----------
    estimator : estimator or "trees", optional
        By default the built-in linear or logistic model.
    direction : {"forward", "backward"}
    floating : bool
        Also take moves the other way, where they improve the score.
    n_features_to_select : "auto", int or float
        "auto" stops when no move improves on the current subset. A float is a share.
    tol : float, optional
        With "auto", a term must be worth more than this much score to enter or to stay. By
        default 0; for the built-in model with its own score, 0.001 of R², or of the classes'
        entropy in bits.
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
    family, power
        The built-in model's, as in `StepwiseSelector`.
    include, exclude, feature_groups, categorical, missing, weight_kind, verbose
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

    command_options: ClassVar = same_names("cv", "scoring", "direction", "floating", "tol") | {
        "k": "n_features_to_select"
    }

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
        family: str = "auto",
        power: float | None = None,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        weight_kind: str = "sampling",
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
        self.family = family
        self.power = power
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.weight_kind = weight_kind
        self.verbose = verbose

    @own_fit
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        event: Any = None,
        entry: Any = None,
        strata: Any = None,
        trials: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Run the search. Weights reach the estimator and the score; other keywords, its `fit`."""
        check_choice("direction", self.direction, ("forward", "backward"))
        check_number("tol", self.tol, 0, inf, optional=True)
        with progress("Sequential", self.verbose) as on_status:
            parts = target_parts(event, entry, strata, trials)
            source = self._read(
                X, y, on_status, sample_weight=sample_weight, groups=groups, **parts
            )
            with self._fits(source, on_status, fit_params) as fits:
                terms, scorer = fits.terms, SubsetScorer(fits)
                path = self._search(scorer, terms, on_status)
                self.score_ = -scorer.deviance
        self.steps_, self.stop_reason_ = named_steps(path, terms), path.stop_reason
        self._store(source.head.table, terms, path.subset, path_tiers(path))
        return self

    def plots(self) -> list[Plot]:
        return [PATH_PLOT] * bool(self.steps_)

    def _search(self, scorer: SubsetScorer, terms: Terms, on_status: OnStatus) -> Path:
        space, is_auto = terms.space, self.n_features_to_select == "auto"
        start = space.forced if self.direction == "forward" else tuple(space.everything.tolist())
        criterion = Score(self._least_gain(scorer) if is_auto else 0.0)
        walk = Walk(scorer, space, criterion, start, space.size, on_status=on_status)
        if is_auto:
            return by_criterion(walk, "both" if self.floating else self.direction, "the score")
        size = requested_size(self.n_features_to_select, terms, "n_features_to_select")
        return to_size(walk, self.direction, size, self.floating)

    def _least_gain(self, scorer: SubsetScorer) -> float:
        if self.tol is not None:
            return self.tol
        is_builtin = self.own_estimator is None and self.scoring is None
        return LEAST_GAIN * self._scorer.unit(scorer.baseline) if is_builtin else 0.0

    def _explanation(self) -> list[str | Grid]:
        rows = [(i, step.action, step.feature, step.score) for i, step in enumerate(self.steps_, 1)]
        return [
            f"Sequential {self.direction} search by cross-validated {self.scoring_}, for "
            f"{self.task_}. It stopped because {self.stop_reason_}.",
            Grid("Steps", ["step", "action", "feature", "score"], rows),
            SCORE_CAVEAT,
        ]
