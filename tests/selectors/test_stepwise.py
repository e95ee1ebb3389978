import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

from shortlist import StepwiseSelector, stepwise_selection
from shortlist.measures.log_p_values import log_chi2_tail, log_f_tail
from tests.conftest import SHARED, needs_shared
from tests.oracles import Refit, random_table, stepwise_by_criterion, stepwise_by_p_value

DIRECTIONS = ["forward", "backward", "both"]
FAMILIES = ["gaussian", "binomial", "multinomial", "poisson"]


def moves(selector):
    return [(step.action, step.feature) for step in selector.steps_]


def problem(seed, family):
    X, y = random_table(seed, n=150, family=family, collinear=seed % 2 == 1)
    weighted = seed % 3 == 0 and family in ("gaussian", "binomial")
    weights = np.random.default_rng(seed).uniform(0.3, 2, len(y)) if weighted else None
    return Refit(X, y, family, weights)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(6))
def test_p_value_search_equals_refitting_everything(seed, family):
    refit = problem(seed, family)
    for direction in DIRECTIONS:
        want = stepwise_by_p_value(refit, direction, 0.1, 0.15)
        got = StepwiseSelector(direction, threshold_in=0.1, threshold_out=0.15, family=family)
        got.set_params(weight_kind="precisions").fit(refit.X, refit.y, refit.weights)
        assert moves(got) == [step[:2] for step in want]
        assert_allclose([s.p_value for s in got.steps_], [step[2] for step in want], rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(6))
def test_criterion_search_equals_refitting_everything(seed, family):
    refit = problem(seed, family)
    for criterion in ["aic", "bic", "ebic"] + ["adj_r2"] * (family == "gaussian"):
        for direction in DIRECTIONS:
            want = stepwise_by_criterion(refit, direction, criterion)
            got = StepwiseSelector(direction, criterion=criterion, family=family)
            got.set_params(weight_kind="precisions").fit(refit.X, refit.y, refit.weights)
            assert moves(got) == [step[:2] for step in want]
            sign = -1 if criterion == "adj_r2" else 1
            assert_allclose([sign * s.score for s in got.steps_], [step[2] for step in want])


@pytest.mark.parametrize("seed", range(4))
def test_more_columns_than_rows(seed):
    X, y = random_table(seed, n=30, p=45, collinear=True)
    want = stepwise_by_criterion(Refit(X, y), "both", "bic", max_features=6)
    got = StepwiseSelector(criterion="bic", max_features=6).fit(X, y)
    assert moves(got) == [step[:2] for step in want]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(("seed", "n"), [(0, 1500), (1, 1500), (2, 90), (3, 90)])
def test_bounds_that_spare_fits_leave_the_path_alone(seed, n, family, monkeypatch):
    monkeypatch.setattr("shortlist.models.glm.CELLS_FOR_BOUNDS", 0)
    X, y = random_table(seed, n=n, p=9, family=family)
    refit = Refit(X, y, family, np.random.default_rng(seed).uniform(0.5, 1.5, len(y)))
    for direction in ["both", "backward"]:
        got = StepwiseSelector(
            direction, criterion="aic", family=family, weight_kind="precisions"
        ).fit(X, y, refit.weights)
        assert moves(got) == [s[:2] for s in stepwise_by_criterion(refit, direction, "aic")]


def test_published_auto_mpg_path(prepared_cars, capsys):
    assert stepwise_selection(*prepared_cars) == ["weight", "acceleration", "orig_3"]
    printed = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert printed == ["1.16293e-107", "0.000646572", "0.0091813"]
    forward = StepwiseSelector("forward", criterion="adj_r2").fit(*prepared_cars)
    assert forward.selected_features_ == ["weight", "acceleration", "orig_3"]
    assert forward.steps_[-1].score == pytest.approx(0.723865, abs=5e-7)


def test_published_auto_mpg_table(prepared_cars):
    X, y = prepared_cars
    selector = StepwiseSelector(include=list(X)).fit(X, y)
    figures = """0.726 0.723 256.7 1.86e-107 -1107.2 392 2224. 387 2244. 20.7608 0.688 30.181
        19.408 22.113 5.0494 1.389 3.634 2.318 7.781 -5.8764 0.282 -20.831 -6.431 -5.322 0.4124
        0.639 0.645 0.519 -0.844 1.669 1.7218 0.653 2.638 0.009 0.438 3.005 37.427 0.840 55.989
        0.648 6.95e-13 4.322 8.47"""
    assert set(figures.split()) <= set(str(selector.to_statsmodels(X, y).summary()).split())
    assert_allclose(selector.model_.params, [20.7608, 5.0494, -5.8764, 0.4124, 1.7218], atol=5e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_model_equals_statsmodels(family, rng):
    X, y = random_table(1, n=200, family=family)
    weights = None if family == "multinomial" else rng.uniform(0.5, 1.2, len(y))
    selector = StepwiseSelector(include=["v0", "shade", "v3"], max_features=3, family=family)
    model = selector.set_params(weight_kind="precisions").fit(X, y, weights).model_
    exog = pd.concat([X["v0"], pd.get_dummies(X["shade"], drop_first=True), X["v3"]], axis=1)
    exog = sm.add_constant(exog.astype(float))
    names = ["params", "bse", "tvalues", "pvalues", "llf", "aic", "nobs"]
    if family == "gaussian":
        want = sm.WLS(y, exog, weights).fit()
        names += ["rsquared", "rsquared_adj", "fvalue", "f_pvalue", "bic", "df_resid"]
    elif family == "multinomial":
        want = sm.MNLogit(y, exog).fit(disp=False)
        names += ["bic", "df_model"]
    else:
        link = sm.families.Binomial() if family == "binomial" else sm.families.Poisson()
        want = sm.GLM(y, exog, link, var_weights=weights).fit(tol=1e-13)
        names += ["deviance", "llnull"]
        assert model.bic == pytest.approx(want.bic_llf)
    for name in names:
        assert_allclose(getattr(model, name), getattr(want, name), rtol=1e-6, err_msg=name)
    assert_allclose(model.conf_int(0.1), want.conf_int(0.1), rtol=1e-6)
    assert_allclose(model.predict(X), want.predict(exog), rtol=1e-6)
    assert_allclose(selector.to_statsmodels(X, y, weights).params, want.params, rtol=1e-6)


def test_overdispersed_counts_with_an_offset(rng):
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    offset = rng.normal(size=300)
    y = rng.poisson(np.exp(2 + offset + 0.5 * X["a"]) * rng.gamma(2, 0.5, 300))

    def glm(names, **options):
        exog = sm.add_constant(X)[["const", *names]]
        return sm.GLM(y, exog, sm.families.Poisson(), offset=offset).fit(**options)

    selector = StepwiseSelector(family="poisson").fit(X, y, offset=offset)
    statistic = (glm([]).deviance - glm(["a"]).deviance) / glm("abc", scale="X2").scale
    assert selector.selected_features_ == ["a"]
    assert_allclose(selector.steps_[0].p_value, stats.chi2.sf(statistic, 1), rtol=1e-5)
    assert_allclose(selector.model_.bse, glm("a", scale="X2").bse, rtol=1e-5)
    assert_allclose(selector.model_.aic, glm("a").aic)
    assert_allclose(selector.model_.predict(X, offset), glm("a").fittedvalues, rtol=1e-6)
    with pytest.raises(ValueError, match="offset"):
        selector.model_.predict(X)


def test_positive_class_is_chosen_and_named():
    X, y = random_table(0, family="binomial")
    labels = np.array(["churned", "stayed"])[y]
    default = StepwiseSelector().fit(X, labels)
    flipped = StepwiseSelector(positive_class="churned").fit(X, labels)
    assert_allclose(flipped.model_.params, -default.model_.params)
    assert "positive class is churned" in str(flipped.summary())
    assert "odds ratio" in str(flipped.summary())


@needs_shared
def test_nist_certified_coefficients():
    for case in json.loads((SHARED / "nist" / "certified.json").read_text()).values():
        for seed in range(3 if case["intercept"] else 0):
            X = pd.read_csv(SHARED / case["file"]).sample(frac=1, random_state=seed)
            y = X.pop("y")
            if X.shape[1] == 1:
                X = X.to_numpy(float) ** np.arange(1, len(case["terms"]))
            model = StepwiseSelector(include=range(X.shape[1])).fit(X, y).model_
            assert_allclose(model.params, case["coefficients"], rtol=1e-6, err_msg=case["file"])


def test_polynomial_that_cross_products_cannot_fit():
    X = np.linspace(3, 9, 400)[:, None] ** np.arange(1, 9)
    model = StepwiseSelector(include=range(8)).fit(X, 1 + X.sum(axis=1)).model_
    assert_allclose(model.params, 1, rtol=1e-4)


def test_start_terms_may_leave_and_included_ones_may_not():
    X, y = random_table(0, n=400, categories=False)
    selector = StepwiseSelector(start=["v4"], include=["v5"]).fit(X, y)
    assert ("drop", "v4") in moves(selector)
    assert "v5" in selector.selected_features_


def test_backward_search_drops_down_to_max_features():
    X, y = random_table(0, n=2000)
    for criterion in ["pvalue", "aic"]:
        selector = StepwiseSelector("backward", criterion=criterion, max_features=2).fit(X, y)
        assert len(selector.selected_features_) == 2


def test_auto_criterion_is_stored_and_shown(rng):
    X, y = rng.normal(size=(40, 21)), rng.normal(size=40)
    assert StepwiseSelector().fit(X[:, :20], y).criterion_ == "pvalue"
    assert StepwiseSelector(threshold_in=0.01).fit(X, y).criterion_ == "pvalue"
    assert "by EBIC" in str(StepwiseSelector().fit(X, y).summary())


def test_summary_warns_of_selection_and_keeps_text_as_text(prepared_cars):
    X, y = prepared_cars
    summary = StepwiseSelector().fit(X.rename(columns={"weight": "<b>\x1b[2J"}), y).summary()
    assert "ignore the selection" in str(summary)
    assert "<b>\\x1b[2J" in str(summary)
    assert "<b>" not in summary._repr_html_()


@pytest.mark.parametrize(("shape", "share"), [((40_000, 60), 0.25), ((200, 8000), 2)])
def test_extra_memory(shape, share, rng):
    X = rng.normal(size=shape)
    y = X[:, :5].sum(axis=1) + rng.normal(size=len(X))
    selector = StepwiseSelector().fit(X[:100], y[:100])
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < share * X.nbytes


def test_log_p_values_go_on_where_p_values_underflow():
    assert log_chi2_tail(4000, 2) == pytest.approx(-2000)
    assert log_chi2_tail(4000, 1) == pytest.approx(np.log(2) + stats.norm.logsf(4000**0.5))
    assert log_f_tail(0.1, 2, 10_000) == pytest.approx(5000 * np.log(0.1), rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold_in": 0.2, "threshold_out": 0.1}, "Lower threshold_in"),
        ({"threshold_in": 5}, "threshold_in=5 must be"),
        ({"direction": "up"}, "direction='up'"),
        ({"start": ["wieght"]}, "Did you mean 'weight'"),
        ({"max_features": 1.5}, "max_features"),
        ({"max_features": 1, "include": [0, 1]}, "include fewer"),
        ({"family": "binomial"}, "needs two classes"),
        ({"positive_class": 1}, "is a quantity"),
    ],
)
def test_bad_options(prepared_cars, options, message):
    with pytest.raises(ValueError, match=message):
        StepwiseSelector(**options).fit(*prepared_cars)
