"""A classifier with a tuned decision threshold for each class."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from shortlist._types import Array
from shortlist.classifiers.base import Classifier
from shortlist.data.checks import check_choice, check_number, listed, warn
from shortlist.data.rows import Sample, as_sample
from shortlist.data.target import event_position
from shortlist.kernels.threads import in_threads
from shortlist.learners.estimators import final_step
from shortlist.measures.metrics import Confusion
from shortlist.measures.thresholds import Curve, best_threshold
from shortlist.resampling.fitting import own_fit
from shortlist.resampling.folds import make_folds
from shortlist.resampling.loop import Resampler, Split, fit_on_all_rows
from shortlist.resampling.seeds import as_seed

METRICS = ("f1", "accuracy", "balanced_accuracy", "mcc", "fbeta", "cost", "recall_at_precision")
DEGENERATE = {"recall": "calling every row", "precision": "calling only the surest rows"}


class ThresholdClassifier(Classifier):
    """Predict a class where its score passes that class's own best threshold.

    Scores are `predict_proba`, or `decision_function` where there is none. Until it is tuned,
    by `optimize_threshold` or by `cv`, it predicts as `clf` does.

    Parameters
    ----------
    clf : classifier
        Wrap one that is already fitted in `sklearn.frozen.FrozenEstimator`.
    multilabel : bool
        Predict a 0/1 column for each class. Otherwise, of two classes the event's threshold
        decides; of more, the class furthest above its threshold, or least below it, wins.
    metric : str
        "f1", "accuracy", "balanced_accuracy", "mcc", "fbeta", "cost" or "recall_at_precision",
        each for one class against the rest.
    cv : int, splitter or list of splits, optional
        Tune in `fit`, on out-of-fold scores.
    beta : float
        For "fbeta": how many times recall matters more than precision.
    false_positive_cost, false_negative_cost : float
        For "cost".
    min_precision : float
        For "recall_at_precision".
    positive_class : label, optional
        The event, of two classes. By default the later one in sort order.
    random_state : int
        Seeds the folds, and `clf` if its own seed is None.

    Attributes
    ----------
    thresholds_ : ndarray
        One for each of `classes_`.
    curves_ : dict
        For each tuned class, the metric against the threshold.
    estimator_ : classifier

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> ThresholdClassifier(GaussianNB(), multilabel=True, cv=5).fit(X, y).predict(X[:1])
    array([[1, 0, 0]])
    """

    def __init__(
        self,
        clf: Any,
        multilabel: bool = False,
        metric: str = "f1",
        cv: Any = None,
        *,
        beta: float = 1.0,
        false_positive_cost: float = 1.0,
        false_negative_cost: float = 1.0,
        min_precision: float = 0.9,
        positive_class: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.clf = clf
        self.multilabel = multilabel
        self.metric = metric
        self.cv = cv
        self.beta = beta
        self.false_positive_cost = false_positive_cost
        self.false_negative_cost = false_negative_cost
        self.min_precision = min_precision
        self.positive_class = positive_class
        self.random_state = random_state

    @own_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit `clf` on all rows and, with `cv`, tune the thresholds."""
        self._check_options()
        sample, seed = self._read(X, y, sample_weight, groups), as_seed(self.random_state)
        self.estimator_ = fit_on_all_rows(self.clf, sample, seed)
        self.classes_ = np.asarray(self.estimator_.classes_)
        event_position(self.classes_.tolist(), self.positive_class)
        is_pairwise = getattr(final_step(self.estimator_), "decision_function_shape", "") == "ovo"
        if is_pairwise and len(self.classes_) > 2 and not hasattr(self.clf, "predict_proba"):
            raise ValueError("clf scores pairs of classes. Set its decision_function_shape='ovr'.")
        self._reset()
        if self.cv is not None:
            folds = make_folds(self.cv, sample, True, seed)
            scores = Resampler(sample, 1).run(self._held_out_scores, folds, seed, noun="fold")
            held_out = sample.view(np.concatenate([test for _, test in folds]))
            self._tune(held_out.labels, np.vstack(scores), held_out.weights)
        return self

    def optimize_threshold(self, X_holdout: Any, y_holdout: Any, sample_weight: Any = None) -> Self:
        """Tune each class's threshold on rows that `clf` was not fitted on."""
        self._check_options()
        holdout = as_sample(self._like_training(X_holdout), y_holdout, sample_weight).weighted()
        self._tune(
            holdout.labels, self._scores(self.estimator_, holdout.table.take()), holdout.weights
        )
        return self

    def predict(self, X: Any) -> Array:
        """Labels or, if `multilabel`, a 0/1 column for each class."""
        X = self._like_training(X).native
        if self._is_untuned:
            labels = self.estimator_.predict(X)
            return (labels[:, None] == self.classes_).astype(int) if self.multilabel else labels
        margins = self._scores(self.estimator_, X) - self.thresholds_
        if self.multilabel:
            return (margins > 0).astype(int)
        if len(self.classes_) > 2:
            return self.classes_[margins.argmax(axis=1)]
        event = event_position(self.classes_.tolist(), self.positive_class)
        return self.classes_[np.where(margins[:, event] > 0, event, 1 - event)]

    @available_if(lambda self: hasattr(self.clf, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """`clf`'s own probabilities, which the thresholds do not change."""
        X = self._like_training(X).native
        return self.estimator_.predict_proba(X)

    def decision_function(self, X: Any) -> Array:
        """How far each score is above its threshold, so that it agrees with `predict`.

        Of two classes there is one column, positive for the second, unless `multilabel`.
        """
        X = self._like_training(X).native
        if (
            self._is_untuned
            and hasattr(self.estimator_, "decision_function")
            and not self.multilabel
        ):
            return self.estimator_.decision_function(X)
        margins = self._scores(self.estimator_, X) - self.thresholds_
        if self._is_untuned and self.multilabel:
            # The best class is called, even where its chance is under a half.
            margins -= np.sort(margins, axis=1)[:, -2:].mean(axis=1, keepdims=True)
        if self.multilabel or len(self.classes_) > 2:
            return margins
        event = event_position(self.classes_.tolist(), self.positive_class)
        return margins[:, 1] if event else -margins[:, 0]

    @property
    def _is_untuned(self) -> bool:
        return not self.curves_ and bool((self.thresholds_ == self._default).all())

    def _held_out_scores(self, sample: Sample, split: Split) -> Array:
        return self._scores(split.fit(self.clf, sample), sample.table.view(split.test).take())

    def _check_options(self) -> None:
        if self.metric in ("auc", "roc_auc", "average_precision"):
            raise ValueError(
                f"metric={self.metric!r} does not depend on the threshold, so it cannot tune one. "
                "Use 'balanced_accuracy' or 'f1'."
            )
        check_choice("metric", self.metric, (*METRICS, *DEGENERATE))
        for name in ("beta", "false_positive_cost", "false_negative_cost"):
            check_number(name, getattr(self, name), 0, 1e100)
        check_number("min_precision", self.min_precision, 0, 1)
        if not hasattr(self.clf, "predict_proba") and not hasattr(self.clf, "decision_function"):
            raise ValueError(
                "clf gives no scores. Use one with predict_proba or decision_function."
            )

    def _reset(self) -> None:
        self._default = 0.5 if hasattr(self.estimator_, "predict_proba") else 0.0
        self.thresholds_ = np.full(len(self.classes_), self._default)
        self.curves_: dict[Any, Curve] = {}

    def _scores(self, estimator: Any, X: Any) -> Array:
        """Rows by `classes_`. A class that the estimator never saw gets NaN."""
        method = "predict_proba" if hasattr(estimator, "predict_proba") else "decision_function"
        own = np.asarray(getattr(estimator, method)(X), dtype=np.float64)
        own = np.column_stack([-own, own]) if own.ndim == 1 else own
        if own.shape[1] == len(self.classes_):
            return own
        scores = np.full((len(own), len(self.classes_)), np.nan)
        scores[:, self._places(estimator)] = own
        return scores

    def _tune(self, y: Array, scores: Array, weights: Array | None) -> None:
        classes = self.classes_.tolist()
        masks = [y == label for label in classes]
        if not (is_known := np.logical_or.reduce(masks)).all():
            raise ValueError(
                f"The holdout has the labels {listed(dict.fromkeys(y[~is_known].tolist()))}, which "
                f"are not among the classes {listed(classes)}. Fit on rows of every class."
            )
        if self.metric in DEGENERATE:
            warn(
                f"metric={self.metric!r} alone is degenerate: {DEGENERATE[self.metric]} makes it "
                "perfect. Use 'fbeta' or 'recall_at_precision'."
            )
        # A fold whose model never saw a class has no score for it.
        rows = [~gaps if gaps.any() else slice(None) for gaps in np.isnan(scores.T)]
        masks = [mask[scored] for mask, scored in zip(masks, rows, strict=True)]
        tunable = [i for i, mask in enumerate(masks) if mask.any() and not mask.all()]
        if untuned := [label for i, label in enumerate(classes) if i not in tunable]:
            warn(
                f"The holdout lacks rows of, or rows other than, {listed(untuned)}, which keeps "
                "its default threshold. Use a stratified holdout."
            )
        self._reset()

        def tune(i: int) -> Curve:
            own = None if weights is None else weights[rows[i]]
            return best_threshold(masks[i], scores[rows[i], i], own, self._value)

        curves = in_threads(tune, tunable)
        for i, curve in zip(tunable, curves, strict=True):
            self.thresholds_[i], self.curves_[classes[i]] = curve.best_threshold, curve
            if self.metric == "recall_at_precision" and curve.best_value < 0:
                warn(
                    f"No threshold gives {classes[i]!r} a precision of {self.min_precision}. The "
                    "most precise one is used. Lower min_precision=."
                )

    def _value(self, counts: Confusion) -> Array:
        """Higher is better."""
        if self.metric == "fbeta":
            return counts.f1(self.beta)
        if self.metric == "cost":
            cost = (
                self.false_positive_cost * counts.false_alarms
                + self.false_negative_cost * counts.misses
            )
            return -cost / counts.total
        if self.metric == "recall_at_precision":
            shortfall = counts.precision() - self.min_precision
            return np.where(shortfall >= -1e-15, counts.recall(), shortfall)
        return getattr(counts, self.metric)()
