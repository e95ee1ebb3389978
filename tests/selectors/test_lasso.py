"""The lasso's optimality conditions, and its answers against scikit-learn and statsmodels."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.linear_model import ElasticNet, Lasso
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.generated import planted
from shortlist import LassoSelector, StepwiseSelector, assess
from shortlist.data.rows import as_sample
from tests.trees.test_selectors import FAMILIES, drawn

EVERY = [*FAMILIES, "negative_binomial", "gamma", "tweedie"]


def mixed(rng, n, p=8):
    X = pd.DataFrame(rng.normal(size=(n, p)) + rng.normal(size=(n, 1))).add_prefix("x")
    X["shade"] = rng.choice(list("abcd"), n, p=[0.4, 0.3, 0.2, 0.1])
    eta = (X["x0"] - X["x1"] + X["x3"] / 2 + X["x4"] + (X["shade"] == "b")).to_numpy() / 2
    return X.assign(x0=X["x0"] * 100 + 1e4), eta


def mean_loss(model, sample, params):
    """By the family's own loss, which its tests hold to statsmodels and R."""
    family, block = model.estimates.family.at(params), model.block_of(sample)
    eta = family.predictor(params, block.X, block.offset)
    if family.kind == "survival":
        return family.row_losses(block, eta).sum() / block.weights.sum()
    return block.weights @ family.deviances(block.response, eta) / 2 / block.weights.sum()


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("family", EVERY)
def test_optimality_with_groups_weights_and_signs(family, l1_ratio, n, rng):
    X, eta = mixed(rng, n)
    (y, parts), weights = drawn(family, eta, rng), rng.uniform(0.3, 3, n)
    signs = {} if family == "multinomial" else {"x1": 1, "x0": 1, "x5": -1}
    name = "binomial" if family == "trials" else family
    shared = {"feature_groups": {"pair": ["x2", "x3"]}, "weight_kind": "precisions"}
    alpha = 0.03
    lasso = LassoSelector(name, l1_ratio, [alpha], False, 2, signs=signs, include="x7", **shared)
    own = lasso.fit(X, y, weights, **parts).model_
    terms = lasso.design_for(sample := as_sample(X, y, weights, **parts)).terms.names
    whole = (
        StepwiseSelector(family=name, include=terms, **shared).fit(X, y, weights, **parts).model_
    )
    first, params = own.estimates.family.n_leading, np.zeros_like(whole.estimates.params)
    places = [first + whole.column_names.index(column) for column in own.column_names]
    params[[*range(first), *places]] = own.estimates.params
    encoded = whole.encode(X)
    steps = 1e-5 / np.append(np.ones(first), encoded.std(axis=0))
    gradient = np.zeros_like(params)
    for i, k in np.ndindex(params.shape):
        move = np.zeros_like(params)
        move[i, k] = steps[i]
        move[0, k] -= steps[i] * encoded[:, i - first].mean() if i >= first else 0
        gradient[i, k] = (
            mean_loss(whole, sample, params + move) - mean_loss(whole, sample, params - move)
        ) / (2 * steps[i])
    assert_allclose(gradient[:first], 0, atol=2e-5)
    if family == "multinomial":
        # Every class has coefficients, and those of a column add up to 0.
        gradient = np.column_stack([-gradient.sum(axis=1), gradient])
        params = np.column_stack([np.zeros(len(params)), params])
        params -= params.mean(axis=1, keepdims=True)
    # As in glmnet, a quantity is standardised too.
    ridge = (
        alpha
        * (1 - l1_ratio)
        / (np.cov(y, aweights=weights, ddof=0) ** 0.5 if family == "gaussian" else 1)
    )
    states = set()
    for place, term in enumerate(whole.term_names):
        columns = whole.encoding.layout[place]
        root = np.linalg.cholesky(
            np.atleast_2d(np.cov(encoded[:, columns].T, aweights=weights, ddof=0))
        )
        theta, slope = (
            root.T @ params[first + columns],
            np.linalg.solve(root, gradient[first + columns]),
        )
        limit = alpha * l1_ratio * len(columns) ** 0.5 * (term != "x7")
        assert theta.sum() * signs.get(term, 0) >= 0
        if theta.any():
            pull = limit * theta / np.linalg.norm(theta) + ridge * theta * (term != "x7")
            assert_allclose(slope, -pull, atol=3e-5)
        else:
            assert np.linalg.norm(slope) <= limit + 3e-5 or slope.sum() * signs.get(term, 0) > 0
        states.add(bool(theta.any()))
    assert states == {True, False} or family == "multinomial"


@pytest.mark.parametrize("shape", [(300, 12), (40, 60)])
@pytest.mark.parametrize("cv", [KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)])
def test_path_and_cross_validation_are_scikit_learns(shape, cv, rng):
    X = rng.normal(size=shape) * rng.uniform(0.1, 10, shape[1]) + 50
    y = X[:, :3] @ (1 / X[:, :3].std(axis=0)) + rng.normal(size=len(X))
    lasso = LassoSelector(alphas=[0.1, 0.5, 0.2], relax=False, cv=cv).fit(X, y)
    assert lasso.alphas_.tolist() == [0.5, 0.2, 0.1]
    for alpha, slopes, loss in zip(
        lasso.alphas_, lasso.coef_path_, lasso.cv_results_["mean_loss"], strict=True
    ):
        peer = make_pipeline(StandardScaler(), Lasso(alpha, tol=1e-12, max_iter=10**5)).fit(X, y)
        assert_allclose(slopes * X.std(axis=0), peer[1].coef_, atol=1e-4)
        errors = [peer.fit(X[a], y[a]).predict(X[b]) - y[b] for a, b in cv.split(X)]
        assert loss == pytest.approx(np.mean(np.concatenate(errors) ** 2), rel=1e-2)


def test_the_elastic_net_is_scikit_learns_on_a_standardised_target(rng):
    X = StandardScaler().fit_transform(rng.normal(size=(100, 6)) + rng.normal(size=(100, 1)))
    y = X[:, 0] + rng.normal(size=100)
    own = LassoSelector(l1_ratio=0.3, alphas=[0.2]).fit(X, y / y.std()).coef_path_[0]
    assert_allclose(
        own, ElasticNet(0.2, l1_ratio=0.3, tol=1e-12).fit(X, y / y.std()).coef_, atol=1e-5
    )


@pytest.mark.parametrize("family", EVERY)
def test_the_default_finds_the_truth_and_blends_with_the_unpenalised_fit(family, rng):
    X, eta = mixed(rng, 1500)
    (y, parts), name = drawn(family, 1.5 * eta, rng), "binomial" if family == "trials" else family
    lasso = LassoSelector(name).fit(X, y, **parts)
    chosen = lasso.selected_features_
    assert {"x0", "x1", "x3", "x4", "shade"} <= set(chosen)
    assert len(chosen) <= 6
    assert not lasso.coef_path_[0].any()
    columns = [lasso.path_columns_.index(column) for column in lasso.model_.column_names]
    shrunk = lasso.coef_path_[lasso.alphas_ == lasso.alpha_][0][columns]
    free = StepwiseSelector(family=name, include=chosen, max_features=len(chosen)).fit(
        X, y, **parts
    )
    want = (
        lasso.gamma_ * shrunk
        + (1 - lasso.gamma_) * free.model_.params.loc[lasso.model_.column_names]
    )
    assert_allclose(lasso.model_.params.loc[lasso.model_.column_names], want, rtol=1e-4, atol=1e-6)
    assert lasso.gamma_ < 1
    assert lasso.model_.pvalues.isna().all(axis=None)
    assert "p-value " not in str(lasso.summary()).replace("p-values", "")
    assert np.corrcoef(*(s.model_.predict(X).ravel() for s in (lasso, free)))[0, 1] > 0.99


def test_the_reference_level_does_not_matter(rng):
    X, eta = mixed(rng, 300)
    y = eta + rng.logistic(size=300) > 0
    other = X.assign(shade=X["shade"].map({"a": "z", "b": "y", "c": "a", "d": "b"}))
    first, second = (LassoSelector().fit(each, y) for each in (X, other))
    assert_allclose(first.cv_results_["mean_loss"], second.cv_results_["mean_loss"], rtol=1e-3)
    assert_allclose(first.model_.predict(X), second.model_.predict(other), atol=1e-3)


def test_glmnets_one_standard_error_rule(rng):
    X, eta = mixed(rng, 200)
    y = eta + rng.normal(size=200)
    lasso = LassoSelector(relax=False).fit(X, y)
    alphas, losses, errors = (lasso.cv_results_[k] for k in ("alpha", "mean_loss", "std_error"))
    assert lasso.alpha_ == alphas[losses <= losses.min() + errors[losses.argmin()]].max()
    assert lasso.set_params(one_standard_error=False).fit(X, y).alpha_ == alphas[losses.argmin()]


def test_separated_classes_are_never_left_unpenalised(rng):
    X = rng.normal(size=(200, 5))
    X[:, 0] += np.sign(X[:, 0])
    lasso = LassoSelector().fit(X, X[:, 0] > 0)
    assert (lasso.selected_features_, lasso.gamma_ > 0) == (["x0"], True)
    assert np.isfinite(lasso.model_.params).all()


def test_a_level_that_separates_gets_a_modest_coefficient(rng):
    X, eta = mixed(rng, 3000)
    X.loc[:11, "shade"] = "rare"
    lasso = LassoSelector().fit(X, (2 * eta + rng.logistic(size=3000) > 0) & (X["shade"] != "rare"))
    assert 0 < lasso.gamma_ < 1
    assert -6 < lasso.model_.params["shade[T.rare]"] < -1


def test_a_sign_holds_in_the_relaxed_model_and_beside_a_gaps_flag(rng):
    X, eta = mixed(rng, 800)
    X.loc[:200, "x1"] = np.nan
    y = eta + 2 * X["x1"].isna() + rng.normal(size=800)
    params = LassoSelector(signs={"x1": 1}, missing="indicator").fit(X, y).model_.params
    assert params["x1"] == pytest.approx(0, abs=1e-12)
    assert params["x1[missing]"] > 1.5


def test_an_offset_is_statsmodels(rng):
    X, offset = rng.normal(size=(300, 3)), rng.normal(size=300)
    y = rng.poisson(np.exp(offset + X[:, 0] / 2))
    model = LassoSelector("poisson", alphas=[0], relax=False).fit(X, y, offset=offset).model_
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), offset=offset).fit()
    assert_allclose(model.predict(X, offset), peer.fittedvalues, rtol=1e-4)
    assert model.deviance == pytest.approx(peer.deviance)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "multinomial", "cox"])
def test_sparse_columns_give_the_dense_result(family, rng):
    X = rng.normal(1, 1, size=(300, 40)) * (rng.random((300, 40)) < 0.3)
    y, parts = drawn(family, X[:, 0] - X[:, 1], rng)
    dense, thin = (
        LassoSelector(family, alphas=20).fit(each, y, **parts) for each in (X, sparse.csr_array(X))
    )
    assert_allclose(thin.coef_path_[:12], dense.coef_path_[:12], atol=6e-3)
    assert thin.selected_features_ == dense.selected_features_
    assert_allclose(thin.model_.predict(sparse.csr_array(X)), dense.model_.predict(X), atol=5e-3)
    if not parts:
        assert assess(thin, sparse.csr_array(X), y, cv=2, n_resamples=2).selected


def test_a_lazy_table_has_the_same_path_however_it_is_stored(rng):
    X, eta = mixed(rng, 900)
    table = X.assign(y=eta + rng.normal(size=900))
    pieces = [pa.table(part.reset_index(drop=True)) for part in (table[500:], table[:500])]
    whole, parted = (LassoSelector().fit(ds.dataset(d), "y") for d in (pa.table(table), pieces))
    assert_allclose(parted.cv_results_["mean_loss"], whole.cv_results_["mean_loss"], rtol=1e-6)
    assert_allclose(parted.coef_path_, LassoSelector().fit(table, "y").coef_path_, atol=1e-6)


def test_groups_stay_in_one_fold(rng):
    groups = np.arange(600) // 20
    X, y = rng.normal(size=(30, 40))[groups], rng.normal(size=30)[groups] + rng.normal(size=600) / 3
    grouped, plain = (LassoSelector().fit(X, y, groups=g).cv_results_ for g in (groups, None))
    assert grouped["mean_loss"].min() > y.var() / 2 > 2 * plain["mean_loss"].min()


def test_pure_noise_mostly_gives_nothing(rng):
    tables = rng.normal(size=(20, 100, 101))
    assert sum(LassoSelector().fit(t[:, 1:], t[:, 0]).support_.any() for t in tables) <= 3


def test_uneven_losses_do_not_empty_the_selection(rng):
    X, sites = rng.normal(size=(2000, 10)), np.arange(2000) % 8
    y = X[:, 0] + X[:, 1] / 2 + rng.normal(size=2000)
    for own, groups in [(np.exp(y), None), (np.r_[150, y[1:]], None), (y + 2 * sites, sites)]:
        assert LassoSelector().fit(X, own, groups=groups).support_[0]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_only_the_first_of_exact_copies_enters(family, rng):
    X, eta = mixed(rng, 500)
    X = X.assign(inches=X["x1"] / -2.54 + 7, same=X["x4"])
    chosen = LassoSelector(family).fit(X, drawn(family, 3 * eta, rng)[0]).selected_features_
    assert set(chosen) & {"x1", "x4", "inches", "same"} == {"x1", "x4"}


def test_copies_of_a_row_are_spread_over_a_lazy_tables_folds(rng):
    table = pd.DataFrame(rng.integers(2, size=(50_000, 4))).add_prefix("x")
    table["y"] = rng.poisson(np.exp(0.6 * table["x0"] + 0.3 * table["x1"]))
    lasso = LassoSelector("gaussian").fit(ds.dataset(pa.table(table)), "y")
    assert lasso.selected_features_ == ["x0", "x1"]


def test_an_assessment_repeats_the_look_ahead():
    X, y = planted(130, 500, 10)
    folds = list(KFold(3).split(X))
    own = [
        r2_score(y[b], StepwiseSelector().fit(X[a], y[a]).model_.predict(X[b])) for a, b in folds
    ]
    assert assess(StepwiseSelector(), X, y, cv=folds, n_resamples=2).score == pytest.approx(
        np.mean(own)
    )


def test_nearly_separated_classes_converge_without_a_warning():
    for load in (load_iris, load_breast_cancer):
        X, y = load(return_X_y=True)
        chances = LassoSelector().fit(X, y).model_.predict(X)
        assert np.mean((chances.argmax(axis=1) if chances.ndim > 1 else chances > 0.5) == y) > 0.95


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_the_path_keeps_its_digits_near_separation(load):
    X, y = load(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    own = LassoSelector(relax=False, cv=2).fit(X, y)
    exact = LassoSelector(relax=False, cv=2, alphas=own.alphas_[30::10]).fit(X, y)
    for rough, fine in zip(own.coef_path_[30::10], exact.coef_path_, strict=True):
        assert_allclose(rough, fine, atol=0.01 * np.abs(fine).max())


def test_the_default_stepwise_looks_past_steps_that_do_not_pay():
    counts = []
    for seed in range(10):
        X, y = planted(105, 500, 10, seed=seed)
        default, plain = (StepwiseSelector(criterion=c).fit(X, y) for c in ("auto", "ebic"))
        counts.append(
            [default.support_[::50].sum(), default.support_.sum(), plain.support_[::50].sum()]
        )
        steps = pd.DataFrame(default.steps_)
        assert (steps["action"] == "add").sum() - (steps["action"] == "drop").sum() == counts[-1][1]
    true, every, by_ebic = np.mean(counts, axis=0)
    assert (true >= 9, every - true < 1, by_ebic < 9) == (True, True, True)


def test_max_features_ranking_and_a_formula(rng):
    X, _ = mixed(rng, 500)
    y = 3 * X["x4"] * X["x5"] + 2 * X["x2"] + X["x6"] / 2 + rng.normal(size=500)
    capped = LassoSelector(max_features=1).fit(X, y - 3 * X["x4"] * X["x5"])
    assert capped.selected_features_ == ["x2"]
    assert_array_equal(capped.ranking_, np.where(X.columns == "x2", 1, 2))
    crossed = LassoSelector(formula="~ x4 * x5 + x2 + x3").fit(X, y)
    assert crossed.selected_features_[:3] == ["x4", "x5", "x4:x5"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signs": {"shade": 1}}, "'shade', which has several coefficients"),
        ({"signs": {"x0": 2}}, "Give 1 or -1"),
        ({"signs": {"x00": 1}}, "Did you mean 'x0'"),
        ({"signs": ["x0"]}, "must be a dict"),
        ({"alphas": [-1]}, "alphas="),
        ({"l1_ratio": 2}, "l1_ratio="),
        ({"cv": 1}, "cv="),
        ({"alphas": [1e-4], "max_features": 1}, "more than max_features=1"),
    ],
)
def test_bad_options_are_named(options, message, rng):
    with pytest.raises(ValueError, match=message):
        LassoSelector(**options).fit(*mixed(rng, 100))
