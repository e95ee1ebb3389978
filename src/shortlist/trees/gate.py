"""Which columns and pairs show more than chance would, beside those that are in."""

from math import log, log2

import numpy as np

from shortlist._types import Array
from shortlist.kernels import trees as kernels
from shortlist.kernels.limits import CATEGORY, GAPPY, SLOTS
from shortlist.kernels.threads import in_ranges
from shortlist.trees.booster import DEPTH, LEAST_ROWS, Booster
from shortlist.trees.evidence import Residuals
from shortlist.trees.levels import level_log_p
from shortlist.trees.pairs import Pair, best_pairs
from shortlist.trees.problem import Problem

# On the scale of chi-squared, a column must pass 2 ln(columns) and these. The first is strict, so
# that pure noise gives nothing. At the root, the bar falls as columns enter, as it does in the
# control of a false discovery rate. It rises with plenty of rows, where a faint effect is useless.
PLENTY_OF_ROWS = 2000
FIRST_BAR, BAR, BAR_A_LEVEL, PAIR_BAR = 6.0, 4.5, 1.4, 5.0
# A column's gain, less its bar, must be this share of the best gain of those that are in.
RIVALRY = 0.25
# Few columns are looked at often enough to have the luck of so many.
LEAST_RIVALS = 30
ROWS_A_NODE, MOST_TRIED = 60, 24


class Gate:
    """It looks at every column within each node of the last tree."""

    def __init__(self, problem: Problem, booster: Booster) -> None:
        self.bins, self.booster, self.clusters = problem.bins, booster, problem.clusters
        self.promise, self.variance = np.zeros(len(self.bins.kinds)), np.inf
        self._depth = int(np.clip(log2(problem.n_rows / ROWS_A_NODE), 0, DEPTH - 1))
        self._for_size = log(max(problem.n_rows / PLENTY_OF_ROWS, 1))
        self._packed = np.empty(problem.n_rows, dtype=np.int64)

    def scan(self) -> bool:
        """Whether any column entered, or would have but for those that are in."""
        booster, loss = self.booster, self.booster.loss
        every = loss.derivatives(booster.raw)
        self.variance = float(np.einsum("ij,ij", every[0], every[0], dtype=np.float64))
        contrasts, count = booster.contrasts(*every), max(self.bins.varies.sum(), LEAST_RIVALS)
        has_columns, self.promise = (
            bool(len(booster.variables)),
            np.full(len(self.promise), -np.inf),
        )
        bar = 2 * log(count * len(contrasts)) + (BAR + self._for_size if has_columns else FIRST_BAR)
        depth = self._depth * has_columns
        return any([self._look(*both, bar, depth) for both in contrasts])  # noqa: C419 - each must run

    def _look(self, slopes: Array, curvatures: Array, bar: float, depth: int) -> bool:
        bins, booster = self.bins, self.booster
        residuals = Residuals(slopes, curvatures, self.clusters, booster.loss.spread_follows_mean)
        nodes = booster.nodes >> np.uint8(DEPTH - depth)
        gains, masks, shapes = self._statistics(nodes, depth, slopes, curvatures)
        # The first two places are a straight line and a bend, and the others are the nodes.
        levels = np.log2(np.maximum(np.arange(gains.shape[1]) - 1, 1)).astype(int)
        ease = 2 * log(1 + len(booster.variables))
        bars = bar + np.where(levels > 0, BAR_A_LEVEL * levels, -ease)
        costs = bins.costs[:, None] * (np.arange(gains.shape[1]) > 1)
        excess = gains - costs - bars
        rivals = RIVALRY * excess[booster.variables].max(axis=0, initial=0)
        rivals[:3] = rivals[:3].max()
        excess[booster.variables] = excess[~bins.varies] = -np.inf
        best, entering, is_lively = excess.max(axis=1), [], False
        self.promise = np.maximum(self.promise, best)
        places = np.where(excess > 0, excess - rivals, -np.inf).argmax(axis=1)
        hopeful = np.flatnonzero(best > 0)
        leads = excess[hopeful, places[hopeful]] - rivals[places[hopeful]]
        for at in np.argsort(-leads, kind="stable")[:MOST_TRIED]:
            if is_lively and leads[at] < 0:
                break
            variable, place = hopeful[at], places[hopeful[at]]
            rows: Array | slice = slice(None)
            if place > 2:
                rows = np.flatnonzero(nodes >> (depth - levels[place]) == place - 1)
            split = masks[variable, place - 1] >> np.arange(SLOTS) & 1
            pattern = (split if place > 1 else shapes[place, variable])[bins.codes[variable, rows]]
            if residuals.accepts(pattern, rows, bars[place] + costs[variable, place]):
                is_lively = True
                entering += [variable] * bool(leads[at] >= 0)
        outside = bins.many_levels.keys() - {*booster.variables, *entering}
        for variable in (variable for variable in outside if bins.varies[variable]):
            log_p = level_log_p(
                bins.many_levels[variable], residuals.slopes, curvatures, self.clusters
            )
            entering += [variable] * (-2 * log_p > bar + 3)
        if entering:
            booster.add(entering)
        return is_lively or bool(entering)

    def try_pairs(self) -> bool:
        """Whether a pair entered."""
        booster = self.booster
        order = np.argsort(-np.where(np.isinf(self.promise), np.inf, self.promise), kind="stable")
        if pairs := acting_pairs(booster, order[self.bins.varies[order]], self.clusters):
            booster.add(
                sorted({v for pair in pairs for v in pair.variables} - {*booster.variables}), pairs
            )
        return bool(pairs)

    def _statistics(
        self, nodes: Array, depth: int, slopes: Array, curvatures: Array
    ) -> tuple[Array, Array, Array]:
        """Variables by places, in units of each node's variance; the splits; the two shapes."""
        bins, n_nodes, n = self.bins, 2 << depth, len(nodes)
        p, unit = len(bins.kinds), kernels.pack(slopes, curvatures, self._packed)
        gains, masks = np.zeros((p, n_nodes), np.float32), np.zeros((p, n_nodes), np.int64)
        roots, sums = np.empty((2, p, SLOTS), np.float32), np.empty((n_nodes, 3))
        setting = (bins.kinds, bins.n_codes, nodes, self._packed, LEAST_ROWS * kernels.WHOLE / n)
        in_ranges(
            lambda *span: kernels.scan(bins.codes, *span, *setting, gains, masks, roots),
            p, 4 * p * (n + 100 * n_nodes),
        )  # fmt: skip
        kernels.sum_by_node(nodes, slopes, curvatures, sums)
        scales = unit * sums[:, kernels.CURVATURE] / (sums[:, kernels.SQUARE] + 1e-200)
        shapes, by_shape = _smooth_gains(bins.kinds, bins.n_codes, *roots)
        return np.hstack([by_shape.T * scales[1], gains[:, 1:] * scales[1:]]), masks, shapes


def acting_pairs(booster: Booster, variables: Array, clusters: Array | None) -> list[Pair]:
    """Those whose products follow what the booster has left. It must have all rows of its bins."""
    bins, known, found = booster.bins, {frozenset(p.variables) for p in booster.pairs}, []
    contrasts = booster.contrasts(*booster.loss.derivatives(booster.raw))
    for both in contrasts:
        residuals = Residuals(*both, clusters, booster.loss.spread_follows_mean)
        pairs, n_tried = best_pairs(bins, variables, both[0], booster.rng)
        bar = 2 * log(max(n_tried * len(contrasts), 1)) + PAIR_BAR
        for pair in pairs:
            if (own := frozenset(pair.variables)) not in known and residuals.accepts(
                pair.products(bins.codes, both[1]), slice(None), bar
            ):
                known.add(own)
                found.append(pair)
    return found


def _smooth_gains(kinds: Array, n_codes: Array, slopes: Array, sizes: Array) -> tuple[Array, Array]:
    """A line and a bend in each number's ranks, and their gains. They need fewer rows than cuts."""
    codes = np.arange(SLOTS)
    is_used = (kinds != CATEGORY)[:, None] & (codes < (n_codes - (kinds == GAPPY))[:, None])
    sizes = sizes * is_used
    shares = sizes / (sizes.sum(axis=1, keepdims=True) + 1)
    line = shares.cumsum(axis=1) - shares / 2 - 0.5
    shapes = np.array([line, np.abs(line) * (n_codes > 3)[:, None]])
    shapes = (shapes - np.vecdot(shapes, shares)[..., None]) * is_used
    return shapes, np.vecdot(shapes, slopes) ** 2 / (np.vecdot(shapes**2, sizes) + 1)
