"""Weighted means and centred cross-products of rows, in a form that merges stably."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.kernels.threads import in_ranges, serial_blas

MAX_TALL_WIDTH = 20_000


@dataclass(frozen=True)
class Moments:
    """Of the columns of X followed by those of Y."""

    n_rows: int
    weight: float
    log_weights: float
    mean: Array
    products: Array

    @classmethod
    def of(cls, X: Array, Y: Array, weights: Array | None) -> Self:
        """`X` should be a block: it is copied."""
        with np.errstate(invalid="ignore", over="ignore"):
            # Near the mean, so that no digits cancel; and exactly a constant column's value.
            origin = np.concatenate([_typical_row(X, weights), _typical_row(Y, weights)])
            shifted = centred(X, Y, origin, weights)
            root = np.ones(len(X)) if weights is None else np.sqrt(weights)
            weight, log_weights = weight_totals(len(X), weights)
            shift = root @ shifted / weight
            products = shifted.T @ shifted
            products -= np.multiply.outer(weight * shift, shift)
            return cls(len(X), weight, log_weights, origin + shift, products)

    def merged(self, other: Self) -> Self:
        """Chan, Golub and LeVeque's update."""
        weight = self.weight + other.weight
        with np.errstate(invalid="ignore", over="ignore"):
            gap = other.mean - self.mean
            products = np.multiply.outer(gap * (self.weight * other.weight / weight), gap)
            products += self.products
            products += other.products
            mean = self.mean + gap * (other.weight / weight)
        log_weights = self.log_weights + other.log_weights
        return type(self)(self.n_rows + other.n_rows, weight, log_weights, mean, products)

    def without(self, part: Self) -> Self:
        """The inverse of `merged`."""
        weight, gap = self.weight - part.weight, part.mean - self.mean
        with np.errstate(invalid="ignore", over="ignore"):
            products = self.products - part.products
            products -= np.multiply.outer(gap * (self.weight * part.weight / weight), gap)
        mean, logs = self.mean - gap * (part.weight / weight), self.log_weights - part.log_weights
        return type(self)(self.n_rows - part.n_rows, weight, logs, mean, products)


def spreads_beyond_rounding(means: Array, variances: Array, precision: Array) -> Array:
    """Standard deviations, with 0 for a column that only rounding varies."""
    spreads = np.sqrt(np.maximum(variances, 0))
    return spreads * (spreads > 2 * precision * np.abs(means))


def check_width(design: Design) -> None:
    if design.width > MAX_TALL_WIDTH:
        raise ValueError(
            f"The encoded table has {design.width:,} columns; the limit for tall or lazy data is "
            f"{MAX_TALL_WIDTH:,}. Pool rare levels or exclude the columns with many."
        )


def weight_totals(n_rows: int, weights: Array | None) -> tuple[float, float]:
    """The sum of the weights and of their logarithms."""
    if weights is None:
        return float(n_rows), 0.0
    return float(weights.sum()), float(np.log(weights).sum())


def centred(X: Array, Y: Array, origin: Array, weights: Array | None) -> Array:
    """A new array [X Y] - origin, with each row times the root of its weight."""
    width = X.shape[1]
    order = "F" if X.strides[0] < X.strides[1] else "C"
    joined = np.empty((len(X), len(origin)), order=order)  # type: ignore[call-overload]
    np.subtract(X, origin[:width], out=joined[:, :width])
    np.subtract(Y, origin[width:], out=joined[:, width:])
    if weights is not None:
        joined *= np.sqrt(weights)[:, None]
    return joined


def centre(X: Array, weights: Array | None) -> tuple[Array, Array]:
    """A centred float copy of all of X, rows times root weights, and the means."""
    share = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
    with np.errstate(invalid="ignore", over="ignore"):
        first = X[0].astype(np.float64)
        result = X - first  # makes a constant column exactly 0
        shift = share @ result
        result -= shift
        if weights is not None:
            result *= np.sqrt(weights)[:, None]
        return result, first + shift


def means_and_squares(X: Array, weights: Array | None) -> tuple[Array, Array]:
    """Each column's mean and centred sum of squares, in pieces that stay in the cache."""
    shares, origin = np.ones(len(X)) if weights is None else weights, _typical_row(X, weights)
    sums, squares = np.zeros((2, X.shape[1]))
    height = min(len(X), 4096 if X.strides[0] < X.strides[1] else 256)
    width = max(1, 2**16 // height)

    def measure(first: int, last: int) -> None:
        for top in range(0, len(X), height):
            share = shares[top : top + height]
            for left in range(first, last, width):
                columns = slice(left, min(left + width, last))
                with np.errstate(invalid="ignore", over="ignore"):
                    piece = X[top : top + height, columns] - origin[columns]
                    sums[columns] += share @ piece
                    squares[columns] += share @ np.square(piece, out=piece)

    with serial_blas():
        in_ranges(measure, X.shape[1], X.size)
    return origin + sums / shares.sum(), squares - sums**2 / shares.sum()


def squared_norms(X: Array) -> Array:
    return np.einsum("ij,ij->j", X, X)


def _typical_row(X: Array, weights: Array | None) -> Array:
    return X[0 if weights is None else weights.argmax()].astype(np.float64)
