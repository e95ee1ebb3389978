"""What the order of time means for a selection."""

import numpy as np
from scipy import special
from scipy.ndimage import binary_dilation

from shortlist._types import Array, Subset
from shortlist.assessment.honest import Picks
from shortlist.data.design import Design
from shortlist.families import Family
from shortlist.measures.series import (
    is_sorted,
    lag_correlation,
    means_by,
    memory,
    spectrum,
    unevenness,
)
from shortlist.models.scores import Units
from shortlist.resampling.time import time_blocks

LEAST_BLOCKS, MOST_BLOCKS, MEMORIES_A_BLOCK = 24, 200, 4
# A series wanders if the means of its neighbouring blocks are this alike, of the fewest blocks.
WANDERS_FROM = 0.45
# Or if it is worth fewer independent moments than this.
LEAST_SIZE = 18
# Each wandering column in a model can make its residuals look more settled than they are.
SETTLED_SIZE, SETTLED_SIZE_A_COLUMN = 30, 8
FOLLOWS_BELOW = 0.001
LEAST_MOMENTS_FOR_BLOCKS, LEAST_MOMENTS_FOR_A_SEASON = 10, 36
PEAK_WIDTH, PURE_SEASON = 2, 0.02
FOLLOWS_ROWS_FROM, LEAST_ROWS_TO_FOLLOW = 0.5, 50
LATER_SHARE = 1 / 3
COLUMNS_LOOKED_AT = 20
STRETCHES, DRIFTS_BELOW = 12, 0.01


def blocks_for(residuals: Array, time: Array) -> Array | None:
    """As many as leave each several times longer than the residuals remember."""
    if len(series := means_by(time, residuals)) < LEAST_MOMENTS_FOR_BLOCKS:
        return None
    count = np.clip(len(series) / memory(series) / MEMORIES_A_BLOCK, LEAST_BLOCKS, MOST_BLOCKS)
    return time_blocks(time, int(count))


def wandering(picks: Picks, time: Array, has_blocks: bool) -> list[int]:
    """The terms that drift as a random walk does, with nothing to show that the target follows.

    It follows where the two move together among the rows of each moment; or where the residuals
    settle, and the two also move together from block to block. With too few moments for blocks,
    any term may be drifting.
    """
    drifting = [t for t in picks.everything if not has_blocks or _drifts(picks.columns(t), time)]
    if not drifting:
        return []
    p_values = _within_moments_p_values(picks, time)[drifting]
    series = means_by(time, picks.residuals())
    if len(series) / memory(series) >= SETTLED_SIZE + SETTLED_SIZE_A_COLUMN * len(drifting):
        p_values = np.minimum(p_values, _steps_p_values(picks, drifting, time))
    return [t for t, p in zip(drifting, p_values, strict=True) if not p < FOLLOWS_BELOW]


def seasonal(picks: Picks, time: Array) -> list[int]:
    """The numbers that share sharp cycles with the target, and show no link apart from those."""
    found = [
        term
        for term in picks.everything
        if picks.design.encoding.category(term) is None and _shares_only_a_season(picks, term, time)
    ]
    within = _within_moments_p_values(picks, time) if found else np.ones(0)
    return [term for term in found if not within[term] < FOLLOWS_BELOW]


def _shares_only_a_season(picks: Picks, term: int, time: Array) -> bool:
    effect = picks.effect(term)
    x, y = (
        means_by(time, v) for v in (effect, effect * picks.curvatures().mean() - picks.residuals())
    )
    if len(x) < LEAST_MOMENTS_FOR_A_SEASON:
        return False
    (power, own, is_peak), (_, its, is_its_peak) = spectrum(x), spectrum(y)
    rest = ~binary_dilation(is_peak, iterations=PEAK_WIDTH)
    # A column that is nothing but its cycles, such as the hour, is the season itself.
    if not (is_peak & is_its_peak).any() or power[rest].sum() < PURE_SEASON * power.sum():
        return False
    links = (own * its.conj()).real[rest]
    # The taper makes neighbouring frequencies alike, which doubles the variance.
    return bool(special.ndtr(-links.sum() / np.sqrt(2 * links @ links + 1e-300)) > FOLLOWS_BELOW)


def _drifts(columns: Array, time: Array) -> bool:
    """Block means see through noise on top of a walk, and the memory sees a walk that returns."""
    blocks = time_blocks(time, LEAST_BLOCKS)
    return any(
        lag_correlation(means_by(blocks, column)) > WANDERS_FROM
        or memory(series := means_by(time, column)) > max(len(series) / LEAST_SIZE, 3)
        for column in columns.T[:COLUMNS_LOOKED_AT]
    )


def _within_moments_p_values(picks: Picks, time: Array) -> Array:
    """The same things may be measured at every moment, so only one moment's rows count."""
    return _within_p_values(picks, time, len(time) / len(np.unique(time)) - 1)


def _within_p_values(picks: Picks, time: Array, n_free: float) -> Array:
    """Of each term's effect where each moment has an intercept, which takes up any shared drift."""
    moments, curvatures = Units(time, len(time)), picks.curvatures() + 1e-100
    if (df := n_free - len(picks.everything)) < 1:
        return np.ones(len(picks.everything))
    effects = [picks.effect(term) for term in picks.everything]
    columns = np.column_stack([*effects, sum(effects) - picks.residuals() / curvatures])
    means = moments.sums(columns * curvatures[:, None]) / moments.sums(curvatures)[:, None]
    within = (columns - means[moments.codes]) * np.sqrt(curvatures)[:, None]
    # What is left of a column that is constant in each moment is only rounding.
    varies = (within**2).sum(axis=0) > 1e-12 * (curvatures @ columns**2)
    X, y = (within * varies)[:, :-1], within[:, -1]
    inverse = np.linalg.pinv(X)
    errors = y - X @ (inverse @ y)
    variances = inverse**2 @ errors**2 * len(time) / df
    return np.asarray(2 * special.stdtr(df, -(inverse @ y) / np.sqrt(variances + 1e-300)))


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


def lays_out_rows(values: Array) -> bool:
    """Whether the table is sorted by these, or each of them fills a run of rows."""
    comes_in_runs = np.count_nonzero(np.diff(values)) < 2 * len(np.unique(values)) < len(values)
    return bool(comes_in_runs) or is_sorted(values)


def _drifts_along_rows(values: Array) -> bool:
    return (
        len(values) >= LEAST_ROWS_TO_FOLLOW
        and unevenness(values, STRETCHES) <= DRIFTS_BELOW
        and not lays_out_rows(values)
    )


def only_drifting(picks: Picks) -> list[int]:
    """The numbers that drift along the rows, and show no link among rows that lie close."""
    found = [
        term
        for term in picks.everything
        if picks.design.encoding.category(term) is None and _drifts_along_rows(picks.effect(term))
    ]
    if not found:
        return []
    n_rows = picks.design.sample.n_rows
    stretches = np.arange(n_rows) * STRETCHES // n_rows
    within = _within_p_values(picks, stretches, n_rows - STRETCHES)
    unlinked = [term for term in found if not within[term] < FOLLOWS_BELOW]
    # A real effect can cancel the target's drift, so the other picks' effects are taken out.
    rest = sum(map(picks.effect, unlinked)) * picks.curvatures() - picks.residuals()
    return unlinked if unevenness(rest, STRETCHES) <= DRIFTS_BELOW else []


def in_later_rows(
    design: Design, family: Family, terms: Subset, time: Array, blocks: Array | None
) -> list[str]:
    """For each term, whether its effect in the earlier rows "holds", "fades" or "reverses"."""
    moments = np.unique(time)
    is_later = time >= moments[int(len(moments) * (1 - LATER_SHARE))]
    earlier, later = (
        Picks.of(design, family, terms, np.flatnonzero(r)) for r in (~is_later, is_later)
    )
    if earlier is None or later is None:
        return ["untested"] * len(terms)
    groups, words = design.sample.groups, []
    groupings = [] if groups is None else [groups[is_later]]
    if blocks is not None:
        count = max(LEAST_BLOCKS // 2, int((blocks.max() + 1) * LATER_SHARE))
        # A few moments cannot be units, and `wandering` has already doubted what needs them.
        if (own := time_blocks(time[is_later], count)).max() + 1 >= LEAST_MOMENTS_FOR_BLOCKS:
            groupings.append(own)
    p_values = later.p_values(groupings or [None])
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
