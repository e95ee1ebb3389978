"""Plots in the manner of scikit-learn's displays: `from_estimator`, `plot`, `ax_`, `figure_`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from shortlist._types import Array
from shortlist.data.checks import check_choice
from shortlist.data.encoding import level_label
from shortlist.data.rows import as_sample
from shortlist.display.summary import printable
from shortlist.models.effects import Effect
from shortlist.report.findings import SCORE_NAMES, SHAKY_BELOW, Findings
from shortlist.search.criteria import LABELS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAIN, ACCENT, FAINT = "#1f6f8b", "#c8553d", "#a9b4bc"
MOST_ROWS = 25
LONGEST_LABEL = 32


class Display:
    """After `plot`, `ax_` and `figure_` hold the Matplotlib objects."""

    def plot(self, ax: "Axes | None" = None) -> Self:
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        self.draw(ax)
        ax.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def draw(self, ax: "Axes") -> None:
        raise NotImplementedError


@dataclass
class SearchPathDisplay(Display):
    """The criterion or score after each move of a stepwise or sequential search."""

    moves: list[str]
    scores: list[float]
    score_name: str

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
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
        _label_rows(ax, self.moves, "No move was made")
        ax.set_xlabel(self.score_name, parse_math=False)


@dataclass
class ScoreBySizeDisplay(Display):
    """The best score found at each size, by RFECV, best subset, stepwise or sequential search."""

    sizes: Array
    scores: Array
    spreads: Array | None
    chosen_size: int
    score_name: str

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        chosen, name = len(_fitted(selector, "selected_features_")), _score_name(selector)
        if hasattr(selector, "cv_results_"):
            keys = ("n_features", "mean_test_score", "std_test_score")
            sizes, scores, spreads = (selector.cv_results_[key] for key in keys)
            return cls(sizes, scores, spreads, chosen, name).plot(ax)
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
class CoefficientDisplay(Display):
    """The largest coefficients with their 95% intervals, which ignore the selection."""

    names: list[str]
    coefficients: Array
    intervals: Array
    is_standardized: bool

    @classmethod
    def from_estimator(
        cls, selector: Any, *, standardized: bool = True, ax: "Axes | None" = None
    ) -> Self:
        """`standardized` shows the effect of one standard deviation, whatever the units."""
        model = _fitted(selector, "model_")
        spreads, plain = np.full(len(model.names), np.nan), np.array(model.plain_columns, dtype=int)
        spreads[plain - len(model.column_names)] = model.spreads[plain]
        spreads = np.tile(spreads, model.estimates.params.shape[1])
        intervals = (
            model.conf_int().to_numpy() * (spreads if standardized else np.sign(spreads))[:, None]
        )
        values, names = intervals.mean(axis=1), model.coefficient_labels
        shown = np.flatnonzero(~np.isnan(values))
        shown = shown[np.argsort(-np.abs(values[shown]), kind="stable")[:MOST_ROWS]]
        return cls([names[i] for i in shown], values[shown], intervals[shown], standardized).plot(
            ax
        )

    def draw(self, ax: "Axes") -> None:
        rows = np.arange(len(self.names))
        ax.axvline(0, color=FAINT, linewidth=1)
        ax.hlines(rows, *self.intervals.T, color=MAIN)
        ax.scatter(self.coefficients, rows, color=MAIN, s=20)
        _label_rows(ax, self.names, "No coefficient can be shown")
        ax.set_xlabel("Effect of one standard deviation" if self.is_standardized else "Coefficient")


@dataclass
class EffectDisplay(Display):
    """The effect of a curve or of a pair, on the scale of the linear predictor."""

    effect: Effect

    @classmethod
    def from_estimator(
        cls, selector: Any, term: str | None = None, *, ax: "Axes | None" = None
    ) -> Self:
        """`term` is a name such as "curve(age)" or "age:sex"; by default the first."""
        if not (effects := _fitted(selector, "model_").effects):
            raise ValueError(
                "The model has no curve or pair. Set curves=True or interactions=True."
            )
        check_choice("term", term := term or next(iter(effects)), effects)
        return cls(effects[term]).plot(ax)

    def draw(self, ax: "Axes") -> None:
        effect, has_levels = self.effect, isinstance(self.effect.values, list)
        x = np.arange(len(effect.values)) if has_levels else effect.values
        ax.axhline(0, color=FAINT, linewidth=1)
        ax.set_prop_cycle(color=[MAIN, ACCENT, "#e0a030", "#5a9e6f", "#7d5ba6", "#666666"])
        lines = [ax.plot(x, y, marker="o" * (len(x) < 13))[0] for y in effect.lines.values()]
        if effect.margin is not None:
            (y,) = effect.lines.values()
            ax.fill_between(x, y - effect.margin, y + effect.margin, color=MAIN, alpha=0.15, lw=0)
        if has_levels:
            ax.set_xticks(
                x, [_shortened(str(v)) for v in effect.values], rotation=30, parse_math=False
            )
        ax.set_xlabel(_shortened(effect.along), parse_math=False)
        ax.set_ylabel("Effect")
        if effect.by:
            labels = [_shortened(label) for label in effect.lines]
            legend = ax.legend(lines, labels, frameon=False, title=_shortened(effect.by))
            for text in (legend.get_title(), *legend.get_texts()):
                text.set_parse_math(False)


@dataclass
class ResidualDisplay(Display):
    """Residuals against fitted values, or with `kind="qq"` against normal quantiles."""

    fitted: Array
    residuals: Array
    kind: str = "fitted"

    @classmethod
    def from_estimator(
        cls,
        selector: Any,
        X: Any,
        y: Any,
        *,
        kind: str = "fitted",
        offset: Any = None,
        ax: "Axes | None" = None,
    ) -> Self:
        check_choice("kind", kind, ("fitted", "qq"))
        sample = as_sample(X, y, offset=offset)
        fitted, residuals = _fitted(selector, "model_").fitted_and_residuals(sample)
        return cls(fitted, residuals, kind).plot(ax)

    def draw(self, ax: "Axes") -> None:
        style: dict[str, Any] = {"s": 9, "color": MAIN, "alpha": 0.45, "linewidths": 0}
        if self.kind == "qq":
            ordered = np.sort(self.residuals)
            quantiles = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
            ax.scatter(quantiles, ordered, **style)
            ax.axline((0, ordered.mean()), slope=ordered.std(), color=ACCENT, linewidth=1)
        else:
            ax.scatter(self.fitted, self.residuals, **style)
            ax.axhline(0, color=ACCENT, linewidth=1)
        ax.set(xlabel="Normal quantile" if self.kind == "qq" else "Fitted value", ylabel="Residual")


@dataclass
class FrequencyDisplay(Display):
    """How often the leading features were chosen in resamples."""

    frequencies: dict[str, float]
    selected: list[str]
    cut: float | None = None

    @classmethod
    def from_estimator(cls, ensemble: Any, *, ax: "Axes | None" = None) -> Self:
        return cls(_fitted(ensemble, "term_frequencies_"), ensemble.selected_features_).plot(ax)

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
        _label_rows(ax, names, "Nothing was ever chosen")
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
        history = _fitted(selector, "history_")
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
class ThresholdDisplay(Display):
    """Each class's metric against its threshold, with the best point marked."""

    curves: dict[Any, Any]
    metric: str

    @classmethod
    def from_estimator(cls, classifier: Any, *, ax: "Axes | None" = None) -> Self:
        if not _fitted(classifier, "curves_"):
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
        labels = [_shortened(level_label(label)) for label in self.curves]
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
        subsets = sorted(_fitted(selector, "subsets_"), key=lambda s: sign * s.score)[:15]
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
        _label_rows(ax, names, "The best subset is empty")
        ax.set_xticks(range(count), [f"{score:.6g}" for score in self.scores], rotation=90)
        ax.set_xlabel(self.score_name)


def _fitted(estimator: Any, name: str) -> Any:
    check_is_fitted(estimator)
    if not hasattr(estimator, name):
        raise TypeError(f"This plot needs {name}, which {type(estimator).__name__} does not have.")
    return getattr(estimator, name)


def _scored_steps(selector: Any) -> list[Any]:
    steps = _fitted(selector, "steps_")
    if not all(hasattr(step, "score") for step in steps):
        raise TypeError(
            f"This plot needs a score for each step, which {type(selector).__name__} lacks."
        )
    return steps


def _score_name(selector: Any) -> str:
    name = getattr(selector, "_score_name", getattr(selector, "scoring_", "score"))
    return (LABELS | SCORE_NAMES).get(name, name)


def _label_rows(ax: "Axes", labels: Sequence[str], when_empty: str) -> None:
    # Without parse_math=False, a name such as $x_1$ would be typeset.
    ax.set_yticks(range(len(labels)), [_shortened(label) for label in labels], parse_math=False)
    ax.locator_params(axis="x", nbins=4)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    if not labels:
        ax.text(0.5, 0.5, when_empty, transform=ax.transAxes, horizontalalignment="center")


def _shortened(label: str) -> str:
    label, half = printable(label), LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"
