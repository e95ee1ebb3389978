"""A selector bound to its data, repeated on folds and on half-samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import exp
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from shortlist._types import Array, Fold, Subset
from shortlist.data.checks import muted
from shortlist.data.design import Design, Options, build_design
from shortlist.data.encoding import Encoding
from shortlist.data.roles import is_identifier
from shortlist.data.rows import Sample, as_sample
from shortlist.data.survey import MAX_LEVELS, LevelCounts
from shortlist.data.table import TEXT, as_column, as_table
from shortlist.data.terms import Ragged, as_list
from shortlist.families import family_for
from shortlist.learners.choosing import choose_learner
from shortlist.learners.estimators import cloned
from shortlist.learners.protocols import Request
from shortlist.learners.scoring import Scoring, scoring_rule
from shortlist.learners.tracing import steps_of
from shortlist.models.families import build_model
from shortlist.resampling.loop import Split
from shortlist.resampling.members import (
    check_can_be_refitted,
    estimators_task,
    task_of,
    with_auto_resolved,
)
from shortlist.resampling.rankings import support_and_ranks
from shortlist.resampling.seeds import seeded
from shortlist.selectors.base import Selector


@dataclass(frozen=True)
class Refit:
    """What one repeat of the selection gave."""

    chosen: list[str]
    is_proven: bool
    score: float = np.nan
    p_values: Array | None = None


@dataclass(frozen=True)
class Study:
    """`design` reads the same rows as `sample`. It is used for tests, never for prediction."""

    template: Any
    sample: Sample
    scored: Sample
    """With the target that predictions are scored on, such as a formula's left side."""
    design: Design
    kept: Array
    """For each row that was given, whether it is among those."""
    estimator: Any
    scoring: Scoring
    seed: int

    @classmethod
    def of(cls, selector: Any, sample: Sample, estimator: Any, scoring: Any, seed: int) -> Self:
        if isinstance(selector, Pipeline) and not hasattr(selector, "transform"):
            selector, estimator = selector[:-1], selector[-1] if estimator is None else estimator
        sample = sample.compact().converted()
        with muted():
            template = with_auto_resolved(selector, sample)
            design = _design(template, sample, estimator)
        kept = np.zeros(sample.n_rows, dtype=bool)
        kept[design.sample.y.rows] = True
        classes, scored = design.target.classes, design.sample
        if classes and any(isinstance(label, float) and label % 1 for label in classes):
            # scikit-learn's metrics take fractions for a quantity.
            scored = replace(scored, y=as_column(design.target.encode(scored.y), "y"))
            classes = list(range(len(classes)))
        if scoring is None:
            scoring = family_for(_family_name(template), design.target).default_scoring
        has_event = getattr(steps_of(template)[0], "positive_class", None) is not None
        rule = scoring_rule(scoring, classes, classes[-1] if classes and has_event else None)
        estimator = None if estimator is None else seeded(estimator, seed)
        sample = sample.where(kept)
        return cls(
            template,
            sample,
            replace(scored, table=sample.table),
            design,
            kept,
            estimator,
            rule,
            seed,
        )

    @property
    def is_classes(self) -> bool:
        return self.design.target.classes is not None

    def restricted(self, folds: list[Fold]) -> list[Fold]:
        """Folds of the rows that were given, as folds of those that are kept."""
        position = self.kept.cumsum() - 1
        return [(position[a[self.kept[a]]], position[b[self.kept[b]]]) for a, b in folds]

    def chosen(self, fitted: Any) -> list[str]:
        if isinstance(only := _bare(fitted), Selector):
            return only.selected_features_
        table = self.sample.table
        return [
            table.names[c] for c in np.flatnonzero(support_and_ranks(fitted, table.n_columns)[0])
        ]

    def on_fold(self, split: Split) -> Refit:
        fitted, fold = split.fit(self.template, self.sample), (split.train, split.test)
        chosen, steps = self.chosen(fitted), steps_of(split.seeded(self.template))
        if not chosen:
            score = self.baseline(fold)
        elif self.design.derivation is not None and self.estimator is None:
            with muted():
                terms = as_table(_bare(fitted).model_.encode(self.sample.table))
            score = self._score(fold, sample=replace(self.scored, table=terms))
        elif all(hasattr(step, "get_support") for step in steps):
            support = support_and_ranks(fitted, self.sample.table.n_columns)[0]
            score = self._score(fold, np.flatnonzero(support))
        else:
            score = self._score(fold, after=steps)
        return Refit(chosen, _is_proven(fitted), score)

    def all_features(self, split: Split) -> float:
        """A pipeline keeps the steps that prepare the columns for its selectors."""
        steps, fold = steps_of(split.seeded(self.template)), (split.train, split.test)
        last = max(i for i, step in enumerate(steps) if hasattr(step, "get_support"))
        if preparing := [step for step in steps[:last] if not hasattr(step, "get_support")]:
            return self._score(fold, after=preparing)
        if self.design.derivation is not None and self.estimator is None:
            forced = steps[0].set_params(include=self.design.terms.names, max_features=None)
            return replace(self, template=forced).on_fold(split).score
        return self._score(fold, np.unique(self.design.terms.sources.values))

    def baseline(self, fold: Fold) -> float:
        """Always predicting the mean, or the class shares."""
        return self._score(fold, np.empty(0, dtype=np.intp))

    def on_half(self, split: Split, with_tests: bool) -> Refit:
        fitted = split.fit(self.template, self.sample)
        chosen = self.chosen(fitted)
        p_values = self._tests(chosen, split.test) if with_tests else None
        return Refit(chosen, _is_proven(fitted), p_values=p_values)

    def _score(
        self, fold: Fold, columns: Array | None = None, *, sample: Sample | None = None,
        after: Sequence[Any] = (),
    ) -> float:  # fmt: skip
        """Of some columns of X, or else of all that `sample` has or that `after` makes."""
        sample, is_raw = sample or self.scored, columns is not None and self.estimator is None
        options = Options(
            categorical=self.design.categorical if is_raw else None, task=self.design.target.task
        )
        learner = choose_learner(self.estimator, sample, options, may_share_work=False, after=after)
        columns = np.arange(sample.table.n_columns) if columns is None else columns
        return learner.bind(Request([fold], self.scoring)).scores([columns]).item()

    def _tests(self, chosen: list[str], rows: Array) -> Array:
        """Each chosen term's p-value on these rows, given the others; 1 where there is no test."""
        design, p_values = self.design, np.ones(len(chosen))
        position = {name: term for term, name in enumerate(design.terms.names)}
        known = [i for i, name in enumerate(chosen) if name in position]
        terms = tuple(position[chosen[i]] for i in known)
        if not terms:
            return p_values
        part = _only(design, terms, rows)
        try:
            model = build_model(part, _family_name(self.template))
        except ValueError:
            # The target or every chosen column is constant in this half.
            return p_values
        model.move_to(everything := tuple(range(len(terms))))
        full = (model.deviance, model.df)
        if model.df > model.max_df:
            return p_values
        trials = model.trials("drop", np.arange(len(terms)))
        if trials.is_bound is not None and trials.is_bound.any():
            trials = model.refined(trials, np.flatnonzero(trials.is_bound))
        needs = design.terms.space.requires
        for i, reduced in enumerate(zip(trials.deviance.tolist(), trials.df.tolist(), strict=True)):
            # A main effect is tested together with its interactions.
            rest = tuple(
                j for j in everything if j != i and terms[i] not in needs.get(terms[j], ())
            )
            if len(rest) < len(terms) - 1:
                model.move_to(rest)
                reduced = (model.deviance, model.df)
            if reduced[1] < full[1]:
                p_values[known[i]] = exp(model.log_p(reduced, full))
        return p_values


def read(selector: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> Sample:
    """The input as the selector would read it."""
    check_can_be_refitted(selector)
    if isinstance(selector, Selector):
        return selector.read(X, y, sample_weight=sample_weight, groups=groups)
    if y is None:
        raise ValueError("y is missing. Give the target's values, or its column's name.")
    return as_sample(X, y, sample_weight, groups=groups).weighted()


def _bare(selector: Any) -> Any:
    """Out of a pipeline of one step."""
    return steps[0] if len(steps := steps_of(selector)) == 1 else selector


def _family_name(selector: Any) -> str:
    only = _bare(selector)
    return only.family if isinstance(only, Selector) and only.abilities.families else "auto"


def _design(template: Any, sample: Sample, estimator: Any) -> Design:
    if isinstance(only := _bare(template), Selector) and only.abilities.families:
        return only.design_for(sample)
    task, first = task_of(template, sample), steps_of(template)[0]
    if estimator is not None and estimators_task(estimator) != "auto":
        task = estimators_task(estimator)
    own = first.shared_options() if isinstance(first, Selector) else Options()
    table, missing = sample.table, "drop" if own.missing == "drop" else "indicator"
    # What text means was for the selector to decide, so none of it is refused here.
    texts = {
        table.names[c]: LevelCounts.of(table, c)
        for c in np.flatnonzero(table.kinds == TEXT).tolist()
    }
    marked = as_list(own.categorical)
    unusable = [
        name
        for name, counts in texts.items()
        if name not in marked and (is_identifier(counts) or counts.distinct > MAX_LEVELS)
    ]
    options = Options(
        exclude=as_list(own.exclude) + unusable,
        feature_groups=own.feature_groups,
        categorical=[*marked, *texts] or None,
        missing="raise" if table.is_sparse else missing,
        task=task,
        positive_class=own.positive_class,
    )
    return build_design(sample, options)


def _only(design: Design, terms: Subset, rows: Array) -> Design:
    """The design of some terms on some rows."""
    sample = design.sample.view(rows)
    if not sample.table.is_sparse:
        return replace(design.restricted(terms), source=sample)
    sources = design.terms.sources.select(terms)
    dense = replace(sample, table=as_table(sample.table.take(sources.values).toarray()))
    own = Ragged.spans(sources.widths)
    return replace(design, source=dense, encoding=Encoding(own, {}))


def _is_proven(fitted: Any) -> bool:
    parts = [*steps_of(fitted), *getattr(fitted, "selectors_", [])]
    return all(getattr(part, "optimal_", True) for part in parts)


def with_time_share(selector: Any, share: float) -> Any:
    """A clone in which each time limit, at any depth, is this share of what it was."""
    selector = cloned(selector)
    for name, value in selector.get_params().items():
        if name.rpartition("__")[2] == "time_limit" and value is not None:
            selector.set_params(**{name: value * share})
    return selector
