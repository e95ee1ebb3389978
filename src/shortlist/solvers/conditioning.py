"""Newton's method and its covariance, where cross-products alone lose too many digits.

Columns may be nearly collinear in all rows, or only in those whose outcome is still in doubt. So
the Hessian's weak directions are measured again on the rows themselves, by QR.

A row that is all but certain is a wall: it costs nothing to move away from it, and it can hold a
coefficient back with a force too small to compute. A fit is converged when no step along the
walls gains anything.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from shortlist._types import Array
from shortlist.families.expansion import least_chances
from shortlist.kernels.newton import FLOOR_IN_TOLERANCES, TOLERANCE
from shortlist.solvers.newton import Point, Problem
from shortlist.solvers.rows import StandardRows, Sums

MOST_STEPS, STEPS_FROM_A_GUESS = 400, 3
MOST_WALLS = 2000
CELLS_AT_ONCE = 1 << 22
# Of the Hessian scaled to a unit diagonal: a weak eigenvalue, and a root that is only rounding.
WEAK, FLAT = 1e-6, 1e-11
ROUNDING = 1e-14
# In floors, the gain that a coupled family may leave where no step finds it.
STALLED = 1e5
# A flat direction is taken to have the curvature 1 / this².
NEARLY_FREE = 1e4


@dataclass(frozen=True)
class Fit:
    beta: Array
    """Columns by equations."""
    loss: float
    is_converged: bool


@dataclass(frozen=True)
class Shape:
    """The loss around a fit. Coefficients are flattened."""

    gradient: Array
    curved: Array
    """Directions of curvature 1. Their product with their own transpose is the covariance."""
    flat: Array
    """Directions that no row in doubt feels."""
    lengths: Array
    """The roots of the Hessian's diagonal."""

    @property
    def is_unbounded(self) -> Array:
        """Where the rows in doubt do not determine a coefficient, which is separation."""
        return np.abs(self.flat).max(axis=1, initial=0) * self.lengths > 1e-6

    @property
    def axes(self) -> Array:
        return np.hstack([self.curved, NEARLY_FREE * self.flat])


def fit_carefully(problem: Problem, columns: Array, guess: Fit | None = None) -> Fit:
    """`columns` must be independent on all rows. A guess is often right, and only lacks proof."""
    if guess and (fit := _descended(problem, columns, guess, STEPS_FROM_A_GUESS)).is_converged:
        return fit
    beta = np.zeros((len(columns), problem.intercepts.shape[1]))
    beta[0] = problem.intercepts[0]
    return _descended(problem, columns, Fit(beta, problem.null_losses.item(), False), MOST_STEPS)


def _descended(problem: Problem, columns: Array, start: Fit, most_steps: int) -> Fit:
    beta, loss = start.beta, start.loss
    for _ in range(most_steps):
        floor, before = floor_at(problem, loss), loss
        # Walls count in this step, all but those too faint to be told from rounding.
        shape = shape_at(problem, columns, beta, 1e-8 * floor)
        descent = -shape.gradient @ (axes := shape.axes)
        beta, loss = _advanced(problem, columns, beta, loss, axes @ descent)
        if descent @ descent > 10 * floor and before - loss > floor:
            continue
        if problem.family.is_coupled:
            # It has no walls to step along, so this is as far as it goes.
            return Fit(beta, loss, bool(descent @ descent < STALLED * floor))
        shape = shape_at(problem, columns, beta, 100 * floor)
        descent = -shape.gradient @ (axes := shape.axes)
        if descent @ descent > 1000 * floor:
            descent = _along(_walls(problem, columns, beta, 200 * floor, axes), descent)
        if descent @ descent <= 1000 * floor:
            return Fit(beta, loss, True)
        beta, loss = _advanced(problem, columns, beta, loss, axes @ descent)
    return Fit(beta, loss, False)


def floor_at(problem: Problem, loss: float) -> float:
    return FLOOR_IN_TOLERANCES * TOLERANCE * (1 + max(abs(loss), abs(problem.null_losses.item())))


def shape_at(problem: Problem, columns: Array, beta: Array, floor: float) -> Shape:
    ((_, gradient, diagonal, hessian),) = problem.derivatives(
        0, [Point(columns, beta.ravel(), floor)]
    )
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(hessian / lengths / lengths[:, None])
    vectors /= lengths[:, None]
    curved, weak = (
        vectors[:, values > WEAK] / np.sqrt(values[values > WEAK]),
        vectors[:, values <= WEAK],
    )
    if weak.size and problem.family.is_coupled:
        # Such a curvature has no root in the rows, so its own digits must do.
        own = values[values <= WEAK]
        is_real = own > ROUNDING
        curved, weak = (
            np.hstack([curved, weak[:, is_real] / np.sqrt(own[is_real])]),
            weak[:, ~is_real],
        )
    elif weak.size:
        roots, turn = np.linalg.svd(_triangle(problem, columns, beta, floor, weak))[1:]
        weak, rank = weak @ turn.T, (roots > FLAT).sum()
        curved, weak = np.hstack([curved, weak[:, :rank] / roots[:rank]]), weak[:, rank:]
    return Shape(gradient, curved, weak, lengths)


def runs_off(problem: Problem, columns: Array, beta: Array, shape: Shape) -> Array:
    """`Shape.is_unbounded` for a coupled family: a coefficient whose information has all gone."""
    start = np.zeros_like(beta)
    start[0] = problem.intercepts[0]
    at_first = shape_at(problem, columns, start, 0.0)
    now, before = (np.linalg.norm(each.axes, axis=1) for each in (shape, at_first))
    # One extreme cell also loses its information, but leaves its coefficient to the other rows.
    is_lost = (now > 1e3 * before) & (np.abs(beta.ravel()) < 0.01 * now)
    return (is_lost | shape.is_unbounded) & ~at_first.is_unbounded


def _triangle(problem: Problem, columns: Array, beta: Array, floor: float, axes: Array) -> Array:
    """A square root of the Hessian along these axes, with no digits lost to squaring."""
    family, (d, q), k = problem.family, beta.shape, axes.shape[1]
    size = max(k, CELLS_AT_ONCE // ((q + 1) * max(k, q)))

    def stacked(*parts: Array) -> Array:
        return np.asarray(np.linalg.qr(np.vstack(parts), "r"))

    def measure(rows: StandardRows, span: slice) -> Sums:
        triangle = np.zeros((k, k))
        for start in range(span.start, span.stop, size):
            part = slice(start, min(start + size, span.stop))
            weights, eta = rows.weights[0, part], rows.predictor(columns, beta, part)
            roots = family.curvature_roots(rows.y[part], eta, least_chances(weights, floor))
            moves = (rows.X[columns, part].T @ axes.reshape(d, -1)).reshape(-1, q, k)
            scaled = (roots * np.sqrt(weights)).transpose(2, 0, 1) @ moves
            triangle = stacked(triangle, scaled.reshape(-1, k))
        return [triangle]

    return problem.rows.total(measure, lambda left, right: [stacked(*left, *right)])[0]


def _advanced(
    problem: Problem, columns: Array, beta: Array, loss: float, step: Array
) -> tuple[Array, float]:
    """The whole step, or else the best part of it, with the loss there."""
    # Nearly collinear columns make the loss this noisy.
    limit = loss + 1e-10 * (1 + abs(loss))
    for shares in ([1.0], 0.3 ** np.arange(1, 8), [*0.1 ** np.arange(4, 24), 0.0]):
        trials = [beta + share * step.reshape(beta.shape) for share in shares]
        points = [Point(columns, trial.ravel(), 0.0, len(columns)) for trial in trials]
        losses = np.nan_to_num([sums[0] for sums in problem.derivatives(0, points)], nan=np.inf)
        if losses.min() <= limit:
            break
    return trials[losses.argmin()], losses.min()


def _walls(problem: Problem, columns: Array, beta: Array, floor: float, axes: Array) -> Array:
    """For each outcome that is all but impossible, the way along the axes that keeps it so."""
    family = problem.family

    def strongest(*walls: Array) -> Sums:
        every = np.vstack(walls)
        return [every[np.argsort(-np.abs(every).max(axis=1))[:MOST_WALLS]]]

    def find(rows: StandardRows, span: slice) -> Sums:
        chances, ways = family.misses(rows.y[span], rows.predictor(columns, beta, span))
        is_near = (chances > 0) & (chances * rows.weights[0, span] < floor)
        way, row = np.nonzero(is_near & ways.any(axis=1))
        walls = rows.X[columns, span].T[row, :, None] * ways[way, None, :, row]
        return strongest(walls.reshape(len(row), beta.size) @ axes)

    return problem.rows.total(find, lambda left, right: strongest(*left, *right))[0]


def _along(walls: Array, descent: Array) -> Array:
    """The nearest step that goes through no wall."""
    if not len(walls):
        return descent
    normals = walls.T / np.maximum(np.linalg.norm(walls, axis=1), 1e-300)
    return descent + normals @ nnls(normals, -descent, maxiter=100 * len(walls))[0]
