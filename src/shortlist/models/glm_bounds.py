"""Proven bounds on a neighbouring model's deviance, which spare most exact fits.

Any fitted means that satisfy a model's score equations bound its deviance from below, by
convex duality. One linear step from the current means gives such means, so long as it changes
no mean by more than its own size. With m the largest relative change, twice the divergence
between the two sets of means is at most (1 + m/3 + 2m²/3) times their chi-squared distance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from shortlist._types import Array
from shortlist.solvers.newton import Problem, StandardRows, Sums

WORST_CONDITION = 1e8
SLACK = 1e-6
LOOSE = 0.5


@dataclass(frozen=True)
class Bounds:
    """For each row of X taken alone."""

    most_gain: Array
    least_loss: Array


def _divergence_factor(change: Array) -> Array:
    return 1 + np.minimum(change, 1) * (1 + 2 * np.minimum(change, 1)) / 3


def bounds(problem: Problem, columns: Array, beta: Array, reach: Array) -> Bounds:
    """At the fit `beta` of one equation. `reach` is each column's largest absolute value."""
    is_poisson = problem.is_poisson

    def measure(rows: StandardRows, span: slice) -> Sums:
        X, weights = rows.X[:, span], rows.weights[0, span]
        chosen = X[columns]
        linear = beta @ chosen + rows.offset[span]
        mean = np.exp(linear) if is_poisson else expit(linear)
        variance = weights * mean * (1 if is_poisson else 1 - mean)
        products = np.vstack([chosen * variance, weights * (rows.y[span] - mean)]) @ X.T
        return products, np.einsum("ij,ij,j->i", X, X, variance)

    products, squares = problem.rows.total(measure)
    cross, score = products[:-1], products[-1]
    most_gain, least_loss = np.full(len(reach), np.inf), np.zeros(len(reach))
    values, vectors = np.linalg.eigh(cross[:, columns])
    if values[0] <= values[-1] / WORST_CONDITION:
        return Bounds(most_gain, least_loss)
    inverse = vectors / values @ vectors.T

    projection = inverse @ cross
    information = squares - np.einsum("ij,ij->j", cross, projection)
    step = score / np.maximum(information, 1e-100)
    change = np.abs(step) * (reach + reach[columns] @ np.abs(projection))
    if isinstance(rows := problem.rows, StandardRows) and len(
        loose := np.flatnonzero(change > LOOSE)
    ):
        # With few rows the steps are long, and it pays to measure what was only bounded.
        chosen = rows.X[columns]
        for part in np.array_split(loose, 1 + len(loose) * len(rows.y) // 2**16):
            own = rows.X[part] - projection[:, part].T @ chosen
            change[part] = np.abs(step[part]) * np.abs(own, out=own).max(axis=1)
    valid = (change < 1) & (information > squares * SLACK)
    most_gain[valid] = (score * step * _divergence_factor(change))[valid] + SLACK

    step = beta / np.diag(inverse)
    change = np.abs(step) * (reach[columns] @ np.abs(inverse))
    share = 1 / (1 + change)
    least_loss[columns] = (
        beta * step * share * (2 - share * _divergence_factor(share * change)) * (1 - SLACK)
    )
    return Bounds(most_gain, least_loss)
