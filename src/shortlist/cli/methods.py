"""Build the selector that `--method` and its options ask for."""

from typing import Any

import shortlist
from shortlist.cli.job import Job
from shortlist.families import task_of_family
from shortlist.resampling.folds import Shuffled

# For each method: its class, and the parameter that each of its own options sets.
_SAME = {name: name for name in ("criterion", "max_features", "formula")}
_SCORED = {"cv": "cv", "scoring": "scoring"}
METHODS: dict[str, tuple[str, dict[str, str]]] = {
    "stepwise": (
        "StepwiseSelector",
        _SAME | {name: name for name in ("direction", "threshold_in", "threshold_out")},
    ),
    "best-subset": (
        "BestSubsetSelector",
        _SAME | {name: name for name in ("min_features", "n_best", "all_sizes", "time_limit")},
    ),
    "mrmr": ("mRMR", {"k": "k", "score_func": "score_func"}),
    "rfe": ("RFECV", _SCORED | {"k": "n_features_to_select", "step": "step"}),
    "sequential": (
        "SequentialSelector",
        _SCORED
        | {
            "k": "n_features_to_select",
            "direction": "direction",
            "floating": "floating",
            "tol": "tol",
        },
    ),
    "genetic": (
        "AGA",
        {"cv": "cv", "scoring": "metric", "max_features": "max_features", "tol": "tol"}
        | {"population": "m", "generations": "max_generations"},
    ),
}
ENSEMBLE_OPTIONS = {"combine": "combine", "votes": "threshold"}


def build_selector(
    method: str, options: dict[str, Any], job: Job, family: str, seed: int, jobs: int | None
) -> Any:
    """`options` holds only what the user set."""
    options = dict(options)
    if method == "ensemble":
        own = {
            name: options.pop(option)
            for option, name in ENSEMBLE_OPTIONS.items()
            if option in options
        }
        if own.get("threshold", 0) >= 1:
            own["threshold"] = int(own["threshold"])
        if not own:
            # A majority vote can leave nothing where correlated columns take turns.
            own["combine"] = "mean-rank"
        member = build_selector(options.pop("member", "stepwise"), options, job, family, seed, None)
        return shortlist.EnsembleFS(member, n_jobs=jobs, random_state=seed, **own)
    name, parameters = METHODS[method]
    if foreign := [option for option in options if option not in parameters]:
        takes = ", ".join(map(flag, parameters))
        raise ValueError(f"{flag(foreign[0])} does not apply to {method}, which takes {takes}.")
    params = {parameters[option]: value for option, value in options.items()}
    if params.keys() & {"threshold_in", "threshold_out"} and params.get(
        "criterion", "auto"
    ) not in ("auto", "pvalue"):
        raise ValueError(
            "--threshold-in and --threshold-out are for --criterion pvalue. Leave them out."
        )
    n_columns = len(job.data.schema) - 1
    if method == "mrmr":
        params.setdefault("k", max(min(10, (n_columns + 1) // 2), len(job.shared["include"] or ())))
    if method == "rfe":
        name = _set_up_rfe(params, job, n_columns)
    selector = getattr(shortlist, name)()
    common = job.shared | {
        "family": family,
        "task": task_of_family(family),
        "random_state": seed,
        "n_jobs": jobs,
    }
    return selector.set_params(
        **{k: v for k, v in common.items() if k in selector.get_params()} | params
    )


def can_stream(selector: Any) -> bool:
    kind = type(selector).__name__
    if kind == "mRMR":
        return "R" not in selector.score_func
    if kind == "RFE":
        return selector.task == "regression"
    return kind in ("StepwiseSelector", "BestSubsetSelector") and selector.formula is None


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def _set_up_rfe(params: dict[str, Any], job: Job, n_columns: int) -> str:
    # One term a round means a fit for each column, which only many rows and columns make slow.
    params.setdefault(
        "step", max(1, n_columns // 100) if job.n_rows > 200 else max(1, n_columns // 2000)
    )
    if "n_features_to_select" in params:
        if "cv" in params or "scoring" in params:
            raise ValueError("With --k, rfe needs no --cv or --scoring. Leave them, or --k, out.")
        return "RFE"
    params |= {"cv": Shuffled(params.get("cv", 5)), "one_standard_error": True}
    return "RFECV"
