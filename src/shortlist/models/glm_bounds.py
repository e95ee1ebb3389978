"""Proven bounds on a neighbouring model's deviance, which spare most exact fits.

Any fitted means that satisfy a model's score equations bound its deviance from below, by
convex duality. One linear step from the current means gives such means, so long as it changes
no mean by more than its own size. The family says by how much the divergence between the two sets
of means can then exceed their chi-squared distance.
"""

from dataclasses import dataclass

import numpy as np

from shortlist._types import Array
from shortlist.families.expansion import Expansion
from shortlist.solvers.newton import Point, Problem, expansion_at, moved
from shortlist.solvers.rows import StandardRows, Sums

WORST_CONDITION = 1e8
SLACK = 1e-6
LOOSE = 0.5


@dataclass(frozen=True)
class Bounds:
    """For each row of X taken alone."""

    most_gain: Array
    least_loss: Array


def loss_bound(problem: Problem, point: Point, reach: Array) -> tuple[float, Array]:
    """A bound on the least loss of these columns, from any point near it; and the step there."""
    ((loss, gradient, _, lower),) = problem.derivatives(0, [point])
    if np.isfinite(loss + lower.sum()):
        values, vectors = np.linalg.eigh(lower)
        if values[0] > values[-1] / WORST_CONDITION:
            step = -vectors @ (gradient @ vectors / values)
            change = np.abs(step) @ moved(problem.family, point.beta).reaches(reach)[point.columns]
            gain = -gradient @ step * problem.family.divergence_factor(change) + SLACK
            return loss - gain / 2 if change < 1 else -np.inf, step
    return -np.inf, np.zeros(len(gradient))


def bounds(problem: Problem, columns: Array, beta: Array, reach: Array) -> Bounds:
    """At the fit `beta` of one equation. `reach` is each column's largest absolute value."""
    family, divergence_factor = problem.family, problem.family.divergence_factor

    reach, extra = moved(family, beta).reaches(reach), slice(1, family.n_leading)
    expansions: list[Expansion] = []

    def measure(rows: StandardRows, span: slice) -> Sums:
        X, own = rows.X[:, span], expansion_at(family, rows, 0, span, Point(columns, beta, 0.0))
        expansions[:] = [own]
        return own.products(X[columns], X), own.squares(X)

    products, squares = problem.rows.total(measure)
    cross, score = products[:-1], -products[-1]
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
            own *= step[part, None]
            change[part] = expansions[0].falls(own)
        change[loose] += np.abs(step[loose]) * (reach[extra] @ np.abs(projection[extra, loose]))
    valid = (change < 1) & (information > squares * SLACK)
    most_gain[valid] = (score * step * divergence_factor(change))[valid] + SLACK

    step = beta / np.diag(inverse)
    change = np.abs(step) * (reach[columns] @ np.abs(inverse))
    share = 1 / (1 + change)
    least_loss[columns] = (
        beta * step * share * (2 - share * divergence_factor(share * change)) * (1 - SLACK)
    )
    return Bounds(most_gain, least_loss)
