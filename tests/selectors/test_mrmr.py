import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import feature_selection as fs
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import adjusted_mutual_info_score, mutual_info_score

from shortlist import mRMR
from shortlist.selectors.mrmr import VARIANTS
from tests.conftest import SHARED, needs_shared
from tests.oracles import random_table


def textbook(relevance, score, k):
    picks, scores = [int(np.argmax(relevance))], [max(relevance)]
    while len(picks) < k:
        values = [-np.inf if j in picks else score(j, picks) for j in range(len(relevance))]
        picks.append(int(np.argmax(values)))
        scores.append(max(values))
    return picks, scores


def assert_picks(selector, want):
    assert selector.selected_features_ == [f"x{j}" for j in want[0]]
    assert_allclose([step.score for step in selector.steps_], want[1], rtol=1e-5, atol=1e-9)


def discrete_problem(seed, n):
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 3)) @ rng.normal(size=(3, 20)) + rng.normal(size=(n, 20))
    X = np.clip(latent.round(), -2, rng.integers(0, 4, 20))
    return X, np.digitize(latent[:, :3].sum(axis=1) + rng.normal(size=n), [-1, 1])


@pytest.mark.parametrize("variant", ["MID", "MIQ", "JMI", "CMIM"])
@pytest.mark.parametrize(("seed", "n"), [(0, 90), (1, 400), (2, 700)])
def test_information_variants_equal_the_textbook(variant, seed, n):
    X, y = discrete_problem(seed, n)
    X = X.astype(int)
    relevance = [mutual_info_score(column, y) for column in X.T]

    def score(j, picks):
        if variant in ("JMI", "CMIM"):
            gains = [mutual_info_score(X[:, j] * 10 + X[:, s], y) - relevance[s] for s in picks]
            return np.mean(gains) if variant == "JMI" else min(gains)
        mean = np.mean([mutual_info_score(X[:, j], X[:, s]) for s in picks])
        return relevance[j] - mean if variant == "MID" else relevance[j] / (mean + 1e-4 * np.log(2))

    want = textbook(relevance, score, 5)
    for table in (X, X.astype(str), sparse.csr_array(X)):
        assert_picks(mRMR(variant, 5).fit(table, y), want)


def rdc(a, b):
    slopes, phases = np.random.default_rng(0).standard_normal((2, 20)) / 12

    def basis(values):
        sines = np.sin(np.outer(stats.rankdata(values) / len(values), slopes) + phases)
        left, lengths, _ = np.linalg.svd(sines - sines.mean(axis=0), full_matrices=False)
        return left[:, lengths > 1e-4 * lengths[0]]

    return np.linalg.norm(basis(a).T @ basis(b), 2)


@pytest.mark.parametrize("variant", ["FCD", "FCQ", "FRQ", "RFCQ", "RFRQ"])
@pytest.mark.parametrize(("p", "family"), [(8, "multinomial"), (60, "binomial"), (8, "gaussian")])
def test_correlation_variants_equal_the_textbook(variant, p, family):
    X, y = random_table(p, n=200, p=p, family=family, categories=False)
    X = X.to_numpy().copy()
    X[:, 1] = X[:, 1].round()
    selector = mRMR(variant, 5).fit(X, y)
    relevance = (fs.f_regression if family == "gaussian" else fs.f_classif)(X, y)[0]
    if variant.startswith("RF"):
        relevance = selector.relevance_

    def score(j, picks):
        measure = rdc if variant.endswith("RQ") else lambda a, b: abs(np.corrcoef(a, b)[0, 1])
        values = [measure(X[:, j], X[:, s]) for s in picks]
        if variant == "FCD":
            return relevance[j] - np.mean(values)
        return relevance[j] / np.mean(np.maximum(values, 0.001))

    want = textbook(relevance, score, 5)
    assert_picks(selector, want)
    if variant.startswith("FC"):
        assert_picks(mRMR(variant, 5).fit(sparse.csc_matrix(X), y), want)


def test_forest_is_the_papers():
    X, y = random_table(0, n=300, family="binomial", categories=False)
    options = {"criterion": "entropy", "max_depth": 10, "min_samples_leaf": 3, "random_state": 0}
    forest = RandomForestClassifier(50, **options).fit(X, y)
    assert_allclose(mRMR("RFCQ", 2).fit(X, y).relevance_, forest.feature_importances_)


@pytest.mark.parametrize("family", ["gaussian", "multinomial"])
def test_neighbour_estimators_equal_scikit_learns(family):
    X, y = random_table(3, n=300, family=family, categories=False)
    X = X.to_numpy()
    relevance = (fs.mutual_info_regression if family == "gaussian" else fs.mutual_info_classif)(
        X, y
    )
    selector = mRMR("MID", 4, mi_estimator="knn").fit(X, y)
    assert_allclose(selector.relevance_, relevance, atol=1e-12)

    def score(j, picks):
        return relevance[j] - fs.mutual_info_regression(X[:, picks], X[:, j]).mean()

    assert_picks(selector, textbook(relevance, score, 4))


def test_category_relevance_is_the_analysis_of_variance():
    X, y = random_table(0)
    groups = [y[X["shade"] == level] for level in X["shade"].unique()]
    assert mRMR("FCQ", 2).fit(X, y).relevance_[6] == pytest.approx(stats.f_oneway(*groups)[0])


def test_continuous_columns_are_cut_at_quantiles(rng):
    X, y = rng.lognormal(size=(1000, 2), sigma=4), rng.integers(0, 2, 1000)
    want = [mutual_info_score(pd.qcut(column, 10, labels=False), y) for column in X.T]
    assert_allclose(mRMR("MID", 1).fit(X, y).relevance_, want)


@pytest.mark.parametrize("variant", ["MID", "JMI"])
def test_bins_depend_only_on_ranks(variant, rng):
    n = 50_000
    is_busy, hour, normal = rng.random(n) < 0.85, rng.random(n), rng.normal(size=n)
    time = np.where(is_busy, 1.7e9 + 86_400 * hour, rng.uniform(0, 1.7e9, n))
    table = pd.DataFrame(
        {
            "time": time,
            "seconds": time.round(),
            "nested": np.where(is_busy, 1 + 1e-11 * hour, np.exp(60 * normal)),
            "zeros": np.where(is_busy, 0, 1) * normal,
            "gappy": np.where(normal > 1, np.nan, hour),
            "y": 1e9 + np.where(is_busy, hour + normal / 5, 1e8 * normal),
        }
    )
    selector = mRMR(variant, 3, missing="indicator")
    want = selector.fit(table.rank(), "y").relevance_
    assert want[0] > 0.4
    ordered = pa.table(table.sort_values("time", ignore_index=True))
    parts = [ordered[:10], ordered[10:9000], ordered[9000:]]
    for same in (table, ds.dataset(parts), ds.dataset(pa.table(table).to_batches(7000))):
        assert_allclose(selector.fit(same, "y").relevance_, want, rtol=1e-10)
    matrix = sparse.csc_array(table.iloc[:, :4].to_numpy())
    assert_allclose(mRMR(variant, 3).fit(matrix, table["y"]).relevance_, want[:4], rtol=1e-10)


@pytest.mark.parametrize("sign", [1, -1])
def test_mostly_zero_column_keeps_its_signal(sign, rng):
    rare = np.where(rng.random(3000) < 0.04, rng.lognormal(size=3000), 0)
    X = np.column_stack([rng.normal(size=3000), sign * rare])
    relevance = mRMR("MID", 1).fit(X, rare > 1).relevance_
    assert relevance[1] > 0.85 * stats.entropy(np.bincount(rare > 1))


@pytest.mark.parametrize("variant", ["MID", "MIQ", "JMI", "CMIM", "FCQ"])
def test_noise_of_many_levels_loses_to_a_real_feature(variant, rng):
    X = pd.DataFrame({"noise": rng.integers(0, 300, 1000), "real": rng.normal(size=1000)})
    y = X["real"] + 2 * rng.normal(size=1000) > 0
    for marked in (None, ["noise"]):
        assert mRMR(variant, 1, categorical=marked).fit(X, y).selected_features_ == ["real"]


@pytest.mark.parametrize("variant", ["JMI", "CMIM"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("n", [1500, 8000])
def test_true_features_are_found_after_a_category_of_many_levels(variant, n_classes, n, rng):
    X = pd.DataFrame(rng.normal(size=(n, 15))).add_prefix("v").assign(g=rng.integers(0, 300, n))
    X["v0"], X["region"] = X["v0"] > 0, X["g"] % 5
    y = 2 * rng.normal(size=300)[X["g"]] + X[["v12", "v13", "v14"]].sum(axis=1)
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    selector = mRMR(variant, 4, categorical=["g"])
    first, *rest = selector.fit(X, y).selected_features_
    assert (first, sorted(rest)) == ("g", ["v12", "v13", "v14"])
    scores = [step.score for step in selector.steps_]
    lazy = ds.dataset(pa.table(X.assign(g=299 - X["g"], y=y)).to_batches(700))
    assert_allclose([step.score for step in selector.fit(lazy, "y").steps_], scores)


def test_chance_correction_is_the_hypergeometric_expectation(rng):
    x = rng.integers(0, 100, 600)
    y = (x % 2 + (rng.random(600) < 0.2)) % 2
    plain, adjusted = (
        mutual_info_score(x, y),
        adjusted_mutual_info_score(x, y, average_method="min"),
    )
    expected = (plain - adjusted * mutual_info_score(y, y)) / (1 - adjusted)
    got = mRMR("MID", 1, categorical=[0]).fit(x[:, None], y).relevance_[0]
    assert got == pytest.approx(plain - expected)


@pytest.mark.parametrize("variant", ["JMI", "CMIM"])
def test_features_that_matter_only_together(variant, rng):
    X = rng.integers(0, 2, (600, 12))
    selector = mRMR(variant, 2, include=[3]).fit(X, X[:, 3] ^ X[:, 8])
    assert selector.selected_features_ == ["x3", "x8"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_copy_comes_last_and_categories_and_groups_are_one_term(variant):
    X, y = random_table(0, n=400, p=4)
    X["copy"], X["tint"] = X["v0"], X["shade"].str.upper()
    y = y + X["v0"] / X["v0"].std() * 3
    picks = mRMR(variant, 7, feature_groups={"g": ["v1", "size"]}).fit(X, y).selected_features_
    assert len({"v0", "copy"} & set(picks[:5])) == len({"shade", "tint"} & set(picks[:5])) == 1
    assert "g" in picks


@pytest.mark.parametrize("variant", ["MID", "JMI", "FCQ"])
def test_weights_act_like_repeated_rows(variant, rng):
    X, y = discrete_problem(0, 300)
    weights = rng.integers(0, 4, 300)
    want = mRMR(variant, 6).fit(X.repeat(weights, axis=0), y.repeat(weights)).selected_features_
    for table in (X, sparse.csr_array(X)):
        assert mRMR(variant, 6).fit(table, y, weights).selected_features_ == want


def test_ranks_follow_the_order_even_when_a_later_score_is_higher(rng):
    X = rng.normal(size=(500, 3))
    selector = mRMR("FCQ", 2).fit(X, 2 * X[:, 2] + X[:, 0])
    assert selector.steps_[1].score > selector.steps_[0].score
    assert selector.ranking_.tolist() == [2, 3, 1]


@needs_shared
def test_pengs_miq_on_colon():
    picks = mRMR("MIQ", 10).fit(pd.read_csv(SHARED / "colon.csv"), "class").selected_features_
    assert picks == [f"v{j}" for j in (765, 1123, 1772, 286, 467, 377, 513, 1325, 1972, 1412)]
