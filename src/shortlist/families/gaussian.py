"""A quantity with normal errors: least squares."""

from math import log, pi
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.data.target import Target
from shortlist.families.base import Family, Totals


class Gaussian(Family):
    """The deviance is the residual sum of squares. A weight divides a row's variance."""

    name, title = "gaussian", "Least-squares"
    is_least_squares = has_dispersion = has_t_tests = True

    @classmethod
    def is_default_for(cls, target: Target) -> bool:
        return target.classes is None and target.kind is None

    def mean(self, eta: Array) -> Array:
        return eta

    def link(self, mean: Array) -> Array:
        return mean

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def deviances(self, y: Array, eta: Array) -> Array:
        return (y - eta[0]) ** 2

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return eta - y, np.ones_like(eta)[None]

    def log_likelihood(self, deviance: float, totals: Totals) -> float:
        n = totals.n_rows
        return (totals.log_weights - n * (log(2 * pi * deviance / n) + 1)) / 2

    def deviance_at(self, log_likelihood: Array, totals: Totals) -> Array:
        exponent = (totals.log_weights - 2 * log_likelihood) / totals.n_rows - 1
        return np.exp(np.minimum(exponent, 600)) * totals.n_rows / (2 * pi)

    def describe(self, scale: float) -> str:
        return f"{self.title} model of {self.target.name}, a quantity."

    def in_statsmodels(
        self, y: Any, X: Any, weights: Array | None, offset: Array | None, scale: float,
        **errors: Any,
    ) -> Any:  # fmt: skip
        import statsmodels.api as sm

        return (sm.OLS(y, X) if weights is None else sm.WLS(y, X, weights)).fit(**errors)
