"""One round of Boruta: importances of the columns beside shuffled copies of them."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, sqrt

import numpy as np

from shortlist._types import Array
from shortlist.trees.booster import Booster
from shortlist.trees.evidence import LEAST_CLUSTERS
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

MOST_ROWS, LEAST_SHADOWS = 20_000, 50
# Each column is offered to about so many trees, of which there are at most so many.
OFFERS, MOST_TREES = 3, 150
COLUMNS_A_TREE = 3.0
# All trees together take only so many full steps, so copies of a column all have their turn.
TOTAL_RATE = 2.0


def against_shadows(
    problem: Problem, terms: Array, pairs: Sequence[Pair], luck: Array, seed: Sequence[int]
) -> tuple[Array, float]:
    """These terms' importances, and the best shadow's, each divided by its variable's `luck`.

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
    credits = booster.credits() / len(rows) / luck[np.concatenate([own for own, _ in parts])]
    owners = bins.members.owners[every]
    shadows = credits[len(places) :].reshape(n_copies, -1)
    return real.sums(credits[: len(places)]), max(np.bincount(owners, s).max() for s in shadows)


def design_effects(problem: Problem) -> Array:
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
    return np.where((own > 0.99) & (len(counts) < LEAST_CLUSTERS), np.inf, effects)
