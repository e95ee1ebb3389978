"""Decide which values are gaps although they are not blank, and count the gaps."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shortlist.cli.naming import ColumnOptions
from shortlist.data.checks import listed
from shortlist.display.summary import in_words
from shortlist.files.codes import blanked, codes_note, find_codes, named_gaps, spelt, target_gaps
from shortlist.files.source import in_memory, read_column, scan_columns


def with_coded_gaps(
    data: Any, options: ColumnOptions, candidates: list[str], na: Collection[str], keep_codes: bool
) -> tuple[Any, list[str], int]:
    """The data, the decisions, and how many rows were dropped because their target spelt a gap."""
    target, notes, was_lazy = options.wanted_target(), [], not isinstance(data, pa.Table)
    data = _without(data, named_gaps(data, na))
    if not keep_codes:
        quantities = [name for name in candidates if name not in options.categorical]
        codes = find_codes(data, [target, *quantities])
        _check_codes(codes, target, options.missing)
        data, notes = _without(data, codes), codes_note(codes)
    if was_lazy and isinstance(data, pa.Table):
        notes.append("Loaded all rows, in order to read codes as missing.")
    if keep_codes or not (labels := target_gaps(data, target)):
        return data, notes, 0
    if shown := [label for label in labels if label.strip()]:
        notes.append(f"Read {listed(shown)} as missing in {target}; --keep-codes changes that.")
    n_dropped = pc.sum(pc.is_in(read_column(data, target), pa.array(labels))).as_py()
    return data.filter(~pc.field(target).isin(labels)), notes, n_dropped


def count_gaps(data: Any, target: str, candidates: list[str]) -> dict[str, int]:
    """Missing cells by column; of a dataset, only the target's, which saves a pass."""
    if not isinstance(data, pa.Table):
        return {target: data.count_rows(pc.field(target).is_null(nan_is_null=True))}
    counts = scan_columns(_count_gaps, data, [*candidates, target])
    return {name: count for name, count in counts.items() if count}


def _count_gaps(column: Any) -> int:
    return pc.sum(column.is_null(nan_is_null=True)).as_py()


def _check_codes(codes: dict[str, list[float]], target: str, missing: str) -> None:
    """Dropping rows of the target on a guess would change the question, so the user decides."""
    if own := [spelt(code) for code in codes.get(target, [])]:
        flags = " ".join(f"--na {code}" for code in own)
        raise ValueError(
            f"The target {target!r} has {in_words(own)} far outside its other values, like a code "
            f"for a gap. Drop those rows with {flags}, or fit them with --keep-codes."
        )
    if codes and missing == "raise":
        raise ValueError(f"There are gaps, which --missing raise forbids. {codes_note(codes)[0]}")


def _without(data: Any, values: dict[str, list[Any]]) -> Any:
    """A dataset's values cannot be replaced on disk, so it is loaded if any must be."""
    for name, own in values.items():
        data = in_memory(data)
        data = data.set_column(data.schema.get_field_index(name), name, blanked(data[name], own))
    return data
