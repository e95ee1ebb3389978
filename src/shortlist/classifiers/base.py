"""What both classifiers share: reading input, and `get_scores`."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from shortlist._types import Array
from shortlist.data.checks import listed
from shortlist.data.rows import Sample, as_sample
from shortlist.data.table import Table, as_table
from shortlist.data.target import event_position, one_value_error
from shortlist.measures.metrics import Confusion, auc
from shortlist.selectors.inputs import (
    as_predictors_expect,
    check_size,
    like_training,
    no_target_error,
    note_columns,
)


class Classifier(ClassifierMixin, BaseEstimator):
    """The base of the classifiers that wrap another, `clf`."""

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    def get_scores(
        self, y_true: Any, y_pred: Any, label: Any = None, y_score: Any = None
    ) -> dict[str, float]:
        """Accuracy, precision, recall, auc and f1.

        With `label`, `y_pred` is that class's 0/1 column. Otherwise it holds labels, or a 0/1
        column for each class; of two classes the event is scored, and more are macro-averaged.
        `y_score` is laid out like `predict_proba`, or is the one class's column. Without it,
        auc comes from the hard predictions and equals balanced accuracy.
        """
        y_true, y_pred = column_or_1d(y_true), np.asarray(y_pred)
        if len(y_true) != len(y_pred):
            raise ValueError(f"y_true has {len(y_true)} rows but y_pred has {len(y_pred)}.")
        classes = getattr(self, "classes_", np.unique(y_true)).tolist()
        y_pred = y_pred[:, 0] if y_pred.shape[1:] == (1,) else y_pred
        labels = [y_true, y_pred] if label is None and y_pred.ndim == 1 else [y_true]
        if not all(np.isin(values, classes).any() or len(classes) < 2 for values in labels):
            raise ValueError(f"y_true and y_pred must hold the classes {listed(classes)}.")
        if label is not None and label not in classes:
            raise ValueError(f"label={label!r} is not one of the classes, {listed(classes)}.")
        if label is None and len(classes) == 2:
            scored = [event_position(classes, getattr(self, "positive_class", None))]
        else:
            scored = list(range(len(classes))) if label is None else [classes.index(label)]
        actual = y_true[:, None] == np.array(classes)[scored]
        if y_pred.ndim == 2 or label is not None:
            if not np.isin(y_pred, (0, 1)).all():
                raise ValueError(f"With label=, y_pred must be 0 or 1. Pass y_pred == {label!r}.")
            called = _columns(y_pred, scored, "y_pred") == 1
            accuracy = (called == actual).mean()
        else:
            called, accuracy = (
                y_pred[:, None] == np.array(classes)[scored],
                (y_pred == y_true).mean(),
            )
        counts = Confusion(
            (called & actual).sum(axis=0), called.sum(axis=0), actual.sum(axis=0), len(actual)
        )
        scores = (
            called * 1.0 if y_score is None else _columns(np.asarray(y_score), scored, "y_score")
        )
        areas = np.array(
            [auc(a, s[None], np.ones(len(a)))[0] for a, s in zip(actual.T, scores.T, strict=True)]
        )
        is_scored = counts.called + counts.actual > 0

        def mean(values: Array, where: Array, empty: float = 0.0) -> float:
            return float(values[where].mean()) if where.any() else empty

        return {
            "accuracy": float(accuracy),
            "precision": mean(counts.precision(), is_scored),
            "recall": mean(counts.recall(), is_scored),
            "auc": mean(areas, ~np.isnan(areas), np.nan),
            "f1": mean(counts.f1(), is_scored),
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.clf is not None:
            inner = get_tags(self.clf).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Sample:
        if y is None:
            raise no_target_error(self)
        sample = as_sample(X, as_predictors_expect(y), sample_weight, groups=groups)
        check_size(sample)
        note_columns(self, sample.table)
        sample = sample.weighted()
        check_classification_targets(sample.labels)
        self.classes_ = np.unique(sample.labels)
        if len(self.classes_) < 2:
            raise one_value_error(sample.y.names[0])
        return sample

    def _like_training(self, X: Any) -> Table:
        check_is_fitted(self)
        return like_training(self, as_table(X))

    def _places(self, estimator: Any) -> Array:
        """Where a fitted estimator's classes stand in `classes_`."""
        return self.classes_.searchsorted(estimator.classes_)


def _columns(values: Array, scored: list[int], name: str) -> Array:
    if values.ndim == 2:
        return values[:, scored]
    if len(scored) > 1:
        raise ValueError(f"{name} needs a column for each class, or else give label=.")
    return values[:, None]
