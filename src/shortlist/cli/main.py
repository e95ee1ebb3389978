"""The command's arguments. Nothing heavy is imported here, so that --help is quick."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from shortlist.catalogue import METHODS
from shortlist.cli.wording import as_options, know_options

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
option = click.option


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _all(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _separator(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in ("tab", "\\t") else value
    if (
        value is not None
        and value != "whitespace"
        and (len(value.encode()) != 1 or value in '"\r\n')
    ):
        raise click.BadParameter("give one plain character, 'tab' or 'whitespace'.")
    return value


def _only_one(context: click.Context, parameter: click.Parameter, values: tuple[str]) -> str | None:
    if len(values) > 1:
        raise click.BadParameter("name one column, or write strata(a, b) in --formula.")
    return next(iter(values), None)


def _signs(
    context: click.Context, parameter: click.Parameter, values: tuple[str]
) -> dict[str, int] | None:
    signs = {
        name: {"+": 1, "-": -1}.get(sign, 0)
        for name, _, sign in (v.rpartition("=") for v in values)
    }
    if not all(signs.values()):
        raise click.BadParameter("write a name and its sign, as in income=- or age=+.")
    return signs or None


FILE = click.Path(path_type=Path, allow_dash=True)
COUNT = click.IntRange(min=1)
_names: dict[str, Any] = {"metavar": "NAMES", "multiple": True}

_columns = _all(
    option("--exclude", **_names, help="Columns to ignore. Repeat it, or put commas between."),
    option("--categorical", **_names, help="Columns of codes to treat as categories."),
    option("--consider", **_names, help="Columns to use although they look like identifiers."),
    option("--missing", type=_choice("indicator", "drop", "raise"), help="[default: indicator]"),
    option(
        "--family",
        metavar="NAME",
        type=str.lower,
        default="auto",
        help="gaussian, binomial, multinomial, ordinal, poisson, negative_binomial, gamma, tweedie "
        "or cox.",
    ),
    option("--power", type=float, help="Tweedie's variance power.  [default: 1.5]"),
    option("--order", **_names, help="The target's classes from low to high, for ordinal."),
    option("--event", metavar="NAME", help="For survival: the column that is 1 at an event."),
    option("--entry", metavar="NAME", help="For survival: when each row came under risk."),
    option(
        "--strata",
        metavar="NAME",
        multiple=True,
        callback=_only_one,
        help="For survival: rows with their own baseline hazard.",
    ),
    option("--trials", metavar="NAME", help="The trials, of which the target is a proportion."),
    option(
        "--positive-class", metavar="LABEL", help="Which class, or value of --event, is the event."
    ),
    option("--weights", metavar="NAME", help="The column of the rows' weights."),
    option(
        "--weight-kind",
        type=_choice("sampling", "counts", "precisions"),
        help="What the weights mean.  [default: sampling]",
    ),
    option("--offset", metavar="NAME", help="The column of log exposures, for counts."),
    option(
        "--groups", metavar="NAME", help="The column that says which rows belong together; or none."
    ),
    option(
        "--time", metavar="NAME", help="The column that puts the rows in order of time; or none."
    ),
    option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
)
_file = _all(
    click.argument("file", type=FILE),
    option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number."),
    option("--encoding", metavar="NAME", help="The text's encoding.  [default: utf-8]"),
    option("--separator", metavar="CHAR", callback=_separator, help="What stands between cells."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    option("--header-row", type=COUNT, metavar="N", help="The row that has the names."),
    option("--no-header", is_flag=True, help="No row has names: call the columns 1, 2, ..."),
    option("--na", metavar="CELL", multiple=True, help="Another spelling of a missing value."),
    option("--keep-codes", is_flag=True, help="Read codes such as -999 as they are, not as gaps."),
)
_running = _all(
    option("--include", **_names, help="Columns to keep in any case."),
    option(
        "--resamples", type=click.IntRange(min=2), metavar="N", help="Half-samples to assess on."
    ),
    option("--seed", type=click.IntRange(min=0), default=0, metavar="N", help="[default: 0]"),
    option("--jobs", type=int, metavar="N", help="Processes for refits; -1 for one a core."),
    option("--quiet", is_flag=True, help="Show no progress."),
)
_methods = _all(
    option("--model", type=_choice("auto", "linear", "trees"), help="auto: what judges the picks."),
    option(
        "--tolerance",
        type=float,
        help="auto: standard errors to give up for fewer columns.  [0.25]",
    ),
    option(
        "--criterion",
        type=_choice("auto", "pvalue", "aic", "aicc", "bic", "ebic", "adj_r2", "cp"),
        help="stepwise, best-subset.",
    ),
    option(
        "--direction", type=_choice("both", "forward", "backward"), help="stepwise, sequential."
    ),
    option("--curves", is_flag=True, help="stepwise, best-subset: offer a spline of each number."),
    option("--interactions", is_flag=True, help="stepwise, best-subset: offer pairs."),
    option("--threshold-in", type=float, metavar="P", help="stepwise: enter below this.  [0.01]"),
    option("--threshold-out", type=float, metavar="P", help="stepwise: leave above this.  [0.05]"),
    option(
        "--max-features", type=int, metavar="N", help="auto, stepwise, best-subset, lasso, genetic."
    ),
    option("--l1-ratio", type=float, metavar="SHARE", help="lasso: under 1, an elastic net.  [1]"),
    option(
        "--signs",
        metavar="NAME=+|-",
        multiple=True,
        callback=_signs,
        help="lasso: a coefficient's sign.",
    ),
    option("--min-features", type=int, metavar="N", help="best-subset."),
    option("--n-best", type=COUNT, metavar="N", help="best-subset: how many subsets to list."),
    option("--all-sizes", is_flag=True, help="best-subset: list the best of each size."),
    option("--time-limit", type=float, metavar="SECONDS", help="best-subset.  [60]"),
    option(
        "-k", "--k", type=COUNT, metavar="N", help="mrmr, rfe, sequential, trees: how many to keep."
    ),
    option("--score-func", metavar="NAME", type=str.upper, help="mrmr: JMI, MID, FCQ and others."),
    option("--step", type=COUNT, metavar="N", help="rfe: how many leave in each round."),
    option("--floating", is_flag=True, help="sequential: also step back."),
    option("--tol", type=float, help="sequential, genetic: the least gain that counts."),
    option(
        "--cv",
        type=click.IntRange(min=2),
        metavar="N",
        help="auto, lasso, rfe, sequential, genetic, trees: folds.",
    ),
    option(
        "--scoring", metavar="NAME", help="auto, rfe, sequential, genetic: a scikit-learn scorer."
    ),
    option("--population", type=int, metavar="N", help="genetic.  [50]"),
    option("--generations", type=int, metavar="N", help="genetic.  [50]"),
    option(
        "--member",
        type=_choice(*(name for name in METHODS if name != "ensemble")),
        help="ensemble: the method to repeat.  [auto]",
    ),
    option("--combine", metavar="RULE", help="ensemble: union, mean-rank and others."),
    option("--votes", type=float, help="ensemble: votes needed, or features kept by rank."),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="shortlist")
def cli() -> None:
    """Which columns of a table to keep, and how far to trust that answer.

    FILE is CSV or TSV (compressed too, or - for standard input), a workbook, Parquet, or a
    Stata, SPSS, SAS or ARFF file.
    """


@cli.command()
@option("--target", metavar="NAME", help="The column to predict.")
@option(
    "--method", type=_choice(*METHODS), help="[default: auto; with one of its options, stepwise]"
)
@option("--formula", help='The candidate terms, such as "y ~ log(a) + C(b) * c".')
@option("--assess", is_flag=True, help="Repeat the selection to learn how far to trust it.")
@option("--report", type=FILE, metavar="OUT.html", help="Write that assessment as a page.")
@option("--output", type=FILE, metavar="OUT.csv", help="Write the chosen columns; or .parquet.")
@_columns
@_running
@_methods
@_file
@option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
def select(**options: Any) -> None:
    """Choose the columns of FILE that predict the target."""
    from shortlist.cli import commands

    commands.select(**options)


@cli.command()
@option("--target", metavar="NAME", required=True, help="The column to predict.")
@option(
    "--methods",
    metavar="NAMES",
    help="[default: those of stepwise,best-subset,mrmr,rfe that apply]",
)
@_columns
@_running
@_file
def compare(**options: Any) -> None:
    """Score several methods on the same folds of FILE."""
    from shortlist.cli import commands

    commands.compare(**options)


@cli.command()
@option("--formula", required=True, help='The model, such as "y ~ log(a) + C(b) * c".')
@_columns
@_file
def fit(**options: Any) -> None:
    """Fit one model to FILE, with no selection, and print its full summary."""
    from shortlist.cli import commands

    commands.fit(**options)


know_options(cli)


def main(arguments: list[str] | None = None) -> int:
    """A user's mistake is one line on standard error, and the status 2."""
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: _say("Warning", str(message))
        try:
            return cli.main(arguments, "shortlist", standalone_mode=False) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
        except click.ClickException as error:
            _say("Error", error.format_message())
        except click.Abort:
            return 130
        except (ValueError, TypeError, OSError, MemoryError, NotImplementedError) as error:
            _say("Error", str(error) or "There is not enough memory for this table.")
    return 2


def _say(kind: str, message: str) -> None:
    from shortlist.display.summary import printable

    click.echo(f"{kind}: {printable(as_options(message))}", err=True)
