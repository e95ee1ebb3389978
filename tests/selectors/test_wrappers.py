import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import feature_selection as fs
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from shortlist import AGA, RFE, RFECV, SequentialSelector
from shortlist.solvers.objectives import recognise
from tests.oracles import random_table


def logistic(alpha=1.0, **options):
    """Solved to convergence, on either scikit-learn."""
    if "alpha" in LogisticRegression().get_params():
        options["alpha"] = alpha
    else:
        options["C"] = 1 / alpha if alpha else np.inf
    return LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


def unrecognised(estimator):
    """The same estimator, on the general path."""
    steps = [step for _, step in getattr(estimator, "steps", [(None, estimator)])]
    return make_pipeline("passthrough", *steps)


def numbers(seed, family, n=90, p=7, **options):
    X, y = random_table(seed, n=n, p=p, family=family, categories=False, **options)
    return X.to_numpy(), y


CASES = [
    (LinearRegression(), "gaussian", [None, "neg_mean_absolute_error"]),
    (Ridge(30), "gaussian", ["neg_mean_squared_error"]),
    (make_pipeline(StandardScaler(), Ridge(30)), "gaussian", ["neg_root_mean_squared_error"]),
    (logistic(), "binomial", [None, "f1", "roc_auc"]),
    (logistic(0), "binomial", ["neg_log_loss"]),
    (logistic(3, class_weight="balanced"), "binomial", ["neg_log_loss", "balanced_accuracy"]),
    (make_pipeline(StandardScaler(), logistic(5)), "binomial", ["neg_log_loss", "recall"]),
    (logistic(2), "multinomial", ["neg_log_loss", "f1_macro", "precision_weighted"]),
    (make_pipeline(StandardScaler(), logistic()), "multinomial", ["roc_auc_ovr"]),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("estimator", "family", "scoring"), [(e, f, s) for e, f, names in CASES for s in names]
)
def test_fast_path_equals_general_path(estimator, family, scoring, weighted, rng):
    X, y = numbers(1, family, p=5)
    weights = rng.integers(0, 4, len(y)) / 2 if weighted else None
    options = {"scoring": scoring, "n_features_to_select": 2, "direction": "backward", "cv": 3}
    want = SequentialSelector(unrecognised(estimator), **options).fit(X, y, weights)
    got = SequentialSelector(estimator, **options).fit(X, y, weights)
    assert (got.engine_, want.engine_) == ("linear", "refit")
    assert got.selected_features_ == want.selected_features_
    assert_allclose([s.score for s in got.steps_], [s.score for s in want.steps_], rtol=1e-6)


def test_unknown_settings_are_not_recognised():
    class Subclass(LinearRegression):
        pass

    for estimator in [
        Subclass(),
        LinearRegression(positive=True),
        Ridge(fit_intercept=False),
        Ridge(np.ones(2)),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(l1_ratio=1, solver="saga"),
        LogisticRegression(max_iter=3),
    ]:
        assert recognise(estimator) is None


SHAPES = [{}, {"collinear": True}, {"n": 30, "p": 50}]


@pytest.mark.parametrize("shape", SHAPES, ids=["tall", "collinear", "wide"])
@pytest.mark.parametrize("step", [1, 3, 0.25])
@pytest.mark.parametrize(
    ("estimator", "family"),
    [
        (LinearRegression(), "gaussian"),
        (Ridge(), "gaussian"),
        (logistic(), "binomial"),
        (logistic(), "multinomial"),
        (DecisionTreeClassifier(random_state=0), "binomial"),
    ],
)
def test_rfe_and_rfecv_equal_scikit_learns(estimator, family, step, shape):
    X, y = numbers(2, family, **shape)
    if shape.get("collinear") and isinstance(estimator, LogisticRegression):
        X = X[:, :-1]  # which of two copies leaves is a matter of scikit-learn's rounding
    got, want = (k(estimator, n_features_to_select=2, step=step).fit(X, y) for k in (RFE, fs.RFE))
    is_tree = isinstance(estimator, DecisionTreeClassifier)
    engines = {"refit"} if is_tree else {"linear", *["linear+refit"] * ("collinear" in shape)}
    assert got.engine_ in engines
    assert_array_equal(got.ranking_, want.ranking_)
    assert_allclose(got.predict(X), want.predict(X))
    got, want = (kind(estimator, step=step, cv=3).fit(X, y) for kind in (RFECV, fs.RFECV))
    assert got.engine_ in engines
    assert got.cv_results_.keys() == want.cv_results_.keys()
    for key, values in want.cv_results_.items():
        assert_allclose(got.cv_results_[key], values, rtol=1e-6, atol=1e-9, err_msg=key)
    assert_array_equal(got.ranking_, want.ranking_)
    assert got.n_features_ == want.n_features_
    assert got.score(X, y) == pytest.approx(want.score(X, y))


def test_rfe_cuts_off_weak_directions_as_linear_regression_does():
    X, y = numbers(0, "gaussian")
    X = X * [1e8, 1, 1, 1e-3, 1, 1e4, 1]
    got, want = (k(LinearRegression(), n_features_to_select=1).fit(X, y) for k in (RFE, fs.RFE))
    assert_array_equal(got.ranking_, want.ranking_)


def test_published_rfe_example(prepared_cars):
    selector = RFE(LinearRegression(), n_features_to_select=3).fit(*prepared_cars)
    assert selector.support_.tolist() == [True, True, False, True]
    assert selector.ranking_.tolist() == [1, 1, 2, 1]
    assert_allclose(selector.estimator_.coef_, [5.11183657, -5.95285464, 1.53951788])
    assert_allclose(selector.estimator_.intercept_, 20.841013816)


@pytest.mark.parametrize("getter", ["standardized", "permutation"])
@pytest.mark.parametrize("estimator", [None, LinearRegression(), unrecognised(LinearRegression())])
def test_importances_that_ignore_units(estimator, getter, rng):
    X = rng.normal(size=(300, 4))
    y = X @ [4, 3, 2, 1] + rng.normal(size=300)
    selector = RFE(estimator, n_features_to_select=1, importance_getter=getter)
    assert selector.fit(X * [1000, 100, 10, 1], y).ranking_.tolist() == [1, 2, 3, 4]


def test_builtin_importance_is_the_spread_of_a_terms_contribution():
    X, y = random_table(0, n=400)
    removal = RFE(n_features_to_select=7, include=list(X.columns.drop("shade"))).fit(X, y).steps_[0]
    encoded = pd.get_dummies(X, dtype=float)
    effects = encoded * LinearRegression().fit(encoded, y).coef_
    spread = effects.filter(like="shade").sum(axis=1).std(ddof=0)
    assert (removal.feature, removal.importance) == ("shade", pytest.approx(spread, rel=1e-4))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial"])
def test_builtin_model_is_the_same_on_both_paths(family):
    X, y = random_table(0, family=family)
    name = "r2" if family == "gaussian" else "neg_log_loss"
    fast, general = (RFECV(scoring=scoring).fit(X, y) for scoring in (name, get_scorer(name)))
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (fast, general)), rtol=1e-6)
    assert (fast.engine_, general.engine_) == ("linear", "linear+refit")
    refitted = type(fast.estimator_)(fast.task_).fit(fast.transform(X), y)
    assert_allclose(fast.predict(X), refitted.predict(fast.transform(X)), rtol=1e-6)


def test_one_standard_error_rule():
    X, y = numbers(0, "gaussian", n=100, p=15)
    selector = RFECV(Ridge(), one_standard_error=True).fit(X, y)
    scores = np.array([selector.cv_results_[f"split{i}_test_score"] for i in range(5)])
    means = scores.mean(axis=0)
    enough = means.max() - scores[:, means.argmax()].std(ddof=1) / np.sqrt(5)
    assert selector.n_features_ == np.flatnonzero(means >= enough)[0] + 1 < means.argmax() + 1


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_sequential_equals_scikit_learns(direction):
    X, y = numbers(4, "gaussian")
    options = {"n_features_to_select": 3, "direction": direction, "cv": KFold(4)}
    want = fs.SequentialFeatureSelector(Ridge(), **options).fit(X, y).get_support()
    got = SequentialSelector(Ridge(), **options).fit(X, y)
    assert (got.support_.tolist(), got.engine_) == (want.tolist(), "linear")


def test_auto_stops_where_no_move_improves():
    X, y = numbers(0, "gaussian", p=9)
    selector = SequentialSelector(Ridge(), floating=True, cv=KFold(4)).fit(X, y)
    for column in range(9):
        neighbour = selector.support_ ^ (np.arange(9) == column)
        assert cross_val_score(Ridge(), X[:, neighbour], y, cv=4).mean() <= selector.score_


def test_floating_search_takes_back_an_early_pick(rng):
    a, b, c, noise = rng.normal(size=(4, 400))
    X, y = np.column_stack([a + b + 0.7 * noise, a, b, c]), a + b + 0.1 * c
    assert SequentialSelector(n_features_to_select=3).fit(X, y).support_[0]
    floated = SequentialSelector(n_features_to_select=3, floating=True).fit(X, y)
    assert floated.support_.tolist() == [False, True, True, True]


@pytest.mark.parametrize("crossover", ["single", "double", "uniform"])
@pytest.mark.parametrize("adaptive", [True, False])
def test_genetic_search_finds_the_planted_subset(crossover, adaptive, rng):
    X = rng.normal(size=(150, 14))
    y = np.where(X[:, [2, 7, 11]].sum(axis=1) > 0, "yes", "no")
    selector = AGA(logistic(0.01), crossover=crossover, adaptive=adaptive, metric="auc").fit(X, y)
    assert selector.selected_features_ == ["x2", "x7", "x11"]
    assert (np.diff([record.best_fitness for record in selector.history_]) > -1e-12).all()


def test_genetic_search_on_unscaled_data_stops_when_fitness_settles():
    X, y = load_breast_cancer(return_X_y=True)
    selector = AGA(LogisticRegression(), 50, metric="f1", max_generations=50, tol=0.005).fit(X, y)
    moves = np.abs(np.diff([record.mean_fitness for record in selector.history_]))
    assert (moves[-5:] < 0.005).all()
    assert len(moves) == 5 or moves[-6] >= 0.005
    assert selector.transform(X).shape == (569, selector.history_[-1].best_size)


@pytest.mark.parametrize("metric", ["f1", "accuracy", "precision", "recall", "auc"])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_genetic_metrics_take_any_labels(metric, family):
    X, y = numbers(0, family, p=4)
    labels = np.array(["b", "a", "c"])[y]
    options = {"m": 4, "max_generations": 1, "metric": metric, "cv": 2}
    options["positive_class"] = "a" if family == "binomial" else None
    fast, general = (
        AGA(e, **options).fit(X, labels) for e in (logistic(), unrecognised(logistic()))
    )
    assert (fast.engine_, general.engine_) == ("linear", "refit")
    assert fast.score_ == pytest.approx(general.score_)


def test_a_subset_is_scored_once(rng):
    seen = []

    def scorer(estimator, X, y):
        seen.append(X.tobytes())
        return estimator.score(X, y)

    AGA(Ridge(), 10, metric=scorer, cv=2).fit(rng.normal(size=(40, 4)), rng.normal(size=40))
    assert len(seen) == len(set(seen)) > 0


def test_a_failure_names_the_subset(rng):
    X = pd.DataFrame({"good": rng.normal(size=30), "gappy": [np.nan, *range(29)]})
    with pytest.raises(ValueError, match=r"(?s)failed on the subset \['gappy'\].*NaN"):
        SequentialSelector(unrecognised(Ridge())).fit(X, X["good"])
    with pytest.raises(ValueError, match=r"subset \['good'\]: its score is NaN"):
        SequentialSelector(Ridge(), scoring=lambda *_: np.nan).fit(X[["good"]], X["good"])


def test_estimator_gets_frame_slices_with_their_types():
    X, y = random_table(0)
    X["shade"] = X["shade"].astype("category")
    X.loc[0, "v0"] = np.nan
    encoder = (OneHotEncoder(), make_column_selector(dtype_include="category"))
    forest = RandomForestRegressor(3, random_state=0)
    model = make_pipeline(make_column_transformer(encoder, remainder="passthrough"), forest)
    options = {"include": ["shade", "v0"], "exclude": "size", "n_features_to_select": 3}
    selector = RFE(model, importance_getter="permutation", step=5, **options).fit(X, y)
    assert "onehotencoder__shade_red" in selector.estimator_[0].get_feature_names_out()


@pytest.mark.parametrize("getter", ["auto", "standardized"])
def test_importances_are_traced_through_a_pipeline(getter):
    X, _ = random_table(0, n=200, p=4)
    encoder = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_exclude="number")), remainder="passthrough"
    )
    selector = RFE(
        make_pipeline(encoder, Ridge()), n_features_to_select=1, importance_getter=getter
    )
    assert selector.fit(X, 5.0 * (X["shade"] == "red")).selected_features_ == ["shade"]
    with pytest.raises(ValueError, match="PCA makes cannot each be traced"):
        RFE(make_pipeline(PCA(), Ridge()), importance_getter=getter).fit(X.iloc[:, :4], X["v0"])


def test_named_scores_take_any_labels():
    X, y = numbers(0, "binomial")
    scores = [
        SequentialSelector(scoring="f1").fit(X, labels).score_
        for labels in (y, np.array(["no", "yes"])[y])
    ]
    assert scores[0] == scores[1]


def test_sparse_input_stays_sparse():
    X, y = numbers(0, "gaussian")
    kinds = set()

    def scorer(estimator, X, y):
        kinds.add(sparse.issparse(X))
        return estimator.score(X, y)

    for estimator in (None, Ridge()):
        selector = RFECV(estimator, scoring=scorer).fit(sparse.csr_array(X), y)
        assert sparse.issparse(selector.transform(sparse.csr_array(X)))
    assert kinds == {True}


def test_result_does_not_depend_on_n_jobs(as_frame):
    X, y = random_table(0, categories=False)
    options = {"estimator": RandomForestRegressor(2), "n_features_to_select": 2, "cv": 2}
    one, two = (SequentialSelector(n_jobs=n, **options).fit(as_frame(X), y) for n in (1, 2))
    assert (one.selected_features_, one.score_) == (two.selected_features_, two.score_)


@pytest.mark.parametrize("selector", [SequentialSelector(), AGA(m=20)], ids=repr)
def test_rare_events_do_not_hide_the_signal(selector, rng):
    X = rng.normal(size=(40_000, 6))
    y = X[:, :3] @ [0.7, 0.6, 0.5] - 6.4 + rng.logistic(size=40_000) > 0
    assert y.mean() < 0.004
    assert selector.fit(X, y).support_[:3].all()
    assert selector.engine_ == "linear"


def test_default_genetic_metric_ranks_rare_events(rng):
    X = rng.normal(size=(4000, 6))
    y = X[:, :3].sum(axis=1) * 0.6 - 4 + rng.logistic(size=4000) > 0
    assert AGA(LogisticRegression(), 20).fit(X, y).support_[:3].all()


def test_genetic_search_stops_alike_whatever_the_scale_of_the_loss():
    X, y = numbers(0, "gaussian", p=12)
    small, large = (
        AGA(m=10, metric="neg_mean_squared_error").fit(X, y * u) for u in (2**-12, 2**12)
    )
    assert (small.selected_features_, len(small.history_)) == (
        large.selected_features_,
        len(large.history_),
    )
