"""What every family promises. PlainGamma stands for one that gives only what it must."""

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special

import shortlist as sl
from shortlist.cli.main import main
from shortlist.data.design import Options, build_design
from shortlist.data.rows import as_sample
from shortlist.data.target import Target
from shortlist.families import FAMILIES, Family
from shortlist.models.families import build_model
from shortlist.solvers.newton import Point, Problem
from shortlist.solvers.rows import StandardRows
from tests.families import tables
from tests.oracles import random_table


class PlainGamma(Family):
    name, title = "plain_gamma", "Gamma"
    has_dispersion = has_t_tests = takes_offset = True

    def mean(self, eta):
        return np.exp(eta)

    def link(self, mean):
        return np.log(mean)

    def variance(self, mean):
        return mean**2

    def deviances(self, y, eta):
        return 2 * (y * np.exp(-eta[0]) - 1 - np.log(y) + eta[0])

    def derivatives(self, y, eta):
        return 1 - y * np.exp(-eta), np.ones_like(eta)[None]

    def saturated(self, y):
        return -np.log(y)

    def log_likelihood(self, deviance, totals):
        shape = totals.weight / deviance
        each = shape * (np.log(shape) - 1) - special.gammaln(shape) - 1 / 2
        return totals.weight * each + totals.sums[0]

    def statsmodels_family(self, sm):
        return sm.families.Gamma(sm.families.links.Log())


# For each family: a table for it, and statsmodels' own fit of some columns.
ORACLES = {
    "gaussian": ("gaussian", lambda y, X: sm.OLS(y, X).fit()),
    "binomial": ("binomial", lambda y, X: sm.Logit(y, X).fit(disp=False)),
    "multinomial": ("multinomial", lambda y, X: sm.MNLogit(y, X).fit(disp=False)),
    "poisson": ("poisson", lambda y, X: sm.Poisson(y, X).fit(disp=False)),
    "plain_gamma": (
        "poisson",
        lambda y, X: sm.GLM(y, X, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-13),
    ),
}
ORACLES["gamma"] = ORACLES["plain_gamma"]
every_family = pytest.mark.parametrize("name", list(ORACLES))


def table(name, **options):
    X, y = random_table(1, n=200, p=4, family=ORACLES[name][0], **options)
    return X, y + 0.5 if "gamma" in name else y


def at_some_point(name, rng):
    y = table(name)[1].astype(float)
    is_classes = FAMILIES[name].task == "classification"
    family = FAMILIES[name](Target("y", np.unique(y).tolist() if is_classes else None))
    return family, y, rng.normal(size=(family.n_equations, len(y)))


def by_differences(function, eta):
    steps = 1e-5 * np.eye(len(eta))[:, :, None]
    return np.array([function(eta + step) - function(eta - step) for step in steps]) / 2e-5


@every_family
def test_derivatives_equal_finite_differences(name, rng):
    family, y, eta = at_some_point(name, rng)
    slopes, curvatures = family.derivatives(y, eta)
    assert_allclose(slopes, by_differences(lambda e: family.deviances(y, e) / 2, eta), atol=1e-7)
    # The expected curvature is the one at y's mean; for classes, y makes no difference.
    y = y if family.target.classes else family.mean(eta)[0]
    assert_allclose(
        curvatures, by_differences(lambda e: family.derivatives(y, e)[0], eta), atol=1e-7
    )
    roots = family.curvature_roots(y, eta, np.zeros(len(y)))
    assert_allclose(np.einsum("wai,wbi->abi", roots, roots), curvatures, atol=1e-12)


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - {"gaussian", "plain_gamma"} | {"trials"}))
def test_the_solvers_derivatives_equal_finite_differences(name, rng):
    X, y, parts = (*table(name), {}) if name in ORACLES else tables.table(name)
    if name == "cox":
        parts |= {"entry": np.floor(y * rng.random(200)), "strata": rng.integers(0, 2, 200)}
    sample, name = as_sample(X, y, rng.uniform(0.5, 2, 200), **parts), tables.named(name)
    model = build_model(build_design(sample, Options(task=FAMILIES[name].task)), name)
    columns, q = np.arange(model.family.n_leading + 3), model.family.n_equations
    beta = rng.normal(size=len(columns) * q) / 10

    def at(beta):
        return model.problem.derivatives(0, [Point(columns, beta, 0.0)])[0]

    pairs = [(at(beta + step), at(beta - step)) for step in 1e-5 * np.eye(len(beta))]
    gradient, hessian = (np.array([(a[i] - b[i]) / 2e-5 for a, b in pairs]) for i in (0, 1))
    # Cox holds its intercept still, and the negative binomial's theta steps by itself.
    free = np.delete(np.arange(len(beta)), {"cox": [0], "negative_binomial": [1]}.get(name, []))
    assert_allclose(at(beta)[1], gradient, rtol=1e-6, atol=1e-5)
    assert_allclose(*(np.tril(h[np.ix_(free, free)]) for h in (at(beta)[3], hessian)), 1e-6, 1e-5)


@pytest.mark.parametrize("name", ["binomial", "poisson"])
def test_fused_kernel_equals_the_familys_own_derivatives(name, rng, monkeypatch):
    family, y, eta = at_some_point(name, rng)
    X = np.vstack([np.ones(len(y)), rng.normal(size=(3, len(y)))])
    rows = StandardRows(X, y, rng.uniform(0.5, 2, (1, len(y))), eta[0] / 5)
    problem = Problem(rows, family, np.zeros((1, 4)), np.zeros((1, len(eta))), np.zeros(1))
    points = [Point(np.arange(4), rng.normal(size=4 * len(eta)) / 2, 0.0) for _ in range(2)]
    fused = problem.derivatives(0, points)
    monkeypatch.setattr(type(family), "fused_loss", None)
    own = problem.derivatives(0, points)
    assert fused[0][0] - fused[1][0] == pytest.approx(own[0][0] - own[1][0])
    assert_allclose(fused[0][1:3], own[0][1:3])
    assert_allclose(np.tril(fused[0][3]), np.tril(own[0][3]))


@every_family
@pytest.mark.parametrize("lazy", [False, True])
def test_fit_equals_an_oracle(name, lazy):
    X, y = table(name, categories=False)
    data, want = X.assign(y=y), ORACLES[name][1](y, sm.add_constant(X))
    selector = sl.StepwiseSelector(family=name, include=list(X))
    model = selector.fit(ds.dataset(pa.table(data)) if lazy else data, "y").model_
    assert_allclose(model.params, want.params, rtol=1e-5)
    assert_allclose(model.bse, want.bse, rtol=1e-5)
    assert_allclose(model.predict(X), want.predict(sm.add_constant(X)), rtol=1e-5)
    if "gamma" in name:
        assert model.llf == pytest.approx(want.llf_scaled(want.deviance / len(y)))
    else:
        assert model.llf == pytest.approx(want.llf)
    assert_allclose(selector.to_statsmodels(X, y).params, want.params, rtol=1e-4)


@every_family
def test_best_subset_equals_trying_each(name):
    X, y = table(name)
    subsets = sl.BestSubsetSelector("aic", family=name, n_best=64).fit(X, y).subsets_
    best = sl.BestSubsetSelector("aic", family=name, n_best=3).fit(X, y).subsets_
    assert len(subsets) == 64
    assert [subset.features for subset in best] == [subset.features for subset in subsets[:3]]
    alone = sl.StepwiseSelector(
        family=name, include=best[1].features, max_features=len(best[1].features)
    )
    assert alone.fit(X, y).model_.aic == pytest.approx(best[1].score)


@every_family
def test_family_works_in_ensembles_assessments_and_the_command(name, tmp_path, capsys):
    (X, y), selector = table(name), sl.StepwiseSelector(family=name)
    assert {m.family_ for m in sl.EnsembleFS(selector, 2).fit(X, y).selectors_} == {name}
    assert FAMILIES[name].title in sl.assess(selector, X, y, cv=2, n_resamples=2).to_html()
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    assert main(["fit", str(tmp_path / "t.csv"), "--formula", "y ~ v0", "--family", name]) == 0
    assert FAMILIES[name].title in capsys.readouterr().out
