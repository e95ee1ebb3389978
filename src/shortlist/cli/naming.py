"""Match the names that the user typed to the file's columns."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from shortlist.files.source import Source

ROLES = ("weights", "offset", "groups", "time", "event", "entry", "strata", "trials")


@dataclass(frozen=True)
class ColumnOptions:
    target: str | None = None
    formula: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    consider: tuple[str, ...] = ()
    missing: str = "indicator"
    positive_class: str | None = None
    power: float | None = None
    order: tuple[str, ...] = ()
    event: str | None = None
    entry: str | None = None
    strata: str | None = None
    trials: str | None = None
    weights: str | None = None
    weight_kind: str = "sampling"
    offset: str | None = None
    groups: str | None = None
    time: str | None = None
    """For this and `groups`, "" says that there is none to notice."""

    @property
    def role_columns(self) -> dict[str, str]:
        """By option."""
        return {role: getattr(self, role) for role in ROLES if getattr(self, role)}

    @property
    def target_parts(self) -> list[str]:
        """The columns without which a row has no target."""
        return [name for name in (self.event, self.entry, self.strata, self.trials) if name]

    @property
    def read_by_name(self) -> set[str]:
        """Role columns that stay in the table, for `fit` to take out."""
        return {name for name in (self.weights, self.offset, *self.target_parts) if name}

    def wanted_target(self) -> str:
        named = None
        if self.formula is not None:
            from shortlist.data.formulas.parsing import response_name

            named = response_name(self.formula)
        if named and self.target and named.casefold() != self.target.casefold():
            raise ValueError(
                f"--target is {self.target!r} but the formula's is {named!r}. Give one."
            )
        if not (target := self.target or named):
            raise ValueError("Name the column to predict with --target, or before a formula's ~.")
        return target

    def mentions(self, name: str) -> bool:
        """Whether there is a formula that spells out this column."""
        pattern = rf"(?<![\w.]){re.escape(name)}(?![\w.(])"
        return bool(self.formula and re.search(pattern, self.formula))

    def could_use(self, name: str) -> bool:
        has_dot = self.formula is None or re.search(r"(?<![\w.)])\.(?![\w.])", self.formula)
        return bool(has_dot) or self.mentions(name)

    def leaves_as_text(self, name: str) -> bool:
        """Whether a column is set aside, or marked as codes, so that its cells may be anything."""
        typed = (
            part
            for value in (
                *self.exclude,
                *self.categorical,
                *filter(None, (self.groups, self.time, self.strata)),
            )
            for part in (value, *value.split(","))
        )
        numbers = [
            own.casefold()
            for own in (self.target, self.weights, self.offset, self.entry, self.trials)
            if own
        ]
        return name.casefold() not in numbers[bool(self.target) :] and (
            name.casefold() in map(str.casefold, typed)
            or not (name.casefold() in numbers or self.could_use(name))
        )

    def matched(self, source: Source) -> Self:
        """With each name as the file spells it. A formula's terms are passed on as they are."""
        target = source.find(self.wanted_target(), "--target" if self.target else "The target")
        known = {name.casefold() for name in source.names}

        def names(option: str) -> tuple[str, ...]:
            found = []
            for value in getattr(self, option):
                is_term = (
                    self.formula and option in ("include", "exclude") and re.search("[(:]", value)
                )
                if is_term and value.casefold() not in known:
                    found.append(value)
                else:
                    parts = [value] if value.casefold() in known else value.split(",")
                    found += [source.find(part, f"--{option}") for part in parts]
            if target in found:
                cure = (
                    "Use --family to fit it as classes."
                    if option == "categorical"
                    else "Leave it out."
                )
                raise ValueError(f"--{option} names the target, {target!r}. {cure}")
            return tuple(found)

        include, exclude = names("include"), names("exclude")
        if both := sorted({*include} & {*exclude}):
            raise ValueError(f"{both[0]!r} is in both --include and --exclude. Leave one out.")
        roles: dict[str, Any] = {}
        for role, typed in self.role_columns.items():
            is_none = role in ("groups", "time") and typed.casefold() == "none" not in known
            roles[role] = "" if is_none else source.find(typed, f"--{role}")
            if roles[role] == target:
                raise ValueError(f"--{role} names the target, {target!r}. Name another column.")
        if self.weight_kind != "sampling" and not self.weights:
            raise ValueError("--weight-kind is for --weights. Add that, or leave it out.")
        return replace(
            self, target=target, include=include, exclude=exclude,
            categorical=names("categorical"), consider=names("consider"), **roles,
        )  # fmt: skip
