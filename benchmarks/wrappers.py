"""RFE, sequential and genetic selection against scikit-learn and mlxtend."""

import warnings
from functools import partial
from operator import attrgetter

from mlxtend.feature_selection import SequentialFeatureSelector as Mlxtend
from sklearn import feature_selection as fs
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale

from shortlist import AGA, RFE, RFECV, SequentialSelector

from .agreement import same_columns, same_once_converged, support, within
from .generated import planted, planted_classes
from .report import FASTEST, Report
from .timing import timed

NAMESAKES = {RFE: fs.RFE, RFECV: fs.RFECV, SequentialSelector: fs.SequentialFeatureSelector}
BY_LOG_LOSS = {"cv": StratifiedKFold(), "scoring": "neg_log_loss"}


def fitted(selector, X, y):
    return timed(lambda: selector.fit(X, y), support)


def race(report, job, kind, estimator, X, y, target, **options):
    """Against scikit-learn's class of that kind, with the same estimator and options."""
    ours, peer = fitted(kind(estimator, **options), X, y), NAMESAKES[kind](estimator, **options)
    theirs = {"scikit-learn": fitted(peer, X, y)}
    report.race(job, ours, theirs, same_once_converged(peer, X, y), {FASTEST: target})
    return ours


def sequential_against_all(report, X, y):
    model = LogisticRegression()
    ours = fitted(SequentialSelector(model, n_features_to_select=10, **BY_LOG_LOSS), X, y)
    theirs = {}
    for n_jobs, suffix in [(1, ""), (-1, " (all cores)")]:
        options = BY_LOG_LOSS | {"n_jobs": n_jobs}
        peer = fs.SequentialFeatureSelector(model, n_features_to_select=10, **options)
        theirs[f"scikit-learn{suffix}"] = fitted(peer, X, y)
        search = partial(Mlxtend(model, 10, **options).fit, X, y)
        theirs[f"mlxtend{suffix}"] = timed(search, attrgetter("k_feature_idx_"))
    job = "Sequential, logistic, breast cancer, 10 features"
    report.race(job, ours, theirs, same_columns, {FASTEST: 20})


def forest(report, X, y):
    model = RandomForestClassifier(20, random_state=0)
    options = {"n_features_to_select": 2, "cv": StratifiedKFold()}
    job = "Sequential, forest, 2 features"
    one = race(report, job, SequentialSelector, model, X, y, 1, **options)
    two = fitted(SequentialSelector(model, n_jobs=2, **options), X, y)
    same = report.checked(f"{job}, n_jobs=2", same_columns(one.answer, two.answer))
    reference = f"ourselves, n_jobs=1 (same answer: {same})"
    report.beside(f"{job}, n_jobs=2", two.seconds, reference, one.seconds, 1.8)


def genetic(report, table, X, y, **options):
    """No peer breeds the same subsets, so only the winner's score can be checked."""
    model, folds = LogisticRegression(), StratifiedKFold(5, shuffle=True, random_state=0)
    seconds, search = timed(lambda: AGA(model, metric="f1", cv=folds, **options).fit(X, y))
    score = cross_val_score(model, search.transform(X), y, cv=folds, scoring="f1").mean()
    job = f"AGA, logistic, {table}, {search.n_evaluations_:,} subsets"
    report.alone(job, seconds, within(0.001, "scikit-learn's F1")(search.score_, score))


def small(report):
    X, y = planted(10_000, 200, 20)
    job = "RFE, linear, 10,000 x 200 to 20"
    race(report, job, RFE, LinearRegression(), X, y, 100, n_features_to_select=20)
    X, y = load_breast_cancer(return_X_y=True)
    X = scale(X)
    race(report, "RFECV, logistic, breast cancer", RFECV, LogisticRegression(), X, y, 10, step=0.1)
    sequential_against_all(report, X, y)
    genetic(report, "breast cancer", X, y)
    forest(report, X, y)


def large(report, n, p):
    shape, to_twenty = f"{n:,} x {p:,}", {"n_features_to_select": 20, "step": 0.05}
    X, y = planted(n, p, 20)
    race(report, f"RFE, linear, {shape}", RFE, LinearRegression(), X, y, 2, **to_twenty)
    race(report, f"RFECV, ridge, {shape}", RFECV, Ridge(), X, y, 2, step=0.1)
    X, y = planted_classes(n, p, 20)
    race(report, f"RFE, logistic, {shape}", RFE, LogisticRegression(), X, y, 2, **to_twenty)
    job, options = f"Sequential, logistic, {shape}, one step", {"n_features_to_select": 1}
    race(report, job, SequentialSelector, LogisticRegression(), X, y, 2, **options, **BY_LOG_LOSS)
    genetic(report, shape, X, y, m=10, max_generations=2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with Report() as report:
        small(report)
        large(report, 50_000, 300)
        large(report, 200, 5000)
