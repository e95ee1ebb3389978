"""What each command does. This is imported only once the arguments have been read."""

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from functools import wraps
from math import isfinite
from pathlib import Path
from typing import Any

import click
import numpy as np

import shortlist
from shortlist._types import LeftOutWarning
from shortlist.catalogue import METHODS
from shortlist.cli.job import Job
from shortlist.cli.methods import build_selector, default_method
from shortlist.cli.naming import ROLES, ColumnOptions
from shortlist.cli.wording import as_options
from shortlist.data.checks import check_choice, muted, recorded
from shortlist.display.decisions import categories_note
from shortlist.display.summary import Bullets, Summary, in_words, printable
from shortlist.files.reading import FileOptions
from shortlist.files.writing import check_destinations, write_columns
from shortlist.selectors.cox_model import CoxModel

FORMAT_VERSION = 1
RESAMPLES, RESAMPLES_OF_A_RACE = 50, 20
PRINTED_BY_STATSMODELS = ("gaussian", "binomial", "multinomial", "poisson")


def _with_warnings(command: Callable[..., None]) -> Callable[..., None]:
    """The command's first argument is the warnings so far, which its results repeat."""

    @wraps(command)
    def run(**options: Any) -> None:
        with recorded() as warned:
            command(warned, **options)

    return run


@_with_warnings
def select(
    warned: list[str], file: Path, method: str | None, assess: bool, report: Path | None,
    output: Path | None, scheduler: str | None, as_json: bool, quiet: bool, family: str, seed: int,
    jobs: int | None, resamples: int | None, **options: Any,
) -> None:  # fmt: skip
    check_destinations(file, output, report)
    if resamples and not (assess or report):
        raise ValueError("--resamples is for --assess. Add that, or leave it out.")
    job, options = _prepared(file, options, streams=scheduler is not None)
    method = method or default_method(options)
    selector, assessment = build_selector(method, options, job, family, seed, jobs), None
    roles = job.roles.for_fit(selector)
    with _cluster(scheduler):
        if assess or report:
            usual = RESAMPLES_OF_A_RACE if selector.abilities.races else RESAMPLES
            assessment = shortlist.assess(
                selector, _frame(job, "--assess"), job.target, n_resamples=resamples or usual,
                random_state=seed, n_jobs=jobs, verbose=not quiet, **job.roles.values,
            )  # fmt: skip
            selector = assessment.selector
        else:
            X = job.data if job.is_lazy and selector.abilities.lazy else _frame(job, method)
            selector.set_params(verbose=not quiet).fit(X, job.target, **roles)
    notes = job.decisions(selector)
    columns = selector.get_feature_names_out().tolist()
    if assessment is not None:
        noticed = assessment.noticed.items()
        notes += [f"{what}; --{option} none changes that." for option, what in noticed]
        own = notes + categories_note(assessment.categories)
        assessment = replace(assessment, notes=own, warnings=list(map(as_options, warned)))
    if output:
        derivation = selector.model_.derivation if selector.abilities.families else None
        response = derivation.target_reads if derivation else []
        write_columns(
            job.source,
            [
                n
                for n in job.source.names
                if n in {*columns, job.target, *response, *job.roles.named}
            ],
            output,
        )
    if report and assessment is not None:
        assessment.to_html(report)
    if as_json:
        result = {"method": method, "selected": selector.selected_features_, "columns": columns}
        result |= _facts(job, selector, warned) | {"notes": notes} | _search(selector)
        _print_json(result | {"assessment": assessment and assessment.to_dict()})
    elif assessment is None:
        _print([selector.headline(), *selector.explanation()], notes)
    else:
        _print([*assessment.answer(), *assessment.evidence(), *assessment.method_details()], notes)


@_with_warnings
def compare(
    warned: list[str], file: Path, methods: str | None, as_json: bool, quiet: bool, family: str,
    seed: int, jobs: int | None, resamples: int | None, **options: Any,
) -> None:  # fmt: skip
    names = [
        name.strip().lower() for name in (methods or "stepwise,best-subset,mrmr,rfe").split(",")
    ]
    for name in names:
        check_choice("methods", name, METHODS)
    job, _ = _prepared(file, options)
    selectors = {name: build_selector(name, {}, job, family, seed, None) for name in names}
    if methods is None:
        selectors = {name: s for name, s in selectors.items() if not job.roles.unusable_by(s)}
    for selector in selectors.values():
        job.roles.for_fit(selector)
    result = shortlist.compare(
        selectors, _frame(job, "compare"), job.target, n_resamples=resamples or 20,
        random_state=seed, n_jobs=jobs, verbose=not quiet, **job.roles.values,
    )  # fmt: skip
    first = result.selectors[names[0]]
    if as_json:
        _print_json(result.to_dict() | _facts(job, first, warned))
    else:
        _print(list(result.summary().parts), job.decisions(first))


@_with_warnings
def fit(warned: list[str], file: Path, as_json: bool, family: str, **options: Any) -> None:
    job, options = _prepared(file, options)
    selector, X = build_selector("stepwise", options, job, family, 0, None), _frame(job, "fit")
    roles = job.roles.for_fit(selector)
    with muted():
        terms = selector.design_for(selector.read(X, job.target, **roles)).terms.names
    selector.set_params(include=terms).fit(X, job.target, **roles)
    if as_json:
        _print_json(
            {"terms": terms, "model": _model(selector.model_)} | _facts(job, selector, warned)
        )
        return
    model, parts = selector.model_, []
    is_own = model.family not in PRINTED_BY_STATSMODELS or "sample_weight" in roles
    if is_own or model.is_firth or model.cov_type != "classical":
        # statsmodels' summary would show other coefficients, errors or figures than the model has.
        parts = [model.coefficient_grid(), model.fit_grid(), *model.checks()]
    else:
        table = str(selector.to_statsmodels(X, job.target, **roles).summary())
        click.echo("\n".join(map(printable, table.split("\n"))) + "\n")
    notes = job.decisions(selector)
    if aliased := np.array(model.column_names)[~model.is_estimated].tolist():
        notes.append(f"Left out {in_words(aliased)} (aliased: the other columns determine it).")
    _print([model.description(), *parts], notes)


def _prepared(
    file: Path, options: dict[str, Any], streams: bool = False
) -> tuple[Job, dict[str, Any]]:
    """The job, and the method's own options that were set."""
    warnings.simplefilter("ignore", LeftOutWarning)  # the result lists these
    given = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    formula = {"formula": given["formula"]} if "formula" in given else {}
    file_options, column_options = (
        kind(**{f.name: given.pop(f.name) for f in fields(kind) if f.name in given})
        for kind in (FileOptions, ColumnOptions)
    )
    return Job.prepare(file, file_options, column_options, streams), given | formula  # type: ignore[arg-type]


def _frame(job: Job, reason: str) -> Any:
    if job.is_lazy:
        click.echo(
            f"Loading all {job.n_rows:,} rows, since {reason} needs them in memory.", err=True
        )
    return job.frame()


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError(
            '--scheduler needs Dask. Install the extra: pip install ".[dask]".'
        ) from error
    from joblib import parallel_config

    with Client(address, timeout=10), parallel_config(backend="dask", n_jobs=-1):
        yield


def _facts(job: Job, selector: Any, warned: list[str]) -> dict[str, Any]:
    return {
        "target": job.target,
        "task": selector.task_,
        "n_rows": selector.model_.nobs if selector.abilities.families else job.n_rows,
        "left_out": job.left_out | selector.left_out_,
        "warnings": list(map(as_options, warned)),
        **{role: job.roles.columns.get(role) for role in ROLES},
        "likely_leaks": [name for name in job.leaks if name not in selector.left_out_],
        "notes": job.decisions(selector),
    }


def _search(selector: Any) -> dict[str, Any]:
    """Where stepwise wins a race, the keys of a search are its own."""
    if not selector.abilities.races:
        return _path(selector)
    race = {
        name: getattr(selector, f"{name}_")
        for name in ("judge", "reason", "scoring", "n_rows_raced")
    }
    return (
        _path(selector)
        | _path(selector.stepwise_ or selector)
        | {"winner": selector.method_}
        | race
    )


def _path(selector: Any) -> dict[str, Any]:
    lists: dict[str, Any] = {"steps": [], "subsets": [], "history": []}
    if path := selector.abilities.path:
        lists[path.rstrip("_")] = list(map(asdict, getattr(selector, path)))
    single = {
        name: getattr(selector, f"{name}_", None)
        for name in ("criterion", "stop_reason", "optimal", "gap")
    }
    return (
        lists | single | {"model": _model(selector.model_) if selector.abilities.families else None}
    )


def _model(model: Any) -> dict[str, Any]:
    values = (np.ravel(each, "F").tolist() for each in (model.params, model.bse, model.pvalues))
    rows = zip(model.coefficient_labels, *values, strict=True)
    keys = ("name", "estimate", "std_error", "p_value")
    figures = {
        name: getattr(model, name)
        for name in ("family", "classes", "rsquared", "llf", "aic", "bic", "cov_type", "is_firth")
    }
    figures |= model.estimates.family.figures()
    if isinstance(model, CoxModel):
        tests = model.proportional_hazards.dropna().rename_axis("term").reset_index()
        figures |= {"n_events": model.n_events, "concordance": model.concordance}
        figures["proportional_hazards"] = tests.to_dict("records")
    return figures | {"coefficients": [dict(zip(keys, row, strict=True)) for row in rows]}


def _print(parts: list[Any], notes: list[str]) -> None:
    click.echo(Summary([*parts, Bullets("What was done to the data", notes)]))


def _print_json(result: dict[str, Any]) -> None:
    click.echo(
        json.dumps({"format_version": FORMAT_VERSION} | _finite(result), indent=2, default=str)
    )


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value
