"""Designs from formulas."""

from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shortlist._types import Array, ColumnSpec, Subset
from shortlist.data.checks import suggestion
from shortlist.data.design import Design, Options, build_design
from shortlist.data.formulas.derivation import FormulaDerivation, response_parts
from shortlist.data.formulas.factors import ColumnsByName, Factor
from shortlist.data.formulas.notation import pieces_of, split
from shortlist.data.formulas.parsing import Term, parse, read_factor, response_name
from shortlist.data.formulas.products import Products, code_terms
from shortlist.data.formulas.vectors import is_logical
from shortlist.data.precision import DOUBLE
from shortlist.data.rows import Sample, added
from shortlist.data.table import NUMBER, Table, as_table
from shortlist.data.terms import Ragged, Space, Terms, as_list, find_columns


@dataclass(frozen=True)
class FormulaTerms(Terms):
    """Terms that can be named with their factors in any order and spacing."""

    by_meaning: dict[frozenset[str], str]

    def find(self, table: Table, wanted: ColumnSpec, parameter: str) -> Subset:
        return super().find(table, _respelt(wanted, self.by_meaning, table, parameter), parameter)


def formula_design(sample: Sample, formula: str, options: Options) -> Design:
    if options.feature_groups:
        raise ValueError(
            "feature_groups= does not work with formula=, which sets the terms itself."
        )
    sample, name = sample.compact(), response_name(formula) or ""
    table, parsed = sample.table, parse(formula, sample.table.names)
    products = _not_excluded(parsed.terms, table, options.exclude)
    if not products:
        raise ValueError("The formula has no terms. Put columns, or a dot for all, after the ~.")

    columns = ColumnsByName(table)
    factors = list(dict.fromkeys(factor for term in products for factor in term))
    derivation = FormulaDerivation(
        factors, *response_parts(parsed.response), name, parsed.specials, sample.offset is not None
    )
    sample = replace(sample, y=derivation.target(table, sample.y, learns=True))
    if (offset := derivation.offset(table)) is not None:
        sample = replace(sample, offset=offset if sample.offset is None else offset + sample.offset)
    values = {factor: factor.learn(columns) for factor in factors}
    inner = _design_of_factors(values, sample, options)

    position = {text: i for i, text in enumerate(inner.terms.names)}
    usable = {factor: position[factor.text] for factor in factors if factor.text in position}
    kept = [term for term in products if all(factor in usable for factor in term)]
    levelled = {
        f: i for f, i in usable.items() if inner.terms.sources[i][0] in inner.column_encoding.levels
    }
    logical = frozenset(
        i for f, i in usable.items() if f not in levelled and is_logical(values[f].get(f.text))
    )
    coded, requires = code_terms(
        [tuple(usable[factor] for factor in term) for term in kept], {*levelled.values(), *logical}
    )
    sources = Ragged.of(
        sorted({columns.position[n] for factor in term for n in factor.reads}) for term in kept
    )
    space = Space(len(kept), requires=requires)
    terms = FormulaTerms([_name(term) for term in kept], sources, space, _by_meaning(kept))
    forced = terms.find(table, options.include, "include")
    return Design(
        inner.source,
        replace(terms, space=replace(space, forced=forced)),
        Products(inner.column_encoding, coded, logical),
        inner.target,
        [columns.position[factor.column] for factor in levelled if factor.column is not None],
        inner.left_out,
        derivation,
    )


def _design_of_factors(
    values: dict[Factor, dict[str, Any]], sample: Sample, options: Options
) -> Design:
    """The design in which each factor is a term, and which applies the rule for gaps."""
    table = sample.table
    derived = as_table(pd.DataFrame({key: v for own in values.values() for key, v in own.items()}))
    derived = derived.with_precision(_inherited_precision(values, table, derived))
    marked = {table.names[c] for c in find_columns(table, options.categorical, "categorical")}
    own_options = replace(
        options,
        include=None,
        exclude=None,
        feature_groups={f.text: list(own) for f, own in values.items() if f.text not in own},
        categorical=[f.text for f in values if f.column in marked or f.is_marked_categorical],
    )
    design = build_design(replace(sample, table=derived).weighted(), own_options)
    design.require_finite(design.reduce(lambda block: block.X.sum() + block.y.sum(), added))
    return design


def _inherited_precision(
    values: dict[Factor, dict[str, Any]], table: Table, derived: Table
) -> Array:
    """An expression keeps its columns' rounding error, as a share of their spread."""

    def size_over_spread(own: Table, column: int) -> float:
        numbers = own.numbers(np.array([column])).astype(np.float64)
        numbers = numbers[np.isfinite(numbers)]
        return 1 + abs(numbers.mean()) / numbers.std() if len(np.unique(numbers)) > 1 else 1.0

    given = table.precision(np.arange(table.n_columns))
    coarse = {table.names[c]: c for c in np.flatnonzero(given > DOUBLE).tolist()}
    precision = np.full(derived.n_columns, DOUBLE)
    for column, factor in enumerate(f for f in values for _ in values[f]):
        read = [coarse[name] for name in factor.reads if name in coarse]
        if read and derived.kinds[column] == NUMBER and not is_logical(derived.series(column)):
            own = size_over_spread(derived, column)
            precision[column] = max(
                given[c] * max(size_over_spread(table, c) / own, 1) for c in read
            )
    return precision


def _not_excluded(terms: list[Term], table: Table, exclude: ColumnSpec) -> list[Term]:
    """A column takes with it every term that reads it; any other term goes alone."""
    if exclude is None:
        return terms
    items = _respelt(exclude, _by_meaning(terms), table, "exclude")
    named = {_name(term) for term in terms}.difference(table.names).intersection(items)
    columns = find_columns(table, [item for item in items if item not in named], "exclude")
    excluded = {table.names[column] for column in columns}
    return [
        term
        for term in terms
        if _name(term) not in named and all(excluded.isdisjoint(factor.reads) for factor in term)
    ]


def _name(term: Term) -> str:
    return ":".join(factor.text for factor in term)


def _by_meaning(terms: list[Term]) -> dict[frozenset[str], str]:
    return {frozenset(factor.meaning for factor in term): _name(term) for term in terms}


def _respelt(
    wanted: ColumnSpec, by_meaning: dict[frozenset[str], str], table: Table, parameter: str
) -> list[Any]:
    """The same list, with each term under its own name. Columns and positions stay."""
    columns = set(table.names)
    known = dict.fromkeys([*by_meaning.values(), *table.names])

    def respelt(item: str) -> str:
        with suppress(SyntaxError, KeyError):
            return by_meaning[frozenset(f.meaning for f in _factors_named(item, columns))]
        raise ValueError(
            f"{parameter} names {item!r}, which is not a column or a term of the formula. "
            + suggestion(item, known)
        )

    return [
        respelt(item) if isinstance(item, str) and item not in known else item
        for item in as_list(wanted)
    ]


def _factors_named(text: str, columns: Container[str]) -> list[Factor]:
    """In a term's name a column has no backticks, whatever signs it holds."""
    factors, pending = [], ""
    for part in text.split(":"):
        pending += part
        if name := next((n for n in (pending, pending.strip()) if n in columns), None):
            factors.append(Factor.of_column(name))
        else:
            try:
                factors += [read_factor(p, columns) for p in split(pieces_of(pending), {"%in%"})]
            except SyntaxError:
                # The colon was inside brackets or quotes.
                pending += ":"
                continue
        pending = ""
    if pending:
        raise SyntaxError(text)
    return factors
