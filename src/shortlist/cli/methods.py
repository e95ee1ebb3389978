"""Build the selector that `--method` and its options ask for."""

from typing import Any

from sklearn.model_selection import TimeSeriesSplit

import shortlist
from shortlist.catalogue import METHODS
from shortlist.cli.job import Job
from shortlist.families import task_of_family
from shortlist.selectors.ensemble import MEMBER_FOLDS


def default_method(options: dict[str, Any]) -> str:
    """A formula, or any other option that the race does not take, is stepwise's."""
    return "auto" if options.keys() <= shortlist.AutoSelector.command_options.keys() else "stepwise"


def build_selector(
    method: str, options: dict[str, Any], job: Job, family: str, seed: int, jobs: int | None
) -> Any:
    """`options` holds only what the user set."""
    if signs := options.get("signs"):
        known = {name.casefold(): name for name in job.source.names}
        own_names = {n: n if n in job.source.names else known.get(n.casefold(), n) for n in signs}
        options = options | {"signs": {own_names[name]: sign for name, sign in signs.items()}}
    kind = getattr(shortlist, METHODS[method])
    parameters = kind.command_options
    own = {parameters[option]: options[option] for option in options.keys() & parameters}
    others = {option: value for option, value in options.items() if option not in parameters}
    if "member" in parameters:
        member = options.get("member") or default_method(others)
        others = {"cv": MEMBER_FOLDS} | others if member == "auto" else others
        own[parameters["member"]] = build_selector(member, others, job, family, seed, None)
    elif others:
        takes = ", ".join(map(flag, parameters))
        raise ValueError(
            f"{flag(next(iter(others)))} does not apply to {method}, which takes {takes}."
        )
    common = {
        "family": family,
        "task": task_of_family(family),
        "random_state": seed,
        "n_jobs": jobs,
    }
    n_columns = len(set(job.data.schema.names) - {job.target, *job.roles.columns.values()})
    selector = kind.for_command(job.shared | common | own, job.n_rows, n_columns)
    roles = job.roles
    if (
        roles.columns.get("time") in roles.named
        and "groups" not in roles.columns
        and hasattr(selector, "cv")
    ):
        selector.set_params(cv=TimeSeriesSplit(options.get("cv", 5)))
    return selector


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
