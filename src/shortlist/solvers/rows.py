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

    @classmethod
    def of(cls, block: Block, origin: Array, unit: Array) -> Self:
        """`unit` is the reciprocal of each column's spread, or 0 for a constant."""
        n = len(block.y)
        X = np.ones((len(origin) + 1, n))
        # In pieces, since a transposing copy is slow once it leaves the cache.
        for start in range(0, n, 256):
            piece = slice(start, start + 256)
            np.multiply(block.X[piece] - origin, unit, out=X[1:, piece].T)
        weights = np.ones(n) if block.weights is None else block.weights
        offset = np.zeros(n) if block.offset is None else block.offset
        return cls(X, np.array(block.y), np.array(weights[None]), np.array(offset))

    def total(self, summarise: Summarise, merge: Merge = each_added) -> Sums:
        n = len(self.y)
        spans = [slice(i, min(i + ROWS_A_TASK, n)) for i in range(0, n, ROWS_A_TASK)]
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

    def total(self, summarise: Summarise, merge: Merge = each_added) -> Sums:
        origin, unit = self.origin, self.unit
        return self.design.reduce(
            lambda b: summarise(StandardRows.of(b, origin, unit), slice(0, len(b.y))), merge
        )


def typical_origin(mean: Array, X: Array) -> Array:
    """Each column's mean, unless an extreme value has pulled it away from the other rows.

    Measured from there, those rows would look like a constant.
    """
    some = np.sort(X[:: max(1, len(X) // ROWS_FOR_AN_ORIGIN)], axis=0)
    return np.clip(mean, some[len(some) // 8], some[-1 - len(some) // 8])


def with_intercepts(columns: Ragged) -> Ragged:
    """Lists of encoded columns as lists of rows of `StandardRows.X`."""
    values = np.insert(columns.values + 1, columns.starts[:-1], 0)
    return Ragged(values, columns.starts + np.arange(len(columns.starts)))
