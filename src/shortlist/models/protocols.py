"""What a search may ask of a model."""

from dataclasses import dataclass
from typing import Literal, Protocol

from shortlist._types import Array, Subset
from shortlist.data.terms import Ragged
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


@dataclass(frozen=True)
class Estimates:
    """One fitted model. Row 0 of `params` is the intercept; aliased columns hold NaN."""

    family: str
    params: Array
    """Encoded columns by equations: one equation, or one for each class but the first."""
    covariance: Array
    """Of `params`, flattened."""
    df: int
    n_rows: int
    deviance: float
    null_deviance: float
    llf: float
    llnull: float
    scale: float = 1.0
    separating: Subset = ()
    """Rows of `params` that grow without bound."""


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

    def refine(self, trials: Trials, positions: Array) -> None:
        """Put the exact deviance of these trials in place of their bounds."""


class Likelihood(Model, Protocol):
    """A model whose deviance never rises when a term is added."""

    n_rows: int
    null_deviance: float
    n_intercepts: int
    floor: float
    """The deviance of an exact fit."""
    data: Compressed
    layout: Ragged

    def deviance_at(self, log_likelihood: Array) -> Array:
        """The inverse of `log_likelihood`."""

    def log_likelihood(self, deviance: float) -> float: ...

    def log_p(self, smaller: tuple[float, int], larger: tuple[float, int]) -> float:
        """The test between two nested fits, each given as (deviance, df)."""

    def estimates(self, subset: Subset) -> Estimates: ...


def after(subset: Subset, action: Action, term: int) -> Subset:
    return (*subset, term) if action == "add" else tuple(t for t in subset if t != term)
