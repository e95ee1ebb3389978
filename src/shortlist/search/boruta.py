"""Boruta's rule: confirm the terms that beat the best shadow in clearly most rounds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import bdtr

from shortlist._types import Array, OnStatus, Subset
from shortlist.kernels.threads import in_order

REJECTED, TENTATIVE, CONFIRMED = -1, 0, 1
# So many rounds run on one list of terms, which lets threads share them.
ROUNDS_AT_ONCE = 4


@dataclass(frozen=True)
class Contest:
    decisions: Array
    """After each round, for each term."""
    importances: Array
    """In each round; NaN once a term is rejected."""
    best_shadows: Array
    hits: Array


def contest(
    play: Callable[[Array, int], tuple[Array, float]], varies: Array, forced: Subset, alpha: float,
    n_rounds: int, on_status: OnStatus,
) -> Contest:  # fmt: skip
    """`play` gives some terms' importances in a numbered round, and the best shadow's."""
    decisions = np.where(varies, TENTATIVE, REJECTED).astype(np.int8)
    decisions[list(forced)] = CONFIRMED
    hits, level = np.zeros(len(varies), dtype=np.int64), alpha / varies.sum()
    rounds: list[tuple[Array, Array, float]] = []
    while not rounds or (len(rounds) < n_rounds and (decisions == TENTATIVE).any()):
        terms = np.flatnonzero(decisions != REJECTED)
        numbers = range(len(rounds), min(len(rounds) + ROUNDS_AT_ONCE, n_rounds))
        for own, best_shadow in in_order(partial(play, terms), numbers):
            importances = np.full(len(varies), np.nan, dtype=np.float32)
            importances[terms], count = own, len(rounds) + 1
            importances[decisions == REJECTED] = np.nan
            hits += importances > np.float32(best_shadow)
            is_open, is_rare = (
                decisions == TENTATIVE,
                bdtr(np.arange(count + 1), count, 0.5) < level,
            )
            decisions[is_open & is_rare[count - hits]] = CONFIRMED
            decisions[is_open & is_rare[hits]] = REJECTED
            rounds.append((decisions.copy(), importances, best_shadow))
        on_status(f"round {len(rounds)}, {(decisions == TENTATIVE).sum()} undecided")
    return Contest(*map(np.array, zip(*rounds, strict=True)), hits)  # type: ignore[call-arg]
