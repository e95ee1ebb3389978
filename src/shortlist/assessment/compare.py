"""Score several selectors on the same folds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shortlist.assessment.comparison import Comparison, Contender
from shortlist.assessment.repeating import (
    count_unproven,
    repeat,
    sharing_time,
    stability_of,
    supports_of,
)
from shortlist.assessment.setting_up import ByRow, Start
from shortlist.assessment.study import Study
from shortlist.data.checks import check_count, listed
from shortlist.data.outcomes import target_parts
from shortlist.display.progress import progress
from shortlist.resampling.seeds import as_seed


def compare(
    selectors: Mapping[str, Any],
    X: Any,
    y: Any = None,
    estimator: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    n_resamples: int = 20,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    weight_kind: str | None = None,
    offset: Any = None,
    time: Any = None,
    event: Any = None,
    entry: Any = None,
    strata: Any = None,
    trials: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Score several selectors, by name, on the same folds. The parameters are `assess`'s.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from shortlist import StepwiseSelector, mRMR
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> compare({"stepwise": StepwiseSelector(), "mrmr": mRMR(k=2)}, X, y).agreed
    ['bmi', 's5']
    """
    if not isinstance(selectors, Mapping) or not selectors:
        raise ValueError('selectors must be a dict such as {"stepwise": StepwiseSelector()}.')
    check_count("n_resamples", n_resamples, 2)
    parts = target_parts(event, entry, strata, trials)
    by_row, seed = (
        ByRow(sample_weight, offset, groups, time, weight_kind, parts),
        as_seed(random_state),
    )
    cv = list(cv) if isinstance(cv, Iterator) else cv
    with progress("Selecting", verbose):
        starts = {
            name: Start.of(selector, X, y, by_row, estimator, cv, scoring, seed)
            for name, selector in selectors.items()
        }
    first = next(iter(starts.values()))
    if odd := [name for name, s in starts.items() if s.study.is_classes != first.study.is_classes]:
        raise ValueError(
            f"{listed(odd)} and the first selector differ on whether the target is classes, so "
            "their scores cannot be compared. Set task= or family= alike."
        )
    if odd := [name for name, s in starts.items() if not _have_same_parts(s.study, first.study)]:
        raise ValueError(
            f"{listed(odd)} and the first selector have different events, strata or trials, so "
            "their scores cannot be compared. Give all the same event=, strata= or trials=."
        )
    measures = {_measure(start.study) for start in starts.values()}
    if len(measures) > 1:
        # Each family has its own deviance, and some their own default score.
        usual = "balanced_accuracy" if first.study.is_classes else "r2"
        starts = {
            name: replace(start, study=start.study.scored_by(usual))
            for name, start in starts.items()
        }
        first = next(iter(starts.values()))
    if odd := [name for name, s in starts.items() if s.given.n_rows != first.given.n_rows]:
        raise ValueError(
            f"{listed(odd)} and the first selector weigh rows differently. Give weight_kind=."
        )
    # The folds of a study that found rows to belong together serve for all.
    folds = max(starts.values(), key=lambda start: len(start.study.groupings)).folds
    # Where only some methods drop rows with gaps, all are scored without them.
    shared = np.logical_and.reduce([start.study.kept for start in starts.values()])
    folds, rows = [(train, test[shared[test]]) for train, test in folds], []
    for name, start in starts.items():
        study = start.study
        with progress(f"Comparing {name}", verbose) as on_status:
            resampler = sharing_time(study, len(folds) + n_resamples, n_jobs, on_status)
            on_folds, on_halves = repeat(resampler, study.restricted(folds), n_resamples, False)
        scores, chosen = np.array([refit.score for refit in on_folds]), study.chosen(start.fitted)
        steadiness = stability_of(study, *supports_of(study, chosen, on_halves))
        count_unproven([*on_folds, *on_halves])
        figures = (
            float(scores.mean()),
            float(scores.std()),
            len(chosen),
            steadiness,
            start.seconds,
        )
        rows.append(Contender(str(name), *figures, chosen, study.scorer.name))
    return Comparison(first.study.scoring, rows, {name: s.fitted for name, s in starts.items()})


def _have_same_parts(*studies: Study) -> bool:
    """Of the target, on the rows that both keep."""
    if len({study.design.target.kind for study in studies}) > 1:
        return False
    if len({len(study.kept) for study in studies}) > 1:
        return True
    shared = np.logical_and(*(study.kept for study in studies))
    first, second = [
        getattr(s.design.sample.view(np.flatnonzero(shared[s.kept])).y, "parts", 0) for s in studies
    ]
    return np.array_equal(first, second)


def _measure(study: Study) -> tuple[Any, ...]:
    own = (study.family.name, *study.family.figures().values())
    return (study.scoring, *own * (study.scoring == "deviance_explained"))
