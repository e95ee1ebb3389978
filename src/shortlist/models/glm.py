"""Generalised linear models, each fit started from its neighbour."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.design import Design
from shortlist.data.terms import Ragged
from shortlist.families import Family
from shortlist.measures.log_p_values import log_chi2_tail, log_f_tail
from shortlist.models.glm_bounds import Bounds, bounds, loss_bound
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Action, Estimates, Trials, after
from shortlist.solvers.conditioning import Fit, fit_carefully, floor_at, runs_off, shape_at
from shortlist.solvers.firth import fit_by_firth
from shortlist.solvers.newton import Curvature, Point, moved
from shortlist.solvers.rows import StandardRows, Sums, with_intercepts
from shortlist.solvers.standardised import Standardised

MAX_PARAMETERS = 5000
# Below this many rows times candidates, exact fits cost less than bounds.
CELLS_FOR_BOUNDS = 5000
# A term that lowers the deviance by this much starts its next trial from its last.
WORTH_REMEMBERING = 20


class Glm:
    """Maximises a family's likelihood.

    `linear` is least squares on the same columns. It knows every subset's rank.
    """

    def __init__(self, design: Design, family: Family, linear: LeastSquares) -> None:
        self.linear, self.layout = linear, linear.layout
        self.n_rows, self.data = linear.n_rows, linear.data
        own = self._own = Standardised(
            design, family, self.data.x_mean, self.data.spread, linear.totals
        )
        self.family, self.totals, self.problem = own.family, own.totals, own.problem
        self.max_df = linear.max_df * family.n_equations
        if not family.is_row_separable:
            self.max_df = min(self.max_df, max(int(family.sample_size(self.totals)) - 1, 1))
        self._is_coarse = linear.varies & (linear.noise > 1e-7 * np.sqrt(self.data.squares))
        self.null_deviance = 2 * (own.null_fit.loss - own.least_loss)
        self.floor = 1e-9 * self.null_deviance
        self.subset: Subset = ()
        self.n_unconverged = 0
        self._fit = own.null_fit
        self._beta = np.vstack([self._fit.beta, np.zeros((design.width, family.n_equations))])
        self._curvature: Curvature | None = None
        self._bounds: Bounds | None = None
        self._current_dispersion: tuple[float, float] | None = None
        self._shifts: dict[int, tuple[Array, Array]] = {}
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
        self._current_dispersion = None

    def trials(self, action: Action, terms: Array) -> Trials:
        df, deviance = self.linear.trials(action, terms).df * self.family.n_equations, self.deviance
        lowest = np.full(len(terms), self.floor if action == "add" else deviance)
        single = self.layout.widths[terms] == 1
        if self.family.has_bounds and self.data.n_rows * single.sum() >= CELLS_FOR_BOUNDS:
            self._bounds = self._bounds or bounds(
                self.problem, self._columns(self.subset), self._fit.beta[:, 0], self._own.reach
            )
            change = -self._bounds.most_gain if action == "add" else self._bounds.least_loss
            bounded = deviance + change[self.layout.starts[terms[single]] + self._own.n_leading]
            lowest[single] = np.maximum(bounded, self.floor)
        may_bound = self.family.has_bounds and isinstance(self.problem.rows, StandardRows)
        if action == "add" and may_bound and self._shifts:
            for i in np.flatnonzero(np.isin(terms, list(self._shifts))).tolist():
                lowest[i] = max(lowest[i], self._bound_near_last_trial(terms.item(i)))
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
        (scale, df_residual), df = self._test_scale(), larger[1] - smaller[1]
        statistic = (smaller[0] - larger[0]) / scale
        if self.family.has_t_tests and df_residual >= 1:
            return log_f_tail(1 / (1 + max(statistic, 0) / df_residual), df, df_residual)
        return log_chi2_tail(statistic, df)

    @property
    def dispersion(self) -> float:
        return self._test_scale()[0]

    def estimates(self, subset: Subset) -> Estimates:
        self.move_to(subset)
        own, kept = self._own, self._with_leading(self.linear.independent(subset))
        columns, q, fit = self._columns(subset)[kept], self.family.n_equations, self._fit
        if fit.beta[~kept].any():
            fit = self._fit_afresh(subset)
        beta, problem, held = fit.beta[kept], self.problem, np.zeros((len(columns), q))
        if not self.family.is_coupled:
            held[1 : own.n_leading] = beta[1 : own.n_leading]
            family = moved(problem.family, beta).but(is_expected=True)
            beta, problem = beta - held, replace(problem, family=family)
        floor = 10 * floor_at(problem, fit.loss)
        shape = shape_at(problem, columns, beta, floor)
        descent, axes = -shape.gradient @ shape.curved, shape.curved
        # One more step gains the last digits. A longer one could only lead into a wall.
        beta = beta + (axes @ descent).reshape(-1, q) * (descent @ descent < floor)
        scale = self._dispersion(columns, beta, self.df)[0]
        is_coupled = self.family.is_coupled
        runs = runs_off(problem, columns, beta, shape) if is_coupled else shape.is_unbounded
        unbounded = runs.reshape(-1, q).max(axis=1)[own.n_leading :]
        if unbounded.any() if is_coupled else shape.flat.size:
            beta, axes = fit_by_firth(problem, columns)

        params = np.full((len(kept), q), np.nan)
        params[kept] = own.params(columns, beta + held)
        root = own.in_own_units(columns, axes.reshape(len(columns), -1)).reshape(beta.size, -1)
        covariance = np.full((params.size, params.size), np.nan)
        covariance[np.ix_(*[np.repeat(kept, q)] * 2)] = scale * root @ root.T
        separating = tuple(np.flatnonzero(kept)[own.n_leading :][unbounded].tolist())
        figures = (self.df, self.totals, self.deviance, self.null_deviance, scale)
        return Estimates(self.family.at(params), params, covariance, *figures, separating)

    def params_of(self, subset: Subset) -> Array:
        columns = self._columns(subset)
        if subset != self.subset and subset not in self._tried:
            self._try([subset], [len(columns) * self.family.n_equations])
        fit = self._fit if subset == self.subset else self._tried[subset]
        return self._own.params(columns, fit.beta)

    def _columns(self, subset: Subset) -> Array:
        return self._own.variables(self.layout.gather(subset))

    def _with_leading(self, is_kept: Array) -> Array:
        return np.append(np.ones(self._own.n_leading, dtype=bool), is_kept)

    def _deviance(self, fit: Fit) -> float:
        return max(2 * (fit.loss - self._own.least_loss), self.floor)

    def _try(self, subsets: list[Subset], dfs: list[int]) -> None:
        """Fit these subsets, and keep the fits until the next move."""
        n_leading = self._own.n_leading
        columns = with_intercepts(self.layout.expand(Ragged.of(subsets)), n_leading)
        if columns.widths.max() * self.family.n_equations > MAX_PARAMETERS:
            raise ValueError(
                f"A {self.family.name} model would have more than the limit of {MAX_PARAMETERS:,} "
                "coefficients. Pool rare levels or classes, or exclude the columns with many."
            )
        start = self._starts(subsets, columns)
        solutions = self.problem.solve(columns, start, self._curvature)
        betas, starts = solutions.betas[0], columns.starts.tolist()
        outcomes = solutions.losses[:, 0].tolist(), solutions.converged[:, 0].tolist()
        for i, (subset, loss, is_converged) in enumerate(zip(subsets, *outcomes, strict=True)):
            fit = Fit(betas[starts[i] : starts[i + 1]], loss, True)
            own = columns[i][n_leading:] - n_leading
            # Newton would fit the rounding error by which a coarse aliased column differs.
            is_loose = dfs[i] < len(own) * self.family.n_equations and self._is_coarse[own].any()
            if is_loose or not is_converged:
                fit = self._fit_afresh(subset, None if is_loose else fit)
            self._tried[subset] = fit
            if not self.family.fused_loss and subset[:-1] == self.subset != subset:
                self._note_shift(subset[-1], columns[i], fit)

    def _starts(self, subsets: list[Subset], columns: Ragged) -> Array:
        """The current fit, moved as each new term moved an earlier one."""
        if not self._shifts:
            return self._own.warm_start(self._beta)[columns.values]
        starts = []
        for i, subset in enumerate(subsets):
            beta = self._beta
            if subset[:-1] == self.subset != subset and subset[-1] in self._shifts:
                (moved_ones, shift), beta = self._shifts[subset[-1]], beta.copy()
                beta[moved_ones] += shift
            starts.append(self._own.warm_start(beta)[columns[i]])
        return np.vstack(starts)

    def _bound_near_last_trial(self, term: int) -> float:
        """A strong term's fit is too far from the current one for a tight bound."""
        subset = (*self.subset, term)
        columns = self._columns(subset)
        beta = self._starts([subset], Ragged.of([columns]))
        loss, step = loss_bound(self.problem, Point(columns, beta[:, 0], 0.0), self._own.reach)
        self._note_shift(term, columns, Fit(beta + step[:, None], loss, False))
        return 2 * (loss - self._own.least_loss)

    def _note_shift(self, term: int, columns: Array, fit: Fit) -> None:
        shift = fit.beta - self._beta[columns]
        self._shifts.pop(term, None)
        # One that runs off is no guide, and a small one is found in a step.
        if self.deviance - self._deviance(fit) > WORTH_REMEMBERING and np.abs(shift).max() < 2:
            self._shifts[term] = columns, shift

    def _fit_afresh(self, subset: Subset, guess: Fit | None = None) -> Fit:
        """For nearly collinear columns, or a warm start too far out."""
        kept = self._with_leading(LeastSquares(self.data, self.layout).independent(subset))
        if guess:
            guess = None if guess.beta[~kept].any() else Fit(guess.beta[kept], guess.loss, False)
        fit = fit_carefully(self.problem, self._columns(subset)[kept], guess)
        beta = np.zeros((len(kept), self.family.n_equations))
        beta[kept] = fit.beta
        self.n_unconverged += not fit.is_converged
        return Fit(beta, fit.loss, fit.is_converged)

    def _test_scale(self) -> tuple[float, float]:
        """The dispersion with every term in, or the current one where those are too many."""
        if not self.family.has_dispersion:
            return 1.0, np.inf
        if len(self._own.unit) <= min(self.n_rows / 2, 1000):
            return self._full_dispersion
        if self._current_dispersion is None:
            own = self._columns(self.subset), self._fit.beta, self.df
            self._current_dispersion = self._dispersion(*own)
        return self._current_dispersion

    @cached_property
    def _full_dispersion(self) -> tuple[float, float]:
        everything = tuple(range(len(self.layout)))
        rank = LeastSquares(self.data, self.layout).independent(everything).sum()
        self._try([everything], [rank * self.family.n_equations])
        return self._dispersion(self._columns(everything), self._tried[everything].beta, rank)

    def _dispersion(self, columns: Array, beta: Array, df: int) -> tuple[float, float]:
        """With its degrees of freedom."""
        family, df_residual = self.family, self.n_rows - self.family.n_intercepts - df
        if not family.has_dispersion or df_residual < 1:
            return 1.0, df_residual

        def pearson(rows: StandardRows, span: slice) -> Sums:
            squares = family.squared_residuals(rows.y[span], rows.predictor(columns, beta, span))
            return [rows.weights[0, span] @ squares]

        scale = family.dispersion(self.problem.rows.total(pearson)[0], df_residual)
        return max(float(scale), 1e-300), df_residual
