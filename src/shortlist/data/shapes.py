"""Terms that a search may add to the user's: the curve of a number, and the product of a pair."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.design import Design
from shortlist.data.encoding import Encoder, Encoding
from shortlist.data.splines import NaturalSpline
from shortlist.data.table import Table
from shortlist.data.terms import Ragged

LEAST_VALUES = 8
# Harrell's quantiles for the knots, and the rows from which there are five.
FOUR_KNOTS, FIVE_KNOTS, ROWS_FOR_FIVE = (
    (0.05, 0.35, 0.65, 0.95),
    (0.05, 0.275, 0.5, 0.725, 0.95),
    100,
)


@dataclass(frozen=True, eq=False)
class Shape:
    """With a spline, what it adds to its one parent's straight line. Else its parents' product."""

    parents: Subset
    spline: NaturalSpline | None = None
    tilt: Array | float = 0.0
    """The slopes that are taken out of the spline, so that its parent keeps the overall one."""
    has_parent: bool = False
    """Whether a curve's columns begin with its parent's, so that both can be tested as one."""

    def name(self, names: Sequence[str]) -> str:
        own = [names[parent] for parent in self.parents]
        return ":".join(own) if self.spline is None else f"curve({own[0]})"

    def width(self, widths: Array) -> int:
        own = int(widths[list(self.parents)].prod())
        return own if self.spline is None else own * self.has_parent + self.spline.df - 1

    def columns(self, first: Array, second: Array | None = None) -> Array:
        if self.spline is None:
            assert second is not None
            return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
        # The straight line stands in for the last of the basis.
        bends = (
            self.spline.basis(first[:, 0])[:, :-1]
            - (first[:, :1] - self.spline.knots[0]) * self.tilt
        )
        return np.hstack([first] * self.has_parent + [bends])

    def column_names(self, term_names: Sequence[str], *parents: list[str]) -> list[str]:
        if self.spline is None:
            return list(map(":".join, product(*parents)))
        own = [f"{self.name(term_names)}[{i}]" for i in range(1, self.spline.df)]
        return parents[0] * self.has_parent + own


@dataclass(frozen=True)
class Shaped:
    """An encoding whose terms are those of `base`, by number, and shapes of them."""

    base: Encoder
    base_names: list[str]
    terms: tuple[int | Shape, ...]

    @cached_property
    def layout(self) -> Ragged:
        widths = self.base.layout.widths
        return Ragged.spans(
            [t.width(widths) if isinstance(t, Shape) else widths[t] for t in self.terms]
        )

    @property
    def of_columns(self) -> Encoding:
        return self.base.of_columns

    @property
    def shapes(self) -> list[Shape]:
        return [term for term in self.terms if isinstance(term, Shape)]

    def encode(self, table: Table) -> Array:
        return self.from_parents(self.parents(table))

    def parents(self, table: Table) -> dict[int, Array]:
        """The columns of each term of `base` that it needs."""
        needed = tuple(dict.fromkeys(parent for term in self.terms for parent in parents_of(term)))
        own = self.base.restricted(needed)
        matrix = np.asarray(own.encode(table), dtype=np.float64)
        parts = dict(zip(needed, np.hsplit(matrix, own.layout.starts[1:-1]), strict=False))
        return parts or {-1: matrix}

    def from_parents(self, parts: dict[int, Array]) -> Array:
        matrix = np.empty((len(next(iter(parts.values()))), len(self.layout.values)), order="F")
        for term, start, stop in zip(
            self.terms, self.layout.starts, self.layout.starts[1:], strict=False
        ):
            own = [parts[parent] for parent in parents_of(term)]
            matrix[:, start:stop] = term.columns(*own) if isinstance(term, Shape) else own[0]
        return matrix

    def category(self, term: int) -> int | None:
        return None if isinstance(own := self.terms[term], Shape) else self.base.category(own)

    def precision(self, table: Table) -> Array:
        by_term = np.maximum.reduceat(self.base.precision(table), self.base.layout.starts[:-1])
        return np.repeat(
            [by_term[list(parents_of(t))].max() for t in self.terms], self.layout.widths
        )

    def column_names(self, names: list[str]) -> list[str]:
        found = []
        for term in self.terms:
            own = [
                self.base.restricted((parent,)).column_names(names) for parent in parents_of(term)
            ]
            found += term.column_names(self.base_names, *own) if isinstance(term, Shape) else own[0]
        return found

    def restricted(self, terms: Subset) -> Self:
        return replace(self, terms=tuple(self.terms[term] for term in terms))


def as_shaped(design: Design) -> Shaped:
    if isinstance(design.encoding, Shaped):
        return design.encoding
    return Shaped(design.encoding, design.terms.names, tuple(range(len(design.terms))))


def with_shapes(design: Design, shapes: Iterable[Shape]) -> Design:
    """With these as further terms, each of which needs its parents."""
    if not (shapes := list(shapes)):
        return design
    encoding, terms = as_shaped(design), design.terms
    needs = {len(terms) + i: terms.space.closed(shape.parents) for i, shape in enumerate(shapes)}
    own = Ragged.of(np.unique(terms.sources.gather(shape.parents)) for shape in shapes)
    sources = Ragged(
        np.append(terms.sources.values, own.values),
        np.append(terms.sources.starts, terms.sources.starts[-1] + own.starts[1:]),
    )
    space = replace(terms.space, size=len(sources), requires={**terms.space.requires, **needs})
    names = [*terms.names, *(shape.name(terms.names) for shape in shapes)]
    return replace(
        design,
        terms=replace(terms, names=names, sources=sources, space=space),
        encoding=replace(encoding, terms=(*encoding.terms, *shapes)),
    )


def with_named_shapes(design: Design, parents: Iterable[Sequence[str]]) -> Design:
    """With the curve of each single name and the product of each pair, unless it has them."""
    names = design.terms.names
    numbered = [tuple(map(names.index, own)) for own in parents if all(n in names for n in own)]
    shapes = (Shape(own) if len(own) > 1 else curve_of(design, *own) for own in numbered)
    return with_shapes(design, (s for s in shapes if s and s.name(names) not in names))


def number_of(design: Design, term: int, columns: Array) -> Array | None:
    """The term's values, if it is one number, perhaps with a flag for its gaps."""
    if design.encoding.category(term) is not None or design.terms.sources.widths[term] != 1:
        return None
    is_flagged = columns.shape[1] == 2 and np.isin(columns[:, 1], (0, 1)).all()
    return columns[:, 0] if columns.shape[1] == 1 or is_flagged else None


def curve_of(design: Design, term: int) -> Shape | None:
    """None unless the term is a number with enough values."""
    if design.encoding.layout.widths[term] > 2:
        return None
    columns, counts = design.restricted((term,)).dense().X.astype(np.float64), design.sample.counts
    values = number_of(design, term, columns)
    if values is None or len(distinct := np.unique(values)) < LEAST_VALUES:
        return None
    if columns.shape[1] == 2:
        # What fills the gaps would draw the knots together.
        is_known = columns[:, 1] == 0
        values, counts = values[is_known], None if counts is None else counts[is_known]
    shares = FIVE_KNOTS if design.size >= ROWS_FOR_FIVE else FOUR_KNOTS
    knots = np.unique(np.quantile(values, shares, method="inverted_cdf", weights=counts))
    if len(knots) < len(FOUR_KNOTS):
        # Most rows share a value, as where it is 0 for all who have none.
        knots = np.quantile(distinct, shares)
    spline, away = NaturalSpline(knots), values - np.average(values, weights=counts)
    pulls = away if counts is None else away * counts
    return Shape((term,), spline, pulls @ spline.basis(values)[:, :-1] / (pulls @ away))


def parents_of(term: int | Shape) -> Subset:
    return term.parents if isinstance(term, Shape) else (term,)
