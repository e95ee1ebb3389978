"""Open a file of any kind as a table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shortlist.display.summary import counted
from shortlist.files.cases import check_no_total, without_repeats
from shortlist.files.cells import CellRules, typed
from shortlist.files.delimited import DECOMPRESSORS, Delimited
from shortlist.files.labelled import LABELLED, open_labelled
from shortlist.files.layout import HeaderRules
from shortlist.files.parquet import PARQUET, open_parquet
from shortlist.files.source import Source
from shortlist.files.workbook import WORKBOOKS, Sheet


@dataclass(frozen=True)
class FileOptions:
    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header_row: int | None = None
    no_header: bool = False
    decimal: str | None = None
    na: tuple[str, ...] = ()
    keep_codes: bool = False


def open_source(
    path: Path, options: FileOptions, hint: str | None, is_free: Callable[[str], bool]
) -> Source:
    """`hint` is a name that the header should have. Free columns may hold stray cells."""
    suffix = path.suffix.lower()
    if str(path) != "-" and not path.exists():
        raise ValueError(f"There is no file {str(path)!r}.")
    if path.is_dir() or suffix in PARQUET:
        _check_no_text_options(options, "Parquet")
        return open_parquet(path)
    inner = Path(path.stem).suffix.lower()
    if suffix in DECOMPRESSORS and inner in (*PARQUET, *LABELLED, *WORKBOOKS):
        raise ValueError(f"Only text is read from an archive. Unpack the {inner} file first.")
    if options.sheet and suffix not in WORKBOOKS:
        raise ValueError("--sheet is for workbooks. Leave it out.")
    if options.no_header and options.header_row:
        raise ValueError("--no-header and --header-row contradict each other. Leave one out.")
    try:
        if suffix in LABELLED:
            _check_no_text_options(options, f"A {suffix} file")
            return open_labelled(path, options.encoding, options.keep_codes)
        return _from_cells(path, options, None if options.no_header else hint, is_free)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"The file cannot be read as {options.encoding} ({error}). Name its encoding in "
            "--encoding, such as cp1252 or utf-16."
        ) from error


def _check_no_text_options(options: FileOptions, kind: str) -> None:
    for name in ("sheet", "separator", "header_row", "no_header", "decimal"):
        if getattr(options, name):
            flag = "--" + name.replace("_", "-")
            raise ValueError(f"{kind} has its own names and types, so {flag} does not apply.")


def _from_cells(
    path: Path, options: FileOptions, hint: str | None, is_free: Callable[[str], bool]
) -> Source:
    header_rules = HeaderRules(hint, options.header_row, options.no_header)
    cells: Callable[[], Any]
    if path.suffix.lower() in WORKBOOKS:
        sheet = Sheet.open(path, options.sheet, header_rules)
        header, notes, separator = sheet.header, sheet.notes, None
        cells, read = lambda: sheet.cells, sheet.cells
        exact = without_repeats(sheet.exact, header.headings)
    else:
        file = Delimited.open(path, options.encoding, options.separator, header_rules)
        header, notes, separator, exact = file.header, [], file.separator, None
        parsable = [name for name in header.names if not is_free(name)]
        cells = file.table
        read = file.table([] if options.decimal == "," or options.na else parsable)
    table, layout_notes = without_repeats(read, header.headings), notes + header.notes
    notes = list(layout_notes)
    if repeats := read.num_rows - table.num_rows:
        notes.append(f"Skipped {counted(repeats, 'row')} that repeated the header.")
    if not table.num_rows:
        raise ValueError("The file has a header but no rows.")
    check_no_total(table)
    free = {name for name in header.names if is_free(name)}
    data, more = typed(table, CellRules(separator, options.decimal, options.na, free), exact)
    empty = [name for name in header.unnamed if data[name].null_count == data.num_rows]
    return Source(
        data.drop_columns(empty),
        notes + more,
        lambda: without_repeats(cells(), header.headings),
        separator or ",",
        header.unnamed,
        layout_notes,
    )
