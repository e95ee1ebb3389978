"""Lightly penalised fits of many subsets, for a family that scikit-learn has no model of."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.encoding import Encoding
from shortlist.data.table import as_table
from shortlist.data.terms import Ragged
from shortlist.families import Family, Totals
from shortlist.measures.moments import centre, squared_norms
from shortlist.measures.wild import tamed
from shortlist.solvers.newton import Point, expansion_at
from shortlist.solvers.penalised import Coefficients, Train
from shortlist.solvers.rows import StandardRows, with_intercepts
from shortlist.solvers.standardised import Standardised


class PenalisedFamily:
    """Each standardised coefficient is held to 0 by as much as one row tells of it."""

    def __init__(self, design: Design, family: Family, trains: Sequence[Train]) -> None:
        self.folds = [
            RidgeFits(
                design if t is None else replace(design, source=design.sample.view(t)), family
            )
            for t in trains
        ]

    def solve(self, subsets: Ragged) -> list[Coefficients]:
        return [_coefficients(fold, fold.params(subsets)) for fold in self.folds]

    def descend(self, fold: int, columns: Array) -> Coefficients:
        return _coefficients(self.folds[fold], self.folds[fold].params(Ragged.of([columns])))

    def can_solve(self, width: int) -> bool:
        return True

    def spread(self, fold: int) -> Array:
        return self.folds[fold].spread

    def covariance(self, fold: int, columns: Array) -> Array:
        own = self.folds[fold].centred[:, columns]
        return own.T @ own

    def require_unique_answers(self) -> None:
        """The penalty sees to that."""


class RidgeFits:
    """On one set of training rows."""

    def __init__(self, design: Design, family: Family, is_scaled: bool = True) -> None:
        block, self.design = design.dense(), design
        X, n = np.asarray(block.X, dtype=np.float64), len(block.y)
        design.require_finite(X.sum(axis=0), block.y)
        weight = n if block.weights is None else block.weights.sum()
        centred, mean = centre(tamed(X.T).T, block.weights)
        self.centred = centred / np.sqrt(weight)
        self.spread = np.sqrt(squared_norms(self.centred))
        scales, blank = (
            self.spread if is_scaled else np.ones(len(mean)),
            Totals(n, weight, 0, mean[:0]),
        )
        self.own = own = Standardised(design, family, mean, scales, blank)
        self.beta = np.append(own.null_fit.beta, np.zeros(len(mean)))[:, None]
        rows, null = own.problem.rows, Point(np.arange(own.n_leading), own.null_fit.beta[:, 0], 0.0)
        assert isinstance(rows, StandardRows)
        curvatures = expansion_at(
            own.problem.family, rows, 0, slice(0, len(rows.y)), null
        ).curvatures
        own.problem.penalties[0, own.n_leading :] = curvatures.sum() / weight

    def params(self, subsets: Ragged) -> list[Array]:
        is_wide = subsets.widths > len(self.centred)
        narrow = iter(self._narrow(subsets.select(np.flatnonzero(~is_wide))))
        return [self._wide(subsets[i]) if wide else next(narrow) for i, wide in enumerate(is_wide)]

    def _narrow(self, subsets: Ragged) -> list[Array]:
        if not len(subsets):
            return []
        own, variables = self.own, with_intercepts(subsets, self.own.n_leading)
        solutions = own.problem.solve(variables, own.warm_start(self.beta)[variables.values])
        betas = np.split(solutions.betas[0], variables.starts[1:-1])
        # The next batch is mostly near this one's best fit.
        best, self.beta[:] = solutions.losses[:, 0].argmin(), 0
        self.beta[variables[best]] = betas[best]
        return [own.params(variables[i], beta) for i, beta in enumerate(betas)]

    def _wide(self, columns: Array) -> Array:
        """The penalty is the same along any axes, and the rows span only so many."""
        origin, unit, design = self.own.origin[columns], self.own.unit[columns], self.design
        axes, triangle = np.linalg.qr(((design.dense().X[:, columns] - origin) * unit).T)
        spans, source = (
            Ragged.spans([len(triangle)]),
            replace(design.sample, table=as_table(triangle.T)),
        )
        turned = replace(design, source=source, encoding=Encoding(spans, {}))
        (params,), first = (
            RidgeFits(turned, self.own.family, False).params(spans),
            self.own.n_leading,
        )
        slopes = axes @ params[first:] * unit[:, None]
        return np.vstack([params[0] - origin @ slopes, params[1:first], slopes])


def _coefficients(fits: RidgeFits, params: list[Array]) -> Coefficients:
    first = fits.own.n_leading
    return Coefficients(
        np.array([own[0] for own in params]), np.vstack([own[first:] for own in params])
    )
