"""Successes out of trials: the binomial family with more than one trial a row."""

from typing import Any

import numpy as np
from scipy.special import expit, gammaln, logit, xlogy

from shortlist._types import Array
from shortlist.data.outcomes import TRIALS
from shortlist.families.base import Family, Totals
from shortlist.families.links import overdispersion


class Proportions(Family, is_listed=False):
    """Each trial succeeds with the chance expit(eta). The parts of y are successes and trials."""

    name, title, kind, ratio_name = "binomial", "Logistic", TRIALS, "odds ratio"
    default_scoring = "deviance_explained"
    takes_offset = has_dispersion = has_bounds = True
    can_overdisperse = True

    def started(self, totals: Totals) -> "Proportions":
        return self.but(can_overdisperse=totals.sums[2] > totals.weight * (1 + 1e-9))

    def mean(self, eta: Array) -> Array:
        return expit(eta)

    def link(self, mean: Array) -> Array:
        return logit(np.clip(mean, 1e-15, 1 - 1e-15))

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def deviances(self, y: Array, eta: Array) -> Array:
        return 2 * (y[:, 1] * np.logaddexp(0, eta[0]) - y[:, 0] * eta[0] + _best_logs(y))

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        mean = expit(eta)
        return y[:, 1] * mean - y[:, 0], (y[:, 1] * mean * expit(-eta))[None]

    def row_constants(self, y: Array, offset: Array) -> Array:
        successes, trials = y.T
        ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
        return np.array([ways + _best_logs(y), successes, trials, offset])

    def null_fit(self, totals: Totals) -> tuple[Array, float | None]:
        _, successes, trials, offset = totals.sums
        return self.link(np.array([successes / trials])) - offset / totals.weight, None

    def n_events(self, totals: Totals) -> float:
        return float(min(totals.sums[1], totals.sums[2] - totals.sums[1]))

    def squared_residuals(self, y: Array, eta: Array) -> Array:
        return y[:, 1] * super().squared_residuals(y[:, 0] / y[:, 1], eta)

    def average(self, y: Array, weights: Array) -> float:
        return float(weights @ y[:, 0] / (weights @ y[:, 1]))

    def dispersion(self, pearson: float, df_residual: float) -> float:
        return overdispersion(pearson, df_residual) if self.can_overdisperse else 1.0

    def describe(self, scale: float) -> str:
        own = f"{self.target.name} out of {self.target.other_name}"
        return super().describe(scale).replace(f"of {self.target.name}", f"of {own}", 1)

    def in_statsmodels(self, y: Any, X: Any, *others: Any, **errors: Any) -> Any:
        counts = np.column_stack([y[:, 0], y[:, 1] - y[:, 0]])
        return super().in_statsmodels(counts, X, *others, **errors)

    def statsmodels_family(self, sm: Any) -> Any:
        return sm.families.Binomial()


def _best_logs(y: Array) -> Array:
    successes, trials = y.T
    failures = np.maximum(trials - successes, 0)
    return xlogy(successes, successes) + xlogy(failures, failures) - xlogy(trials, trials)
