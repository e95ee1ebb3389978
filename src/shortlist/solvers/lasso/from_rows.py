"""Any family, on rows in memory. All folds share one copy of X, each with its own weights."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from shortlist._types import Array, Fold
from shortlist.data.design import Design
from shortlist.data.target import one_value_error
from shortlist.families import Family, Totals, check_takes_offset
from shortlist.kernels.descent import add_predictions
from shortlist.kernels.threads import in_ranges
from shortlist.measures.moments import means_and_squares, spreads_beyond_rounding
from shortlist.solvers.lasso.batch import NO_CURVATURES, NO_INDICES, Batch
from shortlist.solvers.lasso.penalty import Penalty
from shortlist.solvers.lasso.row_losses import RowLoss
from shortlist.solvers.rows import StandardRows

# On a table this tall, the Hessian of all rows serves every fold, and for many steps.
ROWS_A_COLUMN, MOST_COLUMNS, STEPS_A_HESSIAN = 10, 600, 3
# Single precision serves a tolerance of at least this.
ROUGH_FROM = 1e-8


class RowTable:
    def __init__(self, design: Design, family: Family, folds: Sequence[Fold]) -> None:
        block = design.dense()
        X, n, self.n_rows = block.X, len(block.y), len(block.y)
        weights = np.ones(n) if block.weights is None else block.weights
        self.is_sparse = sparse.issparse(X)
        self._standardise(design, block, weights)
        check_takes_offset(family, block.offset)
        family.check_range(block.y.min(), block.y.max())
        if not np.ptp(block.y) and block.parts is None and block.offset is None:
            raise one_value_error(design.target.name)
        self.totals = Totals(design.size, weights.sum(), 0.0, family.sums(block))
        self.family, self.y_origin, self.y_unit = family.started(self.totals), 0.0, 1.0
        block = replace(block, X=np.empty((n, 0)))
        if family.is_least_squares:
            self.y_origin = float(np.average(block.y, weights=weights))
            self.y_unit = float(np.average((block.y - self.y_origin) ** 2, weights=weights) ** 0.5)
            block = replace(block, y=(block.y - self.y_origin) / self.y_unit)
        self.offset = np.zeros(n) if block.offset is None else block.offset
        counts = [np.bincount(train, minlength=n) for train, _ in folds]
        self.shares = np.array([*counts, np.ones(n)]) * weights
        self.shares /= self.shares.sum(axis=1, keepdims=True)
        self.losses = [RowLoss.of(self.family, block, shares) for shares in self.shares]
        self._means = self.products(self.shares)
        squares = self.X.multiply(self.X) if self.is_sparse else self.X**2
        self.variances = self.shares @ squares.T - self._means**2
        self.tested = np.concatenate([test for _, test in folds])
        self.test_folds = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        self.test, self.fold_weights = (
            block.take(self.tested),
            np.bincount(self.test_folds, weights[self.tested]),
        )
        self.test_family = self.family.arranged(self.test)[0]
        p = len(self.unit)
        self.is_tall = not self.is_sparse and p <= min(n / ROWS_A_COLUMN, MOST_COLUMNS)

    def covariances(self, columns: slice) -> Array:
        X, means = self.X[columns], self._means[:, columns]
        X = X.toarray() if self.is_sparse else X
        return (
            np.array([(X * shares) @ X.T for shares in self.shares])
            - means[:, None] * means[..., None]
        )

    def batch(self, penalty: Penalty) -> Batch:
        return (TallBatch if self.is_tall else RowBatch)(self, penalty)

    def deviance(self, loss: float) -> float:
        # A family's least loss is that of its fused kernel, where it has one.
        least = 0.0 if self.family.fused_loss else self.family.least_loss(self.totals)
        return 2 * (loss * self.totals.weight * self.y_unit**2 - least)

    def products(self, vectors: Array, is_rough: bool = False) -> Array:
        """Of vectors by rows with each column. Rough ones read half as much memory."""
        if self.is_sparse:
            return (self.X @ vectors.T).T
        return _thin_product(vectors, (self._rough if is_rough else self.with_ones)[1:].T)

    def predictors(self, params: Array, is_rough: bool) -> Array:
        """From intercepts and coefficients, for dense X."""
        return _thin_product(params, self._rough if is_rough else self.with_ones) + self.offset

    @cached_property
    def _rough(self) -> Array:
        return self.with_ones.astype(np.float32)

    def _standardise(self, design: Design, block: Any, weights: Array) -> None:
        X, total = block.X, weights.sum()
        if self.is_sparse:
            X = sparse.csr_array(X.T, dtype=np.float64)
            mean = X @ weights / total
            variances = X.multiply(X) @ weights / total - mean**2 * (1 + 1e-12)
        else:
            mean, squares = means_and_squares(X, block.weights)
            variances = squares / total
        design.require_finite(variances, block.y)
        self.spread = spreads_beyond_rounding(mean, variances, design.precision[:-1])
        self.unit, self.origin = (
            1 / np.where(self.spread > 0, self.spread, np.inf),
            mean * (not self.is_sparse),
        )
        if self.is_sparse:
            self.X: Any = sparse.csr_array(sparse.diags_array(self.unit) @ X)
            self.columns = (
                self.X.data,
                self.X.indices.astype(np.int32),
                self.X.indptr.astype(np.int64),
            )
        else:
            self.with_ones = StandardRows.of(block, self.origin, self.unit).X
            self.X = self.with_ones[1:]
            self.columns = self.X.ravel(), NO_INDICES, np.arange(len(mean) + 1) * len(weights)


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
        for fit in fits.tolist():
            add_predictions(*self.table.columns, self.beta[fit], self.eta[fit])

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


def _thin_product(few: Array, X: Array) -> Array:
    """On threads. BLAS is quickest with a multiple of four rows."""
    left = np.zeros((-(-len(few) // 4) * 4 if len(few) > 1 else 1, len(X)), X.dtype)
    left[: len(few)], result = few, np.empty((len(left), X.shape[1]), X.dtype)
    in_ranges(lambda a, b: np.matmul(left, X[:, a:b], out=result[:, a:b]), X.shape[1], 2 * X.size)
    return result[: len(few)]
