"""TreeSelector and Boruta on planted effects."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import binom

import shortlist as sl
from shortlist.kernels import threads

plt.switch_backend("agg")


@pytest.fixture(params=[sl.TreeSelector, sl.Boruta])
def kind(request):
    return request.param


def noise(rng, n=1500, p=20):
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")


def picks(selector, *data, **options):
    return set(selector.fit(*data, **options).selected_features_)


def drawn(family, eta, rng):
    n = len(eta)
    if family in ("binomial", "multinomial", "ordinal"):
        return np.digitize(eta + rng.logistic(size=n), [0] if family == "binomial" else [-1, 1]), {}
    if family == "trials":
        return rng.binomial(5, expit(eta)) / 5, {"trials": np.full(n, 5)}
    if family == "cox":
        time, end = rng.exponential(np.exp(-eta)), rng.exponential(3, n)
        return np.minimum(time, end), {"event": time < end, "strata": rng.integers(2, size=n)}
    amounts = np.exp(eta) * rng.gamma(3, 1 / 3, n)
    by_family = {"gaussian": eta + rng.normal(size=n), "gamma": amounts}
    return by_family.get(family, rng.poisson(amounts)), {}


FAMILIES = ["gaussian", "binomial", "multinomial", "ordinal", "trials", "cox", "poisson"]


@pytest.mark.parametrize("family", [*FAMILIES, "negative_binomial", "gamma", "tweedie"])
def test_a_curve_and_a_pure_pair_are_found_in_every_family(kind, family, rng):
    X = noise(rng)
    y, parts = drawn(family, (np.cos(2 * X["x0"]) + np.sign(X["x3"] * X["x7"])).to_numpy(), rng)
    selector = kind(family="binomial" if family == "trials" else family)
    chosen = selector.fit(X, y, **parts).selected_features_
    assert (set(chosen[:3]), len(chosen) <= 4) == ({"x0", "x3", "x7"}, True)
    assert set(next(iter(selector.pairs_))) == {"x3", "x7"}


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_pure_noise_mostly_gives_nothing(kind, n_classes):
    kept = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = rng.integers(n_classes, size=300) if n_classes else rng.standard_t(3, 300)
        kept += bool(picks(kind(), noise(rng, 300, 40), y))
    assert kept <= 3


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_true_category_of_300_levels_is_found_and_a_noise_one_of_1000_is_not(kind, family, rng):
    towns, streets = rng.integers(300, size=5000), rng.integers(1000, size=5000)
    X = noise(rng, 5000, 5).assign(town=towns, street=streets)
    y, _ = drawn(family, X["x0"].to_numpy() + rng.normal(size=300)[towns], rng)
    assert picks(kind(categorical=["town", "street"]), X, y) == {"x0", "town"}


def test_a_gap_that_tells_is_found_with_no_option(kind, rng):
    X = noise(rng).assign(word=rng.choice(["a", "b", None], 1500))
    X = X.mask(rng.random(X.shape) < np.where(X.columns == "word", 0, 0.2))
    y = X["x1"].isna() + X["word"].isna() * 1.0 + rng.normal(size=1500)
    assert picks(kind(), X, y) == {"x1", "word"}


def test_a_rare_flag_with_a_large_effect_is_found(kind, rng):
    X = noise(rng, 3000).assign(flag=np.arange(3000) % 200 == 0)
    assert picks(kind(), X, 8 * X["flag"] + rng.normal(size=3000)) == {"flag"}
    assert picks(kind(), X, X["flag"] | (rng.random(3000) < 0.03)) == {"flag"}


def test_noise_that_describes_groups_is_left_out(kind, rng):
    groups = np.arange(1500) // 25
    X = noise(rng, 60).iloc[groups].assign(real=rng.normal(size=1500))
    y = X["real"] + rng.normal(size=60)[groups] + rng.normal(size=1500)
    assert picks(kind(), X, y, groups=groups) == {"real"} != picks(kind(), X, y)


@pytest.mark.parametrize("count", [2, 4, 12])
def test_a_few_groups_do_not_hide_a_real_effect(kind, count, rng):
    groups = np.arange(1500) % count
    X = noise(rng, count, 5).iloc[groups].assign(real=rng.normal(size=1500))
    y = np.abs(X["real"]) + rng.normal(size=count)[groups] + rng.normal(size=1500)
    assert picks(kind(), X, y, groups=groups) == {"real"}


@pytest.mark.parametrize("selector", [sl.TreeSelector(), sl.Boruta(), sl.StepwiseSelector()])
@pytest.mark.filterwarnings("ignore:.*groups")
def test_one_large_group_does_not_hide_real_effects(selector, rng):
    X, groups = noise(rng, 4000, 6), rng.integers(1, 30, 4000) * (rng.random(4000) < 0.3)
    y = X["x0"] + X["x1"] / 2 + rng.normal(size=30)[groups] + rng.normal(size=4000)
    assert picks(selector, X, y, groups=groups) == {"x0", "x1"}


def test_a_dominant_effect_does_not_hide_a_clear_one(kind, rng):
    X = noise(rng, 2000)
    assert picks(kind(), X, 20 * X["x0"] + X["x1"] + rng.normal(size=2000)) == {"x0", "x1"}


def test_boruta_confirms_some_of_many_look_alikes_on_few_rows(rng):
    hidden, X = rng.normal(size=150), noise(rng, 150, 120)
    X.iloc[:, :100] = hidden[:, None] + X.iloc[:, :100] / 20
    chosen = picks(sl.Boruta(), X, hidden + 1.5 * rng.normal(size=150))
    assert set() < chosen <= set(X.columns[:100])


def test_boruta_keeps_every_exact_copy(rng):
    X = noise(rng, 2000)
    X = X.assign(**{f"copy{i}": X["x0"] for i in range(6)})
    assert picks(sl.Boruta(), X, X["x0"] + rng.normal(size=2000)) == {"x0", *X.columns[-6:]}


@pytest.mark.parametrize("family", ["negative_binomial", "tweedie", "binomial"])
def test_a_large_offset_does_not_make_its_column_relevant(kind, family, rng):
    X = noise(rng, 1500, 5)
    eta = (2 * X["x1"] + 0.6 * X["x0"]).to_numpy()
    y = drawn(family if family == "binomial" else "poisson", eta, rng)[0]
    assert picks(kind(family=family), X, y, offset=2 * X["x1"]) == {"x0"}


def test_heavy_rows_behind_an_offset_seldom_confirm_its_column():
    confirmed = np.zeros(5)
    for rng in map(np.random.default_rng, range(25)):
        X = rng.normal(size=(1500, 5))
        y = rng.poisson(np.exp(2 * X[:, 1] + 0.6 * X[:, 0]) * rng.gamma(2, 0.5, 1500))
        confirmed += sl.Boruta(family="poisson").fit(X, y, offset=2 * X[:, 1]).support_
    assert confirmed[0] == 25
    assert confirmed[1:].max() <= 1


@pytest.mark.parametrize("n_rows", [500, 120_000])
def test_infinity_is_refused_in_any_row(kind, n_rows, rng):
    for row in range(5):
        X = noise(rng, n_rows, 2)
        X.loc[row, "x1"] = -np.inf
        with pytest.raises(ValueError, match="infinity in 'x1'"):
            kind().fit(X, X["x0"] > 0)


def test_slow_noise_is_left_out_where_time_is_given(kind, rng):
    slow = lfilter([0.4], [1, -0.9], rng.normal(size=(1500, 20)), axis=0)
    X = pd.DataFrame(slow[:, 1:]).add_prefix("x").assign(real=rng.normal(size=1500))
    y = X["real"] + slow[:, 0]
    assert picks(kind(), X, y, time=np.arange(1500)) == {"real"} != picks(kind(), X, y)


def test_an_offset_takes_the_place_of_its_column(kind, rng):
    X = noise(rng)
    y = rng.poisson(np.exp(X["x0"] + np.abs(X["x1"]) / 2))
    assert picks(kind(family="poisson"), X, y) == {"x0", "x1"}
    assert picks(kind(family="poisson"), X, y, offset=X["x0"]) == {"x1"}


def test_weights_decide_and_their_scale_does_not(kind, rng):
    X, is_heavy = noise(rng), np.arange(1500) % 2 == 0
    y = np.where(is_heavy, X["x0"], X["x1"]) + rng.normal(size=1500)
    for scale in (1e-6, 1e6):
        assert picks(kind(), X, y, np.where(is_heavy, 1, 1e-3) * scale) == {"x0"}


def test_the_targets_units_do_not_matter(kind, rng):
    X = noise(rng)
    y = X["x0"] ** 2 + rng.normal(size=1500)
    for scale, shift in [(1e-60, 0), (1e60, 0), (1, 1e10)]:
        assert picks(kind(), X, y * scale + shift) == {"x0"}


def test_threads_do_not_change_the_result(kind, rng, monkeypatch):
    X = noise(rng, 3000, 100)
    y = np.digitize(X.iloc[:, :12] @ np.linspace(0, 0.5, 12) + rng.normal(size=3000), [-1, 0, 1])
    first = kind().fit(X, y)
    monkeypatch.setattr(threads, "_cores", lambda: 1)
    assert_array_equal(kind().fit(X, y).ranking_, first.ranking_)


def test_only_boruta_keeps_copies(rng):
    X = noise(rng)
    X["x1"], X["x2"] = X["x0"] + X["x1"] / 100, -X["x0"]
    y = np.abs(X["x0"]) + rng.normal(size=1500) / 2
    assert picks(sl.Boruta(), X, y) == {"x0", "x1", "x2"}
    assert len(picks(sl.TreeSelector(), X, y) & {"x0", "x1", "x2"}) == 1


@pytest.mark.parametrize("k", [0, 1, 2, 6])
def test_k_is_kept_exactly(k, rng):
    X = noise(rng)
    y = 3 * X["x4"] + 2 * X["x2"] + X["x9"] + rng.normal(size=1500)
    chosen = sl.TreeSelector(k).fit(X, y).selected_features_
    assert (len(chosen), chosen[:3]) == (k, ["x4", "x2", "x9"][:k])


def test_borutas_decisions_are_the_binomial_tests_of_its_hits(rng):
    X = noise(rng, 400)
    boruta = sl.Boruta(max_iter=40).fit(
        X, X.iloc[:, :8] @ np.linspace(0, 0.5, 8) + rng.normal(size=400)
    )
    shadows = np.array([each.best_shadow for each in boruta.history_], dtype=np.float32)
    hits = (boruta.importance_history_ > shadows[:, None]).cumsum(axis=0)
    rounds = np.arange(1, boruta.n_iter_ + 1)
    for name, own in zip(X, hits.T, strict=True):
        low, high = (
            np.array([binom.cdf(own, rounds, 0.5), binom.sf(own - 1, rounds, 0.5)]) < 0.01 / 20
        )
        first = (low | high).argmax()
        wanted = "rejected" if low[first] else "confirmed" if high[first] else "tentative"
        assert boruta.decisions_[name] == wanted
    assert {"confirmed", "rejected"} <= set(boruta.decisions_.values())
    with pytest.raises(ValueError, match=r"max_iter=5 is too few.*at least 11"):
        sl.Boruta(max_iter=5).fit(X, X["x0"])


def test_an_additive_truth_rarely_has_a_pair():
    count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = noise(rng, 200, 5)
        count += len(sl.TreeSelector().fit(X, X["x0"] + X["x1"] + rng.normal(size=200)).pairs_)
    assert count <= 2


def test_a_pair_and_weak_columns_are_found_beside_many_strong_ones(rng):
    X = rng.normal(size=(40_000, 30))
    eta = X[:, :12] @ np.linspace(0.4, 1, 12) + X[:, 12] * X[:, 13]
    selector = sl.TreeSelector().fit(X, eta + rng.logistic(size=len(X)) > 0)
    assert selector.get_support(indices=True).tolist() == list(range(14))


def test_effects_follow_the_truth(rng):
    X = noise(rng, 6000, 4).assign(
        shade=rng.choice(["red", "green", "blue"], 6000, p=[0.5, 0.3, 0.2])
    )
    levels = {"blue": 10, "green": -20, "red": 8}
    y = 10 * np.sin(2 * X["x0"]) + X["shade"].map(levels) + rng.normal(size=6000)
    selector = sl.TreeSelector().fit(X, y)
    curve, by_level = selector.effects_["x0"], selector.effects_["shade"]
    errors = curve.lines[""] - 10 * np.sin(2 * curve.values)
    assert errors[1:-1].std() < 0.5
    assert by_level.values == list(levels)
    assert_allclose(np.diff(by_level.lines[""]), [-30, 28], atol=0.5)
    assert selector.pairs_ == {}
    assert sl.EffectDisplay.from_estimator(selector, "x0").ax_.get_xlabel() == "x0"
    plt.close("all")
