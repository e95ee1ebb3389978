"""Find the header, and the first case under it, among the first rows of a file."""

from dataclasses import dataclass
from itertools import pairwise

from shortlist.data.table import check_unique
from shortlist.display.summary import counted, in_words
from shortlist.files.cases import Likeness, Row, count_descriptions, is_figure

ROWS_EXAMINED = 200


@dataclass(frozen=True)
class HeaderRules:
    hint: str | None
    """A name that the header should have."""
    row: int | None = None
    """From 1, if the user gave it."""
    is_absent: bool = False


@dataclass(frozen=True)
class Header:
    names: list[str]
    start: int
    """The number of rows above the cases, blank ones counted."""
    unnamed: frozenset[str]
    """The names that we made up for blank header cells."""
    headings: list[Row]
    """The header's own cells, and the rows that describe the columns."""
    notes: list[str]


def find_header(rows: list[Row], rules: HeaderRules) -> Header:
    """The row that was named; else the fullest that has the hint; else the first full one."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise ValueError("The file is empty.")
    if rules.row is not None and not (rules.row <= len(rows) and filled[rules.row - 1]):
        raise ValueError(f"--header-row {rules.row} is blank or past the first {len(rows)} rows.")
    counts = sorted(count for count in filled if count)
    usual = counts[len(counts) * 3 // 4]
    first_full = next(i for i, n in enumerate(filled) if n >= max(usual - 1, min(usual, 2)))
    if rules.is_absent:
        return _numbered(rows, first_full)
    named = [i for i, r in enumerate(rows) if has_name(r, rules.hint) and used_width(r) > usual / 2]
    position = max(named, key=lambda i: min(filled[i], usual), default=first_full)
    if rules.row is None:
        _check_is_header(rows, position, first_full, rules.hint)
    else:
        position = rules.row - 1
    notes = [f"Took row {position + 1} as the header; --header-row changes that."] * (
        position > 0 and rules.row is None
    )
    below = [i for i in range(position + 1, len(rows)) if filled[i]]
    body = [rows[i] for i in below]
    own = [cell.strip() for cell in rows[position]]
    if (
        body
        and all(used_width(row) == len(own) + 1 for row in body)
        and len({row[0] for row in body}) == len(body)
    ):
        # R's write.table gives its row names no header cell.
        own = ["", *own]
    cells = [" ".join(cell.split()) if "\n" in cell else cell for cell in own]
    width = max([used_width(cells), *(min(used_width(row), len(cells)) for row in body)])
    names = [cell or f"column {i}" for i, cell in enumerate(cells[:width], 1)]
    check_unique(names)
    skipped = below[: count_descriptions(body)]
    if skipped:
        which = f"row{'s' * (len(skipped) > 1)} {in_words([str(i + 1) for i in skipped])}"
        notes.append(f"Skipped {which}, under the header, as describing the columns.")
    headings = [own, *([cell.strip() for cell in rows[i]] for i in skipped)]
    start = max([position, *skipped]) + 1
    return Header(names, start, frozenset(names) - set(cells), headings, notes)


def _numbered(rows: list[Row], first_full: int) -> Header:
    # A case may have many gaps, so only a row with no figure can be a title.
    start = next(i for i, row in enumerate(rows) if i == first_full or any(map(is_figure, row[1:])))
    widths = sorted(len(row) for row in rows[start:] if used_width(row))
    width = min(widths[len(widths) // 2], max(map(used_width, rows[start:])))
    notes = [f"Skipped {counted(start, 'row')} above the cases, as a title."] * any(
        map(used_width, rows[:start])
    )
    return Header([str(i + 1) for i in range(width)], start, frozenset(), [], notes)


def _check_is_header(rows: list[Row], position: int, first_full: int, hint: str | None) -> None:
    """Names may be numbers, such as years, so a row like a case can still be the header."""
    row, name = [cell.strip() for cell in rows[position]], (hint or "").strip()
    if has_name(row, name):
        is_only_here = not any(has_name(other, name) for other in rows[position + 1 :])
        if is_only_here and not is_figure(name):
            return
        numbers = [int(cell) for cell in row if cell.isdecimal()]
        counts_up = len(numbers) == sum(map(is_figure, row)) > 1 and all(
            b == a + 1 for a, b in pairwise(numbers)
        )
        could_be_position = name.isdecimal() and int(name) <= len(row)
        is_first = position == first_full or not Likeness.of(rows[first_full], rows).is_case
        if is_first and is_figure(name) and (counts_up or not could_be_position):
            return
    if Likeness.of(row, rows[position + 1 :] + rows[first_full:position]).is_case:
        raise ValueError(
            f"The file seems to have no header: row {first_full + 1} is like the rows under it. "
            "With --no-header the columns are called 1, 2 and so on. If a row does hold the "
            "names, give it in --header-row."
        )


def has_name(row: Row, name: str | None) -> bool:
    return len(row) > 1 and (name or "\n").strip().casefold() in (
        c.strip().casefold() for c in row if c.strip()
    )


def fitted(row: Row, width: int, where: str) -> Row | None:
    """The row without trailing blanks; None if it is all blank."""
    if not (used := used_width(row)):
        return None
    if used > width or len(row) < width:
        cells = counted(used if used > width else len(row), "cell")
        raise ValueError(
            f"{where} has {cells} where the header has {width}: "
            f"{', '.join(row)[:60]!r}. Mend or remove it, and quote cells that hold the separator."
        )
    return row[:width]


def used_width(row: Row) -> int:
    """Up to the last cell that is not blank."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1].strip()), 0)
