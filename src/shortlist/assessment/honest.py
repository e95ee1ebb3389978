"""Tests of chosen terms on rows that took no part in choosing them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.design import Design
from shortlist.families import Family
from shortlist.models.families import build_model
from shortlist.models.protocols import Likelihood
from shortlist.models.term_tests import TermTests


class Picks:
    """The model of some terms on some rows. Here the terms are numbered from 0."""

    def __init__(self, design: Design, model: Likelihood, smaller_ones: list[Subset]) -> None:
        self.design, self.model, self.smaller_ones = design, model, smaller_ones
        self.everything = tuple(range(len(smaller_ones)))
        self.tests = TermTests(design, model)

    @classmethod
    def of(cls, design: Design, family: Family, terms: Subset, rows: Array | slice) -> Self | None:
        """None where the target, or every one of the terms, is constant on these rows."""
        part = design.dense_part(terms, rows)
        try:
            model = build_model(part, family)
        except ValueError:
            return None
        model.move_to(tuple(range(len(terms))))
        needs = design.terms.space.requires
        # A main effect is tested together with its interactions.
        smaller_ones = [
            tuple(j for j, other in enumerate(terms) if term not in (other, *needs.get(other, ())))
            for term in terms
        ]
        return cls(part, model, smaller_ones)

    def p_values(self, groupings: Sequence[Array | None], largest: float = 1.0) -> Array:
        """Each term's, given the others, under every way in which the rows may be grouped.

        It is NaN where there is no valid test. One that is over `largest` may be too small.
        """
        log_p = np.full(len(self.everything), -np.inf)
        if self.model.df > self.model.max_df:
            return np.full(len(log_p), np.nan)
        classical: dict[int, float] = {}
        for groups in groupings:
            tests, own = self.tests.under(groups), np.empty(len(log_p))
            by_levels = {t for t in tests.by_levels(True) if self._goes_alone(t)}
            for term in by_levels:
                own[term] = tests.of_levels(term, self.smaller_ones[term])
            rest = [term for term in self.everything if term not in by_levels]
            classical |= self._classical([term for term in rest if term not in classical])
            own[rest] = [classical[term] for term in rest]
            # Each test can be fooled where the other cannot, so both must reject.
            if hopeful := [term for term in rest if classical[term] < np.log(largest)]:
                robust = tests.by_sandwich(self.everything, [self.smaller_ones[t] for t in hopeful])
                own[hopeful] = np.maximum(own[hopeful], robust)
            log_p = np.maximum(log_p, own)
        return np.exp(log_p)

    def clustered_p_value(self, term: int, groups: Array) -> float:
        tests = self.tests.under(groups)
        return float(np.exp(tests.by_sandwich(self.everything, [self.smaller_ones[term]])[0]))

    def residuals(self, without: int | None = None) -> Array:
        """Fitted less observed, in the equation in which they vary most."""
        subset = self.everything if without is None else self.smaller_ones[without]
        return self.tests.derivatives(subset)[0][self._widest_equation]

    def curvatures(self) -> Array:
        return self.tests.derivatives(self.everything)[1][(self._widest_equation,) * 2]

    def effect(self, term: int) -> Array:
        """The term's part of that equation's linear predictor."""
        return self.columns(term) @ self.slopes(term)[:, self._widest_equation]

    def columns(self, term: int) -> Array:
        return np.asarray(self.design.restricted((term,)).dense().X, dtype=np.float64)

    def slopes(self, term: int) -> Array:
        return self.model.params_of(self.everything)[
            self.model.family.n_leading + self.model.layout[term]
        ]

    @cached_property
    def _widest_equation(self) -> int:
        return int(self.tests.derivatives(self.everything)[0].std(axis=1).argmax())

    def _goes_alone(self, term: int) -> bool:
        return len(self.smaller_ones[term]) == len(self.everything) - 1

    def _classical(self, terms: list[int]) -> dict[int, float]:
        """The F or likelihood-ratio test's log p."""
        model, fits = self.model, {}
        full = (model.deviance, model.df)
        for term in [term for term in terms if not self._goes_alone(term)]:
            model.move_to(self.smaller_ones[term])
            fits[term] = (model.deviance, model.df)
        model.move_to(self.everything)
        if alone := [term for term in terms if term not in fits]:
            trials = model.trials("drop", np.array(alone))
            if trials.is_bound is not None and trials.is_bound.any():
                trials = model.refined(trials, np.flatnonzero(trials.is_bound))
            reduced = zip(trials.deviance.tolist(), trials.df.tolist(), strict=True)
            fits |= dict(zip(alone, reduced, strict=True))
        return {t: model.log_p(fit, full) if fit[1] < full[1] else 0.0 for t, fit in fits.items()}
