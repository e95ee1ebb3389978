"""The few columns that boosted trees need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from shortlist._types import Array, ColumnSpec, OnStatus, Subset
from shortlist.data.checks import check_count, warn
from shortlist.data.design import Design
from shortlist.display.summary import Grid
from shortlist.resampling.folds import folds_for_trees
from shortlist.search.pruning import Rung
from shortlist.selectors.abilities import Plot, same_names
from shortlist.selectors.base import capped
from shortlist.selectors.tree_based import TreeBased
from shortlist.selectors.wrapper import SCORE_CAVEAT

if TYPE_CHECKING:
    from shortlist.trees.pairs import Pair
    from shortlist.trees.problem import Problem

# Of the columns that never entered, so many are ranked by how near they came.
MOST_RANKED = 1000


@dataclass(frozen=True)
class Size:
    """One subset that was cross-validated."""

    size: int
    loss: float
    error: float
    """The standard error of its difference from the least loss."""
    features: list[str]


class TreeSelector(TreeBased):
    """Boost trees that let a column in only if it beats chance, then prune by held-out loss.

    It sees curves, pairs and categories of many levels, and takes gaps as they are.

    Parameters
    ----------
    k : int, optional
        How many terms to keep. By default the fewest whose cross-validated loss is within half a
        paired standard error of the best, which may be none.
    cv : int, splitter or list of splits, optional
        Folds for the pruning. By default more for a small table, and fewer for a large one.
    random_state : int
    family, power
        The loss, as in `StepwiseSelector`.
    missing : {"keep", "raise", "drop", "indicator"}
        "keep" lets each split send the gaps to either side, and refuses one in the target.
        "indicator" does the same, but drops the rows that lack a target.
    include, exclude, feature_groups, categorical, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    importances_ : dict
        For each pick, its share of the loss that the trees save.
    steps_ : list of Size
        From the largest.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, 50, noise=1, random_state=0)
    >>> sorted(TreeSelector().fit(X, y).selected_features_)
    ['x0', 'x1', 'x2', 'x3', 'x4']
    """

    command_options: ClassVar = same_names("k", "cv")
    _path, _score_name = "steps_", "Cross-validated loss"

    def __init__(
        self,
        k: int | None = None,
        *,
        cv: Any = None,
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
        self.k = k
        self.cv = cv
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
        caption = "The band is one standard error of the difference from the best."
        by_size = [Plot("ScoreBySizeDisplay", "Loss by size", caption)] * (len(self.steps_) > 1)
        return by_size + super().plots()

    def _check_parameters(self) -> None:
        check_count("k", self.k, 0, optional=True)

    def _choose(
        self, design: Design, problem: "Problem", seed: int, on_status: OnStatus
    ) -> tuple[Subset, list[Sequence[int] | Array], Sequence["Pair"]]:
        from shortlist.search.by_trees import select_by_trees

        size = None if self.k is None else capped(self.k, design.terms, "k")
        folds = folds_for_trees(self.cv, design.sample, design.target.classes is not None, seed)
        found = select_by_trees(problem, folds, design.terms.space.forced, size, seed, on_status)
        chosen = tuple(found.kept.subset.tolist())
        if size is not None and len(chosen) < size == self.k:
            warn(f"k={self.k}, but only {len(chosen)} candidates vary. They are all kept.")
        self._note_rungs(design, found.kept, found.rungs)
        return chosen, [(t,) for t in [*found.order, *found.outside[:MOST_RANKED]]], found.pairs

    def _note_rungs(self, design: Design, kept: Rung, rungs: list[Rung]) -> None:
        best, named = min(rungs, key=lambda rung: rung.losses.sum()), design.terms.named
        self.steps_ = [
            Size(
                len(rung.subset), float(rung.losses.sum()), rung.excess(best)[1], named(rung.subset)
            )
            for rung in rungs
        ]
        shares = kept.importances / (kept.importances.sum() or 1)
        self.importances_ = dict(zip(named(kept.subset), shares.tolist(), strict=True))

    def _explanation(self) -> list[str | Grid]:
        if not self.steps_[0].size and self.k is None:
            return [f"Boosted trees, for {self.task_}. No column or pair showed more than chance."]
        rule = "the smallest size within half a standard error of the best"
        return [
            f"Boosted trees, for {self.task_}. They took in {self.steps_[0].size} of the "
            f"candidates, which were pruned to {rule if self.k is None else f'k={self.k}'}.",
            Grid(
                "Picks",
                ["feature", "importance"],
                [(n, round(v, 4)) for n, v in self.importances_.items()],
            ),
            self._pairs_grid(),
            Grid(
                "Cross-validated loss",
                ["size", "loss", "standard error"],
                [(step.size, step.loss, float(f"{step.error:.2g}")) for step in self.steps_],
            ),
            SCORE_CAVEAT,
        ]
