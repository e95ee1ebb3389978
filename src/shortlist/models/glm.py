"""Generalised linear models, each fit started from its neighbour."""

from functools import cached_property, partial

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.checks import muted
from shortlist.data.design import Block, Design
from shortlist.data.terms import Ragged
from shortlist.families import Family
from shortlist.measures.log_p_values import log_chi2_tail
from shortlist.models.glm_bounds import Bounds, bounds
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Action, Estimates, Trials, after
from shortlist.solvers.conditioning import Fit, fit_carefully, floor_at, shape_at
from shortlist.solvers.firth import fit_by_firth
from shortlist.solvers.newton import Curvature, Point, Problem
from shortlist.solvers.rows import (
    StandardRows,
    StreamedRows,
    Sums,
    typical_origin,
    with_intercepts,
)

MAX_PARAMETERS = 5000
# Below this many rows times candidates, exact fits cost less than bounds.
CELLS_FOR_BOUNDS = 5000


class Glm:
    """Maximises a family's likelihood.

    `linear` is least squares on the same columns. It knows every subset's rank.
    """

    def __init__(self, design: Design, family: Family, linear: LeastSquares) -> None:
        self.family, self.linear, self.layout = family, linear, linear.layout
        self.n_rows, self.data = linear.n_rows, linear.data
        self.max_df = linear.max_df * family.n_equations
        sums, extremes = design.reduce(partial(_totals, family), _merge_totals)
        self.totals = self.data.totals(sums)
        family.check_range(*extremes[:, 0].tolist())
        self._unit = 1 / np.where(linear.varies, self.data.spread, np.inf)
        rows = self._standardised(design)
        self._reach = np.append(1, np.abs(extremes[:, 1:] - self._origin).max(axis=0) * self._unit)
        self._is_coarse = linear.varies & (linear.noise > 1e-7 * np.sqrt(self.data.squares))
        self._least_loss = family.least_loss(self.totals)
        self.problem = self._with_null_fit(rows)
        self.null_deviance = 2 * (self.problem.null_losses.item() - self._least_loss)
        self.floor = 1e-9 * self.null_deviance
        self.subset: Subset = ()
        self.n_unconverged = 0
        self._fit = Fit(self.problem.intercepts, self.problem.null_losses.item(), True)
        self._beta = np.vstack([self._fit.beta, np.zeros((design.width, family.n_equations))])
        self._curvature: Curvature | None = None
        self._bounds: Bounds | None = None
        self._tried: dict[Subset, Fit] = {}

    @property
    def deviance(self) -> float:
        return self._deviance(self._fit)

    @property
    def df(self) -> int:
        return self.linear.df * self.family.n_equations

    @property
    def is_exact(self) -> bool:
        return self.deviance <= self.floor

    def move_to(self, subset: Subset) -> None:
        if subset == self.subset:
            return
        self.linear.move_to(subset)
        if subset not in self._tried:
            self._try([subset], [self.df])
        self._fit, self._beta[:] = self._tried[subset], 0
        self._beta[self._columns(subset)] = self._fit.beta
        self.subset, self._bounds, self._curvature, self._tried = subset, None, None, {}

    def trials(self, action: Action, terms: Array) -> Trials:
        df, deviance = self.linear.trials(action, terms).df * self.family.n_equations, self.deviance
        lowest = np.full(len(terms), self.floor if action == "add" else deviance)
        single = self.layout.widths[terms] == 1
        if self.family.has_bounds and self.data.n_rows * single.sum() >= CELLS_FOR_BOUNDS:
            self._bounds = self._bounds or bounds(
                self.problem, self._columns(self.subset), self._fit.beta[:, 0], self._reach
            )
            change = -self._bounds.most_gain if action == "add" else self._bounds.least_loss
            bounded = deviance + change[self.layout.starts[terms[single]] + 1]
            lowest[single] = np.maximum(bounded, self.floor)
        unchanged = df == self.df
        return Trials(action, terms, np.where(unchanged, deviance, lowest), df, ~unchanged)

    def refined(self, trials: Trials, positions: Array) -> Trials:
        if self._curvature is None and isinstance(self.problem.rows, StandardRows):
            point = Point(self._columns(self.subset), self._fit.beta.ravel(), 0.0)
            self._curvature = Curvature(point.columns, self.problem.derivatives(0, [point])[0][3])
        subsets = [after(self.subset, trials.action, t) for t in trials.terms[positions].tolist()]
        dfs = dict(zip(subsets, trials.df[positions].tolist(), strict=True))
        if new := [subset for subset in subsets if subset not in self._tried]:
            self._try(new, [dfs[subset] for subset in new])
        return trials.with_exact(positions, [self._deviance(self._tried[s]) for s in subsets])

    def log_p(self, smaller: tuple[float, int], larger: tuple[float, int]) -> float:
        """The likelihood-ratio test, scaled by the family's dispersion."""
        return log_chi2_tail((smaller[0] - larger[0]) / self._test_scale(), larger[1] - smaller[1])

    def estimates(self, subset: Subset) -> Estimates:
        self.move_to(subset)
        kept = np.concatenate([[True], self.linear.independent(subset)])
        columns, q, fit = self._columns(subset)[kept], self.family.n_equations, self._fit
        if fit.beta[~kept].any():
            fit = self._fit_afresh(subset)
        floor = 10 * floor_at(self.problem, fit.loss)
        shape = shape_at(self.problem, columns, fit.beta[kept], floor)
        descent, axes = -shape.gradient @ shape.curved, shape.curved
        # One more step gains the last digits. A longer one could only lead into a wall.
        beta = fit.beta[kept] + (axes @ descent).reshape(-1, q) * (descent @ descent < floor)
        scale = self._dispersion(columns, beta, self.df)
        unbounded = shape.is_unbounded.reshape(-1, q).max(axis=1)[1:]
        if shape.flat.size:
            beta, axes = fit_by_firth(self.problem, columns)

        params = np.full((len(kept), q), np.nan)
        params[kept] = self._in_own_units(columns, beta)
        root = self._in_own_units(columns, axes.reshape(len(columns), -1)).reshape(beta.size, -1)
        covariance = np.full((params.size, params.size), np.nan)
        covariance[np.ix_(*[np.repeat(kept, q)] * 2)] = scale * root @ root.T
        separating = tuple(np.flatnonzero(kept)[1:][unbounded].tolist())
        figures = (self.df, self.totals, self.deviance, self.null_deviance, scale)
        return Estimates(self.family, params, covariance, *figures, separating)

    def params_of(self, subset: Subset) -> Array:
        columns = self._columns(subset)
        if subset != self.subset and subset not in self._tried:
            self._try([subset], [len(columns) * self.family.n_equations])
        fit = self._fit if subset == self.subset else self._tried[subset]
        return self._in_own_units(columns, fit.beta)

    def _in_own_units(self, columns: Array, beta: Array) -> Array:
        slopes = beta[1:] * self._unit[columns[1:] - 1, None]
        return np.vstack([beta[0] - self._origin[columns[1:] - 1] @ slopes, slopes])

    def _standardised(self, design: Design) -> StandardRows | StreamedRows:
        if design.in_memory:
            block = design.dense()
            self._origin = typical_origin(self.data.x_mean, block.X)
            return StandardRows.of(block, self._origin, self._unit)
        with muted():
            first = design.encoding.encode(design.source.head.table)
        first = np.where(np.isfinite(first), first, self.data.x_mean)
        self._origin = typical_origin(self.data.x_mean, first)
        return StreamedRows(design, self._origin, self._unit)

    def _with_null_fit(self, rows: StandardRows | StreamedRows) -> Problem:
        intercepts, deviance = self.family.null_fit(self.totals)
        penalties = np.zeros((1, len(self._unit) + 1))

        def problem(intercepts: Array, loss: float) -> Problem:
            return Problem(
                rows, self.family, penalties, intercepts.reshape(1, -1), np.array([loss])
            )

        if deviance is not None:
            return problem(intercepts, deviance / 2 + self._least_loss)
        start = Point(self._columns(()), intercepts, 0.0)
        loss = problem(intercepts, np.inf).derivatives(0, [start])[0][0]
        fit = fit_carefully(problem(intercepts, loss), start.columns)
        return problem(fit.beta, fit.loss)

    def _columns(self, subset: Subset) -> Array:
        return np.append(0, self.layout.gather(subset) + 1)

    def _deviance(self, fit: Fit) -> float:
        return max(2 * (fit.loss - self._least_loss), self.floor)

    def _try(self, subsets: list[Subset], dfs: list[int]) -> None:
        """Fit these subsets, and keep the fits until the next move."""
        columns = with_intercepts(self.layout.expand(Ragged.of(subsets)))
        if columns.widths.max() * self.family.n_equations > MAX_PARAMETERS:
            raise ValueError(
                f"A {self.family.name} model would have more than the limit of {MAX_PARAMETERS:,} "
                "coefficients. Pool rare levels or classes, or exclude the columns with many."
            )
        solutions = self.problem.solve(columns, self._beta[columns.values], self._curvature)
        betas, starts = solutions.betas[0], columns.starts.tolist()
        outcomes = solutions.losses[:, 0].tolist(), solutions.converged[:, 0].tolist()
        for i, (subset, loss, is_converged) in enumerate(zip(subsets, *outcomes, strict=True)):
            fit = Fit(betas[starts[i] : starts[i + 1]], loss, True)
            own = columns[i][1:] - 1
            # Newton would fit the rounding error by which a coarse aliased column differs.
            is_loose = dfs[i] < len(own) * self.family.n_equations and self._is_coarse[own].any()
            if is_loose or not is_converged:
                fit = self._fit_afresh(subset, None if is_loose else fit)
            self._tried[subset] = fit

    def _fit_afresh(self, subset: Subset, guess: Fit | None = None) -> Fit:
        """For nearly collinear columns, or a warm start too far out."""
        kept = np.concatenate([[True], LeastSquares(self.data, self.layout).independent(subset)])
        if guess:
            guess = None if guess.beta[~kept].any() else Fit(guess.beta[kept], guess.loss, False)
        fit = fit_carefully(self.problem, self._columns(subset)[kept], guess)
        beta = np.zeros((len(kept), self.family.n_equations))
        beta[kept] = fit.beta
        self.n_unconverged += not fit.is_converged
        return Fit(beta, fit.loss, fit.is_converged)

    def _test_scale(self) -> float:
        """The dispersion with every term in, or the current one where those are too many."""
        if not self.family.has_dispersion:
            return 1.0
        if len(self._unit) <= min(self.n_rows / 2, 1000):
            return self._full_dispersion
        return self._dispersion(self._columns(self.subset), self._fit.beta, self.df)

    @cached_property
    def _full_dispersion(self) -> float:
        everything = tuple(range(len(self.layout)))
        rank = LeastSquares(self.data, self.layout).independent(everything).sum()
        self._try([everything], [rank * self.family.n_equations])
        return self._dispersion(self._columns(everything), self._tried[everything].beta, rank)

    def _dispersion(self, columns: Array, beta: Array, df: int) -> float:
        family, df_residual = self.family, self.n_rows - self.family.n_intercepts - df
        if not family.has_dispersion or df_residual < 1:
            return 1.0

        def pearson(rows: StandardRows, span: slice) -> Sums:
            mean = family.mean(rows.predictor(columns, beta, span))[0]
            squares = (rows.y[span] - mean) ** 2 / (family.variance(mean) + 1e-300)
            return [rows.weights[0, span] @ squares]

        return float(family.dispersion(self.problem.rows.total(pearson)[0], df_residual))


def _totals(family: Family, block: Block) -> tuple[Array, Array]:
    """The family's sums, and the least and greatest of y and of each column."""
    X, y = block.X, block.y
    weights = np.ones(len(y)) if block.weights is None else block.weights
    extremes = np.array([np.append(y.min(), X.min(axis=0)), np.append(y.max(), X.max(axis=0))])
    # A value out of the family's range is refused once the extremes are known.
    with np.errstate(all="ignore"):
        offset = np.zeros(len(y)) if block.offset is None else block.offset
        sums = family.row_constants(y, offset) @ weights
    return sums, extremes


def _merge_totals(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    extremes = np.minimum(left[1][0], right[1][0]), np.maximum(left[1][1], right[1][1])
    return left[0] + right[0], np.array(extremes)
