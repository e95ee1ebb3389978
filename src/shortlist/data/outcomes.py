"""Targets with several parts: a time with its event, or successes with their trials.

To all that only splits rows, such a target is one column: the time, or the proportion.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.checks import listed
from shortlist.data.table import NUMBER, ArrayTable, Table, as_column

SURVIVAL, TRIALS = "survival", "trials"
ROLES = ("event", "entry", "strata", "trials")
_MEANINGS = dict.fromkeys([0, "0", "false", "no"], 0) | dict.fromkeys([1, "1", "true", "yes"], 1)


class Outcomes(ArrayTable):
    """`parts` are time, event, entry and stratum; or successes and trials."""

    def __init__(
        self, kind: str, values: Array, parts: Array, records: Array, labels: list[str],
        strata: list[Any] | None = None,
    ) -> None:  # fmt: skip
        super().__init__(np.where(np.isnan(parts).any(axis=1), np.nan, values)[:, None], labels[:1])
        self.kind, self.other_name, self.strata = kind, labels[1], strata
        self._parts, self._records, self._part_names = parts, records, labels

    @property
    def parts(self) -> Array:
        return self._parts[self.rows]

    @property
    def records(self) -> Array:
        """As a structured array, which is the user's own if they gave one."""
        return self._records[self.rows]

    @property
    def names_with_gaps(self) -> list[str]:
        gaps = [bool(np.isnan(part).any()) for part in self.parts.T]
        # Successes are unknown wherever the trials are.
        gaps[0] &= self.kind == SURVIVAL or not gaps[1]
        return [name for name, has_gaps in zip(self._part_names, gaps, strict=True) if has_gaps]

    def whole(self) -> Self:
        """The same rows, with positions that start from 0 again."""
        values, names = self.native[self.rows, 0], self._part_names
        return type(self)(self.kind, values, self.parts, self.records, names, self.strata)

    def given_roles(self) -> dict[str, Table]:
        """What `with_roles` would make these survival times from."""
        _, event, entry, codes = self.parts.T
        roles = {"event": _named(event, self.other_name)}
        if np.isfinite(entry).any():
            roles["entry"] = _named(entry, "entry")
        if self.strata is not None:
            roles["strata"] = _named(pd.Series(self.strata).reindex(codes).to_numpy(), "strata")
        return roles


def target_parts(*values: Any) -> dict[str, Any]:
    """By role, from a value for each of `ROLES`."""
    return dict(zip(ROLES, values, strict=True))


def is_structured(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.names is not None


def from_records(records: Array) -> Outcomes:
    """scikit-survival's array, perhaps with a start before its time, and a field called strata."""
    fields = {name: _named(records[name], name) for name in records.dtype.names or ()}
    if set(fields) == {"successes", "trials"}:
        return _trials(_numbers(fields["successes"]), fields["trials"], "successes")
    strata = fields.pop("strata", None)
    events = [name for name in fields if records.dtype[name].kind == "b"] or [
        name for name in fields if name.casefold() in ("event", "status")
    ]
    if records.ndim != 1 or len(events) != 1 or len(fields) not in (2, 3):
        raise ValueError(
            f"y has the fields {listed(records.dtype.names or ())}. For survival, give a boolean "
            "event and a time, or an event, a start and a stop."
        )
    event, (*entry, time) = fields.pop(events[0]), fields.values()
    return _survival(time, event, next(iter(entry), None), strata, records)


def with_roles(y: Table, roles: Mapping[str, Table]) -> Outcomes:
    """From a time or a proportion, and some of `ROLES`."""
    if isinstance(y, Outcomes):
        own = y.given_roles() if y.kind == SURVIVAL else dict.fromkeys(ROLES, y)
        if twice := own.keys() & roles.keys():
            raise ValueError(f"y already has its parts, so {min(twice)}= is one too many. Drop it.")
        roles = {**own, **roles}
    if set(roles) == {"trials"}:
        shares, trials = _numbers(y), roles["trials"]
        if ((shares < 0) | (shares > 1)).any():
            raise ValueError(
                f"With trials=, {y.names[0]!r} must be a proportion from 0 to 1. Divide the "
                "successes by the trials."
            )
        counts = _numbers(trials)
        return _trials(np.where(counts == 0, 0, shares * counts), trials, y.names[0])
    if "trials" in roles or "event" not in roles:
        raise ValueError(
            "entry= and strata= are for survival times, which need event= and take no trials=. "
            "Name the column that says whether the event happened."
        )
    return _survival(y, roles["event"], roles.get("entry"), roles.get("strata"))


def from_counts(successes: Table, failures: Table) -> Outcomes:
    for counts in (successes, failures):
        _refuse(_numbers(counts) < 0, counts, "negative values. Give successes, then failures")
    trials = _named(_numbers(successes) + _numbers(failures), "trials")
    return _trials(_numbers(successes), trials, successes.names[0])


def _trials(successes: Array, trials: Table, name: str) -> Outcomes:
    counts = _numbers(trials)
    _refuse(counts < np.maximum(successes, 0), trials, "values below 0 or the successes. Mend them")
    records = _as_records({"successes": successes, "trials": counts})
    shares, parts = (
        successes / np.where(counts == 0, 1, counts),
        np.column_stack([successes, counts]),
    )
    return Outcomes(TRIALS, shares, parts, records, [name, trials.names[0]])


def _survival(
    time: Table, event: Table, entry: Table | None, strata: Table | None,
    records: Array | None = None,
) -> Outcomes:  # fmt: skip
    stops, events = _numbers(time), _events(event)
    _refuse(stops < 0, time, "negative times. Measure each from the start of follow-up")
    starts, codes, labels = np.full(len(stops), -np.inf), np.zeros(len(stops)), None
    if entry is not None:
        starts = _numbers(entry)
        cure = f"times that are not after {entry.names[0]!r}. Swap them, or drop those rows"
        _refuse(stops <= starts, time, cure)
    if strata is not None:
        codes, levels = pd.factorize(strata.series(0))
        codes, labels = np.where(codes < 0, np.nan, codes), levels.tolist()
    parts = np.column_stack([stops, events, starts, codes])
    if records is None:
        fields = {"event": events == 1} | ({} if entry is None else {"entry": starts})
        fields["time"] = np.where(np.isnan(parts).any(axis=1), np.nan, stops)
        fields |= {} if strata is None else {"strata": strata.series(0).to_numpy(object)}
        records = _as_records(fields)
    names = [part.names[0] if part else "" for part in (time, event, entry, strata)]
    return Outcomes(SURVIVAL, stops, parts, records, names, labels)


def _events(event: Table) -> Array:
    codes, levels = event.factor(0)
    meanings = [_MEANINGS.get(v.casefold() if isinstance(v, str) else v, -1) for v in levels]
    events = np.array([*meanings, np.nan])[codes]
    if (events < 0).any():
        name, seen = event.names[0], event.series(0).dropna().unique().tolist()
        raise ValueError(
            f"The event {name!r} has the values {listed(sorted(seen, key=str))}. It must be 1 "
            "where the event happened and 0 where the row is censored, so compare it with the "
            "event's value (--positive-class on the command line)."
        )
    return events


def _numbers(column: Table) -> Array:
    if column.kinds[0] != NUMBER:
        raise ValueError(
            f"{column.names[0]!r} is not numbers. Convert it: durations to days, for one."
        )
    numbers = column.numbers(np.arange(1))[:, 0].astype(np.float64)
    _refuse(np.isinf(numbers), column, "infinity. Correct or drop those rows")
    return numbers


def _refuse(is_wrong: Array, column: Table, what_and_cure: str) -> None:
    if is_wrong.any():
        what, _, cure = what_and_cure.rpartition(". ")
        where = f"{is_wrong.sum():,} of {len(is_wrong):,} rows"
        raise ValueError(f"{column.names[0]!r} has {what}, in {where}. {cure}.")


def _as_records(fields: Mapping[str, Array]) -> Array:
    records = np.empty(len(next(iter(fields.values()))), [(k, v.dtype) for k, v in fields.items()])
    for name, values in fields.items():
        records[name] = values
    return records


def _named(values: Array, name: str) -> Table:
    return as_column(pd.Series(values, name=name), name)
