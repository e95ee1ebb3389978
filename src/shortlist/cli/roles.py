"""The columns that weigh, group or order the rows: those named, and those noticed."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import has_fit_parameter

import shortlist
from shortlist._types import Array
from shortlist.cli.naming import ColumnOptions
from shortlist.data.checks import muted
from shortlist.data.outcomes import ROLES
from shortlist.data.rows import as_sample
from shortlist.display.summary import counted
from shortlist.files.source import read_column
from shortlist.measures.series import lag_correlation

LEAST_GROUPS = 20
_THINGS = (
    "subject|subj|patient|participant|respondent|person|individual|user|customer|client|"
    "household|cluster|account|member|student|employee|animal|firm|school|hospital|site|store"
)
GROUP_NAME = re.compile(
    r"[a-z](Id|ID)$|(?i:(^|[\W_])(id|uid|pid|uuid|guid)$|^id[\W_]|.[\W_](no|nr|key)$"
    rf"|^({_THINGS})[\W_]?(id|no|nr|number|code)?$)"
)
# The residuals' correlation from one row to the next must be this large, and this sure.
LEAST_CORRELATION, LEAST_Z = 0.1, 4
ROWS_EXAMINED, MOST_TERMS = 20_000, 10


@dataclass(frozen=True)
class Roles:
    columns: dict[str, str]
    """By option, those that were named or noticed."""
    values: dict[str, Any]
    """By parameter of `assess`: a column's name, its codes, or False for none to notice."""
    notes: list[str]
    named: list[str]
    """The columns that the user named, which `--output` keeps."""

    @classmethod
    def of(
        cls, data: Any, options: ColumnOptions, identifiers: list[str], dates: list[str],
        frame: Callable[[], Any], categorical: list[str],
    ) -> Self:  # fmt: skip
        """`identifiers` and `dates` may be noticed. `frame` gives the candidates and the target."""
        columns, notes = options.role_columns, []
        values: dict[str, Any] = {"sample_weight": options.weights, "offset": options.offset}
        values |= {role: getattr(options, role) for role in ROLES}
        values |= {role: False for role in ("groups", "time") if getattr(options, role) == ""}
        if options.weights:
            kind = options.weight_kind
            notes.append(
                f"Took {options.weights} as weights of the kind {kind}; --weight-kind changes that."
            )
        if name := options.groups or next(iter(identifiers), None):
            columns["groups"], values["groups"] = name, group_codes(read_column(data, name))
            groups = counted(values["groups"].max() + 1, "group")
            change = "" if options.groups else "; --groups none changes that"
            notes.append(f"Took {name} as {groups} of rows that belong together{change}.")
        if options.time:
            values["time"] = time_codes(read_column(data, options.time), options.time)
        elif dates:
            own = {name: read_column(data, name) for name in dates}
            if found := ordering_date(frame(), options.wanted_target(), categorical, own):
                columns["time"], values["time"] = found
        if name := columns.get("time"):
            why = "" if options.time else ", since the residuals are alike in its order"
            change = "" if options.time else "; --time none changes that"
            notes.append(f"Took {name} as time{why}, so an assessment looks forward{change}.")
        given = {role: own for role, own in values.items() if own is not None}
        return cls(columns, given, notes, list(options.role_columns.values()))

    @property
    def order(self) -> Array | None:
        """Of the rows in time."""
        return self.values["time"].argsort(kind="stable") if "time" in self.columns else None

    def in_order(self) -> Self:
        values = {
            k: v[self.order] if isinstance(v, np.ndarray) else v for k, v in self.values.items()
        }
        return replace(self, values=values)

    def unusable_by(self, selector: Any) -> list[str]:
        """The options that would change the model, and that it cannot take."""
        return [
            r for r in ("offset", *ROLES) if r in self.values and not has_fit_parameter(selector, r)
        ]

    def for_fit(self, selector: Any) -> dict[str, Any]:
        """Groups go to a method that can use them. All else but time must be used."""
        given = {role: own for role, own in self.values.items() if own is not False}
        for role in self.unusable_by(selector):
            raise ValueError(
                f"--{role} does not apply to {type(selector).__name__}. Use --method stepwise."
            )
        return {role: own for role, own in given.items() if has_fit_parameter(selector, role)}


def group_codes(column: Any) -> Array:
    """A row with a gap is a group of its own."""
    codes = pd.factorize(column.to_pandas())[0]
    gaps = codes < 0
    codes[gaps] = codes.max() + 1 + np.arange(gaps.sum())
    return codes


def repeating_identifiers(data: Any, names: list[str]) -> list[str]:
    """Named like identifiers, with enough values that repeat. The coarsest comes first."""
    sizes = {}
    for name in filter(GROUP_NAME.search, names):
        column = read_column(data, name)
        if pa.types.is_floating(column.type) and (column.to_pandas().dropna() % 1).any():
            continue
        counts = np.bincount(group_codes(column))
        if (counts > 1).sum() >= LEAST_GROUPS:
            sizes[name] = len(counts)
    return sorted(sizes, key=lambda name: sizes[name])


def time_codes(column: Any, name: str) -> Array:
    """Each row's place in time. Dates as text may have the day or the month first."""
    series = column.to_pandas()
    if series.isna().any():
        raise ValueError(f"--time {name!r} has missing values. Fill them in, or remove those rows.")
    if not isinstance(series.iloc[0], str):
        return pd.factorize(series, sort=True)[0]
    rows, texts = pd.factorize(series.astype(str))
    if (numbers := pd.to_numeric(texts, errors="coerce")).notna().all():
        return pd.factorize(numbers, sort=True)[0][rows]
    orders = []
    for day_first in (False, True) if not re.match(r"\d{4}", texts[0]) else (False,):
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(texts, errors="coerce", dayfirst=day_first, utc=True)
        if dates.notna().all():
            orders.append(pd.factorize(dates, sort=True)[0][rows])
    if len(orders) == 2 and not np.array_equal(*orders):
        orders = [order for order in orders if len(set(np.sign(np.diff(order))) - {0}) == 1]
    if not orders:
        raise ValueError(
            f"--time {name!r} has text such as {texts[0]!r}, whose order is not clear. Write the "
            "dates as 2024-01-31."
        )
    return orders[0]


def ordering_date(
    frame: Any, target: str, categorical: list[str], dates: dict[str, Any]
) -> tuple[str, Array] | None:
    """The date in whose order a quick model's residuals are most alike, if they clearly are."""
    best, found, rng = LEAST_CORRELATION, None, np.random.default_rng(0)
    for name, column in dates.items():
        try:
            codes = time_codes(column, name)
            # Rows of one day are shuffled, since the file may have them sorted by the target.
            order = np.lexsort([rng.random(len(codes)), codes])[-ROWS_EXAMINED:]
            correlation = _residual_correlation(frame.take(order), target, categorical)
        except ValueError:
            # Dates in no clear order say nothing, and a table that cannot be fitted says so later.
            continue
        if correlation > max(best, LEAST_Z / len(order) ** 0.5) and codes.max() >= LEAST_GROUPS:
            best, found = correlation, (name, codes)
    return found


def _residual_correlation(rows: Any, target: str, categorical: list[str]) -> float:
    selector = shortlist.StepwiseSelector(
        criterion="bic", max_features=MOST_TERMS, missing="indicator", categorical=categorical
    )
    with muted():
        model, sample = selector.fit(rows, target).model_, as_sample(rows, target)
        eta = model.linear_predictor(sample.table)
    slopes = model.estimates.family.derivatives(model.block_of(sample).y, eta)[0]
    return max(map(lag_correlation, slopes))
