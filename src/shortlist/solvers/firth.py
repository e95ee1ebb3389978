"""Firth's estimates, which stay finite where the classes separate (Firth 1993).

They maximise the log-likelihood plus half the log-determinant of the information.
"""

import numpy as np
from scipy.optimize import minimize

from shortlist._types import Array
from shortlist.solvers.conditioning import shape_at
from shortlist.solvers.newton import Point, Problem
from shortlist.solvers.rows import StandardRows, Sums

MOST_ROUNDS, STEPS_A_ROUND = 40, 12
TOLERANCE = 1e-12
NUDGE = 1e-3
CELLS_AT_ONCE = 1 << 22


def fit_by_firth(problem: Problem, columns: Array) -> tuple[Array, Array]:
    """The coefficients, and a root of their covariance. `columns` must be independent."""
    beta = np.zeros((len(columns), problem.intercepts.shape[1]))
    beta[0] = problem.intercepts[0]
    for _ in range(MOST_ROUNDS):
        # Along these axes the information is the identity, so a quasi-Newton search starts well.
        axes = shape_at(problem, columns, beta, 0.0).curved
        found = minimize(
            _penalised, np.zeros(axes.shape[1]), (problem, columns, beta, axes), "L-BFGS-B", True,
            options={"maxiter": STEPS_A_ROUND, "ftol": 0, "gtol": TOLERANCE**0.5 / 10},
        )  # fmt: skip
        beta = beta + (axes @ found.x).reshape(beta.shape)
        if found.jac @ found.jac < TOLERANCE or found.x @ found.x < TOLERANCE:
            break
    return beta, shape_at(problem, columns, beta, 0.0).curved


def _penalised(
    step: Array, problem: Problem, columns: Array, start: Array, axes: Array
) -> tuple[float, Array]:
    """The penalised loss a step along the axes from the start, and its gradient along them."""
    beta, (d, q) = start + (axes @ step).reshape(start.shape), start.shape
    ((loss, gradient, _, lower),) = problem.derivatives(0, [Point(columns, beta.ravel(), 0.0)])
    if not np.isfinite(loss + lower.sum()):
        # Past where the likelihood exists, as when cut points cross.
        return 2 * abs(problem.null_losses.item()) + 1e3 * (1 + step @ step), 2e3 * step
    hessian = np.tril(lower) + np.tril(lower, -1).T
    values, vectors = np.linalg.eigh(axes.T @ hessian @ axes)
    values = np.maximum(values, 1e-14 * values[-1] + 1e-300)
    root, family = (axes @ vectors / np.sqrt(values)).reshape(d, -1), problem.family
    size = max(1, CELLS_AT_ONCE // root.shape[1])

    def penalty_gradient(rows: StandardRows, span: slice) -> Sums:
        total = np.zeros((d, q))
        for first in range(span.start, span.stop, size):
            part = slice(first, min(first + size, span.stop))
            X, y, eta = rows.X[columns, part], rows.y[part], rows.predictor(columns, beta, part)
            moves = (X.T @ root).reshape(len(y), q, -1)
            leverages = (moves @ moves.mT).transpose(1, 2, 0) * rows.weights[0, part]
            for a, nudge in enumerate(1e-4 * np.eye(q)[:, :, None]):
                above, below = (family.derivatives(y, eta + s * nudge)[1] for s in (1, -1))
                total[:, a] += X @ np.einsum("abi,abi->i", leverages, above - below) / 4e-4
        return [total]

    if family.is_coupled:
        pull = _by_differences(problem, columns, beta.ravel(), root, gradient)
    else:
        (pull,) = problem.rows.total(penalty_gradient)
    return loss - np.log(values).sum() / 2, (gradient - pull.ravel()) @ axes


def _by_differences(
    problem: Problem, columns: Array, beta: Array, root: Array, gradient: Array
) -> Array:
    """The penalty's gradient, from the second differences of the loss's along each axis."""
    sizes = NUDGE / np.maximum(np.abs(root).max(axis=0), 1)
    steps = np.hstack([root * sizes, -root * sizes]).T
    found = problem.derivatives(0, [Point(columns, beta + s, 0.0, len(columns)) for s in steps])
    return np.tile(sizes**-2, 2) @ [sums[1] - gradient for sums in found] / 2
