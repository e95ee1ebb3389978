"""Find rows that are copies of others, and not merely alike by chance."""

from itertools import chain

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.table import NUMBER

LEAST_SHARE_OF_COPIES = 0.05
# Copies are no accident where some column has a value of its own for this share of distinct rows.
FINE_SHARE, LEAST_VALUES = 0.1, 20


def number_columns(design: Design) -> Array:
    columns = np.unique(design.terms.sources.values)
    return columns[design.sample.table.kinds[columns] == NUMBER]


def copied_rows(design: Design) -> tuple[Array, int] | None:
    """A code that a row shares with its copies, and how many copies there are."""
    table, n_rows, numbers = design.sample.table, design.sample.n_rows, number_columns(design)
    factors = [
        table.factor(column)[0]
        for column in np.setdiff1d(design.terms.sources.values, numbers).tolist()
    ]
    codes, finest = np.zeros(n_rows, dtype=np.int64), 0
    y = design.target.encode(design.sample.y)
    for values in chain((table.numbers(numbers[[i]])[:, 0] for i in range(len(numbers))), factors):
        own = pd.factorize(values, use_na_sentinel=False)[0]
        codes, finest = pd.factorize(codes * (own.max() + 1) + own)[0], max(finest, own.max() + 1)
        if codes.max() + 1 > (1 - LEAST_SHARE_OF_COPIES) * n_rows:
            return None
    n_distinct = codes.max() + 1
    outcomes = pd.factorize(y)[0]
    both = pd.factorize(codes * (outcomes.max() + 1) + outcomes)[0]
    n_copies = int(n_rows - both.max() - 1)
    is_fine = finest >= max(FINE_SHARE * n_distinct, LEAST_VALUES)
    # Rows that only happen to agree in X would differ in y about as often as any two rows do.
    differing, usual = (
        1 - _pairs(both) / _pairs(codes),
        1 - _pairs(outcomes) / n_rows / (n_rows - 1),
    )
    if is_fine and n_copies >= LEAST_SHARE_OF_COPIES * n_rows and differing < usual / 10:
        return codes, n_copies
    return None


def _pairs(codes: Array) -> float:
    """Of rows with one code, in either order."""
    counts = np.bincount(codes).astype(np.float64)
    return float(counts @ (counts - 1))
