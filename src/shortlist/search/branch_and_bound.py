"""Exact best subsets of any model whose deviance never rises when a term is added."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from math import inf
from time import monotonic
from typing import Protocol

import numpy as np

from shortlist._types import Array, OnStatus, Subset
from shortlist.kernels.subsets import reach
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Likelihood, Trials
from shortlist.search.leaderboard import Entry, Leaderboard
from shortlist.search.least_squares_tree import LeastSquaresTree
from shortlist.search.subset_problem import SubsetProblem

# With more free terms than this, bounds on what each is worth stand in for exact fits.
EXACT_RISES = 60
ROWS_A_PAUSE = 200_000


class Tree(Protocol):
    def work(self) -> Iterator[None]:
        """Search, pausing often."""

    def open_nodes(self) -> list[tuple[int, int, float]]:
        """The size, least df and least deviance of the fixed terms of each unfinished node."""


@dataclass(frozen=True)
class Outcome:
    entries: list[Entry]
    gap: float | None
    """How much better an unseen subset might be. None once the result is proven."""


def best_subsets(
    model: Likelihood,
    board: Leaderboard,
    seeds: list[Subset],
    time_limit: float,
    on_status: OnStatus,
) -> Outcome:
    """`seeds` are good subsets to start from."""
    problem, criterion = SubsetProblem(model, board), board.criterion
    for subset in [problem.forced, *seeds]:
        problem.evaluate(subset)
    tree: Tree | None = LeastSquaresTree.of(problem) if isinstance(model, LeastSquares) else None
    tree = tree or ModelTree(problem)
    deadline = inf
    for count, _ in enumerate(tree.work()):
        # The clock starts after the first pause, which may have had to compile.
        deadline = min(deadline, monotonic() + time_limit)
        if monotonic() > deadline:
            break
        if count % 16 == 0 and board.entries:
            on_status(f"best so far {criterion.shown(min(board.entries).value):.6g}")
    bounds = [
        criterion.value(deviance, df + (size - fixed) * model.family.n_equations, size)
        for fixed, df, deviance in tree.open_nodes()
        for size in board.sizes
        if size > fixed
    ]
    entries = [problem.exact(entry.subset) for entry in board.entries]
    if not bounds:
        return Outcome(entries, None)
    return Outcome(entries, max(0.0, min(entries).value - min(bounds)))


@dataclass(frozen=True)
class Node:
    """Its subsets are the fixed terms with one or more of the free ones."""

    fixed: Subset
    free: Array
    df: int
    least_deviance: float
    merits: Array | None = None
    """For each free term, what leaving it out costs, or else how promising it is."""
    has_rises: bool = False


class ModelTree:
    """The search of `shortlist.kernels.subsets`, asking a model where that uses algebra."""

    def __init__(self, problem: SubsetProblem) -> None:
        self.problem, self.model = problem, problem.model
        self.stack = [Node(problem.forced, problem.free, problem.forced_df, self.model.floor)]

    def open_nodes(self) -> list[tuple[int, int, float]]:
        return [(len(node.fixed), node.df, node.least_deviance) for node in self.stack]

    def work(self) -> Iterator[None]:
        problem = self.problem
        while self.stack:
            node = self.stack[-1]
            further = self._reach(node)
            if further > 1 and node.merits is None and self._can_fit_all(node):
                self.model.move_to((*node.fixed, *node.free.tolist()))
                trials = self.model.trials("drop", node.free)
                if len(node.free) <= EXACT_RISES:
                    trials = yield from self._refined(trials, np.ones(len(node.free), dtype=bool))
                deviance = self.model.deviance
                node = replace(
                    node, least_deviance=deviance, merits=trials.deviance - deviance, has_rises=True
                )
                further = self._reach(node)
            elif further > 1 and node.merits is None:
                node = replace(node, merits=-self._additions(node).deviance)
            if further == 1:
                yield from self._try_each(node)
            self.stack.pop()
            if further > 1:
                assert node.merits is not None
                best = node.merits.argmax()
                term, rest = node.free.item(best), np.arange(len(node.free)) != best
                rise = node.merits[best] * node.has_rises
                merits = None if node.has_rises else node.merits[rest]
                self.stack.append(
                    Node(node.fixed, node.free[rest], node.df, node.least_deviance + rise, merits)
                )
                fixed, df = (*node.fixed, term), node.df + problem.least_df[term]
                merits = node.merits[rest] if node.has_rises else None
                self.stack.append(
                    Node(fixed, node.free[rest], df, node.least_deviance, merits, node.has_rises)
                )
                least = node.least_deviance + (0 if merits is None else merits.max(initial=0))
                if df <= problem.max_df and least <= problem.allowed[len(fixed), df]:
                    problem.evaluate(fixed)
            yield

    def _reach(self, node: Node) -> int:
        problem, step, none = self.problem, self.model.family.n_equations, np.zeros(len(node.free))
        size = len(node.fixed)
        position = (
            size,
            int(node.df),
            len(problem.allowed) - 1 - size,
            node.least_deviance * (1 - 1e-9),
        )
        rises = node.merits if node.has_rises and node.merits is not None else none
        return reach(
            problem.allowed, *position, rises, none, problem.least_df[node.free] - step, step
        )

    def _can_fit_all(self, node: Node) -> bool:
        width = self.problem.ranks.layout.widths[[*node.fixed, *node.free]].sum()
        return bool(width < self.model.n_rows - 1 and width * self.model.family.n_equations <= 1000)

    def _additions(self, node: Node) -> Trials:
        self.model.move_to(node.fixed)
        return self.model.trials("add", node.free)

    def _try_each(self, node: Node) -> Iterator[None]:
        problem, trials = self.problem, self._additions(node)
        allowed = np.append(problem.allowed[len(node.fixed) + 1], -1)[
            np.minimum(trials.df, problem.max_df + 1)
        ]
        hopeful = (trials.df > self.model.df) & (trials.deviance <= allowed)
        trials = yield from self._refined(trials, hopeful)
        for i in np.flatnonzero(hopeful & (trials.deviance <= allowed * (1 + 1e-9))):
            problem.offer(
                (*node.fixed, node.free.item(i)), trials.deviance.item(i), trials.df.item(i)
            )

    def _refined(self, trials: Trials, wanted: Array) -> Generator[None, None, Trials]:
        if trials.is_bound is None:
            return trials
        positions, size = (
            np.flatnonzero(wanted & trials.is_bound),
            max(2, ROWS_A_PAUSE // self.model.data.n_rows),
        )
        for start in range(0, len(positions), size):
            trials = self.model.refined(trials, positions[start : start + size])
            yield
        return trials
