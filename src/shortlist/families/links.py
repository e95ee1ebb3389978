"""What several families share. Axis 1 of a linear predictor has each class but the first."""

import numpy as np
from scipy.special import softmax

from shortlist._types import Array
from shortlist.families.base import Family
from shortlist.measures.log_p_values import log_chi2_tail

OVERDISPERSED = np.log(0.01)


class LogLink(Family):
    """The mean is exp(eta)."""

    default_scoring = "deviance_explained"
    takes_offset = has_log_link = True

    def check_range(self, lowest: float, highest: float) -> None:
        if lowest < 0:
            raise ValueError(
                f"family={self.name!r} needs counts or amounts, but {self.target.name!r} has "
                "negative values. Correct them, or use family='gaussian'."
            )

    def mean(self, eta: Array) -> Array:
        return np.exp(np.minimum(eta, 700))

    def link(self, mean: Array) -> Array:
        return np.log(np.maximum(mean, 1e-300))


def overdispersion(pearson: float, df_residual: float) -> float:
    """Pearson's estimate where it is significantly above 1, and otherwise 1."""
    return pearson / df_residual if log_chi2_tail(pearson, df_residual) < OVERDISPERSED else 1.0


def with_reference(linear: Array) -> Array:
    """With the first class's predictor, which is 0."""
    return np.concatenate([np.zeros_like(linear[:, :1]), linear], axis=1)


def class_chances(linear: Array) -> Array:
    return softmax(with_reference(linear), axis=1)


def class_intercepts(totals: Array) -> tuple[Array, Array]:
    """The fit with no columns and its loss, from each fold's total weight in each class."""
    logs = np.log(np.maximum(totals / totals.sum(axis=1, keepdims=True), 1e-15))
    return np.ascontiguousarray(logs[:, 1:] - logs[:, :1]), -(totals * logs).sum(axis=1)
