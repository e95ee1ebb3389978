"""Ordered classes, such as ratings: proportional odds."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from shortlist._types import Array
from shortlist.data.checks import listed
from shortlist.data.encoding import level_label
from shortlist.data.target import Target
from shortlist.families.base import Family, Totals
from shortlist.families.expansion import Expansion, Leading, least_chances


class Ordinal(Family):
    """The chance of class k or lower is expit(cut k - eta). The cuts are 0 and `extra`.

    A row's loss is a logistic one at each of its class's two cuts, and a term for their distance.
    """

    name, title, task, ratio_name = "ordinal", "Ordinal", "classification", "odds ratio"
    default_scoring = "concordance"
    takes_offset = has_bounds = is_coupled = True

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.labels = [level_label(level) for level in target.classes or ()]
        if target.order == "none":
            raise ValueError(
                f"family='ordinal' needs the order of {target.name!r}, which has "
                f"{listed(self.labels)}. Make it an ordered categorical or numbers (--order on "
                "the command line)."
            )
        self.occurs = np.ones(len(self.labels), dtype=bool)
        self.n_intercepts, self.extra = len(self.labels) - 1, np.arange(1.0, len(self.labels) - 1)

    @classmethod
    def is_default_for(cls, target: Target) -> bool:
        return target.n_classes > 2 and target.order == "declared"

    def started(self, totals: Totals) -> Self:
        """A class that these rows lack has no cut."""
        cuts, occurs = _null_cuts(totals), totals.sums[3:] > 0
        return self.but(extra=cuts[1:] - cuts[0], occurs=occurs, n_intercepts=len(cuts))

    def stepped(self, step: Array) -> Self:
        """No two cuts come more than half of the way to each other."""
        closing = np.maximum(-np.diff(step, prepend=0), 1e-300)
        return super().stepped(step * min(1, (np.diff(self.extra, prepend=0) / 2 / closing).min()))

    def shown_leading(self) -> tuple[list[str], Array]:
        names = [f"{a}|{b}" for a, b in pairwise(np.array(self.labels)[self.occurs])]
        mixes = np.eye(self.n_leading)
        mixes[:, 0] = -1
        return names, mixes

    def deviances(self, y: Array, eta: Array) -> Array:
        codes, cuts = self._codes(y), self._cuts
        sides = np.array([eta[0] - cuts[codes + 1], cuts[codes] - eta[0]])
        logistic = np.maximum(sides, 0) + np.log1p(np.exp(-np.abs(sides)))
        return 2 * (logistic.sum(axis=0) - np.log(-np.expm1(-np.diff(cuts)))[codes])

    def derivatives(self, y: Array, eta: Array) -> tuple[Array, Array]:
        """The curvature is the observed one, with the cuts held still."""
        above, below = self._misses(self._codes(y), eta[0])
        return (above - below)[None], (self.variance(above) + self.variance(below))[None, None]

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def expand(self, y: Array, eta: Array, weights: Array, floor: float) -> Expansion:
        codes, count = self._codes(y), self.n_leading + 1
        misses = self._misses(codes, eta[0])
        misses *= misses >= least_chances(weights, floor)
        (above, below), (upper, lower) = misses * weights, self.variance(misses) * weights
        tight = self._tightness
        apart = np.bincount(codes, weights, count) * tight

        def by_cut(at_upper: Array, at_lower: Array) -> Array:
            sums = [np.bincount(codes, each, count) for each in (at_upper, at_lower)]
            return sums[0][1:-1] + sums[1][2:]

        def by_cut_and_row(at_upper: Array, at_lower: Array) -> Array:
            each, rows = np.zeros((count + 1, len(y))), np.arange(len(y))
            each[codes + 1, rows], each[codes, rows] = at_upper, at_lower
            return each[2:-1]

        gaps = np.diff(np.eye(count + 1), axis=0)[:, 2:-1]
        leading = Leading(
            slice(1, count - 1),
            by_cut(-above, below) - apart @ gaps,
            np.diag(by_cut(upper, lower)) + gaps.T * (apart * (1 + tight)) @ gaps,
            lambda: by_cut_and_row(-upper, -lower),
            lambda: by_cut_and_row(-above - weights * tight[codes], below + weights * tight[codes]),
        )
        return Expansion(
            lambda: weights @ self.deviances(y, eta) / 2, above - below, upper + lower, leading
        )

    def reaches(self, reach: Array) -> Array:
        """A cut also changes the terms for its distances, whose curvature is the more volatile."""
        tight = self._tightness
        return np.concatenate(
            [reach[:1], 2 + 2 * np.maximum(tight[1:-1], tight[2:]), reach[self.n_leading :]]
        )

    def row_constants(self, y: Array, offset: Array) -> Array:
        is_class = y == np.arange(len(self.labels))[:, None]
        return np.vstack([super().row_constants(y, offset), is_class])

    def null_fit(self, totals: Totals) -> tuple[Array, float | None]:
        return -_null_cuts(totals)[:1] - totals.sums[2] / totals.weight, None

    def n_events(self, totals: Totals) -> float:
        return float(totals.weight - totals.sums[3:].max())

    def predictions(self, eta: Array) -> Array:
        chances = np.zeros((eta.shape[1], len(self.labels)))
        chances[:, self.occurs] = np.diff(expit(self._cuts - eta.T), axis=1)
        return chances

    def describe(self, scale: float) -> str:
        return (
            f"Ordinal model of {self.target.name}, {' < '.join(self.labels)}, with proportional "
            "odds; a positive coefficient favours the higher classes."
        )

    def in_statsmodels(
        self, y: Any, X: Any, weights: Array | None, offset: Array | None, scale: float,
        **errors: Any,
    ) -> Any:  # fmt: skip
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        if weights is not None:
            raise ValueError("statsmodels' OrderedModel takes no sample_weight. Leave it out.")
        model = OrderedModel(y, X.iloc[:, 1:] if X.shape[1] > 1 else None, offset, "logit")
        return model.fit(method="newton", maxiter=200, disp=False, **errors)

    @property
    def _cuts(self) -> Array:
        return np.concatenate([[-np.inf, 0], self.extra, [np.inf]])

    @property
    def _tightness(self) -> Array:
        """For each class, minus the slope of its term in the distance between its cuts."""
        return 1 / np.expm1(np.minimum(np.diff(self._cuts), 700))

    def _codes(self, y: Array) -> Array:
        return np.maximum(self.occurs.cumsum() - 1, 0)[y.astype(np.intp)]

    def _misses(self, codes: Array, eta: Array) -> Array:
        """The chances of a higher class than each row's own, and of a lower one."""
        return expit(np.array([eta - self._cuts[codes + 1], self._cuts[codes] - eta]))


def _null_cuts(totals: Totals) -> Array:
    counts = totals.sums[3:]
    return logit(counts[counts > 0].cumsum()[:-1] / totals.weight)
