"""Batches of fits that read the rows: column by column, or through a shared Hessian."""

from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.kernels.descent import add_predictions
from shortlist.kernels.threads import in_ranges
from shortlist.solvers.lasso.batch import NO_CURVATURES, NO_INDICES, Batch
from shortlist.solvers.lasso.from_rows import RowTable
from shortlist.solvers.lasso.penalty import Penalty

STEPS_A_HESSIAN = 3
# Single precision serves a tolerance of at least this.
ROUGH_FROM = 1e-8


class RowBatch(Batch):
    """Each step reads the working columns. One product checks every fold's other columns."""

    is_descent_costly = True

    def __init__(self, table: RowTable, penalty: Penalty) -> None:
        family, n = table.family, table.n_rows
        n_outputs = family.n_equations + (family.n_equations > 1)
        super().__init__(penalty, n_outputs)
        self.table, self.is_quadratic, count = table, family.is_least_squares, len(self.every)
        self.eta, self.slopes = np.zeros((2, count, n_outputs, n))
        self.curvatures, self._means = np.zeros((count, n)), np.zeros((count, len(table.unit)))
        self.extras = np.tile(family.extra, (count, 1))
        if not self.is_quadratic:
            self.intercepts[:, -family.n_equations :] = family.null_fit(table.totals)[0]
        self.column_work = 10.0 * n_outputs * len(table.columns[0]) / len(table.unit)
        self.evaluate(self.every)
        self.scale = float(
            (self.slopes[-1] ** 2 / table.shares[-1]).sum() / self.curvatures[-1].sum()
        )

    def evaluate(self, fits: Array) -> None:
        self._predict(fits)
        for fit in fits.tolist():
            own = (self.eta, self.intercepts, self.extras, self.slopes, self.curvatures)
            self.losses[fit] = self.table.losses[fit].evaluate(*(each[fit] for each in own))

    def quadratic(self, fit: int) -> tuple[Any, ...]:
        slopes, curvatures = self.slopes[fit], self.curvatures[fit]
        own = self._means[fit], curvatures.sum() + 1e-300, slopes.copy(), slopes.sum(axis=1)
        return *self.table.columns, curvatures, *own

    def gradients(self, fits: Array) -> Array:
        slopes = self.slopes[fits].reshape(-1, self.table.n_rows)
        return self.table.products(slopes, True).reshape(len(fits), self.slopes.shape[1], -1)

    def held_out_losses(self, other: Batch, shares: Array) -> Array:
        """All folds' predictions are scored together, which Cox's risk sets need."""
        assert isinstance(other, RowBatch)
        table, losses = self.table, []
        own, its = (each.eta[table.test_folds, :, table.tested].T for each in (self, other))
        for share in shares.tolist():
            eta, family = share * own + (1 - share) * its, table.test_family
            if self.extras.size:
                extras = share * self.extras[:-1] + (1 - share) * other.extras[:-1]
                family = family.but(extra=extras.mean(axis=0))
            with np.errstate(over="ignore", invalid="ignore"):
                by_row = family.row_losses(table.test, eta[1:] - eta[0] if len(eta) > 1 else eta)
            losses.append(np.bincount(table.test_folds, by_row))
        return 2 * np.array(losses) / table.fold_weights * table.y_unit**2

    def _predict(self, fits: Array) -> None:
        self.eta[fits] = self.intercepts[fits, :, None] + self.table.offset

        def some(first: int, last: int) -> None:
            for fit in fits[first:last].tolist():
                add_predictions(*self.table.columns, self.beta[fit], self.eta[fit])

        in_ranges(
            some,
            len(fits),
            self.column_work * len(fits) * np.count_nonzero(self.lengths[-1] > 0) / 10,
        )

    def _intercept_moves(self, fits: Array) -> Array:
        # Before the step, the slopes add up to what the intercept still lacked.
        pulls = self.slopes[fits].sum(axis=2)
        return np.vecdot(pulls, pulls) / (self.curvatures[fits].sum(axis=1) + 1e-300)


class TallBatch(RowBatch):
    """Each step reads all rows twice, for all folds at once, and descends on a shared Hessian."""

    is_descent_costly = _is_rough = False

    def __init__(self, table: RowTable, penalty: Penalty) -> None:
        width = len(table.unit)
        self._gradients = np.zeros(
            (len(penalty.turns), table.family.n_equations + (table.family.n_equations > 1), width)
        )
        super().__init__(table, penalty)
        self._starts, self.column_work = np.arange(width + 1) * width, 5.0 * width
        self._shared, self._own = self._hessian(-1), dict[int, tuple[Array, Array, float]]()

    def evaluate(self, fits: Array) -> None:
        super().evaluate(fits)
        slopes = self.slopes[fits].reshape(-1, self.table.n_rows)
        self._gradients[fits] = self.table.products(slopes, self._is_rough).reshape(
            len(fits), self.slopes.shape[1], -1
        )

    def quadratic(self, fit: int) -> tuple[Any, ...]:
        (hessian, centre, total), pulls = (
            self._own.get(fit, self._shared),
            self.slopes[fit].sum(axis=1),
        )
        centred = self._gradients[fit] - np.outer(pulls, centre)
        return hessian, NO_INDICES, self._starts, NO_CURVATURES, centre, total, centred, pulls

    def gradients(self, fits: Array) -> Array:
        return self._gradients[fits]

    def solve(
        self,
        lasso: float,
        ridge: float,
        working: Array,
        tolerances: Array,
        fits: Array,
        may_grow: bool,
    ) -> None:
        if self._is_rough != (is_rough := bool(tolerances[fits].min() >= ROUGH_FROM)):
            self._is_rough, self.rounding = is_rough, ROUGH_FROM if is_rough else Batch.rounding
            self.evaluate(self.every)
        super().solve(lasso, ridge, working, tolerances, fits, may_grow)

    def note_slowness(self, n_steps: int, fits: Array) -> None:
        """Where a few rows carry the curvature, as near separation, each fit needs its own."""
        turns, rest = divmod(n_steps, STEPS_A_HESSIAN * self.slopes.shape[1])
        if rest or not turns:
            return
        if turns == 1 and not self._own.keys() >= set(fits.tolist()):
            self._shared = self._hessian(-1)
        self._own |= {
            fit: self._hessian(fit) for fit in fits.tolist() if turns > 1 or fit in self._own
        }

    def _hessian(self, fit: int) -> tuple[Array, Array, float]:
        """Centred and flat; the means that it is centred on; the intercept's curvature."""
        table, own = self.table, (self.eta[fit], self.extras[fit], self.curvatures[fit])
        hessian, total = table.losses[fit].hessian(table.with_ones, *own), own[2].sum() + 1e-300
        centre = hessian[0, 1:] / total
        return (hessian[1:, 1:] - np.outer(hessian[0, 1:], centre)).ravel(), centre, total

    def _predict(self, fits: Array) -> None:
        params = np.concatenate([self.intercepts[fits, :, None], self.beta[fits]], axis=2)
        eta = self.table.predictors(params.reshape(-1, params.shape[2]), self._is_rough)
        self.eta[fits] = eta.reshape(*params.shape[:2], -1)
