"""LogisticRegression's answers for many subsets, with all folds sharing one copy of the data.

A fold is a set of weights that are 0 on its test rows, and its own scaling is the same as a
penalty of its own on each column.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.terms import Ragged, starts_of
from shortlist.families.links import class_chances, class_intercepts
from shortlist.families.multinomial import Multinomial
from shortlist.measures.wild import tamed
from shortlist.solvers.newton import Curvature, Problem
from shortlist.solvers.objectives import Objective
from shortlist.solvers.penalised import Coefficients, Train, Unsolved
from shortlist.solvers.rows import StandardRows, typical_origin, with_intercepts

# Past this many parameters a Hessian costs more than scikit-learn's whole fit.
MOST_PARAMETERS = 1200


class PenalisedLogistic:
    def __init__(self, design: Design, objective: Objective, trains: Sequence[Train]) -> None:
        block, classes = design.dense(), design.target.classes or []
        design.require_finite(block.y)
        n, self.codes = len(block.y), block.y.astype(np.intp)
        with np.errstate(invalid="ignore", over="ignore"):
            self.origin = typical_origin(block.X[:256].mean(axis=0, dtype=np.float64), block.X)
            rows = StandardRows.of(block, self.origin, np.ones(design.width))
            copies = np.array(
                [np.ones(n) if t is None else np.bincount(t, minlength=n) for t in trains]
            )
            weights = copies * rows.weights
            self.shares = weights / weights.sum(axis=1, keepdims=True)
            X = self._scaled_by = tamed(rows.X[1:]) if objective.tames_wild_cells else rows.X[1:]
            self.means = self.shares @ X.T
            squares = np.array([np.einsum("ij,ij,j->i", X, X, s) for s in self.shares])
        design.require_finite(squares)
        variances = squares - self.means**2
        self.spreads = np.sqrt(np.where(variances > 1e-12 * squares, variances, 0))
        if objective.class_weight is not None:
            weights *= [
                _class_weights(objective, classes, self.codes, w)[self.codes] for w in weights
            ]
        penalties = objective.alpha * (self.spreads**2 if objective.is_scaled else 1.0)
        # A column that is constant in a fold must stay at 0 there.
        penalties = np.where(self.spreads > 0, penalties, 1 + squares)
        totals = np.array([np.bincount(self.codes, w, len(classes)) for w in weights])
        self._has_every_class = bool(totals.all())
        self.rows = replace(rows, weights=weights)
        penalties = np.hstack([np.zeros((len(trains), 1)), penalties])
        family = Multinomial(design.target)
        self.problem = Problem(self.rows, family, penalties, *class_intercepts(totals))
        self.is_penalised = objective.alpha > 0
        self._start = np.zeros((design.width + 1, len(classes) - 1))
        self._start[0] = self.problem.intercepts[0]
        self._descents = [_Descent(self, fold) for fold in range(len(trains))]

    def solve(self, subsets: Ragged) -> list[Coefficients]:
        places, columns = Ragged.spans(subsets.widths + 1), with_intercepts(subsets)
        is_wide = self.is_wide(subsets.widths)
        betas = np.empty((len(self.shares), len(columns.values), self._start.shape[1]))
        if len(narrow := np.flatnonzero(~is_wide)):
            chosen = columns.select(narrow)
            solutions = self.problem.solve(chosen, self._start[chosen.values])
            _require(solutions.converged.all())
            betas[:, places.gather(narrow)] = solutions.betas
            # The next batch is mostly near this one's best fit.
            best = narrow[solutions.losses[:, 0].argmin()]
            self._start[:] = 0
            self._start[columns[best]] = betas[0, places[best]]
        for subset in np.flatnonzero(is_wide):
            for fold, descent in enumerate(self._descents):
                betas[fold, places[subset]] = descent.dual(columns[subset])
        return [self._unshifted(columns, each) for each in betas]

    def descend(self, fold: int, columns: Array) -> Coefficients:
        descent, columns = self._descents[fold], np.append(0, columns + 1)
        beta = (
            descent.dual(columns)
            if self.is_wide(np.array([len(columns) - 1]))[0]
            else descent.primal(columns)
        )
        return Coefficients(beta[:1] - self.origin[columns[1:] - 1] @ beta[1:], beta[1:])

    def spread(self, fold: int) -> Array:
        return self.spreads[fold]

    def covariance(self, fold: int, columns: Array) -> Array:
        centred = self._scaled_by[columns] - self.means[fold, columns, None]
        return centred * self.shares[fold] @ centred.T

    def require_unique_answers(self) -> None:
        _require(self._has_every_class)
        for fold, spread in enumerate(() if self.is_penalised else self.spreads):
            _require(spread.all() and len(spread) < min(len(self.codes), MOST_PARAMETERS))
            correlations = self.covariance(fold, np.arange(len(spread))) / spread / spread[:, None]
            _require(np.linalg.eigvalsh(correlations)[0] > 1e-8)

    def is_wide(self, widths: Array) -> Array:
        _require(self.can_solve(widths.max()))
        return (widths > len(self.codes)) & self.is_penalised

    def can_solve(self, width: int) -> bool:
        return bool(min(width, len(self.codes)) * self._start.shape[1] <= MOST_PARAMETERS)

    def _unshifted(self, columns: Ragged, betas: Array) -> Coefficients:
        shifts = np.append(-1, self.origin)[columns.values, None] * betas
        return Coefficients(
            -np.add.reduceat(shifts, columns.starts[:-1]), betas[columns.values > 0]
        )


class _Descent:
    """One fold's problem, and what its last fit left for the next to start from."""

    def __init__(self, fits: PenalisedLogistic, fold: int) -> None:
        whole, own = fits.problem, slice(fold, fold + 1)
        self.rows = replace(fits.rows, weights=fits.rows.weights[own])
        parts = (whole.penalties[own], whole.intercepts[own], whole.null_losses[own])
        self.problem = Problem(self.rows, whole.family, *parts)
        self.beta = np.zeros((len(self.rows.X), whole.intercepts.shape[1]))
        self.beta[0] = whole.intercepts[fold]
        self.curvature: Curvature | None = None
        self.residuals = np.zeros((len(self.rows.y), self.beta.shape[1]))

    def primal(self, columns: Array) -> Array:
        subset = Ragged(columns, starts_of([len(columns)]))
        solutions = self.problem.solve(subset, self.beta[columns], self.curvature)
        _require(solutions.converged.all())
        self.beta[columns], self.curvature = solutions.betas[0], solutions.curvature
        return solutions.betas[0]

    def dual(self, columns: Array) -> Array:
        """Fit on a square root of the rows' kernel, which has as many columns as there are rows."""
        rows, n = self.rows, len(self.rows.y)
        roots = np.sqrt(self.problem.penalties[0, columns[1:], None])
        scaled = rows.X[columns[1:]]
        scaled /= roots
        kernel = scaled.T @ scaled
        kernel[np.diag_indices(n)] *= 1 + 1e-12
        kernel[np.diag_indices(n)] += 1e-100
        square = np.vstack([np.ones(n), np.linalg.cholesky(kernel, upper=True)])
        penalties = np.append(0.0, np.ones(n))[None]
        problem = replace(self.problem, rows=replace(rows, X=square), penalties=penalties)
        start = np.vstack([self.beta[0], square[1:] @ self.residuals])
        solutions = problem.solve(Ragged.spans([n + 1]), start)
        _require(solutions.converged.all())
        # At the optimum each class's coefficients are the columns' products with its residuals.
        chances = class_chances(square.T @ solutions.betas[0])
        errors = rows.weights.T * ((rows.y[:, None] == np.arange(chances.shape[1])) - chances)
        self.residuals = errors[:, 1:] - (errors[:, :1] if errors.shape[1] > 2 else 0)
        self.beta[0], self.beta[columns[1:]] = (
            solutions.betas[0, 0],
            scaled @ self.residuals / roots,
        )
        return self.beta[columns]


def _class_weights(
    objective: Objective, classes: list[object], codes: Array, weights: Array
) -> Array:
    _require(np.bincount(codes, weights, len(classes)).all())
    labels = np.array(classes)
    return compute_class_weight(
        objective.class_weight, classes=labels, y=labels[codes], sample_weight=weights
    )


def _require(condition: object) -> None:
    if not condition:
        raise Unsolved
