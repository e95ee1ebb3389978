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
from shortlist.families import Family, Totals
from shortlist.kernels.threads import in_ranges
from shortlist.measures.moments import means_and_squares, spreads_beyond_rounding
from shortlist.solvers.lasso.batch import NO_INDICES
from shortlist.solvers.lasso.row_losses import RowLoss
from shortlist.solvers.rows import StandardRows

# On a table this tall, the Hessian of all rows serves every fold, and for many steps.
ROWS_A_COLUMN, MOST_COLUMNS = 10, 600
FEW_CELLS = 1_000_000


class RowTable:
    def __init__(self, design: Design, family: Family, folds: Sequence[Fold]) -> None:
        block = design.dense()
        X, n, self.n_rows = block.X, len(block.y), len(block.y)
        weights = np.ones(n) if block.weights is None else block.weights
        self.is_sparse = sparse.issparse(X)
        self._standardise(design, block, weights)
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
        self.tested = np.concatenate([NO_INDICES, *(test for _, test in folds)])
        self.test_folds = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        self.test, self.fold_weights = (
            block.take(self.tested),
            np.bincount(self.test_folds, weights[self.tested]),
        )
        self.test_family = self.family.arranged(self.test)[0] if folds else self.family
        p = len(self.unit)
        self.is_tall = not self.is_sparse and p <= min(n / ROWS_A_COLUMN, MOST_COLUMNS)

    def covariances(self, columns: slice) -> Array:
        X, means = self.X[columns], self._means[:, columns]
        X = X.toarray() if self.is_sparse else X
        if X.size * len(X) < FEW_CELLS:
            products = ((X[:, None] * X) @ self.shares.T).transpose(2, 0, 1)
        else:
            products = np.array([(X * shares) @ X.T for shares in self.shares])
        return products - means[:, None] * means[..., None]

    def fingerprints(self) -> Array:
        vectors = np.random.default_rng(0).normal(size=(2, self.n_rows))
        return self.products(vectors - vectors.mean(axis=1, keepdims=True))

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


def _thin_product(few: Array, X: Array) -> Array:
    """On threads. BLAS is quickest with a multiple of four rows."""
    left = np.zeros((-(-len(few) // 4) * 4 if len(few) > 1 else 1, len(X)), X.dtype)
    left[: len(few)], result = few, np.empty((len(left), X.shape[1]), X.dtype)
    in_ranges(lambda a, b: np.matmul(left, X[:, a:b], out=result[:, a:b]), X.shape[1], 2 * X.size)
    return result[: len(few)]
