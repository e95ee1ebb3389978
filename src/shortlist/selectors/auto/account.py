"""What a race came to, as plain values and in words."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shortlist.display.summary import Grid, counted
from shortlist.search.race import Entry, Race
from shortlist.selectors.auto.entrants import Field

# The frontier always has these sizes on either side of the chosen one, where the ranking does.
FEWER, MORE = 5, 3
TITLES = {"lasso": "the lasso", "trees": "the trees' ranking"}


@dataclass(frozen=True)
class Point:
    """The winning ranking's first few terms."""

    size: int
    score: float
    error: float
    """The standard error of its difference from the chosen size's score."""
    features: list[str]


@dataclass(frozen=True)
class Rival:
    """The best that any other ranking did."""

    method: str
    size: int
    score: float


@dataclass(frozen=True)
class Account:
    frontier: list[Point]
    rival: Rival | None

    @classmethod
    def of(cls, race: Race, winner: Entry, whole: Field) -> Self:
        lane, least, judge = winner.lane, race.rules.least, race.judges[winner.lane.judge]
        others = [e for e in race.standings() if e.lane.method != lane.method and e.size > least]
        order, fewer = whole.ranking(lane.method, winner.size + MORE), _fewer(winner.size, least)
        sizes = {
            least,
            fewer,
            winner.size,
            winner.size + MORE,
            *(entry.size for entry in race.rungs(lane)),
        }
        sizes = {min(size, len(order), race.rules.most) for size in sizes}
        empty, *entries = race.enter(Entry(lane, size) for size in [0, *sorted(sizes)])
        zero, unit = judge.scale(race.loss(empty))
        frontier = [
            Point(
                entry.size,
                (zero - race.loss(entry)) / unit,
                race.excess(entry, winner)[1] / unit,
                whole.design.terms.named(order[: entry.size]),
            )
            for entry in entries
            if np.isfinite(race.loss(entry))
        ]
        rivals = [
            Rival(entry.lane.method, entry.size, (zero - race.loss(entry)) / unit)
            for entry in race.enter(others[:1])
        ]
        return cls(frontier, next((own for own in rivals if np.isfinite(own.score)), None))

    def reason(self, method: str, size: int, judge: str, score_name: str) -> str:
        """Which method won and by how much, and what fewer columns would cost."""
        scores = {point.size: point.score for point in self.frontier}
        if size == (least := min(scores)):
            beyond = "those that were included" if least else "no columns at all"
            return f"No ranking did clearly better out of fold than {beyond}."
        own, title = scores[size], _title(method)
        first = (
            f"{title[0].upper()}{title[1:]} won, judged by {judge}, with a cross-validated "
            f"{score_name} of {own:.3f} from {counted(size, 'column')}"
        )
        if rival := self.rival:
            gap = own - rival.score
            other = f"{_title(rival.method)} with {rival.size}"
            if abs(gap) < 0.0005:
                first += f", level with {other}"
            elif gap > 0:
                first += f", {gap:.3f} more than {other}"
            else:
                first += f"; {other} has {-gap:.3f} more, too little to be sure of"
        fewer = min(scores, key=lambda each: abs(each - _fewer(size, least)))
        which = f"With {size - fewer} fewer" if fewer else "With none"
        return f"{first}. {which} it would be {scores[fewer]:.3f}."

    def grid(self, score_name: str) -> Grid:
        rows, before = [], 0
        for point in self.frontier:
            added, before = point.features[before:], point.size
            shown = ", ".join(added[:3]) + f" and {len(added) - 3} more" * (len(added) > 3)
            rows.append((point.size, round(point.score, 4), round(point.error, 4), shown))
        return Grid("Score by size", ["size", score_name, "standard error", "adds"], rows)


def _fewer(size: int, least: int) -> int:
    """Only one fewer, where five would leave none."""
    return size - FEWER if size - FEWER > least else max(size - 1, least)


def _title(method: str) -> str:
    return TITLES.get(method, method)
