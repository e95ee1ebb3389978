"""LinearRegression's and Ridge's answers for many subsets of one set of training rows."""

from functools import cached_property

import numpy as np

from shortlist._types import Array
from shortlist.data.terms import Ragged
from shortlist.solvers.compression import Compressed
from shortlist.solvers.objectives import Objective

MOST_COLUMNS_FOR_ALL_PAIRS = 2000
# Normal equations keep 8 digits while no column has less than this share to itself.
SAFE_SHARE = 1e-8


class RidgeSolver:
    """Coefficients come back in the units of the data, whatever the objective's scaling."""

    def __init__(self, data: Compressed, objective: Objective) -> None:
        self.data, self.cutoff = data, objective.cutoff
        self.alpha = objective.alpha * (data.weight if objective.is_per_row else 1)
        self.spread = data.spread
        self.unit = (self.spread > 0) / np.where(
            objective.is_scaled & (self.spread > 0), self.spread, 1
        )
        self.rows = np.ascontiguousarray(data.X.T * self.unit[:, None])
        self.products = self.rows @ data.y
        self._is_tall = len(self.rows) < min(len(data.y), MOST_COLUMNS_FOR_ALL_PAIRS)
        self._descent: _Descent | None = None

    def solve(self, subsets: Ragged) -> Array:
        """The coefficients, laid out as `subsets.values`."""
        slopes = np.empty(len(subsets.values))
        for width in np.unique(subsets.widths):
            members = np.flatnonzero(subsets.widths == width)
            for batch in np.array_split(
                members, min(len(members), 1 + len(members) * width**2 // 2**22)
            ):
                places = subsets.starts[batch, None] + np.arange(width)
                slopes[places] = self._solve_alike(subsets.values[places])
        return slopes * self.unit[subsets.values]

    def descend(self, columns: Array) -> Array:
        """The coefficients. Those of a subset of the last call's columns come by downdating."""
        if self._descent is None or not self._descent.serves(columns):
            self._descent = None
            if (
                len(columns) < self.rows.shape[1]
                and self._is_safe(normal := self._normal(columns[None]))[0]
            ):
                self._descent = _Descent(columns, np.linalg.inv(normal[0]), self.products[columns])
        slopes = self._descent.keep(columns) if self._descent else self._solve_hard(columns)
        return slopes * self.unit[columns]

    @cached_property
    def _gram(self) -> Array:
        return self.rows @ self.rows.T

    @cached_property
    def _all_safe(self) -> bool:
        return self._is_tall and bool(
            self._is_safe(self._normal(np.arange(len(self.rows))[None]))[0]
        )

    def _normal(self, columns: Array) -> Array:
        if self._is_tall:
            normal = self._gram[columns[:, :, None], columns[:, None, :]]
        else:
            chosen = self.rows[columns]
            normal = chosen @ chosen.mT
        return normal + self.alpha * np.eye(columns.shape[1])

    def _is_safe(self, normal: Array) -> Array:
        """Whether each matrix is far from where digits are lost or a direction is cut off."""
        diagonal = np.diagonal(normal, axis1=1, axis2=2)
        margin = SAFE_SHARE * diagonal + 1e-300
        if not self.alpha:
            margin += 4 * self.cutoff**2 * diagonal.sum(axis=1, keepdims=True)
        lowered = normal - margin[:, :, None] * np.eye(normal.shape[1])
        try:
            np.linalg.cholesky(lowered)
        except np.linalg.LinAlgError:
            return np.zeros(1, bool) if len(normal) == 1 else np.linalg.eigvalsh(lowered)[:, 0] > 0
        return np.ones(len(normal), dtype=bool)

    def _solve_alike(self, columns: Array) -> Array:
        slopes, safe = np.empty(columns.shape), np.zeros(len(columns), dtype=bool)
        if columns.shape[1] < self.rows.shape[1]:
            normal = self._normal(columns)
            safe = ~safe if self._all_safe else self._is_safe(normal)
            slopes[safe] = np.linalg.solve(normal[safe], self.products[columns[safe], None])[..., 0]
        for i in np.flatnonzero(~safe):
            slopes[i] = self._solve_hard(columns[i])
        return slopes

    def _solve_hard(self, columns: Array) -> Array:
        """More columns than rows, by the dual; or nearly collinear, by the SVD."""
        chosen, y = self.rows[columns], self.data.y
        if len(columns) >= len(y) and self.data.constant is not None:
            kernel = chosen.T @ chosen + self.alpha * np.eye(len(y))
            # Centring took the constant direction away. Nothing lies along it, so it may be filled.
            kernel += np.trace(kernel) / len(y) * np.multiply.outer(*[self.data.constant] * 2)
            if self._is_safe(kernel[None])[0]:
                return chosen @ np.linalg.solve(kernel, y)
        if not self.alpha:
            return np.linalg.lstsq(chosen.T, y, rcond=self.cutoff)[0]
        left, values, right = np.linalg.svd(chosen, full_matrices=False)
        return left @ (values / (values**2 + self.alpha) * (right @ y))


class _Descent:
    """The inverse of the normal equations less a sum of outer products, one a removed column."""

    def __init__(self, columns: Array, inverse: Array, products: Array) -> None:
        self.columns, self.inverse, self.slopes = columns, inverse, inverse @ products
        # The last place, which is never in, stands for all other columns.
        self.position = np.full(columns.max() + 2, len(columns))
        self.position[columns] = np.arange(len(columns))
        self.is_in = np.arange(len(columns) + 1) < len(columns)
        self.removed, self.n_removed = np.empty_like(inverse), 0

    def serves(self, columns: Array) -> bool:
        """Whether they are all still in, and enough of them that starting afresh would not pay."""
        is_in = self.is_in[self.position.take(columns, mode="clip")]
        return 2 * len(columns) >= len(self.columns) and bool(is_in.all())

    def keep(self, columns: Array) -> Array:
        positions, leaving = self.position[columns], self.is_in.copy()
        leaving[positions] = False
        for j in leaving.nonzero()[0].tolist():
            earlier = self.removed[: self.n_removed]
            column = self.inverse[j] - earlier[:, j] @ earlier
            self.slopes -= column * (self.slopes[j] / column[j])
            self.removed[self.n_removed] = column / column[j] ** 0.5
            self.n_removed += 1
        self.is_in ^= leaving
        return self.slopes[positions]
