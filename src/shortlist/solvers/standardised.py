"""A family's fitting problem on standardised columns, and the way back to their own units."""

from dataclasses import replace
from functools import partial

import numpy as np

from shortlist._types import Array
from shortlist.data.checks import muted
from shortlist.data.design import Block, Design
from shortlist.families import Family, Totals
from shortlist.solvers.conditioning import Fit, fit_carefully
from shortlist.solvers.newton import Point, Problem
from shortlist.solvers.rows import StandardRows, StreamedRows, typical_origin


class Standardised:
    """`mean` and `spread` are the columns'. `blank` has all totals but the family's own sums."""

    def __init__(
        self, design: Design, family: Family, mean: Array, spread: Array, blank: Totals
    ) -> None:
        block = design.dense() if design.in_memory else None
        if block is None or family.is_row_separable:
            sums, extremes = design.reduce(partial(_totals, family), _merge_totals)
        else:
            sums, extremes = _totals(family, block)
        family.check_range(*extremes[:, 0].tolist())
        self.totals = replace(blank, sums=sums)
        self.family = family.started(self.totals)
        self.n_leading, self.least_loss = self.family.n_leading, family.least_loss(self.totals)
        self.unit = 1 / np.where(spread > 0, spread, np.inf)
        self.origin = typical_origin(mean, _first_rows(design, mean) if block is None else block.X)
        own = np.abs(extremes[:, 1:] - self.origin).max(axis=0) * self.unit
        self.reach = np.append(np.ones(self.n_leading), own)
        """Each variable's largest absolute value."""
        self.problem, self.null_fit = self._with_null_fit(
            *self._rows(design, block), design.source.head.offset is not None
        )

    def variables(self, columns: Array) -> Array:
        """The rows of `StandardRows.X` in a fit of these encoded columns."""
        return np.append(np.arange(self.n_leading), columns + self.n_leading)

    def in_own_units(self, variables: Array, beta: Array) -> Array:
        """Linear, so that it serves for directions too."""
        columns = variables[self.n_leading :] - self.n_leading
        slopes = beta[self.n_leading :] * self.unit[columns, None]
        return np.vstack(
            [beta[0] - self.origin[columns] @ slopes, beta[1 : self.n_leading], slopes]
        )

    def params(self, variables: Array, beta: Array) -> Array:
        params = self.in_own_units(variables, beta)
        params[1 : self.n_leading] += self.family.extra[:, None]
        return params

    def warm_start(self, beta: Array) -> Array:
        """From a neighbouring fit's coefficients, of every variable."""
        if self.n_leading > 1:
            beta = beta.copy()
            beta[1 : self.n_leading, 0] = self.family.warm_start(beta[1 : self.n_leading, 0])
        return beta

    def _rows(
        self, design: Design, block: Block | None
    ) -> tuple[StandardRows | StreamedRows, Family]:
        setting = self.origin, self.unit, self.n_leading
        if block is None:
            return StreamedRows(design, *setting), self.family
        family, order = self.family.arranged(block)
        rows = StandardRows.of(block.take(order), *setting)
        return replace(rows, is_separable=family.is_row_separable), family

    def _with_null_fit(
        self, rows: StandardRows | StreamedRows, family: Family, has_offset: bool
    ) -> tuple[Problem, Fit]:
        intercepts, deviance = family.null_fit(self.totals)
        penalties, leading = np.zeros((1, len(self.reach))), np.arange(self.n_leading)

        def problem(intercepts: Array, loss: float) -> Problem:
            return Problem(rows, family, penalties, intercepts.reshape(1, -1), np.array([loss]))

        if deviance is not None and not has_offset:
            fit = Fit(intercepts[None], deviance / 2 + self.least_loss, True)
        else:
            start = Point(leading, np.append(intercepts, np.zeros(self.n_leading - 1)), 0.0)
            loss = problem(intercepts, np.inf).derivatives(0, [start])[0][0]
            fit = fit_carefully(problem(intercepts, loss), leading)
        return problem(fit.beta[0], fit.loss), fit


def _first_rows(design: Design, mean: Array) -> Array:
    with muted():
        first = design.encoding.encode(design.source.head.table)
    return np.where(np.isfinite(first), first, mean)


def _totals(family: Family, block: Block) -> tuple[Array, Array]:
    """The family's sums, and the least and greatest of y and of each column."""
    X, y = block.X, block.y
    extremes = np.array([np.append(y.min(), X.min(axis=0)), np.append(y.max(), X.max(axis=0))])
    # A value out of the family's range is refused once the extremes are known.
    with np.errstate(all="ignore"):
        return family.sums(block), extremes


def _merge_totals(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    extremes = np.minimum(left[1][0], right[1][0]), np.maximum(left[1][1], right[1][1])
    return left[0] + right[0], np.array(extremes)
