"""Find the columns that are not features, and those that seem to give the target away."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shortlist.data.rows import as_sample
from shortlist.data.table import NUMBER, OTHER, as_table
from shortlist.data.target import target_task
from shortlist.files.cells import is_text
from shortlist.files.spellings import DATE

ROWS_SAMPLED = 2000
LEAK_FROM = 0.97
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|key|no|nr|row|uid|pid)$|^id[\W_]|^unnamed|^__index_level_)|[a-z](Id|ID)$"
)


def first_rows(data: Any) -> Any:
    return data.slice(0, ROWS_SAMPLED) if isinstance(data, pa.Table) else data.head(ROWS_SAMPLED)


def non_features(data: Any, names: list[str], unnamed: frozenset[str]) -> dict[str, str]:
    """Constants, row counters, numeric identifiers and dates, each with the reason.

    The first rows raise the suspicion, and only a suspect is read in full.
    """
    head, reasons = first_rows(data).select(names), {}
    for name, kind, column in zip(names, as_table(head).kinds, head.columns, strict=True):
        if kind == OTHER:
            reasons[name] = (
                "a date or time" if pa.types.is_temporal(column.type) else "not numbers or text"
            )
            continue
        distinct = pc.unique(column)
        if len(distinct) == 1:
            if all(
                pc.unique(part).to_pylist() == distinct.to_pylist() for part in _parts(data, name)
            ):
                reasons[name] = "a constant" if distinct[0].is_valid else "empty"
        elif is_text(column.type):
            is_date = pc.match_substring_regex(distinct.drop_null(), DATE)
            if pc.mean(is_date).as_py() >= 0.8:
                reasons[name] = "a date"
        elif kind == NUMBER and len(distinct) == len(column) >= 10 and not column.null_count:
            values = column.to_numpy().astype(np.float64)
            if (values != np.round(values)).any():
                continue
            if (values[0] in (0, 1) or len(values) > 200) and _counts_up(data, name, values[0]):
                reasons[name] = "a row counter"
            elif name in unnamed or ID_NAME.search(name):
                reasons[name] = "an identifier"
    return reasons


def likely_leaks(data: Any, names: list[str], target: str) -> list[str]:
    """Columns in whose order each row's target is nearly always its neighbour's."""
    rng = np.random.default_rng(0)
    rows = first_rows(data)
    if isinstance(data, pa.Table):
        # Spread over the table, and shuffled so that rows sorted by the target prove nothing.
        rows = data.select([*names, target]) if len(data) <= 50 * ROWS_SAMPLED else _slices(data)
    rows = rows.select([*names, target]).take(rng.permutation(len(rows))[:ROWS_SAMPLED])
    sample = as_sample(rows, target).complete(np.empty(0, dtype=np.intp))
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
    if sample.y.kinds[0] != NUMBER or target_task(sample.y) == "classification":
        shares = np.bincount(codes) / len(codes)
        errors = (np.diff(codes[order], axis=0) != 0).sum(axis=0) - ((shares > 0).sum() - 1)
        expected = len(codes) * (1 - shares @ shares)
    else:
        y = sample.y.numbers(np.arange(1))[:, 0].astype(np.float64)
        with np.errstate(invalid="ignore"):
            errors, expected = (np.diff(y[order], axis=0) ** 2).sum(axis=0), 2 * len(y) * y.var()
    return [
        name
        for name, error in zip(names, errors, strict=True)
        if error < (1 - LEAK_FROM) * expected
    ]


def _counts_up(data: Any, name: str, start: float) -> bool:
    for part in _parts(data, name):
        if (part.to_numpy(zero_copy_only=False) != start + np.arange(len(part))).any():
            return False
        start += len(part)
    return True


def _slices(table: Any) -> Any:
    return pa.concat_tables(
        table.slice(start, 40) for start in range(0, len(table), len(table) // 50)
    )


def _parts(data: Any, name: str) -> Iterator[Any]:
    batches = (
        data.select([name]).to_batches() if isinstance(data, pa.Table) else data.to_batches([name])
    )
    return (batch[0] for batch in batches if len(batch))
