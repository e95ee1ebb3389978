"""A family's loss as boosting needs it. `raw` is the trees' sum, outputs by rows, in float32."""

from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block
from shortlist.families import Family, Totals


class Link:
    """From the trees' sum to the family's linear predictor."""

    def __init__(self, family: Family, start: Array, unit: float = 1.0) -> None:
        self.family, self.start, self.unit = family, start, unit

    def eta(self, raw: Array, offset: Array | None) -> Array:
        eta = self.start[:, None] + self.unit * raw.astype(np.float64)
        eta = eta[1:] - eta[0] if len(eta) > 1 else eta
        return eta if offset is None else eta + offset


class Loss:
    """Of any family with one equation. Its own parameters, such as cut points, follow the fit."""

    longest_step = 2.0

    def __init__(self, family: Family, block: Block) -> None:
        self.block, self.n_rows = block, len(block.y)
        self.weights = np.ones(self.n_rows) if block.weights is None else block.weights
        self.link = self._link(family)

    @staticmethod
    def of(family: Family, block: Block) -> "Loss":
        if family.is_least_squares:
            return Squares(family, block)
        return (Classes if family.fused_loss == "softmax" else Loss)(family, block)

    @property
    def n_outputs(self) -> int:
        return len(self.link.start)

    @property
    def spread_follows_mean(self) -> bool:
        """Whether the rows' variance can differ only where their mean does."""
        family = self.link.family
        return family.target.task != "regression"

    def derivatives(self, raw: Array) -> tuple[Array, Array]:
        """Weighted slopes and curvatures, each like `raw`."""
        family, order = self.link.family, self._order
        eta = self.link.eta(raw, self.block.offset)[:, order]
        setting = (self._arranged.response, eta, self.weights[order], 0.0)
        own = family.but(**self._arrangement).expand(*setting)
        both = np.zeros((2, *raw.shape), dtype=np.float32)
        both[:, 0, order] = own.slopes * self._scale, own.curvatures * self._scale
        if len(family.extra) and own.leading:
            step = np.linalg.lstsq(own.leading.hessian, own.leading.gradient)[0]
            # Cut points must stay in order.
            gaps = np.diff(family.extra, prepend=0) if family.target.classes else np.inf
            room = np.min(gaps / 2 / np.maximum(np.diff(step, prepend=0), 1e-12))
            self.link.family = family.but(extra=family.extra - min(room, 0.5) * step)
        return both[0], both[1]

    def _link(self, family: Family) -> Link:
        totals = totals_of(family, self.block)
        family = family.started(totals)
        arranged, self._order = family.arranged(self.block)
        self._arranged, start = self.block.take(self._order), family.null_fit(totals)[0]
        self._arrangement: dict[str, Any] = {
            name: value for name, value in vars(arranged).items() if name not in vars(family)
        }
        self._scale = 1 / self.weights.mean()
        return Link(family, start)


class Squares(Loss):
    """The target is standardised, so that float32 holds any."""

    longest_step = np.inf

    def derivatives(self, raw: Array) -> tuple[Array, Array]:
        slopes = raw - self._target
        return slopes if self.block.weights is None else slopes * self._shares, self._shares

    def _link(self, family: Family) -> Link:
        mean = np.average(self.block.y, weights=self.weights)
        unit = np.abs(self.block.y - mean).mean() or 1.0
        self._target = ((self.block.y - mean) / unit).astype(np.float32)
        self._shares = (self.weights / self.weights.mean()).astype(np.float32)[None]
        return Link(family, np.array([mean]), unit)


class Classes(Loss):
    """Two classes have one output. More have one each, so that none is the reference."""

    def derivatives(self, raw: Array) -> tuple[Array, Array]:
        chances = raw + self._start
        if len(raw) == 1:
            chances = 1 / (1 + np.exp(np.minimum(-chances, 40)))
        else:
            chances = np.exp(np.maximum(chances - chances.max(axis=0), -40))
            chances /= chances.sum(axis=0)
        slopes, curvatures = chances - self._is_class, chances * (np.float32(1.000001) - chances)
        if self.block.weights is None:
            return slopes, curvatures
        return slopes * self._shares, curvatures * self._shares

    def _link(self, family: Family) -> Link:
        is_class = self.block.y == np.arange(family.target.n_classes)[:, None]
        shares = self.weights / self.weights.mean()
        start = np.log(is_class @ shares + 0.01)
        if len(start) == 2:
            is_class, start = is_class[1:], start[1:] - start[0]
        offset = 0 if self.block.offset is None else self.block.offset
        start = start - np.mean(offset)
        self._start = (start[:, None] + offset).astype(np.float32)
        self._is_class, self._shares = is_class, shares.astype(np.float32)
        return Link(family, start)


def totals_of(family: Family, block: Block) -> Totals:
    n_rows = len(block.y)
    weight = n_rows if block.weights is None else block.weights.sum()
    return Totals(n_rows, weight, 0.0, family.sums(block))
