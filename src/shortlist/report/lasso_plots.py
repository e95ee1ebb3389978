"""Plots of a lasso's path."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from shortlist._types import Array
from shortlist.report.drawing import (
    ACCENT,
    COLOURS,
    FAINT,
    MAIN,
    Display,
    fitted_attribute,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 150


@dataclass
class LassoPathDisplay(Display):
    """Each standardised coefficient against the penalty. Of several classes, their length."""

    alphas: Array
    paths: Array
    """Penalties by columns, those that enter first coming first."""
    names: list[str]
    alpha: float

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        paths = fitted_attribute(selector, "coef_path_")
        paths = (np.linalg.norm(paths, axis=2) if paths.ndim == 3 else paths) * selector.spreads_
        at_choice = np.abs(paths[selector.alphas_ == selector.alpha_][0])
        order = np.lexsort((-(paths != 0).sum(axis=0), -at_choice))
        shown = order[paths[:, order].any(axis=0)][:MOST_LINES]
        names = [selector.path_columns_[column] for column in shown]
        return cls(selector.alphas_, paths[:, shown], names, selector.alpha_).plot(ax)

    def draw(self, ax: "Axes") -> None:
        count = min(len(self.names), len(COLOURS))
        for path in self.paths.T[count:]:
            ax.plot(self.alphas, path, color=FAINT, linewidth=0.6)
        lines = [ax.plot(self.alphas, self.paths[:, i], color=COLOURS[i])[0] for i in range(count)]
        _along_penalties(ax, self.alphas, self.alpha)
        ax.set_ylabel("Effect of one standard deviation")
        labels = [shortened(name) for name in self.names[:count]]
        for text in ax.legend(lines, labels, frameon=False, fontsize="small").get_texts():
            text.set_parse_math(False)


@dataclass
class LassoLossDisplay(Display):
    """The cross-validated loss against the penalty, for the lasso and for the chosen blend."""

    results: dict[str, Array]
    alpha: float
    gamma: float

    @classmethod
    def from_estimator(cls, selector: Any, *, ax: "Axes | None" = None) -> Self:
        gamma = fitted_attribute(selector, "gamma_")
        return cls(selector.cv_results_, selector.alpha_, gamma).plot(ax)

    def draw(self, ax: "Axes") -> None:
        results = self.results
        for gamma in sorted({1, self.gamma}, reverse=True):
            own, colour = results["gamma"] == gamma, MAIN if gamma == self.gamma else FAINT
            alphas, losses, errors = (results[k][own] for k in ("alpha", "mean_loss", "std_error"))
            label = "lasso" if gamma == 1 else f"relaxed, gamma = {gamma:g}"
            ax.plot(alphas, losses, color=colour, label=label, marker="o" * (len(alphas) < 10))
            ax.fill_between(alphas, losses - errors, losses + errors, color=colour, alpha=0.2, lw=0)
        # An overfitted end of the path would flatten all the rest.
        first, least = results["mean_loss"][0] + results["std_error"][0], results["mean_loss"].min()
        ax.set_ylim(top=min(ax.get_ylim()[1], first + (first - least) / 2 + 1e-12))
        _along_penalties(ax, results["alpha"], self.alpha)
        ax.set_ylabel("Cross-validated deviance")
        ax.legend(frameon=False)


def _along_penalties(ax: "Axes", alphas: Array, chosen: float) -> None:
    ax.axvline(chosen, color=ACCENT, linestyle="--", linewidth=1)
    ax.set(xscale="log" if alphas.min() > 0 else "linear", xlabel="Penalty")
    ax.invert_xaxis()
