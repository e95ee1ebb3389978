"""Boosting on some variables of some rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import log2

import numpy as np

from shortlist._types import Array
from shortlist.kernels import trees as kernels
from shortlist.kernels.limits import NUMBER, SLOTS
from shortlist.trees.levels import level_step
from shortlist.trees.losses import Link
from shortlist.trees.pairs import Pair
from shortlist.trees.problem import Problem

DEPTH = 5
RATE, ROUNDS = 0.2, 50
ROW_SHARE, MOST_ROWS_A_TREE = 0.7, 40_000
COLUMN_SHARE, LEAST_COLUMNS = 0.6, 4
LEAST_ROWS = 5
# A split's gain is doubted by this much, and by this share of its column's cost.
DOUBT, COST_SHARE = 2.0, 0.3
ROUNDS_A_LEVEL_STEP, MOST_CONTRASTS = 4, 4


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
        self.raw = np.zeros((self.loss.n_outputs, n), dtype=np.float32)
        self.nodes = np.full(n, 1 << DEPTH, dtype=np.uint8)
        """Each row's, on the last level of the last tree."""
        self.variables, self.pairs = np.empty(0, dtype=np.intp), list[Pair]()
        self._credits = np.zeros(len(self.bins.kinds))
        self._grown: list[tuple[Array, Array, Array]] = []
        self._effects: dict[int, Array] = {}
        self._scratch = np.empty(n, dtype=np.int64), np.empty(2 * n + 1, dtype=np.uint32)
        self._saved, self._mixes = np.zeros(0), list[Array]()
        self.add([])

    @property
    def effort(self) -> float:
        """How many times the usual trees it needs. Each serves one contrast of the outputs."""
        return 1 + log2(self.loss.n_outputs) / 4

    @property
    def n_rounds(self) -> int:
        """Of a whole fit."""
        return round(ROUNDS * self.effort)

    def add(self, variables: Sequence[int] | Array, pairs: Sequence[Pair] = ()) -> None:
        bins, self._credits = self.bins, self.credits()
        self.variables = np.append(self.variables, variables).astype(np.intp)
        self.pairs += pairs
        self._matrix = _matrix(bins.codes, self.variables, self.pairs, self.rows)
        kinds, n_codes, costs = (
            np.append(np.full(len(self.pairs), of_pair), own[self.variables])
            for own, of_pair in [(bins.kinds, NUMBER), (bins.n_codes, SLOTS), (bins.costs, 5.0)]
        )
        self._columns = kinds, n_codes, COST_SHARE * costs
        self._doubts = np.append(DOUBT + COST_SHARE * costs, 0)
        self._saved = np.zeros(len(kinds) + 1)
        self._counts = np.empty((DEPTH * len(kinds) + 1, SLOTS), dtype=np.int64)
        # Trees that are grown know their columns by position, and pairs come first.
        for features, _, _ in self._grown if pairs else ():
            features[features >= len(self.pairs) - len(pairs)] += len(pairs)
        for variable in bins.many_levels.keys() & set(variables):
            # The last effect stays 0, for levels that only new rows have.
            count = int(bins.many_levels[variable].max()) + 2
            self._effects[variable] = np.zeros((len(self.raw), count), dtype=np.float32)

    def boost(self, n_rounds: int, rate: float = 0, column_share: float = 0) -> None:
        rate, column_share = rate or RATE, column_share or COLUMN_SHARE
        width, n = self._matrix.shape[1], len(self.rows)
        count = max(round(column_share * width), min(width, LEAST_COLUMNS))
        share, longest = min(ROW_SHARE, MOST_ROWS_A_TREE / n), self.loss.longest_step
        draws = _dealt(width, count, n_rounds, self.rng)
        for columns, seed in zip(draws, self.rng.integers(2**60, size=n_rounds), strict=True):
            if self._effects and not len(self._grown) % ROUNDS_A_LEVEL_STEP:
                self._step_levels(rate)
            slopes, curvatures = self.loss.derivatives(self.raw)
            features, masks = np.zeros((2, 1 << DEPTH), dtype=np.uint32)
            values = np.zeros((len(slopes), 2 << DEPTH), dtype=np.float32)
            if width:
                kernels.grow(
                    self._matrix, columns, *self._columns, *self._contrast(slopes, curvatures),
                    float(LEAST_ROWS), share, seed, self._counts, *self._scratch, features, masks,
                )  # fmt: skip
            kernels.fit_values(
                self._matrix if width else np.zeros((n, 1), dtype=np.uint8), features, masks,
                self._doubts, slopes, curvatures, rate, longest, self.nodes, values, self._saved,
                self.raw,
            )  # fmt: skip
            self._grown.append((features, masks, values))

    def contrasts(self, slopes: Array, curvatures: Array) -> list[tuple[Array, Array]]:
        """One output's derivatives, or those of a few mixes of several."""
        if len(slopes) == 1:
            return [(slopes[0], curvatures[0])]
        return [(mix @ slopes, (mix * mix) @ curvatures) for mix in self._new_mixes(slopes)]

    def _contrast(self, slopes: Array, curvatures: Array) -> tuple[Array, Array]:
        """Trees take the mixes in turn."""
        if len(slopes) == 1:
            return slopes[0], curvatures[0]
        self._mixes = self._mixes or self._new_mixes(slopes)
        return (mix := self._mixes.pop()) @ slopes, (mix * mix) @ curvatures

    def _new_mixes(self, slopes: Array) -> list[Array]:
        """They are at right angles to each other, and lean to what is worst fitted."""
        shape = (min(len(slopes) - 1, MOST_CONTRASTS), len(slopes))
        leaning = slopes @ (self.rng.standard_normal(shape, dtype=np.float32) @ slopes).T
        return list(np.linalg.qr(leaning)[0].T)

    def credits(self) -> Array:
        """For every variable of the problem, the loss that it has saved."""
        credits, saved = self._credits.copy(), self._saved
        if len(saved):
            credits[self.variables] += saved[len(self.pairs) : -1]
            for pair, own in zip(self.pairs, saved, strict=False):
                credits[[*pair.variables]] += own / 2
        return credits

    def trees(self) -> Trees:
        features, masks, values = map(np.array, zip(*self._grown, strict=True))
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
    booster.boost(booster.n_rounds if known else 8, 0 if known else 1.0)
    return booster.trees()


def _dealt(width: int, count: int, n_hands: int, rng: np.random.Generator) -> Array:
    """Hands of so many columns, dealt from whole packs so that all come up about equally often."""
    a_pack = width // count if count else 1
    packs = rng.permuted(np.tile(np.arange(width), (-(-n_hands // a_pack), 1)), axis=1)
    return np.sort(packs[:, : a_pack * count].reshape(len(packs) * a_pack, count)[:n_hands], axis=1)


def _matrix(codes: Array, variables: Array, pairs: Sequence[Pair], rows: Array) -> Array:
    matrix = np.zeros((len(rows), len(pairs) + len(variables)), dtype=np.uint8)
    kernels.gather(codes, np.append(np.zeros(len(pairs), np.intp), variables), rows, matrix)
    for place, pair in enumerate(pairs):
        matrix[:, place] = pair.codes(*(codes[variable][rows] for variable in pair.variables))
    return matrix
