"""An orthonormal basis of some columns, updated as columns come and go."""

from math import sqrt

import numpy as np

from shortlist._types import Array
from shortlist.measures.moments import squared_norms
from shortlist.solvers.compression import ALIASED

# Updates by subtraction keep too few digits once this share of a squared length is left.
CANCELLED = 1e-6
# Rounding error under this share of a column's length is too small to show in other columns.
NEGLIGIBLE = 1e-12
ALL = slice(None)


class Basis:
    """With k independent members of X: Q (k orthonormal rows), QX, Qy, and the residual of y.

    Row i of `dual` is orthogonal to every member but the i-th, so it is the direction that
    is lost when that member leaves.

    A column that is a combination of members carries their rounding error as well as its own:
    with a large and c = a + b, what a and c leave of b is c's rounding, which is large for b.
    """

    def __init__(self, X: Array, y: Array, squares: Array, noise: Array) -> None:
        self.X, self.y, self.squares, self.noise = X, y, squares, noise
        self._target_products = y @ X
        lengths = np.sqrt(squares)
        rounding = noise - ALIASED * lengths
        is_coarse = (rounding > NEGLIGIBLE * lengths) & (lengths > noise)
        self._rounding = rounding * is_coarse if is_coarse.any() else None
        self.reset([])

    @property
    def is_sharp(self) -> bool:
        """Whether no column's rounding error can show in the others."""
        return self._rounding is None

    @property
    def left(self) -> Array:
        """The squared length of each column outside the members, or 0 if it may be rounding."""
        if self._blur < CANCELLED:
            return self._left
        return self._left * (self._left > self._tolerance(ALL) ** 2)

    @property
    def QX(self) -> Array:
        """An aliased column appears as the exact combination that it is but for rounding."""
        if self._rounding is None or not self.aliased:
            return self._QX
        shares = self.dual @ self._QX[:, self.aliased]
        reach = np.sqrt(squared_norms(self.dual.T))[:, None] * self._tolerance(self.aliased)
        cleaned = self._QX.copy()
        cleaned[:, self.aliased] = self._QX[:, self.members] @ (shares * (abs(shares) > reach))
        return cleaned

    def reset(self, columns: list[int]) -> None:
        """Start again from these columns. Each is aliased if the earlier ones span it."""
        self.members: list[int] = []
        self.aliased: list[int] = []
        self.residual = self.y.copy()
        self.rss = float(self.y @ self.y)
        self._left = self.squares.copy()
        self.products = self._target_products.copy()
        self.rank = 0
        # At most this share of any column's squared length is the members' rounding error.
        self._blur = 0.0
        self._rows = np.empty((0, sum(self.X.shape) + 1))
        self._dual = np.empty((0, 0))
        self._resize(0)
        if 2 < len(columns) <= len(self.y):
            Q, R = np.linalg.qr(self.X[:, columns])
            if (np.abs(np.diag(R)) > self.noise[columns]).all():
                dual = np.linalg.inv(R)
                blurs = [] if self._rounding is None else self._rounding[columns] ** 2 @ dual**2
                if max(blurs, default=0) < 1:
                    self._adopt(columns, Q.T, dual)
                    self._blur = float(sum(blurs))
                    return
        for column in columns:
            self.add(column)

    def add(self, column: int) -> None:
        k, Q = self.rank, self.Q
        inside = self._QX[:, column]
        outside = self.X[:, column] - inside @ Q
        square = outside @ outside
        if square < self.squares[column] / 4:
            # Much has cancelled, so a second projection removes what rounding left of the first.
            again = Q @ outside
            outside -= again @ Q
            inside, square = inside + again, outside @ outside
        length, share, inherited = sqrt(square), self.dual @ inside, 0.0
        if self._rounding is not None:
            errors = self._rounding.take(self.members) * share
            inherited = float(errors @ errors)
        tolerance = self.noise.item(column) ** 2 + inherited
        if square <= tolerance:
            self.aliased.append(column)
            return
        if self._rounding is not None:
            self._blur += tolerance / square
        self._resize(k + 1)
        self.members.append(column)
        self.dual[:k, k], self.dual[k, :k], self.dual[k, k] = share / -length, 0, 1 / length
        direction = np.divide(outside, length, out=self.Q[k])
        np.matmul(direction, self.X, out=self._QX[k])
        self.Qy[k] = direction @ self.residual
        self._account_for_last(1)

    def remove(self, columns: list[int]) -> None:
        leaving = set(columns)
        waiting = [column for column in self.aliased if column not in leaving]
        positions = [i for i, column in enumerate(self.members) if column in leaving]
        inflation = squared_norms(self.dual[positions].T) * self.squares[self.members][positions]
        if (inflation > 1 / CANCELLED).any():
            self.reset([column for column in self.members if column not in leaving] + waiting)
            return
        for position in reversed(positions):
            self._remove_member(position)
        self.aliased = []
        for column in waiting:
            self.add(column)

    def outside(self, columns: Array) -> Array:
        """What the members leave unexplained of these columns, computed in full."""
        outside = self.X[:, columns] - self.Q.T @ self._QX[:, columns]
        outside -= self.Q.T @ (self.Q @ outside)
        if self._rounding is not None:
            outside *= squared_norms(outside) > self._tolerance(columns) ** 2
        return outside

    def _tolerance(self, columns: Array | list[int] | slice) -> Array:
        """The length below which what the members leave of a column is rounding error."""
        assert self._rounding is not None
        errors = self._rounding[self.members, None] * self.dual
        inherited = squared_norms(errors @ self._QX[:, columns])
        return np.sqrt(self.noise[columns] ** 2 + inherited)

    def _remove_member(self, position: int) -> None:
        """Reflect the lost direction onto the last row of Q, and give that row up."""
        k, dual = self.rank, self.dual
        mirror = dual[position] / np.linalg.norm(dual[position])
        mirror[-1] += np.copysign(1, mirror[-1])
        scaled = mirror / abs(mirror[-1])
        self._rows[:k] -= np.multiply.outer(scaled, mirror @ self._rows[:k])
        dual -= np.multiply.outer(dual @ mirror, scaled)
        self._account_for_last(-1)
        dual[position] = dual[-1]
        self.members[position] = self.members[-1]
        self.members.pop()
        self._resize(k - 1)

    def _account_for_last(self, sign: int) -> None:
        row, along = self._QX[-1], sign * self.Qy[-1]
        self.residual -= along * self.Q[-1]
        self.rss = float(self.residual @ self.residual)
        self.products -= along * row
        self._left -= row * row if sign > 0 else -row * row

    def _adopt(self, columns: list[int], Q: Array, dual: Array) -> None:
        self._resize(len(columns))
        self.members = list(columns)
        self.Q[:], self._QX[:], self.Qy[:] = Q, Q @ self.X, Q @ self.y
        self.dual[:] = dual
        self.residual -= self.Qy @ Q
        self.residual -= (Q @ self.residual) @ Q
        self.rss = float(self.residual @ self.residual)
        self.products = self.residual @ self.X
        self._left -= squared_norms(self._QX)

    def _resize(self, rank: int) -> None:
        k, length = self.rank, len(self.y)
        if rank > len(self._rows):
            room = min(max(2 * rank, 32), max(rank, length))
            rows, dual = np.empty((room, self._rows.shape[1])), np.empty((room, room))
            rows[:k], dual[:k, :k] = self._rows[:k], self._dual[:k, :k]
            self._rows, self._dual = rows, dual
        rows = self._rows[:rank]
        self.Q, self._QX, self.Qy = rows[:, :length], rows[:, length:-1], rows[:, -1]
        self.rank, self.dual = rank, self._dual[:rank, :rank]
