"""Designs from formulas. formulaic parses them; terms are coded as R codes them."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.parser.algos import tokenize

from shortlist._types import Array, Subset
from shortlist.data.checks import listed
from shortlist.data.design import Design, Options, build_design
from shortlist.data.encoding import Encoding
from shortlist.data.factors import ColumnsByName, Derivation, Factor, unknown_name
from shortlist.data.rows import Sample, added
from shortlist.data.table import Table, as_table
from shortlist.data.terms import Ragged, Space, Terms, as_list, find_columns

Product = tuple[tuple[int, bool], ...]
"""A term's factors, each with whether it needs a dummy for its first level too."""


@dataclass(frozen=True)
class Products:
    """An encoding in which each term's columns are products of its factors' columns."""

    factors: Encoding
    terms: tuple[Product, ...]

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
        return Ragged.spans(
            [prod(len(self._parts[p].layout.values) for p in term) for term in self.terms]
        )

    def encode(self, table: Table) -> Array:
        parts = {
            key: encoding.encode(table).astype(np.float64) for key, encoding in self._parts.items()
        }

        def times(left: Array, right: Array) -> Array:
            return (left[:, :, None] * right[:, None, :]).reshape(table.n_rows, -1)

        blocks = (reduce(times, (parts[key] for key in term)) for term in self.terms)
        return np.hstack([np.empty((table.n_rows, 0)), *blocks])

    def column_names(self, names: list[str]) -> list[str]:
        return [
            ":".join(combination)
            for term in self.terms
            for combination in product(*(self._parts[key].column_names(names) for key in term))
        ]

    def restricted(self, terms: Subset) -> Self:
        return replace(self, terms=tuple(self.terms[term] for term in terms))


def response_name(formula: Any) -> str | None:
    """The column that the formula's left side reads, if it has one."""
    left = _parsed(formula, [])[0]
    if left is None or left.eval_method.value == "lookup":
        return left and left.expr
    # The first name that is neither called nor a keyword.
    found = re.search(
        r"""`([^`]+)`|Q\(['"](.+?)['"]\)|(?<![\w.'"])([^\W\d][\w.]*+)(?!\(|=[^=])""", left.expr
    )
    return found and (found[1] or found[2] or found[3])


def formula_design(sample: Sample, formula: str, options: Options) -> Design:
    if options.feature_groups:
        raise ValueError(
            "feature_groups= does not work with formula=, which sets the terms itself."
        )
    sample, name = sample.compact(), response_name(formula)
    table = sample.table
    left, products = _parsed(formula, table.names)
    # A misspelt name after a minus sign would otherwise leave its column in.
    for token in tokenize(formula):
        if token.kind.value == "name" and token.token not in (*table.names, name, "."):
            raise unknown_name(token.token, table.names)
    response = None if name is None else Factor(left.expr, left.eval_method.value == "lookup")
    y = sample.y
    if response is not None and name is not None:
        y = as_table(pd.DataFrame(response.learn(ColumnsByName(table, {name: y.series(0)}))))
    products = [term for term in products if term != {name: True}]
    by_name = {":".join(term) for term in products}
    unwanted = [
        item for item in as_list(options.exclude) if item in table.names or item not in by_name
    ]
    excluded = {table.names[c] for c in find_columns(table, unwanted, "exclude")}
    products = [
        term
        for term in products
        if ":".join(term) not in as_list(options.exclude) and excluded.isdisjoint(term)
    ]

    factors = {
        text: Factor(text, is_column) for term in products for text, is_column in term.items()
    }
    columns = ColumnsByName(table)
    values = {text: factor.learn(columns) for text, factor in factors.items()}
    values = {text: own for text, own in values.items() if excluded.isdisjoint(factors[text].reads)}
    if not values:
        raise ValueError("The formula has no terms. Put columns, or a dot for all, after the ~.")
    derived = as_table(pd.DataFrame({key: v for own in values.values() for key, v in own.items()}))
    marked = [table.names[c] for c in find_columns(table, options.categorical, "categorical")]
    marked = [text for text in values if text in marked or text.startswith(("C(", "factor("))]
    groups = {text: list(own) for text, own in values.items() if text not in own}
    own_options = replace(
        options, include=None, exclude=None, feature_groups=groups, categorical=marked
    )
    inner = build_design(replace(sample, table=derived, y=y), own_options)
    assert isinstance(inner.encoding, Encoding)
    inner.require_finite(inner.reduce(lambda block: block.X.sum() + block.y.sum(), added))

    position = {text: i for i, text in enumerate(inner.terms.names)}
    kept = [list(term) for term in products if all(text in position for text in term)]
    sets = [frozenset(term) for term in kept]
    margins = {frozenset(), *sets}
    # A factor keeps its first level where the term without it is not in the model to stand for it.
    coded = [
        tuple((position[t], frozenset(term) - {t} not in margins) for t in term) for term in kept
    ]
    requires = {
        i: tuple(j for j, other in enumerate(sets) if other < own)
        for i, own in enumerate(sets)
        if len(own) > 1
    }
    sources = Ragged.of(
        sorted({columns.position[n] for t in term for n in factors[t].reads}) for term in kept
    )
    terms = Terms([":".join(term) for term in kept], sources, Space(len(kept), requires=requires))
    terms = replace(
        terms, space=replace(terms.space, forced=terms.find(table, options.include, "include"))
    )
    categorical = [
        columns.position[n] for c in inner.categorical if (n := derived.names[c]) in columns
    ]
    derivation = Derivation([factors[text] for text in values], response, name or "")
    encoding = Products(inner.encoding, tuple(coded))
    return Design(
        inner.source, terms, encoding, inner.target, categorical, inner.left_out, derivation
    )


def _parsed(formula: Any, names: list[str]) -> tuple[Any, list[dict[str, bool]]]:
    """The left side's factor, and for each term whether each of its factors is a plain column."""
    if not isinstance(formula, str):
        raise ValueError(f"formula={formula!r} must be text, such as 'y ~ a + b'.")
    try:
        parsed = Formula.from_spec(
            formula, context={"__formulaic_variables_available__": names or ["_"]}
        )
    except Exception as error:
        raise ValueError(f"The formula cannot be read: {str(error).splitlines()[0]}") from error
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", parsed)
    if isinstance(right, tuple) or (
        left is not None and (len(left) != 1 or len(left[0].factors) != 1)
    ):
        raise ValueError(f"The formula {listed([formula])} must have the form: target ~ a + b.")
    if "1" not in right:
        raise ValueError("Every model here has an intercept. Take the 0 or -1 out of the formula.")
    terms = [
        {
            f.expr: f.eval_method.value == "lookup"
            for f in term.factors
            if f.eval_method.value != "literal"
        }
        for term in right
    ]
    return left and left[0].factors[0], [term for term in terms if term]
