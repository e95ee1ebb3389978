"""The base of the selectors that grow our own trees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from shortlist._types import Array, OnStatus, Subset
from shortlist.data.checks import check_choice
from shortlist.data.design import MISSING_RULES, Design, Options, refuse_gaps
from shortlist.data.outcomes import ROLES, target_parts
from shortlist.data.rows import is_missing
from shortlist.display.progress import progress
from shortlist.display.summary import Grid
from shortlist.families import family_for
from shortlist.kernels.threads import serial_blas
from shortlist.models.effects import Effect
from shortlist.resampling.fitting import own_fit, wants_final_model
from shortlist.resampling.seeds import as_seed
from shortlist.resampling.time import clusters_of
from shortlist.selectors.abilities import Abilities, Plot
from shortlist.selectors.base import Selector

if TYPE_CHECKING:
    from shortlist.trees.pairs import Pair
    from shortlist.trees.problem import Problem

MOST_CURVES, MOST_PAIRS_NAMED, MOST_PAIRS_DRAWN = 20, 5, 2
ROWS_FOR_EFFECTS = 20_000


class TreeBased(Selector):
    """The base of `TreeSelector` and `Boruta`.

    Attributes
    ----------
    effects_ : dict
        By name, the trees' average prediction along each pick, and along the strongest pairs.
        `EffectDisplay` draws them.
    pairs_ : dict
        The strongest pairs of picks, with the share of the prediction's variance that the two
        explain only together.
    family_, task_ : str
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(["groups", "offset", "time", *ROLES], True)
    family: str
    power: float | None
    missing: str
    random_state: Any
    verbose: bool
    _path: ClassVar[str]

    @own_fit
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        time: Any = None,
        event: Any = None,
        entry: Any = None,
        strata: Any = None,
        trials: Any = None,
    ) -> Self:
        """Choose the columns. Rows of one group, or of one stretch of `time`, count as one."""
        # Imported here and below because they load Numba.
        from shortlist.trees.problem import Problem

        self._check_parameters()
        check_choice("missing", self.missing, ["keep", *MISSING_RULES])
        by_row = {"sample_weight": sample_weight, "groups": groups, "offset": offset, "time": time}
        with progress(type(self).__name__, self.verbose) as on_status, serial_blas():
            source = self._read(
                X, y, on_status, **by_row, **target_parts(event, entry, strata, trials)
            )
            design, seed = self._design(source), as_seed(self.random_state)
            columns, sample = design.terms.sources.values, design.sample
            if self.missing == "raise" and is_missing(sample.table, columns).any():
                refuse_gaps(sample, columns, design.target.name)
            family = family_for(self.family, design.target, self.power)
            problem, self.family_ = (
                Problem.of(design, family, clusters_of(sample)).varying(),
                family.name,
            )
            chosen, tiers, pairs = self._choose(design, problem, seed, on_status)
            self.effects_: dict[str, Effect] = {}
            self.pairs_: dict[tuple[str, str], float] = {}
            if chosen and wants_final_model():
                self._describe(design, problem, chosen, pairs, seed)
        self._store(sample.table, design.terms, chosen, tiers)
        return self

    @property
    def abilities(self) -> Abilities:
        return Abilities(gaps=self._takes_gaps, curves=True, path=self._path)

    def shared_options(self) -> Options:
        options = super().shared_options()
        # Gaps in X are never encoded, so only one in the target is refused.
        return replace(options, missing="raise") if self.missing == "keep" else options

    def predictor(self) -> Any:
        return "trees"

    def plots(self) -> list[Plot]:
        caption = "The trees' average prediction, on the scale of a linear predictor."
        return [Plot("EffectDisplay", name, caption, {"term": name}) for name in self.effects_]

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _choose(
        self, design: Design, problem: "Problem", seed: int, on_status: OnStatus
    ) -> tuple[Subset, list[Sequence[int] | Array], Sequence["Pair"]]:
        """The terms from the most important, the tiers of the ranking, and the pairs that act."""
        raise NotImplementedError

    def _describe(
        self, design: Design, problem: "Problem", chosen: Subset, pairs: Sequence["Pair"], seed: int
    ) -> None:
        from shortlist.trees.booster import fit_trees
        from shortlist.trees.effects import Probe

        rows = problem.enough(problem.rows, ROWS_FOR_EFFECTS, np.random.default_rng(seed))
        variables = problem.bins.members.gather(chosen)
        trees = fit_trees(problem, rows, variables, pairs, [seed])
        probe = Probe(problem, trees, design.sample.table, rows)
        shown = variables[problem.bins.varies[variables]][:MOST_CURVES].tolist()
        strongest = list(probe.pairs(shown).items())[:MOST_PAIRS_NAMED]
        self.pairs_ = {(probe.name(a), probe.name(b)): share for (a, b), share in strongest}
        self.effects_ = {probe.name(variable): probe.curve(variable) for variable in shown}
        for pair, _ in strongest[:MOST_PAIRS_DRAWN]:
            self.effects_[":".join(map(probe.name, pair))] = probe.crossed(*pair)

    def _pairs_grid(self) -> Grid:
        rows = [(*pair, round(share, 3)) for pair, share in self.pairs_.items()]
        return Grid("Pairs that act together", ["feature", "with", "share of the prediction"], rows)
