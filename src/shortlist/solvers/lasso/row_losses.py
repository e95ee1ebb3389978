"""A family's weighted mean loss on one fit's training rows, with its derivatives by row."""

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block
from shortlist.families import Family
from shortlist.families.expansion import Expansion
from shortlist.kernels.descent import class_losses


class RowLoss:
    """`shares` are the rows' weights, which add up to 1 and are 0 outside the training rows."""

    def __init__(self, family: Family, block: Block, shares: Array) -> None:
        self.family, self.y, self.shares = family, block.y, shares

    @staticmethod
    def of(family: Family, block: Block, shares: Array) -> "RowLoss":
        if family.is_least_squares:
            return RowLoss(family, block, shares)
        return (ClassLoss if family.fused_loss == "softmax" else FamilyLoss)(family, block, shares)

    def evaluate(
        self, eta: Array, intercepts: Array, extra: Array, slopes: Array, curvatures: Array
    ) -> float:
        """It writes the last two. It may improve `extra`, and then `intercepts` and `eta` too."""
        errors, curvatures[:] = eta[0] - self.y, self.shares
        return float(np.multiply(errors, self.shares, out=slopes[0]) @ errors / 2)

    def hessian(self, X: Array, eta: Array, extra: Array, curvatures: Array) -> Array:
        """Of variables by rows."""
        rooted = X * np.sqrt(curvatures)
        return rooted @ rooted.T


class ClassLoss(RowLoss):
    def evaluate(
        self, eta: Array, intercepts: Array, extra: Array, slopes: Array, curvatures: Array
    ) -> float:
        return class_losses(eta, self.y, self.shares, slopes, curvatures)


class FamilyLoss(RowLoss):
    def __init__(self, family: Family, block: Block, shares: Array) -> None:
        rows = np.flatnonzero(shares)
        self.family, order = family.arranged(block.take(rows))
        self.rows = rows[order]
        # Of the size of a row's own weight, which is what the families' floors assume.
        self.count = len(rows)
        self.y, self.weights = block.response[self.rows], shares[self.rows] * self.count

    def evaluate(
        self, eta: Array, intercepts: Array, extra: Array, slopes: Array, curvatures: Array
    ) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            own = self._expanded(eta, extra)
            if len(extra):
                own = self._with_extra_improved(own, eta, intercepts, extra)
            slopes[0, self.rows], curvatures[self.rows] = (
                own.slopes / self.count,
                own.curvatures / self.count,
            )
            return float(own.loss() / self.count)

    def hessian(self, X: Array, eta: Array, extra: Array, curvatures: Array) -> Array:
        X = X.take(self.rows, axis=1)
        return self._expanded(eta, extra).times(X) @ X.T / self.count

    def _expanded(self, eta: Array, extra: Array) -> Expansion:
        family = self.family.but(extra=extra.copy()) if len(extra) else self.family
        return family.expand(self.y, eta[:, self.rows], self.weights, 0.0)

    def _with_extra_improved(
        self, own: Expansion, eta: Array, intercepts: Array, extra: Array
    ) -> Expansion:
        """By one Newton step of it and the intercept, or as much of one as helps."""
        leading = np.eye(1 + len(extra), 1).repeat(len(self.rows), axis=1)
        if not np.isfinite(products := own.products(leading, leading)).all():
            return own
        newton = -np.linalg.lstsq(products[:-1], products[-1])[0]
        for step in np.outer(0.25 ** np.arange(4), newton):
            moved = self.family.but(extra=extra).stepped(step[1:]).extra
            if (new := self._expanded(eta + step[0], moved)).loss() <= own.loss():
                eta += step[0]
                intercepts += step[0]
                extra[:] = moved
                return new
        return own
