"""What a search may ask of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

from shortlist._types import Array, Subset
from shortlist.data.terms import Ragged
from shortlist.families import Family, Totals
from shortlist.solvers.compression import Compressed

Action = Literal["add", "drop"]


@dataclass(frozen=True)
class Trials:
    """The fit after adding, or after dropping, each of some terms.

    Where `is_bound` is true the deviance is only a lower bound, until the model refines it.
    """

    action: Action
    terms: Array
    deviance: Array
    df: Array
    is_bound: Array | None = None

    def with_exact(self, positions: Array, deviances: Sequence[float]) -> Self:
        assert self.is_bound is not None
        deviance, is_bound = self.deviance.copy(), self.is_bound.copy()
        deviance[positions], is_bound[positions] = deviances, False
        return replace(self, deviance=deviance, is_bound=is_bound)


@dataclass(frozen=True)
class Estimates:
    """One fitted model. `params` are in the family's order; aliased columns hold NaN."""

    family: Family
    params: Array
    """Encoded columns by equations: one equation, or one for each class but the first."""
    covariance: Array
    """Of `params`, flattened."""
    df: int
    totals: Totals
    deviance: float
    null_deviance: float
    scale: float = 1.0
    separating: Subset = ()
    """Rows of `params` that the likelihood would let grow without bound.

    If there are any, `params` and `covariance` are Firth's.
    """
    least_deviance: float = 0.0
    """What the likelihood takes an exact fit's deviance for."""
    errors: str = "classical"
    """Or "robust" or "clustered", where `covariance` is a sandwich; or "none", for a lasso."""
    n_units: int = 0
    """The rows or groups that the sandwich adds up."""


class Model(Protocol):
    """It stands at one subset and answers questions about that subset's neighbours."""

    subset: Subset

    @property
    def deviance(self) -> float:
        """Lower is better."""

    @property
    def df(self) -> int:
        """Coefficients that the rows determine, intercepts aside."""

    @property
    def max_df(self) -> int:
        """The most that still leaves something to test against."""

    @property
    def is_exact(self) -> bool:
        """Whether nothing is left to explain."""

    def move_to(self, subset: Subset) -> None: ...

    def trials(self, action: Action, terms: Array) -> Trials: ...

    def refined(self, trials: Trials, positions: Array) -> Trials:
        """With the exact deviance of these trials in place of their bounds."""


class Likelihood(Model, Protocol):
    """A model whose deviance never rises when a term is added."""

    family: Family
    totals: Totals
    n_rows: float
    """As many as the rows are worth."""
    n_unconverged: int
    """Fits whose gradient never vanished, so that their deviance may be too high."""
    null_deviance: float
    floor: float
    """The deviance of an exact fit."""
    data: Compressed
    layout: Ragged

    def log_p(self, smaller: tuple[float, int], larger: tuple[float, int]) -> float:
        """The test between two nested fits, each given as (deviance, df)."""

    @property
    def dispersion(self) -> float:
        """What differences in deviance are measured in."""

    def params_of(self, subset: Subset) -> Array:
        """The maximum's coefficients, as in `Estimates` but never NaN. It does not move."""

    def estimates(self, subset: Subset) -> Estimates: ...


def after(subset: Subset, action: Action, term: int) -> Subset:
    return (*subset, term) if action == "add" else tuple(t for t in subset if t != term)
