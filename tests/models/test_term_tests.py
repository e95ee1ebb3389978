"""The search's tests, with groups and with categories of thin levels."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import statsmodels.api as sm
from scipy import stats

from shortlist import StepwiseSelector
from shortlist.data.design import Options, build_design
from shortlist.data.rows import as_sample
from shortlist.models.families import build_model
from shortlist.models.term_tests import TermTests
from tests.oracles import random_table, sandwich_p_value

ORACLE_FAMILIES = {
    "gaussian": None,
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}


def bound(X, y, family, groups=None):
    task = "classification" if "nomial" in family else "regression"
    design = build_design(as_sample(X, y, groups=groups), Options(task=task))
    return TermTests(design, build_model(design, family))


def levels(rng, count, n):
    return np.char.add("level ", rng.integers(0, count, n).astype(str))


@pytest.mark.parametrize("family", ORACLE_FAMILIES)
@pytest.mark.parametrize("size", [1, 6])
@pytest.mark.parametrize("tested", ["v2", "shade"])
def test_sandwich_equals_the_plain_formula(family, size, tested):
    X, y = random_table(0, n=180, family=family)
    X, groups = X[["v0", "v1", tested]], np.arange(180) // size
    (log_p,) = bound(X, y, family, groups).by_sandwich((0, 1, 2), [(0, 1)])
    columns = pd.get_dummies(X[[tested]], drop_first=True).to_numpy(float)
    want = sandwich_p_value(y, X[["v0", "v1"]].to_numpy(), columns, groups, ORACLE_FAMILIES[family])
    # Several columns' leverage is their mean, which depends a little on how they are coded.
    assert log_p == pytest.approx(np.log(want), rel=1e-5 if tested == "v2" else 0.02)


@pytest.mark.parametrize("share", [0.5, 0.08])
def test_thin_levels_get_the_tail_that_permuting_gives(share, rng):
    X, y = pd.DataFrame({"c": levels(rng, 100, 400)}), rng.random(400) < share
    p_values = [
        np.exp(bound(X, rng.permutation(y), "binomial").of_levels(0, ())) for _ in range(400)
    ]
    for level in (0.01, 0.05):
        assert np.sum(np.array(p_values) < level) <= stats.binom.ppf(0.99, 400, level)
    assert np.mean(np.array(p_values) < 0.3) > 0.15


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_search_takes_a_real_category_of_thin_levels_and_no_false_one(family, rng):
    X = pd.DataFrame({"false": levels(rng, 90, 500), "real": levels(rng, 90, 500)})
    signal = 1.5 * rng.normal(size=90)[pd.factorize(X["real"])[0]] + rng.logistic(size=500)
    table = X.assign(y=np.digitize(signal, [0] if family == "binomial" else [-1, 1]))
    selector = StepwiseSelector("forward").fit(table, "y")
    assert selector.selected_features_ == ["real"]
    shuffled = table.sample(frac=1, random_state=0).replace("level 0", "zzz")
    lazy = StepwiseSelector("forward").fit(ds.dataset(pa.table(shuffled).to_batches(200)), "y")
    assert np.log(lazy.steps_[0].p_value) == pytest.approx(np.log(selector.steps_[0].p_value))
    assert StepwiseSelector("backward").fit(table, "y").selected_features_ == ["real"]


@pytest.mark.parametrize("direction", ["both", "backward"])
def test_search_uses_the_groups(direction, rng):
    groups, false_picks = np.arange(600) // 15, np.zeros(2)
    for _ in range(8):
        X = np.column_stack([rng.normal(size=600), rng.normal(size=(40, 5))[groups]])
        y = X[:, 0] + rng.normal(size=40)[groups] + rng.normal(size=600)
        for i, given in enumerate([None, groups]):
            support = StepwiseSelector(direction).fit(X, y, groups=given).support_
            assert support[0]
            false_picks[i] += support[1:].sum()
    assert false_picks[1] <= 5 < 12 < false_picks[0]
    by_aic = [StepwiseSelector(criterion="aic").fit(X, y, groups=g).steps_ for g in (None, groups)]
    assert by_aic[0] == by_aic[1]
