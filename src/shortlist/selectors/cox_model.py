"""The fitted model of survival times."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shortlist.data.checks import listed
from shortlist.data.rows import column_of
from shortlist.data.table import as_table
from shortlist.display.summary import Grid, PValue, in_words
from shortlist.selectors.fitted_model import FittedModel

if TYPE_CHECKING:
    from shortlist.models.survival import SurvivalFigures

DOUBTED_BELOW = 0.01


@dataclass(frozen=True, repr=False, kw_only=True)
class CoxModel(FittedModel):
    """`predict` gives the logarithm of the hazard's ratio to that of the average training row."""

    figures: "SurvivalFigures"

    @property
    def n_events(self) -> float:
        return self._family.n_events(self.estimates.totals)

    @property
    def hazard_ratios(self) -> pd.Series:
        return np.exp(self.params)

    @property
    def concordance(self) -> float:
        """Harrell's, on the training rows and within strata."""
        return self.figures.concordance

    @property
    def proportional_hazards(self) -> pd.DataFrame:
        """For each term and for all, a test that its effect stays the same, as R's `cox.zph`."""
        index = [*self.term_names, "(all)"]
        return pd.DataFrame(self.figures.tests, index, ["statistic", "df", "p_value"], copy=True)

    def predict_survival(
        self, X: Any, times: Any, strata: Any = None, offset: Any = None
    ) -> pd.DataFrame:
        """The chance that each row has no event by each time: rows by times.

        Give `strata` if you gave them to `fit`. Past the last event, the curve stays level.
        """
        times = np.atleast_1d(np.asarray(times, dtype=np.float64))
        if times.ndim > 1 or not (times >= 0).all():
            raise ValueError("times must be a list of numbers from 0 up, in the target's units.")
        risks, baselines = self.predict(X, offset), self.figures.baselines
        codes, labels = pd.factorize(self._strata(X, strata))
        if unseen := [label for label in labels if label not in baselines]:
            raise ValueError(f"Training had no stratum {listed(unseen)}. Leave out those rows.")
        logs = [baselines[label].at(times) for label in labels]
        # Without strata every row has the code -1, as a row with a gap in them has otherwise.
        last = baselines[None].at(times) if None in baselines else np.full(len(times), np.nan)
        chances = np.exp(-np.exp(np.minimum(np.array([*logs, last])[codes] + risks[:, None], 100)))
        return pd.DataFrame(chances, X.index if isinstance(X, pd.DataFrame) else None, times)

    def checks(self) -> list[str | Grid]:
        table = self.proportional_hazards.dropna()
        rows = [
            (name, statistic, int(df), PValue(p)) for name, statistic, df, p in table.itertuples()
        ]
        doubted = [name for name, *_, p in rows[:-1] if p < DOUBTED_BELOW]
        advice = (
            f"For {in_words(doubted)} the effect changes over time, so the hazard ratio is an "
            "average. Taking a category as strata avoids that."
        )
        grid = Grid("Tests of proportional hazards", ["term", "chi²", "df", "p-value"], rows)
        return [grid, advice * bool(doubted)]

    def _own_figures(self) -> dict[str, float]:
        return {"events": self.n_events, "concordance": self.concordance}

    def _strata(self, X: Any, strata: Any) -> pd.Series:
        table = as_table(X)
        own = self.derivation.strata(self.aligned(X)) if self.derivation else None
        if (strata is None) != (own is not None or None in self.figures.baselines):
            need = "Give each row's as strata=" if strata is None else "Leave strata= out"
            raise ValueError(f"The strata must be given as they were to fit. {need}.")
        if own is None and strata is None:
            return pd.Series(np.full(table.n_rows, np.nan))
        return (own or column_of(table, strata, "strata")).series(0).astype(object)
