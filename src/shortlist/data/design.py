"""From the user's rows and options to a design: terms, their encoding, and the target."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, Protocol

import numpy as np

from shortlist._types import Array, ColumnSpec, LeftOutWarning, Subset
from shortlist.data.checks import check_choice, listed, warn
from shortlist.data.encoding import Encoder, Encoding, Levels
from shortlist.data.outcomes import SURVIVAL, Outcomes
from shortlist.data.roles import check_level_count, check_not_numbers, is_identifier
from shortlist.data.rows import RowSource, Sample, Summary, added, is_missing, reduce_blocks
from shortlist.data.survey import Survey
from shortlist.data.table import NUMBER, OTHER, TEXT, Table, as_table, needs_memory_error
from shortlist.data.target import Target, decide_target, is_plainly_quantity
from shortlist.data.terms import Ragged, Space, Terms, build_terms, candidate_columns, find_columns
from shortlist.data.weights import WEIGHT_KINDS, at_effective_size, repeated

MISSING_RULES = ("raise", "drop", "indicator")
TASKS = ("auto", "classification", "regression", SURVIVAL)
MAX_CELLS_IN_MEMORY = 1_000_000_000
NO_COLUMNS = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class Options:
    """The options that all selectors share."""

    include: ColumnSpec = None
    exclude: ColumnSpec = None
    feature_groups: Mapping[str, ColumnSpec] | None = None
    categorical: ColumnSpec = None
    missing: str = "raise"
    task: str = "auto"
    positive_class: Any = None
    weight_kind: str = "sampling"
    family: str = "auto"
    power: float | None = None


class Derivation(Protocol):
    """How a formula's own table and target come from the user's."""

    @property
    def target_reads(self) -> list[str]:
        """The columns that the left side, the strata and the offsets read."""

    @property
    def reads(self) -> list[str]:
        """The columns that a prediction needs."""

    @property
    def was_given_offset(self) -> bool:
        """Beside any that the formula has."""

    def offset(self, table: Table) -> Array | None: ...

    def strata(self, table: Table) -> Table | None: ...

    def table(self, table: Table) -> Table: ...

    def target(self, table: Table, y: Table) -> Table: ...


@dataclass(frozen=True)
class Block:
    """Encoded rows. X may be the user's own array, of any numeric type."""

    X: Array
    y: Array
    weights: Array | None
    offset: Array | None
    parts: Array | None = None
    """Of a target that has several, rows by parts."""

    @property
    def response(self) -> Array:
        """The target as its family takes it."""
        return self.y if self.parts is None else self.parts

    def take(self, rows: Array | slice) -> "Block":
        return Block(*(None if v is None else v[rows] for v in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Design:
    """A selection problem as numbers. Models read its rows by `reduce` or `dense`."""

    source: RowSource
    terms: Terms
    encoding: Encoder
    target: Target
    categorical: list[int]
    left_out: dict[str, str]
    derivation: Derivation | None = None
    """With a formula, `source` holds its factors, and this makes them from the user's columns."""

    @property
    def width(self) -> int:
        return len(self.encoding.layout.values)

    @property
    def precision(self) -> Array:
        """The relative rounding error of each encoded column, and then of the target."""
        head = self.source.head
        return np.append(self.encoding.precision(head.table), head.y.precision(np.arange(1)))

    @property
    def column_encoding(self) -> Encoding:
        """Of the columns of `source` one by one, before a formula multiplies them."""
        return self.encoding.of_columns

    @property
    def weight_kind(self) -> str | None:
        head = self.source.head
        return None if head.weights is None else head.weight_kind

    @property
    def size(self) -> float:
        """How many rows the sample is worth, where it is in memory."""
        weights = self.sample.weights
        if weights is None or self.weight_kind == "precisions":
            return self.sample.n_rows
        return float(weights.sum())

    def block_of(self, sample: Sample) -> Block:
        return _encode(sample, self.encoding, self.target)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.source, Sample)

    @property
    def sample(self) -> Sample:
        """All the rows, for a method that needs them at once."""
        if not isinstance(self.source, Sample):
            raise needs_memory_error("This method")
        return self.source

    def reduce(
        self, summarise: Callable[[Block], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass over encoded blocks."""
        encoding, target = self.encoding, self.target
        return reduce_blocks(
            self.source, lambda rows: summarise(_encode(rows, encoding, target)), merge, self.width
        )

    def dense(self) -> Block:
        """All rows encoded at once. Call `require_finite` on them or on a sum of them."""
        cells = self.sample.n_rows * self.width
        if cells > max(MAX_CELLS_IN_MEMORY, self.sample.n_rows * self.sample.table.n_columns):
            raise ValueError(
                f"The encoded table would have {cells:,} cells; the limit is "
                f"{MAX_CELLS_IN_MEMORY:,}. Pool rare levels or exclude the columns with many."
            )
        return _encode(self.sample, self.encoding, self.target)

    def encoded(self) -> "Design":
        """The same design with its rows encoded now, for models that read them many times."""
        if not self.categorical:
            return self
        block = self.dense()
        self.require_finite(block.X.sum(axis=0), block.y)
        return self.with_values(block.X)

    def with_values(self, X: Array) -> "Design":
        """With these in place of its encoded columns."""
        source = replace(self.sample, table=as_table(X).with_precision(self.precision[:-1]))
        return replace(
            self, source=source, encoding=Encoding(self.encoding.layout, {}), categorical=[]
        )

    def restricted(self, terms: Subset) -> "Design":
        """For reading only these terms' encoded columns."""
        return replace(self, encoding=self.encoding.restricted(terms))

    def only(self, terms: Array) -> "Design":
        """With no candidates but these, numbered anew. They must not need others."""
        own, places = self.terms, {term: place for place, term in enumerate(terms.tolist())}
        forced = tuple(places[term] for term in own.space.forced if term in places)
        kept = Terms(own.named(places), own.sources.select(terms), Space(len(terms), forced))
        return replace(self.restricted(tuple(places)), terms=kept)

    def dense_part(self, terms: Subset, rows: Array | slice = slice(None)) -> "Design":
        """`restricted`, on some rows, and dense even if the table is sparse."""
        sample = self.sample.view(rows)
        if not sample.table.is_sparse:
            return replace(self.restricted(terms), source=sample)
        sources = self.terms.sources.select(terms)
        dense = replace(sample, table=as_table(sample.table.take(sources.values).toarray()))
        return replace(self, source=dense, encoding=Encoding(Ragged.spans(sources.widths), {}))

    def require_finite(self, *results: Array) -> None:
        """Gaps are looked for only once a result shows them, so clean data is read once."""
        if not all(np.isfinite(result).all() for result in results):
            # A formula's own columns were checked when they were made.
            columns = NO_COLUMNS if self.derivation else self.terms.sources.values
            refuse_gaps(self.source, columns, self.target.name)


def build_design(source: RowSource, options: Options) -> Design:
    """Decide each column's role and the target's kind, reading the rows only where needed."""
    check_choice("missing", options.missing, MISSING_RULES)
    check_choice("weight_kind", options.weight_kind, WEIGHT_KINDS)
    if source.head.weights is not None:
        source = source.with_weights_as(options.weight_kind)
    table, y = source.head.table, source.head.y
    if table.is_sparse and (options.categorical is not None or options.missing != "raise"):
        raise ValueError("categorical= and missing= do not work on sparse X. Encode X yourself.")
    columns = candidate_columns(table, options.exclude, options.feature_groups)
    marked = find_columns(table, options.categorical, "categorical")
    is_factor = (table.kinds != NUMBER) & (table.kinds != OTHER)
    is_factor[marked] = True
    unusable = (table.kinds == OTHER) & ~is_factor
    left_out = dict.fromkeys(columns[unusable[columns]].tolist(), "a date or another odd type")
    columns = columns[~unusable[columns]]
    fills = options.missing == "indicator"
    numbers = columns[~is_factor[columns]] if fills else NO_COLUMNS
    with_target = not is_plainly_quantity(y, options.task)

    if options.missing != "raise":
        source = _having_rows(source.complete(NO_COLUMNS))
    survey = _survey(source, columns[is_factor[columns]], numbers, with_target)
    left_out |= dict.fromkeys(_identifiers(table, survey, marked), "an identifier")
    if left_out:
        columns = np.setdiff1d(columns, list(left_out))
    factors = columns[is_factor[columns]]
    if options.missing == "drop":
        surveyed, source = source, _having_rows(source.complete(columns))
        if source is not surveyed:
            survey = _survey(source, factors, numbers, with_target)

    terms = build_terms(table, columns, options.include, options.feature_groups)
    target = decide_target(y, survey.target, options.task, options.positive_class)
    if options.weight_kind == "sampling":
        source = at_effective_size(source)
    if target.kind == SURVIVAL:
        if not isinstance(source, Sample):
            raise needs_memory_error("A Cox model")
        # The copies of a row are tied, and ties change the likelihood.
        source = repeated(source) if options.weight_kind == "counts" else source
    fill_values = np.zeros(table.n_columns)
    fill_values[numbers] = survey.fills
    encoding = Encoding(
        terms.sources,
        {column: Levels.of(survey.levels[column], fills) for column in factors.tolist()},
        fill_values if fills else None,
        frozenset(numbers[survey.is_flagged].tolist()),
    )
    reasons = {table.names[column]: reason for column, reason in sorted(left_out.items())}
    if reasons:
        warn(
            "Left out "
            + "; ".join(f"{name!r}, {why}" for name, why in reasons.items())
            + ". Name it in exclude= to silence this, or in categorical= to use it as a category.",
            LeftOutWarning,
        )
    return Design(source, terms, encoding, target, factors.tolist(), reasons)


def refuse_gaps(source: RowSource, columns: Array, target_name: str) -> NoReturn:
    """Raise an error that names the columns with missing or infinite values."""
    columns = np.unique(columns)

    def count(sample: Sample) -> Array:
        return np.hstack([_faults(sample.table, columns), _faults(sample.y, np.arange(1))])

    infinite, missing = reduce_blocks(source, count, added, len(columns))
    names = np.array([*(source.head.table.names[c] for c in columns), target_name], dtype=object)
    if infinite.any():
        raise _infinity_error(names[infinite > 0])
    if missing.any():
        y = source.head.y
        parts = y.names_with_gaps if isinstance(y, Outcomes) else []
        gappy = [*names[:-1][missing[:-1] > 0], *(parts or [target_name]) * bool(missing[-1])]
        raise ValueError(
            f"There are missing values (NaN) in {listed(gappy)}. Use missing='drop' to leave out "
            "those rows" + ", or missing='indicator' to keep them" * bool(missing[:-1].any()) + "."
        )
    raise ValueError("Some values are too large to square. Divide their columns by a constant.")


def refuse_infinity(table: Table, columns: Array) -> NoReturn:
    """Raise an error that names the columns with infinite values."""
    raise _infinity_error([table.names[c] for c in columns[_faults(table, columns)[0] > 0]])


def _infinity_error(names: Iterable[str]) -> ValueError:
    return ValueError(
        f"There is infinity in {listed(names)}. Correct those cells, or set them to NaN and choose "
        "a rule with missing=."
    )


def all_constant_error() -> ValueError:
    return ValueError("Every candidate column is constant, so there is nothing to choose from.")


def _encode(sample: Sample, encoding: Encoder, target: Target) -> Block:
    X, parts = (
        encoding.encode(sample.table),
        sample.y.parts if isinstance(sample.y, Outcomes) else None,
    )
    return Block(X, target.encode(sample.y), sample.weights, sample.offset, parts)


def _survey(source: RowSource, factors: Array, numbers: Array, with_target: bool) -> Survey:
    survey = partial(Survey.of, factors=factors, numbers=numbers, with_target=with_target)
    if len(factors) or len(numbers) or with_target:
        return source.reduce(survey, Survey.merged)
    return Survey({}, None, *np.empty((4, 0)))


def _identifiers(table: Table, survey: Survey, marked: Array) -> list[int]:
    """Check the columns of levels, and return those that name rows instead of grouping them."""
    identifiers = []
    for column, counts in survey.levels.items():
        if column not in marked:
            if table.kinds[column] == TEXT:
                check_not_numbers(table.names[column], counts)
            if is_identifier(counts):
                identifiers.append(column)
                continue
        check_level_count(table.names[column], counts)
    return identifiers


def _having_rows(source: RowSource) -> RowSource:
    if isinstance(source, Sample) and source.n_rows < 2:
        raise ValueError(
            f"Only {source.n_rows} sample(s) are left once rows with missing values are dropped. "
            "Use missing='indicator', or exclude the emptiest columns."
        )
    return source


def _faults(table: Table, columns: Array) -> Array:
    infinite = np.zeros(len(columns), dtype=np.int64)
    numeric = table.kinds[columns] == NUMBER
    values = abs(table.numbers(columns[numeric]).astype(np.float64))
    infinite[numeric] = np.asarray((values == np.inf).sum(axis=0)).ravel()
    return np.array([infinite, is_missing(table, columns).sum(axis=0)])
