"""What several families share. Axis 1 of a linear predictor has each class but the first."""

import numpy as np
from scipy.special import softmax

from shortlist._types import Array


def with_reference(linear: Array) -> Array:
    """With the first class's predictor, which is 0."""
    return np.concatenate([np.zeros_like(linear[:, :1]), linear], axis=1)


def class_chances(linear: Array) -> Array:
    return softmax(with_reference(linear), axis=1)


def class_intercepts(totals: Array) -> tuple[Array, Array]:
    """The fit with no columns and its loss, from each fold's total weight in each class."""
    logs = np.log(np.maximum(totals / totals.sum(axis=1, keepdims=True), 1e-15))
    return np.ascontiguousarray(logs[:, 1:] - logs[:, :1]), -(totals * logs).sum(axis=1)
