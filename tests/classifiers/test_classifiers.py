import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    train_test_split,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC

import shortlist as sl
from shortlist import HomogeneousEnsemble, ShortlistWarning, ThresholdClassifier
from shortlist.classifiers.homogeneous import RULES
from tests.oracles import random_table


class Echo(ClassifierMixin, BaseEstimator):
    """Its probabilities are the rows that it is given."""

    def fit(self, X, y, sample_weight=None):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Memory(Echo):
    """Its probabilities are its first training row."""

    def fit(self, X, y):
        self.row_ = X[0]
        return super().fit(X, y)

    def predict_proba(self, X):
        return np.tile(self.row_, (len(X), 1))


@pytest.mark.parametrize(
    ("combine", "scores"),
    [
        ("majority-vote", [2, 0, 1]),
        ("product", [0.015, 0.036, 0.012]),
        ("sum", [1.2, 1.0, 0.8]),
        ("max", [0.6, 0.4, 0.6]),
        ("min", [0.05, 0.3, 0.1]),
        ("median", [0.5, 0.3, 0.2]),
    ],
)
def test_rules_on_a_worked_table(combine, scores):
    X = np.array([[0.5, 0.3, 0.2], [0.6, 0.3, 0.1], [0.05, 0.4, 0.6]])
    scores = X.sum(axis=0) if combine == "sum" else np.array(scores)
    splits = [(np.roll([0, 1, 2], -i), []) for i in range(3)]
    ensemble = HomogeneousEnsemble(splits, Memory(), combine=combine).fit(X, list("abc"))
    assert_allclose(ensemble.predict_proba(X[:1]), [scores / scores.sum()])
    assert ensemble.predict(X[:1]) == "abc"[scores.argmax()]


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize("combine", RULES)
def test_stacked_logistic_members_equal_members_asked_in_turn(family, combine):
    X, y = random_table(0, family=family, categories=False)
    X = scale(X)
    kinds = LogisticRegression(), make_pipeline(LogisticRegression())
    stacked, plain = (HomogeneousEnsemble(4, clf, combine=combine).fit(X, y) for clf in kinds)
    assert_allclose(stacked.predict_proba(X), plain.predict_proba(X))


def test_min_and_max_agree_for_two_classes(cancer):
    low, high = (HomogeneousEnsemble(None, LogisticRegression(), combine=c) for c in ("min", "max"))
    assert_array_equal(low.fit(*cancer).predict(cancer[0]), high.fit(*cancer).predict(cancer[0]))


def test_product_of_many_members_does_not_underflow(rng):
    X = np.full((40, 20), 0.05) + np.eye(20)[7] * 1e-3
    ensemble = HomogeneousEnsemble([(np.arange(40), [])] * 400, Echo(), combine="product")
    assert ensemble.fit(X, np.arange(40) % 20).predict(X[:1]) == 7


@pytest.mark.parametrize("combine", ["product", "min"])
def test_member_that_never_saw_a_class_does_not_veto_it(combine, rng):
    y = np.array(["b"] * 20 + ["c"] * 20 + ["a"])
    X = rng.normal(size=(41, 2)) + np.repeat([[0, 3], [3, 0], [-40, -40]], [20, 20, 1], axis=0)
    ensemble = HomogeneousEnsemble(KFold(4, shuffle=True), LogisticRegression(), combine=combine)
    assert_allclose(ensemble.fit(X, y).predict_proba(X).sum(axis=1), 1)
    assert ensemble.predict(X[[0, 20, 40]]).tolist() == ["b", "c", "a"]


def test_each_member_selects_on_its_own_rows():
    X, y = random_table(0, n=80, family="binomial", categories=False)
    splits = list(KFold(3).split(X))
    ensemble = HomogeneousEnsemble(splits, LogisticRegression(), sl.mRMR("FCQ", 2)).fit(X, y)
    for (train, _), selector in zip(splits, ensemble.selectors_, strict=True):
        assert_allclose(
            selector.relevance_, sl.mRMR("FCQ", 2).fit(X.iloc[train], y[train]).relevance_
        )
    empty = HomogeneousEnsemble(3, LogisticRegression(), sl.StepwiseSelector(max_features=0), "sum")
    assert_allclose(empty.fit(X, y).predict_proba(X), 0.5, atol=0.01)


def test_score_rule_without_probabilities_is_refused(cancer):
    with pytest.raises(ValueError, match="no predict_proba"):
        HomogeneousEnsemble(3, LinearSVC(), combine="sum").fit(*cancer)


def test_selection_then_ensemble_in_an_outer_loop(cancer):
    X, y = cancer
    splitter, rows = ShuffleSplit(n_splits=5, test_size=0.2), []
    for train, test in StratifiedKFold(n_splits=2).split(X, y):
        member = sl.RFECV(LogisticRegression(), step=0.1, cv=5)
        chosen = sl.EmsembleFS(member, splitter, combine="intersection").fit(X[train], y[train])
        ensemble = sl.HomogeneousEmsemble(splitter, LogisticRegression(), combine="min")
        ensemble.fit(chosen.transform(X[train]), y[train])
        rows.append(ensemble.get_scores(y[test], ensemble.predict(chosen.transform(X[test]))))
    assert list(pd.DataFrame(rows)) == ["accuracy", "precision", "recall", "auc", "f1"]
    assert pd.DataFrame(rows).min(axis=None) > 0.9


def recall_at_precision(y, called, sample_weight):
    precision = metrics.precision_score(y, called, sample_weight=sample_weight, zero_division=0)
    return metrics.recall_score(y, called, sample_weight=sample_weight) * (precision >= 0.6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("f1", metrics.f1_score),
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("mcc", metrics.matthews_corrcoef),
        ("fbeta", lambda y, called, **w: metrics.fbeta_score(y, called, beta=2, **w)),
        (
            "cost",
            lambda y, c, sample_weight: -np.average(3 * (y & ~c) + (c & ~y), weights=sample_weight),
        ),
        ("recall_at_precision", recall_at_precision),
    ],
)
def test_thresholds_equal_brute_force(metric, function, weighted, rng):
    y = rng.integers(0, 3, 80)
    scores = ((rng.random((80, 3)) + 0.4 * np.eye(3)[y]) / 1.4).round(1)
    weights = rng.uniform(0.2, 2, 80) if weighted else None
    options = {"metric": metric, "beta": 2, "false_negative_cost": 3, "min_precision": 0.6}
    tuned = ThresholdClassifier(Echo(), True, **options).fit(scores, y)
    called = tuned.optimize_threshold(scores, y, weights).predict(scores) == 1
    for c, column in enumerate(scores.T):
        cuts = [-1, *np.unique(column)]
        best = max(function(y == c, column > cut, sample_weight=weights) for cut in cuts)
        assert function(y == c, called[:, c], sample_weight=weights) == pytest.approx(best)
        neighbours = column[called[:, c]].min(), column[~called[:, c]].max()
        assert tuned.thresholds_[c] == pytest.approx(np.mean(neighbours))


def test_one_label_a_row_where_none_or_several_pass():
    tuned = ThresholdClassifier(Echo()).fit(np.eye(3), list("abc"))
    tuned.optimize_threshold(np.diag([1.0, 0.4, 0.2]), list("abc"))
    assert_allclose(tuned.thresholds_, [0.5, 0.2, 0.1])
    assert tuned.predict([[0.55, 0.35, 0.1], [0.3, 0.1, 0.05]]).tolist() == ["b", "c"]


def test_three_classes_from_split_to_scores():
    X, y = load_wine(return_X_y=True)
    X_dev, X_test, y_dev, y_test = train_test_split(scale(X), y, test_size=0.3, random_state=0)
    X_train, X_holdout, y_train, y_holdout = train_test_split(X_dev, y_dev, random_state=0)
    clf = ThresholdClassifier(LogisticRegression(), multilabel=True).fit(X_train, y_train)
    assert_array_equal(clf.predict(X_test), np.eye(3)[clf.estimator_.predict(X_test)])
    predictions = clf.optimize_threshold(X_holdout, y_holdout).predict(X_test)
    want = metrics.f1_score(y_test == 1, predictions[:, 1])
    assert clf.get_scores(y_test, predictions[:, 1], 1)["f1"] == pytest.approx(want)


def test_tuning_inside_a_pipeline_uses_out_of_fold_scores(cancer):
    X, y = cancer
    tuned = make_pipeline(StandardScaler(), ThresholdClassifier(LinearSVC(), cv=KFold(3))).fit(X, y)
    scores = cross_val_predict(LinearSVC(), X, y, cv=KFold(3), method="decision_function")
    precision, recall, _ = metrics.precision_recall_curve(y, scores)
    best = (2 * precision * recall / (precision + recall)).max()
    assert metrics.f1_score(y, scores > tuned[-1].thresholds_[1]) == pytest.approx(best)


def test_frozen_classifier_is_not_refitted(cancer):
    fitted = LogisticRegression().fit(cancer[0][:100], cancer[1][:100])
    tuned = ThresholdClassifier(FrozenEstimator(fitted)).fit(*cancer).optimize_threshold(*cancer)
    assert_array_equal(
        tuned.predict(cancer[0]), fitted.predict_proba(cancer[0])[:, 1] > tuned.thresholds_[1]
    )


def test_unusable_metrics_and_holdouts():
    X, y = np.eye(3), [0, 1, 2]
    with pytest.raises(ValueError, match="does not depend on the threshold"):
        ThresholdClassifier(Echo(), metric="roc_auc").fit(X, y)
    with pytest.warns(ShortlistWarning, match="degenerate"):
        ThresholdClassifier(Echo(), metric="recall").fit(X, y).optimize_threshold(X, y)
    with pytest.warns(ShortlistWarning, match="2, which keeps its default"):
        tuned = ThresholdClassifier(Echo()).fit(X, y).optimize_threshold(X[:2] / 2, y[:2])
    assert_allclose(tuned.thresholds_, [0.25, 0.25, 0.5])
    with pytest.raises(ValueError, match="labels 7"):
        tuned.optimize_threshold(X, [0, 1, 7])


@pytest.mark.filterwarnings("ignore:The least populated")
def test_class_of_one_row_keeps_its_default_threshold():
    X, y = load_wine(return_X_y=True)
    y[0] = 3
    with pytest.warns(ShortlistWarning, match="3, which keeps its default"):
        tuned = ThresholdClassifier(LogisticRegression(), True, cv=3).fit(scale(X), y)
    assert tuned.thresholds_[3] == 0.5
    with pytest.raises(ValueError, match="must hold the classes"):
        tuned.get_scores(y.astype(str), y.astype(str))


def test_scores_of_a_known_confusion_table():
    y_true, y_pred = np.repeat([[1, 0, 1, 0], [1, 1, 0, 0]], [66, 3, 2, 43], axis=1)
    want = [
        0.956140350877193,
        0.9565217391304348,
        0.9705882352941176,
        0.952685421994885,
        0.9635036496350365,
    ]
    for clf in (ThresholdClassifier(Echo()), HomogeneousEnsemble(2, Echo())):
        assert_allclose(list(clf.get_scores(y_true, y_pred).values()), want)
        assert_allclose(list(clf.get_scores(y_true, y_pred, 1).values()), want)


def test_scores_of_several_classes_are_macro_averages(rng):
    y, chances = rng.choice(list("abc"), 200), rng.dirichlet(np.ones(3), 200)
    predicted = np.array(list("abc"))[chances.argmax(axis=1)]
    got = ThresholdClassifier(Echo()).get_scores(y, predicted, y_score=chances)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, predicted, average="macro"
    )
    area = metrics.roc_auc_score(y, chances, multi_class="ovr")
    assert_allclose(list(got.values()), [(y == predicted).mean(), precision, recall, area, f1])


@pytest.mark.parametrize("clf", [LogisticRegression(), LinearSVC(), GaussianNB()], ids=repr)
@pytest.mark.parametrize("cv", [None, 3])
def test_decision_function_agrees_with_predict(clf, cv):
    X, y = random_table(0, n=300, family="multinomial", categories=False)
    X = StandardScaler().fit_transform(X)
    for event in (False, True):
        pair = ThresholdClassifier(clf, cv=cv, positive_class=event).fit(X, y == 1)
        assert np.array_equal(pair.decision_function(X) > 0, pair.predict(X))
    several = ThresholdClassifier(clf, cv=cv).fit(X, y)
    assert np.array_equal(several.decision_function(X).argmax(axis=1), several.predict(X))
    several.set_params(multilabel=True)
    assert np.array_equal(several.decision_function(X) > 0, several.predict(X))
    labels = np.column_stack([y == 1, y == 2]).astype(int)
    each = OneVsRestClassifier(ThresholdClassifier(clf, cv=cv)).fit(X, labels)
    assert np.array_equal(each.predict(X).T, [member.predict(X) for member in each.estimators_])
