"""A family's loss as boosting needs it. `raw` is its state, outputs by rows, in float32."""

from dataclasses import dataclass, replace

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Block
from shortlist.families import Family, Totals
from shortlist.kernels import trees as kernels
from shortlist.kernels.limits import CLASSES, GIVEN, SQUARES


@dataclass(frozen=True)
class Link:
    """From the trees' sum to the family's linear predictor."""

    family: Family
    start: Array
    unit: float = 1.0

    def eta(self, raw: Array, offset: Array | None) -> Array:
        eta = self.start[:, None] + self.unit * raw.astype(np.float64)
        eta = eta[1:] - eta[0] if len(eta) > 1 else eta
        return eta if offset is None else eta + offset


class Loss:
    """Of any family with one equation. Its own parameters, such as cut points, follow the fit."""

    kind, longest_step = GIVEN, 2.0
    link: Link

    def __init__(self, family: Family, block: Block) -> None:
        self.block = block
        self.weights = np.ones(len(block.y)) if block.weights is None else block.weights
        self.shares = (self.weights / self.weights.mean()).astype(np.float32)
        self.y = self.shares[:0]
        """The target as the kernels take it."""
        self._begin(family)

    @staticmethod
    def of(family: Family, block: Block) -> "Loss":
        if family.is_least_squares:
            return Squares(family, block)
        return (Classes if family.fused_loss == "softmax" else Loss)(family, block)

    @property
    def spread_follows_mean(self) -> bool:
        """Whether the rows' variance can differ only where their mean does."""
        return self.link.family.target.task != "regression"

    def first_raw(self) -> Array:
        return np.zeros((1, len(self.shares)), dtype=np.float32)

    def derivatives(self, raw: Array) -> Array:
        """The weighted slopes and the curvatures, each like `raw`."""
        if self.kind != GIVEN:
            both = np.empty((2, *raw.shape), dtype=np.float32)
            kernels.differentiate(self.kind, raw, self.y, self.shares, *both)
            return both
        family, order, both = self.link.family, self._order, np.zeros((2, *raw.shape), np.float32)
        eta = self.link.eta(raw, self.block.offset)[:, order]
        arranged, setting = (
            self._arranged.but(extra=family.extra),
            (self._response, eta, self._weights, 0.0),
        )
        # With the observed curvature, one effect would look different where the mean does.
        own = arranged.but(is_expected=True).expand(*setting)
        both[:, 0, order] = own.slopes, own.curvatures
        own = arranged.expand(*setting) if len(family.extra) and not family.is_coupled else own
        if len(family.extra) and own.leading:
            step = np.linalg.lstsq(own.leading.hessian, own.leading.gradient)[0]
            self.link = replace(self.link, family=family.stepped(-step / 2))
        return both

    def _begin(self, family: Family) -> None:
        totals = totals_of(family, self.block)
        family = family.started(totals)
        self._arranged, self._order = family.arranged(self.block)
        self._response = self.block.response[self._order]
        self._weights = self.weights[self._order] / self.weights.mean()
        self.link = Link(family, family.null_fit(totals)[0])


class Squares(Loss):
    """The target is standardised, so that float32 holds any."""

    kind, longest_step = SQUARES, np.inf

    def _begin(self, family: Family) -> None:
        mean = np.average(self.block.y, weights=self.weights)
        unit = np.abs(self.block.y - mean).mean() or 1.0
        self.y = ((self.block.y - mean) / unit).astype(np.float32)
        self.link = Link(family, np.array([mean]), unit)


class Classes(Loss):
    """Two classes have one output. More have one each, so that none is the reference."""

    kind = CLASSES

    def first_raw(self) -> Array:
        """The kernels know no start or offset but this."""
        offset = np.zeros(len(self.y)) if self.block.offset is None else self.block.offset
        return (self.link.start[:, None] + offset).astype(np.float32)

    def _begin(self, family: Family) -> None:
        self.y, offset = self.block.y.astype(np.float32), self.block.offset
        totals = np.bincount(self.y.astype(np.intp), self.shares, family.target.n_classes)
        start = np.log(totals + 0.01)
        start = start[1:] - start[0] if len(start) == 2 else start
        self.link = Link(family, start if offset is None else start - offset.mean())


def totals_of(family: Family, block: Block) -> Totals:
    n_rows = len(block.y)
    weight = n_rows if block.weights is None else block.weights.sum()
    return Totals(n_rows, weight, 0.0, family.sums(block))
