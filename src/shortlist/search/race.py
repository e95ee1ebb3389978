"""Race several rankings over a ladder of sizes, and keep the smallest that is as good as any.

A lane is a ranking under a judge. The first folds show which lanes are worth the others.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shortlist._types import Array, OnStatus, Subset
from shortlist.learners.judges import Judge
from shortlist.search.pruning import paired_excess

LADDER = np.unique(np.outer(2 ** np.arange(20), [1, 1.5]).astype(int))
# The first heat has this many units, or else this many folds.
UNITS_A_HEAT, FOLDS_A_HEAT = 600, 4
# In paired standard errors: how far behind is clearly so, and by how much to beat no columns.
CLEARLY, BEATS_NOTHING = 2.5, 2.0
FINALISTS = 3
# On many rows even a useless gain is sure, so an error counts as at least the lesser of these
# shares of the best loss and of the best gain.
OF_THE_LOSS, OF_THE_GAIN = 0.01, 0.02


class Lane(NamedTuple):
    method: str
    judge: str


class Entry(NamedTuple):
    lane: Lane
    size: int


@dataclass(frozen=True)
class Rules:
    lanes: Mapping[str, Sequence[str]]
    """For each judge its methods, from the one that suits it best."""
    least: int
    most: int
    tolerance: float
    fewest: int = 0
    """Where it is known that a signal needs so many terms, no smaller entry wins."""


class Race:
    """`ranking` gives a method's terms on a fold's training rows, with the forced ones first.

    It is told the size that is wanted, or 0 for as many as the method would take by itself.
    """

    def __init__(
        self, ranking: Callable[[str, int, int], Subset], judges: Mapping[str, Judge], rules: Rules,
        on_status: OnStatus,
    ) -> None:  # fmt: skip
        self.ranking, self.judges, self.rules, self.on_status = ranking, judges, rules, on_status
        self._units = next(iter(judges.values())).units
        self._known: dict[tuple[str, int, Subset], Array] = {}
        counts = np.cumsum([len(np.unique(own)) for own in self._units])
        self._use_folds(min(int(counts.searchsorted(UNITS_A_HEAT)) + 1, FOLDS_A_HEAT))

    def heats(self) -> list[Lane]:
        """The lanes that are not clearly behind, from the best."""
        lanes, sizes = self.rules.lanes, {}
        for judge, methods in lanes.items():
            sizes[judge] = self._best(self.enter(self.rungs(Lane(methods[0], judge))[::-2])).size
        leaders = {judge: Entry(Lane(lanes[judge][0], judge), sizes[judge]) for judge in lanes}
        for judge in [judge for judge in lanes if not self._is_behind(leaders[judge], CLEARLY)]:
            size = max(sizes[judge], min(self.rules.least + 4, self.rules.most))
            (probe, *others) = self.enter(Entry(Lane(m, judge), size) for m in lanes[judge])
            for entry in others:
                if not self.is_worse(entry, probe, CLEARLY):
                    self.enter(self.rungs(entry.lane)[::-2])
        self._first_heat = sorted(self.losses, key=self._standing)
        close = [entry for entry in self._first_heat if not self._is_behind(entry, CLEARLY)]
        return list(dict.fromkeys(entry.lane for entry in close))

    def final(self, lanes: Sequence[Lane], has_evidence: Callable[[], bool]) -> Entry:
        """The smallest entry within the tolerance of the best, on all folds.

        The best of many is lucky, so it must clearly beat nothing, unless there is other evidence.
        """
        entries = [entry for lane in lanes[:FINALISTS] for entry in self._hopeful(lane)]
        self._use_folds(len(self._units))
        nothing, *_ = self.enter([Entry(lanes[0], self.rules.least), *entries])
        fewest = self.rules.fewest
        if not (fewest or self.is_worse(nothing, self.best, BEATS_NOTHING) or has_evidence()):
            return nothing
        while True:
            best, loss = self.best, self.loss(self.best)
            floor = min(OF_THE_LOSS * abs(loss), OF_THE_GAIN * (self.loss(nothing) - loss))
            good = [
                e for e in self.losses if not self.is_worse(e, best, self.rules.tolerance, floor)
            ]
            chosen = min(good, key=lambda e: (e.size < fewest, e.size, self.loss(e)))
            below = max(
                (e.size for e in self.losses if e.lane == chosen.lane and e.size < chosen.size),
                default=self.rules.least,
            )
            below = max(below, fewest - 1)
            if chosen.size - below <= max(1, chosen.size // 10):
                return chosen
            self.enter([Entry(chosen.lane, (chosen.size + below) // 2)])

    def standings(self) -> list[Entry]:
        """From the best. Those that ran only in the first heat come last."""
        return [*sorted(self.losses, key=self._standing), *self._first_heat]

    @property
    def best(self) -> Entry:
        return self._best(self.losses)

    def loss(self, entry: Entry) -> float:
        return float(self.losses[entry].sum())

    def excess(self, entry: Entry, other: Entry) -> tuple[float, float]:
        """One's loss over the other's, with the standard error of that."""
        return paired_excess(self.losses[entry], self.losses[other])

    def is_worse(self, entry: Entry, other: Entry, errors: float, floor: float = 0.0) -> bool:
        if not np.isfinite(self.loss(entry) + self.loss(other)):
            return not np.isfinite(self.loss(entry))
        excess, error = self.excess(entry, other)
        return excess > errors * max(error, floor)

    def _is_behind(self, entry: Entry, errors: float) -> bool:
        return self.is_worse(entry, self.best, errors)

    def _standing(self, entry: Entry) -> tuple[bool, float, int]:
        return entry.size < self.rules.fewest, self.loss(entry), entry.size

    def _best(self, entries: Iterable[Entry]) -> Entry:
        return min(entries, key=self._standing)

    def rungs(self, lane: Lane) -> list[Entry]:
        longest = max(len(self.ranking(lane.method, fold, 0)) for fold in self._folds)
        least, top = self.rules.least, min(max(longest, self.rules.fewest), self.rules.most)
        sizes = [size for size in (least + LADDER).tolist() if size < 0.9 * top]
        return [Entry(lane, size) for size in [*sizes, top]]

    def _hopeful(self, lane: Lane) -> list[Entry]:
        """The rungs between the nearest that were clearly behind, on either side of the close."""
        tried = [entry for entry in self.losses if entry.lane == lane]
        close = [entry.size for entry in tried if not self._is_behind(entry, CLEARLY)]
        low = max((e.size for e in tried if e.size < min(close)), default=-1)
        high = min((e.size for e in tried if e.size > max(close)), default=np.inf)
        # A probe past the ranking's own end may be all that came close.
        rungs = [entry for entry in self.rungs(lane) if low < entry.size < high]
        return rungs or [Entry(lane, size) for size in close]

    def _use_folds(self, count: int) -> None:
        self._folds = range(min(count, len(self._units)))
        tested = np.concatenate(self._units[: len(self._folds)])
        self._places = np.unique(tested, return_inverse=True)[1]
        self.losses: dict[Entry, Array] = {}
        """One for each independent unit of the folds in use."""

    def enter(self, entries: Iterable[Entry]) -> list[Entry]:
        """Find their losses on the folds in use."""
        entries = list(entries)
        keys = {
            entry: [self._key(entry, fold) for fold in self._folds]
            for entry in entries
            if entry not in self.losses
        }
        new = dict.fromkeys(key for own in keys.values() for key in own if key not in self._known)
        for name, judge in self.judges.items():
            if own := [key for key in new if key[0] == name]:
                self.on_status(f"{len(self._known) + len(own)} fits")
                self._known.update(zip(own, judge.losses([key[1:] for key in own]), strict=True))
        for entry, own in keys.items():
            variants = np.hstack([self._known[key] for key in own])
            variants[np.isnan(variants)] = np.inf
            self.losses[entry] = np.bincount(self._places, variants[variants.sum(axis=1).argmin()])
        return entries

    def _key(self, entry: Entry, fold: int) -> tuple[str, int, Subset]:
        terms = self.ranking(entry.lane.method, fold, entry.size)[: entry.size]
        return entry.lane.judge, fold, tuple(sorted(terms))
