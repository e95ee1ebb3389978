"""Give every candidate column, and the target, a small whole number for each row."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design, refuse_gaps
from shortlist.data.encoding import Encoding, Levels
from shortlist.data.rows import BLOCK_CELLS, RowSource, Sample
from shortlist.data.table import Table
from shortlist.data.target import Target
from shortlist.kernels.threads import in_order, thread_count
from shortlist.measures.quantiles import BinRule, Cuts, Infinite, column_chunks, streamed_cuts

FIRST = np.arange(1)


@dataclass(frozen=True)
class Coding:
    """Variables are the candidate columns, term by term, and then the target."""

    columns: Array
    factors: dict[int, Levels]
    """By variable."""
    numbers: Array
    """The other variables, but for the target."""
    cuts: Cuts
    """For `numbers`, and then for a target that is a quantity."""
    target: Target
    rule: BinRule
    n_rows: int
    takes_gaps: bool

    @classmethod
    def of(cls, design: Design, encoding: Encoding, crossed: int) -> Self:
        columns = encoding.sources.values
        is_factor = np.isin(columns, list(encoding.levels))
        factors = {v: encoding.levels[columns[v]] for v in np.flatnonzero(is_factor).tolist()}
        numbers = np.flatnonzero(~is_factor)
        try:
            n_rows, cuts = _find_cuts(design.source, columns[numbers], design.target, crossed)
        except Infinite:
            cuts = None
        if cuts is None or (encoding.fills is None and cuts.has_gaps.any()):
            refuse_gaps(design.source, columns, design.target.name)
        rule, takes_gaps = BinRule.of(n_rows, crossed), encoding.fills is not None
        return cls(columns, factors, numbers, cuts, design.target, rule, n_rows, takes_gaps)

    @property
    def levels(self) -> Array:
        """How many codes each variable has."""
        levels = np.empty(len(self.columns) + 1, dtype=np.int64)
        binned = self.cuts.n_bins + self.cuts.has_gaps
        levels[self.numbers], levels[-1] = binned[:-1], self.target.n_classes or binned[-1]
        levels[list(self.factors)] = [len(factor.values) for factor in self.factors.values()]
        return levels

    def codes(self, sample: Sample) -> Array:
        """Variables by rows."""
        dtype = np.uint8 if self.levels.max() <= 256 else np.uint16
        codes = np.empty((len(self.columns) + 1, sample.n_rows), dtype=dtype)
        write_bins(sample.table, self.columns[self.numbers], self.cuts, self.numbers, codes)
        for variable, factor in self.factors.items():
            found = factor.codes(sample.table, self.columns[variable])
            if found.min() < 0:
                if not self.takes_gaps:
                    refuse_gaps(sample, self.columns, self.target.name)
                # Too few for a level of their own, so they go where they change least.
                found = np.where(found < 0, factor.shares.argmax(), found)
            codes[variable] = found
        y = self.target.encode(sample.y)
        if self.target.classes is None:
            self.cuts.write(y[:, None].copy(), len(self.numbers), FIRST + len(self.columns), codes)
        else:
            codes[-1] = y
        return codes


def _find_cuts(source: RowSource, columns: Array, target: Target, crossed: int) -> tuple[int, Cuts]:
    def read(part: slice | None, sample: Sample) -> Array:
        if part is None:
            return target.encode(sample.y)[:, None].copy()
        return _read(sample.table, columns[part])

    if not isinstance(source, Sample):
        chunks = column_chunks(len(columns), BLOCK_CELLS // 32)
        return streamed_cuts(source, [partial(read, part) for part in [*chunks, None]], crossed)
    rule = BinRule.of(source.n_rows, crossed)
    of_target = Cuts.of(read(None, source), rule)
    return source.n_rows, Cuts.joined([*cuts_in_memory(source.table, columns, rule), of_target])


def cuts_in_memory(table: Table, columns: Array, rule: BinRule) -> list[Cuts]:
    """A few columns at a time."""
    mapper = in_order if table.n_rows * len(columns) > BLOCK_CELLS else map
    chunks = _read_chunks(table, len(columns))
    return [*mapper(lambda part: Cuts.of(_read(table, columns[part]), rule), chunks)]


def write_bins(table: Table, columns: Array, cuts: Cuts, rows: Array, codes: Array) -> None:
    """Code these columns, which are the first of `cuts`, into these rows of `codes`."""
    for part in _read_chunks(table, len(columns)):
        cuts.write(_read(table, columns[part]), part.start, rows[part], codes)


def _read_chunks(table: Table, n_columns: int) -> list[slice]:
    """A row-major array is read fastest in long stretches of each row, and needs no copy."""
    n_rows = table.n_rows
    if isinstance(table.native, np.ndarray) and table.native.flags.c_contiguous:
        n_rows = min(n_rows, BLOCK_CELLS // min(256, -(-max(n_columns, 1) // thread_count())))
    return column_chunks(n_columns, n_rows)


def _read(table: Table, columns: Array) -> Array:
    X = Encoding.numbers(table, columns)
    X = X if X.dtype in (np.float64, np.float32, np.int64, np.int8, np.uint8) else X.astype(float)
    # Numba compiles again for read-only arrays, so all are passed as such.
    X = X.view()
    X.flags.writeable = False
    return X
