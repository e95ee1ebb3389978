"""One round of Boruta: importances of the columns beside shuffled copies of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.models.term_tests import FEW_GROUPS
from shortlist.trees.booster import Booster
from shortlist.trees.evidence import effective_count
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

MOST_ROWS, LEAST_SHADOWS = 20_000, 50
# Each column is offered to about so many trees, of which there are at most so many.
OFFERS, MOST_TREES = 3, 150
# On fewer rows than this, each of many look-alikes needs more turns to show that it is no luck.
FEW_ROWS, MOST_OFFERS = 1000, 15
COLUMNS_A_TREE = 3.0
# All trees together take only so many full steps, so copies of a column all have their turn.
TOTAL_RATE = 2.0
# Columns dominate while they leave over so many times the variance that the best fit does.
DOMINANT, ROUNDS_ON_DOMINANT = 12, 12


@dataclass(frozen=True)
class Shadows:
    problem: Problem
    pairs: Sequence[Pair]
    dominant: Array
    """Variables whose effects are so large that others show only once those are fitted."""
    luck: Array
    offers: float

    @classmethod
    def of(cls, problem: Problem, entered: Booster) -> Self:
        credits = entered.credits()
        order = np.argsort(-credits, kind="stable")[: len(entered.variables)]
        left = 1 - (credits[order].cumsum() - credits[order]) / (credits.sum() + 1e-300)
        explained = Booster(problem, problem.rows, [0]).variance() / entered.variance()
        dominant = (
            order[left * explained > DOMINANT]
            if not entered.loss.spread_follows_mean
            else order[:0]
        )
        # More turns also steady the luckiest noise, so they wait for a sign of some effect.
        offers = OFFERS * max(FEW_ROWS / problem.n_rows, 1) if len(order) else OFFERS
        luck = _design_effects(problem)
        return cls(problem, entered.pairs, dominant, luck, min(offers, MOST_OFFERS))

    def play(self, terms: Array, seed: Sequence[int]) -> tuple[Array, float]:
        """These terms' importances, and the best shadow's.

        Every candidate has a shadow in every round. Were the rejected ones to take theirs along,
        the luckiest of many noise columns would be left to face only a few.
        """
        problem, bins, rng = self.problem, self.problem.bins, np.random.default_rng(seed)
        rows, real = problem.enough(problem.rows, MOST_ROWS, rng), bins.members.select(terms)
        every = np.flatnonzero(bins.varies)
        n_copies = ceil(LEAST_SHADOWS / len(np.unique(owners := bins.members.owners[every])))
        parts = [
            (real.values, rows),
            *((every, problem.shuffled(rows, rng)) for _ in range(n_copies)),
        ]
        both = replace(problem, bins=bins.assembled(parts), block=problem.block.take(rows))
        credits = self._credits(both, real.values, seed)
        credits /= self.luck[np.concatenate([own for own, _ in parts])]
        own, shadows = np.split(credits, [len(real.values)])
        return real.sums(own), max(
            np.bincount(owners, s).max() for s in shadows.reshape(n_copies, -1)
        )

    def _credits(self, both: Problem, real: Array, seed: Sequence[int]) -> Array:
        """In units of the variance that was left when they were earned."""
        booster, width = Booster(both, both.rows, seed), len(both.bins.kinds)
        places = {variable: place for place, variable in enumerate(real.tolist())}
        pairs = [p.renumbered(places) for p in self.pairs if places.keys() >= set(p.variables)]
        booster.add(np.arange(width), pairs)
        share = min(max(COLUMNS_A_TREE / sqrt(width), self.offers / MOST_TREES), 0.5)
        n_trees = ceil(self.offers * booster.effort / share)

        def forest() -> Array:
            before, variance = booster.credits(), booster.variance()
            booster.boost(n_trees, TOTAL_RATE / n_trees, share)
            return (booster.credits() - before) / variance

        credits = forest()
        if len(dominant := np.flatnonzero(np.isin(real, self.dominant))):
            booster.boost(ROUNDS_ON_DOMINANT, 0.5, among=dominant)
            credits += forest()
        return credits


def _design_effects(problem: Problem) -> Array:
    """How many times the usual luck each variable has, where it and the target go by clusters.

    Without this, the shadow of a column that describes clusters would outshine real effects.
    """
    if (clusters := problem.clusters) is None or not (
        size := problem.n_rows / (clusters.max() + 1) - 1
    ):
        return np.ones(len(problem.bins.kinds))
    counts = np.bincount(clusters)

    def likeness(values: Array) -> float:
        """The intraclass correlation."""
        centred = values - values.mean(dtype=np.float64)
        between = (np.bincount(clusters, centred) ** 2 / counts).sum() / (
            centred @ centred + 1e-300
        )
        return float(np.clip((between * (size + 1) - 1) / size, 0, 1))

    loss = problem.loss(problem.rows)
    own = np.array([likeness(codes) for codes in problem.bins.codes])
    effects = 1 + size * own * max(map(likeness, loss.derivatives(loss.first_raw())[0]))
    # Too few clusters cannot vouch for a column that is constant within them.
    return np.where((own > 0.99) & (effective_count(counts) < FEW_GROUPS - 0.5), np.inf, effects)
