"""Write the chosen columns, with their values as they came."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shortlist.files.atomic import whole_or_nothing
from shortlist.files.cells import is_text
from shortlist.files.reading import PARQUET, Source

FORMATS = (".csv", ".tsv", *PARQUET)
_RUNS_AS_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"\s*([-+]?[$€£¥]?[\d.,\s]+([eE][-+]?\d+)?\s?[$€£¥%]?|-)\s*")


def check_destinations(source: Path, output: Path | None, report: Path | None) -> None:
    """Before any work is done."""
    if output is not None and output.suffix.lower() not in FORMATS:
        raise ValueError(f"--output {str(output)!r} must end in .csv, .tsv or .parquet.")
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
        with temporary.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=separator)
            writer.writerow(map(_inert, names))
            for batch in _batches(source.cells() if source.cells else source.data, names):
                writer.writerows(
                    zip(*(map(_inert, _values(c)) for c in batch.columns), strict=True)
                )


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
    if pc.any(pc.match_substring_regex(cells, r"^\s*0\d|^\s*-?\d{16,}\s*$")).as_py():
        return cells
    is_whole = pc.all(
        pc.or_(values.is_null(), pc.match_substring_regex(cells, r"^\s*-?\d+\s*$"))
    ).as_py()
    return values.cast(pa.int64()) if is_whole else values


def _batches(data: Any, names: list[str]) -> Iterator[Any]:
    return iter(
        data.select(names).to_batches(65_536)
        if isinstance(data, pa.Table)
        else data.to_batches(names)
    )


def _values(column: Any) -> list[Any]:
    # As a Python float, a float32 would gain digits that it never had.
    return (column.cast(pa.string()) if column.type == pa.float32() else column).to_pylist()


def _inert(cell: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise run."""
    if isinstance(cell, str) and _RUNS_AS_FORMULA.match(cell) and not _HARMLESS.fullmatch(cell):
        return "'" + cell
    return cell


def _is_input(path: Path, source: Path) -> bool:
    if str(source) == "-":
        # The shell may have attached a file to standard input.
        source = Path("/dev/stdin")
    if source.is_dir():
        return path.resolve().is_relative_to(source.resolve())
    return path.exists() and source.exists() and path.samefile(source)
