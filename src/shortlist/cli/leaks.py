"""Find the columns that seem to give the target away."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shortlist._types import Array
from shortlist.cli.screening import ROWS_SAMPLED, first_rows
from shortlist.data.roles import MOST_CODES
from shortlist.data.rows import as_sample
from shortlist.data.table import NUMBER
from shortlist.data.target import target_task

LEAK_FROM = 0.97
IN_STEP_FROM = 0.9


def likely_leaks(
    data: Any, names: list[str], target: str, categorical: Collection[str] = ()
) -> list[str]:
    """Columns in whose order each row's target is nearly always its neighbour's.

    Any clock does that for a target that changes slowly. So a number column must also move in
    step with the target, or be a set of codes.
    """
    rng = np.random.default_rng(0)
    rows = first_rows(data)
    if isinstance(data, pa.Table):
        rows = data if len(data) <= 50 * ROWS_SAMPLED else _slices(data)
    rows = rows.select([*names, target])
    rows = rows.filter(pc.invert(rows[target].is_null(nan_is_null=True)))
    # Shuffled, so that rows sorted by the target prove nothing.
    positions = rng.permutation(len(rows))[:ROWS_SAMPLED]
    sample = as_sample(rows.take(positions).to_pandas(ignore_metadata=True), target)
    codes = sample.y.factor(0)[0]
    if sample.n_rows < 30 or len(np.unique(codes)) < 2:
        return []
    is_numeric = sample.table.kinds == NUMBER
    keys = np.empty((sample.n_rows, len(names)))
    keys[:, is_numeric] = sample.table.numbers(np.flatnonzero(is_numeric))
    for column in np.flatnonzero(~is_numeric).tolist():
        # Levels are numbered at random, since their first appearance follows the rows.
        own, levels = sample.table.factor(column)
        keys[:, column] = rng.permutation(len(levels) + 1)[own]
    order = keys.argsort(axis=0, kind="stable")
    y: Array = codes
    has_classes = sample.y.kinds[0] != NUMBER or target_task(sample.y) == "classification"
    if has_classes:
        changes, expected = np.diff(y[order], axis=0) != 0, len(y) * _impurity(y)
        unavoidable = len(np.unique(y)) - 1
    else:
        y, unavoidable = sample.y.numbers(np.arange(1))[:, 0].astype(np.float64), 0
        with np.errstate(invalid="ignore"):
            changes, expected = np.diff(y[order], axis=0) ** 2, 2 * len(y) * y.var()
    is_between = _between_levels(np.take_along_axis(keys, order, axis=0))
    errors = np.minimum(changes.sum(axis=0) - unavoidable, changes.sum(axis=0, where=~is_between))
    return [
        names[j]
        for j in np.flatnonzero(errors < (1 - LEAK_FROM) * expected)
        if not is_numeric[j]
        or names[j] in categorical
        or (_separates if has_classes else _is_monotone)(keys[:, j], y)
        or _are_codes(keys[:, j], positions)
    ]


def _between_levels(ordered: Array) -> Array:
    """The steps from one repeated level to the next, in columns of few levels.

    The target is free to change there.
    """
    is_step, n = ordered[1:] != ordered[:-1], len(ordered)
    is_tie = np.pad(~is_step, ((1, 1), (0, 0)))
    has_few = is_step.sum(axis=0) < max(n / 30, min(MOST_CODES, n / 10))
    return is_step & is_tie[:-2] & is_tie[2:] & has_few


def _impurity(classes: Array) -> float:
    shares = np.bincount(classes) / len(classes)
    return float(1 - shares @ shares)


def _is_monotone(x: Array, y: Array) -> bool:
    pair = pd.DataFrame({"x": x, "y": y})
    return any(abs(pair.corr(way).iloc[0, 1]) > IN_STEP_FROM for way in ("pearson", "spearman"))


def _separates(x: Array, classes: Array) -> bool:
    """Whether each class has one stretch of the column to itself."""
    in_order = classes[x.argsort(kind="stable")]
    middles = pd.Series(np.arange(len(x))).groupby(in_order).transform("median").to_numpy()
    ideal = in_order[np.lexsort((in_order, middles))]
    return bool((in_order != ideal).mean() < (1 - IN_STEP_FROM) * _impurity(classes))


def _are_codes(x: Array, positions: Array) -> bool:
    """Few values, or much repeated ones that do not simply follow the rows."""
    counts = np.unique(x, return_counts=True)[1]
    is_repeated = 5 * len(counts) <= len(x) or 10 * counts.max() > len(x)
    return bool(is_repeated and (len(counts) <= MOST_CODES or not _is_monotone(x, positions)))


def _slices(table: Any) -> Any:
    """Rows from all over the table."""
    return pa.concat_tables(
        table.slice(start, 40) for start in range(0, len(table), len(table) // 50)
    )
