"""Repeat a selection on parts of the rows, to learn how far to trust it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from shortlist._types import Array, Fold, OnStatus
from shortlist.assessment.comparison import Comparison, Contender
from shortlist.assessment.result import Assessment
from shortlist.assessment.study import Refit, Study, read, with_time_share
from shortlist.data.checks import check_count, listed, warn
from shortlist.data.rows import Sample
from shortlist.display.decisions import decisions
from shortlist.display.progress import progress
from shortlist.display.summary import counted
from shortlist.measures.stability import multi_split_p_values, stability
from shortlist.resampling.folds import half_sample, make_folds
from shortlist.resampling.loop import Resampler, fit_on_all_rows
from shortlist.resampling.members import declares_itself
from shortlist.resampling.seeds import as_seed

# Of a time limit, the selection on all rows gets this share, and the refits share the rest.
ANSWER_SHARE = 0.5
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
        What predicts from the chosen columns. By default the built-in linear or logistic model.
    cv : int, splitter or list of splits
        Folds for the scores. Selection, encoding and imputing are redone in each.
    scoring : str or callable, optional
        By default R², ROC AUC for two classes, or balanced accuracy for more.
    n_resamples : int
        Half-samples for the frequencies and the p-values.
    groups : array-like, optional
        Rows of one group always fall on the same side of a split.
    sample_weight, random_state, n_jobs, verbose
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
    sample, seed = read(selector, X, y, sample_weight, groups), as_seed(random_state)
    study = Study.of(selector, sample, estimator, scoring, seed)
    folds = study.restricted(make_folds(cv, sample, study.is_classes, seed))
    with progress("Assessing", verbose) as on_status:
        fitted = fit_on_all_rows(with_time_share(selector, ANSWER_SHARE), study.sample, seed)
        resampler = _sharing_time(study, len(folds) + n_resamples, n_jobs, on_status)
        on_folds, on_halves = _repeat(resampler, folds, n_resamples, True)
        fold_scores = {
            "selected": [refit.score for refit in on_folds],
            "all_features": resampler.run(
                Study.all_features, folds, seed, 1, noun="all features, fold"
            ),
            "baseline": [study.baseline(fold) for fold in folds],
        }
    selected = study.chosen(fitted)
    names, supports = _supports(study, selected, on_halves)
    by_split = np.ones(supports.shape)
    position = {name: i for i, name in enumerate(names)}
    for row, refit in zip(by_split, on_halves, strict=True):
        assert refit.p_values is not None
        row[[position[name] for name in refit.chosen]] = np.minimum(
            1, len(refit.chosen) * refit.p_values
        )
    return Assessment(
        selector=fitted,
        selected=selected,
        target=study.design.target.name,
        task=study.design.target.task,
        n_rows=study.sample.n_rows,
        scoring=study.scoring.name,
        fold_scores=fold_scores,
        n_resamples=n_resamples,
        frequencies=dict(zip(names, supports.mean(axis=0).tolist(), strict=True)),
        stability=stability(supports),
        p_values=dict(zip(names, multi_split_p_values(by_split).tolist(), strict=True)),
        substitutes={name: _substitutes(supports, position[name], names) for name in selected},
        n_unproven=_count_unproven([*on_folds, *on_halves]),
        notes=decisions(
            study.design, sample.table.native.shape[0], getattr(fitted, "left_out_", {})
        ),
        categories=[
            study.design.source.head.table.names[c] for c in study.design.column_encoding.levels
        ],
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
    seed, studies = as_seed(random_state), {}
    for name, selector in selectors.items():
        sample = read(selector, X, y, sample_weight, groups)
        studies[name] = Study.of(selector, sample, estimator, scoring, seed)
    first = next(iter(studies.values()))
    if odd := [name for name, study in studies.items() if study.is_classes != first.is_classes]:
        raise ValueError(
            f"{listed(odd)} and the first selector differ on whether the target is classes, so "
            "their scores cannot be compared. Set task= or family= alike."
        )
    folds, rows, fits = make_folds(cv, sample, first.is_classes, seed), [], {}
    # Where only some methods drop rows with gaps, all are scored without them.
    shared = np.logical_and.reduce([study.kept for study in studies.values()])
    folds = [(train, test[shared[test]]) for train, test in folds]
    for name, study in studies.items():
        with progress(f"Comparing {name}", verbose) as on_status:
            start = perf_counter()
            fits[name] = fitted = fit_on_all_rows(
                with_time_share(selectors[name], ANSWER_SHARE), study.sample, seed
            )
            seconds = perf_counter() - start
            resampler = _sharing_time(study, len(folds) + n_resamples, n_jobs, on_status)
            on_folds, on_halves = _repeat(resampler, study.restricted(folds), n_resamples, False)
        scores, chosen = np.array([refit.score for refit in on_folds]), study.chosen(fitted)
        steadiness = stability(_supports(study, chosen, on_halves)[1])
        _count_unproven([*on_folds, *on_halves])
        figures = (float(scores.mean()), float(scores.std()), len(chosen), steadiness, seconds)
        rows.append(Contender(str(name), *figures, chosen))
    return Comparison(first.scoring.name, rows, fits)


def _sharing_time(
    study: Study, n_refits: int, n_jobs: int | None, on_status: OnStatus
) -> Resampler[Study]:
    template = with_time_share(study.template, (1 - ANSWER_SHARE) / n_refits)
    return Resampler(replace(study, template=template), n_jobs, on_status)


def _repeat(
    resampler: Resampler[Study], folds: Sequence[Fold], n_resamples: int, with_tests: bool
) -> tuple[list[Refit], list[Refit]]:
    study = resampler.shared
    halves = (
        half_sample(study.sample, study.is_classes, study.seed, i) for i in range(n_resamples)
    )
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
