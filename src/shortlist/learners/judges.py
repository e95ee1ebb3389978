"""Held-out losses of subsets, row by row where that can be had, so that they can be paired."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from shortlist._types import Array, Fold, Subset
from shortlist.data.design import Design
from shortlist.data.terms import Ragged
from shortlist.families import Family
from shortlist.kernels.threads import in_order
from shortlist.learners.builtin import penalised
from shortlist.learners.family_model import needs_own_model
from shortlist.learners.protocols import Fits
from shortlist.solvers.objectives import builtin_objective
from shortlist.solvers.penalised import Unsolved
from shortlist.solvers.penalised_family import RidgeFits
from shortlist.trees.booster import fit_trees
from shortlist.trees.losses import totals_of
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

Task = tuple[int, Subset]
"""A fold's number, and some terms."""

# Rows times squared coefficients. A dearer linear model is left to a rival judge.
# Several equations take many more steps.
MOST_WORK, MOST_WORK_OF_SEVERAL = 5e9, 1e8
# Columns that were chosen on few rows give fits that are too sure, however well they rank the
# rows. So each fit is also scored at these shares of its departure from the mean.
SHARES = (1.0, 0.7, 0.4)


class Judge(Protocol):
    @property
    def units(self) -> list[Array]:
        """For each fold and each of its losses, the independent unit that it belongs to."""

    def losses(self, tasks: Sequence[Task]) -> list[Array]:
        """Each has a row for each variant of the fit. They are infinite where there is none."""

    def scale(self, null_loss: float) -> tuple[float, float]:
        """Of the loss over all folds: that which is a score of 0, and how much less scores 1."""


@dataclass(frozen=True)
class RowJudge:
    """By the family's own loss."""

    problem: Problem
    folds: Sequence[Fold]

    @property
    def units(self) -> list[Array]:
        clusters = self.problem.clusters
        return [test if clusters is None else clusters[test] for _, test in self.folds]

    def scale(self, null_loss: float) -> tuple[float, float]:
        family, block, least = self.problem.family, self.problem.block, 0.0
        if not family.is_row_separable:
            least = sum(family.least_loss(totals_of(family, block.take(t))) for _, t in self.folds)
        return null_loss, (null_loss - least) or 1.0

    def _tempered(self, family: Family, fold: int, eta: Array) -> Array:
        """`eta` is without the offset."""
        block = self.problem.block.take(self.folds[fold][1])
        family, centre = family.arranged(block)[0], self._centres[fold]
        offset = 0 if block.offset is None else block.offset
        with np.errstate(over="ignore", invalid="ignore"):
            etas = (centre + share * (eta - centre) + offset for share in SHARES)
            return np.array([family.row_losses(block, each) for each in etas])

    @cached_property
    def _centres(self) -> list[Array]:
        """For each fold, the fit with no columns."""
        links = (self.problem.loss(train).link for train, _ in self.folds)
        return [link.eta(np.zeros((len(link.start), 1)), None) for link in links]


@dataclass(frozen=True)
class TreeJudge(RowJudge):
    pairs: Callable[[int], Sequence[Pair]]
    """Those that were found on a fold's training rows."""
    seed: int

    def losses(self, tasks: Sequence[Task]) -> list[Array]:
        problem, pairs = self.problem, {fold: self.pairs(fold) for fold, _ in tasks}

        def one(task: Task) -> Array:
            (fold, terms), (train, test) = task, self.folds[task[0]]
            variables = problem.bins.members.gather(terms)
            trees = fit_trees(problem, train, variables, pairs[fold], (self.seed, fold))
            raw = trees.raw(problem.bins.codes, problem.bins.many_levels, test)
            return self._tempered(trees.link.family, fold, trees.link.eta(raw, None))

        return list(in_order(one, tasks))


@dataclass(frozen=True)
class LinearJudge(RowJudge):
    """The built-in model's penalty. A new row's numbers are held within the training rows'."""

    design: Design
    """Encoded already."""
    has_rival: bool
    """Whether another judge can answer for the subsets that would take this one long."""

    def losses(self, tasks: Sequence[Task]) -> list[Array]:
        return _by_fold(tasks, self._on_fold)

    def _on_fold(self, fold: int, subsets: list[Subset]) -> list[Array]:
        (train, test), family = self.folds[fold], self.problem.family
        losses = [np.full((len(SHARES), len(test)), np.inf)] * len(subsets)
        sizes = [len(self.design.encoding.layout.gather(s)) * family.n_equations for s in subsets]
        most = MOST_WORK if family.n_equations == 1 else MOST_WORK_OF_SEVERAL
        most = most if self.has_rival else np.inf
        tried = [i for i in np.argsort(sizes) if len(train) * sizes[i] ** 2 <= most]
        # Any column will do for the model of none.
        terms = np.unique([term for i in tried for term in subsets[i]] or [0])
        design = self.design.only(terms)
        X = design.dense().X
        own = replace(design, source=design.sample.view(train)).with_values(known := X[train])
        X, solve = np.clip(X[test], known.min(axis=0), known.max(axis=0)), _solver(own, family)
        started = family.started(totals_of(family, self.problem.block.take(train)))
        for i in tried:
            columns = own.encoding.layout.gather(terms.searchsorted(subsets[i]))
            if (params := solve(columns)) is not None:
                eta = started.predictor(params, X[:, columns], None)
                losses[i] = self._tempered(started.at(params), fold, eta)
        return losses


@dataclass(frozen=True)
class ScoreJudge:
    """By a learner's score, of which each fold has only one."""

    fits: Fits
    n_folds: int

    @property
    def units(self) -> list[Array]:
        return list(np.arange(self.n_folds)[:, None])

    def scale(self, null_loss: float) -> tuple[float, float]:
        return 0.0, self.n_folds

    def losses(self, tasks: Sequence[Task]) -> list[Array]:
        return _by_fold(
            tasks, lambda fold, subsets: list(-self.fits.scores(subsets, fold)[:, None])
        )


def _by_fold(
    tasks: Sequence[Task], on_fold: Callable[[int, list[Subset]], list[Array]]
) -> list[Array]:
    subsets = defaultdict(list)
    for fold, terms in tasks:
        subsets[fold].append(terms)
    found = {fold: iter(on_fold(fold, own)) for fold, own in subsets.items()}
    return [next(found[fold]) for fold, _ in tasks]


def _solver(design: Design, family: Family) -> Callable[[Array], Array | None]:
    """From encoded columns to the family's parameters."""
    if needs_own_model(family):
        ridge = RidgeFits(design, family)
        return lambda columns: ridge.params(Ragged.of([columns]))[0]
    solver = penalised(design, builtin_objective(not family.is_least_squares), [None])

    def solve(columns: Array) -> Array | None:
        try:
            (fit,) = solver.solve(Ragged.of([columns]))
        except Unsolved:
            return None
        return np.vstack([fit.intercepts, fit.slopes])

    return solve
