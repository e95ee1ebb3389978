"""A score test for a category whose levels have too few rows or events for any other.

The statistic adds up the products of the residuals of each two units that share a level, so it
needs no fit of the levels. Its tail is a gamma's with three moments. The variance is the larger of
the one under permuting the rows and the sandwich, which allows for groups and unequal spread.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Any, Self

import numpy as np
from scipy import sparse

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.encoding import Levels
from shortlist.data.rows import Sample, reduce_blocks
from shortlist.families import Family
from shortlist.measures.log_p_values import log_chi2_tail
from shortlist.models.scores import Units, weighted_derivatives


@dataclass(frozen=True)
class _Sums:
    """A unit's score has an entry for each level and outcome."""

    total: Array
    products: Any
    fourth_powers: float
    level_sizes: Array
    squares: Array
    """Of the rows' residuals, as are `cubes`."""
    cubes: Array

    def merged(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(a + b for a, b in pairs))


def log_p_of_levels(
    null: Design, family: Family, params: Array, column: int, levels: Levels, units: Units | None
) -> float:
    """`null` has only the terms of the fit `params`."""
    scales = 1 / np.sqrt(levels.shares)

    def summarise(sample: Sample) -> _Sums:
        slopes = weighted_derivatives(family, null.block_of(sample), params)[0].T
        if slopes.shape[1] > 1:
            # With the first class's too, so that it does not matter which is first.
            slopes = np.column_stack([slopes, -slopes.sum(axis=1)])
        codes = levels.codes(sample.table, column)
        repeats = np.ones(len(codes)) if sample.counts is None else sample.counts
        repeats, codes, q = repeats * (codes >= 0), np.maximum(codes, 0), slopes.shape[1]
        residuals = slopes / (1 if sample.counts is None else sample.counts[:, None])
        each = residuals * scales[codes, None]
        cells = (codes[:, None] * q + np.arange(q)).ravel()
        owners = np.arange(len(codes)) if units is None else units.codes
        # A counted row is so many units; or, in a group, so many times its score.
        factors = np.sqrt(repeats) if units is None else repeats
        scores = sparse.csr_array(
            ((each * factors[:, None]).ravel(), (owners.repeat(q), cells)),
            shape=(owners.max() + 1, len(scales) * q),
        )
        fourths = (scores * scores).sum(axis=1) ** 2 / (
            np.maximum(repeats, 1e-300) if units is None else 1
        )
        return _Sums(
            np.bincount(cells, (each * repeats[:, None]).ravel(), len(scales) * q),
            scores.T @ scores,
            fourths.sum(),
            np.bincount(codes, repeats, len(scales)),
            residuals.T * repeats @ residuals,
            repeats @ residuals**3,
        )

    if units is None and family.is_row_separable:
        return _log_tail(
            reduce_blocks(null.source, summarise, _Sums.merged, null.width + 8), scales
        )
    return _log_tail(summarise(null.sample), scales)


def _log_tail(sums: _Sums, scales: Array) -> float:
    sizes, trace = sums.level_sizes, sums.products.diagonal().sum()
    frobenius = (sums.products * sums.products).sum()
    sandwich = 2 * (frobenius - sums.fourth_powers)
    pairs, covariance = sizes * np.maximum(sizes - 1, 0), sums.squares / sizes.sum()
    permuted = 2 * (covariance**2).sum() * (pairs @ scales**4)
    if not (sandwich > 1e-9 * frobenius and permuted > 0):
        # No two units share a level, so nothing about one could foretell another.
        return 0.0
    cubes = ((sums.cubes / sizes.sum()) ** 2).sum() * min(len(covariance), 2)
    triples = 8 * np.trace(np.linalg.matrix_power(covariance, 3)) * np.maximum(sizes - 2, 0)
    skew = max(
        pairs * (triples + 4 * cubes) @ scales**6 / permuted**1.5, sqrt(8 * frobenius) / trace
    )
    z, shape = (sums.total @ sums.total - trace) / sqrt(max(sandwich, permuted)), 4 / skew**2
    return log_chi2_tail(2 * (shape + z * sqrt(shape)), 2 * shape)
