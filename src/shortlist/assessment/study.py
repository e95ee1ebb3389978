"""A selector bound to its data, repeated on folds and on half-samples."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from shortlist._types import Array, Fold, Subset
from shortlist.assessment.by_trees import OnTrees, TreeScorer
from shortlist.assessment.by_winner import WinnerScorer
from shortlist.assessment.honest import Picks
from shortlist.assessment.scoring import LearnerScorer, ModelScorer
from shortlist.data.checks import muted
from shortlist.data.design import Design, Options, build_design
from shortlist.data.outcomes import SURVIVAL
from shortlist.data.roles import is_identifier
from shortlist.data.rows import Sample
from shortlist.data.shapes import with_named_shapes
from shortlist.data.survey import MAX_LEVELS, LevelCounts
from shortlist.data.table import TEXT, as_column
from shortlist.data.terms import as_list
from shortlist.families import Family, family_for
from shortlist.learners.estimators import cloned, is_trees
from shortlist.learners.family_scoring import OWN_SCORES, family_scoring
from shortlist.learners.scoring import scoring_rule
from shortlist.learners.tracing import steps_of
from shortlist.resampling.fitting import without_final_models
from shortlist.resampling.folds import folds_within, half_sample, make_folds
from shortlist.resampling.loop import Split, has_one_value
from shortlist.resampling.members import estimators_task, predictor_of, task_of, with_auto_resolved
from shortlist.resampling.rankings import support_and_ranks
from shortlist.resampling.seeds import seeded
from shortlist.resampling.time import forward_folds
from shortlist.selectors.base import Selector


@dataclass(frozen=True)
class Refit:
    """What one repeat of the selection gave."""

    chosen: list[str]
    is_proven: bool
    score: float = np.nan
    p_values: Array | None = None
    """Of `chosen`, times the number that were a matter of choice. NaN where there is no test."""


@dataclass(frozen=True)
class Study:
    """`design` reads the same rows as `sample`. It is used for tests, never for prediction."""

    template: Any
    sample: Sample
    design: Design
    family: Family
    kept: Array
    """For each row that was given, whether it is among those."""
    scorer: LearnerScorer | ModelScorer | TreeScorer | WinnerScorer
    scoring: str
    seed: int
    trees: OnTrees | None
    groups: Array | None = None
    """The user's, or ones that were noticed. The selector is told only of the user's."""
    time: Array | None = None
    blocks: Array | None = None
    forced: Sequence[str] = ()
    may_drift: bool = False
    """Whether the rows have neither time nor groups, and are not laid out by the target."""

    @classmethod
    def of(cls, selector: Any, sample: Sample, estimator: Any, scoring: Any, seed: int) -> Self:
        if isinstance(selector, Pipeline) and not hasattr(selector, "transform"):
            selector, estimator = selector[:-1], selector[-1] if estimator is None else estimator
        estimator = predictor_of(selector) if estimator is None else estimator
        sample = sample.compact().converted()
        _check_formula_is_not_hidden(selector)
        with muted():
            template = with_auto_resolved(selector, sample)
            design = _design(template, sample, estimator)
        kept = np.zeros(sample.n_rows, dtype=bool)
        kept[design.sample.y.rows] = True
        sample, last = sample.where(kept), steps_of(template)[-1]
        likelihood = last.likelihood_selector() if isinstance(last, Selector) else None
        options = last.shared_options() if isinstance(last, Selector) else Options()
        family = family_for(options.family, design.target, options.power)
        classes = design.target.classes or []
        labels, scored = classes, replace(sample, y=design.sample.y)
        if any(isinstance(label, float) and label % 1 for label in classes):
            # scikit-learn's metrics take fractions for a quantity.
            scored = replace(scored, y=as_column(design.target.encode(scored.y), "y"))
            labels = list(range(len(classes)))
        has_event = getattr(steps_of(template)[0], "positive_class", None) is not None
        scoring = family.default_scoring if scoring is None else scoring
        if scoring in OWN_SCORES:
            rule = family_scoring(
                scoring, family.but(target=replace(family.target, classes=labels or None))
            )
        else:
            rule = scoring_rule(
                scoring, labels or None, labels[-1] if labels and has_event else None
            )
        by_trees = is_trees(estimator)
        estimator = estimator if estimator is None or by_trees else seeded(estimator, seed)
        names = dict(zip(classes, labels, strict=True))
        scorer: Any = LearnerScorer(estimator, scored, names, design, rule, options)
        trees = OnTrees.of(design, sample, family)
        if by_trees and trees and picks_columns(template):
            scorer = TreeScorer(trees, scorer)
        if estimator is None and likelihood:
            name, count = f"its own {family.noun} model", design.width * family.n_equations
            own = ModelScorer(likelihood, sample, name, count, scorer)
            # The built-in model stands in for an ensemble's, unless it is of the wrong kind.
            is_needed = (
                likelihood is last
                or likelihood.offers_shapes
                or not family.is_default_for(design.target)
                or sample.offset is not None
            )
            if last.abilities.races:
                on_trees = trees if picks_columns(template) else None
                scorer = WinnerScorer(own, is_needed, on_trees, scorer)
            elif is_needed:
                scorer = own
        return cls(
            template,
            sample,
            design,
            family,
            kept,
            scorer,
            rule.name,
            seed,
            trees,
            sample.groups,
            sample.time,
        )

    @property
    def is_classes(self) -> bool:
        return self.design.target.classes is not None

    @property
    def on_own_columns(self) -> Design:
        """The design over the table that its terms' sources refer to, which is no formula's."""
        return replace(self.design, source=replace(self.design.sample, table=self.sample.table))

    @property
    def plain_scorer(self) -> LearnerScorer:
        return self.scorer if isinstance(self.scorer, LearnerScorer) else self.scorer.others

    @property
    def groupings(self) -> list[Array]:
        """The ways in which rows belong together."""
        return [codes for codes in (self.groups, self.blocks) if codes is not None]

    def scored_by(self, name: str) -> Self:
        """With another of scikit-learn's scores."""
        scorer, rule = self.scorer, scoring_rule(name, self.design.target.classes)
        if isinstance(scorer, LearnerScorer):
            scorer = replace(scorer, scoring=rule)
        else:
            scorer = replace(scorer, others=replace(scorer.others, scoring=rule))
        return replace(self, scorer=scorer, scoring=name)

    def folds(self, cv: Any, given: Sample) -> list[Fold]:
        """As positions in `given`, the rows that this study was made of."""
        rows = np.flatnonzero(self.kept)
        if isinstance(cv, Integral) and self.time is not None:
            # An early stretch may not yet have seen every outcome.
            folds = [
                (rows[train], rows[test])
                for train, test in forward_folds(int(cv), self.time)
                if not any(has_one_value(self.for_splitting.view(part)) for part in (train, test))
            ]
            if not folds:
                raise ValueError(
                    "The target hardly changes over time, so no fold can be scored. Check time=."
                )
            return folds
        is_noticed = given.groups is None and self.groups is not None
        if isinstance(cv, Integral) and (is_noticed or self.design.target.kind == SURVIVAL):
            folds = make_folds(
                cv, replace(self.for_splitting, groups=self.groups), self.is_classes, self.seed
            )
            return [(rows[train], rows[test]) for train, test in folds]
        return make_folds(cv, given, self.is_classes, self.seed)

    def restricted(self, folds: list[Fold]) -> list[Fold]:
        """Folds of the rows that were given, as folds of those that are kept."""
        return folds_within(folds, np.flatnonzero(self.kept), len(self.kept))

    def half(self, number: int) -> Fold:
        """With both groups and blocks, the two sides share neither, so each is about a quarter."""
        (train, test), *others = (
            half_sample(
                replace(self.for_splitting, groups=codes),
                self.is_classes,
                self.seed,
                number,
                *[1] * i,
            )
            for i, codes in enumerate(self.groupings or [None])
        )
        for other in others:
            train, test = np.intersect1d(train, other[0]), np.intersect1d(test, other[1])
        return train, test

    def chosen(self, fitted: Any) -> list[str]:
        if isinstance(only := _bare(fitted), Selector):
            return only.selected_features_
        table = self.sample.table
        support = support_and_ranks(fitted, table.n_columns)[0]
        return [table.names[column] for column in np.flatnonzero(support)]

    def knowing(self, fitted: Any) -> Self:
        """With the curves and pairs that this fit chose among the design's terms."""
        shapes = only.shapes() if isinstance(only := _bare(fitted), Selector) else []
        return replace(self, design=with_named_shapes(self.design, shapes)) if shapes else self

    def answered_by(self, fitted: Any) -> Self:
        """With what the fit on all rows has settled."""
        scorer = self.scorer
        scorer = replace(scorer, overall=fitted) if isinstance(scorer, WinnerScorer) else scorer
        return replace(self, forced=forced_features(fitted), scorer=scorer).knowing(fitted)

    def terms(self, names: Sequence[str]) -> dict[str, int]:
        """Those of these names that are terms of the design."""
        wanted = set(names)
        position = {name: i for i, name in enumerate(self.design.terms.names) if name in wanted}
        return {name: position[name] for name in names if name in position}

    def picks(self, terms: Subset, rows: Array | slice = slice(None)) -> Picks | None:
        return Picks.of(self.design, self.family, terms, rows) if terms else None

    def on_fold(self, split: Split) -> Refit:
        fitted = split.fit(self.template, self.sample)
        chosen, scorer = self.chosen(fitted), self.scorer
        score = scorer.selection(self.template, fitted, split) if chosen else scorer.baseline(split)
        return Refit(chosen, _is_proven(fitted), score)

    def all_features(self, split: Split) -> float:
        return self.scorer.all_features(self.template, split)

    def baseline(self, split: Split) -> float:
        return self.scorer.baseline(split)

    def on_half(self, split: Split, with_tests: bool) -> Refit:
        with without_final_models():
            fitted = split.fit(self.template, self.sample)
        chosen = self.chosen(fitted)
        p_values = self.knowing(fitted)._tests(chosen, split.test) if with_tests else None
        return Refit(chosen, _is_proven(fitted), p_values=p_values)

    @property
    def for_splitting(self) -> Sample:
        """With the events, which only a formula may have named."""
        return (
            replace(self.sample, y=self.design.sample.y) if self.design.target.kind else self.sample
        )

    def _tests(self, chosen: list[str], rows: Array) -> Array:
        terms, p_values = self.terms(chosen), np.ones(len(chosen))
        count = max(len(set(chosen) - set(self.forced)), 1)
        if picks := self.picks(tuple(terms.values()), rows):
            groupings = [codes[rows] for codes in self.groupings]
            p_values[[name in terms for name in chosen]] = picks.p_values(
                groupings or [None], 1 / count
            )
        return np.minimum(1, count * p_values)


def picks_columns(selector: Any) -> bool:
    """Whether no step makes new columns."""
    return all(hasattr(step, "get_support") for step in steps_of(selector))


def forced_features(fitted: Any) -> list[str]:
    """Those that every selecting step had to keep."""
    steps = [step for step in steps_of(fitted) if hasattr(step, "get_support")]
    own = [step.forced_features() if isinstance(step, Selector) else [] for step in steps]
    return [name for name in own[-1] if all(name in each for each in own)]


def _check_formula_is_not_hidden(selector: Any) -> None:
    last = steps_of(selector)[-1]
    inner = last.likelihood_selector() if isinstance(last, Selector) else None
    found = inner and re.search(r"\b(Surv|cbind|strata|offset)\s*\(", inner.formula or "")
    if found and inner is not _bare(selector):
        raise ValueError(
            f"Inside an ensemble or a pipeline, a formula's {found[1]}() cannot be assessed. Take "
            "it out, and give event=, strata=, trials= or offset= instead."
        )


def _bare(selector: Any) -> Any:
    """Out of a pipeline of one step."""
    return steps[0] if len(steps := steps_of(selector)) == 1 else selector


def _design(template: Any, sample: Sample, estimator: Any) -> Design:
    if isinstance(only := _bare(template), Selector) and only.abilities.families:
        return only.design_for(sample)
    first, last = steps_of(template)[0], steps_of(template)[-1]
    # The family is the last step's, so the kind of target must be too.
    has_family = isinstance(last, Selector) and last.shared_options().family != "auto"
    task = task_of(last if has_family else template, sample)
    if hasattr(estimator, "fit") and estimators_task(estimator) != "auto":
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
        weight_kind=sample.weight_kind,
    )
    return build_design(sample, options)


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
