"""Find the separator and the header among the first rows of a file."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from shortlist.data.table import check_unique
from shortlist.display.summary import counted

# On a tie the earlier wins: a comma is the likeliest to stand inside a cell.
SEPARATORS = "\t;|,"
ROWS_EXAMINED = 200

Row = list[str]


@dataclass(frozen=True)
class Header:
    position: int
    """Among the rows, blank ones counted."""
    names: list[str]
    unnamed: frozenset[str]
    """The names that we made up for blank header cells."""


def records(text: io.TextIOBase, separator: str) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(text, delimiter=separator, skipinitialspace=True)


def first_rows(text: str, separator: str) -> list[Row]:
    return list(islice(records(io.StringIO(text, newline=""), separator), ROWS_EXAMINED))


def find_separator(text: str, hint: str | None) -> str:
    """The one that sets the name `hint` apart, and splits the most rows into equally many cells."""

    def merit(separator: str) -> tuple[bool, int]:
        return any(_has(row, hint) for row in first_rows(text, separator)), agreement(separator)

    def agreement(separator: str) -> int:
        widths = Counter(
            len(row) for row in first_rows(text, separator) if len(row) > 1 and _width(row)
        )
        # A trailing separator on some rows makes them one longer.
        return max((count + widths[width + 1] for width, count in widths.items()), default=0)

    if not text.strip():
        raise ValueError("The file is empty.")
    if not agreement(best := max(SEPARATORS, key=merit)):
        raise ValueError(
            "The file has no rows of several cells. Separate columns by commas, semicolons or "
            "tabs, or name the character in --separator."
        )
    return best


def find_header(rows: list[Row], hint: str | None, number: int | None) -> Header:
    """Row `number`, from 1; else the fullest row that has the name `hint`; else the first full."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError("The file is empty.")
    if number is not None and not (number <= len(rows) and filled[number - 1]):
        raise ValueError(f"--header-row {number} is blank or past the first {len(rows)} rows.")
    counts = sorted(count for count in filled if count)
    usual = counts[len(counts) * 3 // 4]
    named = [i for i, row in enumerate(rows) if _has(row, hint) and _width(row) > usual / 2]
    full = (i for i, count in enumerate(filled) if count >= max(usual - 1, min(usual, 2)))
    position = max(named, key=lambda i: min(filled[i], usual), default=next(full))
    position = position if number is None else number - 1
    cells = [" ".join(cell.split()) if "\n" in cell else cell.strip() for cell in rows[position]]
    body = [row for row in rows[position + 1 :] if _width(row)]
    if (
        body
        and all(_width(row) == len(cells) + 1 for row in body)
        and len({row[0] for row in body}) == len(body)
    ):
        # R's write.table gives its row names no header cell.
        cells = ["", *cells]
    width = max([_width(cells), *(min(_width(row), len(cells)) for row in body)])
    names = [cell or f"column {i}" for i, cell in enumerate(cells[:width], 1)]
    check_unique(names)
    return Header(position, names, frozenset(names) - set(cells))


def _has(row: Row, name: str | None) -> bool:
    return len(row) > 1 and (name or "\n").strip().casefold() in (
        c.strip().casefold() for c in row if c.strip()
    )


def fitted(row: Row, width: int, where: str) -> Row | None:
    """The row without trailing blanks; None if it is all blank."""
    if not (used := _width(row)):
        return None
    if used > width or len(row) < width:
        cells = counted(used if used > width else len(row), "cell")
        raise ValueError(
            f"{where} has {cells} where the header has {width}: "
            f"{', '.join(row)[:60]!r}. Mend or remove it, and quote cells that hold the separator."
        )
    return row[:width]


def _width(row: Row) -> int:
    """Up to the last cell that is not blank."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)
