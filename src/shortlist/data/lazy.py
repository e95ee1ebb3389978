"""A row source over a pyarrow dataset, a Dask DataFrame or a Dask array."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, Self

from shortlist._types import Array, OnStatus, silent
from shortlist.data.partitions import Partitions, Piece, partitions_of
from shortlist.data.rows import Sample, Summary, as_sample

HEAD_ROWS = 1000


@dataclass(frozen=True)
class LazyRows:
    partitions: Partitions
    head: Sample
    required: Array | None = None
    """Rows with no target, or a gap in one of these columns, are skipped."""
    on_status: OnStatus = silent
    weight_scale: float = 1.0
    _passes: Any = field(default_factory=lambda: count(1))

    @classmethod
    def of(cls, X: Any, roles: dict[str, Any], on_status: OnStatus) -> Self:
        partitions = partitions_of(X, {role: v for role, v in roles.items() if v is not None})
        for table, given in partitions.pieces():
            if (first := as_sample(table, **given)).n_rows:
                return cls(
                    partitions, first.view(slice(0, HEAD_ROWS)).compact(), on_status=on_status
                )
        raise _no_rows_error()

    def reduce(
        self, summarise: Callable[[Sample], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        title = f"pass {next(self._passes)} over the rows"
        self.on_status(title)
        result = self.partitions.reduce(
            partial(_summarise, summarise, self.required, self._weighing),
            partial(_merge, merge),
            lambda status: self.on_status(f"{title}, {status}"),
        )
        if result is None:
            raise _no_rows_error()
        return result

    def complete(self, columns: Array) -> Self:
        return replace(self, required=columns)

    def with_weights_as(self, kind: str | None, scale: float = 1.0) -> Self:
        head = self.head.with_weights_as(kind, scale)
        return replace(self, head=head, weight_scale=self.weight_scale * scale)

    @property
    def _weighing(self) -> tuple[str | None, float]:
        return None if self.head.weights is None else self.head.weight_kind, self.weight_scale


def _summarise(
    summarise: Callable[[Sample], Summary],
    required: Array | None,
    weighing: tuple[str | None, float],
    piece: Piece,
) -> Summary | None:
    sample = as_sample(piece[0], **piece[1]).converted().weighted().with_weights_as(*weighing)
    if required is not None:
        sample = sample.complete(required)
    return summarise(sample) if sample.n_rows else None


def _merge(merge: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """None stands for a partition with no rows."""
    return right if left is None else left if right is None else merge(left, right)


def _no_rows_error() -> ValueError:
    return ValueError(
        "X has no usable rows (0 samples). Check its source, the weights and missing=."
    )
