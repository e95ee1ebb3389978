"""What a Cox fit says beyond its coefficients: its baseline, its concordance, and a test of it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import chdtrc

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.outcomes import Outcomes
from shortlist.families._partial_likelihood import PartialLikelihood
from shortlist.models.protocols import Estimates
from shortlist.models.scores import expanded


@dataclass(frozen=True)
class Baseline:
    """The logarithm of a stratum's cumulative hazard at its event times, at a predictor of 0."""

    times: Array
    logs: Array

    def at(self, times: Array) -> Array:
        return np.append(-np.inf, self.logs)[self.times.searchsorted(times, "right")]


@dataclass(frozen=True)
class SurvivalFigures:
    baselines: dict[Any, Baseline]
    """By stratum. Without strata, the one key is None."""
    concordance: float
    tests: Array
    """Of proportional hazards, for each term and then for all: statistic, df and p-value."""

    @classmethod
    def of(cls, design: Design, estimates: Estimates) -> Self:
        """The design must have only the fit's terms."""
        block, params, y = design.dense(), np.nan_to_num(estimates.params), design.sample.y
        fit, order = expanded(estimates.family, block, params)
        assert isinstance(fit, PartialLikelihood)
        assert isinstance(y, Outcomes)
        eta = estimates.family.predictor(params, block.X, block.offset)[0]
        weights = np.ones(len(eta)) if block.weights is None else block.weights
        times, strata = block.response[order][fit.sets.firsts][:, [0, 3]].T
        logs, baselines = fit.log_hazards, {}
        labels = dict(enumerate(y.strata or [None]))
        for code in np.unique(block.response[:, 3]).tolist():
            own = np.arange(*strata.searchsorted([code, code + 0.5]))[::-1]
            baselines[labels[int(code)]] = Baseline(times[own], np.logaddexp.accumulate(logs[own]))
        # The test needs a fit that is the maximum.
        is_known = ~np.isnan(estimates.params[1:, 0]) & (estimates.errors != "none")
        X = block.X[order][:, is_known].T if is_known.any() else np.empty((0, len(fit.risks)))
        X = np.asarray(X, dtype=np.float64, order="C")
        X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
        layout = design.encoding.layout
        tests = _tests(
            fit, X, _failed_share(block.response, times), layout.owners[is_known], len(layout)
        )
        return cls(baselines, fit.sets.concordance(eta.round(10), weights), tests)


def _failed_share(parts: Array, times: Array) -> Array:
    """One less the Kaplan-Meier curve of all rows just before each time, centred on the events."""
    ends, counts = np.unique(parts[parts[:, 1] == 1, 0], return_counts=True)
    at_risk = np.sort(parts[:, 2]).searchsorted(ends) - np.sort(parts[:, 0]).searchsorted(ends)
    failed = 1 - np.append(1, np.cumprod(1 - counts / at_risk))[:-1]
    return (failed - failed @ counts / counts.sum())[ends.searchsorted(times)]


def _tests(fit: PartialLikelihood, X: Array, clock: Array, owners: Array, n_terms: int) -> Array:
    """Score tests that effects change in step with the clock (Grambsch and Therneau 1994)."""
    if not len(X):
        return np.full((n_terms + 1, 3), np.nan)
    score = fit.schoenfeld_residuals(X) @ np.repeat(clock, np.diff(fit.sets.starts))
    own, mixed, timed = (fit.scaled(clock**power).times(X) @ X.T for power in range(3))
    variance, rows = timed - mixed @ np.linalg.pinv(own, hermitian=True) @ mixed, []
    for chosen in [*(owners == term for term in range(n_terms)), owners >= 0]:
        inverse = np.linalg.pinv(variance[np.ix_(chosen, chosen)], hermitian=True)
        statistic = score[chosen] @ inverse @ score[chosen]
        rows.append((statistic, chosen.sum(), chdtrc(chosen.sum(), statistic)))
    return np.array(rows)
