"""What an assessment found: plain values, and the sentences and tables that sum them up."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.display.summary import Bullets, Grid, PValue, Summary, counted, in_words
from shortlist.resampling.members import declares_itself

SHAKY_BELOW = 0.6
CONFIRMED_BELOW = 0.05
NEAR_MISSES = 10
SCORE_NAMES = {"r2": "R²", "roc_auc": "ROC AUC", "balanced_accuracy": "balanced accuracy"}


@dataclass(frozen=True, repr=False)
class Findings:
    """See `shortlist.Assessment`."""

    selector: Any
    selected: list[str]
    target: str
    task: str
    n_rows: int
    scoring: str
    fold_scores: dict[str, list[float]]
    n_resamples: int
    frequencies: dict[str, float]
    stability: float
    p_values: dict[str, float]
    substitutes: dict[str, dict[str, float]]
    n_unproven: int
    notes: list[str]
    categories: list[str]
    residuals: tuple[Array, Array] | None = None

    @property
    def score(self) -> float:
        return float(np.mean(self.fold_scores["selected"]))

    @property
    def score_all_features(self) -> float:
        return float(np.mean(self.fold_scores["all_features"]))

    @property
    def score_baseline(self) -> float:
        return float(np.mean(self.fold_scores["baseline"]))

    @property
    def score_std(self) -> float:
        return float(np.std(self.fold_scores["selected"]))

    @property
    def score_all_features_std(self) -> float:
        return float(np.std(self.fold_scores["all_features"]))

    @property
    def score_baseline_std(self) -> float:
        return float(np.std(self.fold_scores["baseline"]))

    @property
    def score_name(self) -> str:
        return SCORE_NAMES.get(self.scoring, self.scoring)

    @property
    def near_misses(self) -> list[str]:
        """Features that were not chosen on all rows, but often on half of them."""
        chosen = set(self.selected)
        often = [n for n, share in self.frequencies.items() if share >= 0.1 and n not in chosen]
        return sorted(often, key=lambda name: -self.frequencies[name])[:NEAR_MISSES]

    def verdict(self, name: str) -> str:
        """It is "shaky" if seldom chosen again; else "confirmed" by its p-value, or "steady"."""
        if self.frequencies[name] < SHAKY_BELOW:
            return "shaky"
        return "confirmed" if self.p_values[name] < CONFIRMED_BELOW else "steady"

    def answer(self) -> list[str]:
        """Which columns, how well they predict, and which picks are shaky."""
        count, total = len(self.selected), counted(len(self.frequencies), "candidate")
        which = f"Keep {count} of {total} to predict {self.target}: {in_words(self.selected, 12)}."
        if not count:
            which = f"None of the {total} was chosen to predict {self.target}."
        how_well = (
            f"On rows that the selection never saw, this method's {self.score_name} is "
            f"{self.score:.3f}, against {self.score_all_features:.3f} with every candidate and "
            f"{self.score_baseline:.3f} with none."
        )
        if not self._is_clearly_above("selected", "baseline"):
            how_well += " That is no clear gain over using no columns, so do not rely on it."
        elif self._is_clearly_above("all_features", "selected"):
            how_well += " The columns left out still hold some information."
        shaky = [name for name in self.selected if self.verdict(name) == "shaky"]
        trust = "Every pick is chosen again in most random halves of the rows." * bool(count)
        if shaky:
            trust = (
                f"{counted(len(shaky), 'pick')} {'is' if len(shaky) == 1 else 'are'} shaky, chosen "
                f"again in under {SHAKY_BELOW:.0%} of random halves of the rows: "
                f"{in_words(shaky, 12)}."
            )
        cut = f"A time limit cut {counted(self.n_unproven, 'refit')} short." * bool(self.n_unproven)
        return [sentence for sentence in (which, how_well, trust, cut) if sentence]

    def summary(self) -> Summary:
        """For a terminal or a notebook."""
        return Summary(
            [*self.answer(), *self.evidence(), Bullets("What was done to the data", self.notes)]
        )

    def evidence(self) -> list[str | Grid]:
        def row(name: str) -> tuple[Any, ...]:
            return name, self.frequencies[name], PValue(self.p_values[name])

        chosen = [(*row(n), self.verdict(n), ", ".join(self.substitutes[n])) for n in self.selected]
        header = ["feature", "chosen again", "honest p"]
        return [
            self.score_grid(),
            Grid("Chosen features", [*header, "verdict", "stand-ins"], chosen),
            Grid("Not chosen, but often close", header, [row(name) for name in self.near_misses]),
            f"Stability over {self.n_resamples} half-samples is {self.stability:.2f}, where 1 is "
            "full agreement. Honest p-values allow for the selection.",
        ]

    def method_details(self) -> list[str | Grid]:
        """One of our selectors' own account, less the advice to do what this has done."""
        return self.selector.explanation(advises=False) if declares_itself(self.selector) else []

    def score_grid(self) -> Grid:
        labels = {
            "selected": "the selection",
            "all_features": "every candidate",
            "baseline": "none",
        }
        rows = [
            (labels[k], round(float(np.mean(v)), 4), round(float(np.std(v)), 4))
            for k, v in self.fold_scores.items()
        ]
        return Grid("Out-of-fold scores", ["columns", self.score_name, "spread across folds"], rows)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the fitted selector, as values that `json` can write."""
        scores = [
            f"score{kind}{end}"
            for kind in ("", "_all_features", "_baseline")
            for end in ("", "_std")
        ]
        plain = {
            name: value
            for name, value in vars(self).items()
            if name not in ("selector", "residuals")
        }
        return deepcopy(plain) | {name: getattr(self, name) for name in scores}

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _is_clearly_above(self, kind: str, other: str) -> bool:
        gaps = np.subtract(self.fold_scores[kind], self.fold_scores[other])
        return bool(
            gaps.mean() > 2 * gaps.std() / np.sqrt(max(len(gaps) - 1, 1)) + 1e-3 * abs(self.score)
        )
