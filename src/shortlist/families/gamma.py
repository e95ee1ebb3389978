"""Positive amounts, such as costs, with a log link."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from shortlist._types import Array
from shortlist.families.base import Totals
from shortlist.families.expansion import Expansion, by_rows
from shortlist.families.links import LogLink


class Gamma(LogLink):
    """The variance is the dispersion times the mean's square.

    The loss, y exp(-eta) + eta, is Poisson's in -eta, so its bounds hold.
    """

    name, title, ratio_name = "gamma", "Gamma", "mean ratio"
    has_dispersion = has_t_tests = has_bounds = True

    def check_range(self, lowest: float, highest: float) -> None:
        if lowest <= 0:
            cure = "tweedie', which takes zeros" if lowest == 0 else "gaussian'"
            raise ValueError(
                f"family='gamma' needs positive values, but {self.target.name!r} has "
                f"{'zeros' if lowest == 0 else 'negative ones'}. Use family='{cure}."
            )

    def variance(self, mean: Array) -> Array:
        return mean**2

    def deviances(self, y: Array, eta: Array) -> Array:
        logs = np.log(y) - eta[0]
        return 2 * (self.mean(logs) - 1 - logs)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return 1 - y * self.mean(-eta), np.ones_like(eta)[None]

    def expand(self, y: Array, eta: Array, weights: Array, floor: float) -> Expansion:
        ratios = y * self.mean(-eta[0])
        curvatures = np.ones(len(y)) if self.is_expected else ratios
        return by_rows(
            lambda: weights @ (ratios - 1 - np.log(ratios)), 1 - ratios, curvatures, weights, 0.0
        )

    def saturated(self, y: Array) -> Array:
        return -np.log(y)

    def log_likelihood(self, deviance: Any, totals: Totals) -> Any:
        """As in R, at the dispersion that is the mean deviance."""
        shape = totals.weight / deviance
        # Past this, Stirling's series keeps the digits that the difference would lose.
        each = np.where(
            shape < 1e5,
            shape * (np.log(shape) - 1) - gammaln(shape),
            np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape),
        )
        return totals.weight * (each - 1 / 2) + totals.sums[0]

    def statsmodels_family(self, sm: Any) -> Any:
        return sm.families.Gamma(sm.families.links.Log())
