"""What a wrapper or an assessment may ask of a learner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from shortlist._types import Array, Fold, OnStatus, Subset, silent
from shortlist.data.rows import RowSource, Sample
from shortlist.data.terms import Terms
from shortlist.families import Family
from shortlist.learners.scoring import Scoring

Result = TypeVar("Result")


@dataclass(frozen=True)
class Request:
    """What will be asked of some fits."""

    folds: Sequence[Fold]
    scoring: Scoring
    importance_getter: Any = None
    """None where only scores are wanted."""
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    n_jobs: int | None = None
    on_status: OnStatus = silent
    inner_folds: Callable[[Sample], list[Fold]] | None = None
    """Folds within some training rows, for early stopping and held-out importances."""


class Fits(Protocol):
    """A learner's fits of any subset on any fold. Answers never depend on the order of the calls.

    A `fold` of None is every fold for scores, and all rows for importances.
    """

    @property
    def terms(self) -> Terms:
        """With any that the learner cannot use barred."""

    @property
    def engine(self) -> str:
        """What has answered so far."""

    def scores(self, subsets: Sequence[Subset | Array], fold: int | None = None) -> Array:
        """Held-out scores, subsets by folds."""

    def importances(self, subset: Array, n_leaving: int, fold: int | None = None) -> Array:
        """One for each term. They need only be exact about which `n_leaving` are least."""

    def estimator(self, subset: Array) -> Any:
        """Fitted on all rows. It takes the subset's columns in the order of X."""

    def each_fold(self, work: Callable[["Fits", int], Result]) -> Iterator[Result]:
        """In order, and in parallel where that pays."""


class Learner(Protocol):
    """A way of predicting, with the rows as it reads them."""

    @property
    def source(self) -> RowSource: ...

    @property
    def terms(self) -> Terms: ...

    @property
    def classes(self) -> list[Any] | None:
        """Sorted, as scorers need them."""

    @property
    def family(self) -> Family | None:
        """Of a built-in model that is neither linear nor logistic."""

    @property
    def left_out(self) -> dict[str, str]: ...

    @property
    def name(self) -> str:
        """For a sentence."""

    def bind(self, request: Request) -> Fits: ...
