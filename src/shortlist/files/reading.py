"""Open a file of any kind as a table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shortlist.data.checks import listed, suggestion
from shortlist.files.cells import CellRules, typed
from shortlist.files.delimited import Delimited, text_table
from shortlist.files.layout import ROWS_EXAMINED, Header, find_header, fitted

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class FileOptions:
    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    na: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """An Arrow table or, for Parquet, a dataset that is still on disk."""

    data: Any
    notes: list[str] = field(default_factory=list)
    cells: Callable[[], Any] | None = None
    """For a file of text, its cells as they came."""
    separator: str = ","
    unnamed: frozenset[str] = frozenset()

    @property
    def names(self) -> list[str]:
        return list(self.data.schema.names)

    def find(self, name: str, option: str) -> str:
        try:
            return find_name(name, self.names, option, "a column")
        except ValueError as error:
            # The file may have been misread, so say how it was read.
            raise ValueError(
                " ".join(
                    [str(error), *(n for n in self.notes if "--sheet" in n or "--header" in n)]
                )
            ) from None


def open_source(
    path: Path, options: FileOptions, hint: str | None, is_free: Callable[[str], bool]
) -> Source:
    """`hint` is a name that the header should have. Free columns may hold stray cells."""
    if str(path) != "-" and not path.exists():
        raise ValueError(f"There is no file {str(path)!r}.")
    if path.is_dir() or path.suffix.lower() in PARQUET:
        return _parquet(path, options)
    if options.sheet and path.suffix.lower() not in WORKBOOKS:
        raise ValueError("--sheet is for workbooks. Leave it out.")
    cells: Callable[[], Any]
    separator: str | None
    if path.suffix.lower() in WORKBOOKS:
        header, table, notes = _sheet(path, options, hint)
        cells, separator = lambda: table, None
    else:
        try:
            file = Delimited.open(
                path, options.encoding, options.separator, hint, options.header_row
            )
            parsable = [name for name in file.header.names if not is_free(name)]
            table = file.table([] if options.decimal == "," or options.na else parsable)
        except (UnicodeError, LookupError) as error:
            raise ValueError(
                f"The file cannot be read as {options.encoding} ({error}). Name its encoding in "
                "--encoding, such as cp1252 or utf-16."
            ) from error
        header, notes, separator = file.header, [], file.separator
        cells = file.table
    if not table.num_rows:
        raise ValueError("The file has a header but no rows.")
    if header.position and options.header_row is None:
        notes.append(f"Took row {header.position + 1} as the header; --header-row changes that.")
    rules = CellRules(
        separator, options.decimal, options.na, {name for name in header.names if is_free(name)}
    )
    _check_no_total(table)
    data, more = typed(table, rules)
    empty = [name for name in header.unnamed if data[name].null_count == data.num_rows]
    return Source(data.drop_columns(empty), notes + more, cells, separator or ",", header.unnamed)


def find_name(name: str, known: list[str], option: str, kind: str) -> str:
    """An exact match, or else the only one in another letter case."""
    alike = [other for other in known if other.casefold() == name.strip().casefold()]
    if name in known or len(alike) == 1:
        return name if name in known else alike[0]
    cure = f"It could be {listed(alike)}." if alike else suggestion(name, known)
    raise ValueError(f"{option} {name!r} is not {kind} of the file. {cure}")


def _parquet(path: Path, options: FileOptions) -> Source:
    import pyarrow.dataset as ds

    if options != FileOptions():
        raise ValueError(
            "Parquet has its own types, so the options for text and sheets do not apply."
        )
    data = ds.dataset(path, format="parquet", partitioning="hive")
    # Most of pyarrow's functions do not take string views.
    fields = [
        f.with_type(pa.large_string()) if f.type == pa.string_view() else f for f in data.schema
    ]
    return Source(ds.dataset(path, pa.schema(fields), "parquet", partitioning="hive"))


def _check_no_total(table: Any) -> None:
    for column in table.columns:
        last = column[-1].as_py()
        is_total = isinstance(last, str) and re.fullmatch(
            r"(?i)\s*((grand )?totals?|sum):?\s*", last
        )
        if is_total and pc.index(column, last).as_py() == len(column) - 1:
            raise ValueError(f"The last row is marked {last!r}, so it is not a case. Remove it.")


def _sheet(path: Path, options: FileOptions, hint: str | None) -> tuple[Header, Any, list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets, wanted = book.sheet_names, options.sheet or book.sheet_names[0]
        if wanted not in sheets and wanted.isdigit() and 1 <= int(wanted) <= len(sheets):
            wanted = sheets[int(wanted) - 1]
        name = find_name(wanted, sheets, "--sheet", "a sheet")
        values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}") from error
    rows = [
        [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in row]
        for row in values
    ]
    header = find_header(rows[:ROWS_EXAMINED], hint, options.header_row)
    numbered = list(enumerate(rows, 1))[header.position + 1 :]
    body = [cells for i, row in numbered if (cells := fitted(row, len(header.names), f"Row {i}"))]
    notes = [f"Read the sheet {name}; --sheet changes that."] * (
        len(sheets) > 1 and not options.sheet
    )
    return header, text_table(body, header.names), notes


def in_memory(data: Any) -> Any:
    return data if isinstance(data, pa.Table) else data.to_table()
