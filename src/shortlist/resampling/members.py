"""Fit clones of a selector on parts of the rows."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from shortlist._types import Array
from shortlist.data.checks import muted
from shortlist.data.rows import Sample
from shortlist.data.target import target_task
from shortlist.families import task_of_family
from shortlist.learners.estimators import fit_estimator
from shortlist.learners.tracing import steps_of
from shortlist.resampling.seeds import seeded


def check_can_be_refitted(selector: Any) -> None:
    steps = steps_of(selector)
    if not any(hasattr(step, "get_support") for step in steps):
        raise TypeError(
            "selector must be a feature selector, with get_support, or a Pipeline that has one; "
            f"got {type(selector).__name__}. Wrap an estimator in RFE or SelectFromModel."
        )
    if any(np.iterable(getattr(step, "cv", None)) for step in steps):
        raise ValueError(
            "The selector's cv= lists rows, which will not fit a resample. Give it a number of "
            "folds or a splitter."
        )


def settled(selector: Any, sample: Sample) -> Any:
    """Ours with every "auto" decided on all rows; any other as it is."""
    check_can_be_refitted(selector)
    if not isinstance(selector, Pipeline):
        return selector._settled(sample) if hasattr(selector, "_settled") else selector
    steps = [clone(step) for step in steps_of(selector)]
    if hasattr(steps[0], "_settled"):
        steps[0] = steps[0]._settled(sample)
    # Later steps get other columns, but the same target.
    for step in (step for step in steps[1:] if hasattr(step, "_settled")):
        is_classes = task_of(step, sample) == "classification"
        if getattr(step, "task", None) == "auto":
            step.set_params(task="classification" if is_classes else "regression")
        if getattr(step, "family", None) == "auto":
            is_pair = len(np.unique(sample.labels)) == 2
            step.set_params(
                family=("binomial" if is_pair else "multinomial") if is_classes else "gaussian"
            )
    return make_pipeline(*steps)


def task_of(selector: Any, sample: Sample) -> str:
    """What a settled selector takes the target for, or else what the target rule says."""
    for step in steps_of(selector):
        inner = next(
            (getattr(step, n) for n in ("estimator", "clf") if getattr(step, n, None) is not None),
            step,
        )
        family = getattr(step, "family", "auto")
        stated = (task_of_family(family), getattr(step, "task", "auto"))
        if is_classifier(inner) or "classification" in stated:
            return "classification"
        if is_regressor(inner) or "regression" in stated:
            return "regression"
        if (members := getattr(step, "selector", None)) is not None:
            return task_of(members[0] if isinstance(members, list | tuple) else members, sample)
    return target_task(sample.y)


def has_one_value(sample: Sample) -> bool:
    return not np.ptp(sample.y.factor(0)[0])


def fit_on_rows(template: Any, sample: Sample, rows: Array | None, *seed: int) -> Any:
    """A seeded clone fitted on these rows. Only a fit on all rows may warn."""
    estimator, part = seeded(template, *seed), sample if rows is None else sample.view(rows)
    if rows is not None and has_one_value(part) and not isinstance(estimator, DummyClassifier):
        raise ValueError(
            "A split left only one class, or one value of the target, in its training rows. Use a "
            "stratified splitter, or get more rows of the rare class."
        )
    X: Any = part.table
    y: Any = part.y
    # Ours read the views directly, and so share what has been learnt of the columns.
    if not (hasattr(estimator, "_settled") and type(estimator).__module__.startswith("shortlist.")):
        X, y = X.take(), sample.labels if rows is None else sample.labels[rows]
    with nullcontext() if rows is None else muted():
        fit_estimator(estimator, X, y, part.weights, part.groups)
    return estimator
