"""Read which columns a fitted selector kept, and how it ranks them, whatever its kind."""

from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.learners.importances import squared_importances
from shortlist.learners.tracing import origins, steps_of


def support_and_ranks(selector: Any, n_columns: int) -> tuple[Array, Array]:
    """The mask and the ranks of the input columns. 1 is best, and ties share their mean."""
    steps, standing = steps_of(selector), np.zeros(n_columns)
    for stage, step in enumerate(steps):
        if hasattr(step, "get_support"):
            sources, mask = origins(steps[:stage], n_columns, step), step.get_support()
            # Each stage's columns outrank all that earlier stages dropped.
            own = _ranks(_demerits(step, mask), mask) / (len(mask) + 1) - stage - 1
            np.minimum.at(standing, sources, own)
            support = np.bincount(sources[mask], minlength=n_columns) > 0
    return support, _ranks(standing, support)


def _demerits(selector: Any, mask: Array) -> Array:
    """Lower is better."""
    if hasattr(selector, "ranking_"):
        return np.asarray(selector.ranking_, dtype=float)
    merits = getattr(selector, "scores_", getattr(selector, "variances_", None))
    if merits is None and hasattr(selector, "estimator_"):
        getter = getattr(selector, "importance_getter", "auto")
        merits = squared_importances(selector.estimator_, getter)
    if merits is None or np.shape(merits) != mask.shape:
        return np.zeros(len(mask))
    return np.where(np.isnan(merits), np.inf, -np.asarray(merits, dtype=float))


def _ranks(demerits: Array, is_kept: Array) -> Array:
    """Kept columns come first, whatever their demerits."""
    ranks = np.empty(len(demerits))
    for part, before in [(is_kept, 0), (~is_kept, is_kept.sum())]:
        values = demerits[part]
        ordered = np.sort(values)
        first, last = ordered.searchsorted(values) + 1, ordered.searchsorted(values, "right")
        ranks[part] = before + (first + last) / 2
    return ranks
