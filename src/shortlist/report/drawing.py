"""What all plots share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from sklearn.utils.validation import check_is_fitted

from shortlist.display.summary import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAIN, ACCENT, FAINT = "#1f6f8b", "#c8553d", "#a9b4bc"
COLOURS = [MAIN, ACCENT, "#e0a030", "#5a9e6f", "#7d5ba6", "#666666"]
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


def fitted_attribute(estimator: Any, name: str) -> Any:
    check_is_fitted(estimator)
    if not hasattr(estimator, name):
        raise TypeError(f"This plot needs {name}, which {type(estimator).__name__} does not have.")
    return getattr(estimator, name)


def label_rows(ax: "Axes", labels: Sequence[str], when_empty: str) -> None:
    # Without parse_math=False, a name such as $x_1$ would be typeset.
    ax.set_yticks(range(len(labels)), [shortened(label) for label in labels], parse_math=False)
    ax.locator_params(axis="x", nbins=4)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    if not labels:
        ax.text(0.5, 0.5, when_empty, transform=ax.transAxes, horizontalalignment="center")


def shortened(label: str) -> str:
    label, half = printable(label), LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"
