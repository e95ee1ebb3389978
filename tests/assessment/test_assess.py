import json
import re
from html import unescape

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import shortlist as sl
from shortlist import ShortlistWarning, StepwiseSelector, assess, compare
from shortlist.data.survey import Survey
from shortlist.measures.stability import multi_split_p_values
from tests.oracles import jackknife_p_value, random_table, sandwich_p_value

plt.switch_backend("agg")
AWKWARD = {"weight": "<script>", "model year": "$x_1$", "origin": "[red]"}


class Recorder(SelectKBest):
    """Keeps the first two columns. Column 0 holds row numbers, which it notes."""

    seen = []  # noqa: RUF012 - shared by the clones on purpose

    def fit(self, X, y):
        self.seen.append(np.asarray(X)[:, 0].astype(int))
        self.n_features_in_, self.scores_ = X.shape[1], -np.arange(X.shape[1], dtype=float)
        return self


@pytest.fixture
def recorder():
    Recorder.seen.clear()
    return Recorder(k=2)


def test_scores_equal_cross_validating_the_pipeline(rng):
    X, y = rng.normal(size=(80, 10)), rng.normal(size=80)
    X[::7, 2] = np.nan
    selector = make_pipeline(SimpleImputer(), SelectKBest(f_regression, k=3))
    result = assess(selector, X, y, Ridge(), KFold(4), n_resamples=2)
    assert_allclose(
        result.fold_scores["selected"],
        cross_val_score(make_pipeline(selector, Ridge()), X, y, cv=4),
    )
    everything = cross_val_score(make_pipeline(SimpleImputer(), Ridge()), X, y, cv=4)
    assert_allclose(
        [result.score_all_features, result.score_all_features_std],
        [everything.mean(), everything.std()],
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_whole_pipeline_with_a_cross_fitted_encoder(rng):
    X = pd.DataFrame({"town": rng.integers(0, 100, 300).astype(str), "x": rng.normal(size=300)})
    y = X["x"] + rng.normal(size=300)
    encoder = make_column_transformer(
        (TargetEncoder(cv=KFold(3)), ["town"]), remainder="passthrough"
    )
    chain = make_pipeline(encoder, SelectKBest(f_regression, k=2), Ridge())
    result = assess(chain, X, y, cv=KFold(3), n_resamples=2)
    assert_allclose(result.fold_scores["selected"], cross_val_score(chain, X, y, cv=3))


def test_our_options_hold_inside_a_pipeline(cars):
    selector = StepwiseSelector(categorical="origin", exclude="weight")
    bare, wrapped = (
        assess(s, cars, "mpg", n_resamples=3) for s in (selector, make_pipeline(selector))
    )
    assert (wrapped.fold_scores, wrapped.p_values) == (bare.fold_scores, bare.p_values)


def test_event_and_fractional_classes():
    X, y = random_table(0, family="binomial")

    def recall(y, **options):
        return assess(
            StepwiseSelector(**options), X, y, cv=KFold(3), scoring="recall", n_resamples=2
        ).score

    assert recall(y, positive_class=0) == recall(1 - y) != recall(y) == recall(y + 0.5)


@pytest.mark.parametrize(
    "estimator",
    [
        RidgeCV(),
        TransformedTargetRegressor(Ridge()),
        GridSearchCV(make_pipeline(Ridge()), {}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_meta_estimators_take_weights_and_tolerate_groups(estimator, cars, rng):
    options = {
        "groups": np.arange(392) // 4,
        "sample_weight": rng.uniform(1, 2, 392),
        "n_resamples": 2,
    }
    selector = make_pipeline(SimpleImputer(), sl.mRMR(k=3))
    assert assess(selector, cars, "mpg", estimator, **options).score > 0.7


def test_compare_scores_all_methods_on_the_same_rows(cars):
    cars.loc[cars["mpg"] > 35, "acceleration"] = np.nan
    methods = {rule: StepwiseSelector(missing=rule) for rule in ("drop", "indicator")}
    sizes = compare(methods, cars, "mpg", scoring=lambda _, X, y: len(y), n_resamples=2).rows
    assert sizes[0].score == sizes[1].score == cars["acceleration"].count() / 5


def test_no_held_out_row_reaches_selection_encoding_or_imputing(monkeypatch):
    X, y = random_table(0, n=60)
    X.loc[::5, "v0"] = np.nan
    X["v1"], surveyed, original = np.arange(60.0), [], Survey.of

    def spy(sample, *arguments, **options):
        if "v1" in sample.table.names:
            surveyed.append(set(sample.table.series(sample.table.names.index("v1")).astype(int)))
        return original(sample, *arguments, **options)

    monkeypatch.setattr(Survey, "of", spy)
    selector = StepwiseSelector(missing="indicator", include=["v0", "v1", "shade"])
    assess(selector, X, y, cv=[(np.arange(40), np.arange(40, 60))], n_resamples=2)
    # Settling, the tests' design and the answer see all rows. Then come the fold's selection
    # with its model, two half-samples, and the fold's model of all features.
    assert [len(rows) for rows in surveyed] == [60, 60, 60, 40, 30, 30, 40]
    assert surveyed[3] == surveyed[6] == set(range(40))


def test_p_values_are_tests_on_the_other_half_and_groups_hold(recorder, rng):
    X, groups = np.column_stack([np.arange(90), rng.normal(size=(90, 3))]), np.arange(90) // 3
    y = X[:, 1] + rng.normal(size=90)
    result = assess(recorder, X, y, cv=3, n_resamples=20, groups=groups)
    by_split = []
    for rows in recorder.seen[1:]:
        rest = np.setdiff1d(np.arange(90), rows)
        assert not set(groups[rows]) & set(groups[rest])
        classical = sm.OLS(y[rest], sm.add_constant(X[rest, :2])).fit().pvalues[2]
        clustered = min(
            sandwich_p_value(y[rest], X[rest, :1], X[rest, 1:2], groups[rest]),
            4 * jackknife_p_value(y[rest], X[rest, :1], X[rest, 1], groups[rest]),
        )
        by_split.append(min(1, 2 * max(classical, clustered)))
    shares = np.arange(1, 20) / 20
    want = (1 - np.log(0.05)) * (np.quantile(by_split[3:], shares) / shares).min()
    # The rest of the level is kept for curves, which a selector of unknown kind may pick.
    assert result.p_values["x1"] == pytest.approx(want / 0.8)
    assert result.frequencies == {"x0": 1, "x1": 1, "x2": 0, "x3": 0}
    assert (result.p_values["x3"], result.stability) == (1, 1)


def test_combined_p_value_is_hdis():
    # In R, with g <- (3:49) / 50: min(quantile(p, g) / g) * (1 - log(min(g)))
    by_split = np.column_stack([np.arange(1, 51) ** 2 / 1e5, np.r_[1e-6, 1e-6, np.ones(48)]])
    assert_allclose(multi_split_p_values(by_split), [0.00990215649452, 1], rtol=1e-9)


def test_noise_is_exposed_and_signal_is_found(rng):
    results = [
        assess(
            StepwiseSelector(), rng.normal(size=(200, 100)), rng.normal(size=200), n_resamples=20
        )
        for _ in range(10)
    ]
    assert sum(bool(result.selected) for result in results) > 3
    assert all(min(result.p_values.values()) > 0.05 for result in results)
    assert np.mean([result.score - result.score_baseline for result in results]) <= 0
    assert all("no clear gain" in str(result).replace("\n", " ") for result in results)
    X = rng.normal(size=(200, 100))
    planted = assess(StepwiseSelector(), X, X[:, :3].sum(axis=1) + rng.normal(size=200))
    assert [name for name, p in planted.p_values.items() if p < 0.05] == ["x0", "x1", "x2"]


def test_a_twin_is_named_as_the_stand_in(rng):
    X = rng.normal(size=(300, 5))
    y = X[:, 0] + rng.normal(size=300)
    X[:, 3] = X[:, 0] + 0.02 * rng.normal(size=300)
    result = assess(StepwiseSelector(), X, y)
    (chosen,) = result.selected
    assert result.substitutes[chosen] == {({"x0", "x3"} - {chosen}).pop(): 1.0}


def test_time_limit_is_shared_and_unproven_refits_are_counted():
    X, y = random_table(0, n=400, p=90, categories=False)
    with pytest.warns(ShortlistWarning) as caught:
        result = assess(sl.BestSubsetSelector("aic", time_limit=0.001), X, y, cv=2, n_resamples=3)
    assert (result.n_unproven, result.selector.time_limit) == (5, 0.0005)
    assert "5 refits" in str(caught[-1].message)


SELECTORS = [
    StepwiseSelector(missing="drop"),
    sl.BestSubsetSelector(n_best=4, missing="indicator"),
    sl.mRMR(k=3, missing="indicator"),
    sl.RFECV(missing="indicator"),
    sl.SequentialSelector(missing="drop"),
    sl.AGA(m=6, max_generations=2, missing="indicator"),
    sl.EnsembleFS(StepwiseSelector(missing="indicator"), 3),
    StepwiseSelector(formula="~ v0 * shade + scale(v1) + v2", missing="drop"),
]


@pytest.mark.parametrize("family", ["gaussian", "multinomial"])
@pytest.mark.parametrize("selector", SELECTORS, ids=lambda selector: type(selector).__name__)
def test_every_selector_is_assessed_and_rendered(selector, family, rng):
    X, y = random_table(0, n=240, family=family)
    X.loc[::9, "v0"] = np.nan
    result = assess(selector, X, y, cv=2, n_resamples=3, sample_weight=rng.integers(0, 6, 240) / 3)
    assert result.scoring == ("r2" if family == "gaussian" else "balanced_accuracy")
    assert min(result.score, result.score_all_features) > result.score_baseline
    assert (
        json.loads(json.dumps(result.to_dict()))["selected"] == result.selector.selected_features_
    )
    assert "<svg" in result.to_html()


def test_sparse_input_and_n_jobs():
    X, y = random_table(0, categories=False, family="binomial")
    X = sparse.csr_array(X)
    one, two = (assess(sl.mRMR("FCQ", 2), X, y, n_resamples=4, n_jobs=n) for n in (1, 2))
    assert one.to_dict() == two.to_dict()
    assert one.scoring == "roc_auc"


def test_compare_agrees_with_assess(cars):
    selectors = {"stepwise": StepwiseSelector(), "top": SelectKBest(f_regression, k=2)}
    table = compare(selectors, cars, "mpg", n_resamples=5)
    for row, selector in zip(table.rows, selectors.values(), strict=True):
        alone = assess(selector, cars, "mpg", n_resamples=5)
        assert (row.score, row.stability, row.features) == (
            alone.score,
            alone.stability,
            alone.selected,
        )
    assert table.agreed == ["weight"]
    assert table.to_frame()["size"].tolist() == [3, 2]


def test_names_appear_as_typed_and_the_page_is_offline(cars, tmp_path):
    result = assess(StepwiseSelector(), cars.rename(columns=AWKWARD), "mpg", n_resamples=5)
    result.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    labels = [unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)</text>", page)]
    for name in AWKWARD.values():
        assert name in labels
        assert name in str(result)
        assert name in unescape(result._repr_html_())
    assert not re.search("<script|https?:|<link|src=", page + result._repr_html_())


def test_page_stays_small_with_5000_candidates(rng):
    X = rng.normal(size=(100, 5000))
    assert len(assess(sl.mRMR("FCQ", 50), X, X[:, 0], cv=2, n_resamples=4).to_html()) < 150_000


def test_plots_draw_the_fitted_values_on_the_given_axes(cars, cancer):
    X, y = cars.drop(columns="mpg"), cars["mpg"]
    stepwise, ax = StepwiseSelector().fit(X, y), plt.subplots()[1]
    path = sl.SearchPathDisplay.from_estimator(stepwise, ax=ax)
    assert (path.ax_, path.figure_) == (ax, ax.figure)
    assert_allclose(ax.lines[0].get_xdata(), [step.score for step in stepwise.steps_])
    effects = sl.CoefficientDisplay.from_estimator(stepwise)
    assert_allclose(
        effects.coefficients[0], stepwise.model_.params["weight"] * X["weight"].std(ddof=0)
    )
    residuals = sl.ResidualDisplay.from_estimator(stepwise, X, y, kind="qq").residuals
    assert_allclose(residuals, stepwise.to_statsmodels(X, y).resid)
    assert sl.ScoreBySizeDisplay.from_estimator(stepwise).sizes.tolist() == [1, 2, 3]
    subsets = sl.BestSubsetSelector(all_sizes=True).fit(X, y)
    assert sl.SubsetMapDisplay.from_estimator(subsets).subsets[0] == subsets.selected_features_
    assert sl.ScoreBySizeDisplay.from_estimator(subsets).scores.argmin() == 3
    assert (
        sl.FrequencyDisplay.from_estimator(sl.EnsembleFS().fit(X, y)).ax_.patches[0].get_width()
        == 1
    )
    tuned = sl.ThresholdClassifier(LogisticRegression(), cv=3).fit(*cancer)
    marks = sl.ThresholdDisplay.from_estimator(tuned).ax_.collections
    assert_allclose([mark.get_offsets()[0, 0] for mark in marks], tuned.thresholds_)
    with pytest.raises(TypeError, match="needs history_"):
        sl.GeneticDisplay.from_estimator(stepwise)
    plt.close("all")


def test_empty_selection_is_plotted_and_reported(rng):
    X, y = pd.DataFrame(rng.normal(size=(50, 3))), rng.normal(size=50)
    result = assess(StepwiseSelector(threshold_in=1e-9), X, y, n_resamples=3)
    assert "None of the 3 candidates" in result.to_html()
    assert result.score == result.score_baseline
    for display in (sl.SearchPathDisplay, sl.CoefficientDisplay, sl.ScoreBySizeDisplay):
        assert display.from_estimator(result.selector).ax_.get_xlabel()
    plt.close("all")
