"""A loss of one equation around a fit, to second order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shortlist._types import Array
from shortlist.kernels.limits import UNLIKELY


@dataclass(frozen=True)
class Leading:
    """The derivatives in the parameters that come first and that no column stands for."""

    places: slice
    gradient: Array
    hessian: Array
    against_rows: Callable[[], Array] | None = None
    """The second derivatives in them and in each row's predictor, unless they are all 0."""
    by_row: Callable[[], Array] | None = None
    """Each row's part of `gradient`, unless it is of no account."""


@dataclass(frozen=True)
class Expansion:
    """With the weights applied. Matrices are variables by rows, and begin with the leading ones."""

    loss: Callable[[], float]
    slopes: Array
    curvatures: Array
    leading: Leading | None = None

    def times(self, X: Array) -> Array:
        """The Hessian in the rows' predictors, applied to each variable."""
        return X * self.curvatures

    def squares(self, X: Array) -> Array:
        """The Hessian's diagonal, but for the leading parameters."""
        return np.einsum("ij,ij,j->i", X, X, self.curvatures)

    def falls(self, moves: Array) -> Array:
        """For each move of the predictors, the largest share by which it could lower a mean."""
        return np.abs(moves, out=moves).max(axis=1)

    def products(self, left: Array, right: Array, is_whole: bool = True) -> Array:
        """The Hessian between two sets of variables, over a last row of the gradient in `right`.

        Unless `is_whole`, `left` lacks the leading ones.
        """
        products = np.vstack([self.times(left), self.slopes]) @ right.T
        if (own := self.leading) is not None:
            rows = own.against_rows() if own.against_rows else None
            products[:-1, own.places] = 0 if rows is None else left @ rows.T
            products[-1, own.places] = own.gradient
            if is_whole:
                products[own.places] = 0 if rows is None else rows @ right.T
                products[own.places, own.places] = own.hessian
        return products

    def scores(self, X: Array) -> Array:
        """Each row's influence on the gradient."""
        scores = X * self.slopes
        if self.leading and self.leading.by_row:
            scores[self.leading.places] = self.leading.by_row()
        return scores


def least_chances(weights: Array, floor: float) -> Array:
    """For each row, the chance under which an outcome counts as impossible."""
    return np.minimum(floor / np.maximum(weights, 1e-300), UNLIKELY)


def by_rows(
    loss: Callable[[], float], slopes: Array, curvatures: Array, weights: Array, floor: float,
    leading: Leading | None = None,
) -> Expansion:  # fmt: skip
    """From each row's own derivatives. A row that is all but certain has none."""
    if floor and curvatures.min() < 2 * min(UNLIKELY, floor / max(weights.min(), 1e-300)):
        weights = weights * (np.abs(slopes) + curvatures >= 2 * least_chances(weights, floor))
    return Expansion(loss, slopes * weights, curvatures * weights, leading)
