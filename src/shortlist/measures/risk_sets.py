"""Who is at risk when, and how well a score ranks them. See `shortlist.kernels.risk_sets`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.data.terms import starts_of


@dataclass(frozen=True)
class RiskSets:
    order: Array
    """The rows that are at risk at some event, as they join."""
    starts: Array
    firsts: Array
    leaving: Array
    leavers: Array
    is_fresh: Array

    @classmethod
    def of(cls, parts: Array) -> Self:
        """From each row's time, event, entry and stratum."""
        time, is_event, entry, stratum = parts[:, 0], parts[:, 1] == 1, parts[:, 2], parts[:, 3]
        times = np.unique(time[is_event])

        def keys(values: Array) -> Array:
            return stratum.astype(np.intp) * (len(times) + 1) - times.searchsorted(values, "right")

        own = keys(time)
        moments = np.unique(own[is_event])
        joins, leaves = moments.searchsorted(own), moments.searchsorted(keys(entry))
        order = np.flatnonzero(joins < leaves)
        order = order[(2 * joins + is_event)[order].argsort(kind="stable")]
        joins, leaves, count = joins[order], leaves[order], len(moments)
        starts = starts_of(np.bincount(joins, minlength=count))
        firsts = starts[1:] - np.bincount(joins[is_event[order]], minlength=count)
        is_fresh = starts == np.bincount(leaves, minlength=count + 1).cumsum()
        leavers = np.flatnonzero(~is_fresh[leaves])
        leavers = leavers[leaves[leavers].argsort(kind="stable")]
        leaving = starts_of(np.bincount(leaves[leavers], minlength=count))
        return cls(order, starts, firsts, leaving, leavers, is_fresh)

    @property
    def layout(self) -> tuple[Array, Array, Array, Array]:
        return self.starts, self.firsts, self.leaving, self.leavers

    @property
    def n_tied(self) -> Array:
        """The events of each moment."""
        return self.starts[1:] - self.firsts

    def concordance(self, risk: Array, weights: Array) -> float:
        """Harrell's: the share of comparable pairs in which the earlier event has the higher risk.

        Pairs are of one stratum. It is NaN where there are none.
        """
        # Imported here so that only its users load Numba.
        from shortlist.kernels.risk_sets import count_pairs

        ranks = np.unique(risk[self.order], return_inverse=True)[1]
        right, pairs = count_pairs(ranks, weights[self.order], *self.layout, self.is_fresh)
        return right / pairs if pairs else np.nan


def as_times(ranks: Array) -> Array:
    """Parts in which a higher rank is an earlier event, for the concordance of ordered values."""
    return np.column_stack([-ranks, np.tile([1, -np.inf, 0], (len(ranks), 1))])
