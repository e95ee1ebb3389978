"""Score a selection on held-out rows, by the model that the user will use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.pipeline import make_pipeline

from shortlist._types import Array
from shortlist.data.checks import muted
from shortlist.data.design import Design, Options
from shortlist.data.rows import Sample
from shortlist.data.table import as_table
from shortlist.learners.choosing import choose_learner
from shortlist.learners.estimators import is_trees, score_estimator
from shortlist.learners.protocols import Learner, Request
from shortlist.learners.scoring import Scoring
from shortlist.learners.tracing import steps_of
from shortlist.resampling.folds import inner_folds
from shortlist.resampling.loop import Split
from shortlist.resampling.rankings import support_and_ranks
from shortlist.selectors.fitted_model import FittedModel

# An unpenalised model of every candidate needs this many rows a coefficient, and is slow past this.
ROWS_A_COEFFICIENT, MOST_COEFFICIENTS = 4, 300


class Predicts(Protocol):
    @property
    def classes(self) -> list[Any] | None: ...

    def predict(self, X: Any, offset: Any = None) -> Array: ...


@dataclass(frozen=True)
class LearnerScorer:
    """By the user's estimator or, if that is None, the built-in model."""

    estimator: Any
    sample: Sample
    """With the target that predictions are scored on, such as a formula's left side."""
    labels: dict[Any, Any]
    """For each class, what it is called in that target."""
    design: Design
    scoring: Scoring
    options: Options
    """The selector's, whose family the built-in model takes."""

    @property
    def name(self) -> str:
        return self._learner(None, ()).name

    @property
    def name_for_all_features(self) -> str:
        return self.name

    def selection(self, template: Any, fitted: Any, split: Split) -> float:
        steps = steps_of(split.seeded(template))
        if not all(hasattr(step, "get_support") for step in steps):
            return self._score(split, None, steps)
        support = support_and_ranks(fitted, self.sample.table.n_columns)[0]
        return self._score(split, np.flatnonzero(support))

    def all_features(self, template: Any, split: Split) -> float:
        if preparing := _preparing(split.seeded(template)):
            return self._score(split, None, preparing)
        return self._score(split, np.unique(self.design.terms.sources.values))

    def baseline(self, split: Split) -> float:
        """Always predicting the mean, or the class shares."""
        return self._score(split, np.empty(0, dtype=np.intp))

    def of_model(self, model: Predicts, sample: Sample, rows: Array) -> float:
        """Of a model that was fitted elsewhere, on these rows of the table that it reads."""
        test, y = sample.view(rows), self.sample.view(rows).labels
        kind = _Classes if model.classes else _Quantity
        with muted():
            score = score_estimator(
                self.scoring.scorer, kind(model, test.offset, self.labels), test.table.take(), y,
                test.weights,
            )  # fmt: skip
        if np.isnan(score):
            raise ValueError(
                "A score is NaN. A test fold may be too small or lack a class; lower cv=."
            )
        return score

    def _learner(self, columns: Array | None, after: Sequence[Any]) -> Learner:
        is_builtin = self.estimator is None or is_trees(self.estimator)
        is_raw = columns is not None and is_builtin
        options = Options(
            categorical=self.design.categorical if is_raw else None,
            task=self.design.target.task,
            weight_kind=self.sample.weight_kind,
        )
        if is_builtin:
            options = replace(options, family=self.options.family, power=self.options.power)
        sample = replace(self.sample, offset=None)
        return choose_learner(self.estimator, sample, options, may_share_work=False, after=after)

    def _score(self, split: Split, columns: Array | None, after: Sequence[Any] = ()) -> float:
        """Of some columns of X, or else of all that `after` makes."""
        inner = partial(
            inner_folds, stratify=self.design.target.classes is not None, seed=split.seed[0]
        )
        fits = self._learner(columns, after).bind(
            Request([(split.train, split.test)], self.scoring, inner_folds=inner)
        )
        every = np.arange(self.sample.table.n_columns)
        return fits.scores([every if columns is None else columns]).item()


@dataclass(frozen=True)
class ModelScorer:
    """By the likelihood model of `selector`, which is the one that is printed."""

    selector: Any
    sample: Sample
    """With the target as the selector takes it."""
    name: str
    n_coefficients: int
    others: LearnerScorer

    @property
    def name_for_all_features(self) -> str:
        return self.name if self._fits_all_features else self.others.name

    @property
    def _fits_all_features(self) -> bool:
        if self.sample.table.is_sparse:
            return False
        most = min(self.sample.n_rows / ROWS_A_COEFFICIENT, MOST_COEFFICIENTS)
        has_offset = self.sample.offset is not None and self.n_coefficients < self.sample.n_rows / 2
        return (
            self.n_coefficients <= most or has_offset or self.others.design.derivation is not None
        )

    def selection(self, template: Any, fitted: Any, split: Split) -> float:
        *before, last = steps_of(fitted)
        sample = self._after(before)
        if last.abilities.families:
            return self._score(last.model_, sample, split)
        return self._refit_and_score(sample, last.get_support(indices=True), split)

    def all_features(self, template: Any, split: Split) -> float:
        if not self._fits_all_features:
            return self.others.all_features(template, split)
        if preparing := _preparing(template):
            plain = replace(self.sample, weights=None, offset=None)
            preparing = steps_of(split.fit(make_pipeline(*preparing), plain))
        sample = self._after(preparing)
        return self._refit_and_score(sample, np.arange(sample.table.n_columns), split)

    def baseline(self, split: Split) -> float:
        if (offset := self.others.design.sample.offset) is None:
            return self.others.baseline(split)
        # Any column will do that the model can read, since none enters.
        stand_in = replace(self.sample, table=as_table(np.arange(self.sample.n_rows)[:, None]))
        kept = {name: getattr(self.selector, name) for name in ("family", "power", "weight_kind")}
        plain = type(self.selector)(**kept)
        stand_in = replace(stand_in, y=self.others.design.sample.y, offset=offset)
        return replace(self, selector=plain)._refit_and_score(stand_in, np.empty(0), split)

    def _after(self, steps: list[Any]) -> Sample:
        if not steps:
            return self.sample
        with muted():
            table = as_table(make_pipeline(*steps).transform(self.sample.table.take()))
        return replace(self.sample, table=table)

    def _refit_and_score(self, sample: Sample, columns: Array, split: Split) -> float:
        with muted():
            model = self.selector.model_of(replace(sample, groups=None).view(split.train), columns)
        return self._score(model, sample, split)

    def _score(self, model: FittedModel, sample: Sample, split: Split) -> float:
        return self.others.of_model(model, sample, split.test)


def _preparing(selector: Any) -> list[Any]:
    """The steps of a pipeline that prepare the columns for its selectors."""
    steps = steps_of(selector)
    last = max(i for i, step in enumerate(steps) if hasattr(step, "get_support"))
    return [step for step in steps[:last] if not hasattr(step, "get_support")]


class _Predictor(BaseEstimator):
    """A fitted model, as scikit-learn's scorers need it."""

    def __init__(self, model: Predicts, offset: Array | None, labels: dict[Any, Any]) -> None:
        self.model, self.offset, self.labels = model, offset, labels


class _Quantity(RegressorMixin, _Predictor):
    def predict(self, X: Any) -> Array:
        # A log link can extrapolate past what can be squared.
        return np.minimum(self.model.predict(X, self.offset), 1e100)


class _Classes(ClassifierMixin, _Predictor):
    @property
    def classes_(self) -> Array:
        return np.sort(self._own_labels)

    def predict_proba(self, X: Any) -> Array:
        chances = self.model.predict(X, self.offset)
        chances = np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances
        return chances[:, self._own_labels.argsort()]

    def predict(self, X: Any) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    @property
    def _own_labels(self) -> Array:
        return np.array([self.labels[label] for label in self.model.classes or ()])
