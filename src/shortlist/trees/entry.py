"""Boost on the columns that are in, and let others in when they show more than chance would."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shortlist._types import Array, OnStatus, silent
from shortlist.trees.booster import Booster, Trees, fit_trees
from shortlist.trees.gate import Gate, acting_pairs
from shortlist.trees.problem import Problem

ROUNDS_A_SCAN, MOST_SCANS, QUIET_SCANS, SCANS_A_PAIRING = 4, 24, 2, 8
# The fit has settled once a scan's trees lower the slopes' variance by less than this share.
SETTLED = 0.05


@dataclass(frozen=True)
class Entered:
    booster: Booster
    promise: Array
    """For each variable, how near it came to entering at the last scan."""


def enter(
    problem: Problem, forced: Array, seed: Sequence[int], on_status: OnStatus = silent
) -> Entered:
    booster = Booster(problem, problem.rows, seed)
    booster.add(forced)
    booster.boost(ROUNDS_A_SCAN)
    gate, n_quiet, last = Gate(problem, booster), 0, np.inf
    for number in range(1, MOST_SCANS + 1):
        is_lively = gate.scan()
        on_status(f"{len(booster.variables)} columns in")
        is_settled, last = gate.variance > (1 - SETTLED) * last, gate.variance
        n_quiet = 0 if is_lively else n_quiet + is_settled
        is_done = n_quiet >= QUIET_SCANS or not len(booster.variables)
        if (is_done or number % SCANS_A_PAIRING == 0) and gate.try_pairs():
            n_quiet = 0
        elif is_done:
            break
        booster.boost(round(ROUNDS_A_SCAN * booster.effort * booster.boldness))
    return Entered(booster, gate.promise)


def fit_finding_pairs(problem: Problem, variables: Array, seed: Sequence[int]) -> Trees:
    """On all rows and on these variables, with no gate."""
    if len(varying := variables[problem.bins.varies[variables]]) < 2:
        return fit_trees(problem, problem.rows, variables, [], seed)
    booster = Booster(problem, problem.rows, seed)
    booster.add(variables)
    booster.boost(n_early := booster.n_rounds // 4)
    if pairs := acting_pairs(booster, varying, problem.clusters):
        booster.add([], pairs)
    booster.boost(booster.n_rounds - n_early)
    return booster.trees()
