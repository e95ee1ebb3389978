"""An orthonormal basis of some columns, updated as columns come and go."""

from math import sqrt

import numpy as np

from shortlist._types import Array
from shortlist.measures.moments import squared_norms

# Updates by subtraction keep too few digits once this share of a squared length is left.
CANCELLED = 1e-6


class Basis:
    """With k independent members of X: Q (k orthonormal rows), QX, Qy, and the residual of y.

    Row i of `dual` is orthogonal to every member but the i-th, so it is the direction that
    is lost when that member leaves.
    """

    def __init__(self, X: Array, y: Array, squares: Array, noise: Array) -> None:
        self.X, self.y, self.squares, self.noise = X, y, squares, noise
        self._target_products = y @ X
        self.reset([])

    def reset(self, columns: list[int]) -> None:
        """Start again from these columns. Each is aliased if the earlier ones span it."""
        self.members: list[int] = []
        self.aliased: list[int] = []
        self.residual = self.y.copy()
        self.rss = float(self.y @ self.y)
        self.left = self.squares.copy()
        self.products = self._target_products.copy()
        self.rank = 0
        self._rows = np.empty((0, sum(self.X.shape) + 1))
        self._dual = np.empty((0, 0))
        self._resize(0)
        if 2 < len(columns) <= len(self.y):
            Q, R = np.linalg.qr(self.X[:, columns])
            if (np.abs(np.diag(R)) > self.noise[columns]).all():
                self._adopt(columns, Q.T, R)
                return
        for column in columns:
            self.add(column)

    def add(self, column: int) -> None:
        k, Q = self.rank, self.Q
        inside = self.QX[:, column]
        outside = self.X[:, column] - inside @ Q
        square = outside @ outside
        if square < self.squares[column] / 4:
            # Much has cancelled, so a second projection removes what rounding left of the first.
            again = Q @ outside
            outside -= again @ Q
            inside, square = inside + again, outside @ outside
        length = sqrt(square)
        if length <= self.noise[column]:
            self.aliased.append(column)
            return
        share = self.dual @ inside
        self._resize(k + 1)
        self.members.append(column)
        self.dual[:k, k], self.dual[k, :k], self.dual[k, k] = share / -length, 0, 1 / length
        direction = np.divide(outside, length, out=self.Q[k])
        np.matmul(direction, self.X, out=self.QX[k])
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
        outside = self.X[:, columns] - self.Q.T @ self.QX[:, columns]
        return outside - self.Q.T @ (self.Q @ outside)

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
        row, along = self.QX[-1], sign * self.Qy[-1]
        self.residual -= along * self.Q[-1]
        self.rss = float(self.residual @ self.residual)
        self.products -= along * row
        self.left -= row * row if sign > 0 else -row * row

    def _adopt(self, columns: list[int], Q: Array, R: Array) -> None:
        self._resize(len(columns))
        self.members = list(columns)
        self.Q[:], self.QX[:], self.Qy[:] = Q, Q @ self.X, Q @ self.y
        self.dual[:] = np.linalg.inv(R)
        self.residual -= self.Qy @ Q
        self.residual -= (Q @ self.residual) @ Q
        self.rss = float(self.residual @ self.residual)
        self.products = self.residual @ self.X
        self.left -= squared_norms(self.QX)

    def _resize(self, rank: int) -> None:
        k, length = self.rank, len(self.y)
        if rank > len(self._rows):
            room = min(max(2 * rank, 32), max(rank, length))
            rows, dual = np.empty((room, self._rows.shape[1])), np.empty((room, room))
            rows[:k], dual[:k, :k] = self._rows[:k], self._dual[:k, :k]
            self._rows, self._dual = rows, dual
        rows = self._rows[:rank]
        self.Q, self.QX, self.Qy = rows[:, :length], rows[:, length:-1], rows[:, -1]
        self.rank, self.dual = rank, self._dual[:rank, :rank]
