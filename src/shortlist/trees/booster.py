"""Boosting on some variables of some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from shortlist._types import Array
from shortlist.kernels import trees as kernels
from shortlist.kernels.limits import GIVEN, NUMBER, SLOTS
from shortlist.trees.levels import level_step
from shortlist.trees.losses import Link
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

DEPTH = 5
RATE, ROUNDS = 0.2, 50
# Past so many rows, weak effects show too, and it takes more and bolder steps to reach them.
MANY_ROWS, MOST_BOLDNESS = 4000, 2.0
ROW_SHARE, MOST_ROWS_A_TREE = 0.7, 40_000
COLUMN_SHARE, LEAST_COLUMNS = 0.6, 8
LEAST_ROWS = 5
# A split's gain is doubted by this much, and by this share of its column's cost.
DOUBT, COST_SHARE = 2.0, 0.3
ROUNDS_A_LEVEL_STEP, MOST_CONTRASTS = 4, 4
ROUNDS_TO_START = 6
CELLS_A_CALL = 200_000_000


@dataclass(frozen=True)
class Trees:
    """A fit. It holds no rows."""

    variables: Array
    pairs: Sequence[Pair]
    features: Array
    masks: Array
    values: Array
    level_effects: Mapping[int, Array]
    link: Link
    importances: Array
    """For each of `variables`, the loss that it saved."""

    def raw(self, codes: Array, many_levels: Mapping[int, Array], rows: Array) -> Array:
        raw = np.zeros((len(self.link.start), len(rows)), dtype=np.float32)
        matrix = _matrix(codes, self.variables, self.pairs, rows)
        kernels.add_trees(matrix, self.features, self.masks, self.values, raw)
        for variable, effects in self.level_effects.items():
            raw += effects.take(many_levels[variable][rows], axis=1, mode="clip")
        return raw

    def renumbered(self) -> "Trees":
        """For codes that have only its own variables, in its order."""
        places = {variable: place for place, variable in enumerate(self.variables.tolist())}
        return replace(
            self,
            variables=np.arange(len(places)),
            pairs=[pair.renumbered(places) for pair in self.pairs],
            level_effects={places[v]: effects for v, effects in self.level_effects.items()},
        )

    def eta(self, problem: Problem, rows: Array) -> Array:
        raw, offset = (
            self.raw(problem.bins.codes, problem.bins.many_levels, rows),
            problem.block.offset,
        )
        return self.link.eta(raw, None if offset is None else offset[rows])

    def row_losses(self, problem: Problem, rows: Array) -> Array:
        return self.link.family.row_losses(problem.block.take(rows), self.eta(problem, rows))


class Booster:
    """Variables and pairs may be added between rounds. A pair's columns must be among them."""

    def __init__(self, problem: Problem, rows: Array, seed: Sequence[int]) -> None:
        self.bins, self.rows, self.loss = problem.bins, rows, problem.loss(rows)
        self.rng, n = np.random.default_rng(seed), len(rows)
        self.raw, self._row_rng = self.loss.first_raw(), self.rng.spawn(1)[0]
        self.nodes = np.full(n, 1 << DEPTH, dtype=np.uint8)
        """Each row's, on the last level of the last tree."""
        self.variables, self.pairs = np.empty(0, dtype=np.intp), list[Pair]()
        self._credits = np.zeros(len(self.bins.kinds))
        self._grown: list[tuple[Array, ...]] = []
        self._effects: dict[int, Array] = {}
        self._saved = np.zeros(0)
        self.add([])
        if self.loss.kind == GIVEN or self.loss.block.offset is not None:
            # The start is only a guess, and a column would be credited with mending it.
            self.boost(ROUNDS_TO_START)

    @property
    def effort(self) -> float:
        """How many times the usual trees it needs. Each serves one contrast of the outputs."""
        return 1 + log2(len(self.raw)) / 4

    @property
    def boldness(self) -> float:
        return float(np.clip((len(self.rows) / MANY_ROWS) ** 0.25, 1, MOST_BOLDNESS))

    @property
    def n_rounds(self) -> int:
        """Of a whole fit."""
        return round(ROUNDS * self.effort * self.boldness)

    def add(self, variables: Sequence[int] | Array, pairs: Sequence[Pair] = ()) -> None:
        bins, self._credits = self.bins, self.credits()
        self.variables = np.append(self.variables, variables).astype(np.intp)
        self.pairs += pairs
        self._matrix = _matrix(bins.codes, self.variables, self.pairs, self.rows)
        kinds, n_codes, costs = (
            np.append(np.full(len(self.pairs), of_pair), own[self.variables])
            for own, of_pair in [(bins.kinds, NUMBER), (bins.n_codes, SLOTS), (bins.costs, 5.0)]
        )
        self._saved, counts = (
            np.zeros(len(kinds) + 1),
            np.empty((DEPTH * len(kinds) + 1, SLOTS), np.int64),
        )
        self._columns = (
            kinds,
            n_codes,
            COST_SHARE * costs,
            np.append(DOUBT + COST_SHARE * costs, 0),
            counts,
        )
        # Trees that are grown know their columns by position, and pairs come first.
        for features, _, _ in self._grown if pairs else ():
            features[features >= len(self.pairs) - len(pairs)] += len(pairs)
        for variable in bins.many_levels.keys() & set(variables):
            # The last effect stays 0, for levels that only new rows have.
            count = int(bins.many_levels[variable].max()) + 2
            self._effects[variable] = np.zeros((len(self.raw), count), dtype=np.float32)

    def boost(
        self,
        n_rounds: int,
        rate: float | None = None,
        column_share: float = COLUMN_SHARE,
        among: Array | None = None,
    ) -> None:
        rate = rate or (RATE * self.boldness if len(self.variables) else 1.0)
        width, (n_outputs, n), loss = len(self._columns[0]), self.raw.shape, self.loss
        dealt = np.arange(width) if among is None else len(self.pairs) + among
        count = max(round(column_share * len(dealt)), min(len(dealt), LEAST_COLUMNS))
        # Drawn apart from the columns, so that fits of different subsets meet the same rows.
        seeds = self._row_rng.integers(2**60, size=n_rounds)
        by_tree = (
            dealt[_dealt(len(dealt), count, n_rounds, self.rng)],
            seeds,
            self.rng.standard_normal((n_rounds, n_outputs), dtype=np.float32),
            *np.zeros((2, n_rounds, 1 << DEPTH), dtype=np.uint32),
            np.zeros((n_rounds, n_outputs, 2 << DEPTH), dtype=np.float32),
        )
        rules = float(LEAST_ROWS), min(ROW_SHARE, MOST_ROWS_A_TREE / n), rate, loss.longest_step
        at_once = max(1, CELLS_A_CALL // (n * (count + n_outputs + 10)))
        at_once = min(at_once, ROUNDS_A_LEVEL_STEP) if self._effects else at_once
        at_once, both = (
            1 if loss.kind == GIVEN else at_once,
            np.empty((2, n_outputs, n), np.float32),
        )
        for first in range(0, n_rounds, at_once):
            if self._effects and first % ROUNDS_A_LEVEL_STEP < at_once:
                self._step_levels(rate)
            both = loss.derivatives(self.raw) if loss.kind == GIVEN else both
            kernels.boost(
                self._matrix, *self._columns, loss.kind, loss.y, loss.shares, *both, *rules,
                self.nodes, self._saved, self.raw, *(v[first : first + at_once] for v in by_tree),
            )  # fmt: skip
        self._grown.append(by_tree[3:])

    def contrasts(self, slopes: Array, curvatures: Array) -> list[tuple[Array, Array]]:
        """One output's derivatives, or those of a few mixes of several.

        The mixes are at right angles to each other, and lean to what is worst fitted.
        """
        if len(slopes) == 1:
            return [(slopes[0], curvatures[0])]
        shape = (min(len(slopes) - 1, MOST_CONTRASTS), len(slopes))
        leaning = slopes @ (self.rng.standard_normal(shape, dtype=np.float32) @ slopes).T
        return [(mix @ slopes, (mix * mix) @ curvatures) for mix in np.linalg.qr(leaning)[0].T]

    def variance(self) -> float:
        """Of the slopes, for a unit of curvature. A split of noise gains about this much."""
        slopes, curvatures = self.loss.derivatives(self.raw).astype(np.float64)
        return float(np.vdot(slopes, slopes) / (curvatures.sum() + 1e-300)) + 1e-30

    def credits(self) -> Array:
        """For every variable of the problem, the loss that it has saved."""
        credits, saved = self._credits.copy(), self._saved
        if len(saved):
            credits[self.variables] += saved[len(self.pairs) : -1]
            for pair, own in zip(self.pairs, saved, strict=False):
                credits[[*pair.variables]] += own / 2
        return credits

    def trees(self) -> Trees:
        features, masks, values = map(np.concatenate, zip(*self._grown, strict=True))
        return Trees(
            self.variables, self.pairs, features, masks, values, self._effects, self.loss.link,
            self.credits()[self.variables],
        )  # fmt: skip

    def _step_levels(self, rate: float) -> None:
        longest, share = self.loss.longest_step, 1 - (1 - rate) ** ROUNDS_A_LEVEL_STEP
        for variable, effects in self._effects.items():
            levels = self.bins.many_levels[variable][self.rows].astype(np.intp)
            derivatives = self.loss.derivatives(self.raw)
            for own, raw, slopes, curvatures in zip(effects, self.raw, *derivatives, strict=True):
                step, gain = level_step(levels, slopes, curvatures, own)
                step = share * np.clip(step, -longest, longest)
                own += step
                raw += step[levels]
                # Trees are credited with a gain again each time that they take a share of it.
                self._credits[variable] += gain * share / rate


def fit_trees(
    problem: Problem, rows: Array, variables: Array, pairs: Sequence[Pair], seed: Sequence[int]
) -> Trees:
    """With those of the pairs whose columns are both among the variables."""
    booster, known = Booster(problem, rows, seed), set(variables.tolist())
    booster.add(variables, [pair for pair in pairs if known.issuperset(pair.variables)])
    booster.boost(booster.n_rounds if known else 1)
    return booster.trees()


def _dealt(width: int, count: int, n_hands: int, rng: np.random.Generator) -> Array:
    """Hands of so many columns, dealt from whole packs so that all come up about equally often.

    Their order is random too, since the first of equal splits wins.
    """
    a_pack = width // count if count else 1
    packs = rng.permuted(np.tile(np.arange(width), (-(-n_hands // a_pack), 1)), axis=1)
    return np.ascontiguousarray(
        packs[:, : a_pack * count].reshape(len(packs) * a_pack, count)[:n_hands]
    )


def _matrix(codes: Array, variables: Array, pairs: Sequence[Pair], rows: Array) -> Array:
    matrix = np.zeros((len(rows), max(len(pairs) + len(variables), 1)), dtype=np.uint8)
    kernels.gather(codes, np.append(np.zeros(len(pairs), np.intp), variables), rows, matrix)
    for place, pair in enumerate(pairs):
        matrix[:, place] = pair.codes(*(codes[variable][rows] for variable in pair.variables))
    return matrix
