"""An assessment as one HTML file, with inline SVG and no script."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import StringIO
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from shortlist.display.summary import Grid, PValue, cell_text, printable
from shortlist.report import lasso_plots, model_plots, plots
from shortlist.report.findings import CONFIRMED_BELOW, SHAKY_BELOW, Findings
from shortlist.resampling.members import declares_itself

DISPLAYS = vars(plots) | vars(model_plots) | vars(lasso_plots)
FEATURES_UNFOLDED = 30
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "shortlist",
    "font.size": 9,
    "text.usetex": False,
}


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: str


def render(result: Findings) -> str:
    environment = Environment(
        loader=PackageLoader("shortlist.report", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= {"text": printable, "p": lambda value: cell_text(PValue(value))}
    environment.tests["grid"] = lambda part: isinstance(part, Grid)
    return environment.get_template("page.html").render(
        result=result,
        details=result.method_details(),
        pictures=_pictures(result),
        unfolded=FEATURES_UNFOLDED,
        shaky_below=SHAKY_BELOW,
        confirmed_below=CONFIRMED_BELOW,
    )


def _pictures(result: Findings) -> list[Picture]:
    selector, pictures = result.selector, []

    def add(title: str, caption: str, draw: Callable[..., Any], *subject: Any) -> None:
        pictures.append(Picture(title, caption, _svg(lambda ax: draw(*subject, ax=ax))))

    caption = (
        f"It was repeated on random halves of the {result.resampled}. Left of the line is shaky."
    )
    own = selector.plots() if declares_itself(selector) else []
    for plot in own:
        draw = partial(DISPLAYS[plot.display].from_estimator, **plot.options)
        add(plot.title, plot.caption, draw, selector)
    add("How often each was chosen", caption, plots.FrequencyDisplay.from_assessment, result)
    pictures.insert(sum(plot.leads for plot in own), pictures.pop())
    if result.residuals is not None:
        caption = "A curve or a funnel suggests transforming a column or the target."
        add("Residuals", caption, model_plots.ResidualDisplay(*result.residuals).plot)
    return pictures


def _svg(draw: Callable[[Any], Any]) -> str:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # The browser draws the text with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, out = Figure(layout="constrained"), StringIO()
        draw(ax := figure.subplots())
        n_rows = len(ax.get_yticks()) if ax.yaxis_inverted() else 10
        figure.set_size_inches(4.8, 1.1 + 0.19 * max(n_rows, 5))
        figure.savefig(
            out, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    # Inside HTML the prolog and namespaces are not needed.
    return "<svg" + re.sub(
        r' xmlns(:\w+)?="[^"]*"', "", out.getvalue().partition("<svg")[2], count=2
    )
