"""A scoring rule in two forms: scikit-learn's scorer, and one over many linear models at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from shortlist._types import Array
from shortlist.data.checks import suggestion
from shortlist.data.target import event_position
from shortlist.families.links import class_chances, with_reference
from shortlist.measures.metrics import Confusion, auc

Batch = Callable[[Array, Array, Array], Array]
"""From targets, linear predictors (models by equations by rows) and weights, a score a model."""

CLASS_METRICS = ("f1", "accuracy", "precision", "recall", "auc")
_OF_THE_EVENT = ("f1", "precision", "recall", "average_precision")


@dataclass(frozen=True)
class Scoring:
    name: str
    scorer: Callable[..., float]
    batch: Batch | None = None


def scoring_rule(
    scoring: Any, classes: list[Any] | None, positive: Any = None, parameter: str = "scoring"
) -> Scoring:
    """From a scikit-learn name or scorer. None is the estimator's own `score`."""
    if scoring is None:
        default = "accuracy" if classes else "r2"
        return Scoring("the estimator's score", _own_score, _batch(default, classes))
    if callable(scoring):
        return Scoring(getattr(scoring, "__name__", "score"), scoring)
    if scoring not in (names := metrics.get_scorer_names()):
        raise ValueError(f"{parameter}={scoring!r} is not a scorer. {suggestion(scoring, names)}")
    if classes and len(classes) == 2 and scoring in _OF_THE_EVENT:
        # scikit-learn's event is the label 1, so it has none for other labels.
        event = 1 if positive is None and 1 in classes else positive
        classes = sorted(classes)
        position = event_position(classes, event)
        if scoring != "average_precision":
            return class_metric(scoring, classes, position)
        options = {
            "response_method": ("decision_function", "predict_proba"),
            "pos_label": classes[position],
        }
        return Scoring(scoring, metrics.make_scorer(metrics.average_precision_score, **options))
    return Scoring(scoring, metrics.get_scorer(scoring), _batch(scoring, classes))


def class_metric(name: str, classes: list[Any], positive: int) -> Scoring:
    """One of CLASS_METRICS, for any labels. Several classes are macro-averaged."""
    if name in ("accuracy", "auc"):
        area = "roc_auc" if len(classes) == 2 else "roc_auc_ovr"
        return scoring_rule(area if name == "auc" else name, classes)
    options = {"pos_label": classes[positive]} if len(classes) == 2 else {"average": "macro"}
    scorer = metrics.make_scorer(getattr(metrics, f"{name}_score"), zero_division=0, **options)
    average = positive if len(classes) == 2 else "macro"
    return Scoring(name, scorer, partial(_from_counts, name, average))


def _own_score(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    return estimator.score(X, y, **weights)


def _batch(name: str, classes: list[Any] | None) -> Batch | None:
    if not classes:
        return partial(_from_errors, name) if name in _ERRORS else None
    base, _, average = name.partition("_")
    if base in ("f1", "precision", "recall") and average in ("macro", "weighted"):
        return partial(_from_counts, base, average)
    if name == "roc_auc_ovr" or (name == "roc_auc" and len(classes) == 2):
        return _area
    by_name: dict[str, Batch] = {
        "accuracy": lambda y, linear, weights: (_predicted(linear) == y) @ weights / weights.sum(),
        "balanced_accuracy": partial(_from_counts, "recall", "occurring"),
        "neg_log_loss": _log_likelihood,
    }
    return by_name.get(name)


_ERRORS = ("r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error")


def _from_errors(name: str, y: Array, linear: Array, weights: Array) -> Array:
    errors, shares = linear[:, 0] - y, weights / weights.sum()
    if name == "neg_mean_absolute_error":
        return -np.abs(errors) @ shares
    squared = errors**2 @ shares
    if name == "r2":
        return 1 - squared / ((y - y @ shares) ** 2 @ shares if np.ptp(y) else np.nan)
    return -np.sqrt(squared) if name == "neg_root_mean_squared_error" else -squared


def _predicted(linear: Array) -> Array:
    """As in `_area`, values that differ only by rounding are a tie."""
    if linear.shape[1] == 1:
        return linear[:, 0] > 1e-10
    return with_reference(linear).round(10).argmax(axis=1)


def _from_counts(name: str, average: str | int, y: Array, linear: Array, weights: Array) -> Array:
    counts = Confusion.of(y.astype(np.intp), _predicted(linear), weights, linear.shape[1] + 1)
    by_class = getattr(counts, name)()
    if average == "macro":
        return counts.macro(by_class)
    if average == "weighted":
        return by_class @ counts.actual / counts.total
    return (
        by_class[:, counts.actual > 0].mean(axis=1)
        if average == "occurring"
        else by_class[:, average]
    )


def _area(y: Array, linear: Array, weights: Array) -> Array:
    if linear.shape[1] == 1:
        return auc(y == 1, linear[:, 0].round(10), weights)
    chances = np.log(class_chances(linear) + 1e-300).round(12)
    return np.mean([auc(y == c, chances[:, c], weights) for c in range(chances.shape[1])], axis=0)


def _log_likelihood(y: Array, linear: Array, weights: Array) -> Array:
    chances = class_chances(linear)[:, y.astype(np.intp), np.arange(len(y))]
    return np.log(np.maximum(chances, np.finfo(float).eps)) @ weights / weights.sum()
