"""A file made ready for selection, with a note of every decision taken on the user's behalf."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shortlist.cli.gaps import count_gaps, with_coded_gaps
from shortlist.cli.leaks import likely_leaks
from shortlist.cli.naming import ColumnOptions
from shortlist.cli.outcomes import value_named, with_event_marked, with_order
from shortlist.cli.roles import Roles, repeating_identifiers
from shortlist.cli.screening import first_rows, is_date, non_features
from shortlist.cli.wording import as_options
from shortlist.data.table import CATEGORY, NUMBER, as_column, as_table
from shortlist.data.target import target_of
from shortlist.display.decisions import COUNTS_NOTE, KINDS
from shortlist.display.summary import counted, in_words
from shortlist.files.parquet import decimals_as_floats
from shortlist.files.reading import FileOptions, open_source
from shortlist.files.source import Source, in_memory
from shortlist.learners.estimators import is_trees

# Smaller tables are handed over as pandas frames, which are quicker to resample.
SMALL_CELLS = 20_000_000


@dataclass(frozen=True)
class Job:
    source: Source
    data: Any
    """The target and the candidate columns, in memory or as a dataset."""
    target: str
    n_rows: int
    shared: dict[str, Any]
    """Options for the selector."""
    left_out: dict[str, str]
    gappy: list[str]
    leaks: list[str]
    notes: list[str]
    roles: Roles

    @classmethod
    def prepare(cls, path: Path, file: FileOptions, options: ColumnOptions, streams: bool) -> Self:
        """Parquet is loaded if it is small, unless `streams`."""
        source = open_source(path, file, options.wanted_target(), options.leaves_as_text)
        options = options.matched(source)
        whole = source.data
        if not (n_rows := whole.num_rows if isinstance(whole, pa.Table) else whole.count_rows()):
            raise ValueError("The file has names but no rows.")
        target, names = (
            options.wanted_target(),
            [n for n in source.names if n not in options.exclude],
        )
        insisted = {*options.include, *options.categorical, *options.consider}
        used = {name for name in names if name in insisted or options.mentions(name)}
        # A column that groups or orders the rows is a candidate only on request.
        set_apart = {*options.role_columns.values()} - (used - options.read_by_name)
        free = [name for name in names if name != target and name not in set_apart]
        candidates = [name for name in free if options.could_use(name)]
        suspects = [name for name in candidates if name not in used]
        left_out = non_features(source.data, suspects, source.unnamed)
        is_small = isinstance(whole, pa.Table) or (
            n_rows * len(names) <= SMALL_CELLS and not streams
        )
        unused = [name for name in free if name not in used] if is_small else []
        identifiers = repeating_identifiers(whole, unused) if options.groups is None else []
        head = first_rows(whole) if unused and options.time is None else None
        dates = [] if head is None else [name for name in unused if is_date(head[name])]
        left_out |= {name: "an identifier" for name in identifiers if name in candidates}
        candidates = [name for name in candidates if name not in left_out]
        if not candidates and not options.formula:
            gone = in_words([*left_out, *options.exclude]) or "none"
            raise ValueError(f"No column is left to choose from. Left out: {gone}.")
        apart = {*options.role_columns.values(), *identifiers[:1], *dates}
        data = _columns(
            whole, [n for n in source.names if n in apart or (n in names and n not in left_out)]
        )
        data = decimals_as_floats(data)
        if is_small or options.groups or options.time or options.event:
            data = in_memory(data)

        # Text files have had --na applied to their cells.
        na = () if source.cells else file.na
        data, coded, n_spelt = with_coded_gaps(data, options, candidates, na, file.keep_codes)
        notes, gaps = source.notes + coded, count_gaps(data, target, candidates)
        if (untargeted := gaps.pop(target, 0) + n_spelt) == n_rows:
            raise ValueError(f"The target {target!r} is blank in every row. Choose another.")
        if untargeted:
            notes.append(f"Dropped {counted(untargeted, 'row')} with no {target}.")
        if not isinstance(data, pa.Table):
            notes.append(
                f"Any missing values follow the rule {options.missing}; --missing changes that."
            )
        elif untargeted:
            data = data.filter(~pc.field(target).is_null(nan_is_null=True))
        for name in options.target_parts if isinstance(data, pa.Table) else ():
            if n_blank := count_gaps(data, name, []).get(name, 0):
                notes.append(f"Dropped {counted(n_blank, 'row')} with no {name}.")
                data = data.filter(~pc.field(name).is_null(nan_is_null=True))
                untargeted += n_blank
        event_class, positive_class = options.positive_class, None
        if event_class is not None and options.event:
            data = with_event_marked(data, options.event, event_class)
        elif event_class is not None:
            positive_class = value_named(event_class, data, target, "--positive-class")
        kinds = dict(zip(data.schema.names, as_table(data.schema.empty_table()).kinds, strict=True))
        # Text that the user insists on is a category, however many levels it has.
        categorical = [
            n
            for n in candidates
            if n in options.categorical or (n in insisted and kinds[n] != NUMBER)
        ]
        shared = {
            "include": list(options.include) or None,
            "exclude": [term for term in options.exclude if term not in source.names] or None,
            "categorical": categorical or None,
            "missing": "raise" if isinstance(data, pa.Table) and not gaps else options.missing,
            "weight_kind": options.weight_kind,
            "positive_class": positive_class,
            "power": options.power,
        }
        leaks = likely_leaks(data, candidates, target, categorical) if candidates else []
        kept = [n for n in data.schema.names if n not in apart - used - options.read_by_name]
        table = _columns(data, [*candidates, target])
        roles = Roles.of(data, options, identifiers[:1], dates, lambda: _frame(table), categorical)
        left_out = {
            name: why for name, why in left_out.items() if name not in roles.columns.values()
        }
        data = _columns(data, kept)
        data = with_order(data, target, options.order) if options.order else data
        if (order := roles.order) is not None:
            data, roles = data.take(order), roles.in_order()
        n_rows, notes = n_rows - untargeted, notes + roles.notes
        return cls(source, data, target, n_rows, shared, left_out, list(gaps), leaks, notes, roles)

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.data, pa.Table)

    def frame(self) -> Any:
        """All rows, in memory."""
        return _frame(self.data)

    def decisions(self, selector: Any) -> list[str]:
        """With those of the fitted selector."""
        task, left_out = selector.task_, selector.left_out_
        option = next(
            (role for role in ("event", "trials") if role in self.roles.columns), "family"
        )
        kind = KINDS["trials" if option == "trials" else task]
        notes = [f"Took {self.target} as {kind}; --{option} changes that."]
        notes += [as_options(COUNTS_NOTE.format(self.target))] * self._are_unnamed_counts(selector)
        by_reason: dict[str, list[str]] = {}
        for name, reason in (self.left_out | left_out).items():
            by_reason.setdefault(reason, []).append(name)
        notes += [
            f"Left out {in_words(names, 12)} ({why}); --consider changes that."
            for why, names in by_reason.items()
        ]
        if gappy := [name for name in self.gappy if name not in left_out]:
            rule = (
                "Kept missing values (as a level, as the median with a flag, or as the average "
                "where there are under 10) in"
            )
            if is_trees(selector.predictor()):
                rule = "Let each split send missing values to either side, in"
            if self.shared["missing"] == "drop":
                rule = "Dropped the rows with missing values in"
            notes.append(f"{rule} {in_words(gappy, 8)}; --missing changes that.")
        leaks = [name for name in self.leaks if name not in left_out]
        notes += [
            f"{name} alone almost determines {self.target}, a likely leak; --exclude removes it."
            for name in leaks
        ]
        return notes + self.notes

    def _are_unnamed_counts(self, selector: Any) -> bool:
        """A streamed table is not read again for this."""
        is_unnamed = selector.task_ == "regression" and selector.shared_options().family == "auto"
        if not is_unnamed or self.is_lazy or "trials" in self.roles.columns:
            return False
        y = as_column(self.data[self.target], self.target)
        return y.kinds[0] == NUMBER and target_of(y, "auto").is_counts


def _frame(data: Any) -> Any:
    table = in_memory(data)
    if table.num_rows * table.num_columns > SMALL_CELLS:
        return table
    frame, columns = table.to_pandas(ignore_metadata=True), as_table(table)
    # Arrow would order a dictionary's levels by the rows that came first.
    for column in np.flatnonzero(columns.kinds == CATEGORY).tolist():
        series = columns.series(column)
        frame.isetitem(column, series.cat.as_unordered() if columns.is_enum(column) else series)
    return frame


def _columns(data: Any, names: list[str]) -> Any:
    if isinstance(data, pa.Table):
        return data.select(names)
    return data.replace_schema(pa.schema([data.schema.field(name) for name in names]))
