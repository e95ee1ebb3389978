"""Find what stands between a text file's cells, and split its lines there."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

from shortlist.data.roles import NEARLY_ALL
from shortlist.files.cases import Row
from shortlist.files.layout import ROWS_EXAMINED, has_name, used_width

# On a tie the earlier wins: a comma is the likeliest to stand inside a cell.
SEPARATORS = "\t;|,"
WHITESPACE = "whitespace"
"""Any run of spaces and tabs."""
_RUN = re.compile(r'("[^"]*")|(^[ \t]+|[ \t]+(?=\r|$))|[ \t]+', re.MULTILINE)


def records(text: io.TextIOBase, separator: str) -> Iterator[Row]:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(text, delimiter=separator, skipinitialspace=True)


def first_rows(text: str, separator: str) -> list[Row]:
    return list(islice(records(io.StringIO(text, newline=""), separator), ROWS_EXAMINED))


def runs_as_tabs(text: str) -> str:
    return _RUN.sub(lambda run: run[1] or ("" if run[2] else "\t"), text)


def padding(text: str, separator: str) -> str:
    """The other separator, if a spreadsheet that expected it has padded the lines with it."""
    line = re.split("[\r\n]", text.lstrip(), maxsplit=1)[0]
    mark = line[-1:]
    is_padded = mark in {",", ";"} - {separator} and (separator in line or line.endswith(2 * mark))
    return mark if is_padded else ""


def unpadded(text: str, mark: str) -> str:
    return re.sub(rf"(?m){mark}+(?=\r|$)", "", text) if mark else text


def find_separator(text: str, hint: str | None) -> str:
    """The one that sets the name `hint` apart, and splits the most rows into equally many cells."""
    if not text.strip():
        raise ValueError("The file is empty.")
    # A number may be a cell of any row, so it says nothing of the separator.
    name = None if (hint or "").isdigit() else hint
    split = {s: first_rows(unpadded(text, padding(text, s)), s) for s in SEPARATORS}

    def merit(separator: str) -> tuple[bool, int]:
        rows = split[separator]
        widths = Counter(len(row) for row in rows if len(row) > 1 and used_width(row))
        # A trailing separator on some rows makes them one longer.
        agreement = max((count + widths[width + 1] for width, count in widths.items()), default=0)
        return any(has_name(row, name) for row in rows), agreement

    is_named, agreement = merit(best := max(SEPARATORS, key=merit))
    rows = [row for row in split[best] if used_width(row)]
    is_doubtful = not is_named and (name is not None or 2 * agreement <= len(rows))
    is_uneven = _agreeing(rows, len) < len(rows) and _agreeing(rows, used_width) < len(rows)
    if is_doubtful or (best == "\t" and (is_uneven or not is_named)):
        lines = "\n".join(re.split("\r\n?|\n", text, maxsplit=ROWS_EXAMINED)[:ROWS_EXAMINED])
        spaced = [row for row in first_rows(runs_as_tabs(lines), "\t") if row]
        if _is_better_spaced(spaced, rows, name, is_named):
            return WHITESPACE
    if not agreement:
        raise ValueError(
            "The file has no rows of several cells. Separate columns by commas, semicolons or "
            "tabs, or name the character in --separator."
        )
    return best


def _is_better_spaced(spaced: list[Row], rows: list[Row], name: str | None, is_named: bool) -> bool:
    agreement = _agreeing(spaced, len)
    if 2 * agreement <= len(spaced):
        return False
    width = Counter(map(len, spaced)).most_common(1)[0][0]
    # R gives its row names no header cell, so a header may be one short.
    if any(has_name(row, name) and width - len(row) in (0, 1) for row in spaced) != is_named:
        return not is_named
    rival = max(_agreeing(rows, len), _agreeing(rows, used_width))
    holds_columns = any(re.search(r"\d {2,}[-.\d]", cell) for row in rows for cell in row)
    return agreement + holds_columns > rival and agreement >= NEARLY_ALL * len(spaced)


def _agreeing(rows: list[Row], width: Callable[[Row], int]) -> int:
    """The number of rows that have the commonest width above one."""
    return max(Counter(n for n in map(width, rows) if n > 1).values(), default=0)
