"""The rows and the folds that a race is run on."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from shortlist._types import Array, Fold
from shortlist.data.copies import copied_rows
from shortlist.data.design import Design
from shortlist.data.table import as_column
from shortlist.measures.wild import reined_in
from shortlist.resampling.folds import folds_for_trees, folds_within, make_folds
from shortlist.resampling.loop import has_one_value
from shortlist.resampling.time import look_forward
from shortlist.trees.problem import Problem

# The race reads about so many cells, within these numbers of rows.
CELLS, LEAST_ROWS, MOST_ROWS = 20_000_000, 5000, 40_000
# A lazy table's sample is larger, so that it has enough of a rare outcome.
MOST_DRAWN = 200_000
# With more coefficients than this, a small table's folds are not repeated.
MOST_REPEATED, FOLDS_A_ROUND = 10_000, 4
# A score has one value a fold, so its errors need more of them.
FOLDS_FOR_A_SCORE = 5


@dataclass(frozen=True)
class Course:
    design: Design
    problem: Problem
    folds: list[Fold]
    n_reined: int = 0
    """How many values of the target were held in."""

    @classmethod
    def of(cls, design: Design, problem: Problem, cv: Any, seed: int, is_by_score: bool) -> Self:
        cv = FOLDS_FOR_A_SCORE if cv is None and is_by_score else cv
        is_ours, is_classes = (
            cv is None or isinstance(cv, Integral),
            design.target.classes is not None,
        )
        if is_ours and problem.clusters is None and (copies := copied_rows(design)):
            # Trees would learn a row by heart from its copy in the training rows.
            design = replace(design, source=replace(design.sample, groups=copies[0]))
            problem = problem.clustered(copies[0])
        count = affordable_rows(len(problem.bins.kinds), MOST_ROWS)
        rows = problem.enough(problem.rows, count, np.random.default_rng(seed))
        if (
            isinstance(cv, Integral)
            and design.sample.groups is not None
            and design.sample.time is None
        ):
            folds = make_folds(cv, design.sample, is_classes, seed, may_lower=True)
        else:
            folds = folds_for_trees(cv, design.sample, is_classes, seed)
        if cv is None and len(design.terms) * problem.family.n_equations > MOST_REPEATED:
            folds = folds[:FOLDS_A_ROUND]
        if design.sample.time is not None or look_forward(folds):
            # The heats run on the first folds, which should have the most rows to learn from.
            folds = folds[::-1]
        folds = folds_within(folds, rows, problem.n_rows)
        if len(rows) < problem.n_rows:
            design, problem = replace(design, source=design.sample.view(rows)), problem.take(rows)
        own = cls(design, problem, _usable(folds, design, problem.block.y, is_by_score))
        return own if is_by_score else own._with_target_reined()

    def _with_target_reined(self) -> Self:
        """In least squares, one mistyped value can outweigh all that the columns explain."""
        design, problem, y = self.design, self.problem, self.problem.block.y
        if not problem.family.is_least_squares or (own := reined_in(y)) is y:
            return self
        source = replace(design.sample, y=as_column(own, design.target.name))
        problem = replace(problem, block=replace(problem.block, y=own))
        return type(self)(
            replace(design, source=source), problem, self.folds, int((own != y).sum())
        )


def affordable_rows(n_columns: int, most: int) -> int:
    return int(np.clip(CELLS // n_columns, LEAST_ROWS, most))


def _usable(folds: list[Fold], design: Design, y: Array, is_by_score: bool) -> list[Fold]:
    if design.target.classes is not None:
        # No model can be blamed for a class that it never saw.
        folds = [(train, test[np.isin(y[test], y[train])]) for train, test in folds]
    sample = design.sample
    folds = [
        (a, b) for a, b in folds if len(a) > 1 and len(b) and not has_one_value(sample.view(a))
    ]
    # Most scores have no value on rows that are all alike.
    folds = [(a, b) for a, b in folds if not (is_by_score and has_one_value(sample.view(b)))]
    if not folds:
        raise ValueError(
            f"{sample.n_rows} samples are too few to cross-validate on, or the target varies in "
            "too few of them. Give more, or use stepwise."
        )
    return folds
