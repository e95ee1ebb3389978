"""Logistic, multinomial and Poisson models, each fit started from its neighbour."""

from dataclasses import replace
from functools import cached_property, partial
from math import log

import numpy as np
from scipy import special

from shortlist._types import Array, Subset
from shortlist.data.design import Block, Design
from shortlist.data.terms import Ragged
from shortlist.measures.log_p_values import log_chi2_tail
from shortlist.models.glm_bounds import Bounds, bounds
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Action, Estimates, Trials, after
from shortlist.solvers.basis import Basis
from shortlist.solvers.newton import (
    Curvature,
    MixedRows,
    Problem,
    StandardRows,
    StreamedRows,
    Sums,
    class_intercepts,
    with_intercepts,
)

MAX_PARAMETERS = 5000
# Below this many rows times candidates, exact fits cost less than bounds.
CELLS_FOR_BOUNDS = 5000
OVERDISPERSED = log(0.01)
# A coefficient is diverging when it is this much less certain than least squares would have it.
DIVERGING = 1e7


class Glm:
    """Maximises the likelihood under the canonical link.

    `linear` is least squares on the same columns. It knows every subset's rank.
    """

    def __init__(self, design: Design, family: str, linear: LeastSquares) -> None:
        self.family, self.linear, self.layout = family, linear, linear.layout
        self.n_rows = linear.n_rows
        self.n_intercepts = max(design.target.n_classes - 1, 1)
        self.max_df = linear.max_df * self.n_intercepts
        self.data = data = linear.data
        self._mean, self._unit = data.x_mean, 1 / np.where(linear.varies, data.spread, np.inf)
        rows: StandardRows | StreamedRows = StreamedRows(design, self._mean, self._unit)
        if design.in_memory:
            rows = StandardRows.of(design.dense(), self._mean, self._unit)
        sums, extremes = design.reduce(partial(_totals, design.target.n_classes), _merge_totals)
        self._reach = np.append(1, np.abs(extremes[:, 1:] - self._mean).max(axis=0) * self._unit)
        self._saturated_loss = self._saturated_llf = 0.0
        if family == "poisson":
            if extremes[0, 0] < 0:
                raise ValueError(
                    f"family='poisson' needs counts, but {design.target.name!r} has negative "
                    "values. Correct them, or use family='gaussian'."
                )
            count, exposure, with_offset, self._saturated_loss, log_factorials = sums
            self._saturated_llf = -self._saturated_loss - log_factorials
            intercepts = np.log([[count / exposure]])
            null_losses = count * (1 - intercepts[0]) - with_offset
        else:
            intercepts, null_losses = class_intercepts(sums[None])
        penalties = np.zeros((1, design.width + 1))
        self.problem = Problem(rows, family == "poisson", penalties, intercepts, null_losses)
        self.null_deviance = 2 * float(null_losses[0] - self._saturated_loss)
        self.floor = 1e-9 * self.null_deviance
        self.deviance = self.null_deviance
        self.subset: Subset = ()
        self._beta = np.vstack([intercepts, np.zeros((design.width, self.n_intercepts))])
        self._curvature: Curvature | None = None
        self._bounds: Bounds | None = None
        self._tried: dict[Subset, tuple[Array, float]] = {}

    @property
    def df(self) -> int:
        return self.linear.df * self.n_intercepts

    @property
    def is_exact(self) -> bool:
        return self.deviance <= self.floor

    def move_to(self, subset: Subset) -> None:
        if subset == self.subset:
            return
        self.linear.move_to(subset)
        if subset not in self._tried:
            self._try([subset])
        beta, self.deviance = self._tried[subset]
        self._beta[:] = 0
        self._beta[self._columns(subset)] = beta
        self.subset, self._bounds, self._curvature, self._tried = subset, None, None, {}

    def trials(self, action: Action, terms: Array) -> Trials:
        df = self.linear.trials(action, terms).df * self.n_intercepts
        lowest = np.full(len(terms), self.floor if action == "add" else self.deviance)
        single = self.layout.widths[terms] == 1
        if self.n_intercepts == 1 and self.n_rows * single.sum() >= CELLS_FOR_BOUNDS:
            columns = self._columns(self.subset)
            self._bounds = self._bounds or bounds(
                self.problem, columns, self._beta[columns, 0], self._reach
            )
            change = -self._bounds.most_gain if action == "add" else self._bounds.least_loss
            bounded = self.deviance + change[self.layout.starts[terms[single]] + 1]
            lowest[single] = np.maximum(bounded, self.floor)
        unchanged = df == self.df
        return Trials(action, terms, np.where(unchanged, self.deviance, lowest), df, ~unchanged)

    def refine(self, trials: Trials, positions: Array) -> None:
        if self._curvature is None and isinstance(self.problem.rows, StandardRows):
            columns = self._columns(self.subset)
            self._curvature = Curvature(columns, self._hessian(columns, self._beta[columns]))
        subsets = [after(self.subset, trials.action, t) for t in trials.terms[positions].tolist()]
        trials.deviance[positions] = self._try(subsets)

    def log_likelihood(self, deviance: float) -> float:
        return self._saturated_llf - deviance / 2

    def deviance_at(self, log_likelihood: Array) -> Array:
        return 2 * (self._saturated_llf - log_likelihood)

    def log_p(self, smaller: tuple[float, int], larger: tuple[float, int]) -> float:
        """The likelihood-ratio test, scaled where counts are overdispersed."""
        return log_chi2_tail((smaller[0] - larger[0]) / self._test_scale(), larger[1] - smaller[1])

    def estimates(self, subset: Subset) -> Estimates:
        self.move_to(subset)
        kept = np.concatenate([[True], self.linear.independent(subset)])
        columns, q = self._columns(subset)[kept], self.n_intercepts
        problem, mixing = self._orthonormal(self.linear.basis)
        own, everything = Ragged.spans([len(columns)]), self._columns(subset)[1:]
        in_basis = (
            self.linear.basis.QX[:, everything - 1]
            * self._unit[everything - 1]
            / np.sqrt(self.data.weight)
        )
        start = np.vstack([self._beta[0], in_basis @ self._beta[everything]])
        solution = problem.solve(own, start).betas[0]
        values, vectors = np.linalg.eigh(problem.derivatives(0, [(own[0], solution.ravel(), 0)])[2])
        root = (
            np.kron(mixing, np.eye(q))
            @ vectors
            / np.sqrt(np.maximum(values, 1e-16 * values[-1] + 1e-100))
        )
        beta = mixing @ solution

        unit, mean = self._unit[columns[1:] - 1], self._mean[columns[1:] - 1]
        to_original = np.diag(np.append(1.0, unit))
        to_original[0, 1:] = -mean * unit
        params = np.full((len(kept), q), np.nan)
        params[kept] = to_original @ beta
        scale, expanded = (
            self._dispersion(columns, beta, self.df),
            np.kron(to_original, np.eye(q)) @ root,
        )
        covariance = np.full((params.size, params.size), np.nan)
        covariance[np.ix_(*[np.repeat(kept, q)] * 2)] = scale * expanded @ expanded.T

        linear_variance = (self.linear.basis.dual**2).sum(axis=1) / unit**2
        diverging = (
            np.vecdot(root, root)[q:].reshape(-1, q).max(axis=1) > DIVERGING * linear_variance
        )
        separating = tuple(np.flatnonzero(kept)[1:][diverging].tolist())
        likelihoods = self.log_likelihood(self.deviance), self.log_likelihood(self.null_deviance)
        figures = (self.deviance, self.null_deviance, *likelihoods, scale)
        return Estimates(
            self.family, params, covariance, self.df, self.n_rows, *figures, separating
        )

    def _columns(self, subset: Subset) -> Array:
        return np.append(0, self.layout.gather(subset) + 1)

    def _try(self, subsets: list[Subset]) -> Array:
        """Fit these subsets, keep the solutions until the next move, and return the deviances."""
        columns = with_intercepts(self.layout.expand(Ragged.of(subsets)))
        if columns.widths.max() * self.n_intercepts > MAX_PARAMETERS:
            raise ValueError(
                f"A {self.family} model would have more than the limit of {MAX_PARAMETERS:,} "
                "coefficients. Pool rare levels or classes, or exclude the columns with many."
            )
        solutions = self.problem.solve(columns, self._beta[columns.values], self._curvature)
        betas, starts, losses = solutions.betas[0], columns.starts.tolist(), solutions.losses[:, 0]
        for i in np.flatnonzero(~solutions.converged[:, 0]).tolist():
            betas[starts[i] : starts[i + 1]], losses[i] = self._fit_afresh(subsets[i])
        deviances = np.maximum(2 * (losses - self._saturated_loss), self.floor)
        for i, (subset, deviance) in enumerate(zip(subsets, deviances.tolist(), strict=True)):
            self._tried[subset] = betas[starts[i] : starts[i + 1]], deviance
        return deviances

    def _fit_afresh(self, subset: Subset) -> tuple[Array, float]:
        """For nearly collinear columns, or a warm start too far out: orthonormal, from the null."""
        linear = LeastSquares(self.data, self.layout)
        kept = np.concatenate([[True], linear.independent(subset)])
        problem, mixing = self._orthonormal(linear.basis)
        start, beta = (
            np.zeros((len(mixing), self.n_intercepts)),
            np.zeros((len(kept), self.n_intercepts)),
        )
        start[0] = problem.intercepts[0]
        columns, ones = Ragged.spans([len(mixing)]), np.append(0.0, np.ones(len(mixing) - 1))[None]
        solutions = problem.solve(columns, start)
        if not solutions.converged.all():
            # Very uneven weights can throw the first steps too far. A fading penalty reins them in.
            for share in (*10.0 ** np.arange(-2, -13, -1), 0):
                solutions = replace(problem, penalties=ones * share * self.data.weight).solve(
                    columns, start
                )
                start = solutions.betas[0]
        beta[kept] = mixing @ solutions.betas[0]
        return beta, solutions.losses.item()

    def _orthonormal(self, basis: Basis) -> tuple[Problem, Array]:
        """The problem on the basis's directions, and the map back to its members."""
        members, mixing = np.array(basis.members, dtype=np.intp), np.eye(basis.rank + 1)
        mixing[1:, 1:] = basis.dual * np.sqrt(self.data.squares[members, None])
        rows = MixedRows(self.problem.rows, np.append(0, members + 1), mixing)
        return replace(self.problem, rows=rows), mixing

    def _hessian(self, columns: Array, beta: Array) -> Array:
        return self.problem.derivatives(0, [(columns, beta.ravel(), 0)])[2]

    def _test_scale(self) -> float:
        """The dispersion with every term in, or the current one where those are too many."""
        if self.family != "poisson" or len(self._mean) <= min(self.n_rows / 2, 1000):
            return self._full_dispersion
        columns = self._columns(self.subset)
        return self._dispersion(columns, self._beta[columns], self.df)

    @cached_property
    def _full_dispersion(self) -> float:
        if self.family != "poisson":
            return 1.0
        everything = tuple(range(len(self.layout)))
        rank = LeastSquares(self.data, self.layout).independent(everything).sum()
        return self._dispersion(self._columns(everything), self._fit_afresh(everything)[0], rank)

    def _dispersion(self, columns: Array, beta: Array, df: int) -> float:
        """Pearson's estimate where it is significantly above 1, and otherwise 1."""
        df_residual = self.n_rows - 1 - df
        if self.family != "poisson" or df_residual < 1:
            return 1.0

        def pearson(rows: StandardRows, span: slice) -> Sums:
            mean = np.exp(beta[:, 0] @ rows.X[columns, span] + rows.offset[span]) + 1e-300
            return [rows.weights[0, span] @ ((rows.y[span] - mean) ** 2 / mean)]

        (statistic,) = self.problem.rows.total(pearson)
        is_over = log_chi2_tail(statistic, df_residual) < OVERDISPERSED
        return float(statistic / df_residual) if is_over else 1.0


def _totals(n_classes: int, block: Block) -> tuple[Array, Array]:
    """The sums that give the null model, and the least and greatest of y and of each column."""
    X, y = block.X, block.y
    weights = np.ones(len(y)) if block.weights is None else block.weights
    extremes = np.array([np.append(y.min(), X.min(axis=0)), np.append(y.max(), X.max(axis=0))])
    if n_classes:
        return np.bincount(y.astype(np.intp), weights, n_classes), extremes
    offset = np.zeros(len(y)) if block.offset is None else block.offset
    parts = [y, np.exp(offset), y * offset, y - special.xlogy(y, y), special.gammaln(y + 1)]
    return np.array(parts) @ weights, extremes


def _merge_totals(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    extremes = np.minimum(left[1][0], right[1][0]), np.maximum(left[1][1], right[1][1])
    return left[0] + right[0], np.array(extremes)
