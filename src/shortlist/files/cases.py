"""Tell the rows that are cases from those that name or describe the columns."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from shortlist.data.roles import NEARLY_ALL
from shortlist.files.spellings import PLAIN_NUMBER, is_gap

Row = list[str]

MOST_DESCRIPTIONS = 4
# Numbers, amounts, dates and times, however they are punctuated.
_FIGURES = re.compile(r"[^\w\[{]{0,3}\d[\d\W]*([eET][\d\W]+)?([^\W\d]{1,3}\d?)?")


def is_figure(cell: str) -> bool:
    return bool(_FIGURES.fullmatch(cell.strip()))


@dataclass(frozen=True)
class Likeness:
    """How many of a row's cells are, and are not, like the others in their columns."""

    figures: int
    known_levels: int
    words_for_figures: int
    new_levels: int

    @classmethod
    def of(cls, row: Row, others: list[Row]) -> Self:
        figures, levels = [], []
        for i, cell in enumerate(map(str.strip, row)):
            if is_gap(cell):
                continue
            column = [o[i].strip() for o in others if i < len(o) and not is_gap(o[i].strip())]
            counts = Counter(column)
            if len(column) >= 2 and sum(map(is_figure, column)) >= NEARLY_ALL * len(column):
                figures.append(is_figure(cell))
            # Where few levels occur only once, a new one is a surprise.
            elif len(column) >= 8 and 20 * list(counts.values()).count(1) <= len(column):
                # A tick-box column repeats its own description, so that proves nothing.
                levels += [cell in counts] * (list(counts) != [cell])
        return cls(sum(figures), sum(levels), figures.count(False), levels.count(False))

    @property
    def is_case(self) -> bool:
        return not self.words_for_figures and self.figures + self.known_levels > self.new_levels

    @property
    def is_description(self) -> bool:
        return self.words_for_figures + self.new_levels > 2 * (self.figures + self.known_levels)


def count_descriptions(rows: list[Row]) -> int:
    """How many of the first rows under a header hold units, questions or the like."""
    for count, row in enumerate(rows[:MOST_DESCRIPTIONS]):
        filled = [cell.strip() for cell in row if cell.strip()]
        is_numbering = len(filled) > 5 and filled == [str(i + 1) for i in range(len(row))]
        if is_numbering or set(filled) == {"-"}:
            continue
        # The first test spares a wide table of numbers the second.
        if 2 * sum(map(is_figure, filled)) > len(filled):
            return count
        others = rows[max(count + 1, min(MOST_DESCRIPTIONS, len(rows) // 3)) :]
        if not Likeness.of(row, others).is_description:
            return count
    return min(len(rows), MOST_DESCRIPTIONS)


def without_repeats(table: Any, headings: list[Row]) -> Any:
    """Files that were joined end to end repeat their headings among the cases."""
    for heading in headings:
        # A case could equal a row of gaps, or a header of numbers.
        filled = [cell for cell in heading if not is_gap(cell)]
        if not filled or (heading is headings[0] and all(map(is_figure, filled))):
            continue
        if (repeats := rows_equal_to(table, heading)) is not None:
            table = table.filter(pc.invert(repeats))
    return table


def rows_equal_to(table: Any, row: Row) -> Any:
    """A mask, or None if there are none. Columns are text, or numbers that came parsed."""
    pairs = list(zip(table.columns, [*row, *[""] * table.num_columns], strict=False))
    if any(
        column.type == pa.float64() and not (is_gap(cell) or PLAIN_NUMBER.fullmatch(cell))
        for column, cell in pairs
    ):
        return None
    mask = pa.scalar(True)
    for column, cell in pairs:
        if column.type != pa.float64():
            trimmed = pc.utf8_trim_whitespace(column)
            is_equal = pc.is_in(trimmed, pa.array([cell, "\ufeff" + cell, f'\ufeff"{cell}"']))
        elif is_gap(cell):
            is_equal = column.is_null()
        else:
            is_equal = pc.equal(column, float(cell)).fill_null(False)
        if not pc.any(mask := pc.and_(is_equal, mask)).as_py():
            return None
    return mask


def check_no_total(table: Any) -> None:
    for column in table.columns:
        last = column[-1].as_py()
        is_total = isinstance(last, str) and re.fullmatch(
            r"(?i)\s*((grand )?totals?|sum):?\s*", last
        )
        if is_total and pc.index(column, last).as_py() == len(column) - 1:
            raise ValueError(f"The last row is marked {last!r}, so it is not a case. Remove it.")
