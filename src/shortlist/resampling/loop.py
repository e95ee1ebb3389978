"""The one loop that fits clones on parts of the rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline

from shortlist._types import Array, Fold, OnStatus, silent
from shortlist.data.checks import muted
from shortlist.data.rows import Sample
from shortlist.data.table import as_table
from shortlist.kernels.workers import Workers
from shortlist.learners.boosters import lacks_rows_to_stop_on, stopping_keywords, stopping_quietly
from shortlist.learners.estimators import fit_estimator
from shortlist.learners.tracing import steps_of
from shortlist.resampling.fitting import is_ours
from shortlist.resampling.folds import inner_folds
from shortlist.resampling.seeds import seeded

Shared = TypeVar("Shared")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Split:
    """One member's rows, and its seed."""

    number: int
    train: Array
    test: Array
    seed: tuple[int, ...]

    def seeded(self, template: Any, *more_seed: int) -> Any:
        return seeded(template, *self.seed, *more_seed, is_member=True)

    def fit(self, template: Any, sample: Sample, *more_seed: int) -> Any:
        """A seeded clone, fitted on the training rows with all that belongs to them."""
        part = sample.view(self.train)
        if has_one_value(part) and not isinstance(template, DummyClassifier):
            raise ValueError(
                "A split left only one class, or one value of the target, in its training rows. "
                "Use a stratified splitter, or get more rows of the rare class."
            )
        # Its warnings would only repeat those of the fit on all rows.
        with muted():
            return _fit(self.seeded(template, *more_seed), part)


class Resampler(Generic[Shared]):
    """Workers are sent `shared` once, however many times it is run."""

    def __init__(self, shared: Shared, n_jobs: int | None, on_status: OnStatus = silent) -> None:
        self.shared, self._workers, self._on_status = shared, Workers(shared, n_jobs), on_status

    def run(
        self, work: Callable[[Shared, Split], Result], folds: Iterable[Fold], *seed: int, noun: str
    ) -> list[Result]:
        """`work` on each fold, in order. Only a few folds are held at a time."""
        splits = (Split(i, train, test, (*seed, i)) for i, (train, test) in enumerate(folds))
        results = []
        for result in self._workers.stream(work, splits):
            results.append(result)
            self._on_status(f"{noun} {len(results)}")
        return results


def fit_on_all_rows(template: Any, sample: Sample, seed: int) -> Any:
    estimator = seeded(template, seed)
    if not lacks_rows_to_stop_on(estimator, {}):
        return _fit(estimator, sample)
    # The selection still gets all rows. Only the booster after it gives up some to stop on.
    *before, booster = steps_of(estimator)
    X = _fit(make_pipeline(*before), sample).transform(sample.table.take())
    made = replace(sample, table=as_table(X))
    own, watched = map(made.view, inner_folds(sample, is_classifier(booster), seed)[0])
    training = own.table.take(), own.labels
    keywords = stopping_keywords(
        booster, training, watched.table.take(), watched.labels, watched.weights
    )
    with stopping_quietly(keywords):
        fit_estimator(booster, *training, own.roles, **keywords)
    return estimator


def has_one_value(sample: Sample) -> bool:
    if (events := sample.events) is not None:
        return not events.any()
    return sample.y.n_columns == 1 and not np.ptp(sample.y.factor(0)[0])


def _fit(estimator: Any, sample: Sample) -> Any:
    # Ours read the views directly, and so share what has been learnt of the columns.
    X, y = (sample.table, sample.y) if is_ours(estimator) else (sample.table.take(), sample.labels)
    fit_estimator(estimator, X, y, sample.roles)
    return estimator
