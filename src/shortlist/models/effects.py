"""The effects of a model's curves and pairs, as lines to plot."""

from dataclasses import dataclass

import numpy as np

from shortlist._types import Array
from shortlist.data.design import Design
from shortlist.data.encoding import level_label
from shortlist.data.shapes import Shape, Shaped, number_of, parents_of
from shortlist.models.protocols import Estimates

POINTS, MOST_LEVELS, MOST_LINES = 60, 12, 5


@dataclass(frozen=True)
class Effect:
    """The linear predictor along one term, less the average row's. Others are at their means."""

    along: str
    values: Array | list[str]
    """Numbers, or a category's levels."""
    by: str
    """What tells the lines apart."""
    lines: dict[str, Array]
    margin: Array | None
    """Half of the 95% interval, where there is one line."""


def effects_of(design: Design, terms: tuple[int, ...], estimates: Estimates) -> dict[str, Effect]:
    """By name, for those that can be drawn: of numbers and categories."""
    if not isinstance(encoding := design.encoding.restricted(terms), Shaped) or not encoding.shapes:
        return {}
    parents, effects = encoding.parents(design.sample.table), {}
    means = {term: columns.mean(axis=0, keepdims=True) for term, columns in parents.items()}
    centre, first = encoding.from_parents(parents).mean(axis=0), estimates.family.n_leading
    slopes = np.nan_to_num(estimates.params[first:])

    def rows_at(varied: dict[int, Array]) -> Array:
        count = max(map(len, varied.values()))
        each = {t: np.broadcast_to(v, (count, v.shape[1])) for t, v in (means | varied).items()}
        is_moved = [not varied.keys().isdisjoint(parents_of(term)) for term in encoding.terms]
        return (encoding.from_parents(each) - centre) * np.repeat(is_moved, encoding.layout.widths)

    def effect(shape: Shape) -> Effect | None:
        a, *others = sorted(shape.parents, key=lambda t: -len(np.unique(parents[t][:, 0])))
        if (axis := _points(design, a, parents[a], np.linspace(0.01, 0.99, POINTS))) is None:
            return None
        name = encoding.base_names[a]
        if not others:
            rows = rows_at({a: axis[1]})
            if slopes.shape[1] > 1:
                classes = map(level_label, (design.target.classes or [])[1:])
                lines = dict(zip(classes, (rows @ slopes).T, strict=True))
                return Effect(name, axis[0], design.target.name, lines, None)
            variances = np.vecdot(rows @ np.nan_to_num(estimates.covariance[first:, first:]), rows)
            return Effect(
                name, axis[0], "", {"": rows @ slopes[:, 0]}, 1.96 * np.abs(variances) ** 0.5
            )
        (b,) = others
        if (cases := _points(design, b, parents[b], np.array([0.1, 0.5, 0.9]))) is None:
            return None
        each = np.array(
            [rows_at({a: axis[1], b: row[None]}) @ slopes for row in cases[1][:MOST_LINES]]
        )
        widest = each[:, :, each.std(axis=(0, 1)).argmax()]
        labels = (label if isinstance(label, str) else f"{label:.4g}" for label in cases[0])
        return Effect(
            name, axis[0], encoding.base_names[b], dict(zip(labels, widest, strict=False)), None
        )

    for shape in encoding.shapes:
        if found := effect(shape):
            effects[shape.name(encoding.base_names)] = found
    return effects


def _points(
    design: Design, term: int, columns: Array, shares: Array
) -> tuple[Array | list[str], Array] | None:
    """Some values of the term, with their encoded rows."""
    if (column := design.encoding.category(term)) is not None:
        levels = design.column_encoding.levels[column]
        commonest = np.sort(np.argsort(-levels.shares, kind="stable")[:MOST_LEVELS])
        dummies = np.eye(len(levels.values))[commonest, -columns.shape[1] :]
        return [levels.labels[i] for i in commonest], dummies
    if (values := number_of(design, term, columns)) is None:
        return None
    distinct = np.unique(values)
    points = np.unique(np.quantile(values, shares))
    points = distinct if len(distinct) <= 3 else points
    if len(distinct) > 3 and len(shares) == POINTS:
        points = np.union1d(points, np.linspace(points[0], points[-1], POINTS))
    return points, points[:, None] * np.eye(1, columns.shape[1])
