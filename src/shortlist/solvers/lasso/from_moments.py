"""Least squares on a tall table: one pass gives every fold's cross-products."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from shortlist._types import Array, Fold
from shortlist.data.design import Block, Design
from shortlist.data.target import one_value_error
from shortlist.families import Family, Totals
from shortlist.kernels.threads import in_order
from shortlist.measures.moments import Moments, check_width, spreads_beyond_rounding
from shortlist.solvers.lasso.batch import NO_CURVATURES, NO_INDICES, Batch
from shortlist.solvers.lasso.penalty import Penalty


class MomentTable:
    """`folds` may be a number, for rows that are not in memory."""

    def __init__(
        self, design: Design, family: Family, folds: Sequence[Fold] | int, seed: int
    ) -> None:
        check_width(design)
        whole, trains, tests = (
            _streamed(design, folds, seed) if isinstance(folds, int) else _of_folds(design, folds)
        )
        design.require_finite(whole.products)
        spread = spreads_beyond_rounding(
            whole.mean, whole.products.diagonal() / whole.weight, design.precision
        )
        if not spread[-1]:
            raise one_value_error(design.target.name)
        unit = 1 / np.where(spread > 0, spread, np.inf)
        self.family, self.n_rows, self.fold_weights = (
            family,
            whole.n_rows,
            np.array([t.weight for t in tests]),
        )
        self.origin, self.unit, self.spread = whole.mean[:-1], unit[:-1], spread[:-1]
        self.y_origin, self.y_unit = float(whole.mean[-1]), float(spread[-1])
        is_counted = design.weight_kind in (None, "precisions")
        logs = whole.log_weights * (design.weight_kind == "precisions")
        self.totals = Totals(
            whole.n_rows if is_counted else whole.weight, whole.weight, logs, np.empty(0)
        )
        scales = np.outer(unit, unit)
        (self.means, self.products), (self.test_means, self.test_products) = (
            (
                np.array([(each.mean - whole.mean) * unit for each in own]),
                np.array([each.products * (scales / each.weight) for each in own]),
            )
            for own in ([*trains, whole], tests)
        )
        self.variances = self.products.diagonal(axis1=1, axis2=2)[:, :-1]

    def covariances(self, columns: slice) -> Array:
        return self.products[:, columns, columns]

    def fingerprints(self) -> Array:
        return np.random.default_rng(0).normal(size=(2, len(self.unit) + 1)) @ self.products[-1]

    def deviance(self, loss: float) -> float:
        return 2 * loss * self.totals.weight * self.y_unit**2


class MomentBatch(Batch):
    """The kernel keeps each fit's gradient up to date, with the target as a last column."""

    is_quadratic = True

    def __init__(self, table: MomentTable, penalty: Penalty) -> None:
        super().__init__(penalty, 1)
        self.table, width = table, table.products.shape[1]
        self._starts, self.column_work = np.arange(width + 1) * width, 5.0 * width
        self._gradients, self._known = -table.products[:, -1:].copy(), self.beta.copy()
        self.evaluate(self.every)

    def evaluate(self, fits: Array) -> None:
        table, beta = self.table, self.beta[fits, 0]
        for fit in fits[(beta != self._known[fits, 0]).any(axis=1)]:
            self._gradients[fit] = np.append(self.beta[fit], -1) @ table.products[fit]
        self._known[fits, 0], gradients = beta, self._gradients[fits, 0]
        self.losses[fits] = np.maximum(np.vecdot(gradients[:, :-1], beta) - gradients[:, -1], 0) / 2
        self.intercepts[fits, 0] = table.means[fits, -1] - np.vecdot(table.means[fits, :-1], beta)

    def quadratic(self, fit: int) -> tuple[Any, ...]:
        columns = self.table.products[fit].ravel(), NO_INDICES, self._starts, NO_CURVATURES
        return *columns, self.table.means[fit], 1.0, self._gradients[fit], np.zeros(1)

    def gradients(self, fits: Array) -> Array:
        return self._gradients[fits]

    def held_out_losses(self, other: Batch, shares: Array) -> Array:
        table, shares = self.table, shares[:, None]
        slopes = shares * self.beta[:-1] + (1 - shares) * other.beta[:-1]
        intercepts = shares.T * self.intercepts[:-1] + (1 - shares.T) * other.intercepts[:-1]
        mixes = np.concatenate([slopes, -np.ones((*slopes.shape[:2], 1))], axis=2)
        biases = np.vecdot(mixes, table.test_means[:, None]) + intercepts
        return (np.vecdot(mixes @ table.test_products, mixes) + biases**2).T * table.y_unit**2

    def _step(self, *setting: Any) -> tuple[Array, Array]:
        result, fits = super()._step(*setting), setting[-1]
        self._known[fits] = self.beta[fits]
        return result


def _moments(block: Block) -> Moments:
    return Moments.of(block.X, block.y[:, None], block.weights)


def _of_folds(
    design: Design, folds: Sequence[Fold]
) -> tuple[Moments, list[Moments], list[Moments]]:
    def of(rows: Array) -> Moments:
        return replace(design, source=design.sample.view(rows)).reduce(_moments, Moments.merged)

    design, n = replace(design, source=design.sample.converted()), design.sample.n_rows
    tests = list(in_order(of, [test for _, test in folds]))

    def covers_once(*parts: Array) -> bool:
        return bool((np.bincount(np.concatenate([NO_INDICES, *parts]), minlength=n) == 1).all())

    is_partition = covers_once(*(test for _, test in folds))
    whole = (
        reduce(Moments.merged, tests) if is_partition else design.reduce(_moments, Moments.merged)
    )
    trains = [
        whole.without(own) if covers_once(*fold) else of(fold[0])
        for fold, own in zip(folds, tests, strict=True)
    ]
    return whole, trains, tests


def _streamed(
    design: Design, count: int, seed: int
) -> tuple[Moments, list[Moments], list[Moments]]:
    def merged(left: dict[int, Moments], right: dict[int, Moments]) -> dict[int, Moments]:
        return left | right | {fold: left[fold].merged(right[fold]) for fold in left.keys() & right}

    by_fold = design.reduce(partial(_by_fold, count, seed), merged)
    if len(tests := [by_fold[fold] for fold in sorted(by_fold)]) < 2:
        raise ValueError("The table has too few distinct rows to cross-validate. Give more.")
    whole = reduce(Moments.merged, tests)
    return whole, [whole.without(test) for test in tests], tests


def _by_fold(count: int, seed: int, block: Block) -> dict[int, Moments]:
    """A row's fold is a hash of its values, so that it does not depend on how rows are stored."""
    rows = np.column_stack([block.X, block.y]).astype(np.float64, copy=False).view(np.uint64)
    odd = np.random.default_rng(seed).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    hashes = ((rows ^ (rows >> 32)) @ odd) >> 16
    # Copies of a row are dealt in turn, or each fold would have its own kinds of row.
    turns = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
    folds = ((hashes >> 16) + turns) % count
    return {fold: _moments(block.take(folds == fold)) for fold in np.unique(folds).tolist()}
