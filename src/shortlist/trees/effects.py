"""What fitted trees do along one column, and which pairs do more than their parts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from shortlist._types import Array
from shortlist.data.encoding import level_label
from shortlist.data.table import Table
from shortlist.models.effects import MOST_LEVELS, MOST_LINES, Effect
from shortlist.trees.booster import Trees
from shortlist.trees.problem import Problem

ROWS_READ, ROWS_AVERAGED, ROWS_FOR_PAIRS = 2000, 48, 200
MOST_PAIRED, LEAST_PAIR_SHARE = 8, 0.01
# Trees find small interactions in any noise, so a pair must also pass this, as a chi-squared.
PAIR_BAR = 24


@dataclass(frozen=True)
class Probe:
    """It sets some columns of training rows to other values, and watches the prediction."""

    problem: Problem
    trees: Trees
    table: Table
    training: Array
    """The rows that the trees were grown on."""

    def curve(self, variable: int) -> Effect:
        values, donors = self._points(variable)
        lines, classes = (
            self._mean_over_rows({variable: donors}),
            self.problem.family.target.classes,
        )
        if len(lines) == 1:
            return Effect(self.name(variable), values, "", {"": lines[0]}, None)
        widest = np.sort(np.argsort(-lines.std(axis=1), kind="stable")[:MOST_LINES])
        named = {level_label((classes or [])[k]): lines[k] for k in widest}
        return Effect(self.name(variable), values, self.problem.family.target.name, named, None)

    def crossed(self, *pair: int) -> Effect:
        along, by = sorted(pair, key=lambda variable: -self.problem.bins.n_codes[variable])
        (values, donors), (cases, its_donors) = self._points(along), self._points(by)
        shown = np.arange(min(len(cases), MOST_LINES))
        if not isinstance(cases, list) and len(cases) > 3:
            shown = np.rint(np.array([0.1, 0.5, 0.9]) * (len(cases) - 1)).astype(int)
        each = np.array(
            [
                self._mean_over_rows({along: donors, by: np.full(len(donors), its_donors[case])})
                for case in shown
            ]
        )
        labels = (c if isinstance(c := cases[case], str) else f"{c:.4g}" for case in shown)
        lines = dict(zip(labels, each[:, each.std(axis=(0, 2)).argmax()], strict=True))
        return Effect(self.name(along), values, self.name(by), lines, None)

    def pairs(self, variables: list[int]) -> dict[tuple[int, int], float]:
        """The share of the prediction's variance that the two explain only together."""
        rows, donors = self._rows[:ROWS_FOR_PAIRS], np.roll(self._rows, -1)[:ROWS_FOR_PAIRS]
        known = [pair.variables for pair in self.trees.pairs]
        pairs = dict.fromkeys(
            tuple(sorted(p)) for p in [*combinations(variables[:MOST_PAIRED], 2), *known]
        )
        swaps = [(), *{(v,) for pair in pairs for v in pair}, *pairs]
        raw = {swap: self._raw(rows, dict.fromkeys(swap, donors)) for swap in swaps}
        total = 4 * raw[()].var(axis=1).sum() + 1e-30
        shares = {
            (a, b): float(
                ((raw[()] - raw[a,] - raw[b,] + raw[a, b]) ** 2).mean(axis=1).sum() / total
            )
            for a, b in pairs
        }
        least = max(LEAST_PAIR_SHARE, 4 * PAIR_BAR / total / self._information())
        strong = sorted((p for p in shares if shares[p] >= least), key=shares.__getitem__)
        return {pair: min(shares[pair], 1.0) for pair in reversed(strong)}

    def name(self, variable: int) -> str:
        return self.table.names[self.problem.bins.binner.columns[variable]]

    @cached_property
    def _rows(self) -> Array:
        n_rows = self.problem.n_rows
        return np.random.default_rng(0).choice(n_rows, min(n_rows, ROWS_READ), replace=False)

    def _information(self) -> float:
        """What the training rows tell of a shift in one output."""
        loss, bins = self.problem.loss(self.training), self.problem.bins
        raw = loss.first_raw() + self.trees.raw(bins.codes, bins.many_levels, self.training)
        slopes, curvatures = loss.derivatives(raw).astype(np.float64)
        return float(curvatures.sum() ** 2 / ((slopes**2).sum() + 1e-100) / len(raw)) + 1e-100

    def _points(self, variable: int) -> tuple[Array | list[str], Array]:
        """Some values of the column, and for each a row that has it."""
        bins, rows = self.problem.bins, self._rows
        codes, firsts, counts = np.unique(bins.codes[variable, rows], True, False, True)
        if (factor := bins.binner.factors.get(variable)) is not None:
            places = (-factor.shares).argsort(kind="stable")[:MOST_LEVELS]
            is_shown = codes < len(places)
            order = places[codes[is_shown]].argsort()
            return [factor.labels[i] for i in places[codes[is_shown]][order]], rows[
                firsts[is_shown][order]
            ]
        values = self.table.numbers(bins.binner.columns[[variable]])[rows, 0]
        middles = np.sort(values.astype(np.float64))[counts.cumsum() - (counts + 1) // 2]
        return middles[~np.isnan(middles)], rows[firsts[~np.isnan(middles)]]

    def _mean_over_rows(self, donors: dict[int, Array]) -> Array:
        """Outputs by donors, less the average prediction."""
        rows, count = self._rows[:ROWS_AVERAGED], len(next(iter(donors.values())))
        raw = self._raw(np.tile(rows, count), {v: d.repeat(len(rows)) for v, d in donors.items()})
        means = raw.reshape(len(raw), count, len(rows)).mean(axis=2)
        return self.trees.link.unit * (means - self._average)

    def _raw(self, rows: Array, donors: dict[int, Array]) -> Array:
        variables, whole = self.trees.variables, self.problem.bins
        bins = whole.assembled([(variables, rows)])
        for variable, own in donors.items():
            bins.codes[place := int((variables == variable).argmax())] = whole.codes[variable][own]
            if place in bins.many_levels:
                bins.many_levels[place] = whole.many_levels[variable][own]
        return self._renumbered.raw(bins.codes, bins.many_levels, np.arange(len(rows))).astype(
            float
        )

    @cached_property
    def _average(self) -> Array:
        return self._raw(self._rows[:ROWS_AVERAGED], {}).mean(axis=1, keepdims=True)

    @cached_property
    def _renumbered(self) -> Trees:
        return self.trees.renumbered()
