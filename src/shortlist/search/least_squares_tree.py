"""Drive the compiled best-subset search: set it up, share it among threads, collect its finds."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np

from shortlist._types import Array
from shortlist.kernels import subsets as kernels
from shortlist.kernels.subsets import BASE, DEPTH, DF, FORWARD, FOUND, INVERSE
from shortlist.kernels.threads import in_threads, thread_count
from shortlist.search.subset_problem import SubsetProblem

MAX_BYTES = 2e9
# Cross-products lose too many digits below this eigenvalue; the model's own updates do not.
LEAST_EIGENVALUE = 1e-9
FIRST_BUDGET, LAST_BUDGET = 2e4, 4e7


@dataclass
class Stack:
    """One thread's frames; see `shortlist.kernels.subsets`."""

    frames: tuple[Array, ...]
    cursor: Array
    found: Array
    deviances: Array

    @classmethod
    def empty(cls, depth: int, sides: int, width: int) -> Self:
        frames = (
            np.empty((depth, sides, width, width)),
            np.zeros((depth, 3, width)),
            np.zeros((depth, width), dtype=np.int64),
            np.zeros((depth, 2)),
            np.zeros((depth, 4), dtype=np.int64),
        )
        return cls(frames, np.array([0, -1, 0]), np.empty((32, depth + 4), np.int64), np.empty(32))

    @property
    def depths(self) -> range:
        return range(self.cursor[BASE], self.cursor[DEPTH] + 1)

    def take_from(self, other: Self) -> None:
        """Take over the other's shallowest frame, which holds the most work."""
        base = other.cursor[BASE]
        for own, theirs in zip(self.frames, other.frames, strict=True):
            own[base] = theirs[base]
        self.frames[-1][:base] = other.frames[-1][:base]
        self.cursor[[BASE, DEPTH]] = base
        other.cursor[BASE] += 1


class LeastSquaresTree:
    def __init__(self, problem: SubsetProblem, stacks: list[Stack], margin: float) -> None:
        self.problem, self.stacks, self.margin = problem, stacks, margin
        self.total = problem.model.null_deviance

    @classmethod
    def of(cls, problem: SubsetProblem) -> Self | None:
        """None where the problem is too large or too nearly collinear for cross-products."""
        ranks, width, sides = problem.ranks, problem.width, 1 if problem.is_wide else 2
        depth = min(problem.board.sizes.stop - len(problem.forced), len(problem.free) + 1)
        n_stacks = min(thread_count(), int(MAX_BYTES / (8 * depth * sides * max(width, 1) ** 2)))
        if not width or not n_stacks:
            return None
        ranks.move_to(problem.forced)
        columns, total = ranks.layout.gather(problem.free), ranks.null_deviance
        X = (
            ranks.basis.outside(columns)
            / np.sqrt(np.where(ranks.varies, ranks.data.squares, np.inf))[columns]
        )
        stacks = [Stack.empty(depth, sides, width) for _ in range(n_stacks)]
        matrices, vectors, owners, sums, counts = (each[0] for each in stacks[0].frames)
        matrices[FORWARD], vectors[FORWARD] = X.T @ X, ranks.basis.residual @ X / sqrt(total)
        owners[:], sums[FORWARD] = ranks.layout.owners[columns], ranks.deviance / total
        counts[:] = width, ranks.df, depth - 1, -1
        stacks[0].cursor[DEPTH], margin = 0, 1e-12
        if not problem.is_wide:
            values, axes = np.linalg.eigh(matrices[FORWARD])
            if (least := values[problem.n_aliased]) < LEAST_EIGENVALUE:
                return None
            # Aliased directions get a small length, which balances its bias against rounding.
            values[: problem.n_aliased] = sqrt(1e-15 * least)
            margin = 1e-14 / values[0] + values[0] / least * bool(problem.n_aliased)
            matrices[INVERSE] = inverse = axes / values @ axes.T
            along = vectors[FORWARD] @ axes
            along[: problem.n_aliased] = 0
            vectors[INVERSE], sums[INVERSE] = (
                axes @ (along / values),
                sums[FORWARD] - along**2 @ (1 / values),
            )
            # The inverse only shrinks down the tree, so a diagonal above it at the root stays so.
            roots = np.sqrt(np.diag(inverse))
            largest = np.linalg.eigvalsh(inverse / roots / roots[:, None])[-1]
            vectors[kernels.WEIGHTS] = 1 / (largest * roots**2)
        return cls(problem, stacks, margin)

    def open_nodes(self) -> list[tuple[int, int, float]]:
        floor, n_forced = self.problem.model.floor, len(self.problem.forced)
        return [
            (
                n_forced + depth,
                int(counts[depth, DF]),
                max(sums[depth, INVERSE] * self.total, floor),
            )
            for stack in self.stacks
            for sums, counts in [stack.frames[-2:]]
            for depth in stack.depths
        ]

    def work(self) -> Iterator[None]:
        """Rounds start short, since early finds tighten the limits most."""
        budget = FIRST_BUDGET
        while busy := [stack for stack in self.stacks if stack.depths]:
            donor = min(busy, key=lambda stack: (len(stack.depths) < 2, stack.cursor[BASE]))
            if budget > LAST_BUDGET / 30 and len(busy) < len(self.stacks) and len(donor.depths) > 1:
                idle = next(stack for stack in self.stacks if not stack.depths)
                idle.take_from(donor)
                # Many frames end at once, and are not worth a round.
                self._run([idle], FIRST_BUDGET * 10)
            else:
                self._run(busy, budget)
                budget = min(1.5 * budget, LAST_BUDGET)
            yield

    def _run(self, stacks: list[Stack], budget: float) -> None:
        problem = self.problem
        allowed = problem.allowed[len(problem.forced) :]
        allowed = np.where(allowed < 0, -1.0, np.minimum(allowed / self.total, 2) + self.margin)
        setting = (problem.ranks.layout.widths, problem.least_df, allowed)
        in_threads(
            lambda s: kernels.explore(*s.frames, s.cursor, *setting, s.found, s.deviances, budget),
            stacks,
        )
        for stack in stacks:
            self._collect(stack)

    def _collect(self, stack: Stack) -> None:
        problem, count = self.problem, stack.cursor[FOUND]
        deviances = stack.deviances[:count]
        for i in deviances.argsort().tolist():
            df, size, first, second, *fixed = stack.found[i].tolist()
            subset = (*problem.forced, *fixed[:size], first, *[second] * (second >= 0))
            deviance = deviances.item(i) * self.total
            # A close fit has few digits left, and wide data may hide nearly collinear columns.
            if deviances[i] < 1e-4 or (
                problem.is_wide and problem.board.place(subset, deviance, df)
            ):
                problem.evaluate(subset)
            else:
                problem.offer(subset, deviance, df)
        if count > len(stack.found):
            room = 4 * len(stack.found)
            stack.found, stack.deviances = (
                np.empty((room, stack.found.shape[1]), np.int64),
                np.empty(room),
            )
        stack.cursor[FOUND] = 0
