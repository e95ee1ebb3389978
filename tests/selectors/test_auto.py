"""AutoSelector on planted effects, and its scores against scikit-learn's."""

import json
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shortlist as sl
from shortlist import AutoSelector, StepwiseSelector
from shortlist.data.lazy import LazyRows
from shortlist.data.sampling import drawn as drawn_rows
from shortlist.learners import judges
from shortlist.selectors.auto import course
from tests.conftest import SHARED, needs_shared
from tests.trees.test_selectors import FAMILIES, drawn, noise, picks

EVERY = [*FAMILIES, "negative_binomial", "gamma", "tweedie"]


def of_family(family, **options):
    return AutoSelector(family="binomial" if family == "trials" else family, **options)


@pytest.fixture
def straight(rng):
    X = noise(rng, 300, 12)
    return X, 2 * X["x0"] - X["x1"] + X["x2"] / 2 + rng.normal(size=300)


@pytest.fixture
def bent(rng):
    X = noise(rng, 1200, 12)
    return X, X["x0"] + 2 * np.sign(X["x1"] * X["x2"]) + rng.normal(size=1200)


@pytest.mark.parametrize("family", EVERY)
def test_trees_win_on_a_curve_and_a_pair_in_every_family(family, rng):
    X = noise(rng, p=10)
    y, parts = drawn(family, (np.cos(2 * X["x0"]) + np.sign(X["x3"] * X["x7"])).to_numpy(), rng)
    auto = of_family(family).fit(X, y, **parts)
    chosen = auto.selected_features_
    assert (auto.judge_, set(chosen[:3]), len(chosen) <= 4) == ("trees", {"x0", "x3", "x7"}, True)
    assert auto.frontier_[0].score == 0 < auto.frontier_[-1].score < 1


@pytest.mark.parametrize("family", EVERY)
def test_a_straight_table_gets_stepwises_own_answer_in_every_family(family, rng):
    X = noise(rng, 500, 6)
    y, parts = drawn(family, (X["x0"] - 0.7 * X["x1"]).to_numpy(), rng)
    auto = of_family(family).fit(X, y, **parts)
    stepwise = StepwiseSelector(family=auto.family_).fit(X, y, **parts)
    assert (auto.method_, auto.selected_features_) == ("stepwise", stepwise.selected_features_)
    assert auto.stepwise_.steps_ == stepwise.steps_
    assert_allclose(auto.model_.params, stepwise.model_.params)


@needs_shared
def test_prostate_reads_as_stepwise_does():
    table = pd.read_csv(SHARED / "prostate.csv").drop(columns="train")
    own = str(AutoSelector().fit(table, "lpsa").summary())
    assert str(StepwiseSelector().fit(table, "lpsa").summary()).partition("\n")[2] in own


@pytest.mark.parametrize(("n", "p", "n_classes"), [(60, 300, 2), (200, 15, 0), (300, 10, 3)])
def test_pure_noise_mostly_gives_nothing(n, p, n_classes):
    kept = 0
    for rng in map(np.random.default_rng, range(20)):
        y = rng.integers(n_classes, size=n) if n_classes else rng.normal(size=n)
        auto = AutoSelector().fit(rng.normal(size=(n, p)), y)
        kept += auto.support_.any()
        assert auto.support_.any() == (auto.method_ != "nothing")
    assert kept <= 3


def test_a_wide_table_finds_its_few_columns(rng):
    X = noise(rng, 120, 1500)
    y = X[["x0", "x1", "x2"]].sum(axis=1) * 3 + rng.logistic(size=120) > 0
    chosen = picks(AutoSelector(), X, y)
    assert {"x0", "x1", "x2"} <= chosen
    assert len(chosen) <= 5


def test_many_faint_columns_of_a_wide_table_are_kept_together():
    for rng in map(np.random.default_rng, range(3)):
        X, y = noise(rng, 60, 1000), np.arange(60) % 2
        X.iloc[:, :200] += 0.55 * y[:, None]
        chosen = picks(AutoSelector(), X, y)
        assert len(chosen) >= 10
        assert len(chosen & set(X.columns[:200])) >= 0.7 * len(chosen)


def test_the_frontier_is_scikit_learns_cross_validation(straight):
    (X, y), cv = straight, KFold(5)
    auto = AutoSelector("linear", scoring="r2", cv=cv).fit(X, y)
    for point in auto.frontier_[1:4]:
        want = cross_val_score(LinearRegression(), X[point.features], y, cv=cv).mean()
        assert point.score == pytest.approx(want, abs=1e-5)


def test_its_own_score_is_the_share_of_held_out_squares_saved(straight):
    (X, y), errors, null = straight, 0.0, 0.0
    for train, test in KFold(5).split(X):
        own = X[["x0", "x1", "x2"]].to_numpy()
        within = np.clip(own[test], own[train].min(axis=0), own[train].max(axis=0))
        errors += (
            (LinearRegression().fit(own[train], y[train]).predict(within) - y[test]) ** 2
        ).sum()
        null += ((y[train].mean() - y[test]) ** 2).sum()
    scores = {p.size: p.score for p in AutoSelector("linear", cv=KFold(5)).fit(X, y).frontier_}
    assert scores[3] == pytest.approx(1 - errors / null, abs=1e-5)


def test_rankings_never_see_the_held_out_rows(rng):
    X = noise(rng, 80, 2000)
    auto = AutoSelector("linear").fit(X, X["x0"] + rng.normal(size=80))
    # Chosen on all rows, a few more columns of noise would explain most of the rest.
    assert max(point.score for point in auto.frontier_) < 0.62


def test_model_names_the_judge(bent):
    linear, trees = (AutoSelector(model).fit(*bent) for model in ("linear", "trees"))
    assert (linear.judge_, linear.selected_features_) == ("linear", ["x0"])
    assert (trees.judge_, set(trees.selected_features_)) == ("trees", {"x0", "x1", "x2"})
    own = AutoSelector(make_pipeline(StandardScaler(), KNeighborsRegressor(15))).fit(*bent)
    assert (own.judge_, set(own.selected_features_)) == ("estimator", {"x0", "x1", "x2"})
    assert picks(AutoSelector(scoring="neg_mean_absolute_error"), *bent) == {"x0", "x1", "x2"}


def test_a_linear_judge_that_is_alone_tries_dear_fits_too(rng, monkeypatch):
    monkeypatch.setattr(judges, "MOST_WORK_OF_SEVERAL", 1)
    X = noise(rng, 600, 8)
    y = (2 * X.iloc[:, :3].to_numpy() + rng.gumbel(size=(600, 3))).argmax(axis=1)
    assert picks(AutoSelector("linear"), X, y) == picks(AutoSelector(), X, y) == {"x0", "x1", "x2"}


def test_tolerance_and_max_features_trade_columns_for_accuracy(rng):
    X = noise(rng, 2000, 12)
    y = np.abs(X.iloc[:, :8]) @ (0.6 ** np.arange(8)) + rng.normal(size=2000) / 10
    sizes = [len(picks(AutoSelector(tolerance=t), X, y)) for t in (0, 10, 100)]
    assert sizes[0] > sizes[1] > sizes[2]
    assert picks(AutoSelector(max_features=2), X, y) == {"x0", "x1"}
    assert picks(AutoSelector(max_features=0), X, y) == set()
    assert picks(AutoSelector(max_features=2, include="x9"), X, y) == {"x0", "x9"}


def test_the_reason_quotes_the_frontier(rng):
    X = noise(rng, 1000, 20)
    auto = AutoSelector().fit(X, X.iloc[:, :8].sum(axis=1) + rng.normal(size=1000))
    scores, size = {p.size: p.score for p in auto.frontier_}, len(auto.selected_features_)
    assert f"R² of {scores[size]:.3f} from {size} columns" in auto.reason_
    assert auto.reason_.endswith(f"With 5 fewer it would be {scores[size - 5]:.3f}.")
    assert "look better than they should" in " ".join(str(auto.summary()).split())
    by_rank = X.columns[auto.ranking_.argsort(kind="stable")]
    assert all(set(p.features) == set(by_rank[: p.size]) for p in auto.frontier_ if p.size <= size)
    assert auto.frontier_[-1].size > size


def test_noise_that_describes_groups_or_drifts_is_left_out(rng):
    groups = np.arange(1500) // 25
    X = noise(rng, 60).iloc[groups].assign(real=rng.normal(size=1500))
    y = X["real"] + rng.normal(size=60)[groups] + rng.normal(size=1500)
    assert picks(AutoSelector(), X, y, groups=groups) == {"real"} != picks(AutoSelector(), X, y)
    slow = lfilter([0.4], [1, -0.9], rng.normal(size=(1500, 20)), axis=0)
    X = pd.DataFrame(slow[:, 1:]).add_prefix("x").assign(real=rng.normal(size=1500))
    assert picks(AutoSelector(), X, X["real"] + slow[:, 0], time=np.arange(1500)) == {"real"}


def test_weights_decide_and_their_scale_does_not(rng):
    X, is_heavy = noise(rng), np.arange(1500) % 2 == 0
    y = np.where(is_heavy, X["x0"], X["x1"]) + rng.normal(size=1500)
    for scale in (1e-6, 1e6):
        assert picks(AutoSelector(), X, y, np.where(is_heavy, 1, 1e-3) * scale) == {"x0"}


def test_an_offset_takes_the_place_of_its_column(rng):
    X = noise(rng, p=6)
    y = rng.poisson(np.exp(X["x0"] + X["x1"] / 2))
    auto = AutoSelector(family="poisson").fit(X, y, offset=X["x0"])
    want = sm.GLM(y, sm.add_constant(X[["x1"]]), sm.families.Poisson(), offset=X["x0"]).fit()
    assert_allclose(auto.model_.params, want.params, rtol=1e-6)
    with pytest.raises(ValueError, match="offset= cannot reach a scorer"):
        auto.set_params(scoring="r2").fit(X, y, offset=X["x0"])


def test_gaps_text_and_many_levels_need_no_option(rng):
    X, towns = noise(rng, 4000, 4), rng.integers(300, size=4000)
    X = X.assign(town=towns.astype(str), street=rng.integers(1000, size=4000).astype(str))
    X[["town", "street"]] = "no. " + X[["town", "street"]]
    X.loc[::4, "x1"] = np.nan
    y = X["x0"] + X["x1"].isna() + rng.normal(size=300)[towns] + rng.normal(size=4000)
    assert picks(AutoSelector(), X, y) == {"x0", "x1", "town"}


def test_one_mistyped_target_does_not_hide_the_effects(straight):
    X, y = straight[0], straight[1].copy()
    y[7] = 5000
    auto = AutoSelector().fit(X, y)
    assert {"x0", "x1", "x2"} <= set(auto.selected_features_)
    assert "held in 1 far-out value of the target" in " ".join(str(auto.summary()).split())


def test_a_rare_flag_with_a_huge_effect_is_no_mistake(rng):
    X = noise(rng, 2000, 5).assign(flag=np.arange(2000) < 15)
    assert picks(AutoSelector(), X, X["x0"] + 500 * X["flag"] + rng.normal(size=2000)) == {
        "x0",
        "flag",
    }


def test_both_sides_of_a_small_difference_are_found(rng):
    X = noise(rng, 1000)
    X["x1"] = X["x0"] + X["x1"] / 20
    assert picks(AutoSelector(), X, 20 * (X["x1"] - X["x0"]) + rng.normal(size=1000)) == {
        "x0",
        "x1",
    }


@pytest.mark.filterwarnings("ignore:Separation")
def test_a_class_of_one_row_does_not_decide():
    for rng in map(np.random.default_rng, range(6)):
        X = noise(rng, 200, 10)
        y = np.where(X["x0"] + rng.logistic(size=200) > 0, "yes", "no ")
        y[0] = "odd"
        assert "x0" in picks(AutoSelector(), X, y)


@pytest.mark.parametrize(("seed", "model"), [(39, "auto"), (17, Ridge()), (32, Ridge())])
def test_a_ranking_that_is_close_only_past_its_end_reaches_the_final(seed, model):
    X = noise(rng := np.random.default_rng(seed), 300, 6)
    y = X["x0"] + 0.15 * (X["x1"] + X["x2"] + X["x3"]) + rng.normal(size=300)
    assert "x0" in picks(AutoSelector(model), X, y)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_strong_column_is_never_lost(n_classes):
    for rng in map(np.random.default_rng, range(20)):
        X = noise(rng, 400, 4)
        y = 1.5 * X["x0"] + X["x1"] * X["x2"] * X["x3"] + rng.normal(size=400) / 3
        assert "x0" in picks(AutoSelector(), X, y > 0 if n_classes else y)


def test_copies_of_a_row_stay_in_one_fold(rng):
    X, counts = noise(rng, 240, 6), rng.integers(1, 5, 240)
    y, rows = rng.normal(size=240), rng.permutation(np.repeat(np.arange(240), counts))
    assert not picks(AutoSelector(), X.iloc[rows], y[rows])
    assert not picks(counted := AutoSelector(weight_kind="counts"), X, y, counts)
    assert picks(counted, X, X["x0"] + X["x1"] + y, counts) == {"x0", "x1"}


def test_a_scorer_gets_the_positive_class_and_folds_that_it_can_score(rng):
    X = noise(rng, 400, 4)
    y = np.where(X["x0"] * 2 + rng.logistic(size=400) > 3, "fraud", "ok")
    auto = AutoSelector("linear", scoring="average_precision", positive_class="fraud").fit(X, y)
    assert auto.frontier_[0].score == pytest.approx(np.mean(y == "fraud"), abs=0.005)
    by_area = AutoSelector("linear", scoring="roc_auc")
    with warnings.catch_warnings(action="ignore"):
        assert "x0" in picks(by_area, X, y, groups=np.arange(400) % 3)
        assert "x0" in picks(by_area, X, X["x0"] >= X["x0"].nlargest(4).min())


def test_a_large_table_is_raced_on_a_sample_and_fitted_whole(rng, monkeypatch):
    monkeypatch.setattr(course, "MOST_ROWS", 1000)
    X = noise(rng, 6000, 5)
    y = X["x0"] - X["x1"] + rng.normal(size=6000)
    auto = AutoSelector().fit(X, y)
    assert f"a random {auto.n_rows_raced_:,} of the 6,000 rows" in str(auto.summary())
    want = sm.OLS(y, sm.add_constant(X[auto.selected_features_])).fit().params
    assert_allclose(pd.Series(auto.model_.params)[1:].sort_index(), want[1:].sort_index())


def test_a_lazy_tables_sample_is_bounded_and_even():
    rows = np.arange(20_000)
    table = pa.table({"row": rows, "y": rows // 10_000, "w": rows + 1.0})
    data = ds.dataset(table.to_batches(1500))
    source = LazyRows.of(data, {"y": "y", "sample_weight": "w"}, lambda _: None)
    sample, n_rows = drawn_rows(source, 2000, 0)
    own = sample.table.series(0).to_numpy()
    assert (n_rows, len(set(own))) == (20_000, 2000)
    assert_allclose(sample.weights, own + 1)
    assert_allclose(sample.labels, own // 10_000)
    assert_allclose(np.bincount(own // 4000), 400, atol=60)


def test_an_assessment_repeats_the_race_and_scores_by_its_winner(bent, straight):
    by_trees = sl.assess(AutoSelector(), *bent, cv=2, n_resamples=4)
    assert by_trees.score > 0.7
    assert by_trees.all_features_scored_by == "boosted trees"
    page = by_trees.to_html()
    assert 0 < page.index("Score by size") < page.index("How often each was chosen")
    own, plain = (
        sl.assess(s, *straight, cv=2, n_resamples=2)
        for s in (AutoSelector(max_features=2), StepwiseSelector(max_features=2))
    )
    assert own.score == pytest.approx(plain.score)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ([], "auto"),
        (["--max-features", 3, "--model", "linear"], "auto"),
        (["--threshold-in", 0.001], "stepwise"),
        (["--formula", "y ~ ."], "stepwise"),
    ],
)
def test_the_command_races_unless_an_option_names_a_method(
    options, method, straight, run, tmp_path
):
    straight[0].assign(y=straight[1]).to_csv(path := tmp_path / "rows.csv", index=False)
    result = json.loads(run("select", path, "--target", "y", "--json", *options)[1])
    assert (result["method"], result["selected"]) == (method, ["x0", "x1", "x2"])
    assert [step["feature"] for step in result["steps"]] == result["selected"]
    assert len(result["model"]["coefficients"]) == 4
    assert result.get("winner", "stepwise") == "stepwise"


def test_the_default_ensemble_keeps_look_alikes_that_take_turns(rng, select, tmp_path):
    hidden = rng.normal(size=100)
    X = noise(rng, 100, 12)
    X.iloc[:, :6] = hidden[:, None] + X.iloc[:, :6] / 20
    y, member = hidden + rng.normal(size=100), StepwiseSelector()
    assert not picks(sl.EnsembleFS(member, threshold=0.8), X, y)
    assert set() < picks(sl.EnsembleFS(member), X, y) <= set(X.columns[:6])
    X.assign(y=y).to_csv(path := tmp_path / "rows.csv", index=False)
    own = sl.EnsembleFS().fit(X, y).selected_features_
    assert set() < set(own) <= set(X.columns[:6])
    assert select(path, "--method", "ensemble")["selected"] == own


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "forest"}, "model='forest'"),
        ({"tolerance": -1}, "tolerance=-1"),
        ({"model": Ridge(), "missing": "indicator"}, "pipeline that imputes"),
    ],
)
def test_bad_options_are_named(options, message, straight):
    with pytest.raises(ValueError, match=message):
        AutoSelector(**options).fit(*straight)
