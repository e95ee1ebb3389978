import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from shortlist import BestSubsetSelector, ShortlistWarning, StepwiseSelector

# Paths and log-likelihoods from step() in R 4.4, on examples/auto-mpg.csv.
R_STEP = [
    (
        "mpg ~ (weight + year + factor(origin) + horsepower)^2",
        ("both", "aic"),
        """+weight +year +weight:year +factor(origin) +weight:factor(origin) +horsepower
        +weight:horsepower +year:horsepower +factor(origin):horsepower -weight:year
        -weight:factor(origin)""",
        -954.812117942,
    ),
    (
        "log(mpg) ~ (weight + year + factor(origin) + acceleration)^3",
        ("backward", "bic"),
        "-weight:factor(origin):acceleration -weight:year:factor(origin) -weight:factor(origin)",
        310.369926755,
    ),
    (
        "mpg ~ factor(cylinders) * factor(origin) + log(weight) * year",
        ("forward", "aic"),
        "+log(weight) +year +log(weight):year +factor(cylinders) +factor(origin)",
        -965.239024737,
    ),
    (
        "I(mpg > 25) ~ (weight + year + horsepower + acceleration)^2",
        ("backward", "aic"),
        "-weight:horsepower -year:acceleration",
        -65.7632827625,
    ),
]


def everything(formula, table, **options):
    """The model with every term of the formula."""
    selector = StepwiseSelector("backward", threshold_out=1, formula=formula, **options)
    return selector.fit(table)


@pytest.mark.parametrize(("formula", "search", "path", "llf"), R_STEP)
def test_interactions_take_rs_path(cars, formula, search, path, llf):
    selector = StepwiseSelector(search[0], criterion=search[1], formula=formula)
    selector.fit(cars.rename(columns={"model year": "year"}))
    assert ["+-"[step.action == "drop"] + step.feature for step in selector.steps_] == path.split()
    assert selector.model_.llf == pytest.approx(llf, rel=1e-9)


@pytest.mark.parametrize(
    "right",
    [
        "C(origin) * horsepower",
        "C(origin):weight",
        "weight + C(origin):weight",
        "C(origin) + C(origin):I(cylinders > 4)",
        "I(weight ** 2) + Q('model year') + np.log(horsepower)",
        "bs(weight, df=4)",
    ],
)
def test_coding_spans_what_statsmodels_does(cars, right, as_frame):
    want = smf.ols(f"mpg ~ {right}", cars).fit()
    model = everything(f"mpg ~ {right}", as_frame(cars)).model_
    assert model.df_model == want.df_model
    assert_allclose(model.predict(as_frame(cars)), want.fittedvalues, rtol=1e-7)


def test_preparations_keep_their_training_statistics(cars):
    formula = "mpg ~ minmax(acceleration) + scale(log(weight), ddof=0) + meannorm(horsepower)"
    model = pickle.loads(pickle.dumps(everything(formula, cars).model_))
    weight, speed, power = np.log(cars["weight"]), cars["acceleration"], cars["horsepower"]
    want = [
        (speed - speed.min()) / np.ptp(speed),
        (weight - weight.mean()) / weight.std(ddof=0),
        (power - power.mean()) / np.ptp(power),
    ]
    assert_allclose(model.encode(cars[:3]), np.transpose(want)[:3])


def test_support_and_transform_cover_source_columns(cars):
    selector = everything("mpg ~ log(weight) * `model year`", cars)
    assert selector.selected_features_ == ["log(weight)", "model year", "log(weight):model year"]
    assert list(selector.transform(cars)) == ["weight", "model year"]


def test_r_spellings(cars):
    table = cars.rename(columns={"mpg": "fuel.use", "weight": "car.weight", "horsepower": "C"})
    model = everything(
        "log(fuel.use) ~ log(car.weight, 2) + I(cylinders^2) + C(origin) + C", table
    ).model_
    want = smf.ols(
        "np.log(mpg) ~ np.log2(weight) + I(cylinders**2) + C(origin) + horsepower", cars
    ).fit()
    assert_allclose(sorted(model.params), sorted(want.params))


def test_dot_never_runs_a_column_name(cars):
    name = "__import__('os').abort() ` + ~"
    table = cars.rename(columns={"weight": name})
    with_dot = StepwiseSelector(formula="mpg ~ . - origin", exclude="cylinders").fit(table)
    assert with_dot.selected_features_ == [name, "model year"]
    assert with_dot.n_candidates_ == 5


def test_dot_leaves_out_what_is_on_the_left_or_taken_away(cars):
    selector = everything("mpg / weight ~ . - Q('model year') - cylinders - origin", cars)
    assert selector.selected_features_ == ["displacement", "horsepower", "acceleration"]


def test_a_column_named_like_an_expression_stays_a_column(cars):
    table = cars[["mpg", "weight"]].assign(**{"log(weight)": cars["origin"], "C(x)": cars.index})
    model = everything("mpg ~ . + log(weight)", table).model_
    assert model.names[1:] == ["weight", "log(weight)", "C(x)", "I(log(weight))"]
    assert_allclose(model.encode(table), np.column_stack([table.iloc[:, 1:], np.log(cars.weight)]))


@pytest.mark.parametrize(
    ("typed", "term"),
    [
        ("origin:weight", "weight:origin"),
        (" origin : weight ", "weight:origin"),
        ("origin %in% weight", "weight:origin"),
        ("I(cylinders^2)", "I(cylinders ^ 2)"),
        ("I( cylinders**2 )", "I(cylinders ^ 2)"),
        ("log( weight ):model year", "model year:log(weight)"),
        ("log(weight):`model year`", "model year:log(weight)"),
    ],
)
def test_terms_are_named_in_any_order_and_spacing(cars, typed, term):
    formula = "mpg ~ weight * origin + I(cylinders^2) + `model year`:log(weight)"
    whole = everything(formula, cars).selected_features_
    assert everything(formula, cars, exclude=[typed]).selected_features_ == [
        other for other in whole if other != term
    ]
    for option in ("include", "start"):
        selector = StepwiseSelector("forward", threshold_in=0, formula=formula, **{option: [typed]})
        assert selector.fit(cars).selected_features_[-1] == term


@pytest.mark.parametrize("option", ["include", "exclude", "start"])
def test_a_term_outside_the_formula_is_named(cars, option):
    with pytest.raises(ValueError, match=rf"{option} names.*term of the formula.*'weight:origin'"):
        StepwiseSelector(formula="mpg ~ weight * origin", **{option: "weight:orign"}).fit(cars)


def test_target_given_apart_is_transformed_too(cars):
    X, y = cars.drop(columns="mpg"), cars["mpg"]
    selector = StepwiseSelector(formula="log(mpg) ~ .")
    assert_allclose(
        selector.fit(X, y).model_.params, StepwiseSelector().fit(X, np.log(y)).model_.params
    )
    assert cross_val_score(make_pipeline(selector, Ridge()), X, y).mean() > 0.3


def test_best_subsets_respect_the_hierarchy(cars):
    formula = "mpg ~ weight * horsepower + acceleration"
    subsets = BestSubsetSelector(formula=formula, n_best=100).fit(cars).subsets_
    assert len(subsets) == 10
    for subset in subsets:
        assert "weight:horsepower" not in subset.features or {"weight", "horsepower"} < {
            *subset.features
        }
        assert subset.deviance == pytest.approx(
            smf.ols("+".join(["mpg ~ 1", *subset.features]), cars).fit().ssr
        )


def test_missing_values_and_unseen_levels(cars):
    cars.iloc[:10, cars.columns.get_loc("weight")] = np.nan
    formula = "mpg ~ scale(weight) + C(origin, ref=3)"
    with pytest.raises(ValueError, match=r"missing values.*weight"):
        everything(formula, cars)
    assert everything(formula, cars, missing="drop").model_.nobs == 382
    model = everything(formula, cars, missing="indicator").model_
    assert model.names[2:4] == ["scale(weight)[missing]", "C(origin, ref=3)[T.1]"]
    with pytest.warns(ShortlistWarning, match="unseen"):
        assert model.predict(cars.assign(origin=9)).mean() == pytest.approx(cars["mpg"].mean())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mpg ~ wieght", "Did you mean 'weight'"),
        ("mpg ~ log(wieght)", "Did you mean 'weight'"),
        ("mgp ~ weight", "Did you mean 'mpg'"),
        ("mpg ~ . - Weight", "Did you mean 'weight'"),
        ("mpg ~ C(origin, ref=9)", "not one of its levels, 1, 2, 3"),
        ("mpg ~ weight - 1", "intercept"),
        ("mpg ~ log(origin - 1)", "zeros and negative"),
        ("mpg ~ (weight", "cannot be read"),
        ("mpg + origin ~ weight", "must have the form"),
        ("mpg ~ 1", "no terms"),
        ("mpg ~ . - Q('wieght')", "Did you mean 'weight'"),
        ("mpg ~ weight > 3000", r"inside I\(\)"),
        ("mpg ~ 2:weight", r"inside I\(\)"),
        ("mpg ~ cube(weight)", r"calls cube\(\)"),
        ("mpg ~ I(origin == '1')", "origin.*compares text with numbers"),
        ("mpg ~ poly(origin, 3)", "origin.*3 distinct values"),
        ("mpg ~ scale(weight, FALSE)", "is ddof"),
        ("poly(mpg, 2) ~ weight", "2 columns"),
    ],
)
def test_mistakes_are_named(cars, formula, message):
    with pytest.raises(ValueError, match=message):
        StepwiseSelector(formula=formula).fit(pd.DataFrame(cars))
