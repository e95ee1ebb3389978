"""What the lasso needs of a table, whichever way it is read."""

from collections.abc import Sequence
from typing import Protocol

from shortlist._types import Array, Fold
from shortlist.data.design import Design, all_constant_error
from shortlist.families import Family, Totals
from shortlist.solvers.compression import is_wide
from shortlist.solvers.lasso.batch import Batch
from shortlist.solvers.lasso.from_moments import MomentBatch, MomentTable
from shortlist.solvers.lasso.from_rows import RowTable
from shortlist.solvers.lasso.penalty import Penalty
from shortlist.solvers.lasso.row_batches import RowBatch, TallBatch


class LassoTable(Protocol):
    """Column j is (x - origin[j]) * unit[j], and a quantity's fit is y_origin + y_unit * eta."""

    family: Family
    totals: Totals
    origin: Array
    unit: Array
    spread: Array
    y_origin: float
    y_unit: float
    n_rows: int
    fold_weights: Array
    """Of each fold's test rows."""
    variances: Array
    """Fits by columns."""

    def covariances(self, columns: slice) -> Array: ...

    def fingerprints(self) -> Array:
        """Two products of each centred column with random vectors."""

    def deviance(self, loss: float) -> float: ...


def table_in_memory(design: Design, family: Family, folds: Sequence[Fold]) -> LassoTable:
    sample = design.sample
    is_tall = not (sample.table.is_sparse or is_wide(sample.n_rows, design.width))
    if is_tall and family.is_least_squares:
        return MomentTable(design, family, folds, 0)
    return RowTable(design, family, folds)


def penalty_on(table: LassoTable, design: Design, signs: Array, is_lasso: bool) -> Penalty:
    layout, forced = design.encoding.layout, design.terms.space.forced
    penalty = Penalty.of(layout, table.variances, table.covariances, forced, signs)
    if not penalty.varies.any():
        raise all_constant_error()
    return penalty.without_copies(table.fingerprints()) if is_lasso else penalty


def new_batch(table: LassoTable, penalty: Penalty) -> Batch:
    """Evaluated, at no coefficients."""
    if isinstance(table, MomentTable):
        return MomentBatch(table, penalty)
    assert isinstance(table, RowTable)
    return (TallBatch if table.is_tall else RowBatch)(table, penalty)
