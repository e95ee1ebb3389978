"""Counts that vary more than Poisson's, with a log link."""

from math import exp, log
from typing import Any, Self

import numpy as np
from scipy import special

from shortlist._types import Array
from shortlist.families.base import Totals
from shortlist.families.expansion import Expansion, Leading, by_rows
from shortlist.families.links import LogLink
from shortlist.families.poisson import Poisson

# A fit starts with at least this much variance beyond Poisson's, as a share of that. With less,
# the likelihood would be too flat in theta to show the way.
LEAST_EXCESS = 0.01
STIRLING_FROM = 20
_STIRLING = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188])
_POWERS = np.arange(1.0, 10, 2)


class NegativeBinomial(LogLink):
    """The variance is mean + mean² / theta, and `extra` is the logarithm of theta.

    Each subset has its own theta, so deviances are measured from a perfect Poisson fit. The loss is
    not convex in theta, so there are no bounds.
    """

    name, title, ratio_name = "negative_binomial", "Negative binomial", "rate ratio"
    n_intercepts = 2
    extra = np.zeros(1)
    highest_start = np.inf

    @property
    def theta(self) -> float:
        return exp(min(max(self.extra.item(), -200), 200))

    def started(self, totals: Totals) -> Self:
        mean, squares = totals.sums[[2, -1]] / totals.weight
        excess = max((squares - mean**2) / mean - 1, LEAST_EXCESS)
        return self.but(extra=np.log([mean / excess]), highest_start=log(mean / LEAST_EXCESS))

    def warm_start(self, changes: Array) -> Array:
        return np.minimum(changes, self.highest_start - self.extra)

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 / self.theta

    def deviances(self, y: Array, eta: Array) -> Array:
        logs = np.log1p(self.mean(eta[0]) / self.theta)
        losses = (y + self.theta) * logs - y * eta[0] - _gamma_terms(y, self.theta)[0]
        return 2 * (losses + special.xlogy(y, y) - y)

    def held_out_deviances(self, y: Array, eta: Array) -> Array:
        return self._poisson.deviances(y, eta)

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        shares = special.expit(eta - log(self.theta))
        return (y + self.theta) * shares - y, self.theta * shares[None]

    def expand(self, y: Array, eta: Array, weights: Array, floor: float) -> Expansion:
        theta, odds = self.theta, self.mean(eta[0] - log(self.theta))
        logs, rest = np.log1p(odds), 1 / (1 + odds)
        shares = odds * rest
        pulls = (y + theta) * shares
        curvatures = theta * shares if self.is_expected else pulls * rest
        values, counts = _tallied(y, weights)
        gammas, weighted = _gamma_terms(values, theta) @ counts, weights * y
        bare = theta * (weights @ logs)
        loss = bare + weighted @ logs - weighted @ eta[0] - gammas[0]
        slope = bare - weights @ pulls - gammas[1]
        bend = bare - 2 * theta * (weights @ shares) + weights @ curvatures - gammas[2]
        # Theta and the coefficients are independent in expectation, so each may step by itself.
        own = (0.0, 1.0) if self.is_expected else (slope, max(bend, abs(slope) / 2, 1e-12))
        leading = Leading(slice(1, 2), np.array(own[:1]), np.array([own[1:]]))
        return by_rows(lambda: loss, pulls - y, curvatures, weights, floor, leading)

    def row_constants(self, y: Array, offset: Array) -> Array:
        return np.vstack([self._poisson.row_constants(y, offset), y**2])

    def null_fit(self, totals: Totals) -> tuple[Array, float | None]:
        return np.log(totals.sums[2:3] / totals.sums[3]), None

    def n_events(self, totals: Totals) -> float:
        return self._poisson.n_events(totals)

    def least_loss(self, totals: Totals) -> float:
        return self._poisson.least_loss(totals)

    def figures(self) -> dict[str, float]:
        return {"theta": self.theta}

    def describe(self, scale: float) -> str:
        is_poisson = self.extra.item() > self.highest_start + 5
        return super().describe(scale) + " The counts vary no more than Poisson's." * is_poisson

    def statsmodels_family(self, sm: Any) -> Any:
        # statsmodels' likelihood loses its digits below this.
        return sm.families.NegativeBinomial(alpha=max(1 / self.theta, 1e-8))

    @property
    def _poisson(self) -> Poisson:
        return Poisson(self.target)


def _tallied(y: Array, weights: Array) -> tuple[Array, Array]:
    """Small counts take few values, and the gamma function is slow."""
    if y.max() < len(y) and ((whole := y.astype(np.intp)) == y).all():
        counts = np.bincount(whole, weights)
        values = np.flatnonzero(counts)
        return values.astype(np.float64), counts[values]
    return y, weights


def _gamma_terms(y: Array, theta: float) -> Array:
    """ln Γ(y + θ) - ln Γ(θ) - y ln θ, and its first two derivatives in ln θ."""
    z = np.append(y + theta, theta)
    if theta < STIRLING_FROM:
        each = np.array([special.gammaln(z), theta * special.psi(z), theta**2 * special.zeta(2, z)])
        value, first, second = each[:, :-1] - each[:, -1:]
        return np.array([value - y * log(theta), first - y, first + second])
    terms, ratios = _STIRLING * z[:, None] ** -_POWERS, theta / z
    each = np.array([terms.sum(axis=1), -ratios * (terms @ _POWERS)])
    each = np.vstack([each, ratios**2 * (terms @ (_POWERS * (_POWERS + 1)))])
    (value, first, second), z, logs = each[:, :-1] - each[:, -1:], z[:-1], np.log1p(y / theta)
    return np.array(
        [
            (z - 1 / 2) * logs - y + value,
            theta * logs - y + y / (2 * z) + first,
            theta * logs - y * ratios[:-1] * (1 + 1 / (2 * z)) + first + second,
        ]
    )
