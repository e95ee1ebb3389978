"""What a row's weight means."""

from typing import TypeVar

import numpy as np

from shortlist._types import Array
from shortlist.data.rows import RowSource, Sample, added

WEIGHT_KINDS = ("sampling", "counts", "precisions")
MAX_REPEATED_ROWS = 10_000_000

Source = TypeVar("Source", bound=RowSource)


def at_effective_size(source: Source) -> Source:
    """Sampling weights scaled to add up to Kish's effective number of rows, (Σw)² / Σw².

    Weights that are all equal are none at all.
    """
    if (first := source.head.weights) is None:
        return source
    # So that no square overflows or vanishes.
    unit = float(first.max()) or 1.0

    def sums(sample: Sample) -> Array:
        assert sample.weights is not None
        weights = sample.weights / unit
        return np.array([len(weights), weights.sum(), weights @ weights])

    n_rows, total, squares = source.reduce(sums, added).tolist()
    if total**2 > n_rows * squares * (1 - 1e-12):
        return source.with_weights_as(None)
    return source.with_weights_as("sampling", total / squares / unit)


def repeated(sample: Sample) -> Sample:
    """Each row as often as its weight says, and no weights."""
    if sample.weights is None:
        return sample
    if (sample.weights % 1).any():
        raise ValueError(
            "With weight_kind='counts', sample_weight must be whole numbers. Round them, or use "
            "weight_kind='sampling'."
        )
    if (total := sample.weights.sum()) > max(MAX_REPEATED_ROWS, sample.n_rows):
        raise ValueError(
            f"The counts add up to {total:,.0f} rows; this method repeats them, up to a limit of "
            f"{MAX_REPEATED_ROWS:,}. Use stepwise or best subset, or weight_kind='sampling'."
        )
    rows = np.repeat(np.arange(sample.n_rows), sample.weights.astype(np.intp))
    return sample.view(rows).with_weights_as(None)
