"""One round of Boruta: importances of the columns beside shuffled copies of them."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, sqrt

import numpy as np

from shortlist._types import Array
from shortlist.trees.booster import Booster
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

MOST_ROWS, LEAST_SHADOWS = 20_000, 50
# Each column is offered to about so many trees, of which there are at most so many.
OFFERS, MOST_TREES = 3, 150
COLUMNS_A_TREE = 3.0
# All trees together take only so many full steps, so copies of a column all have their turn.
TOTAL_RATE = 2.0


def against_shadows(
    problem: Problem, terms: Array, pairs: Sequence[Pair], seed: Sequence[int]
) -> tuple[Array, float]:
    """These terms' importances, and the best shadow's.

    Every candidate has a shadow in every round. Were the rejected ones to take theirs along, the
    luckiest of many noise columns would be left to face only a few.
    """
    rng, bins = np.random.default_rng(seed), problem.bins
    rows = problem.enough(problem.rows, MOST_ROWS, rng)
    n_copies = ceil(LEAST_SHADOWS / len(bins.members))
    real = bins.members.select(terms)
    every = np.flatnonzero(bins.varies)
    parts = [(real.values, rows)] + [(every, problem.shuffled(rows, rng)) for _ in range(n_copies)]
    own = replace(problem, bins=bins.assembled(parts), block=problem.block.take(rows))
    width = len(own.bins.kinds)
    booster, places = (
        Booster(own, own.rows, seed),
        {v: i for i, v in enumerate(real.values.tolist())},
    )
    booster.add(
        np.arange(width),
        [pair.renumbered(places) for pair in pairs if places.keys() >= set(pair.variables)],
    )
    share = min(max(COLUMNS_A_TREE / sqrt(width), OFFERS / MOST_TREES), 0.5)
    n_trees = ceil(OFFERS * booster.effort / share)
    booster.boost(n_trees, TOTAL_RATE / n_trees, share)
    credits = booster.credits() / len(rows)
    owners = bins.members.owners[every]
    shadows = credits[len(places) :].reshape(n_copies, -1)
    return real.sums(credits[: len(places)]), max(np.bincount(owners, s).max() for s in shadows)
