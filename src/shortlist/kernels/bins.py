"""Cut number columns into bins.

A tally lists a column's distinct values in order with their counts. Past its capacity, values
that agree in their leading bits share an entry. The fewest bits are dropped that make it fit,
so a tally is the same however the rows were ordered or partitioned.
"""

import numpy as np
from numba.core.cgutils import false_bit
from numba.extending import intrinsic

from shortlist._types import Array
from shortlist.kernels.compiler import inner, kernel

MOST_BINS = 32
TILE = 256
SMALL = 32
"""Whole numbers within this distance of a column's first value are tallied without sorting."""


@intrinsic
def _leading_zeros(context, word):  # type: ignore[no-untyped-def]
    return word(word), lambda c, builder, s, args: builder.ctlz(args[0], false_bit)


@inner
def _differing_bits(a: float, b: float) -> int:
    difference = np.float64(a).view(np.int64) ^ np.float64(b).view(np.int64)
    return 0 if a == b else 64 - _leading_zeros(difference)


@kernel
def tally_sorted(
    ordered: Array, repeats: Array, starts: Array, stops: Array, which: Array,
    values: Array, counts: Array, sizes: Array, shifts: Array,
) -> None:  # fmt: skip
    """Tally each sorted stretch of `ordered`. No `repeats` means once each."""
    breaks = np.empty(65, dtype=np.int64)
    for i in range(len(which)):
        row, length, j = ordered[starts[i] : stops[i]], stops[i] - starts[i], which[i]
        if length > values.shape[1]:
            breaks[:] = 0
            for at in range(1, length):
                breaks[_differing_bits(row[at - 1], row[at])] += 1
            shift, entries = 64, 1
            while shift > shifts[j] and entries + breaks[shift] <= values.shape[1]:
                entries, shift = entries + breaks[shift], shift - 1
            shifts[j] = shift
        size = 0
        for at in range(length):
            if at == 0 or _differing_bits(row[at - 1], row[at]) > shifts[j]:
                values[j, size], counts[j, size] = row[at], 0
                size += 1
            counts[j, size - 1] += repeats[starts[i] + at] if len(repeats) else 1
        sizes[j] = size


@kernel
def tally_small(X: Array, values: Array, counts: Array, sizes: Array) -> None:
    """Tally the columns of small whole numbers, and give the others a size of -1."""
    seen = np.zeros((X.shape[1], 2 * SMALL), dtype=np.int64)
    for start in range(0, len(X), TILE):
        for j in range(X.shape[1]):
            lowest, histogram = np.floor(np.float64(X[0, j])) - SMALL, seen[j]
            for i in range(start, min(start + TILE, len(X)) if sizes[j] >= 0 else 0):
                value = np.float64(X[i, j])
                if not (0 <= value - lowest < 2 * SMALL and value == np.floor(value)):
                    sizes[j] = -1
                    break
                histogram[np.uint32(value - lowest)] += 1
    for j in range(X.shape[1]):
        for step in range(2 * SMALL if sizes[j] >= 0 else 0):
            if seen[j, step]:
                values[j, sizes[j]] = np.floor(np.float64(X[0, j])) - SMALL + step
                counts[j, sizes[j]] = seen[j, step]
                sizes[j] += 1


@inner
def _cut(
    values: Array, counts: Array, bins: int, most_distinct: int, edges: Array, is_split: Array
) -> int:
    """Write the least value of each bin but the first, and return the number of bins.

    A value that fills a bin by itself gets its own, and the other rows share the other bins.
    `is_split`, unless empty, marks the entries that would be cut if their values differed.
    """
    total = light = 0
    for count in counts:
        total += count
    heavy_from = 0 if len(values) <= most_distinct else total / bins
    for count in counts:
        light += count * (count < heavy_from)
        bins -= count >= heavy_from
    passed, share, previous, n_bins = 0, 0, 0, 0
    for i in range(len(values)):
        label, is_heavy = -1 - i, counts[i] >= heavy_from
        if not is_heavy:
            # A value goes to the share of the rows that its middle row is in.
            while (2 * passed + counts[i]) * bins >= 2 * light * (share + 1):
                share += 1
            label, passed = share, passed + counts[i]
        if len(is_split):
            first, last = (2 * (passed - counts[i]) + 1) * bins, (2 * passed - 1) * bins
            is_split[i] = is_heavy or first < 2 * light * share or last >= 2 * light * (share + 1)
        if i == 0 or label != previous:
            if i:
                edges[n_bins - 1] = values[i]
            n_bins += 1
        previous = label
    return n_bins


@kernel
def cut_entries(
    values: Array, counts: Array, bins: int, most_distinct: int, edges: Array, is_split: Array
) -> int:
    return _cut(values, counts, bins, most_distinct, edges, is_split)


@kernel
def cut_tallies(
    values: Array, counts: Array, sizes: Array,
    bins: int, most_distinct: int, edges: Array, n_bins: Array,
) -> None:  # fmt: skip
    unmarked = np.empty(0, np.bool_)
    for j in range(len(sizes)):
        size = max(sizes[j], 0)
        n_bins[j] = _cut(
            values[j, :size], counts[j, :size], bins, most_distinct, edges[j], unmarked
        )


@kernel
def cut_sorted(
    ordered: Array, lengths: Array, which: Array, sizes: Array,
    bins: int, most_distinct: int, edges: Array, n_bins: Array,
) -> None:  # fmt: skip
    """Cut the first lengths[i] of each sorted row, which is overwritten by its distinct values."""
    counts, unmarked = np.empty(ordered.shape[1], dtype=np.int64), np.empty(0, np.bool_)
    for i in range(len(which)):
        row, j, size = ordered[i], which[i], 0
        for at in range(lengths[i]):
            if size == 0 or row[at] != row[size - 1]:
                row[size], counts[size] = row[at], 0
                size += 1
            counts[size - 1] += 1
        sizes[j] = size
        n_bins[j] = _cut(row[:size], counts[:size], bins, most_distinct, edges[j], unmarked)


@kernel
def assign_bins(
    X: Array, first: int, last: int, edges: Array, n_bins: Array, rows: Array, codes: Array
) -> int:
    """Write the bins of some columns of X to their rows of `codes`. NaN comes after the last.

    Returns how many cells are infinite.
    """
    tile, passed, n_infinite = np.empty(TILE), np.empty(TILE, dtype=np.int64), 0
    for start in range(0, len(X), TILE):
        length = min(TILE, len(X) - start)
        for j in range(first, last):
            column, out = X[start : start + length, j], codes[rows[j], start : start + length]
            for i in range(length):
                tile[i] = column[i]
            for i in range(length):
                passed[i] = n_bins[j] if np.isnan(tile[i]) else 0
                n_infinite += abs(tile[i]) == np.inf
            for edge in edges[j, : max(n_bins[j] - 1, 0)]:
                for i in range(length):
                    passed[i] += tile[i] >= edge
            for i in range(length):
                out[i] = passed[i]
    return n_infinite


@kernel
def bin_sparse(
    data: Array, starts: Array, first: int, last: int, n_rows: int, bins: int, most_distinct: int,
    codes: Array, zero_codes: Array, n_bins: Array,
) -> None:  # fmt: skip
    """Bins for the stored values of CSC columns, none of which is 0, and for the zeros."""
    values, counts = np.empty(n_rows + 1), np.empty(n_rows + 1, dtype=np.int64)
    ordered, edges, unmarked = np.empty(n_rows + 1), np.empty(MOST_BINS), np.empty(0, np.bool_)
    for j in range(first, last):
        stored, size = data[starts[j] : starts[j + 1]], 0
        for i in range(len(stored)):
            ordered[i] = stored[i]
        ordered[len(stored)] = 0
        column = ordered[: min(len(stored) + 1, n_rows)]
        column.sort()
        for value in column:
            if size == 0 or value != values[size - 1]:
                values[size], counts[size] = value, 0
                size += 1
            counts[size - 1] += 1 if value else n_rows - len(stored)
        n_bins[j] = _cut(values[:size], counts[:size], bins, most_distinct, edges, unmarked)
        for edge in edges[: n_bins[j] - 1]:
            zero_codes[j] += edge <= 0
            for i in range(len(stored)):
                codes[starts[j] + i] += stored[i] >= edge
