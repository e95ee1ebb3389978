"""Let columns in through the trees' gate, then prune them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shortlist._types import Array, Fold, OnStatus, Subset, silent
from shortlist.search.pruning import Rung, prune
from shortlist.trees.entry import enter
from shortlist.trees.judge import Judge
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem


@dataclass(frozen=True)
class Pruned:
    kept: Rung
    rungs: list[Rung]
    """From the largest."""
    outside: Array
    """The other terms that vary, from the one that came nearest to entering."""
    pairs: Sequence[Pair]

    @property
    def order(self) -> list[int]:
        """The terms that entered: those that are kept, and then the last to leave."""
        larger = (rung for rung in self.rungs[::-1] if len(rung.subset) >= len(self.kept.subset))
        return list(dict.fromkeys(term for rung in larger for term in rung.subset.tolist()))


def select_by_trees(
    problem: Problem, folds: Sequence[Fold], forced: Subset, size: int | None, seed: int,
    on_status: OnStatus = silent,
) -> Pruned:  # fmt: skip
    """Where fewer than `size` enter, those that came nearest make up the number."""
    members = problem.bins.members
    entered = enter(problem, members.gather(forced), [seed], on_status)
    start, pairs = np.unique(members.owners[entered.booster.variables]), entered.booster.pairs
    promise = np.maximum.reduceat(entered.promise, members.starts[:-1])
    outside = np.setdiff1d(np.flatnonzero(promise > -np.inf), start)
    added, outside = np.split(
        outside[np.argsort(-promise[outside], kind="stable")], [max((size or 0) - len(start), 0)]
    )
    judge = Judge(problem, folds, pairs, seed)
    return Pruned(*prune(judge, np.append(start, added), forced, size, on_status), outside, pairs)
