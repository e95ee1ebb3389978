"""Which point of a cross-validated path to take."""

import numpy as np

from shortlist._types import Array


def preferences(
    losses: Array, weights: Array, sizes: Array, is_within_error: bool
) -> tuple[Array, Array, Array]:
    """The mean loss, penalties by gammas; its standard error; and flat places, the best first.

    By one standard error, the smallest subset that comes that close to the least loss is best.
    Without relaxing that is glmnet's rule. With it, the error is that of the paired difference.
    """
    shares = weights / weights.sum()

    def error(values: Array) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            variances = (values - (values @ shares)[..., None]) ** 2 @ shares
        return np.sqrt(variances / max(len(shares) - 1, 1))

    means, errors = losses @ shares, error(losses)
    flat = np.nan_to_num(means, nan=np.inf, posinf=np.inf).ravel()
    best = np.unravel_index(flat.argmin(), means.shape)
    if not is_within_error:
        return means, errors, flat.argsort(kind="stable")
    if means.shape[1] == 1:
        return means, errors, np.argsort(flat > flat.min() + errors[best], kind="stable")
    with np.errstate(invalid="ignore"):
        margins = np.fmin(error(losses - losses[best]), errors[best])
    # The best of many points is lucky, so it must beat the smallest subset by more.
    margins[sizes == sizes[0]] = errors[best]
    is_far = ~(flat <= flat.min() + margins.ravel())
    return means, errors, np.lexsort((flat, sizes.repeat(means.shape[1]) * ~is_far, is_far))
