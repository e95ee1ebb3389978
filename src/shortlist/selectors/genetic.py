"""Selection by an adaptive genetic algorithm."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from shortlist._types import Array, ColumnSpec, OnStatus, Subset
from shortlist.data.checks import check_choice, check_count, check_number
from shortlist.data.outcomes import target_parts
from shortlist.data.target import event_position
from shortlist.data.terms import Terms
from shortlist.display.progress import progress
from shortlist.display.summary import Grid, counted
from shortlist.learners.scoring import CLASS_METRICS, Scoring, class_metric, scoring_rule
from shortlist.resampling.fitting import own_fit
from shortlist.resampling.seeds import as_seed
from shortlist.search.cross_validated import SubsetScorer
from shortlist.search.genetic import CROSSOVERS, Breeding, Evolved, Genetic
from shortlist.selectors.abilities import Plot, same_names
from shortlist.selectors.base import capped
from shortlist.selectors.wrapper import LEAST_GAIN, SCORE_CAVEAT, Wrapper, builtin_scoring

# The first generation has no more terms than the rows could support.
ROWS_A_TERM = 5


class AGA(Wrapper):
    """Breed subsets, with a cross-validated score as their fitness.

    Parameters
    ----------
    clf : estimator or "trees", optional
        A classifier or a regressor. By default the built-in linear or logistic model.
    m : int
        Individuals in each generation.
    metric : {"auto", "f1", "accuracy", "precision", "recall", "auc"}, scorer name or callable
        The named ones take any labels, and macro-average over more than two classes. "auto" is
        R² for a quantity. For classes it is the built-in model's log loss, or `clf`'s AUC, or F1
        if `clf` gives no scores. With the built-in model it also charges each term what
        `SequentialSelector` demands of it.
    crossover : {"single", "double", "uniform"}
    adaptive : bool
        Scale both rates down for individuals that are fitter than average.
    p_crossover : float
        The chance that a couple exchanges bits.
    p_mutation : float, optional
        The chance that each bit flips. By default 1 / the number of terms.
    max_generations : int
    tol : float, optional
        Stop when mean fitness has moved less than this for 5 generations in a row. By default
        0.001, or for a loss 0.001 of the loss with no columns.
    cv : int, splitter or list of splits
        A number means shuffled folds, stratified for classes and grouped if there are groups.
    max_features : int, optional
        The most terms that an individual may have.
    n_jobs : int, optional
        Processes for an estimator that is not on the fast path.
    random_state : int
    task : {"auto", "classification", "regression"}
        For the built-in model.
    family, power
        The built-in model's, as in `StepwiseSelector`.
    include, exclude, feature_groups, categorical, missing, positive_class, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    history_ : list of Generation
    stop_reason_ : str
    score_ : float
        The best individual's score. The search saw these folds, so it is optimistic.
    n_evaluations_ : int
        Distinct subsets scored.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> AGA(max_features=2).fit(X, y).selected_features_
    ['bmi', 's5']
    """

    command_options: ClassVar = same_names("cv", "max_features", "tol") | {
        "scoring": "metric",
        "population": "m",
        "generations": "max_generations",
    }
    _path = "history_"

    def __init__(
        self,
        clf: Any = None,
        m: int = 50,
        *,
        metric: Any = "auto",
        crossover: str = "single",
        adaptive: bool = True,
        p_crossover: float = 0.9,
        p_mutation: float | None = None,
        max_generations: int = 50,
        tol: float | None = None,
        cv: Any = 5,
        max_features: int | None = None,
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
        positive_class: Any = None,
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.clf = clf
        self.m = m
        self.metric = metric
        self.crossover = crossover
        self.adaptive = adaptive
        self.p_crossover = p_crossover
        self.p_mutation = p_mutation
        self.max_generations = max_generations
        self.tol = tol
        self.cv = cv
        self.max_features = max_features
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
        self.positive_class = positive_class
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
        check_count("m", self.m, 2)
        check_choice("crossover", self.crossover, CROSSOVERS)
        check_number("p_crossover", self.p_crossover, 0, 1)
        check_number("p_mutation", self.p_mutation, 0, 1, optional=True)
        check_count("max_generations", self.max_generations, 0)
        check_number("tol", self.tol, 0, np.inf, optional=True)
        check_count("max_features", self.max_features, 1, optional=True)
        with progress("Genetic", self.verbose) as on_status:
            parts = target_parts(event, entry, strata, trials)
            source = self._read(
                X, y, on_status, sample_weight=sample_weight, groups=groups, **parts
            )
            with self._fits(source, on_status, fit_params) as fits:
                terms, scorer = fits.terms, SubsetScorer(fits)
                result = self._search(scorer, terms, source.head.n_rows, on_status)
        self.history_, self.stop_reason_ = result.history, result.stop_reason
        self.score_, self.n_evaluations_ = scorer.scores([result.best]).item(), len(scorer.known)
        others = [
            np.flatnonzero(result.shares == share) for share in np.unique(result.shares)[::-1]
        ]
        self._store(source.head.table, terms, result.best, [result.best, *others])
        return self

    def predictor(self) -> Any:
        return self.clf

    def plots(self) -> list[Plot]:
        caption = "Fitness is measured on folds that the search saw, so it is optimistic."
        return [Plot("GeneticDisplay", "The search", caption)]

    def _search(
        self, scorer: SubsetScorer, terms: Terms, n_rows: int, on_status: OnStatus
    ) -> Evolved:
        limit = (
            capped(self.max_features, terms, "max_features") if self.max_features else len(terms)
        )
        least_gain = LEAST_GAIN * (
            self._scorer.unit(scorer.baseline) if self._scorer.is_loss else 1
        )
        price = least_gain if self.own_estimator is None and self.metric == "auto" else 0.0

        def fitness(subsets: Sequence[Subset]) -> Array:
            return scorer.scores(subsets) - price * np.array([len(subset) for subset in subsets])

        breeding = Breeding(
            self.m, self.crossover, self.adaptive, self.p_crossover, self.p_mutation,
            self.max_generations, least_gain if self.tol is None else self.tol,
            limit, n_rows // ROWS_A_TERM,
        )  # fmt: skip
        return Genetic(fitness, terms.space, breeding, as_seed(self.random_state)).run(on_status)

    def _scoring(self, classes: list[Any] | None) -> Scoring:
        if self.metric == "auto":
            if self.stated_task() == "auto" and self.own_estimator is not None:
                return scoring_rule(None, classes)
            if self.own_estimator is None or not classes:
                return scoring_rule(builtin_scoring(classes), classes)
            ranks = hasattr(self.own_estimator, "predict_proba") or (
                len(classes) == 2 and hasattr(self.own_estimator, "decision_function")
            )
            event = event_position(classes, self.positive_class)
            return class_metric("auc" if ranks else "f1", classes, event)
        if self.metric not in CLASS_METRICS:
            return scoring_rule(self.metric, classes, self.positive_class, "metric")
        if classes:
            return class_metric(self.metric, classes, event_position(classes, self.positive_class))
        if self.metric != "f1":
            raise ValueError(f"metric={self.metric!r} is for classes. For a quantity use 'r2'.")
        return scoring_rule("r2", None)

    def _explanation(self) -> list[str | Grid]:
        return [
            f"Genetic search by cross-validated {self.scoring_}, for {self.task_}. It reached "
            f"{self.score_:.4g} in {counted(len(self.history_) - 1, 'generation')} and "
            f"{counted(self.n_evaluations_, 'subset')}, and stopped because {self.stop_reason_}.",
            SCORE_CAVEAT,
        ]
