"""Reduce the rows to a small matrix with the same centred cross-products.

Least squares on that matrix gives the same answers as on the rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block, Design
from shortlist.data.precision import bits_used, widened_precision
from shortlist.data.rows import added
from shortlist.families import Totals
from shortlist.measures.moments import (
    Moments,
    centre,
    centred,
    check_width,
    squared_norms,
    weight_totals,
)

# Cross-products leave about 11 digits to a direction whose scaled eigenvalue is this small.
WEAK_DIRECTION = 1e-5
# A column is aliased when less than this share of its length is its own.
ALIASED = 1e-9
# So many rows of a wide table tell whether its doubles were once singles.
TELLING_ROWS = 16


@dataclass(frozen=True)
class Compressed:
    """Stand-ins for the centred, weighted X and y."""

    X: Array
    y: Array
    x_mean: Array
    y_mean: float
    n_rows: int
    weight: float
    log_weights: float
    precision: Array
    design: Design | None = None
    """The rows themselves, where they are in memory."""
    weight_kind: str | None = None
    constant: Array | None = None
    """Where X is the rows themselves, the unit vector that centring removed."""

    @property
    def size(self) -> float:
        """How many rows these are worth. Only precisions leave each row worth one."""
        return self.n_rows if self.weight_kind in (None, "precisions") else round(self.weight, 6)

    def totals(self, sums: Array) -> Totals:
        log_weights = self.log_weights * (self.weight_kind == "precisions")
        return Totals(self.size, self.weight, log_weights, sums)

    @cached_property
    def squares(self) -> Array:
        return squared_norms(self.X)

    @cached_property
    def noise(self) -> Array:
        """For each column and then y, the length below which what is left is rounding error."""
        lengths = np.sqrt(np.append(self.squares, self.y @ self.y))
        offsets = np.abs(np.append(self.x_mean, self.y_mean)) * np.sqrt(self.weight)
        return np.maximum(ALIASED, 2 * self.precision) * lengths + 2 * self.precision * offsets

    @cached_property
    def spread(self) -> Array:
        """Each column's standard deviation, or 0 where it is constant."""
        return np.sqrt(self.squares * (self.squares > self.noise[:-1] ** 2) / self.weight)


def compress(design: Design) -> Compressed:
    """Tall data becomes a square factor, in one pass. Wide data stands for itself."""
    precision = design.precision
    if design.in_memory and is_wide(design.sample.n_rows, design.width):
        block = design.dense()
        X, x_mean = centre(block.X, block.weights)
        y, y_mean = centre(block.y[:, None], block.weights)
        totals = weight_totals(len(X), block.weights)
        precision = _with_widened(precision, bits_used(block.X[:: 1 + len(X) // TELLING_ROWS]))
        constant = np.sqrt(
            (np.ones(len(X)) if block.weights is None else block.weights) / totals[0]
        )
        compressed = Compressed(
            X,
            y[:, 0],
            x_mean,
            y_mean[0],
            len(X),
            *totals,
            precision,
            design,
            design.weight_kind,
            constant,
        )
        design.require_finite(compressed.squares, squared_norms(y))
        return compressed
    check_width(design)
    moments = design.reduce(lambda b: Moments.of(b.X, b.y[:, None], b.weights), Moments.merged)
    design.require_finite(moments.products)
    factor, bits = _factor(design, moments)
    if bits is not None:
        precision = _with_widened(precision, bits)
    totals = (moments.weight, moments.log_weights)
    X, y = np.ascontiguousarray(factor[:, :-1]), factor[:, -1].copy()
    means, rows = (moments.mean[:-1], moments.mean[-1]), design if design.in_memory else None
    return Compressed(X, y, *means, moments.n_rows, *totals, precision, rows, design.weight_kind)


def exact_gradient(design: Design, kept: Array, params: Array, mean: Array) -> Array:
    """The residuals' sum and their products with the centred columns, in extended precision.

    With a large residual and nearly collinear columns, even QR loses digits that this restores.
    """

    def measure(block: Block) -> Array:
        X = block.X[:, kept].astype(np.longdouble)
        residual = block.y - (X @ params[1:] + params[0])
        residual *= 1 if block.weights is None else block.weights
        return np.append(residual.sum(), residual @ (X - mean))

    return design.reduce(measure, added).astype(np.float64)


def is_wide(n_rows: int, width: int) -> bool:
    """Whether a product with the rows at each step costs less than all cross-products."""
    return 2 * width > n_rows or (width > 1500 and 16 * width > n_rows)


def _with_widened(precision: Array, bits: Array) -> Array:
    return np.append(np.maximum(precision[:-1], widened_precision(bits)), precision[-1])


def _factor(design: Design, moments: Moments) -> tuple[Array, Array | None]:
    """With `bits_used` too where some direction is weak, since only then does rounding matter."""
    lengths = np.sqrt(np.maximum(np.diag(moments.products), 0))
    scale = np.where(lengths > 0, lengths, 1)
    correlations = moments.products / scale / scale[:, None]
    try:
        # This succeeds exactly when no direction is weak.
        np.fill_diagonal(correlations, 1 - WEAK_DIRECTION)
        np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:
        np.fill_diagonal(correlations, 1)
        unit = np.where(lengths > 0, 1 / scale, 0)
        factor, bits = _rotated_factor(design, moments.mean, unit, correlations)
        return factor * lengths, bits
    np.fill_diagonal(correlations, 1)
    return np.linalg.cholesky(correlations, upper=True) * lengths, None


def _rotated_factor(
    design: Design, mean: Array, unit: Array, correlations: Array
) -> tuple[Array, Array]:
    """A factor as accurate as QR's, from a second pass that measures the weak directions.

    Rotating the rows onto the eigenvectors is orthogonal and makes the columns nearly so,
    and cross-products of nearly orthogonal columns lose nothing.
    """
    values, vectors = np.linalg.eigh(correlations)
    weak = values < 10 * WEAK_DIRECTION
    rotation = vectors[:, weak] * unit[:, None]

    def measure(block: Block) -> tuple[Array, Array]:
        rows = centred(block.X, block.y[:, None], mean, block.weights)
        rotated = rows @ rotation
        return np.vstack([rows.T @ rotated, rotated.T @ rotated]), bits_used(block.X)

    products, bits = design.reduce(measure, lambda a, b: (a[0] + b[0], a[1] | b[1]))
    against_columns, own = np.split(products, [len(mean)])
    roots = np.sqrt(values[~weak])[:, None]
    overlap = vectors[:, ~weak].T @ (against_columns * unit[:, None]) / roots
    scale = np.sqrt(np.maximum(np.diag(own), 1e-40))
    rest, turn = np.linalg.eigh((own - overlap.T @ overlap) / scale / scale[:, None])
    remainder = np.sqrt(np.maximum(rest, 0))[:, None] * turn.T * scale
    strong_rows = roots * vectors[:, ~weak].T + overlap @ vectors[:, weak].T
    return np.vstack([strong_rows, remainder @ vectors[:, weak].T]), bits
