"""Follow the lasso's path on every fold and on all rows, and relax it where that may pay."""

from dataclasses import dataclass

import numpy as np

from shortlist._types import Array, OnStatus, silent
from shortlist.data.design import Design
from shortlist.data.terms import Space
from shortlist.families import Family
from shortlist.solvers.lasso.batch import Batch
from shortlist.solvers.lasso.penalty import Penalty
from shortlist.solvers.lasso.table import LassoTable, new_batch, penalty_on, table_in_memory

GAMMAS = np.array([0, 0.25, 0.5, 0.75, 1])
# A fold's is glmnet's. They are shares of the null model's variance.
FOLD_TOLERANCE, TOLERANCE, FINAL_TOLERANCE = 1e-7, 3e-8, 1e-15
# Once classes leave less than this share unexplained, their loss hardly changes with the
# coefficients, so the fit of all rows needs more digits.
NEAR_SEPARATION = 0.4
# For penalties that the user gave, and for an order of entry.
GIVEN_TOLERANCE, ORDER_TOLERANCE = 1e-12, 1e-5
# As in glmnet, a path of our own ends once it explains this share, or gains less than that.
ENOUGH, LEAST_GAIN, LEAST_PENALTIES = 0.999, 1e-5, 5
FEW_PENALTIES = 25
# Relaxing pauses once so many subsets in a row have not beaten the best.
PATIENCE, HOPELESS = 8, 3


@dataclass(frozen=True)
class Point:
    """A fit of all rows, on standardised columns."""

    theta: Array
    beta: Array
    intercepts: Array
    extra: Array
    loss: float

    @classmethod
    def of(cls, batch: Batch) -> "Point":
        own = (
            each[-1].copy() for each in (batch.theta, batch.beta, batch.intercepts, batch.extras)
        )
        return cls(*own, batch.losses.item(-1))  # type: ignore[call-arg]

    def slopes(self, table: LassoTable) -> Array:
        """Columns by equations, in the data's units."""
        return _against_first(self.beta).T * (table.unit * table.y_unit)[:, None]

    def params(self, table: LassoTable, columns: Array) -> Array:
        """In the family's order, for columns among which are all that it uses."""
        slopes = self.slopes(table)[columns]
        intercepts = table.y_origin + table.y_unit * _against_first(self.intercepts)
        return np.vstack(
            [intercepts - table.origin[columns] @ slopes, *self.extra[:, None], slopes]
        )

    def with_params(self, table: LassoTable, columns: Array, params: Array) -> "Point":
        """The inverse of `params`, for any family but least squares. `theta` is left as it was."""
        beta, intercepts, first = np.zeros_like(self.beta), 0 * self.intercepts, 1 + len(self.extra)
        slopes, own = params[first:], slice(-params.shape[1], None)
        beta[own, columns] = slopes.T * table.spread[columns]
        intercepts[own] = params[0] + table.origin[columns] @ slopes
        return Point(self.theta, beta, intercepts, params[1:first, 0], np.nan)

    def blended(self, other: "Point", share: float) -> "Point":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Point(*(share * own + (1 - share) * its for own, its in pairs))


class LassoPath:
    """`alphas` are penalties in the target's units, from the largest; or how many to choose.

    Where only the order of entry is wanted, the path ends once it has `enough` terms.
    """

    def __init__(
        self, table: LassoTable, penalty: Penalty, space: Space, l1_ratio: float,
        alphas: Array | int, relax: bool, max_size: int | None, on_status: OnStatus,
        enough: int | None = None,
    ) -> None:  # fmt: skip
        self.table, self.space, self._lasso = table, space, new_batch(table, penalty)
        self._relaxed = new_batch(table, penalty) if relax else self._lasso
        self._tolerances = np.append(np.full(len(table.fold_weights), FOLD_TOLERANCE), TOLERANCE)
        self.gammas = GAMMAS if relax else GAMMAS[-1:]
        self.has_converged: list[bool] = []
        self.points: list[Point] = []
        self.supports: list[Array] = []
        """For each penalty, the terms that are in."""
        self.lengths: list[Array] = []
        self.losses: list[Array] = []
        """For each penalty, gammas by folds; NaN where it was not relaxed."""
        self._relaxed_on = np.zeros((len(self._tolerances), space.size), dtype=bool)
        self._n_stale, self._best, self._may_relax = 0, np.inf, relax
        highest = self._begin() / max(l1_ratio, 1e-3)
        if is_own := isinstance(alphas, int):
            is_wide = table.n_rows < len(table.unit)
            alphas = highest * np.geomspace(1, 0.01 if is_wide else 1e-4, alphas) * table.y_unit
        self._tolerances[-1] = (
            ORDER_TOLERANCE if enough else TOLERANCE if is_own else GIVEN_TOLERANCE
        )
        self.alphas, last, batch = np.asarray(alphas), highest, self._lasso
        for alpha in self.alphas / table.y_unit:
            if is_own and batch.is_descent_costly:
                batch.extrapolate(alpha / last)
            support = self._solve(alpha * l1_ratio, alpha * (1 - l1_ratio), last * l1_ratio)
            if max_size is not None and support[-1].sum() > max_size:
                break
            self._record(support)
            on_status(f"penalty {len(self.points)}, {len(self.supports[-1])} terms")
            if is_own and (self._has_ended() or len(self.supports[-1]) >= (enough or np.inf)):
                break
            if is_own and enough is None and table.family.target.classes is not None:
                left = min(self._unexplained(self.points[-1]) / NEAR_SEPARATION, 1)
                self._tolerances[-1] = max(TOLERANCE * left**3, GIVEN_TOLERANCE)
            last = alpha
        self.alphas = self.alphas[: len(self.points)]

    def order_of_entry(self) -> list[int]:
        """Of terms that enter at one penalty, the longer comes first."""
        steps = zip(self.supports, self.lengths, strict=True)
        order = np.concatenate([terms[np.argsort(-own, kind="stable")] for terms, own in steps])
        return list(dict.fromkeys([*self.space.forced, *order.tolist()]))

    def fit_at(self, place: int, gamma: float, unpenalised: Point | None = None) -> Point:
        """Of all rows. The fit to blend with is found here, unless it is given."""
        point, batch = self.points[place], self._relaxed
        if gamma == 1:
            return point
        if unpenalised is None:
            working = np.zeros_like(self._relaxed_on)
            working[-1, self.supports[place]] = True
            self._stand_at(point)
            tight = np.full(len(working), FINAL_TOLERANCE)
            batch.solve(0.0, 0.0, working & batch.penalty.varies, tight, batch.every[-1:], False)
        self._stand_at(point.blended(unpenalised or Point.of(batch), gamma))
        return Point.of(batch)

    def _stand_at(self, point: Point) -> None:
        batch = self._relaxed
        batch.theta[-1], batch.beta[-1], batch.intercepts[-1] = (
            point.theta,
            point.beta,
            point.intercepts,
        )
        batch.extras[-1] = point.extra
        batch.evaluate(batch.every[-1:])

    def _begin(self) -> float:
        """Fit what is not penalised, and return the least penalty that keeps all else out."""
        batch, factors = self._lasso, self._lasso.penalty.factors
        tight, working = np.full(len(batch.every), FINAL_TOLERANCE), np.zeros_like(self._relaxed_on)
        batch.solve(0.0, 0.0, working, tight, batch.every, False)
        self.null_deviance = self.table.deviance(batch.losses.item(-1))
        if self.space.forced:
            batch.solve(0.0, 0.0, working | (factors == 0), self._tolerances, batch.every, False)
        batch.measure_pulls(batch.every)
        # Rounding must not let a term in at the first penalty.
        return float((batch.pulls[-1] / np.where(factors, factors, np.inf)).max() * (1 + 1e-5) or 1)

    def _solve(self, lasso: float, ridge: float, last: float) -> Array:
        """Fits by terms: which are in. The strong rule guesses those that may enter."""
        batch, penalty = self._lasso, self._lasso.penalty
        may_enter = batch.pulls >= penalty.factors * max(2 * lasso - last, 0.8 * lasso)
        working = (may_enter | (batch.lengths > 0)) & penalty.varies
        batch.solve(lasso, ridge, working, self._tolerances, batch.every, True)
        self.has_converged.append(bool(batch.has_converged[-1]))
        support = (batch.lengths > 0) | (penalty.factors == 0)
        for term, needs in self.space.requires.items():
            support[:, needs] |= support[:, [term]]
        return support

    def _record(self, support: Array) -> None:
        batch, losses = self._lasso, np.full((len(self.gammas), len(support) - 1), np.nan)
        terms = np.flatnonzero(support[-1])
        self._n_stale += not (self.supports and np.array_equal(terms, self.supports[-1]))
        self.points.append(Point.of(batch))
        self.supports.append(terms)
        self.lengths.append(batch.lengths[-1, terms])
        if not losses.size:
            return
        if self._may_relax and self._n_stale <= PATIENCE and self._has_room(support):
            self._relax(support)
            losses = batch.held_out_losses(self._relaxed, self.gammas)
        else:
            losses[-1:] = batch.held_out_losses(batch, self.gammas[-1:])
        self.losses.append(losses)
        # Once the unpenalised fits are far worse than none, larger ones will be too.
        self._may_relax &= not losses[0].mean() > HOPELESS * abs(self.losses[0][-1].mean())
        if (least := np.fmin.reduce(losses @ self.table.fold_weights)) < self._best:
            self._best, self._n_stale = least, 0

    def _has_room(self, support: Array) -> bool:
        widths = self._lasso.penalty.layout.widths
        return max(widths[terms].sum() for terms in support) < self.table.n_rows * 0.75

    def _relax(self, support: Array) -> None:
        batch, is_first = self._relaxed, len(self.points) == 1
        fits = np.flatnonzero((support != self._relaxed_on).any(axis=1) | is_first)
        if not len(fits):
            return
        has_lost = (self._relaxed_on & ~support)[fits]
        if len(losers := fits[has_lost.any(axis=1)]):
            is_kept = support[losers][:, None, batch.penalty.layout.owners]
            batch.theta[losers] *= is_kept
            batch.beta[losers] *= is_kept
            batch.evaluate(losers)
        working, self._relaxed_on = support & batch.penalty.varies, support
        batch.solve(0.0, 0.0, working, np.full(len(support), FOLD_TOLERANCE), fits, False)

    def _unexplained(self, point: Point) -> float:
        return self.table.deviance(point.loss) / self.null_deviance

    def _has_ended(self) -> bool:
        if len(self.points) < LEAST_PENALTIES:
            return False
        before, now = (1 - self._unexplained(point) for point in self.points[-2:])
        return bool(now > ENOUGH or now - before < LEAST_GAIN * now)


def order_of_entry(design: Design, family: Family, most: int) -> list[int]:
    """Of up to so many terms, along a short path on all rows."""
    table = table_in_memory(design, family, [])
    penalty = penalty_on(table, design, np.zeros(len(design.terms)), True)
    most = min(most, int(penalty.varies.sum()))
    path = LassoPath(
        table, penalty, design.terms.space, 1.0, FEW_PENALTIES, False, None, silent, most
    )
    return path.order_of_entry()[:most]


def _against_first(by_output: Array) -> Array:
    return by_output[1:] - by_output[0] if len(by_output) > 1 else by_output
