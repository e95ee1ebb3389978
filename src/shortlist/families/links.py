"""From linear predictors to class probabilities. Axis 1 has each class but the first."""

import numpy as np
from scipy.special import softmax

from shortlist._types import Array


def with_reference(linear: Array) -> Array:
    """With the first class's predictor, which is 0."""
    return np.concatenate([np.zeros_like(linear[:, :1]), linear], axis=1)


def class_chances(linear: Array) -> Array:
    return softmax(with_reference(linear), axis=1)
