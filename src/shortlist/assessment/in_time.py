"""What the order of time means for a selection."""

import numpy as np
from scipy import special

from shortlist._types import Array, Subset
from shortlist.assessment.honest import Picks
from shortlist.data.design import Design
from shortlist.measures.series import is_sorted, lag_correlation, means_by, memory
from shortlist.resampling.time import time_blocks

LEAST_BLOCKS, MOST_BLOCKS, MEMORIES_A_BLOCK = 24, 200, 4
# A series wanders if the means of its neighbouring blocks are this alike, of the fewest blocks.
WANDERS_FROM = 0.45
# Or if it is worth fewer independent moments than this.
LEAST_SIZE = 18
# Each wandering column in a model can make its residuals look more settled than they are.
SETTLED_SIZE, SETTLED_SIZE_A_COLUMN = 30, 8
STEPS_AGREE_BELOW = 0.001
FOLLOWS_ROWS_FROM, LEAST_ROWS_TO_FOLLOW = 0.5, 50
LATER_SHARE = 1 / 3
COLUMNS_LOOKED_AT = 20


def block_count(residuals: Array, time: Array) -> int:
    """As many blocks as leave each several times longer than the residuals remember."""
    series = means_by(time, residuals)
    return int(np.clip(len(series) / memory(series) / MEMORIES_A_BLOCK, LEAST_BLOCKS, MOST_BLOCKS))


def wandering(picks: Picks, time: Array) -> list[int]:
    """The terms that drift as a random walk does, with nothing to show that the target follows.

    It follows where the residuals settle, and the two also move together from block to block.
    """
    drifting = [t for t in picks.everything if _drifts(picks.columns(t), time)]
    series = means_by(time, picks.residuals())
    settled_size = SETTLED_SIZE + SETTLED_SIZE_A_COLUMN * len(drifting)
    if not drifting or len(series) / memory(series) < settled_size:
        return drifting
    is_followed = _steps_p_values(picks, drifting, time) < STEPS_AGREE_BELOW
    return [term for term, follows in zip(drifting, is_followed, strict=True) if not follows]


def _drifts(columns: Array, time: Array) -> bool:
    """Block means see through noise on top of a walk, and the memory sees a walk that returns."""
    blocks = time_blocks(time, LEAST_BLOCKS)
    return any(
        lag_correlation(means_by(blocks, column)) > WANDERS_FROM
        or memory(series := means_by(time, column)) > max(len(series) / LEAST_SIZE, 3)
        for column in columns.T[:COLUMNS_LOOKED_AT]
    )


def _steps_p_values(picks: Picks, terms: list[int], time: Array) -> Array:
    """Of regressing the target's steps from block to block on those of the terms' effects.

    Unrelated walks look related, but their steps do not.
    """
    blocks = time_blocks(time, 2 * LEAST_BLOCKS)
    effects = np.column_stack([means_by(blocks, picks.effect(term)) for term in terms])
    curvatures = means_by(blocks, picks.curvatures())
    target = effects.sum(axis=1) - means_by(blocks, picks.residuals()) / (curvatures + 1e-100)
    # A step between blocks that say little counts little.
    roots = np.sqrt(curvatures[1:] * curvatures[:-1] / (curvatures[1:] + curvatures[:-1] + 1e-100))
    X = np.column_stack([np.diff(effects, axis=0), np.ones(len(roots))]) * roots[:, None]
    y, inverse, df = np.diff(target) * roots, np.linalg.pinv(X), len(X) - X.shape[1]
    if df < LEAST_BLOCKS / 3:
        return np.ones(len(terms))
    errors = (y - X @ (inverse @ y)) / np.maximum(1 - np.vecdot(X, inverse.T), 0.05)
    variances = np.maximum(
        inverse**2 @ errors**2, (inverse**2).sum(axis=1) * (errors @ errors) / len(X)
    )
    return 2 * special.stdtr(df, -(inverse @ y) / np.sqrt(variances + 1e-300))[:-1]


def may_follow_rows(y: Array) -> bool:
    """A quick look at the target, before any model. A table that is sorted by it does not."""
    return (
        len(y) >= LEAST_ROWS_TO_FOLLOW
        and lag_correlation(y) > FOLLOWS_ROWS_FROM
        and not is_sorted(y)
    )


def follows_rows(picks: Picks) -> bool:
    """Whether each row's residual, and its own part of some pick, is much like the last row's."""
    residuals = picks.residuals()
    return (
        lag_correlation(residuals) > FOLLOWS_ROWS_FROM
        and any(
            lag_correlation(picks.residuals(term) - residuals) > FOLLOWS_ROWS_FROM
            # Rows that are sorted by a column have that column's curve in their residuals.
            and not all(map(is_sorted, picks.columns(term).T[:COLUMNS_LOOKED_AT]))
            for term in picks.everything
        )
    )


def in_later_rows(
    design: Design, family: str, terms: Subset, time: Array, n_blocks: int
) -> list[str]:
    """For each term, whether its effect in the earlier rows "holds", "fades" or "reverses"."""
    moments = np.unique(time)
    is_later = time >= moments[int(len(moments) * (1 - LATER_SHARE))]
    earlier, later = (
        Picks.of(design, family, terms, np.flatnonzero(r)) for r in (~is_later, is_later)
    )
    if earlier is None or later is None:
        return ["untested"] * len(terms)
    blocks = time_blocks(time[is_later], max(LEAST_BLOCKS // 2, int(n_blocks * LATER_SHARE)))
    groups, words = design.sample.groups, []
    p_values = later.p_values([blocks, *([] if groups is None else [groups[is_later]])])
    for term, p_value in enumerate(p_values.tolist()):
        X = later.columns(term)
        then, now = ((X - X.mean(axis=0)) @ each.slopes(term) for each in (earlier, later))
        if np.isnan(p_value) or not (then.any() and now.any()):
            words.append("untested")
        else:
            words.append(
                "fades" if p_value >= 0.05 else "holds" if np.vdot(then, now) > 0 else "reverses"
            )
    return words
