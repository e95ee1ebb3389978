"""How survival times, trials, ordered classes and counts are told apart, and refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.discrete.conditional_models import ConditionalLogit

import shortlist as sl
from shortlist.data.outcomes import from_records
from shortlist.data.rows import as_sample
from shortlist.data.table import as_column
from shortlist.data.target import target_task
from shortlist.measures.risk_sets import RiskSets
from tests.families.tables import follow_up, table

TERMS = ["v0", "v1", "kind"]


def records(**fields):
    return np.rec.fromarrays(list(fields.values()), names=list(fields)).view(np.ndarray)


def test_every_way_to_give_survival_times_agrees(as_frame):
    data, selector = follow_up(), sl.StepwiseSelector(include=TERMS)
    roles = {"event": "died", "entry": "start", "strata": "site"}
    want = selector.fit(as_frame(data.drop(columns=["w", "g"])), "stop", **roles).model_
    chances = want.predict_survival(data, [3, 9], strata="site")
    y = records(dead=data["died"] == 1, start=data["start"], stop=data["stop"])
    assert_allclose(selector.fit(data[TERMS], y, strata=data["site"]).model_.params, want.params)
    for formula in (
        "Surv(start, stop, died) ~ . - w - g",
        "Surv(start, stop, died + 1) ~ v0 + v1 + kind",
    ):
        model = selector.set_params(formula=f"{formula} + strata(site)").fit(as_frame(data)).model_
        assert_allclose(model.predict_survival(data, [3, 9]), chances)


def test_a_structured_target_goes_through_a_pipeline_and_an_assessment():
    X, time, parts = table("cox")
    X, y = X.drop(columns="kind"), records(event=parts["event"], time=time)
    for selector in (
        make_pipeline(StandardScaler(), sl.StepwiseSelector()),
        sl.RFE(),
        sl.EnsembleFS(splitter=2),
    ):
        result = sl.assess(selector, X, y, n_resamples=4)
        assert (result.task, result.scoring, result.score_baseline) == (
            "survival",
            "concordance",
            0.5,
        )
        assert result.score > 0.55
    with pytest.raises(ValueError, match="mRMR would ignore 'event'"):
        sl.mRMR(k=2).fit(X, y)


def test_a_column_that_is_constant_in_each_stratum_never_enters():
    data = follow_up().assign(size=lambda d: 0.1 + 0.7 * (d["site"] == "x"))
    formula = "Surv(stop, died) ~ size + v0 + strata(site)"
    assert sl.StepwiseSelector(formula=formula, threshold_in=1).fit(data).selected_features_ == [
        "v0"
    ]


@pytest.mark.parametrize("seed", range(5))
def test_concordance_equals_comparing_every_pair(seed):
    data = follow_up(seed, 60)
    y = records(
        died=data["died"] == 1,
        start=data["start"],
        stop=data["stop"],
        strata=data["site"].to_numpy(),
    )
    (time, event, entry, site), risk, w = (
        from_records(y).parts.T,
        data["v0"].round().to_numpy(),
        data["w"].to_numpy(),
    )
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = outlasts * (entry < time[:, None]) * (site == site[:, None]) * np.outer(w * event, w)
    want = (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / pairs.sum()
    assert RiskSets.of(from_records(y).parts).concordance(risk, w) == pytest.approx(want)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"died": 0}, {}, "no events: 'died' is 0.*check its coding"),
        ({"stop": -1.0}, {}, "'stop' has negative times.*Measure each"),
        ({"start": 1e3}, {}, "'stop' has times that are not after 'start'.*Swap"),
        ({"died": np.arange(120) % 3}, {}, "'died' has the values 0, 1, 2.*compare"),
        ({"died": [np.nan, *[1] * 119]}, {}, "missing values.*'died'.*missing='drop'"),
        ({}, {"family": "gamma"}, "would ignore 'died'"),
    ],
)
def test_bad_survival_input_names_the_column_and_the_cure(changes, options, message):
    data = follow_up().assign(**changes)
    with pytest.raises(ValueError, match=message):
        sl.StepwiseSelector(**options).fit(data, "stop", event="died", entry="start")
    with pytest.raises(ValueError, match=message):
        sl.StepwiseSelector(formula="Surv(start, stop, died) ~ v0", **options).fit(data)


@pytest.mark.parametrize(
    ("options", "roles", "message"),
    [
        ({"family": "cox"}, {}, "Give event="),
        ({"family": "gamma"}, {}, "'died' has zeros. Use family='tweedie'"),
        ({"family": "tweedie", "power": 2}, {}, "between 1 and 2"),
        ({"power": 1.5}, {}, "power= is for family='tweedie'"),
        ({}, {"strata": "site"}, "need event="),
        ({}, {"trials": np.full(120, -1)}, "'trials' has values below 0"),
    ],
)
def test_mistaken_options(options, roles, message):
    with pytest.raises(ValueError, match=message):
        sl.StepwiseSelector(**options).fit(follow_up(), "died", **roles)


def test_trials_equal_one_row_a_trial_and_are_never_rescaled():
    X, share, parts = table("trials")
    trials, selector = parts["trials"], sl.StepwiseSelector(include=TERMS, max_features=3)
    wins = (share * trials).round().astype(int)
    outcomes = np.concatenate([np.arange(n) < k for k, n in zip(wins, trials, strict=True)])
    want = selector.fit(X.loc[X.index.repeat(trials)], outcomes).model_
    by_share = selector.fit(X, share, trials=trials).model_
    data = X.assign(wins=wins, losses=trials - wins)
    data = pd.concat([data, data.head(3).assign(wins=0, losses=0)])
    by_counts = selector.set_params(formula="cbind(wins, losses) ~ .").fit(data).model_
    for model in (by_share, by_counts):
        assert_allclose([model.params, model.bse], [want.params, want.bse], rtol=1e-6)
        assert model.nobs == 200
    with pytest.raises(ValueError, match="'y' must be a proportion"):
        sl.StepwiseSelector().fit(X, wins.rename("y"), trials=trials)


def test_only_a_declared_order_makes_a_target_ordinal(run, tmp_path, select):
    X, y, _ = table("ordinal")
    levels, selector = ["poor", "fair", "good", "best"], sl.StepwiseSelector()
    ordered = pd.Series(pd.Categorical.from_codes(y, levels, ordered=True))
    want = selector.set_params(family="ordinal").fit(X, y).model_
    enum = pl.Series("y", ordered.tolist(), pl.Enum(levels))
    polars = pl.from_pandas(X).with_columns(enum)
    assert_allclose(selector.fit(X, enum).model_.predict(X), want.predict(X))
    with pytest.raises(ValueError, match="needs the order"):
        selector.fit(X, ordered.astype(str))
    for data, target, family in [
        (X, ordered, "ordinal"),
        (X, pa.array(ordered), "ordinal"),
        (X, ordered.cat.as_unordered(), "multinomial"),
        (X, enum, "multinomial"),
        (polars, "y", "multinomial"),
        (polars.to_arrow(), "y", "multinomial"),
    ]:
        assert sl.StepwiseSelector().fit(data, target).family_ == family
    assert (
        sl.assess(sl.StepwiseSelector(), polars, "y", n_resamples=2).scoring == "balanced_accuracy"
    )
    polars.write_parquet(tmp_path / "t.parquet")
    assert select(tmp_path / "t.parquet")["model"]["family"] == "multinomial"
    polars.write_csv(tmp_path / "t.csv")
    model = select(tmp_path / "t.csv", "--order", ",".join(levels))["model"]
    assert_allclose([row["estimate"] for row in model["coefficients"]], want.params)


@pytest.mark.parametrize(
    ("tally", "task"),
    [
        ([3541, 599, 176, 48, 20, 12, 5, 1, 4], "regression"),
        ([50, 149, 224, 224, 168, 101, 50, 22, 8, 3], "regression"),
        ([900, 20, 40, 30, 15, 6, 2], "regression"),
        ([200, 200, 200, 200, 5], "classification"),
        ([500, 30, 400, 10, 300, 20, 5], "classification"),
        ([500, 200, 80, 3], "classification"),
        ([160, 54, 35, 35, 13], "classification"),
        (np.bincount(load_iris().target), "classification"),
        (np.bincount(load_digits().target), "classification"),
    ],
)
def test_counts_are_not_classes(tally, task):
    assert target_task(as_column(np.repeat(np.arange(len(tally)), tally), "y")) == task


def test_counts_get_a_note_and_no_leak_warning(rng, select, tmp_path):
    X = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    data = X.assign(y=rng.negative_binomial(1, 1 / (1 + 0.3 * np.exp(X["a"] / 2))))
    assert "'negative_binomial'" in str(sl.StepwiseSelector().fit(data, "y").summary())
    data.to_csv(tmp_path / "t.csv", index=False)
    result = select(tmp_path / "t.csv", "--method", "rfe")
    assert (result["task"], result["warnings"], result["likely_leaks"]) == ("regression", [], [])
    assert "--family 'poisson'" in " ".join(result["notes"])


def test_families_are_compared_by_one_score():
    X, y, _ = table("gamma")
    selectors = {name: sl.StepwiseSelector(family=name) for name in ("gamma", "gaussian")}
    assert sl.compare(selectors, X, y, n_resamples=2).scoring == "r2"


def test_the_coding_of_an_event_is_learnt_once():
    data = follow_up().assign(died=lambda d: d["died"] + 1)
    selector = sl.StepwiseSelector(formula="Surv(stop, died) ~ v0").fit(data)
    for code, events in [(1, 0), (2, 1)]:
        rows = as_sample(data[data["died"] == code], "stop")
        assert set(selector.model_.block_of(rows).parts[:, 1]) == {events}
    assert selector.fit(data.assign(died=2)).model_.n_events == len(data)


def test_scores_of_different_targets_are_not_compared():
    plain, stratified = (
        sl.StepwiseSelector(formula=f"Surv(stop, died) ~ v0{more}")
        for more in ("", " + strata(site)")
    )
    for other in (stratified, sl.StepwiseSelector()):
        with pytest.raises(ValueError, match="different events, strata or trials"):
            sl.compare({"a": plain, "b": other}, follow_up(), "stop", n_resamples=2)
    with pytest.raises(ValueError, match="give event="):
        sl.assess(sl.EnsembleFS(plain, 2), follow_up(), "stop")


def test_a_gap_in_the_strata_is_named():
    data = follow_up().assign(site=lambda d: d["site"].mask(d.index < 3))
    with pytest.raises(
        ValueError, match=r"in 'site'\. Use missing='drop' to leave out those rows\.$"
    ):
        sl.StepwiseSelector().fit(data, "stop", event="died", strata="site")


def test_equal_times_in_strata_are_conditional_logistic_regression():
    X, y, _ = table("ordinal")
    X, sets, cases = (
        X[["v0", "v1"]],
        np.arange(200) // 4,
        y.to_numpy().reshape(50, 4).argmax(axis=1),
    )
    is_case = (cases[:, None] == np.arange(4)).ravel()
    model = (
        sl.StepwiseSelector(include=list(X)).fit(X, np.ones(200), event=is_case, strata=sets).model_
    )
    assert_allclose(model.params, ConditionalLogit(is_case, X, groups=sets).fit().params, rtol=1e-3)


def test_ordered_classes_go_with_sparse_rows_and_behind_a_filter():
    X, y, _ = table("ordinal")
    X, ordered = X.drop(columns="kind"), pd.Series(pd.Categorical(y, ordered=True))
    rfe = sl.RFE(n_features_to_select=2)
    assert sl.assess(rfe, sparse.csr_array(X), ordered, n_resamples=2).selected == ["x0", "x1"]
    chain = make_pipeline(sl.mRMR("FCQ", 4), sl.StepwiseSelector(family="ordinal"))
    assert sl.assess(chain, X, y + 5, n_resamples=2).scored_by == "its own ordinal model"
