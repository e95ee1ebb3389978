"""The fast path: score and weigh subsets by solving the estimator's objective ourselves."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block, Design
from shortlist.data.terms import Ragged
from shortlist.learners.builtin import by_class, penalised
from shortlist.learners.refitting import Fold
from shortlist.learners.scoring import Batch
from shortlist.solvers.objectives import Objective
from shortlist.solvers.penalised import Coefficients

CELLS_A_BATCH = 1 << 21


class FastFits:
    """Fits on each fold's training rows and, as one more fold, optionally on all rows."""

    def __init__(
        self, design: Design, objective: Objective, folds: Sequence[Fold], with_all: bool
    ) -> None:
        self.design, self.objective, self.folds = design, objective, folds
        self.layout = design.encoding.layout
        trains = [*(train for train, _ in folds), *[None] * with_all]
        self._encoded = design.encoded() if folds else design
        self.fits = penalised(self._encoded, objective, trains)
        spreads = sum(self.fits.spread(fold) for fold in range(len(trains)))
        self.varies = self.layout.sums(np.asarray(spreads)) > 0
        self._covariances: dict[tuple[int, int], Array] = {}

    def fold_scores(self, subsets: Ragged, metric: Batch) -> Array:
        """Subsets of terms by folds."""
        size = min(256, max(1, CELLS_A_BATCH // max(len(test) for _, test in self.folds)))
        scores = np.empty((len(subsets), len(self.folds)))
        for start in range(0, len(subsets), size):
            batch = np.arange(start, min(start + size, len(subsets)))
            columns = self.layout.expand(subsets.select(batch))
            for fold, fit in enumerate(self.fits.solve(columns)):
                scores[batch, fold] = self.score(fold, columns, fit, metric)
        return scores

    def score(self, fold: int, columns: Ragged, fit: Coefficients, metric: Batch) -> Array:
        test, q = self._tests[fold], fit.slopes.shape[1]
        is_used = np.bincount(columns.values, minlength=self.design.width) > 0
        slopes = np.zeros((len(columns), q, is_used.sum()))
        slopes[columns.owners, :, is_used.cumsum()[columns.values] - 1] = fit.slopes
        X = test.X if is_used.all() else test.X[is_used]
        linear = (slopes.reshape(-1, len(X)) @ X).reshape(len(columns), q, -1)
        weights = np.ones(len(test.y)) if test.weights is None else test.weights
        return metric(test.y, linear + fit.intercepts[:, :, None], weights)

    def importances(self, fold: int, terms: Array, slopes: Array, kind: str) -> Array:
        """Squared, by term: "coef" in the estimator's units, "standardized", or "spread"."""
        layout, slopes = self.layout, by_class(slopes)
        columns = layout.gather(terms)
        squares = np.vecdot(slopes, slopes)
        if kind != "coef" or self.objective.is_scaled:
            squares *= self.fits.spread(fold)[columns] ** 2
        if layout.is_flat:
            return squares
        places = Ragged.spans(layout.widths[terms])
        squares = places.sums(squares)
        for i in np.flatnonzero(places.widths > 1) if kind == "spread" else ():
            own = slopes[places[i]]
            squares[i] = (own * (self._covariance(fold, terms[i]) @ own)).sum()
        return squares

    def _covariance(self, fold: int, term: int) -> Array:
        if (fold, term) not in self._covariances:
            self._covariances[fold, term] = self.fits.covariance(fold, self.layout[term])
        return self._covariances[fold, term]

    @cached_property
    def _tests(self) -> list[Block]:
        """With X transposed, so that taking columns is quick."""
        block = self._encoded.dense()
        return [
            Block(
                np.array(block.X[test].T, dtype=np.float64, order="C"),
                block.y[test],
                None if block.weights is None else block.weights[test],
                None,
            )
            for _, test in self.folds
        ]
