"""Several fits of one table, one for each fold and the last for all rows, that move together."""

from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.kernels import descent as kernels
from shortlist.kernels.threads import in_ranges
from shortlist.solvers.lasso.penalty import Penalty

NO_INDICES, NO_CURVATURES = np.empty(0, dtype=np.int32), np.empty(0)
MOST_HALVINGS, SLOW_FROM = 30, 3
# A tolerance that is tighter than this may take the greater number of steps.
TIGHT, MOST_STEPS = 1e-9, (100, 1000)
# An unpenalised fit whose loss is under this predicts every row, and would go on for ever.
PERFECT = 1e-5


class Batch:
    """A subclass has the loss. It is a weighted mean, over standardised columns."""

    is_quadratic = is_descent_costly = False
    rounding = 1e-12
    """The share by which a loss may be off."""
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
        self._earlier = np.zeros((count, 2, *self.theta.shape[1:]))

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

    def note_slowness(self, n_steps: int, fits: Array) -> None:
        """It is told how many steps the present solution has taken so far."""

    def solve(
        self, lasso: float, ridge: float, working: Array, tolerances: Array, fits: Array,
        may_grow: bool,
    ) -> None:  # fmt: skip
        """Minimise over each fit's working terms; if `may_grow`, also over any other that pulls."""
        self.has_converged[fits] = False
        while len(fits):
            self._terms = {fit: np.flatnonzero(working[fit]) for fit in fits.tolist()}
            self._minimise(lasso, ridge, tolerances * self.scale, fits)
            if not may_grow:
                return
            self.measure_pulls(fits)
            penalty = self.penalty
            is_new = (self.pulls > lasso * penalty.factors) & ~working & penalty.varies
            fits = fits[is_new[fits].any(axis=1)]
            working[fits] |= is_new[fits]

    def extrapolate(self, ratio: float) -> None:
        """Start the next solution by going on as from the last but one, by this ratio."""
        own = self.penalty
        for fit, lengths in enumerate(self.lengths):
            setting = (own.layout.starts, np.flatnonzero(lengths > 0), own.signs, ratio)
            kernels.extrapolate(*setting, self.theta[fit], self.beta[fit], self._earlier[fit])
        self.evaluate(self.every)

    def measure_pulls(self, fits: Array) -> None:
        own = self.penalty
        for fit, gradient in zip(
            fits, np.ascontiguousarray(self.gradients(fits), np.float64), strict=True
        ):
            setting = (own.layout.starts, own.places, own.signs, own.turns[fit], self.pulls[fit])
            kernels.term_norms(gradient, *setting)

    def _minimise(self, lasso: float, ridge: float, tolerances: Array, fits: Array) -> None:
        """Proximal Newton steps, each halved until it helps. A slow fit gains momentum."""
        state: tuple[Array, ...] = (self.theta, self.beta, self.intercepts)
        # Several outputs share one bound on their curvature, so their steps shrink slowly.
        count, first_ratio = len(self.every), 0.06 if self.beta.shape[1] == 1 else 0.6
        objectives, sizes, runs = np.zeros(count), np.full(count, np.inf), np.zeros(count)
        objectives[fits], earlier = self._objectives(lasso, ridge, fits), state
        for n_steps in range(MOST_STEPS[bool(tolerances[fits].min() < TIGHT * self.scale)]):
            self.note_slowness(n_steps, fits)
            before = state if self.is_quadratic and not n_steps else tuple(v.copy() for v in state)
            new, is_solved = self._step(lasso, ridge, tolerances, fits)
            # What is left to go, if the steps keep shrinking as this one did.
            ratios = np.clip(new / sizes[fits] if n_steps else first_ratio, first_ratio / 6, 0.6)
            is_near = new * ratios / (1 - np.sqrt(ratios)) ** 2 < tolerances[fits]
            is_done = self.has_converged[fits] = is_solved & (is_near | self.is_quadratic)
            sizes[fits], runs[fits] = new + 1e-300, (runs[fits] + 1) * ~is_done
            pushed = fits[runs[fits] > (2 if self.is_quadratic else SLOW_FROM)]
            pushed = pushed[: 0 if self.penalty.signs.any() else None]
            plain = self._push(pushed, before, earlier, runs[pushed]) if len(pushed) else state
            limits, worse = objectives + self.rounding * (1 + abs(objectives)), fits
            for attempt in range(MOST_HALVINGS):
                self.evaluate(worse)
                objectives[worse] = self._objectives(lasso, ridge, worse)
                if not len(worse := worse[~(objectives <= limits)[worse]]) or before is state:
                    break
                runs[worse] = np.minimum(runs[worse], SLOW_FROM)
                for now, then, own in zip(state, before, plain, strict=True):
                    is_plain = attempt or plain is state
                    now[worse] = (now[worse] + then[worse]) / 2 if is_plain else own[worse]
            is_done |= (abs(objectives[fits]) < PERFECT) & (
                not (lasso or ridge or self.is_quadratic)
            )
            fits, earlier = fits[~is_done], before
            if not len(fits):
                return

    def _push(
        self, fits: Array, before: tuple[Array, ...], earlier: tuple[Array, ...], runs: Array
    ) -> tuple[Array, ...]:
        """Add a share of the last move, but to no term that is 0. Returns the state without it."""
        plain = tuple(each.copy() for each in (self.theta, self.beta, self.intercepts))
        shares, layout = (runs - 1) / (runs + 2), self.penalty.layout
        sizes = np.add.reduceat(np.abs(self.theta[fits]).sum(axis=1), layout.starts[:-1], axis=1)
        by_column = (shares[:, None] * (sizes > 0))[:, None, layout.owners]
        self.theta[fits] += by_column * (before[0] - earlier[0])[fits]
        self.beta[fits] += by_column * (before[1] - earlier[1])[fits]
        self.intercepts[fits] += shares[:, None] * (before[2] - earlier[2])[fits]
        return plain

    def _step(
        self, lasso: float, ridge: float, tolerances: Array, fits: Array
    ) -> tuple[Array, Array]:
        own, sizes, is_solved = self.penalty, np.empty(len(fits)), np.empty(len(fits), dtype=bool)
        terms = (own.layout.starts, own.places, own.factors, own.signs)

        def some(first: int, last: int) -> None:
            for at, fit in enumerate(fits[first:last].tolist(), first):
                sizes[at], is_solved[at] = kernels.descend(
                    *self.quadratic(fit), *terms, own.turns[fit], self._terms[fit], lasso, ridge,
                    tolerances[fit], self.is_quadratic, self.theta[fit], self.beta[fit],
                    self.intercepts[fit],
                )  # fmt: skip

        in_ranges(some, len(fits), self.column_work * len(self._terms[fits[-1]]) * len(fits))
        return np.maximum(sizes, self._intercept_moves(fits)), is_solved

    def _intercept_moves(self, fits: Array) -> Array:
        return np.zeros(len(fits))

    def _objectives(self, lasso: float, ridge: float, fits: Array) -> Array:
        own = self.penalty
        parts = [
            kernels.penalties(
                self.theta[fit], own.layout.starts, own.factors, self._terms[fit], self.lengths[fit]
            )
            for fit in fits.tolist()
        ]
        return self.losses[fits] + np.array(parts) @ (lasso, ridge)
