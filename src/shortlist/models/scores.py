"""Each row's pull on a fit, which robust errors and tests are made of."""

import numpy as np
import pandas as pd
from scipy import sparse

from shortlist._types import Array
from shortlist.data.design import Block
from shortlist.families import Family
from shortlist.families.expansion import Expansion


def weighted_derivatives(family: Family, block: Block, params: Array) -> tuple[Array, Array]:
    """The slopes, equations by rows, and the curvatures."""
    return family.at(params).weighted_derivatives(
        block, family.predictor(params, block.X, block.offset)
    )


def row_scores(family: Family, block: Block, params: Array) -> Array:
    """Each row's influence on the gradient: rows by `params`, flattened."""
    n = len(block.y)
    X = np.column_stack([np.ones(n), np.zeros((n, family.n_leading - 1)), block.X])
    if not family.is_coupled:
        slopes = weighted_derivatives(family, block, params)[0]
        return (X[:, :, None] * slopes.T[:, None, :]).reshape(n, -1)
    expansion, order = expanded(family, block, params)
    scores = np.zeros_like(X)
    scores[order] = expansion.scores(X[order].T).T
    return scores


def expanded(family: Family, block: Block, params: Array) -> tuple[Expansion, Array | slice]:
    """At a fit of one equation, with the order of its rows."""
    family, order = family.at(params).arranged(block)
    block = block.take(order)
    weights = np.ones(len(block.y)) if block.weights is None else block.weights
    eta = np.ascontiguousarray(family.predictor(params, block.X, block.offset))
    return family.expand(block.response, eta, weights, 0.0), order


class Units:
    """What is independent: each row, or each group of rows."""

    def __init__(self, groups: Array | None, n_rows: int) -> None:
        self.codes = np.arange(n_rows) if groups is None else pd.factorize(groups)[0]
        self.count = int(self.codes.max()) + 1
        self._adder = None
        if self.count < n_rows:
            self._adder = sparse.csr_array((np.ones(n_rows), (self.codes, np.arange(n_rows))))

    @property
    def are_rows(self) -> bool:
        return self._adder is None

    def sums(self, by_row: Array) -> Array:
        return by_row if self._adder is None else self._adder @ by_row
