"""Drop the least important terms for as long as held-out loss cannot tell."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from shortlist._types import Array, OnStatus, Subset

SHARE_LEAVING, TOLERANCE, HOPELESS = 0.25, 0.5, 1.5
# Past so many held-out rows, the luck of a fit outweighs that of the rows.
MOST_UNITS = 15_000


@dataclass(frozen=True)
class Rung:
    subset: Array
    """From the most important, with the forced ones first."""
    importances: Array
    losses: Array
    """Held out, one for each independent unit of rows."""

    def excess(self, best: "Rung") -> tuple[float, float]:
        """Its loss over another's, with the standard error of that."""
        return paired_excess(self.losses, best.losses)


def paired_excess(losses: Array, others: Array) -> tuple[float, float]:
    """The sum of the differences of independent units, and its standard error."""
    gaps = losses - others
    return float(gaps.sum()), float(gaps.std() * len(gaps) / np.sqrt(min(len(gaps), MOST_UNITS)))


def prune(
    judge: Callable[[Array], tuple[Array, Array]], start: Array, forced: Subset, size: int | None,
    on_status: OnStatus,
) -> tuple[Rung, list[Rung]]:  # fmt: skip
    """The rung of this size, or else the smallest that is as good as the best; and all rungs.

    `judge` gives a subset's losses and its terms' importances.
    """
    rungs: list[Rung] = []

    def climb_down_to(subset: Array) -> None:
        on_status(f"trying {len(subset)} columns")
        losses, importances = judge(subset := np.sort(subset))
        order = np.lexsort((-importances, ~np.isin(subset, forced)))
        rungs.append(Rung(subset[order], importances[order], losses))

    def is_within(rung: Rung, errors: float) -> bool:
        excess, error = rung.excess(min(rungs, key=lambda each: each.losses.sum()))
        return excess <= errors * error

    climb_down_to(start)
    least = len(forced) if size is None else size
    while (count := len(rungs[-1].subset)) > least:
        if size is None and not is_within(rungs[-1], HOPELESS):
            break
        climb_down_to(rungs[-1].subset[: max(count - ceil(count * SHARE_LEAVING), least)])
    while size is None:
        rungs.sort(key=lambda rung: -len(rung.subset))
        at = max(i for i, rung in enumerate(rungs) if is_within(rung, TOLERANCE))
        above, below = (len(rungs[min(i, len(rungs) - 1)].subset) for i in (at, at + 1))
        if above - below <= max(1, above // 10):
            return rungs[at], rungs
        climb_down_to(rungs[at].subset[: (above + below) // 2])
    return rungs[-1], rungs
