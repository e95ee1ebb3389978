"""Criteria that trade fit against size. Inside a search, lower is always better."""

from dataclasses import dataclass
from math import isclose, lgamma, log
from typing import Any, Protocol

import numpy as np

from shortlist._types import Array
from shortlist.data.terms import Space
from shortlist.models.protocols import Likelihood

LABELS = {
    "pvalue": "p-value",
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "ebic": "EBIC",
    "adj_r2": "adjusted R²",
    "cp": "Mallows' Cp",
    "deviance": "penalised deviance",
}
LEAST_SQUARES_ONLY = ("adj_r2", "cp")
# The fall in scaled deviance at which one coefficient has a p-value of 0.01.
SIGNIFICANT = 6.6349


class SubsetCriterion(Protocol):
    """Turns a fit into a value that never falls as the deviance rises."""

    def value(self, deviance: float, df: int, size: int) -> float: ...

    def reported(self, deviance: float, df: int, size: int) -> float:
        """The fit's score as users know it."""


@dataclass(frozen=True)
class Score:
    """Judges by a model's own score, whose negative is its deviance, less a price a term."""

    price: float = 0.0

    def value(self, deviance: float, df: int, size: int) -> float:
        return deviance + self.price * size

    def reported(self, deviance: float, df: int, size: int) -> float:
        return -deviance


@dataclass(frozen=True)
class Criterion:
    """AIC and BIC count parameters as statsmodels does: the error variance is not one.

    "deviance" is for a family with no likelihood, and asks each coefficient to be significant.
    """

    name: str
    model: Likelihood
    space: Space
    full_variance: float = 1.0
    """The dispersion with every term in, for Cp and the scaled deviance."""
    n_counted: int = 0
    """The candidates that there were, where that is more than `space` has."""

    def value(self, deviance: float, df: int, size: int) -> float:
        model, n = self.model, self.model.n_rows
        n_params = df + model.family.n_intercepts
        if self.name == "adj_r2":
            return deviance / max(n - n_params, 1e-9) / (model.null_deviance / (n - 1)) - 1
        if self.name == "cp":
            return deviance / self.full_variance - n + 2 * n_params
        if self.name == "deviance":
            return deviance / self.full_variance + self._deviance_price * df
        log_likelihood = model.family.log_likelihood(deviance, model.totals)
        return float(-2 * log_likelihood + self._penalty(n_params) + self.size_penalty(size))

    def deviance_at(self, value: Array, df: Array) -> Array:
        """The inverse of `value`, with no size penalty."""
        model, n = self.model, self.model.n_rows
        n_params = df + model.family.n_intercepts
        if self.name == "adj_r2":
            return (value + 1) * np.maximum(n - n_params, 1e-9) * model.null_deviance / (n - 1)
        if self.name == "cp":
            return (value + n - 2 * n_params) * self.full_variance
        if self.name == "deviance":
            return (value - self._deviance_price * df) * self.full_variance
        return model.family.deviance_at((self._penalty(n_params) - value) / 2, model.totals)

    def _penalty(self, n_params: Any) -> Any:
        n = self.model.family.sample_size(self.model.totals)
        if self.name == "aicc":
            return 2 * n_params * n / np.maximum(n - n_params - 1, 1e-9)
        return n_params * (2 if self.name == "aic" else log(n))

    @property
    def _deviance_price(self) -> float:
        """Among very many terms, the best of the useless ones gains about 2 ln p."""
        return max(SIGNIFICANT, 2 * log(self._n_candidates))

    @property
    def _n_candidates(self) -> int:
        return self.n_counted or self.space.size

    def size_penalty(self, size: int) -> float:
        """EBIC's 2 ln C(p, k), over the terms that are free to choose."""
        if self.name != "ebic":
            return 0.0
        p, k = (count - len(self.space.forced) for count in (self._n_candidates, size))
        p = max(p, k)  # Pairs are not counted beforehand.
        return 2 * (lgamma(p + 1) - lgamma(k + 1) - lgamma(p - k + 1))

    def reported(self, deviance: float, df: int, size: int) -> float:
        return self.shown(self.value(deviance, df, size))

    def shown(self, value: float) -> float:
        return -value if self.name == "adj_r2" else value


def is_below(value: float, other: float) -> bool:
    """Lower by more than rounding."""
    return value < other and not isclose(value, other, rel_tol=1e-11, abs_tol=1e-13)
