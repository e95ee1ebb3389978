"""Fit many subsets of a generalised linear model, in memory or by passes over a row source."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.data.terms import Ragged
from shortlist.families import Family
from shortlist.families.expansion import Expansion
from shortlist.kernels import newton as kernels
from shortlist.kernels.threads import BETWEEN_INTERRUPTS, in_ranges
from shortlist.solvers.rows import ROWS_A_TASK, RowSums, StandardRows, Sums


@dataclass(frozen=True)
class Point:
    """Where to take derivatives."""

    columns: Array
    beta: Array
    """Flat: by columns, and within them by equations."""
    floor: float
    """An outcome whose weighted chance is under this counts as impossible."""
    known: int = 0
    """Leading columns whose part of the Hessian is not wanted."""

    @cached_property
    def place(self) -> tuple[bytes, bytes, float]:
        """Equal for points of one equation that predict alike."""
        moves = self.beta != 0
        return self.columns[moves].tobytes(), self.beta[moves].tobytes(), self.floor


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
    """Minimise half the weighted deviance plus penalties * beta² / 2, in each fold."""

    rows: RowSums
    family: Family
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
        loss = self.family.fused_loss
        if loss and isinstance(rows, StandardRows) and not _is_long(len(rows.y), sizes):
            data = (rows.X, rows.y, rows.weights, rows.offset, loss == "poisson", self.penalties)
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

    def derivatives(self, fold: int, points: list[Point]) -> list[Sums]:
        """The loss, the gradient, the Hessian's diagonal and its lower triangle at each point."""
        family = self.family

        def at_points(rows: StandardRows, span: slice) -> Sums:
            if family.fused_loss:
                return [s for p in points for s in _fused_derivatives(family, rows, fold, span, p)]
            sums, last, expansion = list[Any](), None, None
            # A step that goes too far is told by its loss, and taken back.
            with np.errstate(all="ignore"):
                for point in points:
                    # Candidates start from one fit, with a 0 for their own coefficients.
                    if expansion is None or point.place != last:
                        last, expansion = point.place, expansion_at(family, rows, fold, span, point)
                    sums += _own_derivatives(expansion, rows, span, point)
            return sums

        sums = self.rows.total(at_points)
        return [sums[start : start + 4] for start in range(0, len(sums), 4)]

    def _by_passes(self, fold: int, fits: list["_Fit"]) -> None:
        # Where reading the rows is the cost, a new Hessian is free and saves passes.
        reuses_hessian = isinstance(self.rows, StandardRows)
        while fits:
            sums = self.derivatives(fold, [fit.point for fit in fits])
            for fit, own in zip(fits, sums, strict=True):
                fit.advance(own, reuses_hessian)
            fits = [fit for fit in fits if fit.state[kernels.STATUS] == kernels.RUNNING]


def _fused_derivatives(
    family: Family, rows: StandardRows, fold: int, span: slice, point: Point
) -> Sums:
    d = len(point.beta)
    results = np.empty(d), np.empty(d), np.zeros((d * (point.known < len(point.columns)),) * 2)
    loss = kernels.accumulate(
        rows.X, rows.y, rows.weights[fold], rows.offset, family.fused_loss == "poisson",
        span.start, span.stop, np.array(point.columns), np.array(point.beta),
        point.known, point.floor, *results,
    )  # fmt: skip
    return loss, *results


def _own_derivatives(own: Expansion, rows: StandardRows, span: slice, point: Point) -> Sums:
    columns, d, known = np.array(point.columns), len(point.beta), point.known
    sums, hessian = np.zeros((2, d)), np.zeros((d * (known < d),) * 2)
    kernels.add_slopes(rows.X, columns, span.start, own.slopes, own.curvatures, sums)
    if own.leading:
        sums[:, own.leading.places] = own.leading.gradient, own.leading.hessian.diagonal()
    if known < d:
        X = rows.X[columns, span]
        hessian[known:] = own.products(X[known:], X, not known)[:-1]
    return own.loss(), *sums, hessian


def expansion_at(
    family: Family, rows: StandardRows, fold: int, span: slice, point: Point
) -> Expansion:
    """For a family of one equation."""
    eta, beta = rows.offset[span].copy(), np.array(point.beta)
    kernels.predict(rows.X, np.array(point.columns), span.start, beta, eta)
    return moved(family, beta).expand(
        rows.y[span], eta[None], rows.weights[fold, span], point.floor
    )


def moved(family: Family, beta: Array) -> Family:
    """In a fit, a family's own parameters are changes to its first guess."""
    if not len(family.extra):
        return family
    return family.but(extra=family.extra + beta[1 : family.n_leading].ravel())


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
        self.vectors = np.tile(self.beta, (kernels.N_VECTORS, 1))
        self.state = np.empty(kernels.N_SLOTS)
        null_loss = problem.null_losses[fold]
        kernels.begin(self.columns, warm[0], warm[1], self.hessian, self.state, null_loss)

    @property
    def point(self) -> Point:
        floor, known = self.state[[kernels.FLOOR, kernels.KNOWN]].tolist()
        return Point(self.columns, self.beta, floor, int(known))

    def advance(self, sums: Sums, reuses_hessian: bool) -> None:
        loss, gradient, diagonal, hessian = sums
        if len(hessian):
            fresh = slice(self.point.known * len(self.intercepts), None)
            self.hessian[fresh] = hessian[fresh]
        fit = (self.hessian, self.factor, self.penalty, self.intercepts, self.vectors, self.state)
        kernels.advance(loss, np.array(gradient), np.array(diagonal), *fit, reuses_hessian)
        self.beta[:] = self.vectors[kernels.TRIAL]


def _is_long(n_rows: int, sizes: Array) -> bool:
    """Whether one fit is worth sharing among threads, or would keep Ctrl-C waiting."""
    is_alone = len(sizes) == 1 and n_rows > 2 * ROWS_A_TASK
    return is_alone or bool(n_rows * (sizes.max() + 20) ** 2 > 2 * BETWEEN_INTERRUPTS)
