"""Noise is not confirmed, real effects are, and what cannot be tested is said to be so."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import Lasso, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import shortlist as sl
from benchmarks.false_confirmations import DESIGNS, FURTHER, confirmed, target
from shortlist import ShortlistWarning, StepwiseSelector, assess
from tests.oracles import random_table


@pytest.mark.parametrize("design", DESIGNS)
def test_a_small_run_of_the_benchmark(design):
    families = DESIGNS[design][1]
    runs = [
        confirmed(design, families[seed % min(len(families), 2)], strength, seed, n_resamples=10)
        for seed in range(4)
        for strength in (0, 1)
    ]
    assert not any(is_false for is_false, _ in runs)
    assert sum(is_found for _, is_found in runs[1::2]) >= 3 or design == "Random walks"


@pytest.mark.parametrize("family", FURTHER)
@pytest.mark.parametrize("design", ["60 groups of 15 rows", "Survey weights of about 800"])
def test_a_small_run_with_the_further_families(design, family):
    assert confirmed(design, family, 0, 0, n_resamples=10) == (False, False)
    assert confirmed(design, family, 1, 0, n_resamples=10) == (False, True)


@pytest.mark.parametrize("design", ["groups", "spread", "weights"])
def test_noise_that_is_always_picked_is_not_confirmed(design, rng):
    """With no search in the way, this is the test alone."""
    groups, found = np.arange(400) // 10, 0
    for _ in range(25):
        x, y, options = rng.lognormal(0, 1.2, 400), rng.normal(size=400), {}
        if design == "groups":
            x, y, options = x[groups], y[groups] + rng.normal(size=400) / 3, {"groups": groups}
        elif design == "weights":
            options = {"sample_weight": rng.lognormal(6, 1.5, 400)}
        y = y * x if design == "spread" else y
        result = (
            assess(SelectKBest(k=1, score_func=f_regression), x[:, None], y, cv=2, n_resamples=10)
            if not options
            else assess(sl.mRMR("FCQ", 1), x[:, None], y, cv=2, n_resamples=10, **options)
        )
        found += result.p_values["x0"] < 0.05
    assert found <= 1


def walks(rng, n=600):
    steps = rng.normal(size=(n, 5))
    return pd.DataFrame(steps[:, 1:].cumsum(axis=0)).add_prefix("w"), steps[:, 0].cumsum()


@pytest.mark.parametrize("how", [{"cv": TimeSeriesSplit(3)}, {"time": np.arange(600)}, {}])
def test_wandering_series_are_untested(how, rng):
    result = assess(StepwiseSelector(), *walks(rng), n_resamples=10, **how)
    assert {result.verdict(name) for name in result.selected} == {"untested"}
    assert min(result.p_values.values()) == 1
    assert "random walk" in " ".join(result.answer())
    assert ("time" in result.noticed) == (not how)


def test_a_target_that_follows_a_walk_is_tested(rng):
    X = walks(rng)[0]
    result = assess(StepwiseSelector(), X, X["w0"] + rng.normal(size=600), time=np.arange(600))
    assert (result.verdict("w0"), result.later["w0"]) == ("confirmed", "holds")


def test_folds_look_forward_and_effects_are_checked_in_later_rows(rng):
    X, is_early = pd.DataFrame(rng.normal(size=(900, 3)), columns=[*"abc"]), np.arange(900) < 600
    y = X["a"] + X["b"] * is_early + X["c"] * np.where(is_early, 2, -1) + rng.normal(size=900)
    days = pd.Series(pd.date_range("2020-01-01", periods=300).repeat(3))
    table = X.assign(y=y, day=days).sample(frac=1, random_state=0)
    result = assess(StepwiseSelector(), table, "y", time="day", n_resamples=4)
    assert result.later == {"a": "holds", "b": "fades", "c": "reverses"}
    want = cross_val_score(Ridge(1e-9), X, y, cv=TimeSeriesSplit(5))
    assert_allclose(result.fold_scores["selected"], want, rtol=1e-6)
    assert "reverses" in result.to_html()
    as_text = table.assign(day=table["day"].dt.strftime("%d/%m/%Y"))
    with pytest.raises(ValueError, match="order is not clear"):
        assess(StepwiseSelector(), as_text, "y", time="day")


@pytest.mark.parametrize("by", ["mpg", "weight", ["origin", "mpg"], "model year"])
def test_a_sorted_table_is_not_a_time_series(by, cars):
    result = assess(StepwiseSelector(), cars.sort_values(by), "mpg", n_resamples=10)
    assert (result.noticed, result.verdict("weight")) == ({}, "confirmed")


def test_too_few_groups_leave_picks_untested():
    X, y = random_table(0, n=300)
    with pytest.warns(sl.ShortlistWarning, match="4 groups"):
        result = assess(StepwiseSelector(), X, y, cv=3, n_resamples=6, groups=np.arange(300) % 4)
    assert (result.verdict(result.selected[0]), min(result.p_values.values())) == ("untested", 1)
    assert "too few groups" in " ".join(result.answer())


def test_a_poisson_selection_is_scored_by_its_own_model(rng):
    X, offset, folds = rng.normal(size=(400, 3)), rng.normal(size=400), KFold(3)
    y = rng.poisson(np.exp(1 + 1.2 * X[:, 0] + offset))

    def scores(columns):
        exog = np.column_stack([np.ones(400), X[:, columns]])
        for train, test in folds.split(X):
            fit = sm.GLM(y[train], exog[train], sm.families.Poisson(), offset[train]).fit()
            yield r2_score(y[test], fit.predict(exog[test], offset=offset[test]))

    poisson = StepwiseSelector(family="poisson")
    for selector in (poisson, make_pipeline(StandardScaler(), poisson), sl.EnsembleFS(poisson, 2)):
        result = assess(selector, X, y, cv=folds, offset=offset, n_resamples=2)
        for kind, columns in [("selected", [0]), ("all_features", [0, 1, 2]), ("baseline", [])]:
            assert_allclose(result.fold_scores[kind], list(scores(columns)), rtol=1e-5)
        assert result.scored_by == "its own Poisson model"
        assert result.scored_by in " ".join(result.answer())


def test_a_wrapper_is_scored_by_its_own_estimator(cars):
    X, y, forest = cars.drop(columns="mpg"), cars["mpg"], RandomForestRegressor(3, random_state=0)
    for selector in (sl.RFE(forest, step=3), SelectFromModel(forest)):
        result = assess(selector, X, y, cv=KFold(3), n_resamples=2)
        assert result.scored_by == "RandomForestRegressor"
        assert_allclose(
            result.fold_scores["selected"],
            cross_val_score(make_pipeline(selector, forest), X, y, cv=3),
        )
    assert assess(sl.mRMR(k=2), X, y, n_resamples=2).scored_by == "the built-in linear model"
    assert assess(StepwiseSelector(), X, y, Ridge(), n_resamples=2).scored_by == "Ridge"


def test_forced_terms_count_in_neither_stability_nor_verdicts(rng):
    X, y = rng.normal(size=(100, 12)), rng.normal(size=100)
    result = assess(sl.mRMR("FCD", 7, include=range(6)), X, y, n_resamples=20)
    assert [result.verdict(name) for name in result.selected[:6]] == ["forced"] * 6
    shares = np.array(list(result.frequencies.values()))[6:]
    assert result.stability == pytest.approx(
        1 - 20 / 19 * np.mean(shares * (1 - shares)) / (5 / 36)
    )
    assert json.loads(json.dumps(result.to_dict()))["verdicts"]["x0"] == "forced"


def test_every_warning_reaches_the_result_and_the_page(rng):
    X = rng.normal(size=(100, 3))
    with pytest.warns(ShortlistWarning, match="Separation"):
        result = assess(StepwiseSelector(), X, X[:, 0] > 0, n_resamples=2)
    assert [text[:10] for text in result.to_dict()["warnings"]] == ["Separation"]
    assert "Separation" in result.to_html()
    assert "Separation" in str(result)
    with warnings.catch_warnings(record=True, action="default") as shown:
        result = assess(sl.mRMR(k=2), X, X.sum(axis=1), Lasso(1e-9, max_iter=1), n_resamples=2)
    assert ConvergenceWarning in {each.category for each in shown}
    assert "did not converge" in result.warnings[0]


def test_a_drifting_column_is_tested_within_moments(rng):
    year = np.arange(600) // 30
    drifts = rng.normal(1, 1, size=(20, 3)).cumsum(axis=0)[year] / 3
    X = pd.DataFrame(drifts[:, :2] + rng.normal(size=(600, 2)), columns=["real", "noise"])
    y = 2 * X["real"] + drifts[:, 2] + rng.normal(size=600)
    result = assess(StepwiseSelector(), X, y, time=year, n_resamples=20)
    assert (result.verdict("real"), result.verdict("noise")) == ("confirmed", "untested")


def test_a_panel_of_few_waves_is_assessed(rng):
    wave, person = np.divmod(np.arange(400), 100)
    X = pd.DataFrame({"real": rng.normal(size=400), "by wave": np.array([0, 3, 1, 2.5])[wave]})
    y = X.sum(axis=1) + rng.normal(size=400)
    result = assess(StepwiseSelector(), X, y, groups=person, time=wave, n_resamples=20)
    assert (result.verdict("real"), result.verdict("by wave")) == ("confirmed", "untested")
    assert (len(result.fold_scores["selected"]), result.later["real"]) == (3, "holds")


def test_the_season_itself_is_confirmed(rng):
    time = np.arange(480)
    wave = np.sin(time * 2 * np.pi / 24)
    for column, verdict in [(wave, "confirmed"), (wave + rng.normal(size=480), "untested")]:
        y = wave + rng.normal(size=480)
        result = assess(StepwiseSelector(), column[:, None], y, time=time, n_resamples=20)
        assert result.verdict("x0") == verdict


def test_a_strong_effect_that_few_groups_carry_enters(rng):
    groups = np.arange(240) // 4
    base = rng.normal(size=60)[groups]
    y = rng.poisson(np.exp(1 + 1.5 * base + rng.normal(0, 0.3, 60)[groups]))
    X = np.column_stack([base, rng.normal(size=240)])
    selector = StepwiseSelector(family="poisson").fit(X, y, groups=groups)
    assert selector.steps_[0].p_value < 0.001
    assert "60 groups" in selector.stop_reason_


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("count", [2, 4, 7])
def test_a_search_compares_rows_within_a_few_groups(count, family, rng):
    groups = np.arange(700) % count
    X = pd.DataFrame(rng.normal(size=(count, 4))[groups]).add_prefix("by group")
    X["mostly by group"] = groups + rng.normal(size=700) / 3
    X["nested"] = [
        f"{group}-{level}" for group, level in zip(groups, rng.integers(0, 30, 700), strict=True)
    ]
    X["real"] = rng.normal(size=700)
    y, _ = target(
        rng,
        family,
        X["real"].to_numpy()
        + 2 * (groups / (count - 1) - 0.5)
        + rng.normal(size=count)[groups] / 2,
    )
    with pytest.warns(sl.ShortlistWarning, match=f"{count} groups.*within each group"):
        selector = StepwiseSelector(family=family).fit(X, y, groups=groups)
    assert "real" in selector.selected_features_
    assert not {"mostly by group", "nested"} & set(selector.selected_features_)
    assert count > 4 or selector.selected_features_ == ["real"]


def test_a_faint_shared_trend_is_not_confirmed_but_an_effect_beside_it_is(rng):
    for _ in range(3):
        trend = np.arange(300) / 150
        X = np.outer(trend, [2, *rng.normal(size=7)]) + rng.normal(size=(300, 8))
        y = trend + rng.normal(size=300)
        for effect, wanted in [(0, []), (0.6, ["x0"])]:
            result = assess(StepwiseSelector(), X, y + effect * X[:, 0], n_resamples=20)
            assert [n for n in result.selected if result.verdict(n) == "confirmed"] == wanted
    told = assess(StepwiseSelector(), X, y, n_resamples=20, time=False)
    assert "confirmed" in map(told.verdict, told.selected)


def test_a_shared_trend_is_seen_where_a_real_effect_hides_it_in_the_target(rng):
    trend = np.arange(900) / 450
    X = np.outer(trend, [-2, 2]) + rng.normal(size=(900, 2))
    result = assess(StepwiseSelector(), X, X[:, 0] / 2 + trend + rng.normal(size=900))
    assert [result.verdict(name) for name in ("x0", "x1")] == ["confirmed", "untested"]


def test_counts_are_assessed_as_the_repeated_rows_are(rng):
    X, y, counts = rng.normal(size=(100, 8)), rng.normal(size=100), rng.integers(1, 10, 100)
    counted = assess(StepwiseSelector(weight_kind="counts"), X, y, sample_weight=counts)
    repeated = assess(StepwiseSelector(), X.repeat(counts, axis=0), y.repeat(counts))
    assert counted.p_values == pytest.approx(repeated.p_values)
    assert min(counted.p_values.values()) > 0.05


def test_an_effect_on_counts_shows_within_groups_of_very_different_size():
    design = "60 groups of 15 rows"
    runs = [confirmed(design, "poisson", 1, seed, n_resamples=10) for seed in range(10, 20)]
    assert runs.count((False, True)) >= 8


def test_a_looked_up_column_is_tested_across_its_values_but_an_age_is_not(rng):
    store, age = rng.integers(0, 25, 3000), rng.integers(18, 80, 3000)
    effects, size = scale(rng.normal(size=(25, 2))).T
    # As alike as two unrelated columns of 25 stores often are.
    size += (0.3 - size @ effects / 25) * effects
    X = pd.DataFrame({"size": size[store], "age": age})
    y = effects[store] + np.abs(age - 45) / 5 + rng.normal(size=3000)
    result = assess(StepwiseSelector(), X, y, n_resamples=20)
    assert (result.verdict("size"), result.verdict("age")) == ("steady", "confirmed")
    assert result.p_values["age"] < 1e-10


def test_a_formulas_columns_of_one_number_are_no_sign_of_groups(rng):
    X = pd.DataFrame({"x": rng.normal(size=500), "age": rng.integers(20, 70, 500)})
    y = X["x"] + (X["age"] - 45) ** 2 / 200 + rng.normal(size=500)
    result = assess(StepwiseSelector(formula="y ~ ns(age, df=3) + x"), X, y, n_resamples=6)
    assert (result.noticed, result.verdict("ns(age, df=3)")) == ({}, "confirmed")


def test_many_people_of_one_age_and_sex_are_not_copies(rng):
    X = pd.DataFrame({"age": rng.integers(20, 80, 3000), "sex": rng.integers(0, 2, 3000)})
    y = rng.logistic(size=3000) < X["age"] / 30 - 4
    assert assess(StepwiseSelector(), X, y, cv=2, n_resamples=2).noticed == {}
