"""Tests by held-out loss, for picks that act only through curves or pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from shortlist._types import Array, Fold
from shortlist.kernels.threads import in_order, serial_blas
from shortlist.trees.entry import fit_finding_pairs
from shortlist.trees.problem import Problem

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 10_000, 30_000


def held_out_p_values(
    problem: Problem, tested: Sequence[int], halves: Sequence[tuple[Fold, Sequence[int]]],
    groupings: Sequence[Array], seed: int,
) -> Array:  # fmt: skip
    """For each tested term, whether trees lose on the other half when it is swapped for noise.

    `halves` has each split with the terms that its first half chose. The result is twice the
    median of the splits' p-values, each multiplied by the number of terms chosen.
    """

    def on_half(number: int) -> Array:
        return _rises(problem, tested, *halves[number], groupings, [seed, number])

    with serial_blas():
        rises, errors, df = np.array([*in_order(on_half, range(len(halves)))]).transpose(2, 0, 1)
    is_chosen = errors > 0
    count = np.maximum(is_chosen.sum(axis=0), 2)
    # Two fits also differ by the luck of their trees, which only shows from split to split.
    spread = np.sqrt(
        (((rises - rises.sum(axis=0) / count) * is_chosen) ** 2).sum(axis=0) / (count - 1)
    )
    p_values = np.where(
        is_chosen, stdtr(np.maximum(df, 1), -rises / (np.maximum(errors, spread) + 1e-300)), 1
    )
    sizes = np.array([max(len(chosen), 1) for _, chosen in halves])
    return np.minimum(2 * np.median(p_values * sizes[:, None], axis=0), 1)


def _rises(
    problem: Problem, tested: Sequence[int], fold: Fold, chosen: Sequence[int],
    groupings: Sequence[Array], seed: Sequence[int],
) -> Array:  # fmt: skip
    """For each tested term: the rise in the mean loss, its standard error, and the error's df."""
    rng, results = np.random.default_rng(seed), np.zeros((len(tested), 3))
    if not set(tested) & set(chosen):
        return results
    train = problem.enough(fold[0], MOST_TRAINING_ROWS, rng)
    test = problem.enough(fold[1], MOST_TEST_ROWS, rng)
    members, shuffled = (
        problem.bins.members,
        [problem.shuffled(rows, rng) for rows in (train, test)],
    )

    def losses(swapped: int | None) -> Array:
        first, second = (
            replace(
                problem,
                bins=problem.bins.assembled(
                    [(members[t], other if t == swapped else rows) for t in chosen]
                ),
                block=problem.block.take(rows),
                clusters=None if problem.clusters is None else problem.clusters[rows],
            )
            for rows, other in zip((train, test), shuffled, strict=True)
        )
        trees = fit_finding_pairs(first, np.arange(len(first.bins.kinds)), seed)
        return trees.row_losses(second, second.rows) / len(test)

    whole = losses(None)
    for place, term in enumerate(tested):
        if term in chosen:
            gaps = losses(term) - whole
            units = [np.unique(g[test], return_inverse=True)[1] for g in groupings]
            sums = [np.bincount(each, gaps - gaps.mean()) for each in units] or [gaps - gaps.mean()]
            variance, df = max((s @ s * len(s) / max(len(s) - 1, 1), len(s) - 1) for s in sums)
            results[place] = gaps.sum(), np.sqrt(variance), df
    return results
