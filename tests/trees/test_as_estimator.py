"""estimator="trees" in wrappers and in `assess`, and users' own boosters."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import shortlist as sl
from shortlist.learners.boosters import contributions
from shortlist.learners.trees import BoostedTrees
from tests.trees.test_selectors import drawn, noise


@pytest.fixture
def curved(rng):
    X = noise(rng, 800, 6).assign(shade=rng.choice(["red", "green", None], 800))
    eta = 2 * np.cos(2 * X["x1"]) + 2 * (X["shade"] == "red")
    return X.assign(x4=X["x4"].mask(X["x5"] > 1)), eta.to_numpy() - 1


def test_the_booster_predicts_about_as_well_as_lightgbm():
    (X, y), test = (make_friedman1(3000, 20, noise=1, random_state=seed) for seed in (0, 1))
    peer = lightgbm.LGBMRegressor(verbose=-1).fit(X, y)
    assert BoostedTrees().fit(X, y).score(*test) > peer.score(*test) - 0.01


@pytest.mark.filterwarnings("ignore:.*unseen in training")
def test_new_gaps_and_levels_get_a_usual_prediction(rng):
    X = noise(rng, 3000, 1).assign(town=np.char.add("t", rng.integers(100, size=3000).astype(str)))
    model = BoostedTrees().fit(X, 5 * X["x0"] + X["town"].str.len())
    new = pd.DataFrame({"x0": [np.nan, 0.0], "town": ["t50", "unseen"]})
    assert_allclose(model.predict(new), 3, atol=2)
    words = pd.DataFrame({"word": rng.choice(["usual", "rare"], 500, p=[0.9, 0.1])})
    model = BoostedTrees().fit(words, 10.0 * (words["word"] == "rare") + rng.normal(size=500))
    assert_allclose(model.predict(pd.DataFrame({"word": ["new", None]})), 0, atol=0.3)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "ordinal", "cox", "gamma"])
@pytest.mark.parametrize(
    "wrapper",
    [
        sl.RFE("trees", n_features_to_select=2),
        sl.RFECV("trees", one_standard_error=True, cv=3),
        sl.SequentialSelector("trees", n_features_to_select=2, cv=3),
        sl.AGA(clf="trees", m=20, max_generations=6, max_features=2, cv=2),
    ],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_wrappers_see_curves_and_take_text_and_gaps(wrapper, family, curved, rng):
    y, parts = drawn(family, curved[1], rng)
    wrapper.set_params(family=family).fit(curved[0], y, **parts)
    assert (set(wrapper.selected_features_), wrapper.engine_) == ({"x1", "shade"}, "trees")


def test_rfe_predicts_with_its_trees_and_takes_any_scorer(curved):
    X, y = curved[0], np.where(curved[1] > 1, "high", "a low one")
    selector = sl.RFECV("trees", scoring="neg_brier_score", cv=3).fit(X, y)
    assert (selector.predict(X) == y).mean() > 0.95
    assert_allclose(selector.predict_proba(X)[y == "high", 1].mean(), 1, atol=0.1)
    with pytest.raises(ValueError, match="estimator='tree' is not known"):
        sl.RFE("tree").fit(X, y)


@pytest.fixture
def paired(rng):
    X = noise(rng, 1200, 10)
    return X, X["x0"] + 2 * np.cos(2 * X["x1"]) + np.sign(X["x2"] * X["x3"]) + rng.normal(size=1200)


def test_assess_says_first_what_trees_find_and_the_selection_missed(paired):
    result = sl.assess(sl.StepwiseSelector(), *paired, n_resamples=10)
    assert set(result.missed) == {"x1", "x2", "x3"}
    assert result.score_trees > 0.7 > 0.3 > result.score
    assert "trees predict clearly better" in result.answer()[1]
    assert all(name in result.answer()[1] for name in result.missed)


def test_assess_says_nothing_of_trees_where_lines_do_as_well(rng):
    X = noise(rng, 800, 10)
    for y in (X["x0"] + X["x1"] + rng.normal(size=800), rng.normal(size=800)):
        result = sl.assess(sl.StepwiseSelector(), X, y, n_resamples=10)
        assert (result.missed, "trees" in " ".join(result.answer())) == ([], False)


def test_curves_and_pairs_are_confirmed_by_held_out_loss(paired):
    result = sl.assess(sl.TreeSelector(k=6), *paired, n_resamples=10)
    confirmed = {name for name in result.selected if result.verdict(name) == "confirmed"}
    assert (confirmed, set(result.curved)) == ({"x0", "x1", "x2", "x3"}, {"x1", "x2", "x3"})
    assert (result.scored_by, result.pairs[0]) == ("boosted trees", ("x2", "x3"))
    assert "x2 with x3" in result.to_html()


def test_held_out_loss_confirms_no_noise_beside_an_exact_curve():
    """With no noise in the target, two fits differ far more than the test rows' error shows."""
    for seed in range(5):
        X = noise(np.random.default_rng(seed), 2000, 6)
        y = np.sin(2 * X["x0"]) * X["x1"] + X["x2"] ** 2
        result = sl.assess(sl.TreeSelector(k=6), X, y, cv=2, n_resamples=9)
        assert set(result.curved) <= {"x0", "x1", "x2"}


def test_assess_scores_any_selection_by_trees_on_request(paired):
    forced = sl.StepwiseSelector(include=["x1"])
    by_trees = sl.assess(forced, *paired, estimator="trees", n_resamples=2)
    assert by_trees.score > sl.assess(forced, *paired, n_resamples=2).score + 0.3
    scaled = make_pipeline(StandardScaler(), sl.TreeSelector())
    assert sl.assess(scaled, *paired, n_resamples=2).score > 0.7


def test_a_scorer_that_needs_the_estimator_itself_still_works(paired):
    def smallest_slope(model, X, y):
        return np.abs(model.constant_ if hasattr(model, "constant_") else model.coef_).min()

    result = sl.assess(sl.mRMR("FCQ", 1), *paired, Ridge(), scoring=smallest_slope, n_resamples=2)
    assert (result.score, result.score_trees) == (pytest.approx(1, abs=0.2), None)


def test_trees_in_assess_predict_with_the_offset(rng):
    X, offset = noise(rng, 1000, 4), rng.normal(size=1000)
    y = rng.poisson(np.exp(1 + offset + np.abs(X["x0"]) / 2))
    result = sl.assess(sl.TreeSelector(family="poisson"), X, y, offset=offset, n_resamples=2)
    assert result.score > result.score_baseline + 0.05 > 0.6


def boosters(is_classes, **options):
    name = "Classifier" if is_classes else "Regressor"
    options = {"n_estimators": 20, "learning_rate": 0.3} | options
    return [
        getattr(lightgbm, f"LGBM{name}")(verbose=-1, n_jobs=1, **options),
        getattr(xgboost, f"XGB{name}")(n_jobs=1, **options),
        getattr(catboost, f"CatBoost{name}")(verbose=0, allow_writing_files=False, **options),
    ]


@pytest.mark.parametrize("booster", boosters(False))
def test_contributions_add_up_to_the_prediction(booster, paired):
    values = contributions(booster.fit(*paired), paired[0])
    assert (booster.predict(paired[0]) - values.sum(axis=(1, 2))).std() < 1e-4


@pytest.mark.parametrize("booster", [*boosters(False), *boosters(True)])
def test_shap_importances_see_through_an_encoder(booster, curved):
    X, y = curved[0].fillna({"shade": "none"}), curved[1]
    y = np.digitize(y, [0, 1]) if "Classifier" in type(booster).__name__ else y
    encoder = make_column_transformer((OneHotEncoder(), ["shade"]), remainder="passthrough")
    selector = sl.RFE(make_pipeline(encoder, booster), n_features_to_select=2, step=3)
    assert set(selector.set_params(importance_getter="shap").fit(X, y).selected_features_) == {
        "x1",
        "shade",
    }


def test_shap_is_refused_for_other_estimators(paired):
    with pytest.raises(ValueError, match="'shap' is for LightGBM"):
        sl.RFE(ExtraTreesRegressor(3), importance_getter="shap").fit(*paired)


def test_permutation_importance_is_not_fooled_by_memorised_noise(rng):
    X = noise(rng, 400, 2).assign(flag=rng.integers(2, size=400))
    forest = ExtraTreesRegressor(30, max_features=1)
    selector = sl.RFE(forest, n_features_to_select=1, importance_getter="permutation")
    assert selector.fit(X, X["flag"] + rng.normal(size=400)).selected_features_ == ["flag"]
    assert max(abs(removal.importance) for removal in selector.steps_) < 0.25


@pytest.mark.parametrize("booster", boosters(False, n_estimators=2000, early_stopping_rounds=3))
@pytest.mark.parametrize("is_chained", [False, True])
def test_boosters_stop_early_with_no_evaluation_set(booster, is_chained, paired, capsys):
    chain = make_pipeline(StandardScaler(), booster) if is_chained else booster
    fitted = sl.RFECV(chain, step=6, cv=2).fit(*paired, np.arange(1200) % 2 + 1).estimator_
    last = fitted[-1] if is_chained else fitted
    assert 0 < getattr(last, "best_iteration_", getattr(last, "best_iteration", 0)) < 300
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("labels", [[1, 2], ["no", "yes"]])
def test_early_stopping_does_not_depend_on_the_labels(labels, paired):
    X, is_high = paired[0], (paired[1] > 0).to_numpy(int)
    booster = lightgbm.LGBMClassifier(early_stopping=5, verbose=-1, n_jobs=1)
    plain, own = (sl.RFE(booster, step=5).fit(X, y) for y in (is_high, np.array(labels)[is_high]))
    assert own.estimator_.best_iteration_ == plain.estimator_.best_iteration_ > 5
    result = sl.assess(make_pipeline(sl.TreeSelector(), booster), X, is_high, cv=2, n_resamples=2)
    assert result.score > 0.8 < result.selector.score(X, is_high)


def test_a_column_that_is_constant_in_a_fold_is_no_error(paired):
    X, y = paired[0].iloc[:, :2].assign(flag=np.arange(1200) == 0), paired[1] > 0
    selector = sl.SequentialSelector("trees", scoring="average_precision", cv=2).fit(X, y)
    assert {"x0", "x1"} <= set(selector.selected_features_)


def test_the_check_follows_a_pipeline_and_leaves_out_what_it_drops(rng):
    X = noise(rng, 600, 6)
    y = X.iloc[:, :3] @ [2, 1.5, 1] + rng.normal(size=600)
    X["leak"] = y + rng.normal(size=600) / 10
    dropping = make_column_transformer(("drop", ["leak"]), remainder=StandardScaler())
    result = sl.assess(make_pipeline(dropping, sl.mRMR("FCQ", 1), Ridge()), X, y, n_resamples=2)
    assert result.missed == ["x1", "x2"]
    assert result.score_trees < 0.9


def test_early_stopping_watches_other_groups_of_the_training_rows(rng):
    groups, seen = np.arange(240) // 10, []

    class Spy(xgboost.XGBRegressor):
        def fit(self, X, y, eval_set=None, verbose=True):
            seen.append([set(each[:, 0]) for each in (X, eval_set[0][0])])
            return super().fit(X, y, eval_set=eval_set, verbose=verbose)

    test = np.arange(160, 240)
    selector = sl.SequentialSelector(Spy(early_stopping_rounds=2), cv=[(np.arange(160), test)])
    selector.fit(groups[:, None] * 1.0, groups + rng.normal(size=240), groups=groups)
    assert seen
    assert all(not a & b and a | b == set(range(16)) for a, b in seen)
