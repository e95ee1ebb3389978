"""A file that has been opened, whatever its format."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from shortlist.data.checks import listed, suggestion

THREADS_FROM_ROWS = 50_000


@dataclass(frozen=True)
class Source:
    """An Arrow table or, for Parquet, a dataset that is still on disk."""

    data: Any
    notes: list[str] = field(default_factory=list)
    cells: Callable[[], Any] | None = None
    """For a file of text, its cells as they came."""
    separator: str = ","
    unnamed: frozenset[str] = frozenset()
    layout_notes: Sequence[str] = ()
    """Those of `notes` that say where the table was found."""

    @property
    def names(self) -> list[str]:
        return list(self.data.schema.names)

    def find(self, name: str, option: str) -> str:
        try:
            return find_name(name, self.names, option, "a column")
        except ValueError as error:
            # The file may have been misread, so say how it was read.
            hints = list(self.layout_notes)
            if self.cells and name.isdigit() and "1" not in self.names:
                hints.append("If the file has no header, --no-header numbers its columns.")
            raise ValueError(" ".join([str(error), *hints])) from None


def find_name(name: str, known: list[str], option: str, kind: str) -> str:
    """An exact match, or else the only one in another letter case."""
    alike = [other for other in known if other.casefold() == name.strip().casefold()]
    if name in known or len(alike) == 1:
        return name if name in known else alike[0]
    cure = f"It could be {listed(alike)}." if alike else suggestion(name, known)
    raise ValueError(f"{option} {name!r} is not {kind} of the file. {cure}")


def in_memory(data: Any) -> Any:
    return data if isinstance(data, pa.Table) else data.to_table()


def scan_columns(scan: Callable[[Any], Any], table: Any, names: list[str]) -> dict[str, Any]:
    """A result for each column, on threads if the table is tall."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        each = pool.map if table.num_rows >= THREADS_FROM_ROWS else map
        return dict(zip(names, each(scan, table.select(names).columns), strict=True))


def read_column(data: Any, name: str) -> Any:
    return data[name] if isinstance(data, pa.Table) else data.to_table([name])[name]
