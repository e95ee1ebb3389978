"""Repeat a selection on parts of the rows, to learn how far to trust it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np

from shortlist._types import Array, OnStatus
from shortlist.assessment.comparison import Comparison, Contender
from shortlist.assessment.study import Refit, Study, read, with_time_share
from shortlist.data.checks import check_count, listed, warn
from shortlist.data.rows import Sample
from shortlist.display.decisions import decisions
from shortlist.display.progress import progress
from shortlist.display.summary import counted
from shortlist.kernels.workers import Workers
from shortlist.learners.refitting import Fold
from shortlist.measures.stability import multi_split_p_values, stability
from shortlist.report.assessment import Assessment
from shortlist.resampling.folds import half_sample, make_folds
from shortlist.resampling.members import fit_on_rows
from shortlist.resampling.seeds import as_seed
from shortlist.selectors.model_based import ModelSelector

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
        fitted = fit_on_rows(with_time_share(selector, ANSWER_SHARE), study.sample, None, seed)
        workers = _sharing_time(study, len(folds) + n_resamples, n_jobs)
        on_folds, on_halves = _repeat(workers, folds, n_resamples, True, on_status)
        on_status("scoring all features")
        fold_scores = {
            "selected": [refit.score for refit in on_folds],
            "all_features": list(workers.map(Study.all_features, folds)),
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
            fits[name] = fitted = fit_on_rows(
                with_time_share(selectors[name], ANSWER_SHARE), study.sample, None, seed
            )
            seconds = perf_counter() - start
            workers = _sharing_time(study, len(folds) + n_resamples, n_jobs)
            on_folds, on_halves = _repeat(
                workers, study.restricted(folds), n_resamples, False, on_status
            )
        scores, chosen = np.array([refit.score for refit in on_folds]), study.chosen(fitted)
        steadiness = stability(_supports(study, chosen, on_halves)[1])
        _count_unproven([*on_folds, *on_halves])
        figures = (float(scores.mean()), float(scores.std()), len(chosen), steadiness, seconds)
        rows.append(Contender(str(name), *figures, chosen))
    return Comparison(first.scoring.name, rows, fits)


def _sharing_time(study: Study, n_refits: int, n_jobs: int | None) -> Workers[Study]:
    template = with_time_share(study.template, (1 - ANSWER_SHARE) / n_refits)
    return Workers(replace(study, template=template), n_jobs)


def _repeat(
    workers: Workers[Study],
    folds: Sequence[Fold],
    n_resamples: int,
    with_tests: bool,
    on_status: OnStatus,
) -> tuple[list[Refit], list[Refit]]:
    study, refits = workers.shared, []
    halves = (
        (i, half_sample(study.sample, study.is_classes, study.seed, i), with_tests)
        for i in range(n_resamples)
    )
    for refit in chain(
        workers.map(Study.on_fold, list(enumerate(folds))), workers.stream(Study.on_half, halves)
    ):
        refits.append(refit)
        on_status(f"refit {len(refits)} of {len(folds) + n_resamples}")
    return refits[: len(folds)], refits[len(folds) :]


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
    if not isinstance(fitted, ModelSelector) or fitted.family_ != "gaussian":
        return None
    rows = np.sort(np.random.default_rng(seed).permutation(sample.n_rows)[:RESIDUALS_SHOWN])
    return fitted.model_.fitted_and_residuals(sample.view(rows))
