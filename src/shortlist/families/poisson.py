"""Counts, with a log link and an optional offset."""

from math import log
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from shortlist._types import Array
from shortlist.families.base import Totals
from shortlist.families.links import LogLink, overdispersion


class Poisson(LogLink):
    """The mean and the variance are exp(eta)."""

    name, title = "poisson", "Poisson"
    ratio_name, fused_loss = "rate ratio", "poisson"
    default_scoring = "r2"
    is_named_for_someone = True
    has_dispersion = has_bounds = True

    def variance(self, mean: Array) -> Array:
        return mean

    def deviances(self, y: Array, eta: Array) -> Array:
        return 2 * (xlogy(y, y) - y * eta[0] - y + self.mean(eta[0]))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        return mean - y, mean[None]

    def row_constants(self, y: Array, offset: Array) -> Array:
        least_loss = y - xlogy(y, y)
        return np.array([-least_loss - gammaln(y + 1), least_loss, y, np.exp(offset), y * offset])

    def null_fit(self, totals: Totals) -> tuple[Array, float | None]:
        _, least_loss, count, exposure, with_offset = totals.sums.tolist()
        intercept = log(count / exposure)
        return np.array([intercept]), 2 * (count * (1 - intercept) - with_offset - least_loss)

    def n_events(self, totals: Totals) -> float:
        return totals.sums.item(2)

    def least_loss(self, totals: Totals) -> float:
        return totals.sums.item(1)

    def dispersion(self, pearson: float, df_residual: float) -> float:
        return overdispersion(pearson, df_residual)

    def statsmodels_family(self, sm: Any) -> Any:
        return sm.families.Poisson()
