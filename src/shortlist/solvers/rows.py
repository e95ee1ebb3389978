"""Rows as Newton's method reads them: in memory, or streamed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, Self

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block, Design
from shortlist.data.terms import Ragged
from shortlist.kernels.threads import in_order

Sums = Sequence[Any]
"""Numbers and arrays that merge across blocks of rows."""
Summarise = Callable[["StandardRows", slice], Sums]
Merge = Callable[[Sums, Sums], Sums]

ROWS_A_TASK = 8192
ROWS_FOR_AN_ORIGIN = 16


def each_added(left: Sums, right: Sums) -> Sums:
    return [a + b for a, b in zip(left, right, strict=True)]


class RowSums(Protocol):
    def total(self, summarise: Summarise, merge: Merge = each_added) -> Sums:
        """One pass: `summarise` of each span of rows, merged in order."""


@dataclass(frozen=True)
class StandardRows:
    """Standardised rows, transposed and under a row of ones, with one set of weights a fold."""

    X: Array
    y: Array
    weights: Array
    offset: Array
    is_separable: bool = True
    """Whether the rows may be taken a span at a time."""

    @classmethod
    def of(cls, block: Block, origin: Array, unit: Array, n_leading: int = 1) -> Self:
        """`unit` is the reciprocal of each column's spread, or 0 for a constant.

        A family's own parameters each have a row of zeros after the ones.
        """
        n = len(block.y)
        X = np.empty((len(origin) + n_leading, n))
        X[0], X[1:n_leading] = 1, 0
        # In pieces, since a transposing copy is slow once it leaves the cache.
        for start in range(0, n, 256):
            piece = slice(start, start + 256)
            np.multiply(block.X[piece] - origin, unit, out=X[n_leading:, piece].T)
        weights = np.ones(n) if block.weights is None else block.weights
        offset = np.zeros(n) if block.offset is None else block.offset
        return cls(X, np.array(block.response), np.array(weights[None]), np.array(offset))

    def total(self, summarise: Summarise, merge: Merge = each_added) -> Sums:
        n = len(self.y)
        size = ROWS_A_TASK if self.is_separable else n
        spans = [slice(i, min(i + size, n)) for i in range(0, n, size)]
        mapper = in_order if len(spans) > 1 else map
        return reduce(merge, mapper(lambda span: summarise(self, span), spans))

    def predictor(self, columns: Array, beta: Array, span: slice) -> Array:
        """Equations by rows, from `beta`, which is columns by equations."""
        return beta.T @ self.X[columns, span] + self.offset[span]


@dataclass(frozen=True)
class StreamedRows:
    """Rows that are read and standardised anew on each pass."""

    design: Design
    origin: Array
    unit: Array
    n_leading: int = 1

    def total(self, summarise: Summarise, merge: Merge = each_added) -> Sums:
        setting = self.origin, self.unit, self.n_leading
        return self.design.reduce(
            lambda b: summarise(StandardRows.of(b, *setting), slice(0, len(b.y))), merge
        )


def typical_origin(mean: Array, X: Array) -> Array:
    """Each column's mean, unless an extreme value has pulled it away from the other rows.

    Measured from there, those rows would look like a constant.
    """
    some = np.sort(X[:: max(1, len(X) // ROWS_FOR_AN_ORIGIN)], axis=0)
    return np.clip(mean, some[len(some) // 8], some[-1 - len(some) // 8])


def with_intercepts(columns: Ragged, n_leading: int = 1) -> Ragged:
    """Lists of encoded columns as lists of rows of `StandardRows.X`."""
    places, leading = columns.starts[:-1].repeat(n_leading), np.arange(n_leading)
    values = np.insert(columns.values + n_leading, places, np.tile(leading, len(columns)))
    return Ragged(values, columns.starts + n_leading * np.arange(len(columns.starts)))
