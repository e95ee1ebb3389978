"""Fit many subsets of a generalised linear model, in memory or by passes over a row source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, Self

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block, Design
from shortlist.data.terms import Ragged
from shortlist.kernels import newton as kernels
from shortlist.kernels.threads import BETWEEN_INTERRUPTS, in_order, in_ranges

Sums = Sequence[Any]
"""Numbers and arrays that add up across blocks of rows."""

ROWS_A_TASK = 8192


@dataclass(frozen=True)
class StandardRows:
    """Standardised rows, transposed and under a row of ones, with one set of weights a fold."""

    X: Array
    y: Array
    weights: Array
    offset: Array

    @classmethod
    def of(cls, block: Block, mean: Array, unit: Array) -> Self:
        """`unit` is the reciprocal of each column's spread, or 0 for a constant."""
        n = len(block.y)
        X = np.ones((len(mean) + 1, n))
        # In pieces, since a transposing copy is slow once it leaves the cache.
        for start in range(0, n, 256):
            piece = slice(start, start + 256)
            np.multiply(block.X[piece] - mean, unit, out=X[1:, piece].T)
        weights = np.ones(n) if block.weights is None else block.weights
        offset = np.zeros(n) if block.offset is None else block.offset
        return cls(X, np.array(block.y), np.array(weights[None]), np.array(offset))

    def total(self, summarise: "Callable[[StandardRows, slice], Sums]") -> Sums:
        n = len(self.y)
        spans = [slice(i, min(i + ROWS_A_TASK, n)) for i in range(0, n, ROWS_A_TASK)]
        mapper = in_order if len(spans) > 1 else map
        return reduce(_add, mapper(lambda span: summarise(self, span), spans))


class RowSums(Protocol):
    def total(self, summarise: Callable[[StandardRows, slice], Sums]) -> Sums:
        """One pass: the sum of `summarise` over spans of rows."""


@dataclass(frozen=True)
class StreamedRows:
    """Rows that are read and standardised anew on each pass."""

    design: Design
    mean: Array
    unit: Array

    def total(self, summarise: Callable[[StandardRows, slice], Sums]) -> Sums:
        mean, unit = self.mean, self.unit
        return self.design.reduce(
            lambda b: summarise(StandardRows.of(b, mean, unit), slice(0, len(b.y))), _add
        )


@dataclass(frozen=True)
class MixedRows:
    """Rows whose columns are combinations of another source's."""

    source: RowSums
    columns: Array
    mixing: Array

    def total(self, summarise: Callable[[StandardRows, slice], Sums]) -> Sums:
        columns, mixing = self.columns, self.mixing

        def of_mixed(rows: StandardRows, span: slice) -> Sums:
            X, weights = mixing.T @ rows.X[columns, span], np.array(rows.weights[:, span])
            return summarise(
                StandardRows(X, rows.y[span], weights, rows.offset[span]), slice(0, X.shape[1])
            )

        return self.source.total(of_mixed)


@dataclass(frozen=True)
class Curvature:
    """The Hessian of a neighbouring fit, which saves computing the part that is shared."""

    columns: Array
    hessian: Array


@dataclass(frozen=True)
class Solutions:
    betas: Array
    """Folds by the subsets' columns, end to end, by equations."""
    losses: Array
    """Subsets by folds."""
    converged: Array
    curvature: Curvature
    """Of the last subset."""


@dataclass(frozen=True)
class Problem:
    """Minimise the weighted negative log-likelihood plus penalties * beta² / 2, in each fold."""

    rows: RowSums
    is_poisson: bool
    penalties: Array
    intercepts: Array
    """Folds by equations: the fit with no columns."""
    null_losses: Array

    def solve(self, subsets: Ragged, start: Array, warm: Curvature | None = None) -> Solutions:
        """Each subset lists rows of X, 0 first. `start` has a row for each of `subsets.values`."""
        n_folds, q = self.intercepts.shape
        betas = np.empty((n_folds, start.size))
        betas[0] = start.ravel()
        losses = np.empty((len(subsets), n_folds))
        converged = np.empty(losses.shape, dtype=bool)
        last = subsets[len(subsets) - 1]
        hessian = np.zeros((len(last) * q,) * 2)
        positions = np.full(self.penalties.shape[1], -1)
        if warm is not None:
            positions[warm.columns] = np.arange(len(warm.columns))
        known = (positions, np.empty((0, 0)) if warm is None else warm.hessian)
        rows, sizes = self.rows, subsets.widths * float(q)
        if isinstance(rows, StandardRows) and not _is_long(len(rows.y), sizes):
            data = (rows.X, rows.y, rows.weights, rows.offset, self.is_poisson, self.penalties)
            setting = (*data, self.intercepts, self.null_losses, subsets.values, subsets.starts)
            results = (betas, losses, converged, hessian)
            in_ranges(
                lambda first, stop: kernels.fit_subsets(*setting, first, stop, *known, *results),
                len(subsets),
                n_folds * len(rows.y) * ((sizes + 20) ** 2).sum(),
            )
        else:
            for fold in range(n_folds):
                betas[fold] = betas[max(fold - 1, 0)]
                for batch in np.array_split(
                    np.arange(len(subsets)), 1 + int((sizes**2).sum() / 4e6)
                ):
                    fits = [_Fit(self, fold, subsets, i, betas[fold], *known) for i in batch]
                    self._by_passes(fold, fits)
                    for i, fit in zip(batch, fits, strict=True):
                        losses[i, fold], hessian = fit.state[kernels.LOSS], fit.hessian
                        converged[i, fold] = fit.state[kernels.STATUS] == kernels.CONVERGED
        return Solutions(betas.reshape(n_folds, -1, q), losses, converged, Curvature(last, hessian))

    def derivatives(self, fold: int, points: list[tuple[Array, Array, int]]) -> Sums:
        """Loss, gradient and Hessian at each (columns, beta, known), as one flat list."""
        is_poisson = self.is_poisson

        def measure(rows: StandardRows, span: slice) -> Sums:
            data = (rows.X, rows.y, rows.weights[fold], rows.offset, is_poisson)
            sums: list[Any] = []
            for columns, beta, known in points:
                size = len(beta) if known < len(columns) else 0
                gradient, hessian = np.empty(len(beta)), np.zeros((size, size))
                point = (np.array(columns), np.array(beta), known)
                loss = kernels.accumulate(*data, span.start, span.stop, *point, gradient, hessian)
                sums += [loss, gradient, hessian]
            return sums

        return self.rows.total(measure)

    def _by_passes(self, fold: int, fits: list["_Fit"]) -> None:
        # Where reading the rows is the cost, a new Hessian is free and saves passes.
        reuses_hessian = isinstance(self.rows, StandardRows)
        while fits:
            sums = self.derivatives(fold, [(f.columns, f.beta, f.known) for f in fits])
            for i, fit in enumerate(fits):
                loss, gradient, hessian = sums[3 * i : 3 * i + 3]
                fit.advance(loss, gradient, hessian, reuses_hessian)
            fits = [fit for fit in fits if fit.state[kernels.STATUS] == kernels.RUNNING]


class _Fit:
    """The state of one fit between passes. It writes its result into `betas`."""

    def __init__(
        self, problem: Problem, fold: int, subsets: Ragged, index: int, betas: Array, *warm: Array
    ) -> None:
        self.columns, self.intercepts = subsets[index], problem.intercepts[fold]
        first, stop = subsets.starts[index : index + 2] * len(self.intercepts)
        self.beta = betas[first:stop]
        self.penalty = problem.penalties[fold, self.columns]
        self.hessian, self.factor = np.zeros((2, stop - first, stop - first))
        self.vectors, self.state = np.tile(self.beta, (kernels.N_VECTORS, 1)), np.empty(6)
        null_loss = problem.null_losses[fold]
        kernels.begin(self.columns, warm[0], warm[1], self.hessian, self.state, null_loss)

    @property
    def known(self) -> int:
        return int(self.state[kernels.KNOWN])

    def advance(self, loss: float, gradient: Array, hessian: Array, reuses_hessian: bool) -> None:
        if len(hessian):
            fresh = slice(self.known * len(self.intercepts), None)
            self.hessian[fresh] = hessian[fresh]
        fit = (self.hessian, self.factor, self.penalty, self.intercepts, self.vectors, self.state)
        kernels.advance(loss, np.array(gradient), *fit, reuses_hessian)
        self.beta[:] = self.vectors[kernels.TRIAL]


def with_intercepts(columns: Ragged) -> Ragged:
    """Lists of encoded columns as lists of rows of `StandardRows.X`."""
    values = np.insert(columns.values + 1, columns.starts[:-1], 0)
    return Ragged(values, columns.starts + np.arange(len(columns.starts)))


def class_intercepts(totals: Array) -> tuple[Array, Array]:
    """The fit with no columns and its loss, from each fold's total weight in each class."""
    logs = np.log(np.maximum(totals / totals.sum(axis=1, keepdims=True), 1e-15))
    return np.ascontiguousarray(logs[:, 1:] - logs[:, :1]), -(totals * logs).sum(axis=1)


def _is_long(n_rows: int, sizes: Array) -> bool:
    """Whether one fit is worth sharing among threads, or would keep Ctrl-C waiting."""
    is_alone = len(sizes) == 1 and n_rows > 2 * ROWS_A_TASK
    return is_alone or bool(n_rows * (sizes.max() + 20) ** 2 > 2 * BETWEEN_INTERRUPTS)


def _add(left: Sums, right: Sums) -> Sums:
    return [a + b for a, b in zip(left, right, strict=True)]
