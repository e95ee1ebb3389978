"""What an assessment found: plain values, and the sentences and tables that sum them up."""

from collections import defaultdict
from collections.abc import Iterator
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
# Trees do clearly better only if the selection lacks this share of their gain over no columns.
LEAST_SHARE_LACKING = 0.03
SCORE_NAMES = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "balanced_accuracy": "balanced accuracy",
    "deviance_explained": "deviance explained",
}


@dataclass(frozen=True, repr=False)
class Findings:
    """See `shortlist.Assessment`."""

    selector: Any
    selected: list[str]
    forced: list[str]
    target: str
    task: str
    n_rows: int
    scoring: str
    scored_by: str
    all_features_scored_by: str
    fold_scores: dict[str, list[float]]
    n_resamples: int
    resampled: str
    frequencies: dict[str, float]
    stability: float
    p_values: dict[str, float]
    untested: dict[str, str]
    curved: list[str]
    missed: list[str] | None
    pairs: list[tuple[str, str]]
    later: dict[str, str]
    substitutes: dict[str, dict[str, float]]
    n_unproven: int
    notes: list[str]
    noticed: dict[str, str]
    warnings: list[str]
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
    def score_trees(self) -> float | None:
        """Where they ran on only some folds, the selection's score and their gap on those."""
        if "trees" not in self.fold_scores:
            return None
        return self.score + float(self._gaps("trees", "selected").mean())

    @property
    def trees_do_better(self) -> bool:
        if self.score_trees is None:
            return False
        lacking = LEAST_SHARE_LACKING * (self.score_trees - self.score_baseline)
        return self.score_trees - self.score > lacking and all(
            self._is_clearly_above("trees", other) for other in ("selected", "baseline")
        )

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
    def method(self) -> str:
        return type(self.selector).__name__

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
        """The first that applies of "forced", "untested", "shaky", "confirmed" and "steady"."""
        if name in self.forced or name in self.untested:
            return "forced" if name in self.forced else "untested"
        if self.frequencies[name] < SHAKY_BELOW:
            return "shaky"
        return "confirmed" if self.p_values[name] < CONFIRMED_BELOW else "steady"

    def shown_p(self, name: str) -> PValue:
        return PValue(np.nan if name in self.untested else self.p_values[name])

    def answer(self) -> list[str]:
        """Which columns, how well they predict, and which picks are shaky."""
        count, total = len(self.selected), counted(len(self.frequencies), "candidate")
        which = f"Keep {count} of {total} to predict {self.target}: {in_words(self.selected, 12)}."
        if not count:
            which = f"None of the {total} was chosen to predict {self.target}."
        other = f" (by {self.all_features_scored_by})" * (
            self.all_features_scored_by != self.scored_by
        )
        verb = "have" if self.scored_by.endswith(" trees") else "has"
        how_well = (
            f"On {'later ' * bool(self.later)}rows that the selection never saw, {self.scored_by} "
            f"{verb} {self.score_name} {self.score:.3f}, against {self.score_all_features:.3f} "
            f"with every candidate{other} and {self.score_baseline:.3f} with none."
        )
        if not self._is_clearly_above("selected", "baseline"):
            how_well += " That is no clear gain over using no columns, so do not rely on it."
        elif self._is_clearly_above("all_features", "selected"):
            how_well += " The columns left out still hold some information."
        cut = f"A time limit cut {counted(self.n_unproven, 'refit')} short." * bool(self.n_unproven)
        sentences = (which, self._against_trees(), how_well, *self._trust(), *self._shapes(), cut)
        return [sentence for sentence in sentences if sentence]

    def _against_trees(self) -> str:
        if not self.trees_do_better:
            return ""
        start = (
            f"But boosted trees predict clearly better, with {self.score_name} "
            f"{self.score_trees:.3f} against {self.score:.3f}."
        )
        if not self.missed:
            return start + " They need no column that the selection lacks." * (self.missed == [])
        cure = " TreeSelector (--method trees) finds such columns." * (
            self.method != "TreeSelector"
        )
        return f"{start} They use {in_words(self.missed, 12)}, which the selection missed.{cure}"

    def _shapes(self) -> Iterator[str]:
        if self.curved:
            yield f"Trees confirm {in_words(self.curved, 12)}, where the linear test does not."
        if named := [f"{a} with {b}" for a, b in self.pairs[:3]]:
            yield f"The strongest pair{' is' if len(named) == 1 else 's are'} {in_words(named)}."

    def _trust(self) -> Iterator[str]:
        def named(names: list[str]) -> str:
            return in_words(names, 12)

        def some(names: list[str], one: str, several: str) -> str:
            return f"{counted(len(names), 'pick')} {one if len(names) == 1 else several}"

        by_verdict: dict[str, list[str]] = defaultdict(list)
        for name in self.selected:
            by_verdict[self.verdict(name)].append(name)
        halves = f"random halves of the {self.resampled}"
        if shaky := by_verdict["shaky"]:
            yield (
                f"{some(shaky, 'is', 'are')} shaky, chosen again in under {SHAKY_BELOW:.0%} of "
                f"{halves}: {named(shaky)}."
            )
        if self.forced:
            yield f"{some(self.forced, 'was', 'were')} forced in: {named(self.forced)}."
        for why in dict.fromkeys(self.untested.values()):
            names = [name for name in self.untested if self.untested[name] == why]
            reason = f"For each, {why}" if len(names) > 1 else why[0].upper() + why[1:]
            yield f"{some(names, 'is', 'are')} untested: {named(names)}. {reason}."
        if not shaky and (by_verdict["confirmed"] or by_verdict["steady"]):
            other = "other " * bool(self.forced or self.untested)
            yield f"Every {other}pick is chosen again in most {halves}."
        for word in ("holds", "fades", "reverses"):
            if names := [name for name in self.later if self.later[name] == word]:
                yield f"In the last third of the time, the effect of {named(names)} {word}."

    def summary(self) -> Summary:
        """For a terminal or a notebook."""
        return Summary(
            [
                *self.answer(),
                *self.evidence(),
                Bullets("Warnings", self.warnings),
                Bullets("What was done to the data", self.notes),
            ]
        )

    def evidence(self) -> list[str | Grid]:
        def row(name: str) -> tuple[Any, ...]:
            return name, self.frequencies[name], self.shown_p(name)

        later = ["later rows"] * bool(self.later)
        chosen = [
            (
                *row(n),
                self.verdict(n),
                *[self.later.get(n)] * len(later),
                ", ".join(self.substitutes[n]),
            )
            for n in self.selected
        ]
        header = ["feature", "chosen again", "honest p"]
        return [
            self.score_grid(),
            Grid("Chosen features", [*header, "verdict", *later, "stand-ins"], chosen),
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
            "trees": "those that trees choose",
        }
        means = {k: float(np.mean(v)) for k, v in self.fold_scores.items()} | {
            "trees": self.score_trees
        }
        rows = [
            (labels[k], round(means[k] or 0.0, 4), round(float(np.std(v)), 4))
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
        plain["verdicts"] = {name: self.verdict(name) for name in self.selected}
        return deepcopy(plain) | {name: getattr(self, name) for name in [*scores, "score_trees"]}

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _gaps(self, kind: str, other: str) -> Array:
        own = self.fold_scores[kind]
        return np.subtract(own, self.fold_scores[other][-len(own) :])

    def _is_clearly_above(self, kind: str, other: str) -> bool:
        gaps = self._gaps(kind, other)
        return bool(
            gaps.mean() > 2 * gaps.std() / np.sqrt(max(len(gaps) - 1, 1)) + 1e-3 * abs(self.score)
        )
