"""Some columns of a pyarrow dataset, still unread."""

from dataclasses import dataclass, replace
from typing import Any, Self


def only_columns(dataset: Any, names: list[str]) -> Any:
    """A dataset where Arrow allows it: its filter can read only the columns of its schema."""
    import pyarrow as pa

    schema = pa.schema([dataset.schema.field(name) for name in names], dataset.schema.metadata)
    if isinstance(dataset, FilteredColumns):
        return replace(dataset, schema=schema)
    narrowed = dataset.replace_schema(schema)
    try:
        narrowed.scanner()
    except pa.ArrowInvalid:
        return FilteredColumns(dataset, schema)
    return narrowed


@dataclass(frozen=True)
class FilteredColumns:
    """Columns of a dataset that is filtered on others, with a dataset's methods for reading."""

    dataset: Any
    schema: Any

    def scanner(self, columns: Any = None, **options: Any) -> Any:
        return self.dataset.scanner(self.schema.names if columns is None else columns, **options)

    def filter(self, expression: Any) -> Self:
        return replace(self, dataset=self.dataset.filter(expression))

    def to_table(self, columns: Any = None, **options: Any) -> Any:
        return self.scanner(columns, **options).to_table()

    def to_batches(self, columns: Any = None, **options: Any) -> Any:
        return self.scanner(columns, **options).to_batches()

    def head(self, num_rows: int, columns: Any = None, **options: Any) -> Any:
        return self.scanner(columns, **options).head(num_rows)

    def take(self, indices: Any, columns: Any = None, **options: Any) -> Any:
        return self.scanner(columns, **options).take(indices)

    def count_rows(self, **options: Any) -> int:
        return int(self.dataset.count_rows(**options))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.scanner().to_reader().__arrow_c_stream__(requested_schema)
