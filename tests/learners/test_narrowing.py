"""What an estimator was told about columns follows the subset."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor, Pool
from lightgbm import LGBMRegressor, early_stopping
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBRegressor

from shortlist import AGA, RFE, RFECV, SequentialSelector, assess, mRMR

pytestmark = pytest.mark.filterwarnings("ignore:.*eval_set", "ignore:X does not have valid feature")
WRAPPERS = pytest.mark.parametrize(
    "wrap",
    [
        lambda model: RFE(model, n_features_to_select=2),
        lambda model: RFECV(model, cv=2, min_features_to_select=2, one_standard_error=True),
        lambda model: SequentialSelector(model, n_features_to_select=2, cv=2),
    ],
    ids=["RFE", "RFECV", "sequential"],
)


def lightgbm(**options):
    return LGBMRegressor(
        n_estimators=8, learning_rate=0.5, num_leaves=5, verbose=-1, n_jobs=1, **options
    )


def xgboost(**options):
    return XGBRegressor(n_estimators=8, max_depth=3, n_jobs=1, **options)


def catboost(**options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostRegressor(iterations=20, depth=3, random_seed=0, **quiet, **options)


def histogram(**options):
    return HistGradientBoostingRegressor(max_iter=8, learning_rate=0.5, **options)


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(400, 4)), columns=["n1", "a", "n2", "code"])
    X["code"] = rng.integers(0, 4, 400)
    return X, 3 * X["a"] + 4 * (X["code"] % 2) + rng.normal(size=400) / 10


@WRAPPERS
@pytest.mark.parametrize("model", [lightgbm, xgboost, catboost])
@pytest.mark.parametrize("as_array", [False, True])
def test_evaluation_set(wrap, model, as_array, table):
    X, y = table[0].to_numpy() if as_array else table[0], table[1].to_numpy()
    options = {"eval_set": [(X[300:], y[300:])]}
    if model is lightgbm:
        options["callbacks"] = [early_stopping(3, verbose=False)]
    else:
        options["verbose"] = False
    assert wrap(model()).fit(X[:300], y[:300], **options).support_.tolist() == [0, 1, 0, 1]


def test_evaluation_sets_of_other_forms(table):
    X, y = table
    for options in [{"eval_set": (X.iloc[:, ::-1], y)}, {"eval_X": (X, X), "eval_y": (y, y)}]:
        selector = AGA(lightgbm(), 6, max_generations=2, max_features=2, cv=2)
        assert "a" in selector.fit(X, y, **options).selected_features_
    with pytest.raises(TypeError, match="pair of X and y"):
        RFE(catboost()).fit(X, y, eval_set=Pool(X, y))
    with pytest.raises(ValueError, match="evaluation set has 3 columns"):
        RFE(xgboost()).fit(X, y, eval_set=[(X.to_numpy()[:, :3], y)], verbose=False)


@pytest.mark.parametrize(
    ("model", "name", "of_all", "of_two"),
    [
        (lightgbm, "monotone_constraints", [-1, 1, -1, 0], [1, 0]),
        (lightgbm, "interaction_constraints", [[0, 1], [2, 3]], [[0], [1]]),
        (xgboost, "monotone_constraints", "(-1,1,-1,0)", (1, 0)),
        (xgboost, "monotone_constraints", {"n1": -1, "a": 1}, {"a": 1}),
        (xgboost, "interaction_constraints", "[[0, 1], [2, 3]]", "[[0], [1]]"),
        (catboost, "cat_features", [3], (1,)),
        (catboost, "cat_features", ("code",), ("code",)),
        (histogram, "categorical_features", [False, False, False, True], [1]),
        (histogram, "monotonic_cst", {"n2": 1, "a": 1}, [1, 0]),
    ],
)
def test_settings_of_the_estimator(model, name, of_all, of_two, table):
    (X, y), folds = table, KFold(2)
    selector = SequentialSelector(model(**{name: of_all}), n_features_to_select=2, cv=folds)
    want = cross_val_score(model(**{name: of_two}), X[["a", "code"]], y, cv=folds).mean()
    assert selector.fit(X, y).score_ == pytest.approx(want)


@pytest.mark.parametrize("wanted", [[3], ["code"]])
def test_keywords_of_fit(wanted, table):
    X, y = table
    selector = RFE(lightgbm(), n_features_to_select=2).fit(X, y, categorical_feature=wanted)
    want = lightgbm().fit(X[["a", "code"]], y, categorical_feature=[1])
    assert_allclose(selector.predict(X), want.predict(X[["a", "code"]]))


@pytest.fixture
def coloured(rng):
    X = pd.DataFrame({"colour": rng.choice(list("rgb"), 200)})
    X[["a", "b"]] = rng.normal(size=(200, 2))
    return X, 2 * X["a"] + X["b"]


@WRAPPERS
@pytest.mark.parametrize(
    "wanted", [[0], ["colour"], [True, False, False], slice(0, 1), slice(None, "colour"), [-3]]
)
def test_column_transformer(wrap, wanted, coloured):
    encoder = ColumnTransformer([("c", OneHotEncoder(), wanted)], remainder="passthrough")
    assert sorted(wrap(make_pipeline(encoder, Ridge())).fit(*coloured).selected_features_) == [
        *"ab"
    ]


def test_column_transformer_inside_other_estimators(coloured):
    encoder = ColumnTransformer([("c", OneHotEncoder(), [0]), ("n", StandardScaler(), [1, 2])])
    chain = make_pipeline(encoder, LinearRegression())
    for model in (TransformedTargetRegressor(chain), GridSearchCV(chain, {}, cv=2)):
        selector = SequentialSelector(model, n_features_to_select=2, cv=2).fit(*coloured)
        assert (selector.selected_features_, selector.score_) == (["a", "b"], pytest.approx(1))
    assert assess(mRMR("FCD", 2), *coloured, chain, n_resamples=2).score == pytest.approx(1)


def test_a_column_that_the_pipeline_drops_is_worth_nothing(coloured):
    chain = make_pipeline(ColumnTransformer([("n", "passthrough", ["a", "b"])]), Ridge())
    assert SequentialSelector(chain).fit(*coloured).selected_features_ == ["a", "b"]


def test_positions_after_a_column_transformer(table):
    X, y = table

    def chain(encoded, categorical):
        encoder = ColumnTransformer([("c", OrdinalEncoder(), encoded)], remainder="passthrough")
        return make_pipeline(encoder, histogram(categorical_features=categorical))

    selector = SequentialSelector(chain(["code"], [0]), n_features_to_select=2, cv=KFold(2))
    want = cross_val_score(chain(["code"], [0]), X[["a", "code"]], y, cv=2).mean()
    assert selector.fit(X, y).selected_features_ == ["a", "code"]
    assert selector.score_ == pytest.approx(want)
    assert np.isfinite(selector.steps_[0].score)
