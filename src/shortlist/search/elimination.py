"""Recursive elimination: drop the least important terms, weigh the rest again, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shortlist._types import Array, OnStatus, silent
from shortlist.data.terms import Space

ImportanceGetter = Callable[[Array, int], Array]
"""The importance of each of these terms, given how many are about to leave."""


@dataclass(frozen=True)
class Elimination:
    rounds: list[tuple[Array, Array]]
    """The terms that left in each round, with their importances."""
    kept: Array

    @property
    def sizes(self) -> Array:
        """Of each subset that was fitted, the smallest first."""
        return np.cumsum([len(self.kept), *(len(terms) for terms, _ in reversed(self.rounds))])

    @property
    def subsets(self) -> list[Array]:
        """Those of `sizes`."""
        subsets = [self.kept]
        for terms, _ in reversed(self.rounds):
            subsets.append(np.sort(np.concatenate([subsets[-1], terms])))
        return subsets

    def rankings(self, n_terms: int) -> Array:
        """scikit-learn's ranking at each of `sizes`. A term that never took part has 0."""
        final = np.zeros(n_terms, dtype=int)
        for rank, terms in enumerate(
            [self.kept, *(terms for terms, _ in reversed(self.rounds))], 1
        ):
            final[terms] = rank
        return np.maximum(final - np.arange(len(self.rounds) + 1)[:, None], final > 0)


def eliminate(
    importances_of: ImportanceGetter,
    space: Space,
    size: int,
    step: int,
    on_status: OnStatus = silent,
) -> Elimination:
    """Of equally important terms the earlier leaves first, as in scikit-learn."""
    terms, rounds = space.everything, []
    is_free = np.ones(space.size, dtype=bool)
    is_free[list(space.forced)] = False
    while len(terms) > size:
        count = min(step, len(terms) - size)
        importances = importances_of(terms, count)
        order = importances.argsort(kind="stable")
        leaving = order[is_free[terms[order]]][:count]
        rounds.append((terms[leaving], importances[leaving]))
        stays = np.ones(len(terms), dtype=bool)
        stays[leaving] = False
        terms = terms[stays]
        on_status(f"{len(terms)} left")
    return Elimination(rounds, terms)
