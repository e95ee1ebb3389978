"""Read an assessment's input, and find out which of its rows belong together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from time import perf_counter
from typing import Any, Self

import numpy as np

from shortlist._types import Fold
from shortlist.assessment.hidden_groups import hidden_groups
from shortlist.assessment.in_time import (
    blocks_for,
    follows_rows,
    lays_out_rows,
    may_follow_rows,
)
from shortlist.assessment.study import Study, with_time_share
from shortlist.data.checks import check_choice
from shortlist.data.rows import Sample, as_sample
from shortlist.data.weights import WEIGHT_KINDS, repeated
from shortlist.learners.estimators import cloned
from shortlist.learners.tracing import steps_of
from shortlist.resampling.loop import fit_on_all_rows
from shortlist.resampling.members import check_can_be_refitted, declares_itself
from shortlist.resampling.time import look_forward

# Of a time limit, the selection on all rows gets this share, and the refits share the rest.
ANSWER_SHARE = 0.5


@dataclass(frozen=True)
class ByRow:
    """As the user gave them. False for `groups` or `time` says that there is none to notice."""

    sample_weight: Any
    offset: Any
    groups: Any
    time: Any
    weight_kind: str | None
    parts: Mapping[str, Any]
    """Of the target, by role."""


@dataclass(frozen=True)
class Start:
    """The selection on all rows, and how its repeats are to be drawn."""

    study: Study
    fitted: Any
    seconds: float
    given: Sample
    folds: list[Fold]
    """As positions in `given`."""
    noticed: dict[str, str]
    """What was found without being told, by the parameter that would have told it."""

    @property
    def n_rows_given(self) -> int:
        return max(self.given.table.native.shape[0], self.given.n_rows)

    @classmethod
    def of(
        cls, selector: Any, X: Any, y: Any, by_row: ByRow, estimator: Any, cv: Any, scoring: Any,
        seed: int,
    ) -> Self:  # fmt: skip
        selector, given, is_repeated = _read(selector, X, y, by_row)
        study, noticed = Study.of(selector, given, estimator, scoring, seed), {}
        began = perf_counter()
        fitted = fit_on_all_rows(with_time_share(selector, ANSWER_SHARE), study.sample, seed)
        seconds = perf_counter() - began
        study = study.answered_by(fitted)
        terms = tuple(study.terms(study.chosen(fitted)).values())

        if by_row.groups is None and (hidden := hidden_groups(study.on_own_columns)):
            study = replace(study, groups=hidden.codes)
            noticed["groups"] = f"{hidden.reason}, so such rows were taken as groups"
        folds = None if isinstance(cv, Integral) else study.folds(cv, given)
        in_order = np.arange(study.sample.n_rows)
        target = study.design.target.encode(study.design.sample.y)
        if study.time is None and folds is not None and look_forward(folds):
            study = replace(study, time=in_order)
        elif by_row.time is None and study.groups is None and not is_repeated:
            if may_follow_rows(target) and (picks := study.picks(terms)) and follows_rows(picks):
                study = replace(study, time=in_order)
                noticed["time"] = "Each row is much like the last, so their order was taken as time"
            else:
                study = replace(study, may_drift=not lays_out_rows(target))
        if study.time is not None:
            picks = study.picks(terms)
            residuals = picks.residuals() if picks else target
            study = replace(study, blocks=blocks_for(residuals, study.time))
        return cls(study, fitted, seconds, given, folds or study.folds(cv, given), noticed)


def _read(selector: Any, X: Any, y: Any, by_row: ByRow) -> tuple[Any, Sample, bool]:
    """A clone that weighs as asked, the rows in time's order, and whether counts made them."""
    check_can_be_refitted(selector)
    selector = cloned(selector)
    ours = [step for step in steps_of(selector) if declares_itself(step)]
    kind = by_row.weight_kind or (ours[0].shared_options().weight_kind if ours else "sampling")
    check_choice("weight_kind", kind, WEIGHT_KINDS)
    for step in ours if by_row.weight_kind else ():
        step.set_params(weight_kind=kind)
    groups, time = (None if given is False else given for given in (by_row.groups, by_row.time))
    roles = {
        "sample_weight": by_row.sample_weight,
        "offset": by_row.offset,
        "groups": groups,
        "time": time,
        **by_row.parts,
    }
    if declares_itself(selector):
        sample = selector.read(X, y, **roles)
    elif y is None:
        raise ValueError("y is missing. Give the target's values, or its column's name.")
    else:
        sample = as_sample(X, y, **roles).weighted()
    is_repeated = kind == "counts" and by_row.sample_weight is not None
    sample = repeated(sample) if is_repeated else replace(sample, weight_kind=kind)
    if sample.time is not None and (np.diff(sample.time) < 0).any():
        sample = sample.view(sample.time.argsort(kind="stable"))
    return selector, sample, is_repeated
