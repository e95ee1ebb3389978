"""c = a + b is aliased in whatever precision it was stored."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose

import shortlist as sl
from shortlist.data.design import Options, build_design
from shortlist.data.precision import DOUBLE, SINGLE, bits_used, precision_of, widened_precision
from shortlist.data.rows import as_sample

STORES = {
    "numpy": lambda X: X.to_numpy(),
    "pandas": lambda X: X,
    "nullable": lambda X: X.astype("Float32"),
    "arrow-backed": lambda X: X.astype("float32[pyarrow]"),
    "mixed": lambda X: X.astype({"a": float, "d": float}),
    "widened": lambda X: X.astype(float),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}
SHAPES = {"alike": (1, 0), "unlike scale": (1e4, 0), "large mean": (1, 3e3)}


def summed(seed, shape="alike", family="gaussian", dtype=np.float32, n=250, extra=0):
    rng, (scale, mean) = np.random.default_rng(seed), SHAPES.get(shape, shape)
    a, b, d, *rest = rng.normal(size=(3 + extra, n))
    signal = (a + b + d) / 2
    X = pd.DataFrame({"a": scale * a + mean, "b": b, "d": d}).astype(dtype)
    X.insert(2, "c", X["a"] + X["b"])
    X = X.join(pd.DataFrame({f"n{i}": v for i, v in enumerate(rest)}, index=X.index, dtype=dtype))
    y = {
        "gaussian": signal + rng.normal(size=n),
        "binomial": signal > rng.logistic(size=n),
        "poisson": rng.poisson(np.exp(signal / 2)),
    }[family]
    return X, y


def assert_aliased(got, X, y, family="gaussian"):
    """The third column has no coefficient, and the others have those of a fit without it."""
    kept = X.drop(columns=X.columns[2]).astype(float)
    want = sl.StepwiseSelector(include=list(kept), family=family).fit(kept, y).model_
    assert np.isnan(got.params.iloc[3])
    assert_allclose(got.params.dropna(), want.params, rtol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("store", STORES)
def test_a_sum_is_aliased_in_any_type_and_order(store, shape, family):
    for seed, order in enumerate(["abcd", "acbd", "cbad"]):
        X, y = summed(seed, shape, family)
        X = X[list(order)]
        selector = sl.StepwiseSelector(include=range(4), family=family)
        assert_aliased(selector.fit(STORES[store](X), y).model_, X, y, family)


@pytest.mark.parametrize("store", ["numpy", "pandas", "arrow", "polars"])
def test_a_sum_is_aliased_in_half_precision(store):
    for seed in range(5):
        X, y = summed(seed, (3, 10), dtype=np.float16)
        assert_aliased(sl.StepwiseSelector(include=range(4)).fit(STORES[store](X), y).model_, X, y)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_a_sum_is_aliased_in_lazy_and_wide_tables_and_formulas(dtype):
    X, y = summed(0, "unlike scale", extra=150)
    X = X[["a", "c", "b", *X.columns[3:]]].astype(dtype)
    selector, table = sl.StepwiseSelector(include=range(4), max_features=4), X.assign(y=y)
    few = table[["a", "c", "b", "d", "y"]]
    for same in (table, dd.from_pandas(few, npartitions=3), ds.dataset(pa.table(few))):
        assert_aliased(selector.fit(same, "y").model_, X.iloc[:, :4], y)
    selector = sl.StepwiseSelector(formula="y ~ a + c + b + d", include=list("acbd"))
    assert_aliased(selector.fit(few).model_, X.iloc[:, :4], y)


def test_products_of_a_sum_are_aliased():
    X, y = summed(0)
    terms = ["a", "b", "c", "d", "a:d", "b:d", "c:d"]
    selector = sl.StepwiseSelector(formula="y ~ (a + b + c) * d", include=terms)
    params = selector.fit(X.assign(y=y)).model_.params
    assert list(params.index[params.isna()]) == ["c", "c:d"]


@pytest.mark.parametrize("shape", [*SHAPES, (1, 1e5), (1e5, 0)])
@pytest.mark.parametrize(
    "selector",
    [
        sl.StepwiseSelector(threshold_in=0.9, threshold_out=0.95),
        sl.StepwiseSelector("backward", criterion="aic"),
        sl.StepwiseSelector("backward"),
        sl.BestSubsetSelector(criterion="aic"),
    ],
    ids=repr,
)
def test_searches_keep_two_of_the_three_and_the_other_signal(selector, shape):
    for seed in range(5):
        X, y = summed(seed, shape)
        chosen = selector.fit(X[list("acdb")], y).selected_features_
        assert "d" in chosen
        assert len(chosen) <= 3
        assert selector.model_.params.notna().all()


def test_encoded_columns_keep_their_precision():
    X, y = summed(0)
    design = build_design(as_sample(X.assign(g=["u", "v"] * 125), y), Options())
    assert_allclose(design.encoded().precision, [SINGLE] * 4 + [DOUBLE] * 2)


def test_a_small_real_difference_is_not_aliased(rng):
    X, y = summed(0)
    X["c"] += (1e-4 * rng.uniform(-1, 1, len(X))).astype(np.float32)
    assert sl.StepwiseSelector(include=range(4)).fit(X, y).model_.params.notna().all()


def test_only_doubles_that_were_singles_count_as_singles(rng):
    real, whole = rng.normal(size=100), rng.integers(0, 2**24, 100)
    X = np.column_stack([real.astype(np.float32), real, whole, whole % 1000 / 8])
    assert widened_precision(bits_used(X)).tolist() == [SINGLE, DOUBLE, DOUBLE, DOUBLE]
    assert precision_of(pd.SparseDtype(np.float32)) == SINGLE
