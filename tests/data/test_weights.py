import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import shortlist as sl
from shortlist import StepwiseSelector
from tests.oracles import random_table

FAMILIES = pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "poisson"])
OTHERS = [sl.mRMR(k=3), sl.RFECV(), sl.SequentialSelector(), sl.EnsembleFS(splitter=3)]


def figures(selector):
    model = selector.model_
    path = [step.score for step in getattr(selector, selector.abilities.path)]
    return np.concatenate([np.ravel(model.params), np.ravel(model.pvalues), [model.bic], path])


@FAMILIES
@pytest.mark.parametrize("kind", [StepwiseSelector, sl.BestSubsetSelector])
def test_the_scale_of_weights_does_not_matter(kind, family, rng):
    (X, y), weights = random_table(0, n=300, family=family), rng.lognormal(0, 0.5, 300)
    want = kind(family=family).fit(X, y, weights)
    for scale in (1e-200, 1e-3, 800):
        assert_allclose(
            figures(kind(family=family).fit(X, y, weights * scale)), figures(want), rtol=1e-6
        )
    lazy = ds.dataset(pa.table(X.assign(y=y, w=weights * 50)).to_batches(70))
    assert_allclose(figures(kind(family=family).fit(lazy, "y", "w")), figures(want), rtol=1e-6)
    equal = kind(family=family).fit(X, y, np.full(300, 800))
    assert_allclose(figures(equal), figures(kind(family=family).fit(X, y)))


@pytest.mark.parametrize("selector", OTHERS, ids=repr)
def test_nor_does_it_for_the_other_selectors(selector, rng):
    (X, y), weights = random_table(0, n=200, family="binomial"), rng.lognormal(0, 0.5, 200)
    small, large = (clone(selector).fit(X, y, weights * scale) for scale in (1e-3, 800))
    assert small.ranking_.tolist() == large.ranking_.tolist()


@FAMILIES
@pytest.mark.parametrize("kind", [StepwiseSelector, sl.BestSubsetSelector])
@pytest.mark.filterwarnings("ignore:Separation")
def test_counts_equal_repeating_each_row(kind, family, rng):
    (X, y), counts = random_table(1, n=80, family=family), rng.integers(0, 6, 80)
    X.loc[:6, "v0"], X.loc[9, "v1"], rows = np.nan, np.nan, np.repeat(np.arange(80), counts)
    X["town"] = np.char.add("t", (np.arange(80) % 45).astype(str))
    options = {"family": family, "missing": "indicator", "include": ["v0", "v1"], "max_features": 4}
    got = kind(weight_kind="counts", **options).fit(X, y, counts)
    want = kind(**options).fit(X.iloc[rows], y[rows])
    assert (got.selected_features_, got.model_.nobs) == (want.selected_features_, len(rows))
    assert_allclose(figures(got), figures(want), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("selector", OTHERS, ids=repr)
def test_and_so_they_do_for_the_other_selectors(selector, rng):
    (X, y), counts = random_table(0, n=100), rng.integers(0, 4, 100)
    rows, counted = (
        np.repeat(np.arange(100), counts),
        clone(selector).set_params(weight_kind="counts"),
    )
    want = clone(selector).fit(X.iloc[rows], y[rows])
    assert counted.fit(X, y, counts).ranking_.tolist() == want.ranking_.tolist()
    with pytest.raises(ValueError, match="whole numbers"):
        counted.fit(X, y, counts + 0.5)
    with pytest.raises(ValueError, match="limit of 10,000,000"):
        counted.fit(X, y, counts * 10**9)


def test_an_assessment_of_counts_is_that_of_the_repeated_rows(rng):
    (X, y), counts = random_table(0, n=100, family="binomial"), rng.integers(1, 4, 100)
    rows, options = np.repeat(np.arange(100), counts), {"n_resamples": 4, "cv": 2}
    got = sl.assess(StepwiseSelector(), X, y, sample_weight=counts, weight_kind="counts", **options)
    want = sl.assess(StepwiseSelector(), X.iloc[rows], y[rows], **options)
    assert got.to_dict() == want.to_dict()


@FAMILIES
def test_coefficients_are_the_same_for_every_kind(family, rng):
    (X, y), weights = random_table(0, n=200, family=family), rng.integers(1, 9, 200)
    first, *others = (
        StepwiseSelector(include=list(X), family=family, weight_kind=kind).fit(X, y, weights).model_
        for kind in ("sampling", "counts", "precisions")
    )
    assert_allclose([first.params] * 2, [other.params for other in others], rtol=1e-6)
    assert "dispersion" not in first.description()
