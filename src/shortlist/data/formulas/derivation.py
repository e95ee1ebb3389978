"""How a formula's table, target, strata and offset come from the user's columns."""

import ast
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.formulas.factors import ColumnsByName, Factor
from shortlist.data.outcomes import Outcomes, from_counts, with_roles
from shortlist.data.rows import finite_column
from shortlist.data.table import Table, as_column, as_table

SPECIALS = ("strata", "offset")
_SURVIVAL_ORDER = ("time", "time2", "event")


@dataclass(frozen=True)
class FormulaDerivation:
    factors: list[Factor]
    response: list[Factor]
    """The left side, or the arguments of its `Surv` or `cbind`."""
    joined_by: str | None
    response_name: str
    specials: dict[str, list[Factor]]
    """The arguments of each of `SPECIALS`."""
    was_given_offset: bool
    learnt: dict[str, bool] = field(default_factory=dict)

    @property
    def target_reads(self) -> list[str]:
        return _reads([*self.response, *self.specials["strata"], *self.specials["offset"]])

    @property
    def reads(self) -> list[str]:
        return _reads([*self.factors, *self.specials["offset"]])

    def table(self, table: Table) -> Table:
        columns = ColumnsByName(table)
        return as_table(
            pd.DataFrame({k: v for f in self.factors for k, v in f.values(columns).items()})
        )

    def target(self, table: Table, y: Table, learns: bool = False) -> Table:
        columns = ColumnsByName(table, {self.response_name: y.series(0)})
        parts = [_one_column(factor, columns, learns) for factor in self.response]
        if isinstance(y, Outcomes) and parts and (self.joined_by or not self.response[0].column):
            raise ValueError(
                "The target's parts are given twice. Put only its name before the ~, or leave out "
                "event= and trials=."
            )
        if self.joined_by == "cbind":
            y = from_counts(*parts)
        elif self.joined_by:
            *entry, time, event = parts
            y = with_roles(
                time,
                {"event": self._as_r_reads(event), **dict(zip(["entry"], entry, strict=False))},
            )
        elif parts and not self.response[0].column:
            y = parts[0]
        strata = self.strata(table)
        return y if strata is None else with_roles(y, {"strata": strata})

    def strata(self, table: Table) -> Table | None:
        """Several columns give a stratum for each combination."""
        columns = ColumnsByName(table)
        each = [_one_column(factor, columns).series(0) for factor in self.specials["strata"]]
        if len(each) < 2:
            return as_column(each[0], "strata") if each else None
        rows = pd.concat(each, axis=1)
        joined = pd.Series(list(rows.itertuples(index=False, name=None)), name="strata")
        return as_column(joined.where(rows.notna().all(axis=1)), "strata")

    def offset(self, table: Table) -> Array | None:
        columns = ColumnsByName(table)
        each = [
            finite_column(table, _one_column(factor, columns), f"offset({factor.text})")
            for factor in self.specials["offset"]
        ]
        return np.sum(each, axis=0) if each else None

    def _as_r_reads(self, event: Table) -> Table:
        """Where the training values are 1 and 2, the event is 2."""
        values = event.series(0)
        if self.learnt.setdefault("is_from_1", {*values.dropna()} in ({1, 2}, {2})):
            return as_column(values.astype(float) - 1, "event")
        return event


def response_parts(response: Factor | None) -> tuple[list[Factor], str | None]:
    """The factors of a left side, and the function that joins them."""
    if response is None or response.function not in ("Surv", "cbind"):
        return [response] if response else [], None
    assert isinstance(response.tree, ast.Call)
    parts, named = response.arguments(), [keyword.arg for keyword in response.tree.keywords]
    is_survival, given = response.function == "Surv", len(parts) - len(named)
    if len(parts) not in (2, 2 + is_survival) or (is_survival and {*named} - {*_SURVIVAL_ORDER}):
        form = "Surv(time, event) or Surv(start, stop, event)" if is_survival else "cbind(s, f)"
        raise ValueError(f"The target {response.text} must have the form {form}.")
    if is_survival:
        by_name = dict(zip(named, parts[given:], strict=True))
        parts[given:] = [by_name[name] for name in _SURVIVAL_ORDER if name in by_name]
    return parts, response.function


def _one_column(factor: Factor, columns: ColumnsByName, learns: bool = False) -> Table:
    values: dict[str, Any] = factor.learn(columns) if learns else factor.values(columns)
    if len(values) > 1:
        raise ValueError(f"{factor.text} in the formula has {len(values)} columns. Give one.")
    return as_table(pd.DataFrame(values))


def _reads(factors: list[Factor]) -> list[str]:
    return list(dict.fromkeys(name for factor in factors for name in factor.reads))
