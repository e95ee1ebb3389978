"""Every relevant column, by a contest with shuffled copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from shortlist._types import Array, ColumnSpec, OnStatus, Subset
from shortlist.data.checks import check_count, check_number
from shortlist.data.design import Design
from shortlist.display.summary import Grid, counted, in_words
from shortlist.search.boruta import CONFIRMED, REJECTED, TENTATIVE, contest
from shortlist.selectors.abilities import Plot
from shortlist.selectors.tree_based import TreeBased

if TYPE_CHECKING:
    from shortlist.trees.pairs import Pair
    from shortlist.trees.problem import Problem

WORDS = {CONFIRMED: "confirmed", TENTATIVE: "tentative", REJECTED: "rejected"}
MOST_LISTED = 50


@dataclass(frozen=True)
class Round:
    """The best shadow's importance in one round, and how many terms stood where after it."""

    round: int
    best_shadow: float
    confirmed: int
    tentative: int
    rejected: int


class Boruta(TreeBased):
    """Keep every column that tells something of the target, even if another tells the same.

    In each round trees are grown on the columns and on shuffled copies, the shadows. A column
    scores a hit if it is more important than the best shadow. It is confirmed with significantly
    more hits than half of the rounds, and rejected with significantly fewer.

    Parameters
    ----------
    alpha : float
        The level of those tests, which is divided by the number of candidates.
    max_iter : int
        The most rounds. What is undecided after them is tentative, and is not kept.
    random_state, family, power, missing
        As in `TreeSelector`.
    include, exclude, feature_groups, categorical, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    decisions_ : dict
        For each candidate, "confirmed", "tentative" or "rejected".
    hits_ : dict
        For each candidate, the rounds in which it beat the best shadow.
    history_ : list of Round
    importance_history_ : ndarray
        Rounds by candidates, in the order of `decisions_`. It is NaN once one is rejected.
    n_iter_ : int

    References
    ----------
    Kursa and Rudnicki (2010), "Feature Selection with the Boruta Package", Journal of Statistical
    Software 36(11).

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, 20, noise=1, random_state=0)
    >>> X[:, 5] = X[:, 3] + X[:, 5] / 10
    >>> sorted(Boruta().fit(X, y).selected_features_)
    ['x0', 'x1', 'x2', 'x3', 'x4', 'x5']
    """

    command_options: ClassVar[dict[str, str]] = {}
    _path = "history_"

    def __init__(
        self,
        *,
        alpha: float = 0.01,
        max_iter: int = 100,
        random_state: Any = 0,
        family: str = "auto",
        power: float | None = None,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "keep",
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.max_iter = max_iter
        self.random_state = random_state
        self.family = family
        self.power = power
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.weight_kind = weight_kind
        self.verbose = verbose

    def plots(self) -> list[Plot]:
        caption = "Each bar is the middle half of the rounds. A hit is to beat the best shadow."
        return [Plot("BorutaDisplay", "Importance against the shadows", caption), *super().plots()]

    def _check_parameters(self) -> None:
        check_number("alpha", self.alpha, 1e-12, 0.5)
        check_count("max_iter", self.max_iter, 1)

    def _choose(
        self, design: Design, problem: "Problem", seed: int, on_status: OnStatus
    ) -> tuple[Subset, list[Sequence[int] | Array], Sequence["Pair"]]:
        from shortlist.trees.entry import enter
        from shortlist.trees.shadows import Shadows

        terms, bins = design.terms, problem.bins
        varies, forced = bins.members.sums(bins.varies) > 0, terms.space.forced
        if self.max_iter < (least := int(np.log2(varies.sum() / self.alpha)) + 1):
            raise ValueError(
                f"max_iter={self.max_iter} is too few rounds to decide anything among "
                f"{counted(varies.sum(), 'candidate')}. Give at least {least}."
            )
        shadows = Shadows.of(
            problem, enter(problem, bins.members.gather(forced), [seed], on_status).booster
        )
        result = contest(
            lambda own, number: shadows.play(own, (seed, number)), varies, forced, self.alpha,
            self.max_iter, on_status,
        )  # fmt: skip
        decisions, self.n_iter_ = result.decisions[-1], len(result.decisions)
        self.decisions_ = dict(zip(terms.names, map(WORDS.__getitem__, decisions), strict=True))
        self.hits_ = dict(zip(terms.names, result.hits.tolist(), strict=True))
        self.importance_history_ = result.importances
        self.history_ = [
            Round(i + 1, float(best), *(int((own == kind).sum()) for kind in WORDS))
            for i, (best, own) in enumerate(zip(result.best_shadows, result.decisions, strict=True))
        ]
        order = np.lexsort((-np.nansum(result.importances, axis=0), -decisions))
        ranked = order[(decisions[order] != REJECTED) | (result.hits[order] > 0)]
        return (
            tuple(order[decisions[order] == CONFIRMED].tolist()),
            [(t,) for t in ranked],
            shadows.pairs,
        )

    def _explanation(self) -> list[str | Grid]:
        last, forced = self.history_[-1], self.forced_features()
        undecided = [name for name, word in self.decisions_.items() if word == "tentative"]
        rows = [
            (name, "forced" if name in forced else self.decisions_[name], self.hits_[name])
            for name in [*self.selected_features_, *undecided][:MOST_LISTED]
        ]
        return [
            f"Boruta, for {self.task_}. After {counted(last.round, 'round')}, {last.confirmed} "
            f"confirmed, {last.tentative} tentative and {last.rejected} rejected.",
            f"Tentative, and not kept: {in_words(undecided)}." * bool(undecided),
            Grid("Against the best shadow", ["feature", "decision", "hits"], rows),
            self._pairs_grid(),
        ]
