"""Read one sheet of an Excel or OpenDocument workbook."""

from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from pathlib import Path
from typing import Any, Self

from shortlist.files.delimited import text_table
from shortlist.files.layout import ROWS_EXAMINED, Header, HeaderRules, find_header, fitted
from shortlist.files.source import find_name

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
Range = tuple[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class Sheet:
    header: Header
    cells: Any
    """A table of text."""
    exact: Any
    """The same, with the sheet's own numbers spelt so that no decimal mark can change them."""
    notes: list[str]

    @classmethod
    def open(cls, path: Path, wanted: str | None, rules: HeaderRules) -> Self:
        values, merges, notes = _load(path, wanted)
        # A title merged across the columns must not pass for a header, so first fill only down.
        _fill(values, [(first, (last[0], first[1])) for first, last in merges])
        header = find_header([list(map(_text, row)) for row in values[:ROWS_EXAMINED]], rules)
        width = len(header.names)
        _fill(
            values, [(a, b) for a, b in merges if a[0] >= header.start and b[1] - a[1] < width - 1]
        )
        cells, exact, headings = [], [], [heading[:width] for heading in header.headings]
        for number, row in enumerate(values[header.start :], header.start + 1):
            if own := fitted(list(map(_text, row)), width, f"Row {number}"):
                cells.append(own)
                spelt = [_markless(v) or text for v, text in zip(row, own, strict=False)]
                exact.append(own if [cell.strip() for cell in own] in headings else spelt)
        return cls(header, text_table(cells, header.names), text_table(exact, header.names), notes)


def _load(path: Path, wanted: str | None) -> tuple[list[list[Any]], list[Range], list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if (sheet.visible, sheet.typ) == (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
        ]
        name = wanted or (shown or names)[0]
        if name not in names and name.isdigit() and 1 <= int(name) <= len(names):
            name = names[int(name) - 1]
        # The library does not report OpenDocument's merged cells.
        has_merges = path.suffix.lower() != ".ods"
        name = find_name(name, names, "--sheet", "a sheet")
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        values: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        merges = sheet.merged_cell_ranges if has_merges else []
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from error
    note = f"Read the sheet {sheet.name}; --sheet changes that."
    return values, merges, [note] * (len(names) > 1 and not wanted)


def _fill(values: list[list[Any]], merges: list[Range]) -> None:
    """A merged cell's value is stored only at its top left."""
    for (top, left), (bottom, right) in merges:
        for row in values[top : bottom + 1]:
            for column in range(left, min(right + 1, len(row))):
                row[column] = values[top][left]


def _text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _markless(value: Any) -> str | None:
    """1.235 as 1235e-3, which reads the same under either mark."""
    if not (isinstance(value, float) and isfinite(value) and "." in _text(value)):
        return None
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
