"""Curves and pairs in stepwise and best subset."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import shortlist as sl
from tests.families.tables import FAMILIES, draw, named

both = pytest.mark.parametrize("kind", [sl.StepwiseSelector, sl.BestSubsetSelector])


@pytest.fixture
def bent(rng):
    X = pd.DataFrame(rng.uniform(-2, 2, (600, 4)), columns=[*"abcd"])
    X["shade"] = rng.choice(["red", "green", "blue"], 600)
    signal = X["a"] ** 2 + X["b"] + (X["shade"] == "red") * (1 + X["b"])
    return X, signal + rng.normal(size=600) / 2


@both
def test_a_symmetric_square_and_a_pair_are_found_and_predicted(kind, bent):
    X, y = bent
    assert "a" not in kind().fit(X, y).selected_features_
    selector = pickle.loads(pickle.dumps(kind(curves=True, interactions=True).fit(X, y)))
    assert set(selector.selected_features_) == {"a", "curve(a)", "b", "shade", "b:shade"}
    assert list(selector.transform(X)) == ["a", "b", "shade"]
    low, *knots, high = np.quantile(X["a"], [0.05, 0.275, 0.5, 0.725, 0.95], method="inverted_cdf")
    spline = f"cr(a, knots={np.array(knots).tolist()}, lower_bound={low}, upper_bound={high})"
    want = smf.ols(f"y ~ {spline} + b * shade", X.assign(y=y)).fit()
    new = X.assign(a=1.5 * X["a"])
    assert_allclose(selector.model_.predict(new), want.predict(new), atol=1e-8)
    assert selector.model_.aic == pytest.approx(want.aic)


@pytest.mark.parametrize("family", [*FAMILIES, "binomial", "multinomial"])
def test_every_family_takes_them(family, rng):
    X = rng.uniform(-1.5, 1.5, (800, 3))
    eta = X[:, 0] ** 2 - 1 + X[:, 1] + X[:, 2] + X[:, 1] * X[:, 2]
    y, parts = draw(rng, family if family in FAMILIES else "ordinal", eta)
    selector = sl.StepwiseSelector(family=named(family), curves=True, interactions=True)
    selector.fit(X, y > 1 if family == "binomial" else y, **parts)
    assert {"curve(x0)", "x1:x2"} <= set(selector.selected_features_)
    for term in ("curve(x0)", "x1:x2"):
        assert sl.EffectDisplay.from_estimator(selector, term, ax=Figure().subplots()).ax_.lines


def test_no_offer_that_is_left_would_lower_the_criterion(bent):
    X, y = bent
    selector = sl.StepwiseSelector(criterion="aic", interactions=True).fit(X, y)
    chosen, data = selector.selected_features_, X.assign(y=y)
    plain = [name for name in chosen if ":" not in name]
    for extra in [*X, *(f"{a}:{b}" for a in plain for b in plain if a < b)]:
        aic = smf.ols(f"y ~ {' + '.join([*chosen, extra])}", data).fit().aic
        assert aic > selector.model_.aic - 1e-6


def test_the_plotted_curve_is_the_models(bent):
    X, y = bent
    model = sl.StepwiseSelector(curves=True).fit(X, y).model_
    effect = model.effects["curve(a)"]
    predicted = model.predict(X.iloc[[0] * len(effect.values)].assign(a=effect.values))
    assert_allclose(np.diff(effect.lines[""]), np.diff(predicted), atol=1e-10)


@both
def test_limits_gaps_and_formulas_hold(kind, bent):
    X, y = bent
    X.loc[:20, "a"] = np.nan
    options = {"curves": True, "interactions": True, "missing": "indicator"}
    assert len(kind(max_features=3, **options).fit(X, y).selected_features_) <= 3
    selector = kind(formula="y ~ a + b + shade + I(c > 0)", **options).fit(X.assign(y=y))
    assert {"curve(a)", "b:shade"} <= set(selector.selected_features_)
    assert np.isfinite(selector.model_.predict(X)).all()


def test_assess_tests_and_plots_them(bent):
    result = sl.assess(sl.StepwiseSelector(curves=True, interactions=True), *bent, n_resamples=8)
    assert {result.verdict(name) for name in ("a", "curve(a)", "b:shade")} == {"confirmed"}
    assert min(result.score, result.score_all_features) > 0.9
    assert result.to_html().count("with other terms at their means") == 2


def test_offers_are_not_all_built_at_once(rng):
    X = rng.normal(size=(1000, 150))
    y, peaks = X[:, 0] ** 2 + X[:, 1] + rng.normal(size=1000), []
    for offers in (False, True):
        tracemalloc.start()
        selector = sl.StepwiseSelector(criterion="ebic", curves=offers, interactions=offers)
        selector.fit(X, y)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert set(selector.selected_features_) == {"x0", "x1", "curve(x0)"}
    assert peaks[1] < peaks[0] + 3 * X.nbytes


def test_an_excluded_pair_is_not_offered(bent):
    selector = sl.StepwiseSelector(formula="y ~ b * shade", exclude="shade : b", interactions=True)
    assert set(selector.fit(*bent).selected_features_) == {"b", "shade"}


def test_an_ensemble_is_scored_with_its_members_curves(bent):
    ensemble = sl.EnsembleFS(sl.StepwiseSelector(curves=True, interactions=True), 2)
    assert sl.assess(ensemble, *bent, cv=2, n_resamples=2).score > 0.9
