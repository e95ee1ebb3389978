"""Walk from subset to subset, one term at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import exp, inf, nan

import numpy as np

from shortlist._types import Array, OnStatus, Subset, silent
from shortlist.data.terms import Space
from shortlist.models.protocols import Action, Model, Trials, after
from shortlist.search.criteria import SubsetCriterion, is_below

Fit = tuple[float, int]
"""Deviance and degrees of freedom."""
Cost = Callable[[float, int], float]
"""What a move to this deviance and df is worth. Lower is better."""
Test = Callable[[Fit, Fit], float]

TIED_DEVIANCE = 1e-11
# A search that looks ahead tries more subsets, so each further term must gain this much more.
PRICE_AHEAD = 2.0


@dataclass(frozen=True)
class Move:
    action: Action
    term: int
    p_value: float
    score: float


@dataclass(frozen=True)
class Path:
    start: Subset
    moves: list[Move]
    subset: Subset
    stop_reason: str


@dataclass
class Walk:
    """A model's position, and the moves that brought it there."""

    model: Model
    space: Space
    criterion: SubsetCriterion
    start: Subset
    max_size: int
    log_p: Test | None = None
    on_status: OnStatus = silent
    moves: list[Move] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.model.move_to(self.start)

    @property
    def size(self) -> int:
        return len(self.model.subset)

    @property
    def fit(self) -> Fit:
        return self.model.deviance, self.model.df

    @property
    def value(self) -> float:
        return self.criterion.value(*self.fit, self.size)

    def movable(self, action: Action) -> Array:
        if action == "add" and (self.size >= self.max_size or self.model.is_exact):
            return np.empty(0, dtype=np.intp)
        return (self.space.addable if action == "add" else self.space.droppable)(self.model.subset)

    def best(
        self,
        action: Action,
        below: float = inf,
        cost: Cost | None = None,
        among: Array | None = None,
    ) -> tuple[float, int] | None:
        """The cheapest move and its cost, if that is below the limit.

        Dropping a term that the others make redundant costs minus infinity.
        """
        model = self.model
        terms = self.movable(action) if among is None else among
        if not len(terms):
            return None
        trials = model.trials(action, terms)
        size = self.size + (1 if action == "add" else -1)
        cost = cost or (lambda deviance, df: self.criterion.value(deviance, df, size))
        dfs = set(trials.df.tolist())
        if action == "drop" and model.df in dfs:
            return -inf, int(terms[trials.df == model.df][-1])
        usable = [df for df in dfs if action == "drop" or model.df < df <= model.max_df]
        return _cheapest(
            model, trials, [(trials.df == df).nonzero()[0] for df in usable], cost, below
        )

    def take(self, action: Action, term: int, log_p: float | None = None) -> None:
        before = self.fit
        self.model.move_to(after(self.model.subset, action, term))
        smaller, larger = (before, self.fit) if action == "add" else (self.fit, before)
        testable = smaller[1] < larger[1] <= self.model.max_df
        if log_p is None and self.log_p and testable:
            log_p = self.log_p(smaller, larger)
        p_value = exp(log_p) if log_p is not None and testable else nan
        self.moves.append(
            Move(action, term, p_value, self.criterion.reported(*self.fit, self.size))
        )
        self.on_status(f"step {len(self.moves)}, {self.size} chosen")

    def path(self, reason: str, may_add: bool = False) -> Path:
        """The result. Where terms could enter, a limit that was hit is the truer reason."""
        if may_add and self.model.is_exact:
            reason = "the fit is exact"
        elif may_add and self.size == self.space.size:
            reason = "every term is in"
        elif may_add and self.size >= self.max_size:
            reason = "max_features was reached"
        elif may_add and self.model.df >= self.model.max_df:
            reason = "too few rows are left to test another term"
        return Path(self.start, self.moves, self.model.subset, reason)


def by_criterion(walk: Walk, direction: str, label: str) -> Path:
    """Take the single best add or drop for as long as it improves on the current subset."""
    actions: tuple[Action, ...] = ("drop", "add")
    actions = {"forward": actions[1:], "backward": actions[:1]}.get(direction, actions)
    visited = {frozenset(walk.start)}
    while True:
        limit, choice = (inf if walk.size > walk.max_size else walk.value), None
        for action in actions:
            found = walk.best(action, limit)
            if found and frozenset(after(walk.model.subset, action, found[1])) not in visited:
                limit, choice = found[0], (action, found[1])
        if choice is None:
            return walk.path(f"no move improves {label}", direction != "backward")
        walk.take(*choice)
        visited.add(frozenset(walk.model.subset))


def to_size(walk: Walk, direction: str, size: int, floating: bool) -> Path:
    """Take the best move until the subset has this size.

    A floating search steps back whenever that beats the best subset of that size so far.
    """
    records: dict[int, float] = {}
    while walk.size != size and _step(walk, direction, records if floating else None):
        pass
    return walk.path("the requested size was reached" if walk.size == size else "no term is left")


def looking_ahead(walk: Walk, label: str, horizon: int, largest: int) -> Path:
    """`by_criterion` in both directions, which then floats on for so many additions.

    Terms that each explain little may pay together. Stepping back on the way tries swaps.
    """
    path = by_criterion(walk, "both", label)
    best, records, n_idle = walk.value, {walk.size: walk.value}, 0
    state = walk.model.subset, len(walk.moves)
    while n_idle < horizon and walk.size < largest and _step(walk, "forward", records):
        n_idle += 1
        if is_below(walk.value + PRICE_AHEAD * max(walk.size - len(state[0]), 0), best):
            best, state, n_idle = walk.value, (walk.model.subset, len(walk.moves)), 0
    walk.model.move_to(state[0])
    del walk.moves[state[1] :]
    if state[0] == path.subset:
        return path
    return by_criterion(walk, "both", label)


def _step(walk: Walk, direction: str, records: dict[int, float] | None) -> bool:
    """One move onward, if there is one; then back while that beats the record for a size."""
    onward: Action = "add" if direction == "forward" else "drop"
    back: Action = "drop" if direction == "forward" else "add"
    if not (found := walk.best(onward)):
        return False
    walk.take(onward, found[1])
    while records is not None:
        records[walk.size] = min(walk.value, records.get(walk.size, inf))
        behind = walk.size + (1 if back == "add" else -1)
        if not (found := walk.best(back, min(walk.value, records.get(behind, -inf)))):
            break
        walk.take(back, found[1])
    return True


def _cheapest(
    model: Model, trials: Trials, groups: list[Array], cost: Cost, below: float
) -> tuple[float, int] | None:
    """Refine the most promising bounds until the winner is exact or cannot meet the limit.

    Each group is of one df. There the lowest deviance wins, so one cost a group is enough.
    """
    batch = 2
    while groups:
        lowest, winner = below, None
        for leader in sorted(_first_lowest(trials, group) for group in groups):
            if is_below(
                value := cost(trials.deviance.item(leader), trials.df.item(leader)), lowest
            ):
                lowest, winner = value, leader
        if winner is None:
            break
        if trials.is_bound is None or not trials.is_bound[winner]:
            return lowest, trials.terms.item(winner)
        pending = np.concatenate([group[trials.is_bound[group]] for group in groups])
        bounds = trials.deviance[pending]
        chosen = np.sort(pending[(bounds <= np.sort(bounds)[:batch][-1]) | (pending == winner)])
        trials = model.refined(trials, chosen)
        batch *= 4
    return None


def _first_lowest(trials: Trials, group: Array) -> int:
    deviance = trials.deviance[group]
    lowest = deviance.item(deviance.argmin())
    return group.item((deviance <= lowest + TIED_DEVIANCE * abs(lowest)).argmax())
