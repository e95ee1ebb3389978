"""Sums over the risk sets of a Cox model, with Efron's rule for ties, in one pass over the rows.

A moment is a time at which events happen in a stratum. Moments run from the last to the first, and
rows are in the order in which they join the risk set: those from `starts[g]` on join at moment g,
and those from `firsts[g]` on have their event then. The rows `leavers[leaving[g] : leaving[g + 1]]`
had not yet entered at g.

Risks are measured in a unit that follows the largest so far, so that none overflows. `decay[g]`
turns the last moment's unit into this one's, and is 0 where no row carries over.
"""

import math

import numpy as np

from shortlist._types import Array
from shortlist.kernels.compiler import inner, kernel
from shortlist.kernels.limits import UNLIKELY

TILE = 16
NEW_UNIT_FROM = 20.0
# Rows of `moments`. With D a term's denominator, f the share of the tied events' risk in it and w
# their mean weight: the sums of w/D, wf/D, w/D², wf/D² and wf²/D²; and the two ends' 1/D.
DECAY, LOG_UNIT, HAZARD, OWN_HAZARD, OTHERS, MIXED, OWN, FIRST, LAST, N_FIGURES = range(10)


@inner
def _efron(others: float, own: float, count: int, weight: float, figures: Array) -> float:
    """Fill in a moment of tied events, and return the weighted logarithms of its denominators."""
    total, each = 0.0, weight / count
    for k in range(HAZARD, FIRST):
        figures[k] = 0.0
    for k in range(count):
        share = 1 - k / count
        inverse = 1 / (others + share * own)
        total -= each * math.log(inverse)
        figures[HAZARD] += each * inverse
        figures[OWN_HAZARD] += each * inverse * share
        figures[OTHERS] += each * inverse**2
        figures[MIXED] += each * inverse**2 * share
        figures[OWN] += each * (inverse * share) ** 2
    figures[FIRST], figures[LAST] = 1 / (others + own), 1 / (others + own / count)
    return total


@kernel
def measure(
    eta: Array, w: Array, starts: Array, firsts: Array, leaving: Array, leavers: Array,
    is_fresh: Array, floor: float, risks: Array, left_risks: Array, events: Array, moments: Array,
) -> float:  # fmt: skip
    """The loss. `events` gets each row's weight if its event is still in doubt, and else 0."""
    loss, others, unit = 0.0, 0.0, 0.0
    # Logarithms are slow, so denominators of equal weight are multiplied up first.
    product, product_weight = 1.0, 1.0
    for g in range(len(firsts)):
        start, first, stop, top, decay = starts[g], firsts[g], starts[g + 1], -np.inf, 1.0
        for i in range(start, stop):
            top = eta[i] if eta[i] > top else top
        if is_fresh[g] or top > unit + NEW_UNIT_FROM:
            decay, unit = 0.0 if is_fresh[g] else math.exp(unit - top), top
        others, own, weight = others * decay, 0.0, 0.0
        for i in range(start, stop):
            risk, event = w[i] * math.exp(eta[i] - unit), w[i] if i >= first else 0.0
            risks[i], events[i], loss = risk, event, loss - event * (eta[i] - unit)
            others, own = (others, own + risk) if i >= first else (others + risk, own)
            weight += event
        for k in range(leaving[g], leaving[g + 1]):
            left_risks[k] = w[leavers[k]] * math.exp(eta[leavers[k]] - unit)
            others -= left_risks[k]
        others = max(others, 0.0)
        if stop - first > 1:
            loss += _efron(others, own, stop - first, weight, moments[g])
        else:
            if weight != product_weight or not 1e-100 < product < 1e100:
                loss, product, product_weight = (
                    loss + product_weight * math.log(product),
                    1.0,
                    weight,
                )
            product, inverse = product * (others + own), 1 / (others + own)
            if others < own * UNLIKELY and others * weight < own * floor:
                events[first] = weight = 0.0
            moments[g, HAZARD] = moments[g, OWN_HAZARD] = hazard = weight * inverse
            moments[g, OTHERS] = moments[g, MIXED] = moments[g, OWN] = hazard * inverse
            moments[g, FIRST] = moments[g, LAST] = inverse
        moments[g, DECAY], moments[g, LOG_UNIT] = decay, unit
        others += own
    return loss + product_weight * math.log(product)


@kernel
def expect(
    starts: Array, firsts: Array, leaving: Array, leavers: Array, risks: Array, left_risks: Array,
    moments: Array, expected: Array,
) -> None:  # fmt: skip
    """Add each row's expected events: `spread` of the hazards, quicker as it is of one variable."""
    carried = 0.0
    for g in range(len(firsts) - 1, -1, -1):
        at_own, carried = carried + moments[g, OWN_HAZARD], carried + moments[g, HAZARD]
        for i in range(starts[g], starts[g + 1]):
            expected[i] += risks[i] * (at_own if i >= firsts[g] else carried)
        for k in range(leaving[g], leaving[g + 1]):
            expected[leavers[k]] -= left_risks[k] * carried
        carried *= moments[g, DECAY]


@kernel
def sweep(
    V: Array, first: int, last: int, starts: Array, firsts: Array, leaving: Array, leavers: Array,
    risks: Array, left_risks: Array, moments: Array, sums: Array, results: Array,
) -> None:  # fmt: skip
    """For some rows of V, each a variable.

    results[0] gets the weighted squares of its means over the risk sets, and results[1] the most
    by which it lies under such a mean. Unless `sums` is empty, that gets instead each moment's sums
    with the risks of the others and of the events.
    """
    others, own, least = np.zeros(TILE), np.zeros(TILE), np.zeros(TILE)
    squares, falls = np.zeros(TILE), np.zeros(TILE)
    wants_sums = len(sums) > 0
    for top in range(first, last, TILE):
        width, tile = min(TILE, last - top), V[top : top + TILE]
        squares[:], falls[:] = 0.0, 0.0
        for g in range(len(firsts)):
            decay, start, event, stop = moments[g, DECAY], starts[g], firsts[g], starts[g + 1]
            if decay == 0:
                least[:] = np.inf
            # Most moments bring one row, their event, so the last has a loop of its own.
            risk = risks[stop - 1]
            for j in range(width):
                value = tile[j, stop - 1]
                others[j], own[j] = (others[j] + own[j]) * decay, risk * value
                least[j] = value if value < least[j] else least[j]
            for i in range(start, stop - 1):
                to_own = risks[i] if i >= event else 0.0
                to_others = risks[i] - to_own
                for j in range(width):
                    value = tile[j, i]
                    others[j], own[j] = others[j] + to_others * value, own[j] + to_own * value
                    least[j] = value if value < least[j] else least[j]
            for k in range(leaving[g], leaving[g + 1]):
                for j in range(width):
                    others[j] -= left_risks[k] * tile[j, leavers[k]]
            if wants_sums:
                for j in range(width):
                    sums[0, top + j, g], sums[1, top + j, g] = others[j], own[j]
                continue
            a, b, c = moments[g, OTHERS], 2 * moments[g, MIXED], moments[g, OWN]
            with_all, with_one, tied = moments[g, FIRST], moments[g, LAST], 1 / (stop - event)
            for j in range(width):
                rest, its = others[j], own[j]
                squares[j] += rest * (a * rest + b * its) + c * its * its
                one, other = (rest + its) * with_all, (rest + its * tied) * with_one
                fall = (one if one > other else other) - least[j]
                falls[j] = fall if fall > falls[j] else falls[j]
        for j in range(width):
            results[0, top + j], results[1, top + j] = squares[j], falls[j]


@kernel
def spread(
    to_others: Array, to_own: Array, starts: Array, firsts: Array, leaving: Array, leavers: Array,
    risks: Array, left_risks: Array, moments: Array, out: Array,
) -> None:  # fmt: skip
    """Add to each row its risk times the amounts of the moments at which it is at risk."""
    carried = np.zeros(len(out))
    for g in range(len(firsts) - 1, -1, -1):
        for i in range(firsts[g], starts[g + 1]):
            for j in range(len(out)):
                out[j, i] += risks[i] * (carried[j] + to_own[j, g])
        for j in range(len(out)):
            carried[j] += to_others[j, g]
        for i in range(starts[g], firsts[g]):
            for j in range(len(out)):
                out[j, i] += risks[i] * carried[j]
        for k in range(leaving[g], leaving[g + 1]):
            for j in range(len(out)):
                out[j, leavers[k]] -= left_risks[k] * carried[j]
        for j in range(len(out)):
            carried[j] *= moments[g, DECAY]


@inner
def _add(tree: Array, rank: int, amount: float) -> None:
    place = rank + 1
    while place < len(tree):
        tree[place] += amount
        place += place & -place


@inner
def _below(tree: Array, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


@kernel
def count_pairs(
    ranks: Array, w: Array, starts: Array, firsts: Array, leaving: Array, leavers: Array,
    is_fresh: Array,
) -> tuple[float, float]:  # fmt: skip
    """The weight of the pairs in which the event has the higher rank, ties by half; and of all."""
    tree, right, pairs, held, oldest = np.zeros(len(ranks) + 1), 0.0, 0.0, 0.0, 0
    is_in = np.zeros(len(ranks), dtype=np.bool_)
    for g in range(len(firsts)):
        for i in range(oldest, starts[g] if is_fresh[g] else oldest):
            _add(tree, ranks[i], -w[i] * is_in[i])
        if is_fresh[g]:
            oldest, held = starts[g], 0.0
        for k in range(leaving[g], leaving[g + 1]):
            _add(tree, ranks[leavers[k]], -w[leavers[k]])
            held, is_in[leavers[k]] = held - w[leavers[k]], False
        for i in range(starts[g], starts[g + 1]):
            # Events of one moment are not compared with each other.
            for e in range(i, starts[g + 1] if i == firsts[g] else i):
                right += w[e] * (_below(tree, ranks[e]) + _below(tree, ranks[e] + 1)) / 2
                pairs += w[e] * held
            _add(tree, ranks[i], w[i])
            held, is_in[i] = held + w[i], True
    return right, pairs
