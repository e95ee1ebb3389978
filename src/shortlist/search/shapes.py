"""A stepwise search that also offers curves and pairs, whenever it would otherwise stop.

Offers are built and tested a few at a time, and only one that enters joins the design.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from shortlist._types import ColumnSpec, Subset
from shortlist.data.design import Design
from shortlist.data.shapes import Shape, as_shaped, curve_of, with_shapes
from shortlist.data.terms import Space, as_list
from shortlist.models.families import build_model
from shortlist.models.protocols import Likelihood
from shortlist.search.rules import Rule
from shortlist.search.stepwise import Move, Path

COLUMNS_AT_ONCE = 64
# A product of two categories needs this many rows, or events, for each of its coefficients.
ROWS_A_COEFFICIENT = 10


@dataclass(frozen=True)
class Offers:
    curves: list[Shape]
    has_pairs: bool
    excluded: frozenset[frozenset[str]] = frozenset()
    """The factors of each term that the user has ruled out."""

    @classmethod
    def of(cls, design: Design, curves: bool, pairs: bool, exclude: ColumnSpec) -> "Offers":
        found = (curve_of(design, term) for term in range(len(design.terms) * curves))
        return cls(
            [shape for shape in found if shape], pairs, frozenset(map(_factors, as_list(exclude)))
        )

    def beside(
        self, design: Design, model: Likelihood, subset: Subset, room: int
    ) -> Iterator[Shape]:
        """Those that are not yet terms. A curve whose line is out comes with it."""
        terms, encoding = design.terms, as_shaped(design)
        taken, offers = {*map(_factors, terms.names), *self.excluded}, list[Shape]()
        for curve in self.curves:
            if curve.parents[0] in subset:
                offers.append(curve)
            elif room > 1 and curve.parents[0] not in terms.space.requires:
                offers.append(replace(curve, has_parent=True))
        plain = sorted(term for term in subset if term < len(encoding.base_names))
        events = min(model.n_rows, model.family.n_events(model.totals))
        for pair in combinations(plain, 2) if self.has_pairs else ():
            columns, width = terms.sources.gather(pair), Shape(pair).width(model.layout.widths)
            is_apart = len(np.unique(columns)) == len(columns)
            if is_apart and width <= max(events / ROWS_A_COEFFICIENT, 1):
                offers.append(Shape(pair))
        return (shape for shape in offers if _factors(shape.name(terms.names)) not in taken)


def with_offers(
    rule: Rule, offers: Offers, design: Design, model: Likelihood, start: Subset
) -> tuple[Design, Likelihood, Path]:
    """The design with the offers that entered, its model, and the whole path."""
    path, moves = rule.path(design, model, start), list[Move]()
    while found := _best_offer(rule, offers, design, model, path.subset):
        shape, move = found
        design = with_shapes(design, [replace(shape, has_parent=False)])
        model = build_model(design, model.family)
        entering = (*shape.parents * shape.has_parent, len(design.terms) - 1)
        moves += [*path.moves, *(replace(move, term=term) for term in entering)]
        path = rule.path(design, model, (*path.subset, *entering))
    return design, model, replace(path, start=start, moves=[*moves, *path.moves])


def _best_offer(
    rule: Rule, offers: Offers, design: Design, model: Likelihood, subset: Subset
) -> tuple[Shape, Move] | None:
    if not (offers.curves or offers.has_pairs) or (room := rule.max_size - len(subset)) < 1:
        return None
    encoding, best, lowest = as_shaped(design).restricted(subset), None, np.inf
    for batch in _batches(offers.beside(design, model, subset, room), model):
        own = replace(design, encoding=replace(encoding, terms=(*encoding.terms, *batch)))
        own = own.with_values(own.dense().X)
        own = replace(own, terms=replace(own.terms, space=Space(len(subset) + len(batch))))
        trial = build_model(own, model.family)
        walk = rule.walk(own, trial, tuple(range(len(subset))))
        if (found := rule.entry(own, trial, walk)) and found[0] < lowest:
            walk.take("add", found[1], found[0] if rule.thresholds else None)
            best, lowest = (batch[found[1] - len(subset)], walk.moves[0]), found[0]
    return best


def _factors(name: object) -> frozenset[str]:
    return frozenset(map(str.strip, str(name).split(":")))


def _batches(shapes: Iterator[Shape], model: Likelihood) -> Iterator[list[Shape]]:
    batch, width = [], 0
    for shape in shapes:
        batch.append(shape)
        if (width := width + shape.width(model.layout.widths)) >= COLUMNS_AT_ONCE:
            yield batch
            batch, width = [], 0
    if batch:
        yield batch
