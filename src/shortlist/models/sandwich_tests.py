"""Score tests with a sandwich variance, which assume only that the units are independent.

The residuals are those of the fit without the tested columns. Unlike a Wald test's, they are not
shrunk by the very effect that is in doubt, and they exist where that effect separates the classes.
Each unit's score is inflated for its leverage, and the statistic is Hotelling's.

Those residuals hold the effect itself, so where a few units carry a column, no effect is large
enough to show. A second test therefore takes its variance from the fit with the column.
"""

from math import log, nan
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.measures.log_p_values import log_f_tail
from shortlist.models.scores import Units

# Of the scaled cross-products; a direction below it is aliased.
LEAST_EIGENVALUE = 1e-12
LEAST_SPARE_UNITS = 4
MOST_LEVERAGE = 0.9
# The second test is the less exact, so it gets only this share of the level.
SECOND_SHARE = 0.25


class SandwichTests:
    """Of some columns of X given the others. `curvatures` weighs each row as the fits do."""

    def __init__(self, X: Array, curvatures: Array, units: Units) -> None:
        self.curvatures, self.units = curvatures, units
        centred = X - curvatures @ X / curvatures.sum()
        products = centred.T * curvatures @ centred
        unit = 1 / np.sqrt(np.where(np.diag(products) > 0, np.diag(products), np.inf))
        values, vectors = np.linalg.eigh(products * unit * unit[:, None])
        is_real = values > LEAST_EIGENVALUE * max(values[-1], 1)
        values, vectors = values[is_real], vectors[:, is_real]
        self._duals, self._coordinates = vectors / np.sqrt(values), vectors * np.sqrt(values)
        self._basis = centred @ (self._duals * unit[:, None])
        self._leverages = curvatures * (np.vecdot(self._basis, self._basis) + 1 / curvatures.sum())

    def log_p(self, tested: Array, slopes: Array) -> float:
        """`slopes`, equations by rows, are of the fit without the tested columns.

        NaN where there are too few units for so many coefficients.
        """
        lost = self._lost_directions(tested)
        if not lost.size:
            return 0.0
        units, own = self.units, self._basis @ lost
        if units.count < lost.shape[1] * len(slopes) + LEAST_SPARE_UNITS:
            return nan
        scores = units.sums((own[:, :, None] * slopes.T[:, None, :]).reshape(len(own), -1))
        total, kept = (
            scores.sum(axis=0),
            1 - np.minimum(self._shares_lost(own, lost), MOST_LEVERAGE),
        )
        values, vectors = np.linalg.eigh(scores.T / kept @ scores)
        is_real = values > LEAST_EIGENVALUE * values[-1]
        if not (df := int(is_real.sum())):
            return 0.0
        share = ((total @ vectors[:, is_real]) ** 2 / values[is_real]).sum() / units.count
        return log_f_tail(max(1 - share, 0.0), df, units.count - df)

    def second_log_p(self, tested: Array, slopes: Array, full: Self, residuals: Array) -> float:
        """For one column. `full` and `residuals` are of the fit with it.

        The variance is the jackknife's, and the degrees of freedom are Satterthwaite's.
        """
        lost, units, q = self._lost_directions(tested), self.units, len(slopes)
        if lost.shape[1] != 1 or (full_lost := full._lost_directions(tested)).shape[1] != 1:
            return 0.0
        own = (self._basis @ lost)[:, 0]
        shares = units.sums(self.curvatures * own**2)
        if (df := min(1 / (shares @ shares), units.count - 1) - q + 1) < 1:
            return 0.0
        leverages = np.maximum(self._unit_leverages(lost), full._unit_leverages(full_lost))
        scores = units.sums((own * residuals).T) / np.maximum(1 - leverages, 1e-3)[:, None]
        # Units that all went one way have no residuals, so the rows' usual spread is a floor.
        variances = (scores.T @ scores, residuals @ residuals.T / self.curvatures.sum())
        total = slopes @ own
        statistic = min(
            total
            @ np.linalg.solve(each + 1e-200 * np.eye(q) + 1e-12 * np.diag(each.diagonal()), total)
            for each in variances
        )
        return min(log_f_tail(1 / (1 + statistic / (df + q - 1)), q, df) - log(SECOND_SHARE), 0.0)

    def _unit_leverages(self, lost: Array) -> Array:
        own = self._basis @ lost
        return self._shares_lost(own, lost) + self.units.sums(self.curvatures * own[:, 0] ** 2)

    def _lost_directions(self, tested: Array) -> Array:
        """Orthonormal mixes of the basis that only the tested columns give."""
        if len(self._duals) == self._duals.shape[1]:
            duals = self._duals[tested].T
            return duals / np.linalg.norm(duals) if len(tested) == 1 else np.linalg.qr(duals)[0]
        _, lengths, turn = np.linalg.svd(np.delete(self._coordinates, tested, axis=0))
        return turn[(lengths**2 > LEAST_EIGENVALUE).sum() :].T

    def _shares_lost(self, own: Array, lost: Array) -> Array:
        """Of each unit's score's variance, what fitting the other columns has taken away."""
        curvatures, units = self.curvatures, self.units
        if units.are_rows:
            return self._leverages - curvatures * np.vecdot(own, own)
        taken = np.zeros(units.count)
        for column in (own * curvatures[:, None]).T:
            along = units.sums(self._basis * column[:, None])
            taken += np.vecdot(along, along) - np.vecdot(along @ lost, along @ lost)
            taken += units.sums(column) ** 2 / curvatures.sum()
        return taken / np.maximum(units.sums(curvatures * np.vecdot(own, own)), 1e-300)
