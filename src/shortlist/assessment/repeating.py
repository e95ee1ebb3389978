"""Run a study's refits, and count what they chose."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shortlist._types import Array, Fold, OnStatus
from shortlist.assessment.setting_up import ANSWER_SHARE
from shortlist.assessment.study import Refit, Study, with_time_share
from shortlist.data.checks import warn
from shortlist.display.summary import counted
from shortlist.measures.stability import stability
from shortlist.resampling.loop import Resampler


def sharing_time(
    study: Study, n_refits: int, n_jobs: int | None, on_status: OnStatus
) -> Resampler[Study]:
    template = with_time_share(study.template, (1 - ANSWER_SHARE) / n_refits)
    return Resampler(replace(study, template=template), n_jobs, on_status)


def repeat(
    resampler: Resampler[Study], folds: Sequence[Fold], n_resamples: int, with_tests: bool
) -> tuple[list[Refit], list[Refit]]:
    study = resampler.shared
    halves = map(study.half, range(n_resamples))
    on_half = partial(Study.on_half, with_tests=with_tests)
    return (
        resampler.run(Study.on_fold, folds, study.seed, 1, noun="fold"),
        resampler.run(on_half, halves, study.seed, 2, noun="half-sample"),
    )


def supports_of(study: Study, selected: list[str], refits: list[Refit]) -> tuple[list[str], Array]:
    """The candidates, and for each refit which of them it chose."""
    seen = (name for refit in refits for name in refit.chosen)
    position = {
        name: i
        for i, name in enumerate(dict.fromkeys([*study.design.terms.names, *selected, *seen]))
    }
    supports = np.zeros((len(refits), len(position)), dtype=bool)
    for row, refit in zip(supports, refits, strict=True):
        row[[position[name] for name in refit.chosen]] = True
    return list(position), supports


def stability_of(study: Study, names: list[str], supports: Array) -> float:
    return stability(supports[:, [name not in study.forced for name in names]])


def count_unproven(refits: list[Refit]) -> int:
    if count := sum(not refit.is_proven for refit in refits):
        warn(f"{counted(count, 'refit')} ran out of its share of time_limit= before a proof.")
    return count
