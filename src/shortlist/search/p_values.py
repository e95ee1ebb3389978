"""The stepwise search by p-value."""

from math import inf, log

import numpy as np

from shortlist._types import Array
from shortlist.models.protocols import Action, after
from shortlist.models.term_tests import TermTests
from shortlist.search.stepwise import Path, Walk

Found = tuple[float, int]
"""A move's cost, and its term. Entering costs its log p, and leaving costs minus that."""


def by_p_value(walk: Walk, tests: TermTests, direction: str, enter: float, leave: float) -> Path:
    """Add the best term under `enter`, then drop the worst over `leave`, until neither can."""
    moves, model = _Moves(walk, tests), tests.model
    log_enter, log_leave = (log(level) if level else -inf for level in (enter, leave))
    visited = set()
    while (here := frozenset(model.subset)) not in visited:
        visited.add(here)
        n_moves = len(walk.moves)
        if direction != "backward" and (found := moves.best("add", log_enter)):
            walk.take("add", found[1], found[0])
        limit = inf if walk.size > walk.max_size else -log_leave
        if direction != "forward" and (found := moves.best("drop", limit)):
            walk.take("drop", found[1], min(-found[0], 0))
        if len(walk.moves) == n_moves:
            halves = {"forward": f"no term can enter at p < {enter:g}"}
            halves["backward"] = f"no term can leave at p > {leave:g}"
            reason = halves.get(direction, " and ".join(halves.values()))
            reason += f", allowing for {tests.n_units:,} groups" if tests.is_clustered else ""
            return walk.path(reason, direction != "backward")
    return walk.path("further moves would repeat an earlier model")


def best_entry(walk: Walk, tests: TermTests, enter: float) -> Found | None:
    return _Moves(walk, tests).best("add", log(enter) if enter else -inf)


class _Moves:
    """With groups, a term's p-value is the larger of the classical and the clustered one."""

    def __init__(self, walk: Walk, tests: TermTests) -> None:
        self.walk, self.tests, self.model = walk, tests, tests.model
        self.by_levels = sorted(tests.by_levels(tests.is_clustered))

    def best(self, action: Action, below: float) -> Found | None:
        if not (self.by_levels or self.tests.is_clustered):
            return self._classical(action, below, None)
        terms = self.walk.movable(action)
        is_by_levels = np.isin(terms, self.by_levels)
        rest = terms[~is_by_levels]
        if not self.tests.is_clustered:
            found = [self._classical(action, below, rest)]
        else:
            found = self._entering(below, rest) if action == "add" else self._leaving(rest)
        found += self._of_levels(action, below, terms[is_by_levels])
        return min((move for move in found if move and move[0] < below), default=None)

    def _classical(self, action: Action, below: float, among: Array | None) -> Found | None:
        walk, log_p = self.walk, self.model.log_p
        if action == "add":
            return walk.best(action, below, lambda *fit: log_p(walk.fit, fit), among)
        return walk.best(action, below, lambda *fit: -log_p(fit, walk.fit), among)

    def _entering(self, below: float, terms: Array) -> list[Found | None]:
        """In the classical order, for as long as a term could still win."""
        subset, moves = self.model.subset, list[Found | None]()
        while found := self._classical("add", below, terms):
            (clustered,) = self.tests.by_sandwich((*subset, found[1]), [subset])
            moves.append(move := (float(np.fmax(found[0], clustered)), found[1]))
            below, terms = min(below, move[0]), terms[terms != found[1]]
        return moves

    def _leaving(self, terms: Array) -> list[Found | None]:
        if not len(terms):
            return []
        subset, moves = self.model.subset, list[Found | None]()
        classical = [self._classical("drop", inf, terms[[i]]) for i in range(len(terms))]
        smaller_ones = [after(subset, "drop", term) for term in terms.tolist()]
        for found, clustered in zip(
            classical, self.tests.by_sandwich(subset, smaller_ones), strict=True
        ):
            moves.append(found and (float(np.fmin(found[0], -clustered)), found[1]))
        # Of terms that make each other redundant, the last leaves.
        redundant: list[Found | None] = [move for move in moves if move and move[0] == -inf]
        return redundant[-1:] or moves

    def _of_levels(self, action: Action, below: float, terms: Array) -> list[Found | None]:
        model, moves = self.model, list[Found | None]()
        for term in terms.tolist():
            others = model.subset if action == "add" else after(model.subset, action, term)
            log_p = self.tests.of_levels(term, others)
            # The rank of so many columns costs more than their test, so it comes second.
            if action == "drop" or log_p < below:
                df = model.trials(action, np.array([term])).df.item()
                if action == "drop":
                    moves.append((-inf if df == model.df else -log_p, term))
                elif model.df < df <= model.max_df:
                    moves.append((log_p, term))
        return moves
