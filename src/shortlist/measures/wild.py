"""Cells so far out that they, and not the other rows, would set a column's spread."""

from collections.abc import Iterator

import numpy as np

from shortlist._types import Array

MOST_SHARE, GAP, LEAST_INFLATION = 0.05, 10, 3
# No column with wild cells has a mean absolute deviation above this share of its spread.
SCREEN = 0.7
REINED_FROM = 1.5


def reined_in(values: Array) -> Array:
    """Held to three times the reach of all but the outer hundredths, if those set the spread."""
    ordered, outer = np.sort(values), max(len(values) // 100, 1)
    median, inner = ordered[len(values) // 2], ordered[outer:-outer]
    if len(values) * MOST_SHARE < outer or not (reach := np.abs(inner - median).max()):
        return values
    own = np.clip(values, median - 3 * reach, median + 3 * reach)
    return own if REINED_FROM * own.std() < values.std() else values


def tamed(columns: Array) -> Array:
    """Columns by rows, with wild cells at the median. The same array if there are none."""
    result = columns
    for position, values in tamed_columns(columns):
        result = columns.copy() if result is columns else result
        result[position] = values
    return result


def tamed_columns(columns: Array) -> Iterator[tuple[int, Array]]:
    """Each column that has wild cells, by position, with them at its median.

    They are up to 5% of it, lie ten times as far from the median as any other cell, and make its
    spread at least three times as large.
    """
    n = columns.shape[1]
    most, step = int(n * MOST_SHARE), max(1, 2**16 // n)
    for start in range(0, len(columns) if most else 0, step):
        part = np.asarray(columns[start : start + step], dtype=np.float64, order="C")
        away = np.abs(part - part.mean(axis=1, keepdims=True))
        is_suspect = away.sum(axis=1) ** 2 < SCREEN**2 * n * np.vecdot(away, away)
        for i in np.flatnonzero(is_suspect).tolist():
            distances = np.abs(part[i] - (median := np.median(part[i])))
            far = np.sort(np.partition(distances, n - most - 1)[n - most - 1 :])
            if len(gaps := np.flatnonzero((far[1:] > GAP * far[:-1]) & (far[:-1] > 0))):
                own = np.where(distances > far[gaps[0]], median, part[i])
                if LEAST_INFLATION * own.std() < part[i].std():
                    yield start + i, own
