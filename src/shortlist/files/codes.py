"""Find the values that stand for a gap: numbers such as -999, and NA in a target of text."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product, takewhile
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shortlist._types import Array
from shortlist.display.summary import in_words
from shortlist.files.cells import is_text
from shortlist.files.source import read_column, scan_columns
from shortlist.files.spellings import NO_VALUE, PLAIN_NUMBER

_NINES = re.compile(r"-?9+(\.9+)?")
_ROUND_NEGATIVE = re.compile(r"-([1-9]\d?0+|(\d)\2+)")
# Surveys keep 97 and 98 beside 99, and these would hide how far out it lies.
_BESIDE_NINES = re.compile(r"-?9+[678]|-[78]")
MOST_CODES_A_SIDE = 4


def spelt(value: float) -> str:
    """A number as it was typed, also if it was then stored in single precision."""
    single = np.float32(value) if abs(value) < 1e7 else None
    exact = single if single is not None and float(single) == value else float(value)
    return np.format_float_positional(exact, trim="-")


def find_codes(data: Any, names: list[str]) -> dict[str, list[float]]:
    """By column, the repeated nines or round negative numbers far outside its other values.

    Only a column whose least or greatest value looks like a code is read a second time.
    """
    schema = data.schema
    numeric = [name for name in names if _is_number(schema.field(name).type)]
    suspects = {
        name: _Values.of(read_column(data, name))
        for name, ends in _extremes(data, numeric).items()
        if ends is None or any(_is_code_like(float(end)) for end in ends)
    }
    # A code that is beyond doubt in one column needs less evidence in the others.
    known = {spelt(c) for values in suspects.values() for c in values.codes(()) if abs(c) >= 99}
    found = {name: values.codes(known) for name, values in suspects.items()}
    return {name: codes for name, codes in found.items() if codes}


def codes_note(codes: dict[str, list[float]]) -> list[str]:
    by_code: dict[str, list[str]] = {}
    for name, own in codes.items():
        by_code.setdefault(in_words([spelt(code) for code in own]), []).append(name)
    return [
        f"Read {code} as missing in {in_words(names, 12)}; --keep-codes changes that."
        for code, names in by_code.items()
    ]


def target_gaps(data: Any, target: str) -> list[str]:
    """The target's labels that spell a gap, unless fewer than two classes would be left."""
    if not is_text(_plain_type(data.schema.field(target).type)):
        return []
    labels = pc.unique(read_column(data, target)).drop_null().to_pylist()
    gaps = sorted(label for label in labels if label.strip().casefold() in ("", *NO_VALUE))
    return gaps if len(labels) - len(gaps) >= 2 else []


def named_gaps(data: Any, cells: Collection[str]) -> dict[str, list[Any]]:
    """By column, the values that `--na` spells, in a file that has its own types."""
    numbers = [float(cell) for cell in cells if PLAIN_NUMBER.fullmatch(cell)]
    found = {}
    for field in data.schema if cells else ():
        if is_text(_plain_type(field.type)):
            found[field.name] = _held(read_column(data, field.name), list(cells))
        elif numbers and _is_number(field.type):
            found[field.name] = _held(read_column(data, field.name), numbers)
    return {name: values for name, values in found.items() if values}


def blanked(column: Any, values: list[Any]) -> Any:
    return pc.if_else(_is_among(column, values), pa.scalar(None, column.type), column)


def _held(column: Any, values: list[Any]) -> list[Any]:
    return [value for value in values if pc.any(_is_among(column, [value])).as_py()]


def _is_among(column: Any, values: list[Any]) -> Any:
    if not _is_number(column.type):
        return pc.is_in(column.cast(pa.large_string()), pa.array(values, pa.large_string()))
    kind = pa.float32() if column.type == pa.float32() else pa.float64()
    return pc.is_in(column.cast(kind, safe=False), pa.array(values, pa.float64()).cast(kind))


@dataclass(frozen=True)
class _Values:
    """A column's distinct finite values in order, and how often each occurs."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, column: Any) -> Self:
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        return cls(*np.unique(numbers[np.isfinite(numbers)], return_counts=True))

    def codes(self, known: Collection[str]) -> list[float]:
        """The most values at the two ends that are all codes, given the values between them."""
        n = len(self.values)
        low = _leading_codes(v for v in self.values[:MOST_CODES_A_SIDE] if v < 0)
        high = _leading_codes(v for v in self.values[::-1][:MOST_CODES_A_SIDE] if v > 0)
        for below, above in sorted(product(range(low + 1), range(high + 1)), key=sum, reverse=True):
            others = _Values(self.values[below : n - above], self.counts[below : n - above])
            sides = [side for side in (np.arange(below), np.arange(n - above, n)) if len(side)]
            if len(others.values) < 2 or others._are_prices():
                continue
            if all(self._are_codes(side, others, known) for side in sides):
                return [float(self.values[i]) for side in sides for i in side]
        return []

    def _are_codes(self, side: Array, others: "_Values", known: Collection[str]) -> bool:
        nearest = float(min(self.values[side], key=abs))
        edge = others.values[0 if nearest < 0 else -1]
        if edge / nearest > 2 / 3:
            return False
        if spelt(nearest) in known:
            return True
        # The nearest must repeat by itself, or a heavy tail's last few values would pass.
        is_repeated = self.counts[side][np.argmin(abs(self.values[side]))] > 1
        return bool(is_repeated and others._is_far(nearest, abs(nearest - edge)))

    def _is_far(self, code: float, distance: float) -> bool:
        values, span = self.values, self.values[-1] - self.values[0]
        if code > 0:
            shares = self.counts.cumsum() / self.counts.sum()
            first, median, third = values[shares.searchsorted([0.25, 0.5, 0.75])]
            # In a long tail, as of gains or claims, a cap of 99999 is a real and large amount.
            has_long_tail = values[-1] - median > 10 * (third - first)
            return bool(distance > span * (10 if has_long_tail else 1 if code >= 99 else 2))
        quarter = len(values) // 4
        is_apart = distance > 2 * (values[-1 - quarter] - values[quarter])
        if values[0] >= 0 and code <= -99:
            return bool(is_apart or _NINES.fullmatch(spelt(code)))
        if values[0] >= 0 and code > -10:
            return bool(is_apart or (values[0] - code < values[-1] and len(values) > 20))
        return bool(is_apart and distance > span / (2 if code <= -99 else 1))

    def _are_prices(self) -> bool:
        """Among 4.99 and 19.99, 99.99 is one more price."""
        some = self.values[:: len(self.values) // 50 + 1]
        return 2 * sum(spelt(value).endswith("9") for value in some) > len(some)


def _is_code_like(value: float) -> bool:
    return abs(value) >= 9 and bool(
        _NINES.fullmatch(text := spelt(value)) or _ROUND_NEGATIVE.fullmatch(text)
    )


def _leading_codes(values: Iterable[float]) -> int:
    run = list(takewhile(lambda v: _is_code_like(v) or _BESIDE_NINES.fullmatch(spelt(v)), values))
    return len(run) if run and _is_code_like(run[0]) else 0


def _extremes(data: Any, names: list[str]) -> dict[str, list[Any] | None]:
    """Values among which are each column's least and greatest; None where they are not known."""
    if isinstance(data, pa.Table):
        return scan_columns(_ends, data, names)
    # Parquet keeps them for each row group, so no rows are read.
    groups = [group.statistics for file in data.get_fragments() for group in file.row_groups]
    known = {name: [group[name] for group in groups if group.get(name)] for name in names}
    return {
        name: [min(s["min"] for s in own), max(s["max"] for s in own)] if own else None
        for name, own in known.items()
    }


def _ends(column: Any) -> list[Any]:
    # NumPy on one copy is several times quicker than pyarrow's min_max.
    values = column.combine_chunks().to_numpy(zero_copy_only=False)
    return [np.fmin.reduce(values), np.fmax.reduce(values)]


def _plain_type(kind: Any) -> Any:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _is_number(kind: Any) -> bool:
    is_float = kind in (pa.float32(), pa.float64())
    return bool(is_float or pa.types.is_integer(kind))
