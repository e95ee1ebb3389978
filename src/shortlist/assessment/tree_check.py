"""Ask trees what the selection and its linear tests may have missed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from shortlist._types import Array, Fold
from shortlist.assessment.by_trees import OnTrees
from shortlist.assessment.curves import held_out_p_values
from shortlist.assessment.study import Refit, Study
from shortlist.learners.estimators import is_trees
from shortlist.learners.tracing import origins, steps_of
from shortlist.report.findings import CONFIRMED_BELOW
from shortlist.resampling.members import declares_itself, may_pick_curves
from shortlist.resampling.rankings import support_and_ranks

# Of a test's level, held-out loss gets this share and the linear test the rest.
CURVES_SHARE, N_HALVES = 0.2, 9


def tree_scores(
    study: Study, fitted: Any, folds: Sequence[Fold], to_beat: Sequence[float]
) -> dict[str, list[float]]:
    """Of the last two folds alone, if trees lose both.

    There are none where the scorer needs more of a model than its predictions, or refuses them.
    """
    if not (trees := _trees(study, fitted)):
        return {}

    def scores(own: Sequence[Fold]) -> list[float]:
        fits = zip(trees.gated_fits(own, study.seed), own, strict=True)
        with suppress(AttributeError, IndexError, TypeError, ValueError):
            return [trees.score_of(study.plain_scorer, fit, test) for fit, (_, test) in fits]
        return []

    if not (last := scores(folds[-2:])):
        return {}
    return {"trees": last if np.less(last, to_beat[-2:]).all() else scores(folds[:-2]) + last}


def missed_by(study: Study, fitted: Any) -> list[str] | None:
    """What trees need beside the selection's columns; None if those are not columns of X."""
    try:
        support = support_and_ranks(fitted, study.sample.table.n_columns)[0]
    except ValueError:
        return None
    trees = _trees(study, fitted)
    assert trees is not None
    sample = replace(study.for_splitting, groups=study.groups, time=study.time)
    return trees.needed_beside(np.flatnonzero(support), sample, study.seed)


def with_curves_tested(
    study: Study, selected: list[str], p_values: dict[str, float], refits: list[Refit]
) -> tuple[dict[str, float], list[str]]:
    """Every p-value, and the picks that only held-out loss confirms.

    To leave a test out can only raise a p-value, so those that could change nothing are skipped.
    """
    sees_curves = may_pick_curves(study.template) or is_trees(study.plain_scorer.estimator)
    if not (sees_curves and (trees := _trees(study))):
        return p_values, []
    p_values = {name: min(p / (1 - CURVES_SHARE), 1.0) for name, p in p_values.items()}
    position, refits = (
        {name: i for i, name in enumerate(trees.design.terms.names)},
        refits[:N_HALVES],
    )
    tested = [
        name
        for name in selected
        if name in position
        and name not in study.forced
        and p_values[name] >= CONFIRMED_BELOW
        and 2 * sum(name in refit.chosen for refit in refits) > len(refits)
    ]
    if not tested:
        return p_values, []
    halves = [
        (study.half(number), [position[name] for name in refit.chosen if name in position])
        for number, refit in enumerate(refits)
    ]
    terms = [position[name] for name in tested]
    own = (
        held_out_p_values(trees.problem, terms, halves, study.groupings, study.seed) / CURVES_SHARE
    )
    p_values |= {n: min(p_values[n], p) for n, p in zip(tested, own.tolist(), strict=True)}
    return p_values, [name for name in tested if p_values[name] < CONFIRMED_BELOW]


def _trees(study: Study, fitted: Any = None) -> OnTrees | None:
    trees = study.trees and study.trees.clustered(next(iter(study.groupings), None))
    return trees and trees.without(_set_aside(fitted, study.sample.table.n_columns))


def _set_aside(fitted: Any, n_columns: int) -> Array:
    """The columns that a pipeline drops or excludes on purpose, as it might a leak."""
    steps, is_aside = steps_of(fitted), np.zeros(n_columns, dtype=bool)
    last = max((i for i, step in enumerate(steps) if hasattr(step, "get_support")), default=-1)
    # Past a step whose columns cannot be traced, nothing more is known.
    with suppress(ValueError):
        for place, step in enumerate(steps[: last + 1]):
            given = passed = origins(steps[:place], n_columns, step)
            if declares_itself(step):
                passed = given[step.candidate_columns()]
            elif not hasattr(step, "get_support"):
                passed = origins(steps[: place + 1], n_columns, steps[place + 1])
            is_aside[np.setdiff1d(given, passed)] = True
    return np.flatnonzero(is_aside)
