"""What a selector declares of itself. The command, the report and the contract tests read it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Abilities:
    """Of a selector with its present parameters."""

    lazy: bool = False
    """It reads a pyarrow dataset or a Dask collection without loading it."""
    sparse: bool = False
    gaps: bool = False
    """It takes missing values in X."""
    families: bool = False
    """It takes `family`, and its `model_` is the likelihood fit of the chosen terms."""
    outcomes: bool = True
    """It takes survival times, and successes out of trials."""
    curves: bool = False
    """Its picks may act only through curves or pairs, which a linear test cannot see."""
    races: bool = False
    """What predicts from its picks is known only once it is fitted."""
    path: str | None = None
    """The attribute that lists what the search did."""


@dataclass(frozen=True)
class Plot:
    """A picture of a fitted selector, for the report."""

    display: str
    """The name of the public class whose `from_estimator` draws it."""
    title: str
    caption: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further keywords of `from_estimator`."""
    leads: bool = False
    """Whether it comes before the assessment's own."""


class Caveat(str):
    """A paragraph on why a selector's own figures flatter it."""


def same_names(*names: str) -> dict[str, str]:
    """Options of the command that are called as their parameters are."""
    return {name: name for name in names}
