"""Cox's loss around a fit. Its Hessian is a diagonal less the squares of the risk sets' means."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.families.expansion import Expansion, Leading, least_chances
from shortlist.kernels import risk_sets as kernels
from shortlist.kernels.threads import in_ranges
from shortlist.measures.risk_sets import RiskSets


@dataclass(frozen=True, kw_only=True)
class PartialLikelihood(Expansion):
    """Rows are in the order of `sets`. The curvatures are each row's expected events."""

    sets: RiskSets
    risks: Array
    left_risks: Array
    events: Array
    moments: Array

    @classmethod
    def of(cls, sets: RiskSets, eta: Array, weights: Array, floor: float) -> Self:
        (risks, events), left_risks = np.empty((2, len(eta))), np.empty(len(sets.leavers))
        moments = np.empty((len(sets.firsts), kernels.N_FIGURES))
        outputs = (risks, left_risks, events, moments)
        loss = kernels.measure(eta, weights, *sets.layout, sets.is_fresh, floor, *outputs)
        expected = _expected_events(sets, risks, left_risks, moments)
        if floor and expected.min() < floor:
            # A row that is all but certain to outlast the others has no pull.
            is_in_doubt = (expected >= weights * least_chances(weights, floor)) | (events > 0)
            expected, risks = expected * is_in_doubt, risks * is_in_doubt
            left_risks *= is_in_doubt[sets.leavers]
        # The intercept is held at 0 by a curvature of the others' size.
        held = Leading(slice(0, 1), np.zeros(1), np.array([[1 + events.sum()]]))
        return cls(
            lambda: loss, expected - events, expected, held,
            sets=sets, risks=risks, left_risks=left_risks, events=events, moments=moments,
        )  # fmt: skip

    @property
    def log_hazards(self) -> Array:
        """Each moment's, for a row whose predictor is 0."""
        return np.log(self.moments[:, kernels.HAZARD]) - self.moments[:, kernels.LOG_UNIT]

    def times(self, X: Array) -> Array:
        others, own = self._swept(X, True)[0]
        a, b, c = -self.moments[:, [kernels.OTHERS, kernels.MIXED, kernels.OWN]].T
        result = np.ascontiguousarray(super().times(X))
        kernels.spread(a * others + b * own, b * others + c * own, *self._state, result)
        return result

    def squares(self, X: Array) -> Array:
        return super().squares(X) - self._swept(X, False)[1][0]

    def falls(self, moves: Array) -> Array:
        return self._swept(moves, False)[1][1]

    def scores(self, X: Array) -> Array:
        return self.times(X) - self.schoenfeld_residuals(X)

    def schoenfeld_residuals(self, X: Array) -> Array:
        """Each event's distance from the mean of those at risk, weighted; 0 for other rows."""
        (others, own), starts = self._swept(X, True)[0], self.sets.starts
        hazards = self.moments[:, [kernels.HAZARD, kernels.OWN_HAZARD]].T
        means = (hazards[0] * others + hazards[1] * own) / np.add.reduceat(self.events, starts[:-1])
        return self.events * (X - np.repeat(means, np.diff(starts), axis=1))

    def scaled(self, factors: Array) -> Self:
        """With each moment's curvature multiplied by its factor."""
        moments = self.moments.copy()
        moments[:, kernels.HAZARD : kernels.FIRST] *= factors[:, None]
        expected = _expected_events(self.sets, self.risks, self.left_risks, moments)
        return replace(self, moments=moments, curvatures=expected)

    @property
    def _state(self) -> tuple[Array, ...]:
        return *self.sets.layout, self.risks, self.left_risks, self.moments

    def _swept(self, X: Array, with_sums: bool) -> tuple[Array, Array]:
        X, results = np.ascontiguousarray(X), np.empty((2, len(X)))
        sums = np.empty((2 * with_sums, len(X), len(self.moments)))
        in_ranges(
            lambda *span: kernels.sweep(X, *span, *self._state, sums, results), len(X), 4 * X.size
        )
        return sums, results


def _expected_events(sets: RiskSets, risks: Array, left_risks: Array, moments: Array) -> Array:
    expected = np.zeros(len(risks))
    kernels.expect(*sets.layout, risks, left_risks, moments, expected)
    return expected
