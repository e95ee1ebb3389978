"""Plots of a search, in the manner of scikit-learn's displays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from shortlist._types import Array
from shortlist.data.encoding import level_label
from shortlist.report.drawing import (
    ACCENT,
    COLOURS,
    FAINT,
    MAIN,
    MOST_ROWS,
    Display,
    fitted_attribute,
    label_rows,
    shortened,
)
from shortlist.report.findings import SCORE_NAMES, SHAKY_BELOW, Findings
from shortlist.search.criteria import LABELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass
class SearchPathDisplay(Display):
    """The criterion or score after each move of a stepwise or sequential search."""

    moves: list[str]
    scores: list[float]
    score_name: str

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        selector = getattr(selector, "stepwise_", None) or selector
        steps, name = _scored_steps(selector), f"{_score_name(selector)} after each move"
        if len(steps) > MOST_ROWS:
            steps, name = steps[:MOST_ROWS], f"{name}, first {MOST_ROWS} of {len(steps)}"
        moves = [
            f"{'-' if getattr(step, 'action', '') == 'drop' else '+'} {step.feature}"
            for step in steps
        ]
        return cls(moves, [step.score for step in steps], name).plot(ax)

    def draw(self, ax: "Axes") -> None:
        rows = np.arange(len(self.moves))
        ax.plot(self.scores, rows, color=FAINT, zorder=1)
        ax.scatter(
            self.scores, rows, color=[ACCENT if move[0] == "-" else MAIN for move in self.moves]
        )
        label_rows(ax, self.moves, "No move was made")
        ax.set_xlabel(self.score_name, parse_math=False)


@dataclass
class ScoreBySizeDisplay(Display):
    """The best score that a search found at each size."""

    sizes: Array
    scores: Array
    spreads: Array | None
    chosen_size: int
    score_name: str

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        chosen, name = len(fitted_attribute(selector, "selected_features_")), _score_name(selector)
        if hasattr(selector, "cv_results_"):
            keys = ("n_features", "mean_test_score", "std_test_score")
            sizes, scores, spreads = (selector.cv_results_[key] for key in keys)
            return cls(sizes, scores, spreads, chosen, name).plot(ax)
        if hasattr(selector, "frontier_"):
            columns = zip(*((p.size, p.score, p.error) for p in selector.frontier_), strict=True)
            sizes, scores, errors = map(np.array, columns)
            return cls(sizes, scores, errors, chosen, name).plot(ax)
        if hasattr(selector, "importances_"):
            columns = zip(*((s.size, s.loss, s.error) for s in selector.steps_), strict=True)
            sizes, losses, errors = map(np.array, columns)
            return cls(sizes, losses, errors, chosen, name).plot(ax)
        if hasattr(selector, "subsets_"):
            best = {len(subset.features): subset.score for subset in reversed(selector.subsets_)}
        else:
            steps = _scored_steps(selector)
            sizes = np.cumsum(
                [-1 if getattr(step, "action", "") == "drop" else 1 for step in steps]
            )
            best = {
                size + chosen - sizes[-1]: step.score
                for size, step in zip(sizes, steps, strict=True)
            }
        sizes = np.array(sorted(best))
        return cls(sizes, np.array([best[size] for size in sizes]), None, chosen, name).plot(ax)

    def draw(self, ax: "Axes") -> None:
        if self.spreads is not None:
            ax.fill_between(
                self.sizes,
                self.scores - self.spreads,
                self.scores + self.spreads,
                color=MAIN,
                alpha=0.15,
                lw=0,
            )
        ax.plot(
            self.sizes,
            self.scores,
            color=MAIN,
            marker="o" if len(self.sizes) < 40 else "",
            markersize=4,
        )
        ax.axvline(
            self.chosen_size, color=ACCENT, linestyle="--", label=f"chosen: {self.chosen_size}"
        )
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("Number of features")
        ax.set_ylabel(self.score_name, parse_math=False)
        ax.legend(frameon=False)


@dataclass
class FrequencyDisplay(Display):
    """How often the leading features were chosen in resamples."""

    frequencies: dict[str, float]
    selected: list[str]
    cut: float | None = None

    @classmethod
    def from_estimator(cls, ensemble: Any, *, ax: "Axes | None" = None) -> Self:
        return cls(
            fitted_attribute(ensemble, "term_frequencies_"), ensemble.selected_features_
        ).plot(ax)

    @classmethod
    def from_assessment(cls, assessment: Findings, *, ax: "Axes | None" = None) -> Self:
        return cls(assessment.frequencies, assessment.selected, SHAKY_BELOW).plot(ax)

    def draw(self, ax: "Axes") -> None:
        shares, chosen = self.frequencies, set(self.selected)
        names = sorted((n for n in shares if shares[n] or n in chosen), key=lambda n: -shares[n])[
            :MOST_ROWS
        ]
        for label, colour, is_chosen in [("kept", MAIN, True), ("not kept", FAINT, False)]:
            if rows := [i for i, name in enumerate(names) if (name in chosen) == is_chosen]:
                ax.barh(rows, [shares[names[i]] for i in rows], color=colour, label=label)
        if self.cut is not None:
            ax.axvline(self.cut, color=ACCENT, linestyle="--", linewidth=1)
        label_rows(ax, names, "Nothing was ever chosen")
        ax.set(xlim=(0, 1), xlabel="Share of resamples that chose it")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
        if names:
            ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)


@dataclass
class GeneticDisplay(Display):
    """The best and the mean fitness of each generation."""

    best: list[float]
    mean: list[float]
    score_name: str

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        history = fitted_attribute(selector, "history_")
        best, mean = [g.best_fitness for g in history], [g.mean_fitness for g in history]
        return cls(best, mean, _score_name(selector)).plot(ax)

    def draw(self, ax: "Axes") -> None:
        ax.plot(self.best, color=MAIN, label="best")
        ax.plot(self.mean, color=FAINT, label="mean")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("Generation")
        ax.set_ylabel(self.score_name, parse_math=False)
        ax.legend(frameon=False)


@dataclass
class BorutaDisplay(Display):
    """The leading features' importances over the rounds, beside the best shadow's."""

    names: list[str]
    decisions: list[str]
    quartiles: Array
    """The three of each feature, and then of the best shadow."""

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        history, names = fitted_attribute(selector, "importance_history_"), [*selector.decisions_]
        order = np.argsort(-np.nansum(history, axis=0), kind="stable")
        order = order[~np.isnan(history[0, order])][
            : min(len(selector.selected_features_) + 8, MOST_ROWS)
        ]
        shown = np.column_stack([history[:, order], [r.best_shadow for r in selector.history_]])
        leading = [names[term] for term in order]
        decisions = [selector.decisions_[name] for name in leading]
        return cls(leading, decisions, np.nanquantile(shown, [0.25, 0.5, 0.75], axis=0).T).plot(ax)

    def draw(self, ax: "Axes") -> None:
        low, middle, high = self.quartiles[-1]
        ax.axvspan(low, high, color=ACCENT, alpha=0.2, lw=0, label="best shadow")
        for word, colour in [("confirmed", MAIN), ("tentative", COLOURS[2]), ("rejected", FAINT)]:
            if rows := [i for i, decision in enumerate(self.decisions) if decision == word]:
                ax.hlines(rows, *self.quartiles[rows][:, ::2].T, color=colour)
                ax.scatter(self.quartiles[rows, 1], rows, color=colour, s=18, label=word)
        label_rows(ax, self.names, "No column varies")
        # Importances span many powers of ten, and may be 0.
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(middle or 1e-3)))
        ax.set_xlim(left=0)
        ax.set_xlabel("Importance")
        ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)


@dataclass
class ThresholdDisplay(Display):
    """Each class's metric against its threshold, with the best point marked."""

    curves: dict[Any, Any]
    metric: str

    @classmethod
    def from_estimator(cls, classifier: Any, *, ax: "Axes | None" = None) -> Self:
        if not fitted_attribute(classifier, "curves_"):
            raise ValueError("The classifier is not tuned. Call optimize_threshold, or set cv=.")
        return cls(
            classifier.curves_,
            "minus the mean cost" if classifier.metric == "cost" else classifier.metric,
        ).plot(ax)

    def draw(self, ax: "Axes") -> None:
        lines = [ax.plot(curve.thresholds, curve.values)[0] for curve in self.curves.values()]
        for line, curve in zip(lines, self.curves.values(), strict=True):
            ax.scatter(curve.best_threshold, curve.best_value, color=line.get_color(), zorder=3)
        ax.set(xlabel="Threshold", ylabel=self.metric)
        labels = [shortened(level_label(label)) for label in self.curves]
        for text in ax.legend(lines, labels, frameon=False, title="Class").get_texts():
            text.set_parse_math(False)


@dataclass
class SubsetMapDisplay(Display):
    """Which features each of the best subsets holds, the best subset first and darkest."""

    subsets: list[list[str]]
    scores: list[float]
    score_name: str

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        sign = -1 if getattr(selector, "criterion_", "") == "adj_r2" else 1
        subsets = sorted(fitted_attribute(selector, "subsets_"), key=lambda s: sign * s.score)[:15]
        return cls(
            [s.features for s in subsets], [s.score for s in subsets], _score_name(selector)
        ).plot(ax)

    def draw(self, ax: "Axes") -> None:
        names = list(dict.fromkeys(name for subset in self.subsets for name in subset))[
            : 2 * MOST_ROWS
        ]
        count = len(self.subsets)
        shades = [
            [i if name in s else np.nan for i, s in enumerate(self.subsets)] for name in names
        ]
        if names:
            colours = LinearSegmentedColormap.from_list("rank", [MAIN, "#c5dbe3"])
            edges = np.arange(count + 1) - 0.5, np.arange(len(names) + 1) - 0.5
            ax.pcolormesh(*edges, shades, cmap=colours, vmin=0, vmax=count, edgecolors="white")
        label_rows(ax, names, "The best subset is empty")
        ax.set_xticks(range(count), [f"{score:.6g}" for score in self.scores], rotation=90)
        ax.set_xlabel(self.score_name)


def _scored_steps(selector: Any) -> list[Any]:
    steps = fitted_attribute(selector, "steps_")
    if not all(hasattr(step, "score") for step in steps):
        raise TypeError(
            f"This plot needs a score for each step, which {type(selector).__name__} lacks."
        )
    return steps


def _score_name(selector: Any) -> str:
    name = getattr(selector, "_score_name", getattr(selector, "scoring_", "score"))
    return (LABELS | SCORE_NAMES).get(name, name)
