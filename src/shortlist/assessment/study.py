"""A selector bound to its data, repeated on folds and on half-samples."""

from dataclasses import dataclass, replace
from math import exp
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline, make_pipeline

from shortlist._types import Array, Subset
from shortlist.data.checks import muted
from shortlist.data.design import Design, Options, build_design
from shortlist.data.encoding import Encoding
from shortlist.data.roles import is_identifier
from shortlist.data.rows import Sample, as_sample
from shortlist.data.survey import MAX_LEVELS, LevelCounts
from shortlist.data.table import TEXT, as_column, as_table
from shortlist.data.terms import Ragged, as_list
from shortlist.learners.builtin import BuiltinModel, sparse_builtin
from shortlist.learners.refitting import Fold, Refitter
from shortlist.learners.scoring import Scoring, scoring_rule
from shortlist.learners.tracing import steps_of
from shortlist.models.families import build_model
from shortlist.resampling.members import check_can_be_refitted, fit_on_rows, settled, task_of
from shortlist.resampling.rankings import support_and_ranks
from shortlist.resampling.seeds import seeded
from shortlist.selectors.base import Selector
from shortlist.selectors.model_based import ModelSelector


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
            template = settled(selector, sample)
            design = _design(template, sample, estimator)
        kept = np.zeros(sample.n_rows, dtype=bool)
        kept[design.sample.y.rows] = True
        classes, scored = design.target.classes, design.sample
        if classes and any(isinstance(label, float) and label % 1 for label in classes):
            # scikit-learn's metrics take fractions for a quantity.
            scored = replace(scored, y=as_column(design.target.encode(scored.y), "y"))
            classes = list(range(len(classes)))
        if scoring is None:
            scoring = (
                "r2" if not classes else "roc_auc" if len(classes) == 2 else "balanced_accuracy"
            )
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

    def on_fold(self, task: tuple[int, Fold]) -> Refit:
        number, fold = task
        template = seeded(self.template, self.seed, 1, number)
        fitted = fit_on_rows(template, self.sample, fold[0])
        chosen, steps = self.chosen(fitted), steps_of(template)
        if not chosen:
            score = self.baseline(fold)
        elif self.design.derivation is not None and self.estimator is None:
            with muted():
                terms = as_table(_bare(fitted).model_.encode(self.sample.table))
            score = self._score(replace(self.scored, table=terms), self._predictor(), fold)
        elif all(hasattr(step, "get_support") for step in steps):
            support = support_and_ranks(fitted, self.sample.table.n_columns)[0]
            score = self._score_columns(np.flatnonzero(support), fold)
        else:
            score = self._score(self.scored, make_pipeline(*steps, self._predictor()), fold)
        return Refit(chosen, _is_proven(fitted), score)

    def all_features(self, fold: Fold) -> float:
        """A pipeline keeps the steps that prepare the columns for its selectors."""
        steps = steps_of(seeded(self.template, self.seed))
        last = max(i for i, step in enumerate(steps) if hasattr(step, "get_support"))
        if preparing := [step for step in steps[:last] if not hasattr(step, "get_support")]:
            return self._score(self.scored, make_pipeline(*preparing, self._predictor()), fold)
        if self.design.derivation is not None and self.estimator is None:
            forced = steps[0].set_params(include=self.design.terms.names, max_features=None)
            return replace(self, template=forced).on_fold((0, fold)).score
        return self._score_columns(np.unique(self.design.terms.sources.values), fold)

    def baseline(self, fold: Fold) -> float:
        """Always predicting the mean, or the class shares."""
        return self._score_columns(np.empty(0, dtype=np.intp), fold)

    def on_half(self, task: tuple[int, Fold, bool]) -> Refit:
        number, (train, test), with_tests = task
        fitted = fit_on_rows(self.template, self.sample, train, self.seed, 2, number)
        chosen = self.chosen(fitted)
        p_values = self._tests(chosen, test) if with_tests else None
        return Refit(chosen, _is_proven(fitted), p_values=p_values)

    def _score_columns(self, columns: Array, fold: Fold) -> float:
        refitter = Refitter(
            self._predictor(self.design.categorical), self.scored, self.scoring.scorer
        )
        return refitter.fold_score((columns, fold))

    def _score(self, sample: Sample, estimator: Any, fold: Fold) -> float:
        columns = np.arange(sample.table.n_columns)
        return Refitter(estimator, sample, self.scoring.scorer).fold_score((columns, fold))

    def _predictor(self, categorical: list[int] | None = None) -> Any:
        if self.estimator is not None:
            return self.estimator
        if self.sample.table.is_sparse:
            return sparse_builtin(self.is_classes)
        return BuiltinModel(self.design.target.task, categorical)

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
            model = build_model(part, getattr(_bare(self.template), "family", "auto"))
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
        return clone(selector)._read_in_memory(X, y, sample_weight=sample_weight, groups=groups)
    if y is None:
        raise ValueError("y is missing. Give the target's values, or its column's name.")
    return as_sample(X, y, sample_weight, groups=groups).weighted()


def _bare(selector: Any) -> Any:
    """Out of a pipeline of one step."""
    return steps[0] if len(steps := steps_of(selector)) == 1 else selector


def _design(template: Any, sample: Sample, estimator: Any) -> Design:
    if isinstance(_bare(template), ModelSelector):
        return clone(_bare(template))._design(sample)
    task, first = task_of(template, sample), steps_of(template)[0]
    if estimator is not None and (is_classifier(estimator) or is_regressor(estimator)):
        task = "classification" if is_classifier(estimator) else "regression"
    owners = [*getattr(first, "_members", []), first] if isinstance(first, Selector) else []

    def option(name: str) -> Any:
        values = (getattr(each, name, None) for each in owners)
        return next((value for value in values if value is not None), None)

    table, missing = sample.table, "drop" if option("missing") == "drop" else "indicator"
    # What text means was for the selector to decide, so none of it is refused here.
    texts = {
        table.names[c]: LevelCounts.of(table, c)
        for c in np.flatnonzero(table.kinds == TEXT).tolist()
    }
    marked = as_list(option("categorical"))
    unusable = [
        name
        for name, counts in texts.items()
        if name not in marked and (is_identifier(counts) or counts.distinct > MAX_LEVELS)
    ]
    options = Options(
        exclude=as_list(option("exclude")) + unusable,
        feature_groups=option("feature_groups"),
        categorical=[*marked, *texts] or None,
        missing="raise" if table.is_sparse else missing,
        task=task,
        positive_class=option("positive_class"),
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
    selector = clone(selector)
    for name, value in selector.get_params().items():
        if name.rpartition("__")[2] == "time_limit" and value is not None:
            selector.set_params(**{name: value * share})
    return selector
