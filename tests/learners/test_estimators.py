"""Wrappers take the estimators, splitters and routing requests that scikit-learn's take."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import feature_selection as fs
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.ensemble import AdaBoostRegressor
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from shortlist import AGA, RFE, RFECV, EnsembleFS, SequentialSelector


@pytest.fixture
def numbers(rng):
    X = rng.normal(size=(120, 4))
    return X, 2 * X[:, 1] + X[:, 2] + rng.normal(size=120)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


class Thirds:
    def __init__(self, form):
        self.form = form

    def split(self, X, y=None, groups=None):
        for part in range(3):
            is_test = np.arange(len(X)) % 3 == part
            yield self.form(~is_test), self.form(is_test)

    def get_n_splits(self, *_):
        return 3


@pytest.mark.parametrize("form", [np.asarray, list, pd.Series, lambda m: list(np.flatnonzero(m))])
def test_splits_as_masks_or_lists(form, numbers):
    X, y = numbers
    want = ms.cross_val_score(Ridge(), X[:, 1:3], y, cv=Thirds(np.flatnonzero)).mean()
    for cv in (Thirds(form), list(Thirds(form).split(X))):
        selector = SequentialSelector(Ridge(), n_features_to_select=2, cv=cv).fit(X, y)
        assert selector.score_ == pytest.approx(want)
    assert EnsembleFS(splitter=Thirds(form)).fit(X, y).selectors_[0].model_.nobs == 80


@pytest.mark.parametrize(
    "cv", [ms.StratifiedShuffleSplit(3, random_state=0), ms.StratifiedGroupKFold(3)]
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_a_splitter_gives_the_folds_that_it_gives_in_scikit_learn(cv, numbers):
    X, groups = numbers[0], np.arange(120) // 4
    y = np.array(["z", "m", "a"])[np.digitize(numbers[1], [-1, 1])]
    model, options = DecisionTreeClassifier(random_state=0), {"cv": cv, "scoring": "accuracy"}
    want = ms.cross_val_score(model, X, y, groups=groups, **options).mean()
    selector = SequentialSelector(model, include=range(4), **options)
    assert selector.fit(X, y, groups=groups).score_ == pytest.approx(want)


@pytest.mark.parametrize("scoring", ["roc_auc", "accuracy"])
def test_ranking_scores_of_tiny_columns(scoring, numbers):
    X, y = numbers[0] * 1e-8, numbers[1] > np.quantile(numbers[1], 0.5 + (scoring == "roc_auc") / 9)
    model, folds = LogisticRegression(solver="newton-cholesky", tol=1e-12), ms.StratifiedKFold(3)
    selector = SequentialSelector(model, n_features_to_select=1, scoring=scoring, cv=folds).fit(
        X, y
    )
    want = ms.cross_val_score(model, X[:, [1]], y, scoring=scoring, cv=folds).mean()
    assert (selector.selected_features_, selector.score_) == (["x1"], pytest.approx(want))
    assert want > 0.7


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "neg_brier_score", "roc_auc_ovr"])
@pytest.mark.parametrize("rare", [1, 2])
def test_a_class_too_rare_for_every_fold(scoring, rare, numbers):
    X, y = numbers[0], (numbers[1] > 0).astype(int)
    y[:rare] = 2
    model = DecisionTreeClassifier(max_depth=2, random_state=0)
    selector = RFECV(model, scoring=scoring).fit(X, y)
    assert selector.support_[1]
    if scoring == "neg_log_loss" and rare == 2:
        train, test = list(ms.StratifiedKFold().split(X, y))[-1]
        chances = model.fit(X[train], y[train]).predict_proba(X[test])
        want = -log_loss(y[test], chances, labels=[0, 1, 2])
        assert selector.cv_results_["split4_test_score"][-1] == pytest.approx(want)


def test_several_labels_a_row(numbers):
    X, y = numbers[0], (numbers[0][:, :2] > 0).astype(int)
    for ours, theirs in [(RFE, fs.RFE), (RFECV, fs.RFECV)]:
        got, want = (
            kind(DecisionTreeClassifier(random_state=0)).fit(X, y) for kind in (ours, theirs)
        )
        assert got.score(X, y) == want.score(X, y)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_more_classes_than_our_own_rule_allows(rng):
    X, y = rng.normal(size=(50, 4)), np.arange(50) % 30
    assert_array_equal(*(kind(LogisticRegression()).fit(X, y).ranking_ for kind in (RFE, fs.RFE)))


def test_no_target(numbers):
    X, model = numbers[0] * [1, 5, 0.2, 3], KMeans(2, n_init=1, random_state=0)
    options = {"n_features_to_select": 2, "cv": ms.KFold(3)}
    want = fs.SequentialFeatureSelector(model, **options).fit(X).get_support()
    assert_array_equal(SequentialSelector(model, **options).fit(X).support_, want)
    assert AGA(model, 4, max_generations=1, cv=2).fit(X).support_.any()
    with pytest.raises(ValueError, match="requires y"):
        SequentialSelector(Ridge()).fit(X)


@pytest.mark.parametrize("is_on", [False, True])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, lambda m: make_pipeline(StandardScaler(), m)]
)
def test_groups_reach_an_inner_splitter(is_on, wrap, numbers, rng):
    (X, y), groups, weights = numbers, np.arange(120) // 6, rng.uniform(0.5, 2, 120)
    model = LassoCV(cv=ms.GroupKFold(3), alphas=5)
    with sklearn.config_context(enable_metadata_routing=is_on):
        selector = RFE(wrap(model)).fit(X, y, sample_weight=weights, groups=groups)
    chosen = X[:, 1:3]
    if hasattr(selector.estimator_, "steps"):
        chosen = StandardScaler().fit(chosen, sample_weight=weights).transform(chosen)
    model.set_params(cv=list(model.cv.split(X, y, groups))).fit(chosen, y, weights)
    assert_allclose(selector.predict(X), model.predict(chosen))


@pytest.mark.usefixtures("routing")
def test_alias_for_weights(numbers, rng):
    (X, y), weights = numbers, rng.uniform(0.1, 5, 120)
    model = Ridge().set_fit_request(sample_weight="w").set_score_request(sample_weight="w")
    assert_allclose(*(kind(model).fit(X, y, w=weights).predict(X) for kind in (RFE, fs.RFE)))
    for kind, score in [
        (RFECV, lambda s: s.cv_results_["mean_test_score"]),
        (SequentialSelector, lambda s: s.score_),
    ]:
        assert_allclose(
            score(kind(model).fit(X, y, w=weights)), score(kind(Ridge()).fit(X, y, weights))
        )
    got, want = (ms.cross_val_score(k(model), X, y, params={"w": weights}) for k in (RFE, fs.RFE))
    assert_allclose(got, want)
    with pytest.raises(TypeError, match="unexpected argument"):
        RFE(model).fit(X, y, typo=weights)


@pytest.mark.usefixtures("routing")
def test_requests_are_followed_and_unset_ones_count_as_made(numbers, rng):
    (X, y), weights = numbers, rng.uniform(0.1, 5, 120)
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    selector = RFE(make_pipeline(scaler, Ridge(50))).fit(X, y, weights)
    scaled = StandardScaler().fit_transform(X[:, 1:3])
    assert_allclose(selector.predict(X), Ridge(50).fit(scaled, y, weights).predict(scaled))
    boosted = AdaBoostRegressor(n_estimators=3, random_state=0)
    assert RFE(boosted).fit(X, y, weights).support_[1]


def test_the_hint_on_text_comes_only_where_text_is_the_cause(numbers):
    X = pd.DataFrame({"word": np.where(numbers[1] > 0, "up", "down")})
    with pytest.raises(ValueError, match="For text, use a pipeline"):
        SequentialSelector(Ridge()).fit(X, numbers[1])
    with pytest.raises(TypeError, match="alpha") as caught:
        SequentialSelector(make_pipeline(OneHotEncoder(), Ridge(-1))).fit(X, numbers[1])
    assert "For text" not in str(caught.value)
