from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shortlist import BestSubsetSelector, ShortlistWarning, StepwiseSelector
from shortlist.search.least_squares_tree import LeastSquaresTree
from tests.oracles import Refit, random_table


def brute_force(refit, criterion, forced=(), sizes=range(99)):
    """(value, names) of every subset in which each free term adds something, best first."""
    free = [name for name in refit.X if name not in forced]
    subsets = (
        [*forced, *chosen]
        for count in range(len(free) + 1)
        if count + len(forced) in sizes
        for chosen in combinations(free, count)
    )
    useful = (s for s in subsets if all(name in forced for name, _ in refit.redundant(s)))
    return sorted((refit.criterion(criterion, s, len(forced)), sorted(s)) for s in useful)


def assert_scores(selector, want):
    sign = -1 if selector.criterion_ == "adj_r2" else 1
    assert selector.optimal_
    assert_allclose(
        [sign * s.score for s in selector.subsets_], [v for v, _ in want], rtol=1e-7, atol=1e-12
    )


@pytest.fixture(params=["compiled", "by model"])
def either_tree(request, monkeypatch):
    if request.param == "by model":
        monkeypatch.setattr(LeastSquaresTree, "of", lambda problem: None)


@pytest.mark.usefixtures("either_tree")
@pytest.mark.parametrize("seed", range(6))
def test_least_squares_equals_brute_force(seed):
    categories, collinear = seed % 3 > 0, seed % 2 == 1
    X, y = random_table(
        seed, n=60, p=8 - 3 * categories - collinear, categories=categories, collinear=collinear
    )
    refit = Refit(X, y, weights=np.random.default_rng(seed).uniform(0.5, 2, len(y)))
    forced = ["v3"] if seed > 3 else []
    for criterion in ["aic", "bic", "ebic", "adj_r2", "cp"]:
        want = brute_force(refit, criterion, forced)
        selector = BestSubsetSelector(
            criterion, include=forced, max_features=X.shape[1], weight_kind="precisions"
        )
        for n_best in (1, 7):
            assert_scores(
                selector.set_params(n_best=n_best).fit(X, y, refit.weights), want[:n_best]
            )
        by_size = [[w for w in want if len(w[1]) == size][:2] for size in range(12)]
        selector.set_params(n_best=2, all_sizes=True).fit(X, y, refit.weights)
        assert_scores(selector, [entry for entries in by_size for entry in entries])


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
@pytest.mark.parametrize("seed", range(2))
def test_other_families_equal_brute_force(family, seed):
    X, y = random_table(seed, n=150, p=5, family=family, categories=not seed, collinear=bool(seed))
    refit, forced = Refit(X, y, family), ["v4"] * seed
    for criterion in ["aic", "bic", "ebic"]:
        selector = BestSubsetSelector(criterion, n_best=4, family=family, include=forced).fit(X, y)
        assert_scores(selector, brute_force(refit, criterion, forced)[:4])


@pytest.mark.parametrize("seed", range(3))
def test_many_columns_equal_a_full_enumeration(seed):
    X, y = random_table(seed, n=50, p=16, categories=False)
    centred = np.column_stack([X, y]) - np.column_stack([X, y]).mean(axis=0)
    gram = centred.T @ centred
    selector = BestSubsetSelector(all_sizes=True, min_features=1).fit(X, y)
    for subset in selector.subsets_:
        chosen = np.array(list(combinations(range(16), len(subset.features))))
        products = gram[chosen, -1]
        slopes = np.linalg.solve(gram[chosen[:, :, None], chosen[:, None]], products[..., None])
        assert subset.deviance == pytest.approx(
            gram[-1, -1] - np.vecdot(slopes[..., 0], products).max()
        )
    assert BestSubsetSelector().fit(X, y).selected_features_ == selector.selected_features_


@pytest.mark.usefixtures("either_tree")
def test_more_columns_than_rows():
    X, y = random_table(0, n=12, p=13, categories=False, collinear=True)
    selector = BestSubsetSelector("bic", min_features=2, max_features=3, n_best=5).fit(X, y)
    assert_scores(selector, brute_force(Refit(X, y), "bic", sizes=(2, 3))[:5])


def test_nearly_collinear_columns(rng):
    x = rng.uniform(3, 6, 80)
    X, y = x[:, None] ** np.arange(1, 8), np.sin(3 * x) + 0.01 * rng.normal(size=80)
    sizes = BestSubsetSelector(all_sizes=True, min_features=1).fit(X, y).subsets_

    def rss(columns):
        basis = np.linalg.qr(np.column_stack([np.ones(80), X[:, columns]]))[0]
        return ((y - basis @ (y @ basis)) ** 2).sum()

    want = [min(map(rss, combinations(range(7), size))) for size in range(1, 8)]
    assert_allclose([subset.deviance for subset in sizes], want, rtol=1e-6)


def test_six_variables_give_64_models():
    X, y = random_table(0, categories=False)
    subsets = BestSubsetSelector(n_best=1000).fit(X, y).subsets_
    assert len({tuple(subset.features) for subset in subsets}) == len(subsets) == 64


def test_groups_move_together_and_ties_go_to_the_earlier_column():
    X, y = random_table(0, n=600, categories=False)
    X["twin"] = X["v3"]
    selector = BestSubsetSelector(feature_groups={"pair": ["v0", "v5"]}).fit(X, y)
    assert selector.selected_features_ == ["pair", "v1", "v2", "v3"]


def test_exact_fit_is_proven_at_once(rng):
    X = rng.normal(size=(200, 50))
    selector = BestSubsetSelector(time_limit=20).fit(X, X[:, 4] + X[:, 9])
    assert (selector.selected_features_, selector.optimal_) == (["x4", "x9"], True)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_time_limit_returns_the_best_so_far_and_the_gap(family):
    X, y = random_table(0, n=400, p=150, family=family, categories=False)
    with pytest.warns(ShortlistWarning, match="time limit of 0.05 s"):
        selector = BestSubsetSelector("aic", time_limit=0.05).fit(X, y)
    assert not selector.optimal_
    assert selector.gap_ > 0
    assert selector.model_.aic <= StepwiseSelector(criterion="aic").fit(X, y).model_.aic + 1e-8
