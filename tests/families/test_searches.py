"""Pruned searches against loops that refit everything, and every method with every family."""

import json
import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import GammaRegressor
from sklearn.preprocessing import scale

import shortlist as sl
from shortlist.data.design import Options, build_design
from shortlist.data.rows import as_sample
from shortlist.families import task_of_family
from shortlist.models import glm
from shortlist.models.families import build_model
from tests.families.tables import FAMILIES, draw, named, table

every_family = pytest.mark.parametrize("family", FAMILIES)


def refit(family, X, y, parts, names, **options):
    """From nothing, with no search."""
    selector = sl.StepwiseSelector(
        family=named(family), include=list(names), max_features=len(names)
    )
    return selector.set_params(**options).fit(X, y, **parts)


def rough_table(family, seed):
    """Few rows, skewed and rare columns, and weights, so that bounds are at their weakest."""
    rng = np.random.default_rng(seed)
    n = rng.choice([40, 100, 400])
    X = np.column_stack(
        [rng.normal(size=(n, 6)), rng.lognormal(size=(n, 3)), rng.random((n, 3)) < 0.1]
    )
    X[:, :6] += rng.normal(size=(n, 1))
    y, parts = draw(rng, family, X[:, :3] @ rng.normal(0, 0.4, 3))
    if family == "cox" and seed % 2:
        parts |= {
            "entry": y * rng.random(n) * (rng.random(n) < 0.5),
            "strata": rng.integers(0, 2, n),
        }
    return X, y, parts | ({"sample_weight": rng.uniform(0.2, 3, n)} if seed % 3 else {})


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "negative_binomial"])
def test_no_bound_is_above_the_deviance_that_it_bounds(family, monkeypatch):
    monkeypatch.setattr(glm, "CELLS_FOR_BOUNDS", 0)
    n_useful = 0
    for seed in range(12):
        X, y, parts = rough_table(family, seed)
        options = Options(task=task_of_family(named(family)))
        model = build_model(build_design(as_sample(X, y, **parts), options), named(family))
        model.move_to((0, 1, 6)[: seed % 4])
        others = np.setdiff1d(np.arange(12), model.subset)
        for action, terms in [("add", others), ("drop", np.array(model.subset))][
            : 1 + bool(seed % 4)
        ]:
            bounded = model.trials(action, terms)
            exact = model.refined(bounded, np.arange(len(terms)))
            assert (bounded.deviance <= exact.deviance + 1e-7).all()
            n_useful += (exact.deviance - bounded.deviance < 0.01 * model.deviance).sum()
    assert n_useful > 60


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "negative_binomial"])
def test_bounds_from_a_terms_last_trial_hold_and_are_tight(family, rng):
    X = rng.normal(size=(1500, 6)) + rng.normal(size=(1500, 1)) / 4
    y, parts = draw(rng, family, X @ [0.5, -0.5, 0.45, -0.45, 0.4, -0.4])
    options, gaps = Options(task=task_of_family(named(family))), []
    model = build_model(build_design(as_sample(X, y, **parts), options), named(family))
    for size in range(5):
        model.move_to(tuple(range(size)))
        bounded = model.trials("add", np.arange(size, 6))
        gaps += [*(model.refined(bounded, np.arange(6 - size)).deviance - bounded.deviance)]
    assert min(gaps) >= 0
    assert np.median(gaps[6:]) < 0.01 * model.deviance


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "tweedie"])
@pytest.mark.parametrize("seed", range(3))
def test_searches_equal_refitting_everything(family, seed, monkeypatch):
    monkeypatch.setattr(glm, "CELLS_FOR_BOUNDS", 0)
    X, y, parts = rough_table(family, seed)
    X, criterion = X[:, [0, 1, 2, 6, 9]], ["aic", "bic", "aic"][seed]
    every = [frozenset(s) for k in range(6) for s in combinations(range(5), k)]
    scores = {s: getattr(refit(family, X, y, parts, s).model_, criterion) for s in every}
    here, path = frozenset(), []
    while scores[here ^ {(j := min(range(5), key=lambda j: scores[here ^ {j}]))}] < scores[here]:
        here, path = here ^ {j}, [*path, f"x{j}"]
    stepwise = sl.StepwiseSelector(criterion=criterion, family=named(family)).fit(X, y, **parts)
    assert [step.feature for step in stepwise.steps_] == path
    best = sl.BestSubsetSelector(criterion, family=named(family), n_best=3).fit(X, y, **parts)
    assert_allclose([subset.score for subset in best.subsets_], sorted(scores.values())[:3])


def test_tweedie_selects_by_p_value():
    X, y, _ = table("tweedie", n=600)
    for selector in (
        sl.StepwiseSelector(family="tweedie"),
        sl.BestSubsetSelector(family="tweedie"),
    ):
        assert {"v0", "v1"} <= {*selector.fit(X, y).selected_features_} <= {"v0", "v1", "kind"}
        assert (selector.criterion_, "AIC" in str(selector.summary())) == ("pvalue", False)
        with pytest.raises(ValueError, match="needs a likelihood"):
            selector.set_params(criterion="aic").fit(X, y)


def test_aicc_is_statsmodels():
    X, y, _ = table("gamma", n=25)
    selector = sl.BestSubsetSelector("aicc", n_best=2).fit(X, np.log(y))
    want = selector.to_statsmodels(X, np.log(y)).info_criteria("aicc")
    assert selector.subsets_[0].score == pytest.approx(want)


@every_family
def test_to_statsmodels_has_the_same_coefficients(family):
    X, y, parts = table(family)
    selector = refit(family, X, y, parts, ["v0", "kind"])
    theirs = np.asarray(selector.to_statsmodels(X, y, **parts).params)
    assert_allclose(
        theirs[:3] if family == "ordinal" else theirs[-3:], selector.model_.params[-3:], 1e-4
    )


@every_family
def test_counts_equal_repeated_rows(family, rng):
    (X, y, parts), counts = table(family), rng.integers(0, 4, 200)
    rows, names = np.repeat(np.arange(200), counts), ["v0", "kind"]
    counted = refit(
        family, X, y, parts | {"sample_weight": counts}, names, weight_kind="counts"
    ).model_
    repeated = refit(
        family, X.iloc[rows], y[rows], {k: v[rows] for k, v in parts.items()}, names
    ).model_
    assert_allclose(
        [*counted.params, *counted.bse, counted.bic],
        [*repeated.params, *repeated.bse, repeated.bic],
        1e-6,
    )


@every_family
def test_lazy_tables(family):
    X, y, parts = table(family)
    data, roles = X.assign(y=y, **parts), {role: role for role in parts}
    lazy = ds.dataset(pa.table(data).to_batches(70))
    selector = sl.StepwiseSelector(family=named(family))
    if family == "cox":
        with pytest.raises(TypeError, match="Cox model needs all rows in memory"):
            selector.fit(lazy, "y", **roles)
        return
    want = selector.fit(data, "y", **roles).model_
    assert_allclose(selector.fit(lazy, "y", **roles).model_.params, want.params, rtol=1e-6)
    assert_allclose(selector.model_.bse, want.bse, rtol=1e-6)


@every_family
def test_wrappers_and_ensembles_find_the_effects(family):
    (X, y, parts), options = table(family, n=400), {"family": named(family)}
    for selector in [
        sl.RFE(n_features_to_select=2, **options),
        sl.RFECV(cv=3, **options),
        sl.SequentialSelector(cv=3, **options),
        sl.AGA(m=8, max_generations=6, cv=2, **options),
        sl.EnsembleFS(sl.StepwiseSelector(**options), 3),
    ]:
        selector = pickle.loads(pickle.dumps(selector.fit(X, y, **parts)))
        assert {"v0", "v1"} <= set(selector.selected_features_)
        assert getattr(selector, "engine_", "linear") == "linear"


@every_family
def test_the_fast_learner_scores_as_the_built_in_model_does(family):
    (X, y, parts), (train, test) = table(family), np.split(np.arange(200), [120])
    selector = sl.SequentialSelector(
        n_features_to_select=6, cv=[(train, test)], family=named(family)
    )
    refitted = sl.RFE(n_features_to_select=6, family=named(family))
    refitted.fit(X.iloc[train], y[train], **{role: own[train] for role, own in parts.items()})
    held_out = as_sample(X, y, **parts).labels[test]
    assert selector.fit(X, y, **parts).score_ == pytest.approx(
        refitted.score(X.iloc[test], held_out)
    )


def test_the_built_in_model_takes_more_columns_than_rows(rng):
    X = scale(rng.normal(size=(40, 90)))
    y = draw(rng, "gamma", X[:, 0])[0]
    model = sl.RFE(n_features_to_select=1.0, family="gamma").fit(X, y).estimator_
    want = GammaRegressor(alpha=1 / 40, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(model.predict(X), want.predict(X), rtol=1e-6)


@every_family
def test_assess_and_the_command(family, run, tmp_path):
    X, y, parts = table(family, n=400)
    result = sl.assess(sl.StepwiseSelector(family=named(family)), X, y, n_resamples=10, **parts)
    assert result.verdict("v0") == "confirmed"
    assert result.score > result.score_baseline + 0.1
    assert result.selector.model_.estimates.family.title in result.to_html()
    X.assign(y=y, **parts).to_csv(path := tmp_path / "t.csv", index=False)
    options = ["--family", named(family), *(word for role in parts for word in (f"--{role}", role))]
    auto = sl.AutoSelector(family=named(family)).fit(X, y, **parts).selected_features_
    for method, want in [("stepwise", result.selected), ("auto", auto)]:
        status, out, err = run(
            "select", path, "--target", "y", "--json", "--method", method, *options
        )
        assert (status, json.loads(out)["selected"]) == (0, want), err
    for command in (["fit", "--formula", "y ~ v0"], ["compare", "--target", "y", "--resamples", 2]):
        status, out, err = run(command[0], path, *command[1:], *options)
        assert (status, "v0" in out) == (0, True), err


@pytest.mark.parametrize("family", ["cox", "ordinal", "negative_binomial", "tweedie", "trials"])
def test_a_level_with_no_events_gets_a_finite_coefficient(family):
    X, y, parts = table(family)
    X["rare"] = is_rare = np.arange(200) < 12
    y, parts = (
        (y, {"event": parts["event"] & ~is_rare}) if family == "cox" else (y * ~is_rare, parts)
    )
    with pytest.warns(sl.ShortlistWarning, match="Separation: 'rare'"):
        model = refit(family, X, y, parts, ["v0", "rare"]).model_
    assert -20 < model.params["rare"] < -1
    assert model.bse["rare"] < 20


@pytest.mark.parametrize("family", ["cox", "ordinal", "negative_binomial", "tweedie", "trials"])
def test_one_extreme_cell_that_agrees_with_its_row_changes_little(family):
    X, y, parts = table(family)
    row = np.flatnonzero(~parts["event"] if family == "cox" else y == 0)[0]
    others = {role: np.delete(own, row) for role, own in parts.items()}
    want = refit(family, X.drop(row), y.drop(row), others, ["v0"]).model_.params
    X.loc[row, "v0"] = -9999999
    assert_allclose(refit(family, X, y, parts, ["v0"]).model_.params, want, rtol=1e-4)


def test_counts_that_are_not_overdispersed_get_poissons_fit(rng):
    X = pd.DataFrame(rng.normal(size=(500, 3))).add_prefix("v")
    y = rng.binomial(40, np.exp(X["v0"].clip(-2, 2) / 2) / 4)
    poisson = refit("poisson", X, y, {}, ["v0"]).model_
    for direction in ("forward", "backward"):
        selector = sl.StepwiseSelector(direction, criterion="bic", family="negative_binomial").fit(
            X, y
        )
        assert_allclose(
            [*selector.model_.params, selector.model_.llf], [*poisson.params, poisson.llf]
        )
    assert "no more than Poisson's" in selector.model_.description()
