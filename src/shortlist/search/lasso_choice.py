"""Which point of a cross-validated path to take."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.design import Design
from shortlist.families import Family
from shortlist.models.families import build_model
from shortlist.search.lasso_path import LassoPath, Point


@dataclass(frozen=True)
class Choice:
    place: int
    gamma: float
    point: Point
    results: dict[str, Array]
    """Of every point that was tried."""


def choose(design: Design, path: LassoPath, signs: Array, is_within_error: bool) -> Choice:
    sizes, layout = np.array([len(terms) for terms in path.supports]), design.encoding.layout
    losses, weights = np.array(path.losses), path.table.fold_weights
    means, errors, order = _preferences(losses, weights, sizes, is_within_error)
    places, blends = np.nonzero(~np.isnan(means))
    results = {
        "alpha": path.alphas[places],
        "gamma": path.gammas[blends],
        "n_features": sizes[places],
        "mean_loss": means[places, blends],
        "std_error": errors[places, blends],
    }
    finite = cache(lambda terms: _fit_of_separated(design, path.table.family, terms))
    for place, blend in (divmod(flat, len(path.gammas)) for flat in order.tolist()):
        gamma, terms, other = path.gammas.item(blend), tuple(path.supports[place].tolist()), None
        if gamma < 1 and (params := finite(terms)) is not None:
            other = path.points[place].with_params(path.table, layout.gather(terms), params)
            if not gamma or (other.beta[0, layout.starts[:-1]] * signs < 0).any():
                continue
        return Choice(place, gamma, path.fit_at(place, gamma, other), results)
    raise AssertionError("The lasso itself always has a fit.")


def _fit_of_separated(design: Design, family: Family, terms: Subset) -> Array | None:
    """Firth's coefficients, if these terms have no maximum of the likelihood."""
    if family.is_least_squares or not terms:
        return None
    try:
        estimates = build_model(design.dense_part(terms), family).estimates(
            tuple(range(len(terms)))
        )
    except ValueError:
        # Every one of the terms is constant.
        return None
    return np.nan_to_num(estimates.params) if estimates.separating else None


def _preferences(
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
        margins = error(losses - losses[best])
    # The best of many points is lucky, so it must beat the smallest subset by more.
    margins[sizes == sizes[0]] *= 2
    is_far = ~(flat <= flat.min() + np.fmin(margins, errors[best]).ravel())
    return means, errors, np.lexsort((flat, sizes.repeat(means.shape[1]) * ~is_far, is_far))
