"""The command's ways to say what an event is, and in which order classes come."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from shortlist.data.checks import listed
from shortlist.data.encoding import level_label
from shortlist.files.source import find_name, in_memory, read_column


def value_named(text: str, data: Any, column: str, option: str) -> Any:
    """The column's value that is written like this."""
    values = pc.unique(read_column(data, column)).drop_null().to_pylist()
    labels = {level_label(value): value for value in values}
    return labels[find_name(text, list(labels), option, "a class")]


def with_event_marked(data: Any, event: str, label: str) -> Any:
    """With 1 where the column has this value, and 0 where it has another."""
    value, column = value_named(label, data, event, "--positive-class"), data[event].to_pandas()
    return _with_column(data, event, pa.array((column == value).to_numpy(np.float64)))


def with_order(data: Any, target: str, order: tuple[str, ...]) -> Any:
    """With the target as an ordered category."""
    data = in_memory(data)
    column = data[target].to_pandas().astype(object)
    typed = order if len(order) > 1 else order[0].split(",")
    levels = list(
        dict.fromkeys(value_named(text.strip(), data, target, "--order") for text in typed)
    )
    if absent := set(column.dropna()) - set(levels):
        raise ValueError(f"--order lacks {listed(sorted(absent))}. List every class of {target!r}.")
    return _with_column(data, target, pa.array(pd.Categorical(column, levels, ordered=True)))


def _with_column(data: Any, name: str, values: Any) -> Any:
    return data.set_column(data.schema.get_field_index(name), name, values)
