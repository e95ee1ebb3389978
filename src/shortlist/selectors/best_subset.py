"""Exact best-subset selection."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf, log
from typing import Any, ClassVar, Self

from shortlist._types import ColumnSpec, OnStatus, Subset
from shortlist.data.checks import check_choice, check_count, check_number, warn
from shortlist.data.design import Design
from shortlist.data.outcomes import target_parts
from shortlist.display.progress import progress
from shortlist.display.summary import Grid
from shortlist.families import Family
from shortlist.models.protocols import Likelihood, after
from shortlist.resampling.fitting import own_fit
from shortlist.search.criteria import LABELS, Criterion
from shortlist.search.leaderboard import Leaderboard
from shortlist.search.rules import Rule
from shortlist.search.shapes import with_offers
from shortlist.search.stepwise import Path, Walk, by_criterion, to_size
from shortlist.selectors.abilities import Plot, same_names
from shortlist.selectors.base import capped
from shortlist.selectors.model_based import ModelSelector, has_many_columns


@dataclass(frozen=True)
class ScoredSubset:
    """One of the best subsets. For least squares the deviance is the residual sum of squares."""

    features: list[str]
    deviance: float
    score: float


class BestSubsetSelector(ModelSelector):
    """Find the subset that is best by a criterion, and prove it, by branch and bound.

    Parameters
    ----------
    criterion : {"auto", "bic", "aic", "aicc", "ebic", "adj_r2", "cp", "pvalue"}
        "auto" is "bic", or "ebic" where there are more encoded columns than half the rows.
        "pvalue" is only for Tweedie, and its default: each coefficient must lower the scaled
        deviance by as much as a p-value of 0.01 takes.
    min_features, max_features : int, optional
        Limits on the number of terms, included ones counted. With more columns than half the
        rows, `max_features` defaults to n / (2 ln p), or to stepwise's size by EBIC if larger.
    n_best : int
        How many subsets to list.
    all_sizes : bool
        List the `n_best` of each size. This takes longer.
    time_limit : float or None
        Seconds after which the search stops with the best found so far, and warns.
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
    include, exclude, feature_groups, categorical, missing, positive_class, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    subsets_ : list of ScoredSubset
        Best first; with `all_sizes`, by size and then best first.
    optimal_ : bool
        Whether the result is proven.
    gap_ : float
        By how much an unseen subset might beat the chosen one, in the criterion's units.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> BestSubsetSelector().fit(X, y).selected_features_
    ['sex', 'bmi', 'bp', 's3', 's5']
    """

    command_options: ClassVar = same_names(
        "criterion",
        "max_features",
        "formula",
        "curves",
        "interactions",
        "min_features",
        "n_best",
        "all_sizes",
        "time_limit",
    )
    _path = "subsets_"

    def __init__(
        self,
        criterion: str = "auto",
        *,
        min_features: int = 0,
        max_features: int | None = None,
        n_best: int = 1,
        all_sizes: bool = False,
        time_limit: float | None = 60,
        family: str = "auto",
        power: float | None = None,
        formula: str | None = None,
        curves: bool = False,
        interactions: bool = False,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        positive_class: Any = None,
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.criterion = criterion
        self.min_features = min_features
        self.max_features = max_features
        self.n_best = n_best
        self.all_sizes = all_sizes
        self.time_limit = time_limit
        self.family = family
        self.power = power
        self.formula = formula
        self.curves = curves
        self.interactions = interactions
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
        # Imported here so that only a search loads Numba.
        from shortlist.search.branch_and_bound import best_subsets

        check_choice(
            "criterion",
            self.criterion,
            ("auto", "bic", "aic", "aicc", "ebic", "adj_r2", "cp", "pvalue"),
        )
        check_count("min_features", self.min_features, 0, optional=True)
        check_count("max_features", self.max_features, 0, optional=True)
        check_count("n_best", self.n_best, 1)
        check_number("time_limit", self.time_limit, 0, inf, optional=True)
        by_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
        by_row |= target_parts(event, entry, strata, trials)
        with progress("Best subset", self.verbose) as on_status:
            source = self._read(X, y, on_status, **by_row)
            design, table = self._design(source), source.head.table
            model = self._build_model(design)
            offers, space = self._offers(design)
            self._score_name = "deviance" if self.criterion_ == "pvalue" else self.criterion_
            criterion = self._criterion(self._score_name, model, space)
            if self.criterion_ == "cp":
                criterion = replace(criterion, full_variance=_full_variance(model))
            seeds = []
            if self.offers_shapes:
                rule = Rule(
                    criterion, "both", self._limit(self.max_features, design.terms), on_status
                )
                design, model, path = with_offers(rule, offers, design, model, space.forced)
                criterion = replace(
                    criterion, model=model, space=design.terms.space, n_counted=space.size
                )
                seeds.append(path.subset)
            terms = design.terms
            sizes, more = self._sizes_and_seeds(design, criterion, on_status)
            seeds += more
            board = Leaderboard(criterion, sizes, self.n_best, self.all_sizes)
            time_limit = inf if self.time_limit is None else self.time_limit
            outcome = best_subsets(model, board, seeds, time_limit, on_status)
            best = min(outcome.entries)
            self._store_model(table, design, model, best.subset)
        self.subsets_ = [
            ScoredSubset(terms.named(entry.subset), entry.deviance, criterion.shown(entry.value))
            for entry in outcome.entries
        ]
        self.optimal_, self.gap_ = outcome.gap is None, outcome.gap or 0.0
        self._timed_out = not self.optimal_
        if model.n_unconverged:
            self.optimal_, self.gap_ = False, inf
        if self._timed_out:
            warn(self._proof() + " Raise time_limit=, or lower max_features=.")
        self._store(table, terms, best.subset, [best.subset])
        return self

    def plots(self) -> list[Plot]:
        own = Plot("SubsetMapDisplay", "The best subsets", "One subset a column, the best first.")
        return [*super().plots(), *[own] * (len(self.subsets_) > 1)]

    def _resolve_criterion(self, family: Family, width: int, n_rows: float) -> str:
        if self.criterion == "pvalue" and family.has_likelihood:
            raise ValueError("Best subset takes criterion='pvalue' only for Tweedie. Use 'bic'.")
        if self.criterion != "auto" or not family.has_likelihood:
            return self.criterion if family.has_likelihood else "pvalue"
        return "ebic" if has_many_columns(width, n_rows) else "bic"

    def _sizes_and_seeds(
        self, design: Design, criterion: Criterion, on_status: OnStatus
    ) -> tuple[range, list[Subset]]:
        """The sizes to search, and the subsets on stepwise's way as the first incumbents."""
        terms, model, space = design.terms, criterion.model, design.terms.space
        least = capped(max(self.min_features or 0, len(space.forced)), terms, "min_features")
        most = stepwise_most = len(terms)
        if self.max_features is not None:
            most = stepwise_most = min(self._limit(self.max_features, terms), most)
            if least > most:
                raise ValueError(f"min_features={least} is above max_features={most}. Swap them.")
        elif has_many_columns(design.width, self._size(model)):
            supported = int(self._size(model) / (2 * log(max(design.width, 2))))
            most = min(len(terms), max(least, len(space.forced) + max(supported, 1)))
            stepwise_most = len(terms) if self.criterion_ == "ebic" else most

        def walk(limit: int) -> Walk:
            return Walk(model, space, criterion, space.forced, limit, on_status=on_status)

        stepwise = by_criterion(walk(stepwise_most), "both", "")
        most, seeds = max(most, len(stepwise.subset)), [stepwise.subset]
        if self.all_sizes or len(stepwise.subset) < least:
            forward = to_size(walk(most), "forward", most if self.all_sizes else least, False)
            seeds += _visited(forward)
            if len(forward.subset) < least:
                warn(f"min_features={least}, but only {len(forward.subset)} terms add anything.")
                least = len(forward.subset)
        return range(least, most + 1), seeds

    def _proof(self) -> str:
        if self.optimal_:
            among = " of the candidates and the curves and pairs that stepwise took"
            return f"The result is proven to be the best{among * self.offers_shapes}."
        if not self._timed_out:
            return "The result is not proven, since some fits did not converge."
        return (
            f"The time limit of {self.time_limit:.3g} s ended the search before a proof: an unseen "
            f"subset might be better by up to {self.gap_:.3g} in {LABELS[self._score_name]}."
        )

    def _explanation(self) -> list[str | Grid]:
        label = LABELS[self._score_name]
        rows = [
            (len(s.features), s.score, s.deviance, ", ".join(s.features)) for s in self.subsets_
        ]
        return [
            f"Best subset by {label}. {self._proof()}",
            Grid(
                "Best subsets",
                ["size", label, "deviance", "features"],
                rows[:40] if len(rows) > 1 else [],
            ),
            *self._model_explanation(),
        ]


def _full_variance(model: Likelihood) -> float:
    model.move_to(tuple(range(len(model.layout))))
    if model.df > model.max_df:
        raise ValueError("criterion='cp' needs more rows than coefficients. Use 'ebic'.")
    return model.dispersion


def _visited(path: Path) -> list[Subset]:
    subsets = [path.start]
    for move in path.moves:
        subsets.append(after(subsets[-1], move.action, move.term))
    return subsets
