"""The result of `compare`."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from shortlist.display.summary import Grid, Summary, in_words
from shortlist.report.findings import SCORE_NAMES

FEATURES_SHOWN = 40


@dataclass(frozen=True)
class Contender:
    """One selector's row. `seconds`, `size` and `features` are of its fit on all rows."""

    name: str
    score: float
    score_std: float
    size: int
    stability: float
    seconds: float
    features: list[str]
    scored_by: str


@dataclass(frozen=True, repr=False)
class Comparison:
    """Selectors side by side. Print it, or show it in a notebook."""

    scoring: str
    rows: list[Contender]
    selectors: dict[str, Any]
    """Each one fitted on all rows."""

    @property
    def votes(self) -> dict[str, int]:
        """For each feature that any chose, how many did, most first."""
        return dict(Counter(name for row in self.rows for name in row.features).most_common())

    @property
    def agreed(self) -> list[str]:
        """The features that all chose."""
        return [name for name, count in self.votes.items() if count == len(self.rows)]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows).set_index("name")

    def to_dict(self) -> dict[str, Any]:
        return {
            "scoring": self.scoring,
            "rows": [*map(asdict, self.rows)],
            "votes": self.votes,
            "agreed": self.agreed,
        }

    def summary(self) -> Summary:
        header = [
            "method",
            SCORE_NAMES.get(self.scoring, self.scoring),
            "spread",
            "size",
            "stability",
            "seconds",
            "scored by",
        ]
        rows = [
            (
                r.name,
                round(r.score, 4),
                round(r.score_std, 4),
                r.size,
                round(r.stability, 2),
                round(r.seconds, 3),
                r.scored_by,
            )
            for r in self.rows
        ]
        shown = list(self.votes)[:FEATURES_SHOWN]
        marks = [(name, *("x" * (name in row.features) for row in self.rows)) for name in shown]
        title = "Who chose what" + f" (the first {len(shown)})" * (len(shown) < len(self.votes))
        return Summary(
            [
                Grid("Out-of-fold scores on the same folds", header, rows),
                f"All agree on: {in_words(self.agreed)}."
                if self.agreed
                else "No feature was chosen by all.",
                Grid(title, ["feature", *(row.name for row in self.rows)], marks),
            ]
        )

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
