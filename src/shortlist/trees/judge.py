"""Cross-validated loss of boosted trees, row by row."""

from collections.abc import Sequence

import numpy as np

from shortlist._types import Array, Fold
from shortlist.kernels.threads import in_order
from shortlist.trees.booster import fit_trees
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

MOST_TRAINING_ROWS, MOST_TEST_ROWS = 60_000, 100_000


class Judge:
    """Every subset meets the same rows and the same random numbers."""

    def __init__(
        self, problem: Problem, folds: Sequence[Fold], pairs: Sequence[Pair], seed: int
    ) -> None:
        rng = np.random.default_rng(seed)
        self.problem, self.pairs, self.seed = problem, pairs, seed
        self.folds = [
            (
                problem.enough(train, MOST_TRAINING_ROWS, rng),
                problem.enough(test, MOST_TEST_ROWS, rng),
            )
            for train, test in folds
        ]
        tested = np.concatenate([test for _, test in self.folds])
        units = tested if problem.clusters is None else problem.clusters[tested]
        self._units = np.unique(units, return_inverse=True)[1]
        weights = problem.block.weights
        self._weight = len(tested) if weights is None else weights[tested].sum()

    def __call__(self, terms: Array) -> tuple[Array, Array]:
        """Each row's or cluster's part of the mean loss, and each term's importance."""
        problem, members = self.problem, self.problem.bins.members.select(terms)

        def on_fold(number: int) -> tuple[Array, Array]:
            train, test = self.folds[number]
            trees = fit_trees(problem, train, members.values, self.pairs, (self.seed, number))
            return trees.row_losses(problem, test), trees.importances

        losses, importances = zip(*in_order(on_fold, range(len(self.folds))), strict=True)
        by_unit = np.bincount(self._units, np.concatenate(losses)) / self._weight
        return by_unit, members.sums(np.sum(importances, axis=0))
