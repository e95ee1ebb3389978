"""Count tables of pairs of coded variables, and the information in them.

Table i starts at starts[i]. It is laid out as levels of a[i] by levels of b[i] by `depth`
classes of a third variable, where a depth of 1 means that there is none.
"""

import math

import numpy as np
from numba.extending import intrinsic

from shortlist._types import Array
from shortlist.kernels.compiler import inner, kernel

_TIMES_LOG = np.arange(4096) * np.log(np.maximum(np.arange(4096), 1))


@intrinsic
def _popcount(context, word):  # type: ignore[no-untyped-def]
    return word(word), lambda c, builder, s, args: builder.ctpop(args[0])


@kernel
def count_codes(
    codes: Array, levels: Array, third: Array, depth: int, weights: Array,
    a: Array, b: Array, first: int, last: int, starts: Array, tables: Array,
) -> None:  # fmt: skip
    for pair in range(first, last):
        left, right, table = codes[a[pair]], codes[b[pair]], tables[starts[pair] :]
        width, deep = np.uint64(levels[b[pair]]), np.uint64(depth)
        if depth == 1 and not len(weights):
            for i in range(len(left)):
                table[left[i] * width + right[i]] += 1
        else:
            for i in range(len(left)):
                cell = (left[i] * width + right[i]) * deep + third[i]
                table[cell] += weights[i] if len(weights) else 1


@kernel
def count_bits(
    bits: Array, levels: Array, third: Array, a: Array, b: Array, first: int, last: int,
    starts: Array, tables: Array,
) -> None:  # fmt: skip
    """bits[variable, level] and third[class] mark rows, 64 to a word."""
    # Unsigned indices need no check for a negative value, which would stop vectorising.
    for pair in range(first, last):
        cell, left, right = np.uint64(starts[pair]), np.uint64(a[pair]), np.uint64(b[pair])
        for i in range(np.uint64(levels[left])):
            for j in range(np.uint64(levels[right])):
                for k in range(np.uint64(len(third))):
                    count = 0
                    for w in range(np.uint64(third.shape[1])):
                        count += _popcount(bits[left, i, w] & bits[right, j, w] & third[k, w])
                    tables[cell] = count
                    cell += np.uint64(1)


@kernel
def count_sparse(
    codes: Array, rows: Array, column_starts: Array, zero_codes: Array, target: Array,
    levels: Array, third: Array, depth: int, weights: Array, a: Array, b: Array,
    first: int, last: int, starts: Array, tables: Array,
) -> None:  # fmt: skip
    """The variable after the last column is `target`. Keep equal b together, for speed."""
    places, margin = np.empty(len(target), dtype=np.int64), np.empty(levels.max() * depth)
    for pair in range(first, last):
        right, width = b[pair], levels[b[pair]] * depth
        if pair == first or right != b[pair - 1]:
            is_target = right == len(zero_codes)
            for i in range(len(places)):
                places[i] = (target[i] if is_target else zero_codes[right]) * depth + third[i]
            if not is_target:
                for at in range(column_starts[right], column_starts[right + 1]):
                    places[rows[at]] = codes[at] * depth + third[rows[at]]
            margin[:] = 0
            for i in range(len(places)):
                margin[places[i]] += weights[i]
        left, table = a[pair], tables[starts[pair] :]
        zeros = table[zero_codes[left] * width :]
        for place in range(width):
            zeros[place] = margin[place]
        for at in range(column_starts[left], column_starts[left + 1]):
            table[codes[at] * width + places[rows[at]]] += weights[rows[at]]
            zeros[places[rows[at]]] -= weights[rows[at]]


@inner
def _times_log(count: float) -> float:
    whole = np.uint32(min(max(count, 0.0), len(_TIMES_LOG) - 1))
    return _TIMES_LOG[whole] if whole == count or count < 0 else count * math.log(count)


@inner
def _by_chance(a: float, b: float, n: float) -> float:
    """The mean of c log(c n / (a b)) for a cell count c that is hypergeometric."""
    mean = a * b / n
    if mean > 30:
        return (1 - a / n) * (1 - b / n) / 2
    count, chance, mass, total = max(0.0, a + b - n), 1.0, 0.0, 0.0
    while chance > 1e-12 * mass:
        mass += chance
        total += chance * count * math.log(count / mean) if count else 0.0
        chance *= max(a - count, 0) * max(b - count, 0) / ((count + 1) * (n - a - b + count + 1))
        count += 1
    return total / mass


@kernel
def information(
    tables: Array, starts: Array, widths: Array, corrected: Array, n_rows: Array,
    first: int, last: int, out: Array,
) -> None:  # fmt: skip
    """Mutual information in nats between the rows and the columns of each table.

    Where `corrected`, what independent variables with those margins would show is taken off,
    which may leave less than 0.
    """
    margin = np.empty(widths.max())
    for i in range(first, last):
        width, rows, n, result, chance = widths[i], n_rows[i], 0.0, 0.0, 0.0
        for column in range(width):
            margin[column] = 0
        for start in range(starts[i], starts[i + 1], width):
            total = 0.0
            for column in range(width):
                count = tables[np.uint64(start + column)]
                margin[column] += count
                total, result = total + count, result + _times_log(count)
            n, result = n + total, result - _times_log(total)
        for column in range(width):
            result -= _times_log(margin[column])
        for start in range(starts[i], starts[i + 1] if corrected[i] else 0, width):
            total = tables[start : start + width].sum()
            for other in margin[:width]:
                if total > 0 and other > 0:
                    chance += _by_chance(total * rows / n, other * rows / n, rows)
        out[i] = (result + _times_log(n)) / n - chance / rows if n > 0 else 0.0
