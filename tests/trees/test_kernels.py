"""Splits against brute force."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shortlist.kernels import trees as kernels
from shortlist.kernels.limits import CATEGORY, GAPPY, NUMBER, SLOTS

KINDS = np.array([NUMBER, NUMBER, GAPPY, CATEGORY, CATEGORY])
N_CODES = np.array([2, 32, 9, 3, 7])


def random_rows(seed, n=300):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(N_CODES, size=(n, len(KINDS))).astype(np.uint8)
    slopes = rng.normal(size=n) + sum(rng.normal(size=32)[column] for column in matrix.T) / 2
    return matrix, slopes.astype(np.float32), rng.uniform(0.5, 2, n).astype(np.float32)


def every_split(kind, n_codes):
    """For each code, whether it goes right."""
    if kind == CATEGORY:
        return np.array(list(product([False, True], repeat=n_codes)))
    cuts = np.arange(n_codes) > np.arange(n_codes)[:, None]
    return cuts if kind == NUMBER else np.vstack([cuts, cuts & (np.arange(n_codes) < n_codes - 1)])


def gain(is_right, slopes, curvatures):
    if is_right.all() or not is_right.any():
        return 0.0
    left, right, both = (
        slopes[rows].sum(dtype=float) ** 2 / curvatures[rows].sum(dtype=float)
        for rows in (~is_right, is_right, slice(None))
    )
    return left + right - both


def best_gain(column, codes, slopes, curvatures):
    splits = every_split(KINDS[column], N_CODES[column])
    return max(gain(split[codes], slopes, curvatures) for split in splits)


def grown(matrix, slopes, curvatures, least_rows=0.01, depth=3):
    n, (features, masks) = len(matrix), np.zeros((2, 1 << depth), dtype=np.uint32)
    scratch = np.empty((50, SLOTS), np.int64), np.empty(n, np.int64), np.empty(2 * n + 1, np.uint32)
    columns = (np.arange(len(KINDS)), KINDS, N_CODES, np.zeros(len(KINDS)))
    kernels.grow(
        matrix, *columns, slopes, curvatures, least_rows, 1.0, 0, *scratch, features, masks
    )
    nodes = np.empty(n, dtype=np.uint8)
    kernels.route(matrix, features, masks, nodes)
    return features, nodes


@pytest.mark.parametrize("seed", range(8))
def test_every_split_of_a_tree_is_the_best(seed):
    matrix, slopes, curvatures = random_rows(seed)
    _, leaves = grown(matrix, slopes, curvatures)
    for node in range(1, 8):
        below = 3 - int(np.log2(node))
        rows = leaves >> below == node
        own = slopes[rows], curvatures[rows]
        best = max(best_gain(j, matrix[rows, j], *own) for j in range(len(KINDS)))
        assert_allclose(
            gain(leaves[rows] >> (below - 1) & 1 == 1, *own), best, rtol=1e-4, atol=1e-6
        )


def test_no_leaf_is_lighter_than_its_limit():
    matrix, slopes, _ = random_rows(0)
    counts = np.bincount(grown(matrix, slopes, np.ones_like(slopes), 19.5, 5)[1])
    assert counts[counts > 0].min() >= 20
    assert (counts > 0).sum() > 8


@pytest.mark.parametrize("seed", range(4))
def test_a_scan_finds_each_columns_best_split_in_each_node(seed):
    matrix, slopes, curvatures = random_rows(seed)
    leaves = np.random.default_rng(seed).integers(4, 8, len(matrix)).astype(np.uint8)
    packed, codes = np.empty(len(matrix), np.int64), np.ascontiguousarray(matrix.T)
    unit = kernels.pack(slopes, curvatures, packed)
    gains, masks = np.zeros((5, 8), np.float32), np.zeros((5, 8), np.int64)
    roots = np.empty((2, 5, SLOTS), np.float32)
    kernels.scan(codes, 0, 5, KINDS, N_CODES, leaves, packed, 1.0, gains, masks, roots)
    for column, node in product(range(5), range(1, 8)):
        rows = leaves >> (2 - int(np.log2(node))) == node
        own = slopes[rows], curvatures[rows]
        best = best_gain(column, codes[column, rows], *own)
        is_right = masks[column, node] >> codes[column, rows].astype(int) & 1 == 1
        assert_allclose([unit * gains[column, node], gain(is_right, *own)], best, 1e-3, 1e-4)


def test_without_doubt_a_leafs_value_is_about_its_newton_step():
    matrix, slopes, curvatures = random_rows(0, 20_000)
    features, masks = np.array([[0, 0, 1, 1], [0, 2, 2**32 - 2**16, 2**32 - 2**8]], np.uint32)
    nodes, values = np.empty(len(matrix), np.uint8), np.zeros((1, 8), np.float32)
    raw, credits = np.zeros((1, len(matrix)), np.float32), np.zeros(5)
    own = (slopes[None], curvatures[None], 1.0, np.inf, nodes, values, credits, raw)
    kernels.fit_values(matrix, features, masks, np.zeros(5), *own)
    assert_array_equal(
        nodes, 4 + 2 * matrix[:, 0] + (matrix[:, 1] >= np.where(matrix[:, 0], 8, 16))
    )
    steps = -np.bincount(nodes, slopes)[4:] / np.bincount(nodes, curvatures)[4:]
    assert_allclose(raw[0], steps[nodes - 4], atol=2e-3)
    assert_allclose(credits[0], gain(matrix[:, 0] == 1, slopes, curvatures), rtol=1e-2)
