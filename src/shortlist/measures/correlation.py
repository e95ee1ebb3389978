"""F statistics and correlations of terms, from centred cross-products.

A term of several columns is first made orthonormal. Its squared canonical correlations with
another then add up to Pillai's trace, which for two single columns is r².
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from shortlist._types import Array
from shortlist.data.design import Block, Design
from shortlist.data.terms import Ragged
from shortlist.measures.moments import (
    Moments,
    centre,
    check_width,
    means_and_squares,
    squared_norms,
)

Products = Callable[[Array, Array | slice], Array]
"""The centred cross-products of some columns with others."""

# Up to this many columns a pick, all pairs in one pass cost less than a few rows in several.
COLUMNS_A_PICK = 6
# Reading X costs as much as this many columns' products, so likely picks are fetched early.
FETCHED_TOGETHER = 24
# A mean this many standard deviations from 0 costs too many digits to leave in.
FAR_FROM_ZERO = 1e3
ALL = slice(None)


class Correlations:
    """Redundancy is |r|. Between wider terms it is the root mean square canonical correlation."""

    is_pairwise = False

    def __init__(self, products: Products, squares: Array, layout: Ragged) -> None:
        self.products, self.layout = products, layout
        self.unit = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
        self.df = layout.sums(squares > 0)
        self.whiteners = {}
        for term in np.flatnonzero(layout.widths > 1).tolist():
            columns = layout[term]
            self.whiteners[term] = whitener(products(columns, columns))
            self.df[term] = self.whiteners[term].any(axis=0).sum()
        self._traces: dict[int, Array] = {}
        self._rows: dict[int, Array] = {}
        self._prospects: Callable[[], Array] = lambda: np.zeros(len(layout))

    @classmethod
    def of_matrix(cls, X: Array, weights: Array | None, layout: Ragged) -> Self:
        return cls(*_columnwise(X, np.empty((len(X), 0)), weights)[:2], layout)

    @property
    def varies(self) -> Array:
        return self.df > 0

    def expect(self, prospects: Callable[[], Array]) -> None:
        """`prospects` gives a number a term, higher where it is likelier to be picked soon."""
        self._prospects = prospects

    def between(self, candidates: Array, chosen: Array) -> Array:
        out = np.empty(len(candidates))
        for term in np.flatnonzero(np.bincount(chosen)).tolist():
            columns = self.layout[term]
            own = self.whiteners[term] if term in self.whiteners else np.diag(self.unit[columns])
            canonical = self.whitened(own.T @ self._row(term))
            self._traces[term] = self.layout.sums(squared_norms(canonical))
            out[chosen == term] = self._strength(term, canonical)[candidates[chosen == term]]
        return out

    def has_copy(self, candidate: int, chosen: Array) -> bool:
        return any(
            self._traces[term][candidate] > max(self.df[term], self.df[candidate]) - 1e-10
            for term in chosen.tolist()
        )

    def whitened(self, products: Array) -> Array:
        """Products with the encoded columns, as products with each term's orthonormal columns."""
        result = products * self.unit
        for term, matrix in self.whiteners.items():
            result[:, self.layout[term]] = products[:, self.layout[term]] @ matrix
        return result

    def _row(self, term: int) -> Array:
        if term not in self._rows:
            prospects = np.where(self.layout.widths > FETCHED_TOGETHER, -np.inf, self._prospects())
            prospects[list(self._rows)], prospects[term] = -np.inf, np.inf
            count = min(FETCHED_TOGETHER, (prospects > -np.inf).sum())
            terms = np.argpartition(-prospects, count - 1)[:count]
            columns = self.layout.select(terms)
            rows = np.split(self.products(columns.values, ALL), columns.starts[1:-1])
            self._rows.update(zip(terms.tolist(), rows, strict=True))
        return self._rows[term]

    def _strength(self, term: int, canonical: Array) -> Array:
        return np.sqrt(self._traces[term] / np.maximum(np.minimum(self.df, self.df[term]), 1))


class LinearMeasures:
    """Cross-products of the columns with the target, or its class indicators, and each other."""

    def __init__(self, design: Design, n_picks: int) -> None:
        """With no picks to come, the columns' products with each other are put off."""
        n_classes, width = design.target.n_classes, design.width

        def targets(block: Block) -> Array:
            y = block.y[:, None]
            return np.where(np.isnan(y), y, y == np.arange(1, n_classes)) if n_classes else y

        head = design.source.head
        few_columns = width <= min(COLUMNS_A_PICK * max(n_picks, FETCHED_TOGETHER), head.n_rows / 4)
        if not design.in_memory or (n_picks and few_columns and not head.table.is_sparse):
            check_width(design)
            moments = design.reduce(
                lambda b: Moments.of(b.X, targets(b), b.weights), Moments.merged
            )
            gram, self.n_rows = moments.products[:width, :width], moments.n_rows
            self._with_target, self._of_target = np.hsplit(moments.products[width:], [width])
            products: Products = lambda some, others: gram[some][:, others]  # noqa: E731
            squares = np.diag(gram)
        else:
            block = design.dense()
            Y, self.n_rows = centre(targets(block), block.weights)[0], len(block.y)
            products, squares, self._with_target = _columnwise(block.X, Y, block.weights)
            self._of_target = Y.T @ Y
        design.require_finite(squares, self._of_target)
        self.target_varies = bool(self._of_target.any())
        self.correlations = Correlations(products, squares, design.encoding.layout)

    @cached_property
    def p_values(self) -> Array:
        """Of `f_statistics`."""
        least, most = self._ranks
        return fdtrc(least * most, least * np.maximum(self.n_rows - 1 - most, 1), self.f_statistics)

    @cached_property
    def _ranks(self) -> tuple[Array, Array]:
        """The lesser and the greater of each term's and the target's."""
        df, target_df = (
            np.maximum(self.correlations.df, 1),
            whitener(self._of_target).any(axis=0).sum(),
        )
        return np.minimum(df, target_df), np.maximum(df, target_df)

    @cached_property
    def f_statistics(self) -> Array:
        """The F of a regression or an analysis of variance; Pillai's for category against class."""
        correlations, target = self.correlations, whitener(self._of_target)
        trace = correlations.layout.sums(
            squared_norms(correlations.whitened(target.T @ self._with_target))
        )
        least, most = self._ranks
        return (
            trace / most / np.maximum(least - trace, 1e-15) * np.maximum(self.n_rows - 1 - most, 1)
        )


def whitener(products: Array) -> Array:
    """A square matrix that makes these columns orthonormal, with zero columns for lost rank."""
    squares = np.diag(products)
    unit = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))
    values, vectors = np.linalg.eigh(products * unit * unit[:, None])
    return unit[:, None] * vectors / np.sqrt(np.where(values > 1e-10, values, np.inf))


def _columnwise(X: Any, Y: Array, weights: Array | None) -> tuple[Products, Array, Array]:
    """Products on demand, each column's centred sum of squares, and its products with Y.

    Only one side of a product has to be centred, so X is neither copied nor made dense.
    """
    shares = np.ones(len(Y)) if weights is None else weights
    with np.errstate(invalid="ignore", over="ignore"):
        if sparse.issparse(X):
            X = sparse.csc_array(X, dtype=np.float64)
            mean, raw = shares @ X / shares.sum(), shares @ (X * X)
            squares = raw - shares.sum() * mean**2
            squares[squares < 1e-12 * raw] = 0
        else:
            X = np.asarray(X, dtype=np.float64)
            mean, squares = means_and_squares(X, weights)
            if (mean**2 * shares.sum() > FAR_FROM_ZERO**2 * squares)[squares > 0].any():
                X, mean = X - mean, np.zeros_like(mean)
        with_target = (Y.T * np.sqrt(shares)) @ X

    def products(some: Array, others: Array | slice) -> Array:
        chosen = (
            X[:, some].toarray()
            if sparse.issparse(X)
            else X.take(some, axis=1)
            if X.flags.c_contiguous
            else X[:, some]
        )
        chosen -= mean[some]
        if weights is not None:
            chosen *= weights[:, None]
        return chosen.T @ (X if others is ALL else X[:, others])

    return products, squares, with_target
