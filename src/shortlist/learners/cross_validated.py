"""How good is this subset, by an estimator's cross-validated score."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shortlist._types import Array, OnStatus, Subset
from shortlist.data.terms import Ragged, Terms
from shortlist.kernels.workers import Workers
from shortlist.learners.linear import FastFits
from shortlist.learners.refitting import Fold, Refitter
from shortlist.learners.scoring import Scoring
from shortlist.models.protocols import Action, Trials, after
from shortlist.solvers.penalised import Unsolved


@dataclass(frozen=True)
class Learner:
    """An estimator with its data and folds. `fast` is there where its objective is recognised."""

    workers: Workers[Refitter]
    terms: Terms
    folds: Sequence[Fold]
    scoring: Scoring
    fast: FastFits | None
    on_status: OnStatus

    @property
    def refitter(self) -> Refitter:
        return self.workers.shared

    def columns(self, subset: Subset | Array) -> Array:
        return np.sort(self.terms.sources.gather(subset))


class SubsetScorer:
    """A model whose deviance is minus the mean score. It never scores a subset twice."""

    is_exact = False

    def __init__(self, learner: Learner) -> None:
        self.learner, self.max_df = learner, len(learner.terms)
        self.subset: Subset = ()
        self.known: dict[Subset, float] = {}

    @property
    def deviance(self) -> float:
        return -self.scores([self.subset]).item()

    @property
    def df(self) -> int:
        return len(self.subset)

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
        if () in keys and () not in self.known:
            self.known[()] = self._baseline()
        if new := [key for key in dict.fromkeys(keys) if key not in self.known]:
            self.known.update(zip(new, self._fold_scores(new).mean(axis=1).tolist(), strict=True))
        return np.array([self.known[key] for key in keys])

    def _baseline(self) -> float:
        """The score with no columns. A scorer that needs a real estimator has none."""
        try:
            return float(self._by_refitting([()]).mean())
        except (ValueError, TypeError):
            return -np.inf

    def _fold_scores(self, subsets: list[Subset]) -> Array:
        fast, metric = self.learner.fast, self.learner.scoring.batch
        if fast is not None and metric is not None:
            with suppress(Unsolved):
                scores = fast.fold_scores(Ragged.of(subsets), metric)
                if not np.isnan(scores).any():
                    return scores
        return self._by_refitting(subsets)

    def _by_refitting(self, subsets: list[Subset]) -> Array:
        learner, scores = self.learner, []
        tasks = [
            (columns, fold) for columns in map(learner.columns, subsets) for fold in learner.folds
        ]
        for score in learner.workers.map(Refitter.fold_score, tasks):
            scores.append(score)
            learner.on_status(
                f"{len(self.known) + len(scores) // len(learner.folds)} subsets scored"
            )
        return np.reshape(scores, (len(subsets), -1))
