"""What the lasso needs of a table, whichever way it is read."""

from typing import Protocol

from shortlist._types import Array
from shortlist.families import Family, Totals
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


def new_batch(table: LassoTable, penalty: Penalty) -> Batch:
    """Evaluated, at no coefficients."""
    if isinstance(table, MomentTable):
        return MomentBatch(table, penalty)
    assert isinstance(table, RowTable)
    return (TallBatch if table.is_tall else RowBatch)(table, penalty)
