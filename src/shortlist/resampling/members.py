"""Make any selector ready to be fitted on parts of the rows."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline, make_pipeline

from shortlist.data.rows import Sample
from shortlist.data.target import target_task
from shortlist.learners.estimators import cloned, is_linear_model, is_trees
from shortlist.learners.tracing import steps_of


def declares_itself(step: Any) -> bool:
    """Whether it is one of our selectors, which say what they can do and have decided."""
    return hasattr(step, "abilities")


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


def with_auto_resolved(selector: Any, sample: Sample) -> Any:
    """Ours with every "auto" decided on all rows; any other as it is."""
    check_can_be_refitted(selector)
    if not isinstance(selector, Pipeline):
        return selector.resolved_on(sample) if declares_itself(selector) else selector
    first, *later = map(cloned, steps_of(selector))
    return make_pipeline(
        first.resolved_on(sample) if declares_itself(first) else first,
        # Later steps get other columns, but the same target.
        *(step.resolved_for(sample.y) if declares_itself(step) else step for step in later),
    )


def task_of(selector: Any, sample: Sample) -> str:
    """What the selector takes the target for, or else what the target rule says."""
    task = stated_task(selector)
    return target_task(sample.y) if task == "auto" else task


def stated_task(selector: Any) -> str:
    for step in steps_of(selector):
        task = step.stated_task() if declares_itself(step) else estimators_task(step)
        if task != "auto":
            return task
    return "auto"


def predictor_of(selector: Any) -> Any:
    """The classifier, regressor or "trees" that a wrapper, ours or another's, uses; or None."""
    last = steps_of(selector)[-1]
    inner = last.predictor() if declares_itself(last) else getattr(last, "estimator", None)
    is_own = declares_itself(last) and is_trees(inner)
    return inner if is_own or (hasattr(inner, "fit") and estimators_task(inner) != "auto") else None


def may_pick_curves(selector: Any) -> bool:
    """Whether its picks may act only through curves or pairs."""
    last = steps_of(selector)[-1]
    if declares_itself(last):
        return last.abilities.curves
    inner = getattr(last, "estimator", None)
    return inner is None or not is_linear_model(inner)


def estimators_task(estimator: Any) -> str:
    """By its kind, or by that of the estimator that it wraps."""
    inner = getattr(estimator, "estimator", None)
    for each in (estimator,) if inner is None else (inner, estimator):
        if is_classifier(each) or is_regressor(each):
            return "classification" if is_classifier(each) else "regression"
    return "auto"
