"""Stepwise selection by p-value or by an information criterion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from shortlist._types import ColumnSpec, OnStatus, Subset, silent
from shortlist.data.checks import check_choice, check_count, check_number, warn
from shortlist.data.design import Design
from shortlist.data.outcomes import SURVIVAL, target_parts
from shortlist.data.table import Table
from shortlist.data.terms import Space, Terms
from shortlist.display.progress import progress
from shortlist.display.summary import Grid, PValue, printable
from shortlist.families import Family
from shortlist.models.few_groups import WithinGroups, tests_for_a_search
from shortlist.models.protocols import Likelihood
from shortlist.resampling.fitting import own_fit
from shortlist.search.criteria import LABELS
from shortlist.search.rules import Rule
from shortlist.search.shapes import with_offers
from shortlist.search.stepwise import Path, Walk
from shortlist.selectors.abilities import Plot, same_names
from shortlist.selectors.base import Selector
from shortlist.selectors.model_based import ModelSelector, has_many_columns

ENTER, LEAVE = 0.01, 0.05
FEW_GROUPS_WARNING = (
    "{} groups are too few, or too uneven, to test across, so the search compares rows within "
    "each group. A column that only describes the groups can hardly enter; name it in include= to "
    "keep it."
)
PATH_PLOT = Plot(
    "SearchPathDisplay",
    "The search",
    "Read downwards: + is a feature entering and - is one leaving.",
)


@dataclass(frozen=True)
class Step:
    """One move of a stepwise or sequential search."""

    action: str
    """Either "add" or "drop"."""
    feature: str
    p_value: float
    """NaN where there is no test."""
    score: float
    """The criterion or score after the move. A search by p-value records AIC or the deviance."""


class StepwiseSelector(ModelSelector):
    """Add and drop one term at a time in a linear, generalised linear or Cox model.

    Parameters
    ----------
    direction : {"both", "forward", "backward"}
        "backward" starts from every term, the others from none, unless `start` is given.
    criterion : {"auto", "pvalue", "aic", "aicc", "bic", "ebic", "adj_r2"}
        "auto" is "pvalue", or "ebic" where there are more encoded columns than half the rows
        and no threshold is given.
    threshold_in, threshold_out : float, optional
        By p-value, a term enters below the first (0.01) and leaves above the second (0.05).
        A default gives way where it would cross the threshold that you set.
    start : names or positions, optional
        Terms to start from. Unlike those in `include`, they may leave.
    max_features : int, optional
        The most terms to keep, included ones counted.
    family : str
        "gaussian", "binomial", "multinomial", "ordinal", "poisson", "negative_binomial", "gamma",
        "tweedie" or "cox". "auto" goes by the target: gaussian for a quantity, binomial or
        multinomial for classes, ordinal for an ordered categorical, and cox for survival.
    power : float, optional
        Tweedie's variance power, between 1 and 2. By default 1.5.
    curves, interactions : bool
        Also offer a natural spline of each number, and the products of pairs of terms that are in.
    formula : str, optional
        The candidate terms, such as "y ~ log(a) + C(b) * c" or "y ~ .". It is run as Python,
        so never take one from someone you do not trust.
    look_ahead : bool, optional
        Whether a search by a criterion, in both directions, goes on past steps that do not pay. By
        default it does where "auto" takes EBIC.
    include, exclude, feature_groups, categorical, missing, positive_class, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    steps_ : list of Step
        Each move, in order.
    stop_reason_ : str
        Why the search ended.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> StepwiseSelector(criterion="bic").fit(X, y).selected_features_
    ['bmi', 's5', 'bp', 's1', 'sex', 's2']
    """

    command_options: ClassVar = same_names(
        "criterion",
        "max_features",
        "formula",
        "curves",
        "interactions",
        "direction",
        "threshold_in",
        "threshold_out",
    )
    _path = "steps_"

    def __init__(
        self,
        direction: str = "both",
        *,
        criterion: str = "auto",
        threshold_in: float | None = None,
        threshold_out: float | None = None,
        start: ColumnSpec = None,
        max_features: int | None = None,
        family: str = "auto",
        power: float | None = None,
        formula: str | None = None,
        curves: bool = False,
        interactions: bool = False,
        look_ahead: bool | None = None,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        positive_class: Any = None,
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.direction = direction
        self.criterion = criterion
        self.threshold_in = threshold_in
        self.threshold_out = threshold_out
        self.start = start
        self.max_features = max_features
        self.family = family
        self.power = power
        self.formula = formula
        self.curves = curves
        self.interactions = interactions
        self.look_ahead = look_ahead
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
        offset: Any = None,
        groups: Any = None,
        *,
        event: Any = None,
        entry: Any = None,
        strata: Any = None,
        trials: Any = None,
    ) -> Self:
        """Run the search. `offset` is added to the linear predictor, as a log exposure is.

        With `groups`, tests and errors allow for rows of one group being alike. With `event`, y
        is a survival time, and may have an `entry` time and `strata`. With `trials`, it is a
        proportion.
        """
        check_choice("direction", self.direction, ("both", "forward", "backward"))
        check_choice(
            "criterion", self.criterion, ("auto", "pvalue", "aic", "aicc", "bic", "ebic", "adj_r2")
        )
        check_count("max_features", self.max_features, 0, optional=True)
        self._thresholds()
        by_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
        by_row |= target_parts(event, entry, strata, trials)
        with progress("Stepwise", self.verbose) as on_status:
            source = self._read(X, y, on_status, **by_row)
            design, table = self._design(source), source.head.table
            model, (offers, space) = self._build_model(design), self._offers(design)
            rule, start = (
                self._rule(design, model, space, on_status),
                self._start(table, design, model),
            )
            self._check_start(rule.walk(design, model, start), model)
            design, model, path = with_offers(rule, offers, design, model, start)
            self._store_model(table, design, model, path.subset)
        terms = design.terms
        self.steps_, self.stop_reason_ = named_steps(path, terms), path.stop_reason
        self._store(table, terms, path.subset, path_tiers(path))
        return self

    def walk_on(self, design: Design) -> Walk:
        """Where its search from no terms ends."""
        model = self._build_model(design)
        rule = self._rule(design, model, design.terms.space, silent)
        subset = rule.path(design, model, design.terms.space.forced).subset
        return rule.walk(design, model, subset)

    @classmethod
    def for_command(cls, params: dict[str, Any], n_rows: int, n_columns: int) -> Selector:
        is_by_p_value = params.get("criterion", "auto") in ("auto", "pvalue")
        if params.keys() & {"threshold_in", "threshold_out"} and not is_by_p_value:
            raise ValueError(
                "--threshold-in and --threshold-out are for --criterion pvalue. Leave them out."
            )
        return super().for_command(params, n_rows, n_columns)

    def plots(self) -> list[Plot]:
        return [*super().plots(), *[PATH_PLOT] * bool(self.steps_)]

    def _rule(self, design: Design, model: Likelihood, space: Space, on_status: OnStatus) -> Rule:
        thresholds, self._score_name = None, self.criterion_
        if self.criterion_ == "pvalue":
            has_likelihood = model.family.has_likelihood
            lacks_ebic = not has_likelihood and has_many_columns(design.width, model.n_rows)
            thresholds = self._thresholds(min(ENTER, LEAVE / space.size) if lacks_ebic else ENTER)
            self._score_name = "aic" if has_likelihood else "deviance"
            if isinstance(tests := tests_for_a_search(design, model), WithinGroups):
                warn(FEW_GROUPS_WARNING.format(tests.n_units))
        criterion = self._criterion(self._score_name, model, space)
        return Rule(
            criterion,
            self.direction,
            self._limit(self.max_features, design.terms),
            on_status,
            thresholds,
            self._looks_ahead(self.criterion_) and not thresholds and self.direction == "both",
        )

    def _looks_ahead(self, criterion: str) -> bool:
        is_wide_default = (self.criterion, criterion) == ("auto", "ebic")
        return is_wide_default if self.look_ahead is None else self.look_ahead

    def _size_decisions(self, design: Design) -> dict[str, Any]:
        decided = super()._size_decisions(design)
        return decided | {"look_ahead": self._looks_ahead(decided["criterion"])}

    def _thresholds(self, usual: float = ENTER) -> tuple[float, float]:
        enter, leave = self.threshold_in, self.threshold_out
        check_number("threshold_in", enter, 0, 1, optional=True)
        check_number("threshold_out", leave, 0, 1, optional=True)
        if enter is None:
            enter = usual if leave is None else min(usual, leave)
        if leave is None:
            leave = max(LEAVE, enter)
        if enter > leave and self.direction == "both":
            raise ValueError(
                f"threshold_in={enter} is above threshold_out={leave}, so a term could enter and "
                "leave for ever. Lower threshold_in or raise threshold_out."
            )
        return enter, leave

    def _resolve_criterion(self, family: Family, width: int, n_rows: float) -> str:
        if self.criterion != "auto":
            return self.criterion
        has_threshold = self.threshold_in is not None or self.threshold_out is not None
        is_wide = has_many_columns(width, n_rows) and family.has_likelihood
        return "ebic" if is_wide and not has_threshold else "pvalue"

    def _start(self, table: Table, design: Design, model: Likelihood) -> Subset:
        terms = design.terms
        if self.start is None and self.direction == "backward":
            if design.width > 2 * model.n_rows:
                raise _saturated_error(model)
            return tuple(range(len(terms)))
        start = terms.find(table, self.start, "start")
        return terms.space.closed((*terms.space.forced, *start))

    def _check_start(self, walk: Walk, model: Likelihood) -> None:
        if self.direction == "forward" and walk.size > walk.max_size:
            raise ValueError("start= has more terms than max_features= allows. Shorten it.")
        if model.df > model.max_df and walk.size > len(walk.space.forced):
            raise _saturated_error(model)

    @property
    def _counted(self) -> str:
        return "events" if self.task_ == SURVIVAL else "rows"

    def _explanation(self) -> list[str | Grid]:
        rule = LABELS[self.criterion_]
        if self.criterion == "auto" and self.criterion_ == "ebic":
            rule += f", since there are more columns than half the {self._counted}"
        rows = [
            (number, step.action, step.feature, PValue(step.p_value), step.score)
            for number, step in enumerate(self.steps_, 1)
        ]
        way = "in both directions" if self.direction == "both" else self.direction
        return [
            f"Stepwise search {way} by {rule}. It stopped because {self.stop_reason_}.",
            Grid("Steps", ["step", "action", "feature", "p-value", LABELS[self._score_name]], rows),
            *self._model_explanation(),
        ]


def stepwise_selection(
    X: Any,
    y: Any,
    initial_list: Sequence[str | int] = (),
    threshold_in: float = ENTER,
    threshold_out: float = LEAVE,
    verbose: bool = True,
) -> list[str]:
    """Least-squares stepwise selection by p-value. Returns the names, and prints each move.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> stepwise_selection(X[["age", "bmi"]], y)
    Add  bmi                            with p-value 3.46601e-42
    ['bmi']
    """
    selector = StepwiseSelector(
        criterion="pvalue",
        threshold_in=threshold_in,
        threshold_out=threshold_out,
        start=initial_list,
        family="gaussian",
    ).fit(X, y)
    for step in selector.steps_ if verbose else ():
        print(
            f"{step.action.title():4} {printable(step.feature):30} with p-value {step.p_value:.6}"
        )
    return selector.selected_features_


def named_steps(path: Path, terms: Terms) -> list[Step]:
    return [
        Step(move.action, terms.names[move.term], move.p_value, move.score) for move in path.moves
    ]


def path_tiers(path: Path) -> list[Subset]:
    """Terms that were never out, then the added ones in order, then the dropped, last first."""
    added = {move.term for move in path.moves if move.action == "add"}
    dropped = [move.term for move in reversed(path.moves) if move.action == "drop"]
    stayed = tuple(term for term in path.subset if term not in added)
    return [stayed, *((term,) for term in (*path.subset, *dropped))]


def _saturated_error(model: Likelihood) -> ValueError:
    size = model.family.sample_size(model.totals)
    unit = "rows (samples)" if model.family.is_row_separable else "events"
    return ValueError(
        f"The starting model has a coefficient for each of the {size:,.0f} {unit}, "
        "so nothing can be tested. Use direction='both', or give a smaller start=."
    )
