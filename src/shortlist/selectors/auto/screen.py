"""What linear tests say of the terms, before any race."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import false_discovery_control

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.measures.correlation import LinearMeasures
from shortlist.models.least_squares import LeastSquares
from shortlist.solvers.compression import compress
from shortlist.trees.problem import Problem

# A term is plausible by itself at a level that lets so many of noise through; or at this false
# discovery rate, if it is among so many best.
FALSE_COUNT, FALSE_SHARE, MOST_DOUBTFUL = 0.5, 0.1, 32
# Allowing for all terms: the level of one by itself, and that of one among so many columns at most.
EVIDENCE, SURELY, MOST_JOINTLY = 0.025, 0.01, 300
# A diffuse signal shows past so many best terms, and beats so many shuffles of the target there.
FEW, SHUFFLES = 10, 39


@dataclass(frozen=True)
class Screen:
    design: Design
    """Encoded already, with a target that is a quantity or classes."""
    is_wide: bool

    @cached_property
    def p_values(self) -> Array:
        """Of each term by itself."""
        return LinearMeasures(self.design, 0).p_values

    @property
    def is_clear(self) -> Array:
        return self.p_values * len(self.p_values) <= FALSE_COUNT

    def is_plausible(self, is_diffuse: bool) -> Array:
        is_in = (false_discovery_control(self.p_values) <= FALSE_SHARE) | is_diffuse
        is_in[np.argsort(self.p_values, kind="stable")[MOST_DOUBTFUL:]] = False
        is_in[self.needed_jointly] = True
        return is_in | self.is_clear

    @property
    def has_evidence(self) -> bool:
        """Whether any term shows more than chance by itself, allowing for how many there are."""
        return bool(false_discovery_control(self.p_values).min() < EVIDENCE)

    @cached_property
    def needed_jointly(self) -> Array:
        """Surely so in a linear fit of all terms, as both sides of a small difference are."""
        design, every = self.design, np.arange(len(self.design.terms))
        if self.is_wide or design.width > MOST_JOINTLY or design.target.n_classes > 2:
            return every[:0]
        model = LeastSquares(compress(design), design.encoding.layout)
        model.move_to(tuple(every.tolist()))
        without, full = model.trials("drop", every), (model.deviance, model.df)
        log_p = [
            model.log_p(own, full) if own[1] < model.df <= model.max_df else 0.0
            for own in zip(without.deviance.tolist(), without.df.tolist(), strict=True)
        ]
        return every[np.array(log_p) < np.log(SURELY / len(every))]

    def is_diffuse(self, problem: Problem, rng: np.random.Generator) -> bool:
        """Whether many terms each show a little, though few of them are sure.

        Cross-validation on so few rows cannot tell that more of them would do better.
        """
        count, sample = len(self.p_values), self.design.sample
        n_sure = (self.p_values * count < SURELY).sum()
        if not self.is_wide or count < 2 * MOST_DOUBTFUL or n_sure >= FEW:
            return False

        def past_the_best(p_values: Array) -> float:
            return float(np.log(np.sort(p_values)[FEW:MOST_DOUBTFUL] + 1e-300).sum())

        def shuffled() -> Array:
            source = replace(sample, y=sample.y.view(problem.shuffled(problem.rows, rng)))
            return LinearMeasures(replace(self.design, source=source), 0).p_values

        # A few strong terms would move every other one up a place.
        own = past_the_best(np.sort(self.p_values)[n_sure:])
        # Noise alone would put half as many terms under each p-value, or fewer.
        half_real = past_the_best(np.arange(1, count) / count / 2)
        return own < half_real and all(own < past_the_best(shuffled()) for _ in range(SHUFFLES))
