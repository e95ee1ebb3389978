"""Count tables of pairs of variables, from rows in memory, sparse columns or a row source."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.rows import RowSource, added
from shortlist.data.terms import starts_of
from shortlist.kernels import bins, counts
from shortlist.kernels.threads import in_ranges
from shortlist.measures.binning import Coding
from shortlist.measures.quantiles import BinRule, Cuts

# One word of a bit set does for 64 rows, but each cell of a table needs its own sweep.
CELLS_FOR_BITS = 150
LEVELS_FOR_BITS = 12


@dataclass(frozen=True)
class Pairs:
    """Tables of a[i] by b[i], and by the target too if `depth`, its levels, is more than 1."""

    a: Array
    b: Array
    depth: int
    starts: Array

    @classmethod
    def of(cls, a: Array, b: Array, depth: int, levels: Array) -> "Pairs":
        return cls(a, b, depth, starts_of(levels[a] * levels[b] * depth))

    def counted(self, kernel: Callable[..., None], data: tuple[Any, ...], work: float) -> Array:
        tables = np.zeros(self.starts[-1])
        in_ranges(
            lambda first, last: kernel(*data, self.a, self.b, first, last, self.starts, tables),
            len(self.a),
            work,
        )
        return tables


class Counter(Protocol):
    """The last variable is the target."""

    @property
    def levels(self) -> Array: ...

    @property
    def n_rows(self) -> int: ...

    def tables(self, pairs: Pairs) -> Array: ...


@dataclass(frozen=True)
class DenseCounter:
    codes: Array
    levels: Array
    weights: Array | None

    @property
    def n_rows(self) -> int:
        return int(self.codes.shape[1])

    def tables(self, pairs: Pairs) -> Array:
        if not len(pairs.a):
            return np.empty(0)
        cells, visits = pairs.starts[-1], len(pairs.a) * self.n_rows
        few_levels = self.levels.max() <= LEVELS_FOR_BITS and cells <= CELLS_FOR_BITS * len(pairs.a)
        if few_levels and self.weights is None and self.n_rows >= 2 * cells / len(pairs.a):
            bits = self._bits
            third = bits[-1, : pairs.depth] if pairs.depth > 1 else np.full_like(bits[0, :1], -1)
            work = cells * self.n_rows / 32
            return pairs.counted(counts.count_bits, (bits, self.levels, third), work)
        third = self.codes[-1] if pairs.depth > 1 else np.zeros_like(self.codes[-1])
        weights = np.empty(0) if self.weights is None else self.weights
        data = (self.codes, self.levels, third, pairs.depth, weights)
        return pairs.counted(counts.count_codes, data, 8 * visits)

    @cached_property
    def _bits(self) -> Array:
        n_bytes = -(-self.n_rows // 8)
        bits = np.zeros((len(self.codes), self.levels.max(), -(-n_bytes // 8) * 8), dtype=np.uint8)
        step = max(1, 2**18 // self.n_rows)

        def pack(first: int, last: int) -> None:
            for start in range(first, last, step):
                part = slice(start, min(start + step, last))
                for level in range(self.levels[part].max()):
                    bits[part, level, :n_bytes] = np.packbits(self.codes[part] == level, axis=1)

        in_ranges(pack, len(self.codes), self.codes.size)
        return bits.view(np.int64)


@dataclass(frozen=True)
class StreamedCounter:
    """One pass for each batch of tables."""

    source: RowSource
    coding: Coding

    @cached_property
    def levels(self) -> Array:
        return self.coding.levels

    @property
    def n_rows(self) -> int:
        return self.coding.n_rows

    def tables(self, pairs: Pairs) -> Array:
        coding, levels = self.coding, self.levels
        return self.source.reduce(
            lambda sample: DenseCounter(coding.codes(sample), levels, sample.weights).tables(pairs),
            added,
        )


class SparseCounter:
    """Visits only the stored values, and gets the zeros' counts by subtraction."""

    def __init__(self, design: Design, rule: BinRule) -> None:
        block = design.dense()
        X = sparse_columns(block.X)
        design.require_finite(X.data, block.y)
        self.n_rows, width = X.shape
        starts, codes = X.indptr.astype(np.int64), np.zeros(X.nnz, dtype=np.uint8)
        zero_codes, self.levels = np.zeros(width, np.int64), np.zeros(width + 1, np.int64)
        setting = (self.n_rows, rule.bins, rule.most_distinct, codes, zero_codes, self.levels)
        in_ranges(
            lambda *span: bins.bin_sparse(X.data, starts, *span, *setting), width, 200 * X.nnz
        )
        target = block.y.astype(np.int64)
        if design.target.classes is None:
            cuts = Cuts.of(block.y[:, None].copy(), rule)
            target = np.searchsorted(cuts.edges[0, : cuts.n_bins[0] - 1], block.y, side="right")
        self.levels[-1] = target.max() + 1
        self._data = (codes, X.indices.astype(np.int32), starts, zero_codes, target, self.levels)
        self._target, self._stored = target, np.diff(starts)
        self._weights = np.ones(self.n_rows) if block.weights is None else block.weights

    def tables(self, pairs: Pairs) -> Array:
        third = self._target if pairs.depth > 1 else np.zeros_like(self._target)
        data = (*self._data, third, pairs.depth, self._weights)
        return pairs.counted(counts.count_sparse, data, 20 * self._stored[pairs.a].sum())


def sparse_columns(X: Any) -> Any:
    """A float CSC copy that stores each value once, and no zeros."""
    X = X.tocsc(copy=True).astype(np.float64, copy=False)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X
