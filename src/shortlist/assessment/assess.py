"""Repeat a selection on parts of the rows, to learn how far to trust it."""

from dataclasses import replace
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.assessment.in_time import in_later_rows
from shortlist.assessment.repeating import (
    count_unproven,
    repeat,
    sharing_time,
    stability_of,
    supports_of,
)
from shortlist.assessment.result import Assessment
from shortlist.assessment.second_look import with_second_look
from shortlist.assessment.setting_up import ByRow, Start
from shortlist.assessment.study import Refit, Study
from shortlist.assessment.tree_check import missed_by, tree_scores, with_curves_tested
from shortlist.data.checks import check_count, recorded
from shortlist.data.copies import number_columns
from shortlist.data.design import Design
from shortlist.data.outcomes import target_parts
from shortlist.data.rows import Sample
from shortlist.display.decisions import decisions
from shortlist.display.progress import progress
from shortlist.display.summary import in_words
from shortlist.learners.estimators import is_trees
from shortlist.measures.stability import multi_split_p_values
from shortlist.measures.wild import tamed_columns
from shortlist.report.findings import CONFIRMED_BELOW
from shortlist.resampling.members import declares_itself, predictor_of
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
    estimator : estimator or "trees", optional
        What predicts from the chosen columns. By default the selector's own model, trees or
        estimator, or else the built-in linear or logistic model.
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
    parts = target_parts(event, entry, strata, trials)
    by_row, seed = (
        ByRow(sample_weight, offset, groups, time, weight_kind, parts),
        as_seed(random_state),
    )
    with recorded() as warned, progress("Assessing", verbose) as on_status:
        start = Start.of(selector, X, y, by_row, estimator, cv, scoring, seed)
        study, fitted, folds = start.study, start.fitted, start.study.restricted(start.folds)
        resampler = sharing_time(study, len(folds) + n_resamples, n_jobs, on_status)
        on_folds, on_halves = repeat(resampler, folds, n_resamples, True)
        fold_scores = {
            "selected": [refit.score for refit in on_folds],
            "all_features": resampler.run(Study.all_features, folds, seed, 1, noun="all features"),
            "baseline": resampler.run(Study.baseline, folds, seed, 1, noun="no features"),
        }
        fold_scores |= tree_scores(study, fitted, folds, fold_scores["selected"])
        n_unproven = count_unproven([*on_folds, *on_halves])
    selected, design = study.chosen(fitted), study.design
    names, supports = supports_of(study, selected, on_halves)
    p_values, untested, curved = _p_values(study, selected, names, on_halves)
    result = Assessment(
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
        stability=stability_of(study, names, supports),
        p_values=p_values,
        untested=untested,
        curved=curved,
        missed=[],
        pairs=list(getattr(fitted, "pairs_", ())),
        later=_later(study, selected, [*untested, *curved]),
        substitutes={name: _substitutes(supports, names.index(name), names) for name in selected},
        n_unproven=n_unproven,
        notes=decisions(
            design,
            start.n_rows_given,
            getattr(fitted, "left_out_", {}),
            is_trees(predictor_of(fitted)),
        )
        + _wild_cells_note(study.on_own_columns)
        + [f"{what}; {name}=False changes that." for name, what in start.noticed.items()],
        noticed=start.noticed,
        warnings=warned,
        categories=[design.sample.table.names[c] for c in design.column_encoding.levels],
        residuals=_residuals(fitted, study.sample, seed),
    )
    return replace(result, missed=missed_by(study, fitted)) if result.trees_do_better else result


def _p_values(
    study: Study, selected: list[str], names: list[str], refits: list[Refit]
) -> tuple[dict[str, float], dict[str, str], list[str]]:
    """With the picks for which there is no test, and why; and those that only trees confirm."""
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
    p_values, curved = with_curves_tested(study, selected, p_values, refits)
    too_few = TOO_FEW.format(_resampled(study))
    reasons = {n: too_few for n in selected if is_untested[position[n]] and p_values[n] == 1}
    raised, doubts = with_second_look(study, selected, p_values)
    p_values, reasons = p_values | raised, reasons | {n: doubts[n] for n in selected if n in doubts}
    reasons = {name: why for name, why in reasons.items() if name not in study.forced}
    return p_values, reasons, [name for name in curved if p_values[name] < CONFIRMED_BELOW]


def _later(study: Study, selected: list[str], untested: list[str]) -> dict[str, str]:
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


def _residuals(fitted: Any, sample: Sample, seed: int) -> tuple[Array, Array] | None:
    has_model = declares_itself(fitted) and fitted.abilities.families
    if not (has_model and fitted.model_.estimates.family.is_least_squares):
        return None
    rows = np.sort(np.random.default_rng(seed).permutation(sample.n_rows)[:RESIDUALS_SHOWN])
    return fitted.model_.fitted_and_residuals(sample.view(rows))
