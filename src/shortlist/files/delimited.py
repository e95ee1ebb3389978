"""Read CSV and TSV. pyarrow reads a regular file; the csv module reads an irregular one."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from shortlist.files.cases import Row, is_figure, rows_equal_to
from shortlist.files.layout import Header, HeaderRules, find_header, fitted
from shortlist.files.separators import (
    WHITESPACE,
    find_separator,
    first_rows,
    padding,
    records,
    runs_as_tabs,
    unpadded,
)
from shortlist.files.spellings import MISSING_NUMBERS, PLAIN_NUMBER, is_gap

HEAD_BYTES = 1 << 21


def _only_member(data: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = [
        name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"
    ]
    if len(members) != 1:
        raise ValueError(f"The archive holds {len(members)} files. Unpack it and name one.")
    return archive.read(members[0])


DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _only_member,
}


@dataclass(frozen=True)
class Delimited:
    body: Any
    """The UTF-8 bytes after the header."""
    separator: str
    header: Header
    first_line: int
    sample: list[Row]
    is_regular: bool

    @classmethod
    def open(cls, path: Path, encoding: str, separator: str | None, rules: HeaderRules) -> Self:
        data = _utf8(_bytes(path), encoding)
        text = _head(data)
        separator = separator or find_separator(text, rules.hint)
        if separator == WHITESPACE:
            data, separator = pa.py_buffer(runs_as_tabs(str(data, "utf-8")).encode()), "\t"
        elif mark := padding(text, separator):
            data = pa.py_buffer(unpadded(str(data, "utf-8"), mark).encode())
        text = _head(data)
        rows = first_rows(text, separator)
        rows = rows[:-1] if len(data) > HEAD_BYTES and len(rows) > 2 else rows
        header = find_header(rows, rules)
        stream = io.StringIO(text, newline="")
        reader: Any = records(stream, separator)
        list(islice(reader, header.start))
        body = data[len(text[: stream.tell()].encode()) :]
        # pyarrow would take a quote that follows a space for part of the cell.
        is_regular = not re.search(rf'(^|{re.escape(separator)}) +"', text, re.MULTILINE)
        return cls(body, separator, header, reader.line_num + 1, rows[header.start :], is_regular)

    def table(self, parsable: Collection[str] = ()) -> Any:
        """Text columns, but those of `parsable` that are plainly numbers come parsed, for speed."""
        names = self.header.names
        data = np.frombuffer(self.body, np.uint8)
        has_quotes = any(
            (data[i : i + HEAD_BYTES] == ord('"')).any() for i in range(0, len(data), HEAD_BYTES)
        )
        plain = self._plain_numbers().intersection(parsable)
        attempts = [plain, set()] if plain else [plain]
        for numbers in attempts if self.is_regular else []:
            types = {name: pa.float64() if name in numbers else pa.string() for name in names}
            try:
                table = csv.read_csv(
                    pa.BufferReader(self.body),
                    csv.ReadOptions(column_names=names, block_size=max(1 << 20, 8192 * len(names))),
                    csv.ParseOptions(delimiter=self.separator, newlines_in_values=has_quotes),
                    csv.ConvertOptions(column_types=types, null_values=MISSING_NUMBERS),
                )
            except pa.ArrowInvalid:
                continue
            if has_quotes and self._may_hide_rows(table):
                break
            if (blank := rows_equal_to(table, [])) is None:
                return table
            # Among parsed numbers, a row of NA would pass for a blank one.
            if not numbers:
                return table.filter(pc.invert(blank))
        return self._row_by_row()

    def _plain_numbers(self) -> set[str]:
        """The columns that the first rows show to be numbers with nothing to decide."""
        rows = [row for row in self.sample[:50] if len(row) == len(self.header.names)]
        cells = [cell for row in self.sample for cell in row]
        has_commas = any("," in cell and re.fullmatch(r"\W?[-\d.,\s]+\W?", cell) for cell in cells)
        has_decimals = any(re.fullmatch(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))", cell) for cell in cells)
        if not rows or has_commas or (self.separator == ";" and not has_decimals):
            return set()
        columns = zip(self.header.names, zip(*rows, strict=True), strict=True)
        filled = {name: set(own) - set(MISSING_NUMBERS) for name, own in columns}
        return {
            name for name, own in filled.items() if own and all(map(PLAIN_NUMBER.fullmatch, own))
        }

    def _may_hide_rows(self, table: Any) -> bool:
        texts = (column for column in table.columns if column.type == pa.string())
        several_lines = (c.filter(pc.match_substring_regex(c, "[\r\n]")) for c in texts)
        return any(self._has_room_for_rows(c) for cells in several_lines for c in cells.to_pylist())

    def _has_room_for_rows(self, cell: str) -> bool:
        """After a stray quote, each further line of the cell has a whole row's separators."""
        breaks, a_row = len(cell.strip().splitlines()) - 1, len(self.header.names) - 1
        return breaks * a_row > 1 and cell.count(self.separator) >= breaks * a_row

    def _hides_rows(self, row: Row) -> bool:
        """Whether, without its quotes, the row is lines of full width with figures in step.

        An address has separators too, but its lines are not alike.
        """
        if not any(map(self._has_room_for_rows, row)):
            return False
        lines = [line.split(self.separator) for line in self.separator.join(row).splitlines()]
        full = [line for line in lines if len(line) >= len(self.header.names)]
        if not any(is_figure(cell) for line in full for cell in line):
            # With no figures to go by, a space after a separator marks prose.
            full = [line for line in full if not any(cell.startswith(" ") for cell in line[1:])]
        return any(_are_alike(line, following) for line, following in pairwise(full))

    def _row_by_row(self) -> Any:
        text = io.TextIOWrapper(pa.BufferReader(self.body), "utf-8", newline="")
        reader: Any = records(text, self.separator)
        rows, line = [], self.first_line
        for row in reader:
            following = self.first_line + reader.line_num
            if following > line + 1 and self._hides_rows(row):
                raise ValueError(f"Line {line} opens a quote that takes in later rows. Mend it.")
            if cells := fitted(row, len(self.header.names), f"Line {line}"):
                rows.append(cells)
            line = following
        return text_table(rows, self.header.names)


def _are_alike(line: Row, other: Row) -> bool:
    pairs = zip(map(str.strip, line), map(str.strip, other), strict=False)
    return all(is_figure(a) == is_figure(b) or is_gap(a) or is_gap(b) for a, b in pairs)


def text_table(rows: list[Row], names: list[str]) -> Any:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(cells, pa.string()) for cells in columns], names)


def _head(data: Any) -> str:
    return codecs.getincrementaldecoder("utf-8")().decode(data[:HEAD_BYTES].to_pybytes())


def _bytes(path: Path) -> Any:
    if str(path) == "-":
        return pa.py_buffer(sys.stdin.buffer.read())
    if decompress := DECOMPRESSORS.get(path.suffix.lower()):
        try:
            return pa.py_buffer(decompress(path.read_bytes()))
        except (
            EOFError,
            gzip.BadGzipFile,
            zlib.error,
            lzma.LZMAError,
            zipfile.BadZipFile,
        ) as error:
            raise ValueError(f"{path} cannot be unpacked: {error}") from error
    return (
        pa.memory_map(str(path)).read_buffer()
        if path.is_file()
        else pa.py_buffer(path.read_bytes())
    )


def _utf8(data: Any, encoding: str) -> Any:
    """Bytes said to be UTF-8 are checked as they are parsed, which saves a pass."""
    if encoding != "utf-8":
        data = pa.py_buffer(str(data, encoding).encode())
    return data[3:] if data[:3].to_pybytes() == codecs.BOM_UTF8 else data
