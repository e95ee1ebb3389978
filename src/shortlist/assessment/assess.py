"""Repeat a selection on parts of the rows, to learn how far to trust it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shortlist._types import Array, Fold, OnStatus
from shortlist.assessment.comparison import Comparison, Contender
from shortlist.assessment.hidden_groups import number_columns
from shortlist.assessment.in_time import in_later_rows
from shortlist.assessment.result import Assessment
from shortlist.assessment.second_look import with_second_look
from shortlist.assessment.setting_up import ANSWER_SHARE, ByRow, Start
from shortlist.assessment.study import Refit, Study, with_time_share
from shortlist.data.checks import check_count, listed, recorded, warn
from shortlist.data.design import Design
from shortlist.data.outcomes import ROLES
from shortlist.data.rows import Sample
from shortlist.display.decisions import decisions
from shortlist.display.progress import progress
from shortlist.display.summary import counted, in_words
from shortlist.measures.stability import multi_split_p_values, stability
from shortlist.measures.wild import tamed_columns
from shortlist.resampling.loop import Resampler
from shortlist.resampling.members import declares_itself
from shortlist.resampling.seeds import as_seed

TOO_FEW = "half of the data has too few {} or events to test its coefficients"
# A stand-in is chosen this much more often when the feature is absent than when it is present.
STANDS_IN = 0.25
RESIDUALS_SHOWN = 1500


def assess(
    selector: Any,
    X: Any,
    y: Any = None,
    estimator: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    n_resamples: int = 50,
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
) -> Assessment:
    """Select on all rows, then measure how well that predicts and how much of it is luck.

    Parameters
    ----------
    selector : selector or Pipeline
        One of ours or any scikit-learn selector. It is cloned.
    X, y
        As for the selector's `fit`.
    estimator : estimator, optional
        What predicts from the chosen columns. By default the selector's own model, or a wrapper's
        own estimator, or else the built-in linear or logistic model.
    cv : int, splitter or list of splits
        Folds for the scores. Selection, encoding and imputing are redone in each.
    scoring : str or callable, optional
        By default R², ROC AUC for two classes, or balanced accuracy for more; "concordance" for
        survival and ordered classes; and "deviance_explained" for amounts, trials and the
        negative binomial.
    n_resamples : int
        Half-samples for the frequencies and the p-values.
    groups : array-like, optional
        Rows of one group fall on the same side of a split, and are tested as one. Without it,
        copied rows and rows that share several columns' values are groups; False stops that.
    time : array-like, optional
        Numbers or dates. Folds look forward, and resamples come in blocks. A time-series splitter
        as `cv`, or rows that each resemble the last, make the rows' order the time; False stops
        the second.
    weight_kind : {"sampling", "counts", "precisions"}, optional
        By default the selector's.
    sample_weight, offset, event, entry, strata, trials, random_state, n_jobs, verbose
        As for a selector.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from shortlist import StepwiseSelector
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> result = assess(StepwiseSelector(), X, y)
    >>> round(result.score, 1), result.frequencies["bmi"], result.p_values["bmi"] < 0.001
    (0.5, 1.0, True)
    """
    check_count("n_resamples", n_resamples, 2)
    parts = dict(zip(ROLES, (event, entry, strata, trials), strict=True))
    by_row, seed = (
        ByRow(sample_weight, offset, groups, time, weight_kind, parts),
        as_seed(random_state),
    )
    with recorded() as warned, progress("Assessing", verbose) as on_status:
        start = Start.of(selector, X, y, by_row, estimator, cv, scoring, seed)
        study, fitted, folds = start.study, start.fitted, start.study.restricted(start.folds)
        resampler = _sharing_time(study, len(folds) + n_resamples, n_jobs, on_status)
        on_folds, on_halves = _repeat(resampler, folds, n_resamples, True)
        fold_scores = {
            "selected": [refit.score for refit in on_folds],
            "all_features": resampler.run(Study.all_features, folds, seed, 1, noun="all features"),
            "baseline": resampler.run(Study.baseline, folds, seed, 1, noun="no features"),
        }
        n_unproven = _count_unproven([*on_folds, *on_halves])
    selected, design = study.chosen(fitted), study.design
    names, supports = _supports(study, selected, on_halves)
    p_values, untested = _p_values(study, selected, names, on_halves)
    return Assessment(
        selector=fitted,
        selected=selected,
        forced=list(study.forced),
        target=design.target.name,
        task=design.target.task,
        n_rows=study.sample.n_rows,
        scoring=study.scoring,
        scored_by=study.scorer.name,
        all_features_scored_by=study.scorer.name_for_all_features,
        fold_scores=fold_scores,
        n_resamples=n_resamples,
        resampled=_resampled(study),
        frequencies=dict(zip(names, supports.mean(axis=0).tolist(), strict=True)),
        stability=_stability(study, names, supports),
        p_values=p_values,
        untested=untested,
        later=_later(study, selected, untested),
        substitutes={name: _substitutes(supports, names.index(name), names) for name in selected},
        n_unproven=n_unproven,
        notes=decisions(design, start.n_rows_given, getattr(fitted, "left_out_", {}))
        + _wild_cells_note(design)
        + [f"{what}; {name}=False changes that." for name, what in start.noticed.items()],
        noticed=start.noticed,
        warnings=warned,
        categories=[design.sample.table.names[c] for c in design.column_encoding.levels],
        residuals=_residuals(fitted, study.sample, seed),
    )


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
    parts = dict(zip(ROLES, (event, entry, strata, trials), strict=True))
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
            resampler = _sharing_time(study, len(folds) + n_resamples, n_jobs, on_status)
            on_folds, on_halves = _repeat(resampler, study.restricted(folds), n_resamples, False)
        scores, chosen = np.array([refit.score for refit in on_folds]), study.chosen(start.fitted)
        steadiness = _stability(study, *_supports(study, chosen, on_halves))
        _count_unproven([*on_folds, *on_halves])
        figures = (
            float(scores.mean()),
            float(scores.std()),
            len(chosen),
            steadiness,
            start.seconds,
        )
        rows.append(Contender(str(name), *figures, chosen, study.scorer.name))
    return Comparison(first.study.scoring, rows, {name: s.fitted for name, s in starts.items()})


def _measure(study: Study) -> tuple[Any, ...]:
    own = (study.family.name, *study.family.figures().values())
    return (study.scoring, *own * (study.scoring == "deviance_explained"))


def _sharing_time(
    study: Study, n_refits: int, n_jobs: int | None, on_status: OnStatus
) -> Resampler[Study]:
    template = with_time_share(study.template, (1 - ANSWER_SHARE) / n_refits)
    return Resampler(replace(study, template=template), n_jobs, on_status)


def _repeat(
    resampler: Resampler[Study], folds: Sequence[Fold], n_resamples: int, with_tests: bool
) -> tuple[list[Refit], list[Refit]]:
    study = resampler.shared
    halves = map(study.half, range(n_resamples))
    on_half = partial(Study.on_half, with_tests=with_tests)
    return (
        resampler.run(Study.on_fold, folds, study.seed, 1, noun="fold"),
        resampler.run(on_half, halves, study.seed, 2, noun="half-sample"),
    )


def _supports(study: Study, selected: list[str], refits: list[Refit]) -> tuple[list[str], Array]:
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


def _stability(study: Study, names: list[str], supports: Array) -> float:
    return stability(supports[:, [name not in study.forced for name in names]])


def _p_values(
    study: Study, selected: list[str], names: list[str], refits: list[Refit]
) -> tuple[dict[str, float], dict[str, str]]:
    """With the picks for which there is no test, and why. Their p-value is 1."""
    position, by_split = (
        {name: i for i, name in enumerate(names)},
        np.ones((len(refits), len(names))),
    )
    times_chosen = np.zeros(len(names))
    for row, refit in zip(by_split, refits, strict=True):
        own = [position[name] for name in refit.chosen]
        row[own], times_chosen[own] = refit.p_values, times_chosen[own] + 1
    is_untested = np.isnan(by_split).sum(axis=0) > times_chosen / 2
    combined = multi_split_p_values(np.nan_to_num(by_split, nan=1))
    p_values = dict(zip(names, np.where(is_untested, 1.0, combined).tolist(), strict=True))
    reasons = {n: TOO_FEW.format(_resampled(study)) for n in selected if is_untested[position[n]]}
    raised, doubts = with_second_look(study, selected, p_values)
    p_values, reasons = p_values | raised, reasons | {n: doubts[n] for n in selected if n in doubts}
    return p_values, {name: why for name, why in reasons.items() if name not in study.forced}


def _later(study: Study, selected: list[str], untested: Mapping[str, str]) -> dict[str, str]:
    if study.time is None or not (terms := study.terms(selected)):
        return {}
    setting = (study.design, study.family, tuple(terms.values()), study.time)
    words = dict(zip(terms, in_later_rows(*setting, study.blocks), strict=True))
    return {n: "untested" if n in untested else words.get(n, "untested") for n in selected}


def _resampled(study: Study) -> str:
    kinds = {"groups": study.groups, "blocks of time": study.blocks}
    return " and ".join(kind for kind, codes in kinds.items() if codes is not None) or "rows"


def _substitutes(supports: Array, feature: int, names: list[str]) -> dict[str, float]:
    """Up to three stand-ins, with how often each is chosen when the feature is not."""
    absent, present = supports[~supports[:, feature]], supports[supports[:, feature]]
    if len(absent) < 3:
        return {}
    shares = absent.mean(axis=0)
    lift = shares - (present.mean(axis=0) if len(present) else 0)
    # A few half-samples differ by chance alone, and there are many candidates to do so.
    overall, sizes = supports.mean(axis=0), 1 / len(absent) + 1 / max(len(present), 1)
    lift[lift < 2.5 * np.sqrt(overall * (1 - overall) * sizes)] = 0
    return {
        names[i]: float(shares[i])
        for i in np.argsort(-lift, kind="stable")[:3]
        if lift[i] >= STANDS_IN
    }


def _wild_cells_note(design: Design) -> list[str]:
    table, columns = design.sample.table, number_columns(design)
    if table.is_sparse:
        return []
    names = [table.names[columns[i]] for i, _ in tamed_columns(table.numbers(columns).T)]
    return [
        f"A few cells of {in_words(names, 6)} lie far from all others, and can hide an effect from "
        "a linear model. If they are errors or codes, mark them as missing."
    ] * bool(names)


def _count_unproven(refits: list[Refit]) -> int:
    if count := sum(not refit.is_proven for refit in refits):
        warn(f"{counted(count, 'refit')} ran out of its share of time_limit= before a proof.")
    return count


def _residuals(fitted: Any, sample: Sample, seed: int) -> tuple[Array, Array] | None:
    has_model = declares_itself(fitted) and fitted.abilities.families
    if not (has_model and fitted.model_.estimates.family.is_least_squares):
        return None
    rows = np.sort(np.random.default_rng(seed).permutation(sample.n_rows)[:RESIDUALS_SHOWN])
    return fitted.model_.fitted_and_residuals(sample.view(rows))
