"""A fit's covariance where rows come in groups or have sampling weights, as R's `vcovCL` has it."""

from dataclasses import replace

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block, Design
from shortlist.data.rows import added
from shortlist.models.protocols import Estimates
from shortlist.models.scores import Units, row_scores


def with_fitting_errors(estimates: Estimates, design: Design) -> Estimates:
    """Classical ones, unless the design rules them out. It must have only the fit's terms."""
    groups, family = design.source.head.groups, estimates.family
    units = None if groups is None else Units(groups, len(groups))
    if units is not None and units.count < 2:
        units = None
    if (units is None and design.weight_kind != "sampling") or not estimates.scale > 0:
        return estimates
    params, is_known = np.nan_to_num(estimates.params), ~np.isnan(estimates.params.ravel())
    bread = np.nan_to_num(estimates.covariance) / estimates.scale

    def summarise(block: Block) -> Array:
        scores = row_scores(family, block, params)
        influences = (scores if units is None else units.sums(scores)) @ bread
        return np.append(influences.T @ influences, len(scores))

    in_blocks = units is None and family.is_row_separable
    sums = design.reduce(summarise, added) if in_blocks else summarise(design.dense())
    covariance, n_rows = sums[:-1].reshape(bread.shape), int(sums[-1])
    n_units = n_rows if units is None else units.count
    covariance *= n_units / (n_units - 1)
    if family.is_least_squares:
        size = estimates.totals.n_rows if design.weight_kind == "counts" else n_rows
        covariance *= (size - 1) / max(size - is_known.sum(), 1)
    if estimates.separating:
        # Rows that all went one way have no spread to show how little they tell.
        lack = (np.diag(bread) - np.diag(covariance)).reshape(params.shape)
        lack[np.setdiff1d(np.arange(len(lack)), estimates.separating)] = 0
        covariance += np.diag(np.maximum(lack.ravel(), 0))
    covariance[~is_known], covariance[:, ~is_known] = np.nan, np.nan
    errors = "robust" if units is None else "clustered"
    return replace(estimates, covariance=covariance, errors=errors, n_units=n_units)
