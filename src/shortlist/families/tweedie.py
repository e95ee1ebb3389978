"""Amounts that may be exactly 0, such as claims, with a log link."""

from numbers import Real
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.data.target import Target
from shortlist.families.base import Family, Totals
from shortlist.families.expansion import Expansion, by_rows
from shortlist.families.links import LogLink


class Tweedie(LogLink):
    """The variance is the dispersion times the mean to a power between 1 and 2.

    The loss is a sum of two exponentials of eta with rates under 1, so Poisson's bounds hold.
    """

    name, title, ratio_name = "tweedie", "Tweedie", "mean ratio"
    is_named_for_someone = True
    has_dispersion = has_t_tests = has_bounds = True
    has_likelihood = False
    power = 1.5

    @classmethod
    def of(cls, target: Target, power: float | None) -> Family:
        if power is not None and not (isinstance(power, Real) and 1 < power < 2):
            raise ValueError(
                f"power={power!r} must lie between 1 and 2. For those ends use family='poisson' "
                "or 'gamma'."
            )
        return cls(target).but(power=cls.power if power is None else float(power))

    def variance(self, mean: Array) -> Array:
        return mean**self.power

    def deviances(self, y: Array, eta: Array) -> Array:
        (falling, rising), p = self._terms(y, eta), self.power
        return 2 * (falling[0] / (p - 1) + rising[0] / (2 - p) - y ** (2 - p) / (p - 1) / (2 - p))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        falling, rising = self._terms(y, eta)
        return rising - falling, rising[None]

    def expand(self, y: Array, eta: Array, weights: Array, floor: float) -> Expansion:
        (falling,), (rising,) = self._terms(y, eta)
        curvatures = rising if self.is_expected else rising + (self.power - 1) * (falling - rising)
        return by_rows(
            lambda: weights @ self.deviances(y, eta) / 2,
            rising - falling,
            curvatures,
            weights,
            floor,
        )

    def row_constants(self, y: Array, offset: Array) -> Array:
        return np.vstack([super().row_constants(y, offset), y > 0])

    def n_events(self, totals: Totals) -> float:
        return totals.sums.item(3)

    def log_likelihood(self, deviance: float, totals: Totals) -> float:
        return np.nan

    def figures(self) -> dict[str, float]:
        return {"power": self.power}

    def statsmodels_family(self, sm: Any) -> Any:
        return sm.families.Tweedie(sm.families.links.Log(), self.power)

    def _terms(self, y: Array, eta: Array) -> tuple[Array, Array]:
        return y * self.mean((1 - self.power) * eta), self.mean((2 - self.power) * eta)
