"""Turn columns of text cells into numbers where they are numbers, and say where they are not."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shortlist.data.roles import MOST_CODES, NEARLY_ALL
from shortlist.display.summary import in_words
from shortlist.files.spellings import (
    CURRENCY,
    DATE,
    NO_NUMBER,
    NUMBER,
    NUMBER_LIKE,
    SPACES,
    WITH_UNIT,
)


@dataclass(frozen=True)
class CellRules:
    separator: str | None
    """None for a workbook, whose own numbers always have a decimal point."""
    decimal: str | None = None
    missing: Collection[str] = ()
    """Cells that the user has named as missing, in any column."""
    as_text: Collection[str] = ()
    """Columns that need not be numbers even if they look it."""


class Reading:
    """One column's distinct cells that are not missing, and which of them are numbers."""

    def __init__(self, name: str, cells: Any, rules: CellRules) -> None:
        cells = pc.utf8_trim_whitespace(cells)
        self.name, self.rules = name, rules
        self.cells = pc.if_else(pc.is_in(cells, pa.array(["", *rules.missing])), None, cells)
        values, counts = pc.value_counts(self.cells.drop_null()).flatten()
        is_filled = pc.invert(pc.is_in(pc.ascii_lower(values), pa.array(NO_NUMBER)))
        self.values, self.counts = values.filter(is_filled), counts.filter(is_filled)
        self.numerals = _without_unit(pc.replace_substring(self.values, "\u2212", "-"))
        self.matches = {
            mark: pc.match_substring_regex(self.numerals, NUMBER[mark])
            for mark in rules.decimal or ".,"
        }

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks under which every cell is a number."""
        return [mark for mark, match in self.matches.items() if pc.all(match, min_count=0).as_py()]

    @property
    def has_unit(self) -> bool:
        return not pc.utf8_length(self.numerals).equals(pc.utf8_length(self.values))

    def having(self, character: str) -> Any:
        return self.values.filter(pc.match_substring(self.numerals, character))

    def mark(self, evidence: set[str]) -> str:
        """Its decimal mark. Where cells such as 1,234 allow both, the other columns decide."""
        separator, commas, points = self.rules.separator, self.having(","), self.having(".")
        if len(self.marks) == 1 or not (len(commas) or len(points)):
            return self.marks[0]
        # Between commas or in a workbook, a point is a decimal point.
        if not len(commas) and (separator is None or (separator != ";" and "," not in evidence)):
            return "."
        if len(evidence) == 1 and (len(commas) or separator != ","):
            return next(iter(evidence))
        raise ValueError(
            f"In column {self.name!r}, {self._place((commas or points)[0])}, which could have "
            "decimals or thousands. Name the decimal mark with --decimal ',' or --decimal '.'."
        )

    def numbers(self, mark: str) -> Any:
        grouping = f"[{'.,'.replace(mark, '')}{SPACES}]|^\\+"
        plain = pc.replace_substring(
            pc.replace_substring_regex(self.numerals, grouping, ""), ",", "."
        )
        values = plain.cast(pa.float64())
        codes = [float(c) for c in self.rules.missing if re.fullmatch(r"-?\d+(\.\d+)?", c)]
        values = pc.if_else(pc.is_in(values, pa.array(codes, pa.float64())), None, values)
        return values.take(pc.index_in(self.cells, self.values))

    def as_codes(self) -> Any:
        """Whole numbers sort as numbers; other codes stay text, so that 1.1 is not 1.10."""
        is_whole = pc.match_substring_regex(self.values, r"^(0|-?[1-9]\d{0,14})$")
        return self.numbers(".") if pc.all(is_whole).as_py() else self.cells

    def check_no_strays(self) -> None:
        match = max(self.matches.values(), key=self._rows)
        total, numbers = pc.sum(self.counts).as_py(), self._rows(match)
        strays = self.values.filter(pc.invert(match))
        is_date = pc.match_substring_regex(self.values, DATE)
        is_alike = pc.and_not(pc.match_substring_regex(self.values, NUMBER_LIKE), is_date)
        number_like = self._rows(pc.or_(match, is_alike))
        is_varied = len(self.values) > MOST_CODES
        if (
            numbers >= NEARLY_ALL * total
            or total - numbers <= 2 < numbers
            or (is_varied and (len(strays) <= 5 or number_like >= NEARLY_ALL * total))
        ):
            raise ValueError(
                f"Column {self.name!r} is numbers, but {self._place(strays[0])}. Write it as a "
                "plain number, remove the row, count it as missing with --na, or name the column "
                "in --categorical or --exclude."
            )

    def _rows(self, which: Any) -> int:
        return pc.sum(self.counts.filter(which), min_count=0).as_py()

    def _place(self, cell: Any) -> str:
        return f"data row {pc.index(self.cells, cell).as_py() + 1} has {cell.as_py()[:40]!r}"


def typed(table: Any, rules: CellRules, exact: Any = None) -> tuple[Any, list[str]]:
    """The table with numbers as numbers and blanks as missing, and what was decided.

    If `exact` is given, numbers are read from its spelling of the same cells.
    """
    columns = dict(zip(table.column_names, table.columns, strict=True))
    readings = [Reading(n, cells, rules) for n, cells in columns.items() if is_text(cells.type)]
    for reading in readings:
        columns[reading.name] = (
            reading.as_codes() if reading.name in rules.as_text else reading.cells
        )
    readings = [reading for reading in readings if reading.name not in rules.as_text]
    if exact is not None:
        readings = [Reading(reading.name, exact[reading.name], rules) for reading in readings]
    evidence = {reading.marks[0] for reading in readings if len(reading.marks) == 1}
    decided: dict[str, list[str]] = {}
    for reading in readings:
        if not len(reading.values):
            continue
        if not reading.marks:
            reading.check_no_strays()
            continue
        mark = reading.mark(evidence)
        columns[reading.name] = reading.numbers(mark)
        findings = {
            "Read commas as decimal marks in {}; --decimal": mark == "," and reading.having(","),
            "Read thousands separators in {}; --decimal": reading.having(".,".replace(mark, "")),
            "Read {} as numbers without their unit; --categorical": reading.has_unit,
        }
        for note in (note for note, is_found in findings.items() if is_found):
            decided.setdefault(note, []).append(reading.name)
    notes = [f"{note.format(in_words(names, 6))} changes that." for note, names in decided.items()]
    return pa.table(columns), notes


def is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _without_unit(values: Any) -> Any:
    """Strip a currency or a unit, such as $ or kg, that most of the cells have."""
    if pc.all(pc.match_substring_regex(values[:20], r"^[-+]?[\d.,]+$"), min_count=0).as_py():
        return values
    sign, before, number, after = pc.extract_regex(values, WITH_UNIT).flatten()
    nothing = pa.scalar("", sign.type)
    units = pc.binary_join_element_wise(before, after, nothing)
    counts = pc.value_counts(units.filter(pc.not_equal(units, nothing))).to_pylist()
    commonest = max(counts, key=lambda entry: entry["counts"], default={"counts": 0})
    if 2 * commonest["counts"] <= len(values):
        return values
    unit = pa.scalar(commonest["values"], sign.type)
    # A few values such as "1st" or "12m" are as likely to be labels.
    if len(values) <= MOST_CODES and not pc.match_substring_regex(unit, f"{CURRENCY}|%").as_py():
        return values
    has_it = pc.equal(units, unit).fill_null(False)
    return pc.if_else(has_it, pc.binary_join_element_wise(sign, number, nothing), values)
