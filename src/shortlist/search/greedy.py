"""Pick terms one by one, each for its relevance against its redundancy with those before."""

from dataclasses import dataclass

import numpy as np

from shortlist._types import Array, OnStatus, Subset
from shortlist.measures.protocols import Redundancy

TIED = 1e-11


@dataclass(frozen=True)
class Scheme:
    """How redundancies are pooled and set against relevance."""

    is_quotient: bool = False
    floor: float = -np.inf
    """The least that one pair's redundancy counts as."""
    offset: float = 0.0
    """Added to the mean redundancy in a quotient."""
    uses_worst: bool = False
    """Pool by the maximum instead of the mean."""
    only_grows: bool = True
    """Whether the pooled total never falls, so that a stale one bounds the score."""

    def pooled(self, totals: Array, count: Array | int) -> Array:
        return totals if self.uses_worst else totals / count

    def score(self, relevance: Array, redundancy: Array) -> Array:
        if self.is_quotient:
            return relevance / np.maximum(redundancy + self.offset, 1e-200)
        return relevance - redundancy


@dataclass(frozen=True)
class GreedyMove:
    term: int
    redundancy: float
    score: float


class Greedy:
    """`totals[t]` pools term t's redundancy with the first `seen[t]` picks."""

    def __init__(self, relevance: Array, measure: Redundancy, scheme: Scheme) -> None:
        self.relevance, self.measure, self.scheme = relevance, measure, scheme
        self.totals = np.full(len(relevance), -np.inf if scheme.uses_worst else 0.0)
        self.seen = np.zeros(len(relevance), dtype=np.intp)
        self.picks: list[GreedyMove] = []

    def run(
        self, count: int, forced: Subset, eligible: Array, on_status: OnStatus
    ) -> list[GreedyMove]:
        """A copy of a chosen term waits until no other relevant term is left."""
        is_open, is_copy = eligible.copy(), np.zeros(len(eligible), dtype=bool)
        is_relevant = self.relevance > TIED * self.relevance.max()
        while len(self.picks) < count:
            if len(self.picks) < len(forced):
                term = forced[len(self.picks)]
                self._catch_up(np.arange(len(is_open)))
            elif (is_open & ~is_copy & is_relevant).any():
                term = self._best(np.flatnonzero(is_open & ~is_copy))
                if self.picks and self.measure.has_copy(term, self._chosen):
                    is_copy[term] = True
                    continue
            elif is_open.any():
                term = self._best(np.flatnonzero(is_open))
            else:
                break
            is_open[term] = False
            redundancy = self.scheme.pooled(self.totals[term], len(self.picks)) if self.picks else 0
            self.picks.append(
                GreedyMove(term, float(redundancy), self._scores(np.array([term])).item())
            )
            on_status(f"{len(self.picks)} of {count} chosen")
        return self.picks

    @property
    def _chosen(self) -> Array:
        return np.array([pick.term for pick in self.picks], dtype=np.intp)

    def prospects(self) -> Array:
        """Each term's score as far as it is known."""
        counts = np.maximum(self.seen, 1)
        redundancy = np.where(self.seen > 0, self.scheme.pooled(self.totals, counts), 1)
        return self.scheme.score(self.relevance, redundancy)

    def _scores(self, terms: Array) -> Array:
        if not self.picks:
            return self.relevance[terms]
        return self.scheme.score(
            self.relevance[terms], self.scheme.pooled(self.totals[terms], len(self.picks))
        )

    def _best(self, terms: Array) -> int:
        if not (self.measure.is_pairwise and self.scheme.only_grows):
            self._catch_up(terms)
        batch, best = 16, -np.inf
        while True:
            scores, is_stale = self._scores(terms), self.seen[terms] < len(self.picks)
            best = scores.max(where=~is_stale, initial=best)
            hopeful = scores >= best - TIED * (abs(best) + 1e-3)
            terms, scores, is_stale = terms[hopeful], scores[hopeful], is_stale[hopeful]
            if not is_stale.any():
                return terms.item(0)
            stale = terms[is_stale]
            if len(stale) > batch:
                stale = stale[np.argpartition(-scores[is_stale], batch)[:batch]]
            self._catch_up(stale)
            batch *= 16

    def _catch_up(self, terms: Array) -> None:
        count = len(self.picks)
        terms = terms[self.seen[terms] < count]
        if not len(terms):
            return
        seen = self.seen[terms]
        oldest = seen.min()
        missed = seen <= np.arange(oldest, count)[:, None]
        picks, places = missed.nonzero()
        values = np.full(missed.shape, -np.inf if self.scheme.uses_worst else 0.0)
        found = self.measure.between(terms[places], self._chosen[oldest:][picks])
        values[missed] = np.maximum(found, self.scheme.floor)
        pool = np.maximum if self.scheme.uses_worst else np.add
        self.totals[terms], self.seen[terms] = pool(self.totals[terms], pool.reduce(values)), count
