"""The one place where a fast learner gives way to the estimator that it stands in for."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, Protocol

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.table import needs_memory_error
from shortlist.data.terms import Terms
from shortlist.learners.protocols import Fits, Result
from shortlist.solvers.penalised import Unsolved


class FastFits(Fits, Protocol):
    """It may raise `Unsolved`, or give a score of NaN, for what is better left to the estimator."""

    @property
    def leaves_much_unsolved(self) -> bool: ...


def solved_or(attempt: Callable[[], Result], otherwise: Callable[[], Result]) -> Result:
    try:
        return attempt()
    except Unsolved:
        return otherwise()


class WithFallback:
    """`general` is None where the rows are not in memory."""

    def __init__(self, fast: FastFits, general: Fits | None, n_folds: int) -> None:
        self.fast, self._general, self.n_folds = fast, general, n_folds
        self._answered: set[str] = set()

    @property
    def terms(self) -> Terms:
        return self.fast.terms

    @property
    def engine(self) -> str:
        return "+".join(sorted(self._answered)) or self.fast.engine

    def scores(self, subsets: Sequence[Subset | Array], fold: int | None = None) -> Array:
        shape = (len(subsets), self.n_folds if fold is None else 1)
        scores = solved_or(lambda: self.fast.scores(subsets, fold), lambda: np.full(shape, np.nan))
        is_open = np.isnan(scores).any(axis=1)
        if not is_open.all():
            self._answered.add(self.fast.engine)
        if is_open.any():
            rest = list(compress(subsets, is_open))
            # With no columns there is nothing to solve, so that is no fallback.
            general = self._fallen_back() if any(map(len, rest)) else self._general
            assert general is not None
            scores[is_open] = general.scores(rest, fold)
        return scores

    def importances(self, subset: Array, n_leaving: int, fold: int | None = None) -> Array:
        def quickly() -> Array:
            importances = self.fast.importances(subset, n_leaving, fold)
            self._answered.add(self.fast.engine)
            return importances

        return solved_or(quickly, lambda: self._fallen_back().importances(subset, n_leaving, fold))

    def estimator(self, subset: Array) -> Any:
        return solved_or(
            lambda: self.fast.estimator(subset), lambda: self._fallen_back().estimator(subset)
        )

    def each_fold(self, work: Callable[[Fits, int], Result]) -> Iterator[Result]:
        if self.fast.leaves_much_unsolved:
            # Whole folds can then go to other processes.
            return self._fallen_back().each_fold(work)
        return (work(self, fold) for fold in range(self.n_folds))

    def _fallen_back(self) -> Fits:
        if self._general is None:
            raise needs_memory_error("This estimator with this importance_getter")
        self._answered.add(self._general.engine)
        return self._general
