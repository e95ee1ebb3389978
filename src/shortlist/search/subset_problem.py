"""What both forms of the best-subset search know of the problem, and how they report a find."""

import numpy as np

from shortlist._types import Array, Subset
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Likelihood
from shortlist.search.leaderboard import Entry, Leaderboard


class SubsetProblem:
    """A subset in which some free term adds nothing to the others is never listed."""

    def __init__(self, model: Likelihood, board: Leaderboard) -> None:
        self.model, self.board, self.space = model, board, board.criterion.space
        self.ranks = ranks = LeastSquares(model.data, model.layout)
        self.forced, step, widths = self.space.forced, model.family.n_equations, model.layout.widths
        ranks.move_to(self.forced)
        self.forced_df = ranks.df * step
        others = np.delete(np.arange(self.space.size), list(self.forced))
        self.free = others[ranks.trials("add", others).df > ranks.df]
        self.width = int(widths[self.free].sum())
        self.is_wide = self.width + ranks.df > ranks.max_df
        self.least_df = np.full(self.space.size, step)
        self.n_aliased = self.width
        if not self.is_wide and len(self.free):
            ranks.move_to((*self.forced, *self.free.tolist()))
            self.n_aliased += self.forced_df // step - ranks.df
            self.least_df[self.free] *= np.maximum(ranks.df - ranks.trials("drop", self.free).df, 1)
        widest = np.sort(widths[self.free])[::-1][: board.sizes.stop - 1 - len(self.forced)]
        self.max_df = max(
            min(model.max_df, self.forced_df + int(widest.sum()) * step), self.forced_df
        )
        self._allowed: Array | None = None

    @property
    def allowed(self) -> Array:
        if self._allowed is None:
            self._allowed = self.board.allowed(self.max_df)
        return self._allowed

    def offer(self, subset: Subset, deviance: float, df: int) -> None:
        entry = self.board.place(subset, deviance, df) if df <= self.max_df else None
        if entry and not self._has_idle_term(subset):
            self.board.admit(entry)
            self._allowed = None

    def evaluate(self, subset: Subset) -> None:
        self.model.move_to(subset)
        self.offer(subset, self.model.deviance, self.model.df)

    def exact(self, subset: Subset) -> Entry:
        model = self.model
        model.move_to(subset)
        return Entry(
            subset,
            model.deviance,
            self.board.criterion.value(model.deviance, model.df, len(subset)),
        )

    def _has_idle_term(self, subset: Subset) -> bool:
        if not self.n_aliased or not len(terms := self.space.droppable(subset)):
            return False
        self.ranks.move_to(subset)
        return bool((self.ranks.trials("drop", terms).df == self.ranks.df).any())
