"""Terms: what enters or leaves a model as one, and the constraints that users put on them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from shortlist._types import Array, ColumnSpec, Subset
from shortlist.data.checks import listed, suggestion
from shortlist.data.table import Table


@dataclass(frozen=True)
class Ragged:
    """Lists of numbers laid end to end, so that 50,000 terms cost no Python objects."""

    values: Array
    starts: Array

    @classmethod
    def of(cls, lists: Iterable[Any]) -> Self:
        lists = list(lists)
        values = np.concatenate([[], *lists]).astype(np.intp)
        return cls(values, starts_of([len(item) for item in lists]))

    @classmethod
    def spans(cls, widths: Any) -> Self:
        """The numbers from 0 up, cut into runs of these widths."""
        starts = starts_of(widths)
        return cls(np.arange(starts[-1]), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int | np.integer[Any]) -> Array:
        return self.values[self.starts[index] : self.starts[index + 1]]

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Array:
        """For each value, the list that it is in."""
        return np.repeat(np.arange(len(self)), self.widths)

    @cached_property
    def is_flat(self) -> bool:
        return bool((self.widths == 1).all())

    def gather(self, indices: Any) -> Array:
        """The chosen lists, joined."""
        indices = np.asarray(indices, dtype=np.intp)
        if self.is_flat:
            return self.values[indices]
        widths = self.widths[indices]
        shifts = np.repeat(self.starts[indices] - starts_of(widths)[:-1], widths)
        return self.values[np.arange(len(shifts)) + shifts]

    def select(self, indices: Any) -> Self:
        indices = np.asarray(indices, dtype=np.intp)
        return type(self)(self.gather(indices), starts_of(self.widths[indices]))

    def expand(self, lists: "Ragged") -> Self:
        """For each list of indices, the chosen lists joined."""
        widths = lists.sums(self.widths[lists.values]).astype(np.intp)
        return type(self)(self.gather(lists.values), starts_of(widths))

    def sums(self, amounts: Array) -> Array:
        """Add up, for each list, the amounts that stand where its values do."""
        return np.bincount(self.owners, amounts, len(self))


def starts_of(widths: Any) -> Array:
    starts = np.zeros(len(widths) + 1, dtype=np.intp)
    np.cumsum(widths, out=starts[1:], dtype=np.intp)
    return starts


@dataclass(frozen=True)
class Space:
    """What a search may do: how many terms there are, which must stay, and which need others."""

    size: int
    forced: Subset = ()
    requires: Mapping[int, Subset] = field(default_factory=dict)
    barred: Subset = ()
    """Constant terms, where the model would not pass over them by itself."""

    @property
    def everything(self) -> Array:
        return np.delete(np.arange(self.size), list(self.barred))

    def addable(self, subset: Subset) -> Array:
        allowed = np.ones(self.size, dtype=bool)
        allowed[[*subset, *self.barred]] = False
        for term, needs in self.requires.items():
            allowed[term] &= set(needs).issubset(subset)
        return allowed.nonzero()[0]

    def droppable(self, subset: Subset) -> Array:
        held = set(self.forced)
        if self.requires:
            held.update(*(self.requires.get(term, ()) for term in subset))
        return np.array(sorted(set(subset) - held), dtype=np.intp)

    def closed(self, subset: Iterable[int]) -> Subset:
        """The subset with the terms that it needs, each before its dependants."""
        terms = (each for term in subset for each in (*self.requires.get(term, ()), term))
        return tuple(dict.fromkeys(terms))


@dataclass(frozen=True)
class Terms:
    """The candidates, by name, with the columns of X that each one reads."""

    names: list[str]
    sources: Ragged
    space: Space

    def __len__(self) -> int:
        return len(self.names)

    def named(self, terms: Iterable[int]) -> list[str]:
        return [self.names[term] for term in terms]

    def find(self, table: Table, wanted: ColumnSpec, parameter: str) -> Subset:
        """The terms that these term names, column names or positions stand for."""
        found = []
        for item in as_list(wanted):
            if isinstance(item, str) and item in self.names:
                found.append(self.names.index(item))
                continue
            (column,) = find_columns(table, [item], parameter)
            readers = self.sources.owners[self.sources.values == column]
            if not len(readers):
                raise ValueError(
                    f"{parameter} names {table.names[column]!r}, which is not a candidate: it is "
                    f"excluded or left out. Remove it from {parameter}, or, if it is text with "
                    "many levels, name it in categorical=."
                )
            found.append(int(readers[0]))
        return self.space.closed(found)


def as_list(wanted: Any) -> list[Any]:
    if wanted is None:
        return []
    return list(wanted) if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]


def find_columns(table: Table, wanted: ColumnSpec, parameter: str) -> Array:
    """Positions of columns given by exact name or by position."""
    items = as_list(wanted)
    if not items:
        return np.empty(0, dtype=np.intp)
    position = {name: i for i, name in enumerate(table.names)}
    labels = table.labels or []
    integer_labels = {label: i for i, label in enumerate(labels) if isinstance(label, Integral)}
    found = []
    for item in items:
        if isinstance(item, str):
            if item not in position:
                raise ValueError(
                    f"{parameter} names {item!r}, which is not a column. "
                    + suggestion(item, position)
                )
            found.append(position[item])
        elif isinstance(item, bool) or not isinstance(item, Integral):
            raise ValueError(f"{parameter} has {item!r}. Give column names or positions.")
        elif integer_labels.get(item, item) != item:
            raise ValueError(
                f"{parameter} has {item}, which is ambiguous: it is one column's label and not "
                f"its position. Give the label as text, {str(item)!r}."
            )
        elif not 0 <= int(item) < table.n_columns:
            raise ValueError(
                f"{parameter} has position {item}. Positions run from 0 to {table.n_columns - 1}."
            )
        else:
            found.append(int(item))
    return np.array(list(dict.fromkeys(found)), dtype=np.intp)


def candidate_columns(
    table: Table, exclude: ColumnSpec, groups: Mapping[str, ColumnSpec] | None
) -> Array:
    """The columns that `exclude` leaves. It may name a group."""
    groups = _checked(groups)
    excluded = [
        column
        for item in as_list(exclude)
        for column in (
            as_list(groups[item]) if isinstance(item, str) and item in groups else [item]
        )
    ]
    return np.delete(np.arange(table.n_columns), find_columns(table, excluded, "exclude"))


def build_terms(
    table: Table, columns: Array, include: ColumnSpec, groups: Mapping[str, ColumnSpec] | None
) -> Terms:
    """One term for each group and each other candidate column, in column order."""
    if not len(columns):
        raise ValueError("No column is left to choose from: all are excluded or left out.")
    groups = _checked(groups)
    names = table.names
    if groups:
        members = _group_members(table, columns, groups)
        alone = np.setdiff1d(columns, np.concatenate([[], *members.values()]))
        if clashes := sorted(set(members) & {names[column] for column in alone}):
            raise ValueError(f"feature_groups reuses the column name {listed(clashes)}. Rename it.")
        members |= {names[column]: np.array([column]) for column in alone}
        term_names = sorted(members, key=lambda name: members[name][0])
        sources = Ragged.of(members[name] for name in term_names)
    else:
        term_names = names if len(columns) == len(names) else [names[c] for c in columns.tolist()]
        sources = Ragged(columns, np.arange(len(columns) + 1))
    forced = Terms(term_names, sources, Space(len(sources))).find(table, include, "include")
    return Terms(term_names, sources, Space(len(sources), forced))


def _checked(groups: Any) -> Mapping[str, ColumnSpec]:
    if groups is not None and not isinstance(groups, Mapping):
        raise ValueError('feature_groups must be a dict such as {"name": ["a", "b"]}.')
    return groups or {}


def _group_members(
    table: Table, columns: Array, groups: Mapping[str, ColumnSpec]
) -> dict[str, Array]:
    members = {}
    taken = np.zeros(table.n_columns, dtype=bool)
    for name, wanted in groups.items():
        found = find_columns(table, wanted, f"feature_groups[{name!r}]")
        if taken[found].any():
            twice = [table.names[column] for column in found[taken[found]]]
            raise ValueError(f"{listed(twice)} is in two feature_groups. Keep it in one.")
        taken[found] = True
        if len(kept := np.intersect1d(found, columns)):
            members[str(name)] = kept
    return members
