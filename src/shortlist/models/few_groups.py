"""Tests where groups are too few to compare: each gets an intercept, and its rows are compared."""

from dataclasses import replace

import numpy as np
import pandas as pd

from shortlist._types import Array, Subset
from shortlist.data.design import Design
from shortlist.data.encoding import Encoding, Levels
from shortlist.data.table import as_table
from shortlist.data.terms import Ragged
from shortlist.models.families import build_model
from shortlist.models.protocols import Likelihood
from shortlist.models.term_tests import FEW_GROUPS, TermTests

MOST_INTERCEPTS = 200


class WithinGroups(TermTests):
    """A term that is constant in each group can pass only the test across them, if there is one."""

    def by_levels(self, is_robust: bool) -> set[int]:
        return self.under(None).by_levels(is_robust)

    def of_levels(self, term: int, others: Subset) -> float:
        column = self.design.encoding.category(term)
        assert column is not None
        levels = self.design.column_encoding.levels[column]
        tests = self._with_intercepts(others, levels.codes(self.design.sample.table, column))
        width, numbered = tests.design.width, list(range(len(levels.values)))
        encoding = Encoding(
            Ragged.spans([*tests.model.layout.widths, 1]), {width: Levels(numbered, levels.shares)}
        )
        tests.design = replace(tests.design, encoding=encoding)
        return tests.of_levels(len(others) + 1, tuple(range(len(others) + 1)))

    def by_sandwich(self, larger: Subset, smaller_ones: list[Subset]) -> list[float]:
        place = {term: i for i, term in enumerate(larger)}
        within = self._with_intercepts(larger).by_sandwich(
            tuple(range(len(larger) + 1)),
            [(*(place[term] for term in smaller), len(larger)) for smaller in smaller_ones],
        )
        across = super().by_sandwich(larger, smaller_ones)
        return [float(np.fmin(a, w)) if w == 0 else w for a, w in zip(across, within, strict=True)]

    def _with_intercepts(self, terms: Subset, *carried: Array) -> TermTests:
        """Of these terms, numbered from 0, and then the groups. `carried` columns follow theirs."""
        dummies = self._units.codes[:, None] == np.arange(1, self.n_units)
        design = self.under(None).design
        table = as_table(np.column_stack([self._block(terms).X, dummies, *carried]))
        layout = Ragged.spans([*self.model.layout.widths[list(terms)], self.n_units - 1])
        design = replace(
            design, source=replace(design.sample, table=table), encoding=Encoding(layout, {})
        )
        return TermTests(design, build_model(design, self.family))


def tests_for_a_search(design: Design, model: Likelihood) -> TermTests:
    tests = TermTests(design, model)
    if not tests.is_clustered:
        return tests
    sizes = np.bincount(pd.factorize(design.sample.groups)[0]) / design.sample.n_rows
    # Many groups are as good as a few, if those hold nearly all rows.
    is_lopsided = sizes @ sizes > 2 / FEW_GROUPS and tests.n_units <= MOST_INTERCEPTS
    if tests.n_units >= FEW_GROUPS and not is_lopsided:
        return tests
    return WithinGroups(design, model) if tests.n_units > 1 else tests.under(None)
