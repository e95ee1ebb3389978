"""Reported faults that only some methods could have. The rest are in test_contract.py."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import Ridge

import shortlist as sl
from shortlist import ShortlistWarning, StepwiseSelector
from tests.oracles import random_table

MODEL_BASED = pytest.mark.parametrize("kind", [StepwiseSelector, sl.BestSubsetSelector])


def test_stronger_copy_enters_first_although_both_p_values_are_zero(rng):
    y = rng.normal(size=10_000)
    X = pd.DataFrame(
        {
            name: y + noise * rng.normal(size=10_000)
            for name, noise in [("weak", 0.5), ("strong", 0.4)]
        }
    )
    X["banded"] = pd.cut(X["weak"], 12).astype(str)
    first = StepwiseSelector().fit(X, y).steps_[0]
    assert (first.feature, first.p_value) == ("strong", 0.0)


def test_backward_elimination_down_to_the_intercept(rng):
    X, y = rng.normal(size=(50, 3)), rng.normal(size=50)
    selector = StepwiseSelector("backward", threshold_out=1e-6).fit(X, y)
    assert selector.transform(X).shape == (50, 0)
    assert_allclose(selector.model_.predict(X), y.mean())
    assert "Selected 0 of 3" in str(selector.summary())
    assert_allclose(selector.to_statsmodels(X, y).params, y.mean())


def test_wide_noise_yields_next_to_nothing(rng):
    assert (
        StepwiseSelector().fit(rng.normal(size=(100, 2000)), rng.normal(size=100)).support_.sum()
        <= 1
    )


def test_search_stops_when_rows_run_out_or_the_fit_is_exact(rng):
    X = rng.normal(size=(10, 30))
    greedy = StepwiseSelector(threshold_in=0.5).fit(X, rng.normal(size=10))
    assert (len(greedy.selected_features_), greedy.stop_reason_) == (
        8,
        "too few rows are left to test another term",
    )
    X = rng.normal(size=(50, 6))
    for direction in ("both", "backward"):
        exact = StepwiseSelector(direction, threshold_in=0.5).fit(X, X[:, 0] + X[:, 1])
        assert sorted(exact.selected_features_) == ["x0", "x1"]
    with pytest.raises(ValueError, match="nothing can be tested"):
        StepwiseSelector("backward").fit(X[:5], X[:5, 0])


@MODEL_BASED
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_aliased_columns_get_no_coefficient(kind, family):
    X, y = random_table(0, n=300, p=4, family=family, collinear=True)
    X = pd.get_dummies(X, columns=["size"])
    model = kind(include=list(X)).fit(X, y).model_
    assert set(model.pvalues.index[model.pvalues.isna()]) == {
        "sum",
        "copy",
        "tone[T.hot]",
        "size_small",
    }
    assert model.df_model == 9
    chosen = kind(criterion="aic").fit(X, y).model_
    assert chosen.params.drop("tone[T.hot]", errors="ignore").notna().all()


@MODEL_BASED
def test_separating_column_is_kept_with_one_warning(kind, rng):
    X = rng.normal(size=(200, 4))
    with pytest.warns(ShortlistWarning, match="Separation: 'x0' predicts") as caught:
        assert kind().fit(X, X[:, 0] > 0).selected_features_ == ["x0"]
    assert len(caught) == 1


@MODEL_BASED
def test_unseen_level_gets_the_average_effect(kind):
    X, y = random_table(0, n=400)
    model = kind(include="shade").fit(X, y).model_
    with pytest.warns(ShortlistWarning, match="'shade' has levels unseen in training: 'pink'"):
        assert model.predict(X.assign(shade="pink")).mean() == pytest.approx(y.mean())


@MODEL_BASED
def test_a_float32_column_costs_the_others_no_precision(kind, rng):
    signal, noise = rng.normal(size=(2, 300))
    X = pd.DataFrame({"time": 1.7e9 + 100 * signal, "single": noise.astype(np.float32)})
    assert kind().fit(X, 1e7 + signal + rng.normal(size=300)).selected_features_ == ["time"]


def test_logistic_model_of_nearly_collinear_columns(rng):
    year = rng.uniform(2000, 2020, 500)
    y = rng.logistic(size=500) < ((year - 2010) / 5) ** 3 - (year - 2010) / 2
    raw, centred = (t[:, None] ** [1, 2, 3] for t in (year, year - 2010))
    got, want = (
        sl.BestSubsetSelector().fit(raw, y).model_,
        sm.Logit(y, sm.add_constant(centred)).fit(),
    )
    assert_allclose(
        [got.llf, got.params["x2"], got.bse["x2"]],
        [want.llf, want.params[3], want.bse[3]],
        rtol=1e-5,
    )


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("seed", [76, 104, 154, 157])
def test_warm_start_from_a_separated_fit_does_not_stall(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 4))
    y, weights = rng.random(30) < expit(4 * X[:, 0]), np.exp(3 * rng.normal(size=30))
    for subset in sl.BestSubsetSelector(n_best=16).fit(X, y, weights).subsets_:
        alone = StepwiseSelector(include=subset.features, max_features=len(subset.features))
        assert subset.deviance == pytest.approx(alone.fit(X, y, weights).model_.deviance, abs=1e-3)


def test_best_pair_of_nearly_equal_columns_in_wide_data(rng):
    X, y = rng.normal(size=(30, 40)), rng.normal(size=30)
    X[:, 1] = X[:, 0] + 1e-6 * (y + 0.1 * rng.normal(size=30))
    assert sl.BestSubsetSelector(max_features=2).fit(X, y).selected_features_ == ["x0", "x1"]


@pytest.mark.parametrize("seed", range(5))
def test_noisy_ratings_do_not_beat_binned_features_on_few_rows(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(200, 2)), rng.integers(0, 10, (200, 10))])
    assert sl.mRMR(k=2).fit(X, X[:, :2].sum(axis=1) + rng.normal(size=200)).support_[:2].all()


def test_forest_relevance_ignores_units_and_offsets(rng):
    X = rng.normal(size=(300, 3))
    y = X[:, 2] + rng.normal(size=300)
    for data in [(X, y * 1e-9), (X * 1e-9, y), (X + 1.7e9, y + 1.7e9)]:
        assert sl.mRMR("RFCQ", 1).fit(*data).selected_features_ == ["x2"]


def test_offsets_are_logarithms_and_make_equal_counts_differ(rng):
    X, selector = rng.normal(size=(200, 2)), StepwiseSelector(family="poisson")
    assert selector.fit(X, np.full(200, 3), offset=-X[:, 1]).selected_features_ == ["x1"]
    with pytest.raises(ValueError, match="logarithm of the exposure"):
        selector.fit(X, np.arange(200), offset=np.arange(200) * 5)


def test_rfecv_compares_only_sizes_it_evaluated_and_prefers_the_smallest(rng):
    X, y = rng.normal(size=(40, 10)), rng.normal(size=40)
    selector = sl.RFECV(Ridge(), step=4, scoring=lambda _, X, y: -1.0 - (X.shape[1] == 1)).fit(X, y)
    assert selector.cv_results_["n_features"].tolist() == [1, 2, 6, 10]
    assert selector.n_features_ == 2


def test_genetic_cap_holds_from_the_first_generation(rng):
    X = rng.normal(size=(60, 200))
    history = sl.AGA(max_features=5, p_mutation=0.1, max_generations=4).fit(X, X[:, 0]).history_
    assert min(record.min_size for record in history) >= 1
    assert max(record.max_size for record in history) == 5
