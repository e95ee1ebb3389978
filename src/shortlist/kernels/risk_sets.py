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
    """Fill in one moment's figures, and return the weighted sum of the denominators' logarithms."""
    total, each = 0.0, weight / count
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
    """The loss. `events` gets each row's weight if its event is still in doubt."""
    loss, others, unit = 0.0, 0.0, 0.0
    for g in range(len(firsts)):
        top = -np.inf
        for i in range(starts[g], starts[g + 1]):
            top = max(top, eta[i])
        decay = 1.0
        if is_fresh[g] or top > unit + NEW_UNIT_FROM:
            decay, unit = 0.0 if is_fresh[g] else math.exp(unit - top), top
        others, own, weight = others * decay, 0.0, 0.0
        for i in range(starts[g], starts[g + 1]):
            risks[i] = w[i] * math.exp(eta[i] - unit)
            if i < firsts[g]:
                others += risks[i]
            else:
                own, weight, events[i] = own + risks[i], weight + w[i], w[i]
                loss -= w[i] * (eta[i] - unit)
        for k in range(leaving[g], leaving[g + 1]):
            left_risks[k] = w[leavers[k]] * math.exp(eta[leavers[k]] - unit)
            others -= left_risks[k]
        others, count = max(others, 0.0), starts[g + 1] - firsts[g]
        loss += _efron(others, own, count, weight, moments[g])
        if count == 1 and others < own * min(floor / weight, UNLIKELY):
            events[firsts[g]], moments[g, HAZARD:FIRST] = 0.0, 0.0
        moments[g, DECAY], moments[g, LOG_UNIT] = decay, unit
        others += own
    return loss


@kernel
def sweep(
    V: Array, first: int, last: int, starts: Array, firsts: Array, leaving: Array, leavers: Array,
    risks: Array, left_risks: Array, moments: Array, sums: Array, results: Array,
) -> None:  # fmt: skip
    """For some rows of V, each a variable.

    results[0] gets the weighted squares of its means over the risk sets, and results[1] the most
    by which it lies under such a mean. Unless `sums` is empty, it gets each moment's sums with the
    risks of the others and of the events.
    """
    others, own, least = np.zeros(TILE), np.zeros(TILE), np.zeros(TILE)
    squares, falls = np.zeros(TILE), np.zeros(TILE)
    for top in range(first, last, TILE):
        width, tile = min(TILE, last - top), V[top : top + TILE]
        squares[:], falls[:] = 0.0, 0.0
        for g in range(len(firsts)):
            decay, tied = moments[g, DECAY], 1 / (starts[g + 1] - firsts[g])
            for j in range(width):
                others[j], own[j] = (others[j] + own[j]) * decay, 0.0
                least[j] = least[j] if decay > 0 else np.inf
            for i in range(starts[g], starts[g + 1]):
                into, risk = others if i < firsts[g] else own, risks[i]
                for j in range(width):
                    into[j] += risk * tile[j, i]
                    least[j] = tile[j, i] if tile[j, i] < least[j] else least[j]
            for k in range(leaving[g], leaving[g + 1]):
                for j in range(width):
                    others[j] -= left_risks[k] * tile[j, leavers[k]]
            a, b, c = moments[g, OTHERS], 2 * moments[g, MIXED], moments[g, OWN]
            with_all, with_one = moments[g, FIRST], moments[g, LAST]
            for j in range(width):
                rest, its = others[j], own[j]
                squares[j] += rest * (a * rest + b * its) + c * its * its
                one, other = (rest + its) * with_all, (rest + its * tied) * with_one
                fall = (one if one > other else other) - least[j]
                falls[j] = fall if fall > falls[j] else falls[j]
            for j in range(width if len(sums) else 0):
                sums[0, top + j, g], sums[1, top + j, g] = others[j], own[j]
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
