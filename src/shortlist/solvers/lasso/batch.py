"""Several fits of one table, one for each fold and the last for all rows, that move together."""

from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.kernels import descent as kernels
from shortlist.kernels.threads import in_ranges
from shortlist.solvers.lasso.penalty import Penalty

NO_INDICES, NO_CURVATURES = np.empty(0, dtype=np.int32), np.empty(0)
MOST_STEPS, MOST_HALVINGS = 300, 30


class Batch:
    """A subclass has the loss. It is a weighted mean, over standardised columns."""

    is_quadratic = False
    scale = 1.0
    """What tolerances are shares of."""

    def __init__(self, penalty: Penalty, n_outputs: int) -> None:
        count, n_terms = len(penalty.turns), len(penalty.layout)
        self.penalty, self.every = penalty, np.arange(count)
        self.theta, self.beta = np.zeros((2, count, n_outputs, len(penalty.layout.values)))
        self.intercepts, self.losses = np.zeros((count, n_outputs)), np.zeros(count)
        self.extras = np.empty((count, 0))
        """The family's own parameters."""
        self.lengths, self.pulls = np.zeros((2, count, n_terms))
        """Of each term's coefficients; and of its gradient, when that was last looked at."""
        self.has_converged = np.ones(count, dtype=bool)
        self.column_work = 0.0

    def evaluate(self, fits: Array) -> None:
        """Bring `losses`, and all that `quadratic` needs, up to the coefficients."""
        raise NotImplementedError

    def quadratic(self, fit: int) -> tuple[Any, ...]:
        """The first arguments of `descend`."""
        raise NotImplementedError

    def gradients(self, fits: Array) -> Array:
        raise NotImplementedError

    def held_out_losses(self, other: "Batch", shares: Array) -> Array:
        """Mean deviances, shares by folds, of blends that have such shares of this batch."""
        raise NotImplementedError

    def note_slowness(self, n_steps: int) -> None:
        """It is told how many steps the present solution has taken so far."""

    def solve(
        self, lasso: float, ridge: float, working: Array, tolerances: Array, fits: Array,
        may_grow: bool,
    ) -> None:  # fmt: skip
        """Minimise over each fit's working terms; if `may_grow`, also over any other that pulls."""
        self.has_converged[fits] = False
        while len(fits):
            self._minimise(lasso, ridge, working, tolerances * self.scale, fits)
            if not may_grow:
                return
            self.measure_pulls(fits)
            penalty = self.penalty
            is_new = (self.pulls[fits] > lasso * penalty.factors) & ~working[fits] & penalty.varies
            working[fits] |= is_new
            fits = fits[is_new.any(axis=1)]

    def measure_pulls(self, fits: Array) -> None:
        own = self.penalty
        for fit, gradient in zip(fits, self.gradients(fits), strict=True):
            setting = (own.layout.starts, own.places, own.signs, own.turns[fit], self.pulls[fit])
            kernels.term_norms(np.ascontiguousarray(gradient, dtype=np.float64), *setting)

    def _minimise(
        self, lasso: float, ridge: float, working: Array, tolerances: Array, fits: Array
    ) -> None:
        """Proximal Newton steps, each halved until it helps."""
        objectives, last = self._objectives(lasso, ridge, fits), np.full(len(fits), np.inf)
        for n_steps in range(MOST_STEPS):
            self.note_slowness(n_steps)
            state = (self.theta, self.beta, self.intercepts)
            before = [] if self.is_quadratic else [each[fits] for each in state]
            sizes, is_solved = self._step(lasso, ridge, working, tolerances, fits)
            self.evaluate(fits)
            limits, objectives = (
                objectives + 1e-12 * (1 + abs(objectives)),
                self._objectives(lasso, ridge, fits),
            )
            for _ in range(MOST_HALVINGS * len(before[:1])):
                if not (is_worse := ~(objectives <= limits)).any():
                    break
                for now, then in zip(state, before, strict=True):
                    now[fits[is_worse]] = (now[fits[is_worse]] + then[is_worse]) / 2
                self.evaluate(fits[is_worse])
                objectives[is_worse] = self._objectives(lasso, ridge, fits[is_worse])
            # The next step is taken to shrink as this one did, but no more than a hundredfold.
            expected = sizes * np.clip(sizes / last if n_steps else 0.1, 0.01, 1)
            is_done = is_solved & (self.is_quadratic | (expected < tolerances[fits]))
            self.has_converged[fits] = is_done
            fits, objectives, last = fits[~is_done], objectives[~is_done], sizes[~is_done] + 1e-300
            if not len(fits):
                return

    def _step(
        self, lasso: float, ridge: float, working: Array, tolerances: Array, fits: Array
    ) -> tuple[Array, Array]:
        own, sizes, is_solved = self.penalty, np.empty(len(fits)), np.empty(len(fits), dtype=bool)
        terms = (own.layout.starts, own.places, own.factors, own.signs)

        def some(first: int, last: int) -> None:
            for at, fit in enumerate(fits[first:last].tolist(), first):
                sizes[at], is_solved[at] = kernels.descend(
                    *self.quadratic(fit), *terms, own.turns[fit], working[fit], lasso, ridge,
                    tolerances[fit], self.theta[fit], self.beta[fit], self.intercepts[fit],
                )  # fmt: skip

        in_ranges(
            some, len(fits), self.column_work * np.count_nonzero(working[fits[-1]]) * len(fits)
        )
        return np.maximum(sizes, self._intercept_moves(fits)), is_solved

    def _intercept_moves(self, fits: Array) -> Array:
        return np.zeros(len(fits))

    def _objectives(self, lasso: float, ridge: float, fits: Array) -> Array:
        own = self.penalty
        parts = [
            kernels.penalties(self.theta[fit], own.layout.starts, own.factors, self.lengths[fit])
            for fit in fits.tolist()
        ]
        return self.losses[fits] + np.array(parts) @ (lasso, ridge)
