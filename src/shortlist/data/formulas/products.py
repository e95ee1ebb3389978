"""The columns of a formula's terms, coded as R's `model.matrix` codes them."""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Self

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.encoding import Encoding
from shortlist.data.table import Table
from shortlist.data.terms import Ragged

Product = tuple[tuple[int, bool], ...]
"""A term's factors, each with whether it needs a dummy for its first level too."""


@dataclass(frozen=True)
class Products:
    """An encoding in which each term's columns are products of its factors' columns."""

    factors: Encoding
    terms: tuple[Product, ...]
    logical: frozenset[int]
    """Factors held as one 0/1 column, whose first level is False."""

    @property
    def of_columns(self) -> Encoding:
        return self.factors

    @cached_property
    def _parts(self) -> dict[tuple[int, bool], Encoding]:
        return {
            (factor, full): replace(
                self.factors.restricted((factor,)), every_level_from=2 if full else None
            )
            for term in self.terms
            for factor, full in term
        }

    @cached_property
    def layout(self) -> Ragged:
        widths = {
            key: len(part.layout.values) + self._has_false(key) for key, part in self._parts.items()
        }
        return Ragged.spans([prod(widths[key] for key in term) for term in self.terms])

    def encode(self, table: Table) -> Array:
        parts = {
            key: encoding.encode(table).astype(np.float64) for key, encoding in self._parts.items()
        }
        for key in filter(self._has_false, self._parts):
            parts[key] = np.hstack([1 - parts[key][:, :1], parts[key]])

        def times(left: Array, right: Array) -> Array:
            return (left[:, :, None] * right[:, None, :]).reshape(table.n_rows, -1)

        blocks = (reduce(times, (parts[key] for key in term)) for term in self.terms)
        return np.hstack([np.empty((table.n_rows, 0)), *blocks])

    def category(self, term: int) -> int | None:
        (factor, _), *others = self.terms[term]
        return None if others else self.factors.category(factor)

    def precision(self, table: Table) -> Array:
        coarsest = [max(self._parts[p].precision(table).max() for p in term) for term in self.terms]
        return np.repeat(coarsest, self.layout.widths)

    def column_names(self, names: list[str]) -> list[str]:
        parts = {key: encoding.column_names(names) for key, encoding in self._parts.items()}
        for key in filter(self._has_false, self._parts):
            name, *flag = parts[key]
            parts[key] = [f"{name}[False]", f"{name}[True]", *flag]
        return [
            ":".join(combination)
            for term in self.terms
            for combination in product(*(parts[key] for key in term))
        ]

    def restricted(self, terms: Subset) -> Self:
        return replace(self, terms=tuple(self.terms[term] for term in terms))

    def _has_false(self, part: tuple[int, bool]) -> bool:
        factor, full = part
        return full and factor in self.logical


def code_terms(
    terms: list[Subset], categorical: Container[int]
) -> tuple[tuple[Product, ...], dict[int, Subset]]:
    """Each term's coding, and the terms that it needs. Lower orders must come first.

    Any subset that meets those needs spans what R fits for a formula of just that subset.
    """
    sets = [frozenset(term) for term in terms]
    present = {frozenset(), *sets}
    coded, requires = [], dict[int, Subset]()
    for i, (term, own) in enumerate(zip(terms, sets, strict=True)):
        earlier = list(enumerate(sets[:i])) if len(own) > 1 else []
        needs = {j for j, other in earlier if other < own}
        full = set()
        for factor in term:
            # A factor keeps its first level unless the rest of the term is there to stand for it.
            if factor not in categorical or (rest := own - {factor}) in present:
                continue
            # R also lets a:b stand for a. Where b is a category, that changes no fit.
            hosts = [
                j
                for j, other in earlier
                if rest < other and any(extra not in categorical for extra in other - rest)
            ]
            if hosts:
                needs.add(hosts[0])
            else:
                full.add(factor)
        coded.append(tuple((factor, factor in full) for factor in term))
        if len(own) > 1:
            requires[i] = tuple(sorted(needs.union(*(requires.get(j, ()) for j in needs))))
    return tuple(coded), requires
