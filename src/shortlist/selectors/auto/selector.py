"""One call that tries several methods, and keeps the smallest answer that is as good as any."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from shortlist._types import Array, ColumnSpec, OnStatus, Subset
from shortlist.data.checks import check_choice, check_count, check_number, muted
from shortlist.data.design import NO_COLUMNS, Design, Options, refuse_gaps
from shortlist.data.rows import RowSource, Sample, is_missing
from shortlist.data.sampling import drawn
from shortlist.data.table import as_column, is_lazy, needs_memory_error
from shortlist.data.terms import as_list
from shortlist.display.summary import Grid, counted
from shortlist.learners.estimators import fit_estimator
from shortlist.resampling.fitting import wants_final_model
from shortlist.resampling.members import estimators_task
from shortlist.resampling.seeds import as_seed
from shortlist.selectors.abilities import Abilities, Caveat, Plot
from shortlist.selectors.base import capped
from shortlist.selectors.model_based import SELECTION_CAVEAT, model_plots
from shortlist.selectors.sequential import SequentialSelector
from shortlist.selectors.stepwise import StepwiseSelector
from shortlist.selectors.tree_based import TreeBased

if TYPE_CHECKING:
    from shortlist.learners.judges import Judge
    from shortlist.selectors.auto.contest import Contest
    from shortlist.trees.pairs import Pair
    from shortlist.trees.problem import Problem

RACE_CAVEAT = Caveat(
    "The winner is the best of many on these folds, so its scores look better than they should."
)


class AutoSelector(TreeBased):
    """Race stepwise, the lasso, trees, JMI and FCQ, and keep the fewest columns that do as well.

    Each ranking is redone inside each fold, and judged over a ladder of sizes on the held-out
    rows. It takes gaps, text, weights, groups, time and every family as they are.

    Parameters
    ----------
    model : {"auto", "linear", "trees"} or estimator
        What judges the selections: the model that you mean to use. "auto" tries both of ours.
    max_features : int, optional
        The most terms to keep, included ones counted.
    tolerance : float
        The smallest selection within so many paired standard errors of the best is kept.
    scoring : str or callable, optional
        A scikit-learn scorer. By default the family's loss, or an estimator's own score.
    cv : int, splitter or list of splits, optional
        By default four folds, repeated on a small table and cut short on a large one.
    random_state : int
    family, power, missing
        As in `TreeSelector`.
    include, exclude, feature_groups, categorical, positive_class, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    method_ : str
        The ranking that won: "stepwise", "lasso", "trees", "JMI" or "FCQ"; or "nothing".
    judge_ : str
        By what: "linear", "trees" or "estimator".
    frontier_ : list of Point
        That ranking's cross-validated score at each size. The scores are optimistic.
    scoring_ : str
        What those scores are.
    reason_ : str
        Why it won, in two sentences.
    n_rows_raced_ : int
        Fewer than the table has, where it is large.
    model_ : FittedModel
        Only where stepwise wins by a linear model.
    stepwise_ : StepwiseSelector or None
        The fitted search, where the answer is its own.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, 30, noise=1, random_state=0)
    >>> auto = AutoSelector().fit(X, y)
    >>> auto.judge_, sorted(auto.selected_features_)
    ('trees', ['x0', 'x1', 'x2', 'x3', 'x4'])
    """

    command_options: ClassVar = {
        name: name for name in ("model", "max_features", "tolerance", "scoring", "cv")
    }

    def __init__(
        self,
        model: Any = "auto",
        max_features: int | None = None,
        tolerance: float = 0.25,
        scoring: Any = None,
        cv: Any = None,
        *,
        random_state: Any = 0,
        family: str = "auto",
        power: float | None = None,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "keep",
        positive_class: Any = None,
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.max_features = max_features
        self.tolerance = tolerance
        self.scoring = scoring
        self.cv = cv
        self.random_state = random_state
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

    @property
    def abilities(self) -> Abilities:
        return Abilities(
            lazy=self.weight_kind != "counts" and self.family != "cox",
            gaps=self._takes_gaps,
            families=hasattr(self, "model_"),
            curves=self.model != "linear",
            races=True,
            path="frontier_",
        )

    def shared_options(self) -> Options:
        missing = "indicator" if self.missing == "keep" else self.missing
        return replace(super().shared_options(), missing=missing)

    def stated_task(self) -> str:
        task = super().stated_task()
        return estimators_task(self.model) if task == "auto" and self._has_estimator else task

    def predictor(self) -> Any:
        """Until the race has been run, "auto" has none."""
        judge = self.model if self._has_estimator else getattr(self, "judge_", self.model)
        return None if judge in ("auto", "linear") else judge

    def likelihood_selector(self) -> Any:
        return StepwiseSelector(**self._options_to_pass())

    def plots(self) -> list[Plot]:
        caption = f"{self.reason_} These scores are optimistic. The band is one standard error."
        frontier = Plot("ScoreBySizeDisplay", "Score by size", caption, leads=True)
        own = model_plots(self.model_) if hasattr(self, "model_") else super().plots()
        return [frontier] * (len(self.frontier_) > 1) + (
            self.stepwise_.plots() if self.stepwise_ else own
        )

    @property
    def _has_estimator(self) -> bool:
        return hasattr(self.model, "fit")

    @property
    def _score_name(self) -> str:
        return self.scoring_

    def _check_parameters(self) -> None:
        if not self._has_estimator:
            check_choice("model", self.model, ("auto", "linear", "trees"))
        elif self.missing == "indicator":
            raise ValueError(
                "missing='indicator' is for our own models, and an estimator gets the columns as "
                "they are. Use a pipeline that imputes, or missing='drop'."
            )
        check_count("max_features", self.max_features, 0, optional=True)
        check_number("tolerance", self.tolerance, 0, 100)

    def _read(self, X: Any, y: Any, on_status: OnStatus, **by_row: Any) -> RowSource:
        # Imported here and below because they load Numba.
        from shortlist.selectors.auto.course import MOST_DRAWN, affordable_rows

        if is_lazy(X) and (by_row["time"] is not None or np.iterable(self.cv)):
            raise needs_memory_error("A race with time= or a list of splits")
        source = super()._read(X, y, on_status, **by_row)
        if not isinstance(source, Sample):
            count = affordable_rows(source.head.table.n_columns, MOST_DRAWN)
            source, self._n_given = drawn(source, count, as_seed(self.random_state))
        else:
            self._n_given = 0
        if self.missing == "keep" and is_missing(source.y, np.arange(1)).any():
            refuse_gaps(source, NO_COLUMNS, source.y.names[0])
        return source

    def _choose(
        self, design: Design, problem: "Problem", seed: int, on_status: OnStatus
    ) -> tuple[Subset, list[Sequence[int] | Array], Sequence["Pair"]]:
        from shortlist.selectors.auto.account import Account

        contest = self._contest(design, problem, seed)
        whole, judges = contest.whole, self._judges(contest)
        with muted():
            race, winner = contest.run(judges, on_status)
            (method, self.judge_), size = winner
            order = whole.ranking(method, size)
            self._account = Account.of(race, winner, whole) if wants_final_model() else None
        self.method_ = method if size > race.rules.least else "nothing"
        self.n_rows_raced_, self.stepwise_ = whole.problem.n_rows, None
        self._n_given = self._n_given or problem.n_rows
        if self._account:
            self.frontier_ = self._account.frontier
            self.reason_ = self._account.reason(method, size, self._judge_name, self.scoring_)
            if race.rules.most == race.rules.least:
                self.reason_ = "include= and max_features= left nothing to choose."
            if self.method_ == "stepwise" and self.judge_ == "linear":
                is_own = order[:size] == whole.stepwise_picks and whole.problem is problem
                self._fit_regression(design, order[:size], whole.barred, is_own)
        return (
            order[:size],
            [(term,) for term in order],
            whole.pairs if self.judge_ == "trees" else (),
        )

    def _contest(self, design: Design, problem: "Problem", seed: int) -> "Contest":
        from shortlist.selectors.auto.contest import Contest
        from shortlist.selectors.auto.course import Course
        from shortlist.selectors.auto.entrants import Field

        terms, most = design.terms, self.max_features
        most = len(terms) if most is None else capped(most, terms, "max_features")
        course = Course.of(design, problem, self.cv, seed, self._is_by_score)
        self._n_reined = course.n_reined
        with muted():
            whole = Field.of(course.design, course.problem, self._stepwise(design), most, seed)
        return Contest(whole, course.folds, float(self.tolerance))

    @property
    def _is_by_score(self) -> bool:
        return self._has_estimator or self.scoring is not None

    def _judges(self, contest: "Contest") -> dict[str, "Judge"]:
        from shortlist.learners.judges import ScoreJudge

        names = ["estimator"] if self._has_estimator else [self.model]
        names, design = ["linear", "trees"] if names == ["auto"] else names, contest.whole.design
        if not self._is_by_score:
            is_squares = contest.whole.problem.family.is_least_squares
            self.scoring_ = "R²" if is_squares else "share of deviance explained"
            return {name: contest.own_judge(name, len(names) > 1) for name in names}
        if design.sample.offset is not None:
            raise ValueError(
                "offset= cannot reach a scorer or an estimator. Leave out scoring=, and set model= "
                "to 'auto', 'linear' or 'trees'."
            )
        options, judges = self._resolved_options(design), dict[str, "Judge"]()
        if self._has_estimator:
            options = {name: options[name] for name in ("include", "exclude", "feature_groups")}
        sample = design.sample.compact()
        if options.pop("positive_class", None) is not None:
            # To a scorer, the event is the label 1.
            event = design.target.encode(sample.y).astype(np.int64)
            sample = replace(sample, y=as_column(event, design.target.name))
        for name in names:
            wrapper = SequentialSelector(
                {"linear": None, "trees": name}.get(name, self.model), scoring=self.scoring,
                cv=contest.folds, random_state=contest.whole.seed[0], **options,
            )  # fmt: skip
            judges[name] = ScoreJudge(wrapper.fits_on(sample), len(contest.folds))
            self.scoring_ = "score" if self.scoring is None else wrapper.scoring_
        return judges

    def _options_to_pass(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self.shared_options()).items() if name != "task"}

    def _resolved_options(self, design: Design) -> dict[str, Any]:
        """For another selector that is to have the same candidates and target."""
        exclude = [*as_list(self.exclude), *design.left_out]
        return self._options_to_pass() | {"family": self.family_, "exclude": exclude}

    def _stepwise(self, design: Design, without: Iterable[int] = ()) -> StepwiseSelector:
        options, terms = self._resolved_options(design), design.terms
        options["exclude"] += (names := terms.named(without))
        has_limit = self.max_features is not None and self.max_features < len(terms) - len(names)
        return StepwiseSelector(max_features=self.max_features if has_limit else None, **options)

    def _fit_regression(self, design: Design, chosen: Subset, barred: Subset, is_own: bool) -> None:
        sample, others = design.sample, set(range(len(design.terms))) - set(chosen)
        stepwise = self._stepwise(design, barred if is_own else others)
        if is_own:
            fit_estimator(stepwise, sample.table, sample.y, sample.roles)
            self.stepwise_, self.model_ = stepwise, stepwise.model_
        else:
            self.model_ = stepwise.model_of(sample, design.terms.sources.gather(chosen))

    def _describe(
        self, design: Design, problem: "Problem", chosen: Subset, pairs: Sequence["Pair"], seed: int
    ) -> None:
        if self.judge_ == "trees":
            super()._describe(design, problem, chosen, pairs, seed)

    @property
    def _judge_name(self) -> str:
        names = {"linear": "a linear model", "trees": "boosted trees"}
        return names.get(self.judge_, type(self.model).__name__)

    def _explanation(self) -> list[str | Grid]:
        assert self._account is not None
        parts: list[str | Grid] = [self.reason_]
        if self.n_rows_raced_ < self._n_given:
            parts.append(
                f"The race ran on a random {self.n_rows_raced_:,} of the {self._n_given:,} rows."
            )
        if self._n_reined:
            parts.append(
                f"The race held in {counted(self._n_reined, 'far-out value')} of the target, which "
                "would have outweighed all others. Check for errors, or model its logarithm."
            )
        if self.method_ == "nothing":
            return parts
        parts += [self._account.grid(self.scoring_), RACE_CAVEAT, self._pairs_grid()]
        if self.stepwise_:
            return [*parts, *self.stepwise_._explanation()]
        return parts + (
            [*self.model_.tables(), SELECTION_CAVEAT] if hasattr(self, "model_") else []
        )
