"""Write the chosen columns, with their values as they came."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shortlist.files.atomic import check_writable, whole_or_nothing
from shortlist.files.cells import is_text
from shortlist.files.inert import inert_between
from shortlist.files.parquet import PARQUET
from shortlist.files.source import Source

FORMATS = (".csv", ".tsv", *PARQUET)
# A leading zero, a telephone number, or a whole number too long for a float to hold.
_MORE_THAN_A_NUMBER = r"^[^\d.,]*0\d|^\s*\+(\d ?){7,}\s*$|^\s*[-+]?\d{16,}\s*$"
_ONE_MARK = r"^(\D*\d{1,3})[.,](\d{3}\D*)$"


def check_destinations(source: Path, output: Path | None, report: Path | None) -> None:
    """Before any work is done."""
    if output is not None and output.suffix.lower() not in FORMATS:
        raise ValueError(f"--output {str(output)!r} must end in .csv, .tsv or .parquet.")
    for destination in filter(None, (output, report)):
        if not _is_input(destination, source):
            check_writable(destination)
    if output is not None and report is not None and output.resolve() == report.resolve():
        raise ValueError("--output and --report name the same file. Give two names.")
    for option, path in [("--output", output), ("--report", report)]:
        if path is None:
            continue
        if _is_input(path, source):
            raise ValueError(
                f"{option} {str(path)!r} would overwrite or add to the input. Choose another name."
            )
        if option == "--report" and path.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"--report {str(path)!r} must end in .html.")
        if not path.resolve().parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"{option} {str(path)!r} must be a file in a folder that exists.")


def write_columns(source: Source, names: list[str], path: Path) -> None:
    suffix = path.suffix.lower()
    with whole_or_nothing(path) as temporary:
        if suffix in PARQUET:
            _write_parquet(source, names, temporary)
            return
        separator = "\t" if suffix == ".tsv" else source.separator.replace("\t", ",")
        inert = inert_between(separator)
        with temporary.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=separator)
            writer.writerow(map(inert, names))
            for batch in _batches(_as_text(source, names), names):
                writer.writerows(zip(*(map(inert, _values(c)) for c in batch.columns), strict=True))


def _as_text(source: Source, names: list[str]) -> Any:
    """The cells as they were typed, but for a thousands mark that could pass for a decimal one."""
    if not source.cells:
        return source.data
    cells, data = source.cells(), source.data
    return pa.table({name: _ungrouped(data[name], cells[name]) for name in names})


def _ungrouped(values: Any, cells: Any) -> Any:
    if is_text(values.type) or not is_text(cells.type):
        return cells
    is_large = pc.greater_equal(pc.abs(values), 1000).fill_null(False)
    if not pc.any(is_large).as_py():
        return cells
    return pc.if_else(is_large, pc.replace_substring_regex(cells, _ONE_MARK, r"\1\2"), cells)


def _write_parquet(source: Source, names: list[str], path: Path) -> None:
    import pyarrow.parquet as pq

    data = source.data
    if source.cells:
        cells = source.cells()
        data = pa.table({name: _faithful(data[name], cells[name]) for name in names})
    with pq.ParquetWriter(path, pa.schema([data.schema.field(name) for name in names])) as writer:
        for batch in _batches(data, names):
            writer.write_batch(batch)


def _faithful(values: Any, cells: Any) -> Any:
    """Numbers where they say all that the text did; whole ones as integers."""
    if is_text(values.type):
        return values
    is_code = pc.any(pc.match_substring_regex(cells, _MORE_THAN_A_NUMBER)).as_py()
    if is_code or _loses_digits(values, cells):
        return pc.if_else(values.is_null(), None, cells)
    is_whole = pc.all(
        pc.or_(values.is_null(), pc.match_substring_regex(cells, r"^\s*[-+]?\d+\s*$"))
    ).as_py()
    return values.cast(pa.int64()) if is_whole else values


def _loses_digits(values: Any, cells: Any) -> bool:
    """Whether a long cell is something other than a float printed in full."""
    is_long = pc.match_substring_regex(cells, r"[1-9]([.,]?\d){17,}\D*$")
    is_long = pc.and_(pc.or_(is_long, pc.greater_equal(pc.abs(values), 2.0**53)), values.is_valid())
    pairs = zip(values.filter(is_long).to_pylist(), cells.filter(is_long).to_pylist(), strict=True)
    for value, cell in pairs:
        digits = _significant_digits(cell)
        printed = (repr(value), f"{value:.{max(len(digits) - 1, 0)}e}")
        if digits not in map(_significant_digits, printed):
            return True
    return False


def _significant_digits(text: str) -> str:
    return re.sub(r"[eE][-+]?\d+|\D", "", text).strip("0")


def _batches(data: Any, names: list[str]) -> Iterator[Any]:
    return iter(
        data.select(names).to_batches(65_536)
        if isinstance(data, pa.Table)
        else data.to_batches(names)
    )


def _values(column: Any) -> list[Any]:
    # As a Python float, a float32 would gain digits that it never had.
    return (column.cast(pa.string()) if column.type == pa.float32() else column).to_pylist()


def _is_input(path: Path, source: Path) -> bool:
    if str(source) == "-":
        # The shell may have attached a file to standard input.
        source = Path("/dev/stdin")
    if source.is_dir():
        # Unlike resolve, realpath does not raise at a loop of links.
        return Path(os.path.realpath(path)).is_relative_to(source.resolve())
    return path.exists() and source.exists() and path.samefile(source)
