"""Each method's ranking of the terms, on one set of training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.design import Design
from shortlist.data.encoding import Levels
from shortlist.data.table import as_column
from shortlist.data.target import Target
from shortlist.learners.family_model import needs_own_model
from shortlist.search.lasso_path import order_of_entry
from shortlist.search.stepwise import Walk, to_size
from shortlist.selectors.auto.screen import Screen
from shortlist.selectors.model_based import has_many_columns, size_of
from shortlist.selectors.mrmr import mRMR
from shortlist.selectors.stepwise import StepwiseSelector
from shortlist.trees.entry import Entered, enter
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

STEPWISE, LASSO, TREES, JMI, FCQ = "stepwise", "lasso", "trees", "JMI", "FCQ"
# Linear models see only the commonest levels of a category that has more than this.
MOST_LEVELS, LEVELS_KEPT = 100, 30
USUAL_LONGEST = 64
# Rows times squared coefficients. With several equations, a likelihood dearer than this sits out.
MOST_WORK = 2e8
# Rows times the cube of the coefficients that may enter, for stepwise by likelihood.
MOST_STEPWISE_WORK = 1e9


@dataclass(frozen=True)
class Field:
    """Some rows, as each method reads them."""

    design: Design
    linear: Design
    """Encoded already, with the rare levels of large categories pooled."""
    problem: Problem
    stepwise: StepwiseSelector
    most: int
    seed: Sequence[int]
    is_diffuse: bool = False
    """Decided on all rows."""

    @classmethod
    def of(
        cls, design: Design, problem: Problem, stepwise: StepwiseSelector, most: int, seed: int
    ) -> Self:
        encoding = design.column_encoding
        large = {
            c: _commonest(own)
            for c, own in encoding.levels.items()
            if len(own.values) > MOST_LEVELS
        }
        pooled = replace(design, encoding=replace(encoding, levels={**encoding.levels, **large}))
        sources = design.terms.sources
        barred = set(sources.owners[np.isin(sources.values, list(large))].tolist())
        space = replace(design.terms.space, barred=tuple(barred - {*design.terms.space.forced}))
        linear = pooled.with_values(np.asarray(pooled.dense().X, dtype=np.float64, order="F"))
        linear = replace(linear, terms=replace(design.terms, space=space))
        own = cls(design, linear, problem, stepwise, most, [seed])
        # By itself, a term may only repeat a forced one.
        rng, is_free = np.random.default_rng(seed), not design.terms.space.forced
        return (
            replace(own, is_diffuse=True)
            if is_free and own._screen.is_diffuse(problem, rng)
            else own
        )

    def on(self, rows: Array, number: int) -> Self:
        design, linear = (
            replace(d, source=d.sample.view(rows)) for d in (self.design, self.linear)
        )
        problem, seed = self.problem.take(rows), [*self.seed, number]
        return replace(self, design=design, linear=linear, problem=problem, seed=seed)

    @property
    def is_wide(self) -> bool:
        """As stepwise counts it."""
        return has_many_columns(self.linear.width, size_of(self.design))

    @cached_property
    def sitting_out(self) -> tuple[str, ...]:
        """The methods that would take far longer than all others."""
        family, width = self.problem.family, min(self.linear.width, USUAL_LONGEST)
        if (q := family.n_equations) > 1 and self.problem.n_rows * (q * width) ** 2 > MOST_WORK:
            return STEPWISE, LASSO
        if family.is_least_squares:
            return ()
        # On a wide table most subsets separate the rows, and no fit of those is quick.
        is_slow = self.is_wide and width == USUAL_LONGEST
        count = float(q * self.linear.encoding.layout.widths[self._screen.is_clear].sum())
        return (STEPWISE,) * bool(is_slow or self.problem.n_rows * count**3 > MOST_STEPWISE_WORK)

    def ranking(self, method: str, size: int = 0) -> Subset:
        """From the best, after the forced terms. Stepwise goes on past its end to reach `size`."""
        forced = self.design.terms.space.forced
        if not self._varies.any():
            return forced
        if method == STEPWISE:
            if max(len(self.stepwise_picks), self._walk.size) < size:
                to_size(self._walk, "forward", size, False)
            return self._walk.model.subset if size else self.stepwise_picks
        if method not in self._rankings:
            own = self._by_trees() if method == TREES else self._among_plausible(method)
            self._rankings[method] = tuple(dict.fromkeys([*forced, *own]))
        return self._rankings[method]

    @cached_property
    def stepwise_picks(self) -> Subset:
        return self._walk.model.subset

    @property
    def barred(self) -> Subset:
        """The terms that stepwise may not take, for their many levels."""
        return self.linear.terms.space.barred

    @cached_property
    def _walk(self) -> Walk:
        return self.stepwise.walk_on(self.linear)

    def has_evidence(self) -> bool:
        """Whether any free term shows more than chance, allowing for how many there are."""
        forced = self.design.terms.space.forced
        if len(np.setdiff1d(self._through_gate, forced)):
            return True
        # The linear tests take every row for independent.
        if self.problem.clusters is not None:
            return False
        # By itself, a term may only repeat a forced one.
        screen = self._screen
        return bool(len(np.setdiff1d(screen.needed_jointly, forced))) or (
            not forced and screen.has_evidence
        )

    @property
    def pairs(self) -> Sequence[Pair]:
        return self._entered.booster.pairs

    @cached_property
    def _rankings(self) -> dict[str, Subset]:
        return {}

    @cached_property
    def _varies(self) -> Array:
        bins = self.problem.bins
        return bins.members.sums(bins.codes.max(axis=1) > bins.codes.min(axis=1)) > 0

    @cached_property
    def _entered(self) -> Entered:
        forced = self.problem.bins.members.gather(self.design.terms.space.forced)
        return enter(self.problem, forced, self.seed)

    @cached_property
    def _through_gate(self) -> Array:
        """From the most important."""
        members, booster = self.problem.bins.members, self._entered.booster
        terms = np.unique(members.owners[booster.variables])
        return terms[np.argsort(-members.sums(booster.credits())[terms], kind="stable")]

    def _by_trees(self) -> list[int]:
        members = self.problem.bins.members
        promise = np.maximum.reduceat(self._entered.promise, members.starts[:-1])
        others = np.setdiff1d(self._plausible, self._through_gate)
        by_promise = np.lexsort((-promise[others], ~np.isin(others, self._screen.needed_jointly)))
        order = [*self._through_gate, *others[by_promise]]
        return list(map(int, order[: self._longest]))

    def _among_plausible(self, method: str) -> list[int]:
        if not len(terms := self._plausible):
            return []
        if method == LASSO:
            order = order_of_entry(self.linear.only(terms), self.problem.family, self._longest)
        else:
            design = self._for_filters(self.linear if method == FCQ else self.design).only(terms)
            order = [pick.term for pick in mRMR(method).picks_on(design, self._longest)[0]]
        return terms[order].tolist()

    @property
    def _longest(self) -> int:
        n_sure = len(np.union1d(self._through_gate, self._screen.needed_jointly))
        return min(max(USUAL_LONGEST, n_sure * 5 // 4), self.most)

    @cached_property
    def _plausible(self) -> Array:
        """The terms that show more than chance, by themselves or in trees."""
        is_in = self._screen.is_plausible(self.is_diffuse)
        is_in[self._through_gate] = True
        is_in &= self._varies
        is_in[list(self.design.terms.space.forced)] = True
        return np.flatnonzero(is_in)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self._for_filters(self.linear), self.is_wide)

    def _for_filters(self, design: Design) -> Design:
        """A filter reads a quantity or classes. For any other target it gets the residuals."""
        if not needs_own_model(self.problem.family) and self.problem.block.offset is None:
            return design
        source = replace(design.sample, y=as_column(self._residuals, "y"), offset=None)
        return replace(design, source=source, target=Target(design.target.name))

    @cached_property
    def _residuals(self) -> Array:
        loss = self.problem.loss(self.problem.rows)
        return loss.derivatives(loss.first_raw())[0, 0].astype(np.float64) / loss.shares


def _commonest(levels: Levels) -> Levels:
    """The others count as unseen, and get the average effect."""
    kept = np.sort(np.argsort(-levels.shares, kind="stable")[:LEVELS_KEPT])
    return Levels([levels.values[i] for i in kept], levels.shares[kept] / levels.shares[kept].sum())
