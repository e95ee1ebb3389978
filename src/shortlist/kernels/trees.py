"""Grow trees on binned columns, and score the columns that a tree did not use.

Nodes are numbered from 1, with children 2i and 2i + 1. A split is a mask with a bit for each code
that goes right, so numbers, gaps and categories are routed alike; a mask of 0 is no split.

A row's slope and curvature are rounded to whole numbers and packed into one word. A histogram then
takes one addition a cell, and a sibling's is an exact difference. Histograms are cumulative.
"""

import numpy as np

from shortlist._types import Array
from shortlist.kernels.compiler import inner, kernel
from shortlist.kernels.limits import CATEGORY, CLASSES, GAPPY, GIVEN, SLOTS

# So many columns' histograms fit in the fastest cache.
COLUMNS_AT_ONCE = 96
WHOLE = 2.0**30
SLOPE, CURVATURE, SQUARE = range(3)


@inner
def _pack(slopes: Array, curvatures: Array, packed: Array) -> float:
    """Returns what turns a gain in packed units into one in the slopes' own."""
    size, total = 1e-300, 1e-300
    for i in range(len(slopes)):
        size += abs(slopes[i])
        total += curvatures[i]
    by_slope, by_curvature = WHOLE / size, WHOLE / total
    for i in range(len(slopes)):
        high = np.int32(np.rint(slopes[i] * by_slope))
        packed[i] = (np.int64(high) << 32) + np.int32(curvatures[i] * by_curvature + 0.5)
    return by_curvature / by_slope / by_slope if size > 1e-100 else 0.0


@inner
def _halves(word: int) -> tuple[float, float]:
    return np.float32(np.int32(word >> 32)), np.float32(np.int32(word))  # type: ignore[return-value]


@inner
def _cumulate(counts: Array, row: int) -> None:
    running = 0
    for code in range(SLOTS):
        running += counts[row, code]
        counts[row, code] = running


@inner
def _best_cut(counts: Array, row: int, more: int, least: float) -> int:
    """The bits of the best gain, with the last code that goes left in place of the lowest five."""
    slope, total = _halves(counts[row, SLOTS - 1])
    mean, best = slope / total, np.int32(0)
    for code in range(SLOTS):
        own, left = _halves(counts[row, code] + more)
        excess, right = own - mean * left, total - left
        gain = excess * excess * total / (left * right)
        gain = gain if (left >= least) & (right >= least) else np.float32(0)  # type: ignore[assignment]
        best = max(best, np.int32((np.float32(gain).view(np.int32) & -SLOTS) | code))
    return best  # type: ignore[return-value]


@inner
def _in_bin(counts: Array, row: int, code: int) -> int:
    return counts[row, code] - (counts[row, code - 1] if code else 0)


@inner
def _sort_levels(counts: Array, row: int, n_codes: int, order: Array, means: Array) -> int:
    """Write the levels that occur to the last row of `counts`, by their mean slope."""
    size, running = 0, 0
    for code in range(n_codes):
        slope, curvature = _halves(_in_bin(counts, row, code))
        if curvature > 0:
            at, mean = size, slope / curvature
            while at and means[at - 1] > mean:
                means[at], order[at] = means[at - 1], order[at - 1]
                at -= 1
            means[at], order[at] = mean, code
            size += 1
    for at in range(SLOTS):
        running += _in_bin(counts, row, order[at]) if at < size else 0
        counts[-1, at] = running
    return size


@kernel
def _best_splits(
    counts: Array, first: int, columns: Array, kinds: Array, n_codes: Array, least: float,
    gains: Array, masks: Array,
) -> None:  # fmt: skip
    """For each of the histograms from `first` on. The last row of `counts` is scratch."""
    order, means = np.empty(SLOTS, np.int64), np.empty(SLOTS, np.float32)
    least = np.float32(least)  # type: ignore[assignment]
    for j in range(len(columns)):
        row, kind, last = first + j, kinds[columns[j]], n_codes[columns[j]] - 1
        size = _sort_levels(counts, row, last + 1, order, means) if kind == CATEGORY else 0
        best = _best_cut(counts, len(counts) - 1 if size else row, 0, least)
        cut = best % SLOTS
        mask = -2 << cut
        if size:
            # A level that this node lacks goes with the greater part.
            is_left_larger = 2 * np.int32(counts[-1, cut]) > np.int32(counts[-1, -1])
            mask = 0 if is_left_larger else -1
            for at in range(cut + 1, size) if is_left_larger else range(cut + 1):
                mask ^= 1 << order[at]
        elif kind == GAPPY:
            other = _best_cut(counts, row, _in_bin(counts, row, last), least)
            if other > best:
                best, mask = other, (-2 << (other % SLOTS)) & ~(1 << last)
        gains[j], masks[j] = np.int32(best & -SLOTS).view(np.float32), mask


@inner
def _count(
    matrix: Array, columns: Array, rows: Array, packed: Array, counts: Array, first: int
) -> None:
    cells, flat, width = matrix.reshape(-1), counts.reshape(-1), np.uintp(matrix.shape[1])
    for at in range(first * SLOTS, (first + len(columns)) * SLOTS):
        flat[np.uintp(at)] = 0
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        stop = min(start + COLUMNS_AT_ONCE, len(columns))
        for i in range(0, len(rows), 2):
            # Two rows at a time share the work of finding each column.
            one, other = rows[i], rows[min(i + 1, len(rows) - 1)]
            word, next_word = packed[one], packed[other] if i + 1 < len(rows) else 0
            for j in range(start, stop):
                base, column = np.uintp((first + j) * SLOTS), np.uintp(columns[np.uintp(j)])
                flat[base + cells[one * width + column]] += word
                flat[base + cells[other * width + column]] += next_word
    for j in range(len(columns)):
        _cumulate(counts, first + j)


@inner
def _partition(matrix: Array, column: int, mask: int, rows: Array, spare: Array) -> int:
    n_left = n_right = np.uintp(0)
    for i in range(len(rows)):
        row = rows[i]
        goes_right = np.uintp((mask >> matrix[row, np.uintp(column)]) & 1)
        rows[n_left] = spare[n_right] = row
        n_left, n_right = n_left + (np.uintp(1) - goes_right), n_right + goes_right
    for at in range(n_right):
        rows[n_left + np.uintp(at)] = spare[at]
    return np.int64(n_left)  # type: ignore[return-value]


@inner
def _draw_rows(n_rows: int, share: float, seed: int, rows: Array) -> int:
    size, limit = 0, np.uint64(share * 2.0**32)
    for row in range(n_rows):
        mixed = np.uint64(row + seed) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        rows[np.uintp(size)] = row
        size += (mixed >> np.uint64(32)) < limit  # type: ignore[assignment]
    return size


@kernel
def grow(
    matrix: Array, columns: Array, kinds: Array, n_codes: Array, costs: Array,
    slopes: Array, curvatures: Array, least_rows: float, share: float, seed: int,
    counts: Array, packed: Array, rows: Array, features: Array, masks: Array,
) -> None:  # fmt: skip
    """One tree on a share of the rows of `matrix`, as deep as `features` has room for.

    A column's gain is charged its cost, in units of the slopes' variance. `counts`, `packed` and
    `rows` are scratch.
    """
    m, n, squares, total = len(columns), len(matrix), 0.0, 1e-300
    for i in range(n):
        squares += np.float64(slopes[i]) ** 2
        total += curvatures[i]
    charge = squares / total / (_pack(slopes, curvatures, packed) + 1e-300)
    size, least = _draw_rows(n, share, seed, rows), max(least_rows * WHOLE / n, 1.0)
    gains, found = np.empty(m, np.float32), np.empty(m, np.int64)
    # Each waiting node has its number, its first row, its last, and whether it is counted.
    waiting, top = np.empty((16, 4), np.int64), 0
    waiting[0, 0], waiting[0, 1], waiting[0, 2], waiting[0, 3] = 1, 0, size, 0
    while top >= 0:
        node, start, stop = waiting[top, 0], waiting[top, 1], waiting[top, 2]
        if not waiting[top, 3]:
            _count(matrix, columns, rows[start:stop], packed, counts, top * m)
            for row in range((top - 1) * m, top * m if top else -m):
                for code in range(SLOTS):
                    counts[row, code] -= counts[row + m, code]
        best, most = -1, -np.inf
        if np.int32(counts[top * m, -1]) >= 2 * least:
            _best_splits(counts, top * m, columns, kinds, n_codes, least, gains, found)
            for j in range(m):
                if gains[j] > 0 and gains[j] - charge * costs[columns[j]] > most:
                    best, most = j, gains[j] - charge * costs[columns[j]]
        if best >= 0:
            features[node], masks[node] = columns[best], found[best]
        if best < 0 or 2 * node >= len(features):
            top -= 1
            continue
        middle = start + _partition(matrix, columns[best], found[best], rows[start:stop], rows[n:])
        # The larger child keeps the histograms, less those of the smaller, which comes next.
        left = top + (middle - start < stop - middle)
        right = 2 * top + 1 - left
        waiting[left, 0], waiting[left, 1], waiting[left, 2] = 2 * node, start, middle
        waiting[right, 0], waiting[right, 1], waiting[right, 2] = 2 * node + 1, middle, stop
        waiting[top, 3], waiting[top + 1, 3] = 1, 0
        top += 1


@kernel
def route(matrix: Array, features: Array, masks: Array, nodes: Array) -> None:
    """Each row's node on the last level. Rows pass to the left of a node without a split."""
    for start in range(0, len(matrix), 512):
        own, some, level = nodes[start : start + 512], matrix[start : start + 512], 1
        for i in range(len(own)):
            own[i] = 1
        while level < len(features):
            for i in range(len(own)):
                node = own[i]
                own[i] = 2 * node + ((masks[node] >> some[i, features[node]]) & 1)
            level *= 2


@kernel
def sum_by_node(nodes: Array, slopes: Array, curvatures: Array, sums: Array) -> None:
    for node in range(len(sums)):
        sums[node, SLOPE] = sums[node, CURVATURE] = sums[node, SQUARE] = 0
    for i in range(len(nodes)):
        node, slope = nodes[i], np.float64(slopes[i])
        sums[node, SLOPE] += slope
        sums[node, CURVATURE] += curvatures[i]
        sums[node, SQUARE] += slope * slope
    for node in range(len(sums) // 2 - 1, 0, -1):
        for part in range(3):
            sums[node, part] = sums[2 * node, part] + sums[2 * node + 1, part]


@kernel
def fit_values(
    matrix: Array, features: Array, masks: Array, doubts: Array, slopes: Array, curvatures: Array,
    rate: float, longest: float, nodes: Array, values: Array, credits: Array, raw: Array,
) -> None:  # fmt: skip
    """Give a tree its values for each output from all rows, and add them to `raw`.

    A split keeps the share of its gain that exceeds its column's doubt, in units of the node's
    variance, and moves its sides apart by that share. The column is credited with what it keeps.
    """
    route(matrix, features, masks, nodes)
    sums, n_inner = np.empty((2 * len(features), 3)), len(features)
    for k in range(len(slopes)):
        sum_by_node(nodes, slopes[k], curvatures[k], sums)
        own, out, ridge = values[k], raw[k], sums[1, CURVATURE] / len(nodes) + 1e-30
        own[1] = -sums[1, SLOPE] / (sums[1, CURVATURE] + ridge)
        for node in range(1, n_inner):
            left, right = sums[2 * node, CURVATURE] + ridge, sums[2 * node + 1, CURVATURE] + ridge
            apart = sums[2 * node, SLOPE] / left - sums[2 * node + 1, SLOPE] / right
            gain = apart * apart * left * right / (left + right)
            # The second is a sandwich's, so that a few heavy rows cannot pass for a pattern.
            squares = (
                sums[2 * node, SQUARE] * right / left + sums[2 * node + 1, SQUARE] * left / right
            )
            kept = gain - doubts[features[node]] * max(sums[node, SQUARE], squares) / (left + right)
            apart = apart * kept / gain if masks[node] and kept > 0 else 0.0
            credits[features[node]] += kept if apart else 0.0
            own[2 * node] = own[node] - apart * right / (left + right)
            own[2 * node + 1] = own[node] + apart * left / (left + right)
        for node in range(1, 2 * n_inner):
            own[node] = rate * min(max(own[node], -longest), longest)
        for i in range(len(nodes)):
            out[i] += own[nodes[i]]


@inner
def _exp_of_negative(x: float) -> float:
    """To seven digits, in a form that vectorises."""
    x = max(x, np.float32(-40))  # type: ignore[assignment]
    whole = np.rint(x * np.float32(1.442695))
    rest, series = x - whole * np.float32(0.6931472), np.float32(1 / 720)
    for factor in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + np.float32(factor)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)  # type: ignore[return-value]


@kernel
def differentiate(
    loss: int, raw: Array, y: Array, weights: Array, slopes: Array, curvatures: Array
) -> None:
    """For squares or classes. One output is the second class's log odds."""
    one, n = np.float32(1), len(y)
    if len(raw) == 1:
        own, slope, curvature = raw[0], slopes[0], curvatures[0]
        for i in range(n if loss == CLASSES else 0):
            odds = _exp_of_negative(-abs(own[i]))
            rarer = odds / (one + odds)
            slope[i] = weights[i] * (one - y[i] - rarer if own[i] > 0 else rarer - y[i])
            curvature[i] = weights[i] * rarer * (one - rarer)
        for i in range(0 if loss == CLASSES else n):
            slope[i], curvature[i] = weights[i] * (own[i] - y[i]), weights[i]
        return
    highest, total = np.empty(n, np.float32), np.empty(n, np.float32)
    for i in range(n):
        highest[i], total[i] = raw[0, i], 0
    for k in range(1, len(raw)):
        own = raw[k]
        for i in range(n):
            highest[i] = max(highest[i], own[i])
    for k in range(len(raw)):
        own, slope = raw[k], slopes[k]
        for i in range(n):
            slope[i] = _exp_of_negative(own[i] - highest[i])
            total[i] += slope[i]
    for k in range(len(raw)):
        slope, curvature, label = slopes[k], curvatures[k], np.float32(k)
        for i in range(n):
            chance = slope[i] / total[i]
            slope[i] = weights[i] * (chance - np.float32(y[i] == label))
            curvature[i] = weights[i] * chance * (np.float32(1.000001) - chance)


@inner
def _mix(mix: Array, values: Array, is_squared: bool, mixed: Array) -> None:
    for i in range(len(mixed)):
        mixed[i] = 0
    for k in range(len(mix)):
        own, share = values[k], mix[k] * mix[k] if is_squared else mix[k]
        for i in range(len(mixed)):
            mixed[i] += share * own[i]


@kernel
def _contrast(mix: Array, slopes: Array, curvatures: Array, mixed: Array) -> None:
    """Turn a random mix of the outputs towards what is worst fitted, and take its derivatives."""
    own, size = mixed[0], 1e-30
    _mix(mix, slopes, False, own)
    for k in range(len(mix)):
        slope, total = slopes[k], np.float32(0)
        for i in range(len(own)):
            total += slope[i] * own[i]
        mix[k] = total
        size = max(size, abs(mix[k]))
    for k in range(len(mix)):
        mix[k] /= size
    _mix(mix, slopes, False, own)
    _mix(mix, curvatures, True, mixed[1])


@kernel
def boost(
    matrix: Array, kinds: Array, n_codes: Array, costs: Array, doubts: Array, counts: Array,
    loss: int, y: Array, weights: Array, slopes: Array, curvatures: Array,
    least_rows: float, share: float, rate: float, longest: float,
    nodes: Array, credits: Array, raw: Array,
    hands: Array, seeds: Array, mixes: Array, features: Array, masks: Array, values: Array,
) -> None:  # fmt: skip
    """A tree for each hand of columns. For a loss that is GIVEN, so are the one tree's slopes."""
    n = len(matrix)
    packed, rows = np.empty(n, np.int64), np.empty(2 * n + 1, np.uint32)
    mixed = np.empty((2, n), np.float32)
    for tree in range(len(hands)):
        if loss != GIVEN:
            differentiate(loss, raw, y, weights, slopes, curvatures)
        slope, curvature = slopes[0], curvatures[0]
        if len(raw) > 1:
            _contrast(mixes[tree], slopes, curvatures, mixed)
            slope, curvature = mixed[0], mixed[1]
        if hands.shape[1]:
            grow(
                matrix, hands[tree], kinds, n_codes, costs, slope, curvature, least_rows, share,
                seeds[tree], counts, packed, rows, features[tree], masks[tree],
            )  # fmt: skip
        fit_values(
            matrix, features[tree], masks[tree], doubts, slopes, curvatures, rate, longest, nodes,
            values[tree], credits, raw,
        )  # fmt: skip


@kernel
def add_trees(matrix: Array, features: Array, masks: Array, values: Array, raw: Array) -> None:
    nodes = np.empty(len(matrix), np.uint8)
    for tree in range(len(features)):
        route(matrix, features[tree], masks[tree], nodes)
        for k in range(len(raw)):
            own, out = values[tree, k], raw[k]
            for i in range(len(nodes)):
                out[i] += own[nodes[i]]


@kernel
def pack(slopes: Array, curvatures: Array, packed: Array) -> float:
    return _pack(slopes, curvatures, packed)


@kernel
def scan(
    codes: Array, first: int, last: int, kinds: Array, n_codes: Array, nodes: Array, packed: Array,
    least: float, gains: Array, masks: Array, roots: Array,
) -> None:  # fmt: skip
    """Each column's best split in every node of a tree, and its slopes and curvatures by code.

    One pass fills the histograms of the last level, and the others are their sums.
    """
    n_nodes = gains.shape[1]
    counts, same = np.empty((n_nodes + 1, SLOTS), np.int64), np.empty(n_nodes - 1, np.int64)
    flat = counts.reshape(-1)
    for j in range(first, last):
        column = codes[j]
        for at in range(n_nodes // 2 * SLOTS, n_nodes * SLOTS):
            flat[np.uintp(at)] = 0
        for i in range(len(column)):
            flat[np.uintp(nodes[i]) * np.uintp(SLOTS) + column[i]] += packed[i]
        for node in range(n_nodes - 1, 0, -1):
            same[node - 1] = j
            if 2 * node >= n_nodes:
                _cumulate(counts, node)
            for code in range(SLOTS if 2 * node < n_nodes else 0):
                counts[node, code] = counts[2 * node, code] + counts[2 * node + 1, code]
        for code in range(SLOTS):
            roots[SLOPE, j, code], roots[CURVATURE, j, code] = _halves(_in_bin(counts, 1, code))
        _best_splits(counts, np.int64(1), same, kinds, n_codes, least, gains[j, 1:], masks[j, 1:])


@kernel
def gather(codes: Array, variables: Array, rows: Array, matrix: Array) -> None:
    """Some variables of some rows, as the first columns of a matrix with a row for each."""
    for start in range(0, len(rows), 256):
        some, out = rows[start : start + 256], matrix[start : start + 256]
        for j in range(len(variables)):
            column = codes[variables[j]]
            for i in range(len(some)):
                out[i, j] = column[np.uintp(some[i])]


@kernel
def take(codes: Array, variables: Array, rows: Array, taken: Array) -> None:
    for j in range(len(variables)):
        column, out = codes[variables[j]], taken[j]
        for i in range(len(rows)):
            out[i] = column[np.uintp(rows[i])]
