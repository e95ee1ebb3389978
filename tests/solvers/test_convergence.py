"""A fit that claims convergence is at the maximum, whatever the outliers and weights."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from shortlist import BestSubsetSelector, SequentialSelector, StepwiseSelector
from shortlist.solvers import conditioning
from tests.conftest import SHARED, needs_shared

FAMILIES = ["binomial", "multinomial", "poisson"]


def draw(family, signal, rng):
    if family == "poisson":
        return rng.poisson(np.exp(signal / 2))
    cuts = [0] if family == "binomial" else [-1, 1]
    return np.digitize(signal + rng.logistic(size=len(signal)), cuts)


def awkward(seed, family):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([60, 200, 700]), rng.integers(2, 7)
    X = rng.normal(size=(n, p))
    y = draw(family, X @ rng.normal(size=p), rng)
    if seed % 4 == 0:
        X[:, 1] = X[:, 0] + X[:, 1] * 10.0 ** -rng.integers(2, 6)
    X = X * 10 ** rng.uniform(-2, 2, p) + rng.normal(size=p)
    for _ in range(rng.integers(0, 3)):
        X[rng.integers(n), rng.integers(p)] = rng.choice([-1, 1]) * 10 ** rng.uniform(3, 10)
    return X, y, np.exp(rng.choice([0, 1, 3]) * rng.normal(size=n))


def has_no_gradient(model, X, y, weights):
    """A row that is fitted all but perfectly may hold back a coefficient, but never pulls one."""
    predicted = model.predict(X).reshape(len(y), -1)
    y = y[:, None] == np.arange(3) if predicted.shape[1] > 1 else y[:, None]
    errors = (y - predicted) * weights[:, None]
    tiny = 1e-10 * weights.sum()
    at_limit = (y == 0) | (model.family != "poisson")
    holds = np.where(at_limit & (np.abs(errors) < tiny), np.where(y > 0, tiny, -tiny), 0)
    errors[holds != 0] = 0
    columns = sm.add_constant(X - np.median(X, axis=0)).T
    gradient, held = columns @ errors, columns[:, :, None] * holds
    slack = 1e-5 * np.sqrt(columns**2 @ (np.abs(errors) + y * weights[:, None] * (holds == 0)))
    slack = slack * np.sqrt(weights.sum()) + 1e-9 * weights.sum()
    lowest, highest = (gradient + part(held, 0).sum(axis=1) for part in (np.minimum, np.maximum))
    return (lowest <= slack).all() and (highest >= -slack).all()


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("family", FAMILIES)
def test_gradient_vanishes(family):
    for seed in range(60):
        X, y, weights = awkward(seed, family)
        selector = StepwiseSelector(family=family, include=range(X.shape[1]))
        assert has_no_gradient(selector.fit(X, y, weights).model_, X, y, weights), seed


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("sentinel", [-2147483648, -1e15, -9.99e35])
@pytest.mark.parametrize("family", FAMILIES)
def test_one_sentinel_cell_does_not_hide_its_column(family, sentinel, lazy, rng):
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd"))
    y = draw(family, 1.5 * X["a"].to_numpy() + X["b"].to_numpy(), rng)
    row = np.flatnonzero(y == 0)[0]
    want = BestSubsetSelector(family=family).fit(X.drop(row), np.delete(y, row))
    X.loc[row, "a"] = sentinel
    table = X.assign(y=y)
    got = BestSubsetSelector(family=family).fit(ds.dataset(pa.table(table)) if lazy else table, "y")
    assert (got.selected_features_, got.optimal_) == (["a", "b"], True)
    for figure in ("llf", "params", "bse"):
        assert_allclose(getattr(got.model_, figure), getattr(want.model_, figure), rtol=1e-5)


def test_a_row_of_sentinels_and_a_column_that_is_a_third_sentinels(rng):
    X = rng.normal(size=(300, 3))
    y = draw("binomial", X.sum(axis=1), rng)
    zeros = np.flatnonzero(y == 0)
    for rows, columns in [(zeros[:1], slice(None)), (zeros[:100], 0)]:
        spoilt = X.copy()
        spoilt[rows, columns] = -99_999_999
        want = sm.Logit(np.delete(y, rows), sm.add_constant(np.delete(X, rows, 0))).fit(disp=0)
        got = StepwiseSelector(include=range(3)).fit(spoilt, y).model_
        assert_allclose([got.llf, *got.params], [want.llf, *want.params], rtol=1e-5)


def test_folds_with_and_without_the_outlier_each_reach_their_own_optimum(rng):
    X = rng.normal(size=(200, 5))
    y = draw("binomial", 2 * X[:, 0], rng)
    X[150, 0] = 1e9 * (1 - 2 * y[150])
    folds = list(KFold(4).split(X))
    selector = SequentialSelector(
        LogisticRegression(), include=range(5), cv=folds, scoring="accuracy"
    ).fit(X, y)
    train, test = folds[-1]
    alone = LogisticRegression(tol=1e-10).fit(X[train], y[train]).score(X[test], y[test])
    # Where the outlier is in training it holds its column's coefficient at 0.
    others = [
        LogisticRegression(tol=1e-10)
        .fit(X[np.setdiff1d(a, 150), 1:], y[np.setdiff1d(a, 150)])
        .score(X[b, 1:], y[b])
        for a, b in folds[:-1]
    ]
    assert selector.score_ == pytest.approx(np.mean([*others, alone]))


def test_a_fit_that_gives_up_is_not_called_optimal(rng, monkeypatch):
    monkeypatch.setattr(conditioning, "MOST_STEPS", 0)
    year = rng.uniform(2000, 2020, 500)
    y = rng.logistic(size=500) < ((year - 2010) / 5) ** 3
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert not BestSubsetSelector().fit(year[:, None] ** [1, 2, 3], y).optimal_
    assert "did not converge" in str(caught[0].message)


@needs_shared
def test_heart_disease_with_a_sentinel_age():
    table = pd.read_csv(SHARED / "saheart.csv")[["sbp", "tobacco", "ldl", "typea", "age", "chd"]]
    table.loc[table.index[table["chd"] == 0][0], "age"] = -2147483648
    model = StepwiseSelector(include=range(5)).fit(table, "chd").model_
    assert_allclose([model.llf, model.params["age"]], [-245.379, 0.05257], rtol=1e-4)
    assert "age" in BestSubsetSelector().fit(table, "chd").selected_features_


@pytest.mark.parametrize("formula", [None, "y ~ scale(a) + scale(b) + scale(c)"])
def test_a_single_precision_sum_adds_nothing_to_a_glm(formula, rng):
    a, b = (rng.normal(size=(2, 300)) * [[1], [0.1]] + [[900], [5]]).astype(np.float32)
    table = pd.DataFrame({"a": a, "b": b, "c": a + b, "y": draw("binomial", a - 900.0, rng)})
    model = StepwiseSelector(formula=formula, include=[*"abc"]).fit(table, "y").model_
    want = sm.Logit(table["y"], sm.add_constant(table[["a", "b"]].astype(float))).fit(disp=False)
    assert (model.df_model, model.llf) == (2, pytest.approx(want.llf, abs=1e-6))
