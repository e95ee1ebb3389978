"""Any number of classes, each set against the first."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from shortlist._types import Array
from shortlist.data.encoding import level_label
from shortlist.data.target import Target
from shortlist.families.base import Family, Totals
from shortlist.families.links import class_chances, class_intercepts, with_reference


class Multinomial(Family):
    """The chance of class c is exp(eta_c) / sum(exp(eta)), with eta_0 = 0."""

    name, title, task = "multinomial", "Multinomial", "classification"
    ratio_name, fused_loss = "odds ratio", "softmax"
    has_column_for_each_class = True

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.n_intercepts = self.n_equations = target.n_classes - 1
        self.default_scoring = "roc_auc" if self.n_equations == 1 else "balanced_accuracy"
        self.labels = [level_label(level) for level in target.classes or ()]

    @classmethod
    def is_default_for(cls, target: Target) -> bool:
        return target.n_classes > 2 and target.order != "declared"

    def mean(self, eta: Array) -> Array:
        return class_chances(eta[None])[0, 1:]

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def deviances(self, y: Array, eta: Array) -> Array:
        every = with_reference(eta[None])[0]
        return 2 * logsumexp(every - every[y.astype(np.intp), np.arange(len(y))], axis=0)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean, classes = self.mean(eta), np.arange(1, len(eta) + 1)[:, None]
        return mean - (y == classes), mean * (np.eye(len(eta))[..., None] - mean[:, None])

    def curvature_roots(self, y: Array, eta: Array, least: Array) -> Array:
        chances, classes = class_chances(eta.T).T, np.arange(len(eta) + 1)[:, None]
        chances *= (chances >= least) | (classes == y)
        chances /= chances.sum(axis=0)
        return np.sqrt(chances)[:, None] * (np.eye(len(chances))[:, 1:, None] - chances[1:])

    def misses(self, y: Array, eta: Array) -> tuple[Array, Array]:
        units = np.eye(len(eta) + 1)[:, 1:]
        return class_chances(eta.T).T, units[y.astype(np.intp)].T - units[:, :, None]

    def row_constants(self, y: Array, offset: Array) -> Array:
        # No row is of the class -1, which stands for the saturated log-likelihood of 0.
        return y == np.arange(-1, self.n_equations + 1)[:, None]

    def null_fit(self, totals: Totals) -> tuple[Array, float | None]:
        intercepts, losses = class_intercepts(totals.sums[None, 1:])
        return intercepts[0], 2 * losses.item()

    def n_events(self, totals: Totals) -> float:
        return float(totals.sums[1:].min())

    def predictions(self, eta: Array) -> Array:
        return class_chances(eta.T)

    def describe(self, scale: float) -> str:
        return (
            f"{self.title} model of {self.target.name}; each class is set against {self.labels[0]}."
        )

    def in_statsmodels(
        self, y: Any, X: Any, weights: Array | None, offset: Array | None, scale: float,
        **errors: Any,
    ) -> Any:  # fmt: skip
        import statsmodels.api as sm

        if weights is not None:
            raise ValueError("statsmodels' MNLogit takes no sample_weight. Leave it out.")
        return sm.MNLogit(y, X).fit(disp=False, **errors)
