"""Two classes: logistic regression."""

from typing import Any

import numpy as np
from scipy.special import expit

from shortlist._types import Array
from shortlist.data.target import Target
from shortlist.families.base import Family
from shortlist.families.multinomial import Multinomial
from shortlist.families.proportions import Proportions


class Binomial(Multinomial):
    """The multinomial model with one equation, for the second class, which is the event."""

    name, title = "binomial", "Logistic"
    has_column_for_each_class = False
    has_bounds = takes_offset = True
    predictions, in_statsmodels = Family.predictions, Family.in_statsmodels

    def __init__(self, target: Target) -> None:
        if target.n_classes != 2:
            raise ValueError(
                f"family='binomial' needs two classes, but {target.name!r} has "
                f"{target.n_classes}. Use family='multinomial', or give trials= for proportions."
            )
        super().__init__(target)

    @classmethod
    def of(cls, target: Target, power: float | None) -> Family:
        return super().of(target, power) if target.kind is None else Proportions.of(target, power)

    @classmethod
    def is_default_for(cls, target: Target) -> bool:
        return target.n_classes == 2 or target.kind == Proportions.kind

    def mean(self, eta: Array) -> Array:
        return expit(eta)

    def deviances(self, y: Array, eta: Array) -> Array:
        against = (1 - 2 * y) * eta[0]
        return 2 * (np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against))))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = expit(eta)
        return mean - y, self.variance(mean)[None]

    def describe(self, scale: float) -> str:
        return f"{self.title} model of {self.target.name}; the positive class is {self.labels[1]}."

    def statsmodels_family(self, sm: Any) -> Any:
        return sm.families.Binomial()
