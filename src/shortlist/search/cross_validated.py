"""A model for the searches whose deviance is minus a learner's mean held-out score."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shortlist._types import Array, Subset
from shortlist.learners.protocols import Fits
from shortlist.models.protocols import Action, Trials, after


class SubsetScorer:
    """It never scores a subset twice."""

    is_exact = False

    def __init__(self, fits: Fits) -> None:
        self.fits, self.max_df = fits, len(fits.terms)
        self.subset: Subset = ()
        self.known: dict[Subset, float] = {}

    @property
    def deviance(self) -> float:
        return -self.scores([self.subset]).item()

    @property
    def df(self) -> int:
        return len(self.subset)

    @cached_property
    def baseline(self) -> float:
        """The score with no columns. A scorer that needs a real estimator has none."""
        try:
            return float(self.fits.scores([()]).mean())
        except (ValueError, TypeError):
            return -np.inf

    def move_to(self, subset: Subset) -> None:
        self.subset = subset

    def trials(self, action: Action, terms: Array) -> Trials:
        scores = self.scores([after(self.subset, action, term) for term in terms.tolist()])
        return Trials(
            action, terms, -scores, np.full(len(terms), self.df + (1 if action == "add" else -1))
        )

    def refined(self, trials: Trials, positions: Array) -> Trials:
        """Every trial is exact already."""
        return trials

    def scores(self, subsets: Sequence[Subset]) -> Array:
        keys = [tuple(sorted(subset)) for subset in subsets]
        if () in keys:
            self.known[()] = self.baseline
        if new := [key for key in dict.fromkeys(keys) if key not in self.known]:
            self.known.update(zip(new, self.fits.scores(new).mean(axis=1).tolist(), strict=True))
        return np.array([self.known[key] for key in keys])
