"""Plots of a fitted model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtri

from shortlist._types import Array
from shortlist.data.checks import check_choice
from shortlist.data.rows import as_sample
from shortlist.models.effects import Effect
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

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        model = fitted_attribute(selector, "model_")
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
        label_rows(ax, self.names, "No coefficient can be shown")
        ax.set_xlabel("Effect of one standard deviation" if self.is_standardized else "Coefficient")


@dataclass
class EffectDisplay(Display):
    """The effect of a curve or of a pair, on the scale of the linear predictor."""

    effect: Effect

    @classmethod
    def from_estimator(
        cls, selector: Any, term: str | None = None, *, ax: "Axes | None" = None
    ) -> Self:
        """`term` is a name such as "curve(age)", "age:sex" or, for trees, "age"; or the first."""
        effects = getattr(selector, "effects_", None)
        effects = fitted_attribute(selector, "model_").effects if effects is None else effects
        if not effects:
            raise ValueError(
                "The model has no curve or pair. Set curves=True or interactions=True."
            )
        check_choice("term", term := term or next(iter(effects)), effects)
        return cls(effects[term]).plot(ax)

    def draw(self, ax: "Axes") -> None:
        effect, has_levels = self.effect, isinstance(self.effect.values, list)
        x = np.arange(len(effect.values)) if has_levels else effect.values
        ax.axhline(0, color=FAINT, linewidth=1)
        ax.set_prop_cycle(color=COLOURS)
        # Nothing lies between two levels, so a line only helps to follow one of several.
        style = {"marker": "o" * (len(x) < 13), "ls": "" if has_levels and not effect.by else "-"}
        lines = [ax.plot(x, y, **style)[0] for y in effect.lines.values()]  # type: ignore[arg-type]
        if effect.margin is not None:
            (y,) = effect.lines.values()
            ax.fill_between(x, y - effect.margin, y + effect.margin, color=MAIN, alpha=0.15, lw=0)
        if has_levels:
            ax.set_xticks(
                x, [shortened(str(v)) for v in effect.values], rotation=30, parse_math=False
            )
        ax.set_xlabel(shortened(effect.along), parse_math=False)
        ax.set_ylabel("Effect")
        if effect.by:
            labels = [shortened(label) for label in effect.lines]
            legend = ax.legend(lines, labels, frameon=False, title=shortened(effect.by))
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
        fitted, residuals = fitted_attribute(selector, "model_").fitted_and_residuals(sample)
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
