"""Each row's pull on a fit, which robust errors and tests are made of."""

import numpy as np
import pandas as pd
from scipy import sparse

from shortlist._types import Array
from shortlist.data.design import Block
from shortlist.families import Family


def weighted_derivatives(family: Family, block: Block, params: Array) -> tuple[Array, Array]:
    """The slopes, equations by rows, and the curvatures. `params` starts with the intercepts."""
    eta = (block.X @ params[1:] + params[0]).T
    slopes, curvatures = family.derivatives(
        block.y, eta if block.offset is None else eta + block.offset
    )
    if block.weights is None:
        return slopes, curvatures
    return slopes * block.weights, curvatures * block.weights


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
