"""A scoring rule in two forms: scikit-learn's scorer, and one over many linear models at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier

from shortlist._types import Array
from shortlist.data.checks import suggestion
from shortlist.data.target import event_position
from shortlist.families.links import class_chances, with_reference
from shortlist.learners.estimators import accepts, final_step
from shortlist.measures.metrics import Confusion, auc

Batch = Callable[[Array, Array, Array], Array]
"""From targets, linear predictors (models by equations by rows) and weights, a score a model."""

CLASS_METRICS = ("f1", "accuracy", "precision", "recall", "auc")
FAINT = 1e-6
_OF_THE_EVENT = ("f1", "precision", "recall", "average_precision")


@dataclass(frozen=True)
class Scoring:
    name: str
    scorer: Callable[..., float]
    batch: Batch | None = None
    """It gives NaN where only the scorer can tell."""
    is_estimators_own: bool = False

    @property
    def is_loss(self) -> bool:
        """scikit-learn names every loss neg_, since it maximises."""
        return self.name.startswith("neg_")

    def unit(self, baseline: float) -> float:
        """What a gain is measured in, given the score with no columns.

        Scores from 0 to 1 are their own unit. A loss has no scale but that of the loss itself.
        """
        if not self.is_loss or not -np.inf < baseline < 0:
            return 1.0
        # In bits, so that two even classes have a unit of 1.
        return -baseline / (np.log(2) if self.name == "neg_log_loss" else 1)


def scoring_rule(
    scoring: Any, classes: list[Any] | None, positive: Any = None, parameter: str = "scoring"
) -> Scoring:
    """From a scikit-learn name or scorer. None is the estimator's own `score`."""
    if scoring is None:
        default = "accuracy" if classes else "r2"
        return Scoring("the estimator's score", _own_score, _batch(default, classes), True)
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
    if classes and scoring in _OF_CHANCES:
        scorer = partial(_of_chances, _OF_CHANCES[scoring], sorted(classes))
        return Scoring(scoring, scorer, _batch(scoring, classes))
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


def _of_chances(
    metric: Callable[..., float], classes: list[Any], estimator: Any, X: Any, y: Any,
    sample_weight: Any = None,
) -> float:  # fmt: skip
    """scikit-learn's scorers fail where the training rows or the test rows lack a class."""
    own = np.asarray(estimator.predict_proba(X))
    if np.ndim(y) > 1:
        return metric(y, own, sample_weight=sample_weight)
    chances = np.zeros((len(own), len(classes)), dtype=own.dtype)
    chances[:, [classes.index(label) for label in estimator.classes_.tolist()]] = own
    return metric(y, chances, sample_weight=sample_weight, labels=classes)


def _mean_area(y: Any, chances: Array, sample_weight: Any = None, labels: Any = None) -> float:
    """Each class against the rest, over the classes that occur."""
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
    actual = np.asarray(y) if labels is None else np.asarray(y)[:, None] == np.array(labels)
    pairs = zip(actual.T == 1, chances.T, strict=True)
    return float(np.mean([auc(a, c[None], weights) for a, c in pairs if a.any()]))


def _negated(loss: Callable[..., float], *data: Any, **options: Any) -> float:
    return -loss(*data, **options)


_OF_CHANCES: dict[str, Callable[..., float]] = {
    "neg_log_loss": partial(_negated, metrics.log_loss),
    "neg_brier_score": partial(_negated, metrics.brier_score_loss),
    "d2_log_loss_score": metrics.d2_log_loss_score,
    "roc_auc_ovr": _mean_area,
}


def _own_score(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    if sample_weight is None:
        return estimator.score(X, y)
    if accepts(final_step(estimator).score, "sample_weight"):
        return estimator.score(X, y, sample_weight=sample_weight)
    # CatBoost's own score is one of these, but takes no weights.
    metric = metrics.accuracy_score if is_classifier(estimator) else metrics.r2_score
    return metric(y, estimator.predict(X), sample_weight=sample_weight)


def _batch(name: str, classes: list[Any] | None) -> Batch | None:
    if not classes:
        return partial(_from_errors, name) if name in _ERRORS else None
    base, _, average = name.partition("_")
    if base in ("f1", "precision", "recall") and average in ("macro", "weighted"):
        return partial(_from_counts, base, average)
    if name == "roc_auc_ovr" or (name == "roc_auc" and len(classes) == 2):
        return _area
    by_name: dict[str, Batch] = {
        "accuracy": _accuracy,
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


def _unless_faint(scores: Array, linear: Array) -> Array:
    """NaN for a model whose predictions differ so little that our rounding would tie them."""
    spread = np.ptp(linear, axis=2).max(axis=1)
    return np.where((spread > 0) & (spread < FAINT), np.nan, scores)


def _accuracy(y: Array, linear: Array, weights: Array) -> Array:
    return _unless_faint((_predicted(linear) == y) @ weights / weights.sum(), linear)


def _from_counts(name: str, average: str | int, y: Array, linear: Array, weights: Array) -> Array:
    counts = Confusion.of(y.astype(np.intp), _predicted(linear), weights, linear.shape[1] + 1)
    by_class = getattr(counts, name)()
    if average == "macro":
        scores = counts.macro(by_class)
    elif average == "weighted":
        scores = by_class @ counts.actual / counts.total
    elif average == "occurring":
        scores = by_class[:, counts.actual > 0].mean(axis=1)
    else:
        scores = by_class[:, average]
    return _unless_faint(scores, linear)


def _area(y: Array, linear: Array, weights: Array) -> Array:
    if linear.shape[1] == 1:
        return _unless_faint(auc(y == 1, linear[:, 0].round(10), weights), linear)
    chances = np.log(class_chances(linear) + 1e-300).round(12)
    areas = [auc(y == c, chances[:, c], weights) for c in np.unique(y).astype(np.intp)]
    return _unless_faint(np.mean(areas, axis=0), linear)


def _log_likelihood(y: Array, linear: Array, weights: Array) -> Array:
    chances = class_chances(linear)[:, y.astype(np.intp), np.arange(len(y))]
    return np.log(np.maximum(chances, np.finfo(float).eps)) @ weights / weights.sum()
