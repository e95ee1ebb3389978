"""Times to an event, some of them censored: Cox's proportional hazards, with Efron's ties."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import gammaln

from shortlist._types import Array
from shortlist.data.design import Block
from shortlist.data.outcomes import SURVIVAL
from shortlist.data.target import Target
from shortlist.families.base import Family, Totals
from shortlist.measures.risk_sets import RiskSets

if TYPE_CHECKING:
    from shortlist.families._partial_likelihood import PartialLikelihood


class Cox(Family):
    """The hazard is a stratum's own curve times exp(eta). The intercept plays no part.

    The parts of y are time, event, entry and stratum. Each term of the loss is that of a choice
    among those at risk, so the bounds for chances hold.
    """

    name, title, ratio_name = "cox", "Cox", "hazard ratio"
    task = kind = SURVIVAL
    default_scoring = "concordance"
    is_named_for_someone = True
    takes_offset = has_bounds = is_coupled = True
    is_row_separable = False
    n_intercepts = 0
    risk_sets: RiskSets

    @classmethod
    def is_default_for(cls, target: Target) -> bool:
        return target.kind == SURVIVAL

    def started(self, totals: Totals) -> Self:
        if not self.n_events(totals):
            raise ValueError(
                f"There are no events: {self.target.other_name!r} is 0 or false in every row. It "
                "must be 1 where the event happened; check its coding, and any filter."
            )
        return self

    def arranged(self, block: Block) -> tuple[Self, Array]:
        risk_sets = RiskSets.of(block.response)
        return self.but(risk_sets=risk_sets), risk_sets.order

    def comparable(self, block: Block) -> Array | None:
        _, firsts, strata = np.unique(block.response[:, 3], True, True)
        if len(firsts) == 1:
            return None
        # Measured from a value of its own, a column that is constant in a stratum is exactly 0.
        X = block.X - block.X[firsts].astype(np.float64)[strata]
        return X - pd.DataFrame(X, copy=False).groupby(strata).mean().to_numpy()[strata]

    def shown_leading(self) -> tuple[list[str], Array]:
        return [], np.empty((0, 1))

    def expand(self, y: Array, eta: Array, weights: Array, floor: float) -> "PartialLikelihood":
        # Imported here so that other families never load Numba.
        from shortlist.families._partial_likelihood import PartialLikelihood

        return PartialLikelihood.of(self.risk_sets, eta[0], weights, floor)

    def weighted_derivatives(self, block: Block, eta: Array) -> tuple[Array, Array]:
        """Minus the martingale residuals, and the expected events."""
        (family, order), both = self.arranged(block), np.zeros((2, len(block.y)))
        weights = np.ones(len(order)) if block.weights is None else block.weights[order]
        expansion = family.expand(block.response[order], eta[:, order], weights, 0.0)
        both[:, order] = expansion.slopes, expansion.curvatures
        return both[:1], both[None, 1:]

    def row_losses(self, block: Block, eta: Array) -> Array:
        """The loss is no sum over rows. These add up to it, and move as each row's influence."""
        family = self if hasattr(self, "risk_sets") else self.arranged(block)[0]
        order, losses = family.risk_sets.order, np.zeros(len(block.y))
        if not len(order):
            return losses
        weights = np.ones(len(order)) if block.weights is None else block.weights[order]
        own = family.expand(block.response[order], eta[:, order], weights, 0.0)
        losses[order] = own.curvatures - own.events * np.log(own.curvatures + 1e-300)
        return losses + (own.loss() - losses.sum()) / len(losses)

    def reaches(self, reach: Array) -> Array:
        """A row's chance moves with its distance from the mean of those at risk."""
        return 2 * reach

    def sums(self, block: Block) -> Array:
        """The log-likelihood where each moment's events outweigh all others; and the events."""
        risk_sets = RiskSets.of(block.response)
        weights = block.response[:, 1] * (1 if block.weights is None else block.weights)
        tied, events = (
            risk_sets.n_tied,
            np.add.reduceat(weights[risk_sets.order], risk_sets.starts[:-1]),
        )
        return np.array(
            [-events @ (np.log(events / tied) + gammaln(tied + 1) / tied), events.sum()]
        )

    def null_fit(self, totals: Totals) -> tuple[Array, float | None]:
        return np.zeros(1), None

    def n_events(self, totals: Totals) -> float:
        return totals.sums.item(1)

    sample_size = n_events

    def least_loss(self, totals: Totals) -> float:
        return -totals.sums.item(0)

    def predictions(self, eta: Array) -> Array:
        return eta[0]

    def describe(self, scale: float) -> str:
        return f"Cox model of {self.target.name}, with {self.target.other_name} as the event."

    def in_statsmodels(
        self, y: Any, X: Any, weights: Array | None, offset: Array | None, scale: float,
        **errors: Any,
    ) -> Any:  # fmt: skip
        from statsmodels.duration.hazard_regression import PHReg

        if weights is not None:
            raise ValueError("statsmodels' PHReg takes no sample_weight. Leave it out.")
        if X.shape[1] == 1:
            raise ValueError("No term was chosen, and statsmodels' PHReg needs one. Use include=.")
        time, event, entry, strata = y.T
        # PHReg counts a row as at risk at its entry, and refuses an entry below 0.
        entry = np.maximum(np.nextafter(entry, np.inf), 0)
        model = PHReg(time, X.iloc[:, 1:], event, entry, strata, offset, "efron")
        return model.fit(**errors.get("cov_kwds", {}))
