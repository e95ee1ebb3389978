"""Penalised linear and logistic fits of many subsets on several sets of training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.target import one_value_error
from shortlist.data.terms import Ragged
from shortlist.solvers.compression import compress
from shortlist.solvers.objectives import Objective
from shortlist.solvers.ridge import RidgeSolver

Train = Array | None
"""Positions of training rows; None for all."""


class Unsolved(Exception):
    """This problem is better left to scikit-learn."""


@dataclass(frozen=True)
class Coefficients:
    """Of several subsets in one fold, in the units of the encoded data."""

    intercepts: Array
    """Subsets by equations."""
    slopes: Array
    """The subsets' columns, end to end, by equations."""


class Penalised(Protocol):
    def solve(self, subsets: Ragged) -> list[Coefficients]:
        """One result a fold."""

    def descend(self, fold: int, columns: Array) -> Coefficients:
        """Like `solve`, and quickest for a subset of the columns of the last call in this fold."""

    def can_solve(self, width: int) -> bool: ...

    def spread(self, fold: int) -> Array:
        """Each column's standard deviation, or 0 where it is constant."""

    def covariance(self, fold: int, columns: Array) -> Array: ...

    def require_unique_answers(self) -> None:
        """Raise `Unsolved` where the estimator's answer would depend on its solver."""


class PenalisedLinear:
    def __init__(self, design: Design, objective: Objective, trains: Sequence[Train]) -> None:
        parts = [
            design if t is None else replace(design, source=design.sample.view(t)) for t in trains
        ]
        self.solvers = [RidgeSolver(compress(part), objective) for part in parts]
        if not any(solver.data.y.any() for solver in self.solvers):
            raise one_value_error(design.target.name)

    def can_solve(self, width: int) -> bool:
        return True

    def require_unique_answers(self) -> None:
        """Least squares always has one: the shortest."""

    def solve(self, subsets: Ragged) -> list[Coefficients]:
        results = []
        for solver in self.solvers:
            slopes, data = solver.solve(subsets), solver.data
            intercepts = data.y_mean - subsets.sums(slopes * data.x_mean[subsets.values])
            results.append(Coefficients(intercepts[:, None], slopes[:, None]))
        return results

    def descend(self, fold: int, columns: Array) -> Coefficients:
        solver = self.solvers[fold]
        slopes = solver.descend(columns)
        intercept = solver.data.y_mean - solver.data.x_mean[columns] @ slopes
        return Coefficients(np.array([[intercept]]), slopes[:, None])

    def spread(self, fold: int) -> Array:
        return self.solvers[fold].spread

    def covariance(self, fold: int, columns: Array) -> Array:
        data = self.solvers[fold].data
        return data.X[:, columns].T @ data.X[:, columns] / data.weight
