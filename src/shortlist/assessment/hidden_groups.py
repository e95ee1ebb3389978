"""Find rows that are not independent although nobody said so.

Each design here has the user's own columns as its table, and not a formula's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.copies import copied_rows, number_columns
from shortlist.data.design import Design
from shortlist.display.summary import counted, in_words

LEAST_GROUPS, LEAST_SETS, LARGEST_SET = 20, 4, 0.2
ROWS_GLANCED_AT, COLUMNS_GLANCED_AT = 2000, 500
# Columns that rise together, such as age and year of birth, are one column twice.
SAME_COLUMN_FROM = 0.9


@dataclass(frozen=True)
class HiddenGroups:
    codes: Array
    reason: str


def hidden_groups(design: Design) -> HiddenGroups | None:
    """Groups that share the values of several columns, as after a join; or else copied rows."""
    sample = design.sample
    if sample.table.is_sparse or sample.n_rows < 2 * LEAST_GROUPS:
        return None
    columns = number_columns(design)
    glanced = columns[:COLUMNS_GLANCED_AT]
    glance = np.sort(sample.table.view(slice(0, ROWS_GLANCED_AT)).numbers(glanced), axis=0)
    distinct = (glance[1:] > glance[:-1]).sum(axis=0) + 1
    return _shared_values(design, glanced, distinct) or _copies(design)


def _shared_values(design: Design, columns: Array, distinct: Array) -> HiddenGroups | None:
    table, n_glanced = design.sample.table, min(design.sample.n_rows, ROWS_GLANCED_AT)
    sizes, counts = np.unique(distinct[distinct < n_glanced], return_counts=True)
    for size in sizes[(counts > 1) & (sizes > 2)].tolist():
        by_partition: dict[bytes, list[int]] = {}
        for column in columns[distinct == size].tolist():
            values = table.numbers(np.array([column]))[:, 0]
            codes = pd.factorize(values, use_na_sentinel=False)[0]
            if LEAST_GROUPS <= codes.max() + 1 <= len(codes) / 2:
                by_partition.setdefault(codes.tobytes(), []).append(column)
        for key, alike in by_partition.items():
            codes = np.frombuffer(key, dtype=np.intp)
            if _count_unrelated(design, codes, np.array(alike), alike[0]):
                names = in_words([table.names[column] for column in alike], 4)
                return HiddenGroups(
                    codes, f"{codes.max() + 1:,} groups of rows share their {names}"
                )
    return None


def sets_of_one_value(design: Design, term: int) -> tuple[Array, int] | None:
    """If a number may describe a group and not a row: its sets, and how many columns share them."""
    table, sources = design.sample.table, design.terms.sources[term]
    if (
        table.is_sparse
        or len(sources) != 1
        or sources.item() not in (numbers := number_columns(design))
    ):
        return None
    codes, values = pd.factorize(table.numbers(sources)[:, 0], use_na_sentinel=False)
    if not LEAST_SETS <= len(values) <= len(codes) / 2:
        return None
    columns, glance = numbers[:COLUMNS_GLANCED_AT], slice(0, ROWS_GLANCED_AT)
    by_set = _by_set(design, codes, columns)
    is_shared = np.isclose(
        table.view(glance).numbers(columns), by_set[codes[glance]], 0, 0, equal_nan=True
    ).all(axis=0)
    n_others = _count_unrelated(design, codes, columns[is_shared], sources.item())
    return (codes, n_others + 1) if n_others or _is_looked_up(codes, values) else None


def _count_unrelated(design: Design, codes: Array, columns: Array, own: int) -> int:
    """Of columns that are constant in each set, those that rank the sets unlike `own`."""
    shared = pd.DataFrame(_by_set(design, codes, np.append(own, columns))).rank()
    shared = shared.loc[:, shared.nunique(dropna=False) > len(shared) / 2]
    return int((shared.corrwith(shared[0]).abs() < SAME_COLUMN_FROM).sum())


def _by_set(design: Design, codes: Array, columns: Array) -> Array:
    firsts = np.unique(codes, return_index=True)[1]
    return design.sample.table.view(firsts).numbers(columns)


def _is_looked_up(codes: Array, values: Array) -> bool:
    """Ages, ratings and rounded measures repeat too, but they take most of the values between."""
    gaps = np.diff(np.sort(values[~np.isnan(values)]))
    return bool(
        len(values) >= LEAST_GROUPS
        and np.bincount(codes).max() <= LARGEST_SET * len(codes)
        and np.median(gaps) > 2.5 * gaps.min()
    )


def _copies(design: Design) -> HiddenGroups | None:
    if not (found := copied_rows(design)):
        return None
    return HiddenGroups(found[0], f"{counted(found[1], 'row')} are copies of others")
