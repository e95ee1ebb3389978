"""Clustered and weighted errors, Firth's estimates and rare gaps.

The stored figures are from R's sandwich 3.0 and brglm2, on examples/auto-mpg.csv.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import shortlist as sl
from shortlist import ShortlistWarning, StepwiseSelector
from tests.conftest import SHARED, needs_shared
from tests.oracles import random_table


def whole(formula, table, family="auto", **by_row):
    selector = StepwiseSelector(formula=formula, family=family, missing="indicator")
    terms = selector.design_for(selector.read(table, None)).terms.names
    return selector.set_params(include=terms).fit(table, **by_row).model_


@pytest.mark.parametrize(
    ("left", "family", "want"),
    [
        ("mpg", "gaussian", [2.6663209, 0.00048873771, 0.012977306]),
        ("I(mpg > 25)", "binomial", [1.3415424, 0.00051382866, 0.0092133369]),
        ("cylinders", "poisson", [0.042246147, 1.6050618e-05, 0.00023560384]),
    ],
)
def test_clustered_errors_are_rs(left, family, want, cars):
    model = whole(f"{left} ~ weight + horsepower", cars, family, groups="model year")
    assert_allclose(model.bse, want, rtol=1e-6)
    assert (model.cov_type, "13 groups" in model.description()) == ("clustered", True)
    assert whole(f"{left} ~ weight + horsepower", cars, family).cov_type == "classical"


def test_errors_under_sampling_weights_are_rs(cars):
    table = cars[["mpg", "weight", "horsepower"]].assign(w=cars["acceleration"] ** 2)
    selector = StepwiseSelector(include=[0, 1])
    for X in (table, ds.dataset(pa.table(table).to_batches(100))):
        assert_allclose(
            selector.fit(X, "mpg", "w").model_.bse,
            [0.96859446, 0.00060393822, 0.016291453],
            rtol=1e-6,
        )
    assert_allclose(selector.to_statsmodels(table, "mpg", "w").bse, selector.model_.bse)


def test_clustered_errors_of_several_classes():
    (X, y), groups = (
        random_table(0, n=300, p=4, family="multinomial", categories=False),
        np.arange(300) // 5,
    )
    selector = StepwiseSelector(include=list(X)).fit(X, y, groups=groups)
    want = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False)
    scores = (
        pd.DataFrame(want.model.score_obs(want.params.to_numpy().ravel("F"))).groupby(groups).sum()
    )
    influences = scores.to_numpy() @ np.asarray(want.cov_params())
    errors = np.sqrt((influences**2).sum(axis=0) * 60 / 59)
    assert_allclose(selector.model_.bse.to_numpy().ravel("F"), errors, rtol=1e-5)


@pytest.mark.parametrize(
    ("left", "family", "params", "errors"),
    [
        (
            "I(mpg > 25)",
            "binomial",
            [9.4511283, -0.0036344397, 0.27378236],
            [0.98159959, 0.00037888077, 1.6830712],
        ),
        (
            "I(origin - 1)",
            "poisson",
            [3.2854133, -0.0014830642, -1.4022854],
            [0.33555736, 0.0001438477, 1.4343807],
        ),
        (
            "origin",
            "multinomial",
            [4.4213667, 7.4012659, -0.0019965598, -0.0032170301, -0.54935205, 0.90856955],
            None,
        ),
    ],
)
def test_separation_gives_firths_estimates(left, family, params, errors, cars):
    with pytest.warns(ShortlistWarning, match="Separation: .*Firth's"):
        model = whole(f"{left} ~ weight + I(horsepower > 160)", cars, family)
    assert_allclose(np.ravel(model.params), params, rtol=1e-5)
    assert errors is None or np.allclose(model.bse, errors, rtol=1e-5)
    assert (model.is_firth, "Firth's" in model.description()) == (True, True)
    rest = whole(f"{left} ~ weight", cars[cars["horsepower"] <= 160], family)
    assert model.llf == pytest.approx(rest.llf)


@needs_shared
def test_published_figures():
    epil = whole(
        "y ~ lbase + trt + lage", pd.read_csv(SHARED / "epil.csv"), "poisson", groups="subject"
    )
    assert_allclose(epil.bse, [0.15026, 0.15501, 0.19209, 0.28458], atol=1e-5)
    with pytest.warns(ShortlistWarning, match="Separation: 'NV'"):
        model = whole("HG ~ NV + PI + EH", pd.read_csv(SHARED / "endometrial.csv"))
    assert_allclose(model.params, [3.77456, 2.92927, -0.03475, -2.60416], atol=1e-5)


@pytest.mark.parametrize("column", ["v0", "shade"])
@pytest.mark.parametrize("n_gaps", [0, 1, 9])
def test_a_rare_gap_gets_the_average_effect(column, n_gaps):
    X, y = random_table(0, n=300, family="binomial")
    X.loc[np.flatnonzero(y == 0)[:n_gaps], column] = np.nan
    model = StepwiseSelector(missing="indicator", include=["v0", "shade"]).fit(X, y).model_
    assert not [name for name in model.names if "missing" in name]
    rows = pd.concat([X[-1:]] * 300).assign(**{column: X[column].to_numpy()})
    blank = rows[:1].assign(
        **{column: np.nan if column == "v0" else pd.Series([None], rows.index[:1], dtype=object)}
    )
    assert model.linear_predictor(blank).item() == pytest.approx(
        model.linear_predictor(rows.dropna()).mean()
    )
    for selector in (sl.mRMR(k=2), sl.mRMR("FCQ", 2), sl.RFE()):
        assert selector.set_params(missing="indicator").fit(X, y).support_.any()


def test_ten_gaps_get_an_effect_of_their_own():
    X, y = random_table(0, n=300)
    X.loc[:9, ["v0", "shade"]] = np.nan
    model = StepwiseSelector(missing="indicator", include=["v0", "shade"]).fit(X, y).model_
    assert {"v0[missing]", "shade[T.(missing)]"} <= set(model.names)
