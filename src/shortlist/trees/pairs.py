"""Pairs of columns that act through their product, though neither may act alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shortlist._types import Array
from shortlist.kernels.limits import CATEGORY, GAPPY, SLOTS
from shortlist.kernels.threads import in_order
from shortlist.trees.bins import Bins

# Multiply-adds for one search of all pairs, which sets how many rows it reads.
WORK, LEAST_ROWS, MOST_ROWS = 2e9, 2000, 20_000
LEAST_SIDES, MOST_SIDES, STRONG = 200, 20_000, 0.35
LEVELS_PAIRED, SIDES_AT_ONCE, PAIRS_FOUND = 4, 512, 8


@dataclass(frozen=True)
class Pair:
    variables: tuple[int, int]
    scores: Array
    """For each of the two, a score from -1 to 1 for each code."""

    def renumbered(self, places: Mapping[int, int]) -> "Pair":
        return Pair((places[self.variables[0]], places[self.variables[1]]), self.scores)

    def products(self, codes: Array, weights: Array) -> Array:
        """Of the scores centred by these weights, or one column's own effect would count."""
        own, its = (self.scores[i][codes[variable]] for i, variable in enumerate(self.variables))
        shares = weights / (weights.sum(dtype=np.float64) + 1e-300)
        return (own - shares @ own) * (its - shares @ its)

    def codes(self, first: Array, second: Array) -> Array:
        """The product as a binned number, which trees can split by."""
        table = np.rint((np.outer(*self.scores) + 1) * (SLOTS - 1) / 2).astype(np.uint8)
        return table.ravel().take(first.astype(np.uint16) * SLOTS + second)


def best_pairs(
    bins: Bins, variables: Array, slopes: Array, rng: np.random.Generator
) -> tuple[list[Pair], int]:
    """The pairs whose products follow the slopes best, and how many were tried.

    Past the limit on their number, the variables that come first are the ones paired.
    """
    count = int(np.clip(2 * WORK / len(variables) ** 2, LEAST_ROWS, MOST_ROWS))
    rows: Array | slice = slice(None)
    if len(slopes) > count:
        # Rows with large slopes, such as a rare class's, tell most.
        chances = np.minimum(np.abs(slopes) * count / (np.abs(slopes).sum() + 1e-30), 1)
        rows = np.flatnonzero(rng.random(len(slopes)) < chances)
        slopes = slopes[rows] / chances[rows]
    # Among more, even a pair that explains so much could not be told from the luckiest.
    variables = variables[
        : int(np.clip(np.exp(min(STRONG * len(slopes) / 4, 20)), LEAST_SIDES, MOST_SIDES))
    ]
    codes = bins.codes[:, rows][variables]
    places, scores, spreads = _sides(bins, variables, codes)
    if len(places) < 2:
        return [], 0
    sides = np.empty((len(places), codes.shape[1]), dtype=np.float32)
    for side, own, place in zip(sides, scores / spreads[:, None], places, strict=True):
        own.take(codes[place], out=side)
    pulls = (slopes - slopes.mean()).astype(np.float32)

    def best_from(start: int) -> Array:
        stop = start + SIDES_AT_ONCE
        sizes = np.abs((sides[start:stop] * pulls) @ sides[start:].T)
        near = sizes[:, : SIDES_AT_ONCE + LEVELS_PAIRED]
        near[places[start:stop, None] >= places[start : start + near.shape[1]]] = 0
        return np.array([sizes.max(axis=1), start + sizes.argmax(axis=1)])

    sizes, partners = np.hstack([*in_order(best_from, range(0, len(sides), SIDES_AT_ONCE))])
    best = [(a, int(partners[a])) for a in np.argsort(-sizes)[:PAIRS_FOUND] if sizes[a] > 0]
    pairs = [Pair(tuple(variables[places[[*two]]].tolist()), scores[[*two]]) for two in best]
    return pairs, len(places) * (len(places) - 1) // 2


def _sides(bins: Bins, variables: Array, codes: Array) -> tuple[Array, Array, Array]:
    """A number is a side as its rank, level at both ends; a category, as each common level.

    Returns each side's place among the variables, its scores and their standard deviation.
    """
    kinds, n_codes = bins.kinds[variables], bins.n_codes[variables]
    widths = np.where((kinds == CATEGORY) & (n_codes > 2), np.minimum(n_codes, LEVELS_PAIRED), 1)
    places = np.repeat(np.arange(len(variables)), widths)
    some = codes[:, :: max(codes.shape[1] // 2000, 1)]
    cells = (some + np.arange(len(codes))[:, None] * SLOTS).ravel()
    shares = (
        np.bincount(cells, minlength=len(codes) * SLOTS).reshape(-1, SLOTS)[places] / some.shape[1]
    )
    is_gap = (kinds == GAPPY)[places, None] & (np.arange(SLOTS) == n_codes[places, None] - 1)
    known = shares * ~is_gap
    ranks = (known.cumsum(axis=1) - known / 2) / (known.sum(axis=1, keepdims=True) + 1e-9)
    is_level = np.arange(SLOTS) == (np.arange(len(places)) - places.searchsorted(places))[:, None]
    scores = np.where(
        (kinds == CATEGORY)[places, None], is_level, np.clip(4 * ranks - 2, -1, 1) * ~is_gap
    )
    scores -= np.vecdot(scores, shares)[:, None]
    scores /= np.abs(scores).max(axis=1, keepdims=True) + 1e-9
    spreads = np.sqrt(np.vecdot(scores**2, shares))
    # A few rows of a rare value would otherwise fill the list by chance.
    return places, scores.astype(np.float32), np.maximum(spreads, 0.25).astype(np.float32)
