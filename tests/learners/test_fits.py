"""What every `Fits` promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from shortlist.data.design import Options
from shortlist.data.rows import as_sample
from shortlist.learners.choosing import choose_learner
from shortlist.learners.protocols import Request
from shortlist.learners.scoring import scoring_rule
from shortlist.solvers import logistic
from tests.oracles import random_table

CONVERGED = LogisticRegression(solver="newton-cholesky", tol=1e-12)
CASES = {
    "built-in linear": (None, {"categories": True}, "linear"),
    "built-in logistic": (None, {"family": "multinomial", "categories": True}, "linear"),
    "least squares": (LinearRegression(), {}, "linear"),
    "wide ridge": (make_pipeline(StandardScaler(), Ridge()), {"n": 24, "p": 40}, "linear"),
    "logistic": (CONVERGED, {"family": "binomial"}, "linear"),
    "wide logistic": (CONVERGED, {"family": "binomial", "n": 24, "p": 40}, "linear"),
    "our trees": ("trees", {"family": "multinomial", "categories": True}, "trees"),
    "tree": (DecisionTreeRegressor(max_depth=3, random_state=0), {}, "refit"),
}


def bound(estimator, shape, **options):
    X, y = random_table(1, **{"categories": False} | shape)
    learner = choose_learner(estimator, as_sample(X, y), Options(), **options)
    scoring = scoring_rule("neg_log_loss" if learner.classes else "r2", learner.classes)
    folds = list(KFold(3, shuffle=True, random_state=0).split(X))
    return X, learner.bind(Request(folds, scoring, "auto"))


def questions(X, rng):
    sizes = [X.shape[1], *rng.integers(1, X.shape[1] + 1, 3)]
    subsets = [np.sort(rng.permutation(X.shape[1])[:size]) for size in sizes]
    subsets += [subsets[0][1:], subsets[0][:-1], subsets[0]]
    asked = []
    for s in subsets:
        for fold in (None, 1):
            asked.append(lambda fits, s=s, fold=fold: fits.importances(s, 0, fold))
            asked.append(lambda fits, s=s, fold=fold: fits.scores([s], fold))
        asked.append(lambda fits, s=s: predictions(fits.estimator(s), X.iloc[:, s]))
    return asked


def predictions(estimator, X):
    return getattr(estimator, "predict_proba", estimator.predict)(X)


@pytest.mark.parametrize("case", CASES)
def test_answers_never_depend_on_the_order_of_the_calls(case, rng):
    estimator, shape, engine = CASES[case]
    X, fits = bound(estimator, shape)
    asked = questions(X, rng)
    fresh = [ask(bound(estimator, shape)[1]) for ask in asked]
    for i in [*range(len(asked)), *rng.permutation(len(asked))]:
        assert_allclose(asked[i](fits), fresh[i], rtol=1e-5, atol=1e-6)
    assert fits.engine == engine


@pytest.mark.parametrize("case", [name for name in CASES if hasattr(CASES[name][0], "fit")])
def test_answers_are_the_estimators_own(case, rng):
    estimator, shape, _ = CASES[case]
    (X, fits), (_, refits) = bound(estimator, shape), bound(estimator, shape, may_share_work=False)
    for ask in questions(X, rng):
        assert_allclose(ask(fits), ask(refits), rtol=1e-5, atol=1e-6)
    every = np.arange(X.shape[1])
    by_fold = list(fits.each_fold(lambda own, fold: own.scores([every, ()], fold)))
    assert_allclose(np.hstack(by_fold), refits.scores([every, ()]), rtol=1e-5)


def test_a_fallback_is_shown(monkeypatch):
    monkeypatch.setattr(logistic, "MOST_PARAMETERS", 3)
    _, fits = bound(CONVERGED, {"family": "binomial"})
    fits.scores([()])
    fits.scores([(0, 1)])
    assert fits.engine == "linear"
    fits.scores([(0, 1, 2, 3)])
    assert fits.engine == "linear+refit"
