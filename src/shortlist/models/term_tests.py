"""Tests of terms that hold their level where the F and likelihood-ratio tests do not."""

from dataclasses import replace
from functools import cached_property
from math import nan, sqrt

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.design import Block, Design
from shortlist.models.level_tests import log_p_of_levels
from shortlist.models.protocols import Likelihood
from shortlist.models.sandwich_tests import SandwichTests
from shortlist.models.scores import Units, weighted_derivatives

# A level with E expected events adds about 1 / (6 E), and at most 0.3, too much to the likelihood
# ratio. A category is sparse once that comes to this many of the statistic's standard deviations.
MOST_BIAS = 0.25
# From this many coefficients, a sandwich needs this many units, and events, for each.
MANY = 5
FEW_GROUPS = 10
# A log p under this needs no second test.
SETTLED = -14


class TermTests:
    """Of the terms of `design`, which `model` fits. Each gives the logarithm of a p-value."""

    def __init__(self, design: Design, model: Likelihood) -> None:
        self.design, self.model, self.family = design, model, model.family
        self.is_clustered = design.source.head.groups is not None

    @property
    def n_units(self) -> int:
        return self._units.count

    def under(self, groups: Array | None) -> "TermTests":
        """The same tests, with the rows in these groups."""
        sample = replace(self.design.sample, groups=groups)
        return TermTests(replace(self.design, source=sample), self.model)

    def by_levels(self, is_robust: bool) -> set[int]:
        """The categories that need `of_levels`. `is_robust`: a sandwich would test the others."""
        encoding, found = self.design.encoding, set()
        events = self.family.n_events(self.model.totals)
        for term in np.flatnonzero(encoding.layout.widths > 1).tolist():
            if (column := encoding.category(term)) is None:
                continue
            shares = self.design.column_encoding.levels[column].shares
            bias = np.minimum(0.3, 1 / (6 * events * shares + 1e-300)).sum()
            if bias > MOST_BIAS * sqrt(2 * (len(shares) - 1)) or (
                is_robust and _is_crowded((len(shares) - 1) * self.family.n_equations, self.n_units)
            ):
                found.add(term)
        return set() if is_robust and self._units.count < FEW_GROUPS else found

    def of_levels(self, term: int, others: Subset) -> float:
        design, column = self.design, self.design.encoding.category(term)
        assert column is not None
        return log_p_of_levels(
            design.restricted(others),
            self.family,
            self.model.params_of(others),
            column,
            design.column_encoding.levels[column],
            self._units if self.is_clustered else None,
        )

    def by_sandwich(self, larger: Subset, smaller_ones: list[Subset]) -> list[float]:
        """Of the larger model against each smaller one. NaN where no such test is valid."""
        layout, model, block = self.model.layout, self.model, self._block(larger)
        owners, nulls, curvatures = layout.select(larger).owners, [], 0.0
        leading, null_params = np.ones(self.family.n_leading, dtype=bool), []
        for smaller in smaller_ones:
            is_kept = np.array([term in smaller for term in larger])[owners]
            params = np.zeros((len(owners) + len(leading), self.family.n_equations))
            params[np.append(leading, is_kept)] = model.params_of(
                tuple(t for t in larger if t in smaller)
            )
            slopes, own = weighted_derivatives(self.family, block, params)
            nulls.append((np.flatnonzero(~is_kept), slopes))
            null_params.append(params)
            curvatures = curvatures + np.trace(own)
        # One set of weights for all tests. Other than a null's own, they err on the safe side.
        tests = SandwichTests(block.X, np.asarray(curvatures) + 1e-200, self._units)
        events = self.family.n_events(model.totals)
        log_p = [
            nan if _is_crowded(len(tested), events) else tests.log_p(tested, slopes)
            for tested, slopes in nulls
        ]
        if open_ones := [
            i for i, own in enumerate(log_p) if own > SETTLED and len(nulls[i][0]) == 1
        ]:
            residuals, own = weighted_derivatives(self.family, block, model.params_of(larger))
            # Least squares' curvatures do not depend on the fit.
            full = (
                tests
                if self.family.is_least_squares
                else SandwichTests(block.X, np.trace(own) + 1e-200, self._units)
            )
            for i in open_ones:
                log_p[i] = min(log_p[i], tests.second_log_p(*nulls[i], full, residuals))
        if open_ones and self.family.has_log_link and not self._units.are_rows:
            # A few groups with large counts can drown an effect that shows within every group.
            full, residuals = self._within_groups(block, model.params_of(larger))
            for i in open_ones:
                within, slopes = self._within_groups(block, null_params[i])
                log_p[i] = min(log_p[i], within.second_log_p(nulls[i][0], slopes, full, residuals))
        return log_p

    def derivatives(self, subset: Subset) -> tuple[Array, Array]:
        """Each row's, at the subset's fit."""
        return weighted_derivatives(self.family, self._block(subset), self.model.params_of(subset))

    def _within_groups(self, block: Block, params: Array) -> tuple[SandwichTests, Array]:
        """Poisson's tests and slopes, once each group's means are scaled to its own total."""
        units, weights = self._units, 1.0 if block.weights is None else block.weights
        y = block.y * weights
        means = self.family.mean(self.family.predictor(params, block.X, block.offset))[0] * weights
        means = means * (units.sums(y) / (units.sums(means) + 1e-300))[units.codes] + 1e-200
        X = (
            block.X
            - (units.sums(block.X * means[:, None]) / units.sums(means)[:, None])[units.codes]
        )
        # What is left of a column that is constant in each group is only rounding.
        X *= means @ X**2 > 1e-20 * (means @ block.X**2)
        return SandwichTests(X, means, units), (means - y)[None]

    def _block(self, subset: Subset) -> Block:
        block = self.design.restricted(subset).dense()
        X = self.family.comparable(block)
        return replace(block, X=np.asarray(block.X, dtype=np.float64) if X is None else X)

    @cached_property
    def _units(self) -> Units:
        return Units(self.design.sample.groups, self.design.sample.n_rows)


def _is_crowded(n_coefficients: int, count: float) -> bool:
    return n_coefficients >= max(MANY, count / MANY)
