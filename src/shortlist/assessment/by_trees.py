"""What trees make of an assessment's rows. The columns are binned once, without the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shortlist._types import Array, Fold
from shortlist.assessment.scoring import LearnerScorer
from shortlist.data.checks import muted
from shortlist.data.design import Design, Options, build_design
from shortlist.data.rows import Sample
from shortlist.families import Family
from shortlist.kernels.threads import in_order, serial_blas
from shortlist.resampling.folds import folds_for_trees
from shortlist.resampling.loop import Split
from shortlist.resampling.rankings import support_and_ranks
from shortlist.search.by_trees import select_by_trees
from shortlist.trees.booster import Trees, fit_trees
from shortlist.trees.entry import enter, fit_finding_pairs
from shortlist.trees.problem import Problem

ROWS_FOR_A_CHECK = 30_000


@dataclass(frozen=True)
class _Predicted:
    """A model that has predicted already."""

    classes: list[Any] | None
    values: Array

    def predict(self, X: Any, offset: Any = None) -> Array:
        return self.values


@dataclass(frozen=True)
class OnTrees:
    design: Design
    """Over the user's own columns."""
    problem: Problem

    @classmethod
    def of(cls, design: Design, sample: Sample, family: Family) -> Self | None:
        """None for columns that trees cannot read. `sample` has the user's table."""
        if sample.table.is_sparse:
            return None
        try:
            if design.derivation is not None:
                design = _without_formula(design, sample)
            return cls(design, Problem.of(design, family).varying())
        except ValueError:
            # Such as infinity, which a step of a pipeline or a formula takes care of.
            return None

    def clustered(self, clusters: Array | None) -> Self:
        return replace(self, problem=self.problem.clustered(clusters))

    def without(self, columns: Array) -> Self:
        """So that these cannot enter."""
        bins = self.problem.bins
        if not (varies := bins.varies & ~np.isin(bins.binner.columns, columns)).any():
            return self
        return replace(self, problem=replace(self.problem, bins=replace(bins, varies=varies)))

    def score(self, scorer: LearnerScorer, split: Split, columns: Array) -> float:
        variables = np.flatnonzero(np.isin(self.problem.bins.binner.columns, columns))
        with serial_blas():
            trees = fit_finding_pairs(self.problem.take(split.train), variables, split.seed)
        return self.score_of(scorer, trees, split.test)

    def gated_fits(self, folds: Sequence[Fold], seed: int) -> list[Trees]:
        """On the columns that each fold's training rows let in."""

        def fit(number: int) -> Trees:
            rng = np.random.default_rng([seed, number])
            own = self.problem.take(self.problem.enough(folds[number][0], ROWS_FOR_A_CHECK, rng))
            found = enter(own, np.empty(0, dtype=np.intp), [seed, number]).booster
            return fit_trees(own, own.rows, found.variables, found.pairs, [seed, number])

        with serial_blas():
            return list(in_order(fit, range(len(folds))))

    def needed_beside(self, columns: Array, sample: Sample, seed: int) -> list[str]:
        """The terms that trees need and that read none of these columns, the best first."""
        folds = folds_for_trees(None, sample, self.design.target.classes is not None, seed)
        with serial_blas():
            kept = select_by_trees(self.problem, folds, (), None, seed).kept.subset
        terms = self.design.terms
        return terms.named(t for t in kept if not np.isin(terms.sources[t], columns).any())

    def score_of(self, scorer: LearnerScorer, trees: Trees, rows: Array) -> float:
        predicted = trees.link.family.predictions(trees.eta(self.problem, rows))
        return scorer.of_model(
            _Predicted(self.design.target.classes, predicted), scorer.sample, rows
        )


@dataclass(frozen=True)
class TreeScorer:
    """For a selector whose picks are columns of the table."""

    trees: OnTrees
    others: LearnerScorer
    name = name_for_all_features = "boosted trees"

    def selection(self, template: Any, fitted: Any, split: Split) -> float:
        support = support_and_ranks(fitted, self.others.sample.table.n_columns)[0]
        return self.trees.score(self.others, split, np.flatnonzero(support))

    def all_features(self, template: Any, split: Split) -> float:
        return self.trees.score(self.others, split, np.arange(self.others.sample.table.n_columns))

    def baseline(self, split: Split) -> float:
        return self.trees.score(self.others, split, np.empty(0))


def _without_formula(design: Design, sample: Sample) -> Design:
    """Over the columns that the formula's terms read, with its target."""
    others = np.setdiff1d(np.arange(sample.table.n_columns), design.terms.sources.values)
    options = Options(
        exclude=[sample.table.names[column] for column in others],
        task=design.target.task,
        weight_kind="precisions",
    )
    with muted():
        plain = build_design(replace(design.sample, table=sample.table), options)
    return replace(plain, target=design.target)
