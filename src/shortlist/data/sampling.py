"""A random sample of rows that are not in memory, in one pass."""

from dataclasses import dataclass
from functools import partial

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.outcomes import Outcomes
from shortlist.data.rows import RowSource, Sample, as_sample


@dataclass(frozen=True)
class _Drawn:
    """Of the rows so far, those with the lowest tickets, in their order."""

    tickets: Array
    X: pd.DataFrame
    roles: pd.DataFrame
    n_rows: int


def drawn(source: RowSource, count: int, seed: int) -> tuple[Sample, int]:
    """At most so many rows, and how many there are in all."""
    found = source.reduce(partial(_of_partition, count, seed), partial(_merged, count))
    head, roles = source.head, dict(found.roles.items())
    sample = as_sample(found.X, roles.pop("y").rename(head.y.names[0]), **roles)
    sample.y.only_lists_levels = head.y.only_lists_levels
    return sample, found.n_rows


def _of_partition(count: int, seed: int, part: Sample) -> _Drawn:
    # Workers do not know a partition's place, so its own target seeds its tickets.
    own = int(pd.util.hash_pandas_object(part.y.series(0)).to_numpy().sum())
    tickets = np.random.default_rng([seed, own]).random(part.n_rows)
    kept = part.view(rows := _lowest(tickets, count))
    X, roles = kept.table.take(), {"y": kept.y.series(0), **kept.roles}
    if isinstance(kept.y, Outcomes):
        roles["trials"] = kept.y.parts[:, 1]
    frame = pd.DataFrame(X) if isinstance(X, np.ndarray) else nw.from_native(X).to_pandas()
    return _Drawn(tickets[rows], frame, pd.DataFrame(roles), part.n_rows)


def _merged(count: int, left: _Drawn, right: _Drawn) -> _Drawn:
    rows = _lowest(tickets := np.append(left.tickets, right.tickets), count)
    X, roles = (
        pd.concat(both).iloc[rows].reset_index(drop=True)
        for both in [(left.X, right.X), (left.roles, right.roles)]
    )
    return _Drawn(tickets[rows], X, roles, left.n_rows + right.n_rows)


def _lowest(tickets: Array, count: int) -> Array:
    return np.sort(tickets.argpartition(min(count, len(tickets) - 1))[:count])
