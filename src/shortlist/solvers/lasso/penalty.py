"""The penalty: each term's length once its columns are made orthonormal on the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.terms import Ragged, starts_of

# Of standardised columns, a direction with less variance than this is rounding error.
NO_VARIANCE = 1e-10


@dataclass(frozen=True)
class Penalty:
    layout: Ragged
    places: Array
    """Where each term's square starts in a row of `turns`."""
    factors: Array
    """The root of each term's degrees of freedom; 0 for one that is not penalised."""
    signs: Array
    """That each term's first coefficient must have; or 0."""
    turns: Array
    """A row for each fit. See `shortlist.kernels.descent`."""
    varies: Array

    @classmethod
    def of(
        cls, layout: Ragged, variances: Array, covariances: Callable[[slice], Array],
        forced: Subset, signs: Array,
    ) -> Self:  # fmt: skip
        """`variances` are fits by columns; `covariances` gives a term's."""
        places, firsts = starts_of(layout.widths**2), layout.starts[:-1]
        turns, is_single = np.zeros((len(variances), places[-1])), layout.widths == 1
        own = variances[:, firsts[is_single]]
        turns[:, places[:-1][is_single]] = (own > NO_VARIANCE) / np.sqrt(
            np.maximum(own, NO_VARIANCE)
        )
        ranks = np.zeros(len(layout))
        ranks[is_single] = own[-1] > NO_VARIANCE
        for term in np.flatnonzero(layout.widths > 1).tolist():
            values, vectors = np.linalg.eigh(covariances(slice(*layout.starts[term : term + 2])))
            is_kept = values > NO_VARIANCE
            turn = vectors * (is_kept / np.sqrt(np.maximum(values, NO_VARIANCE)))[:, None]
            if signs[term]:
                # Turned so that the first coefficient depends on the first direction alone.
                turn = np.linalg.qr(turn.mT)[1].mT
                turn = turn * np.where(turn[:, :1, :1] < 0, -1, 1)
            turns[:, places[term] : places[term + 1]] = turn.reshape(len(turn), -1)
            ranks[term] = is_kept[-1].sum()
        factors = np.sqrt(np.maximum(ranks, 1))
        factors[list(forced)] = 0
        return cls(layout, places, factors, signs, turns, ranks > 0)

    def without_copies(self, fingerprints: Array) -> Self:
        """The lasso could share an effect among copies in any way, so only the first may enter.

        `fingerprints` are two products of each standardised column with random vectors.
        """
        terms = np.flatnonzero((self.layout.widths == 1) & (self.signs == 0) & self.varies)
        terms = terms[np.argsort(self.factors[terms] > 0, kind="stable")]
        own = np.abs(fingerprints[:, self.layout.starts[terms]])
        order = own[0].argsort(kind="stable")
        is_new = (np.abs(np.diff(own[:, order], prepend=-1)) > 1e-9 * own.max(initial=0)).any(
            axis=0
        )
        varies, firsts = self.varies.copy(), np.flatnonzero(is_new)
        if len(firsts) < len(terms):
            varies[terms] = self.factors[terms] == 0
            varies[terms[np.minimum.reduceat(order, firsts)]] = True
        return replace(self, varies=varies)
