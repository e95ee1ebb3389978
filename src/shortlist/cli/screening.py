"""Find the columns that are not features."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shortlist.data.table import NUMBER, OTHER, as_table
from shortlist.files.cells import is_text
from shortlist.files.spellings import DATE

ROWS_SAMPLED = 2000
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
            if is_date(distinct):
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


def is_date(values: Any) -> bool:
    if not is_text(values.type):
        return bool(pa.types.is_temporal(values.type))
    return (pc.mean(pc.match_substring_regex(values.drop_null(), DATE)).as_py() or 0) >= 0.8


def _counts_up(data: Any, name: str, start: float) -> bool:
    for part in _parts(data, name):
        if (part.to_numpy(zero_copy_only=False) != start + np.arange(len(part))).any():
            return False
        start += len(part)
    return True


def _parts(data: Any, name: str) -> Iterator[Any]:
    batches = (
        data.select([name]).to_batches() if isinstance(data, pa.Table) else data.to_batches([name])
    )
    return (batch[0] for batch in batches if len(batch))
