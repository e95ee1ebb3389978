"""Minimum redundancy, maximum relevance."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log
from typing import Any, ClassVar, Self

import numpy as np

from shortlist._types import Array, ColumnSpec, OnStatus, silent
from shortlist.data.checks import check_choice, check_count, warn
from shortlist.data.design import TASKS, Design, all_constant_error
from shortlist.data.encoding import Encoding
from shortlist.data.table import needs_memory_error
from shortlist.data.target import one_value_error
from shortlist.data.terms import Ragged
from shortlist.display.progress import progress
from shortlist.display.summary import Grid
from shortlist.measures.correlation import Correlations, LinearMeasures
from shortlist.measures.dependence import dependence
from shortlist.measures.protocols import OverGroups, Redundancy
from shortlist.resampling.fitting import own_fit
from shortlist.resampling.seeds import as_seed
from shortlist.search.greedy import Greedy, GreedyMove, Scheme
from shortlist.selectors.abilities import Abilities, same_names
from shortlist.selectors.base import Selector, capped

_CORRELATION_QUOTIENT = Scheme(is_quotient=True, floor=0.001)

# Each variant's relevance, redundancy and scheme.
VARIANTS = {
    "MID": ("information", "information", Scheme()),
    "MIQ": ("information", "information", Scheme(is_quotient=True, offset=0.0001 * log(2))),
    "FCD": ("F", "correlation", Scheme()),
    "FCQ": ("F", "correlation", _CORRELATION_QUOTIENT),
    "RFCQ": ("forest", "correlation", _CORRELATION_QUOTIENT),
    "FRQ": ("F", "dependence", _CORRELATION_QUOTIENT),
    "RFRQ": ("forest", "dependence", _CORRELATION_QUOTIENT),
    "JMI": ("information", "conditional", Scheme(only_grows=False)),
    "CMIM": ("information", "conditional", Scheme(uses_worst=True)),
}


@dataclass(frozen=True)
class Pick:
    """One pick of `mRMR`. The first has no redundancy, and its score is its relevance."""

    feature: str
    relevance: float
    redundancy: float
    score: float


class mRMR(Selector):
    """Pick the most relevant feature, then each time the best against its redundancy.

    Parameters
    ----------
    score_func : {"JMI", "CMIM", "MID", "MIQ", "FCD", "FCQ", "RFCQ", "FRQ", "RFRQ"}
        Relevance is mutual information (MI), the F statistic (F) or a random forest's
        importance (RF). Redundancy is mutual information, absolute correlation (C) or the
        randomized dependence coefficient (R). They meet as a difference (D) or a quotient (Q).
        JMI and CMIM score what a feature adds to each chosen one, on average or at worst.
    k : int
        How many terms to choose, included ones counted.
    task : {"auto", "classification", "regression"}
    mi_estimator : {"bins", "knn"}
        Counts on quantile bins, or, for MID and MIQ, three nearest neighbours.
    random_state : int
        Seeds the forest, the random sines and the neighbours' tie-breaking.
    include, exclude, feature_groups, categorical, missing, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    relevance_ : ndarray
        For each column of X, its term's relevance; 0 where it was no candidate.
    steps_ : list of Pick
    task_ : str

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> mRMR("FCQ", k=3).fit(X, y).selected_features_
    ['flavanoids', 'color_intensity', 'proline']
    """

    command_options: ClassVar = same_names("k", "score_func")

    def __init__(
        self,
        score_func: str = "JMI",
        k: int = 10,
        *,
        task: str = "auto",
        mi_estimator: str = "bins",
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        random_state: Any = 0,
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.score_func = score_func
        self.k = k
        self.task = task
        self.mi_estimator = mi_estimator
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.random_state = random_state
        self.weight_kind = weight_kind
        self.verbose = verbose

    @own_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Pick `k` terms."""
        check_choice("score_func", self.score_func, VARIANTS)
        check_choice("task", self.task, TASKS)
        check_choice("mi_estimator", self.mi_estimator, ("bins", "knn"))
        check_count("k", self.k, 0)
        if self.mi_estimator == "knn" and self.score_func not in ("MID", "MIQ"):
            raise ValueError(
                "mi_estimator='knn' is for MID and MIQ. Set score_func to one of them."
            )
        with progress("mRMR", self.verbose) as on_status:
            design = self._design(self._read(X, y, on_status, sample_weight=sample_weight))
            terms, table = design.terms, design.source.head.table
            count = capped(self.k, terms, "k")
            picks, relevance = self.picks_on(design, count, on_status)
        if len(picks) < count == self.k:
            warn(f"k={self.k}, but only {len(picks)} candidates vary. They are all kept.")
        self.relevance_ = np.zeros(table.n_columns)
        self.relevance_[terms.sources.values] = relevance[terms.sources.owners]
        self.steps_ = [
            Pick(terms.names[pick.term], relevance.item(pick.term), pick.redundancy, pick.score)
            for pick in picks
        ]
        chosen = tuple(pick.term for pick in picks)
        self._store(table, terms, chosen, [(term,) for term in chosen])
        return self

    def picks_on(
        self, design: Design, count: int, on_status: OnStatus = silent
    ) -> tuple[list[GreedyMove], Array]:
        """So many picks, and each term's relevance."""
        relevance, varies, measure = self._measures(design)
        if not varies.any():
            raise all_constant_error()
        search = Greedy(relevance, measure, VARIANTS[self.score_func][2])
        if isinstance(measure, Correlations):
            measure.expect(search.prospects)
        return search.run(count, design.terms.space.forced, varies, on_status), relevance

    @property
    def abilities(self) -> Abilities:
        kinds = VARIANTS[self.score_func][:2] if self.score_func in list(VARIANTS) else ()
        is_lazy = (
            self.mi_estimator == "bins"
            and self.weight_kind != "counts"
            and not {"forest", "dependence"} & {*kinds}
        )
        return Abilities(
            lazy=is_lazy,
            sparse=True,
            gaps=self._takes_gaps,
            outcomes=False,
            curves="F" not in kinds,
            path="steps_",
        )

    @classmethod
    def for_command(cls, params: dict[str, Any], n_rows: int, n_columns: int) -> Selector:
        k = max(min(10, (n_columns + 1) // 2), len(params.get("include") or ()))
        return super().for_command({"k": k} | params, n_rows, n_columns)

    def _measures(self, design: Design) -> tuple[Array, Array, Redundancy]:
        """Each term's relevance and whether it varies, and the measure of redundancy."""
        relevance_kind, redundancy_kind, _ = VARIANTS[self.score_func]
        seed, encoding = as_seed(self.random_state), design.column_encoding
        if not design.in_memory and not self.abilities.lazy:
            raise needs_memory_error(f"mRMR by {self.score_func} with {self.mi_estimator}")
        if relevance_kind == "information":
            return self._information(design, encoding, redundancy_kind == "conditional", seed)
        linear = LinearMeasures(design, self.k)
        if not linear.target_varies:
            raise one_value_error(design.target.name)
        measure = (
            dependence(design, seed) if redundancy_kind == "dependence" else linear.correlations
        )
        if relevance_kind == "F":
            return linear.f_statistics, measure.varies, measure
        # This and Numba are imported late because they take long, and most variants need neither.
        from shortlist.measures.forest import forest_importances

        return forest_importances(design, encoding, seed), measure.varies, measure

    def _information(
        self, design: Design, encoding: Encoding, conditional: bool, seed: int
    ) -> tuple[Array, Array, Redundancy]:
        from shortlist.measures.information import Information
        from shortlist.measures.neighbours import Neighbours

        measure = (
            Neighbours(design, encoding, seed)
            if self.mi_estimator == "knn"
            else Information.of(design, encoding, conditional)
        )
        if not measure.varies[-1]:
            raise one_value_error(design.target.name)
        members = Ragged.spans(design.terms.sources.widths)
        if members.is_flat:
            return measure.relevance, measure.varies[:-1], measure
        relevance = np.maximum.reduceat(measure.relevance, members.starts[:-1])
        return relevance, members.sums(measure.varies[:-1]) > 0, OverGroups(measure, members)

    def _explanation(self) -> list[str | Grid]:
        rows = [(number, *vars(pick).values()) for number, pick in enumerate(self.steps_, 1)]
        return [
            f"mRMR by {self.score_func}, for {self.task_}.",
            Grid("Picks", ["pick", "feature", "relevance", "redundancy", "score"], rows),
        ]
