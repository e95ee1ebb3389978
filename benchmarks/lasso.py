"""The lasso's speed against glmnet, skglm and celer, on the same folds and penalties."""

import sys
import time
import warnings
from functools import partial

import numpy as np

from shortlist import LassoSelector

from .agreement import Verdict
from .report import FASTEST, Report
from .timing import Run, Skipped, timed, timed_in_r

N_FOLDS, PATIENCE = 10, 35
# Rows, columns, and the least ratio to glmnet.
JOBS = {
    "tall": ("gaussian", 50_000, 300, 40),
    "wide": ("gaussian", 300, 10_000, 4),
    "tall logistic": ("binomial", 10_000, 150, 5),
    "wide logistic": ("binomial", 300, 10_000, 3),
    "cox": ("cox", 5000, 60, 3),
}


def planted(family, n, p):
    """Neighbours correlate 0.5, and 10 columns act. A censored time is negative."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    eta = X[:, rng.choice(p, 10, replace=False)] @ rng.choice([-1, 1], 10)
    if family == "cox":
        times, end = rng.exponential(np.exp(-eta / 4)), rng.exponential(3, n)
        return X, np.where(times < end, times, -end)
    return X, eta + 2 * rng.normal(size=n) if family == "gaussian" else 1.0 * (
        eta + rng.logistic(size=n) > 0
    )


def folds_of(n):
    return [
        tuple(np.flatnonzero((np.arange(n) % N_FOLDS == k) == t) for t in (0, 1))
        for k in range(N_FOLDS)
    ]


def same_fit(selector, X):
    """A peer's answer is its penalty and its coefficients there, which must be ours at that one."""

    def rule(_, theirs):
        place = np.abs(np.log(selector.alphas_ / theirs[0])).argmin()
        own, spread = selector.coef_path_[place], X.std(axis=0)
        gap = np.abs((own - theirs[1:]) * spread).max() / np.abs(own * spread).max()
        results = selector.cv_results_
        excess = (results["mean_loss"][place] - results["mean_loss"].min()) / results["std_error"][
            place
        ]
        return Verdict(gap < 0.02 and excess < 0.25, f"coefficients within {100 * gap:.2g}%")

    return rule


def by_celer(X, y, alphas, folds):
    """Its LassoCV does not run on scikit-learn 1.9, so this loops over its paths."""
    from celer import celer_path

    def path(rows):
        means, mean = X[rows].mean(axis=0), y[rows].mean()
        own = np.asfortranarray(X[rows] - means)
        slopes = celer_path(own, y[rows] - mean, "lasso", alphas=alphas, tol=1e-4)[1]
        return mean - means @ slopes, slopes

    errors = 0
    for train, test in folds:
        intercepts, slopes = path(train)
        errors += ((X[test] @ slopes + intercepts - y[test, None]) ** 2).sum(axis=0)
    return np.append(alphas[errors.argmin()], path(slice(None))[1][:, errors.argmin()])


def by_skglm(family, X, y, alphas, folds):
    import skglm

    kind = skglm.Lasso if family == "gaussian" else skglm.SparseLogisticRegression
    losses = np.zeros(len(alphas))
    for train, test in folds:
        model, own = kind(warm_start=True), np.asfortranarray(X[train])
        for i, alpha in enumerate(alphas):
            model.set_params(alpha=alpha).fit(own, y[train])
            eta = X[test] @ model.coef_.ravel() + model.intercept_
            errors = (
                (eta - y[test]) ** 2
                if family == "gaussian"
                else np.logaddexp(0, eta) - y[test] * eta
            )
            losses[i] += errors.sum()
    return np.append(alpha := alphas[losses.argmin()], kind(alpha=alpha).fit(X, y).coef_)


def until(deadline, folds):
    for fold in folds:
        if time.perf_counter() > deadline:
            raise TimeoutError
        yield fold


def in_python(family, X, y, alphas):
    """They get standardised columns, and our penalties, free of charge."""
    spread, runs = X.std(axis=0), {}
    X = np.asfortranarray((X - X.mean(axis=0)) / spread)
    peers = {"celer": by_celer} if family == "gaussian" else {}
    peers |= {} if family == "cox" else {"skglm": partial(by_skglm, family)}
    for name, peer in peers.items():
        # They are slow enough to warm up on a corner of the table, and to be timed once.
        peer(np.asfortranarray(X[:50, :5]), y[:50], alphas[-3:], folds_of(50)[:1])
        began = time.perf_counter()
        try:
            answer = peer(X, y, alphas, until(began + PATIENCE, folds_of(len(y))))
            runs[name] = Run(time.perf_counter() - began, answer / np.append(1, spread))
        except TimeoutError:
            runs[name] = Skipped(f"it was stopped after {time.perf_counter() - began:.0f} s")
    return runs


def race(report, family, n, p, target):
    X, y = planted(family, n, p)
    given = (np.abs(y), {"event": y > 0}) if family == "cox" else (y, {})
    plain, relaxed = (LassoSelector(family, relax=relax, cv=folds_of(n)) for relax in (False, True))
    own, with_relaxing = (
        timed(lambda s=s: s.fit(X, given[0], **given[1])) for s in (plain, relaxed)
    )
    response = "survival::Surv(abs(y), y > 0)" if family == "cox" else "y"
    job = f'cv.glmnet(X, r, family = "{family}", foldid = (seq_along(y) - 1) %% {N_FOLDS} + 1)'
    answer = f'c(result$lambda.min, tail(as.numeric(coef(result, s = "lambda.min")), {p}))'
    peers = {
        "glmnet": timed_in_r("glmnet", X, y, job, answer, f"X <- as.matrix(X); r <- {response}")
    }
    peers |= in_python(family, X, y, plain.alphas_)
    name = f"{family}, {n:,} x {p:,}"
    report.race(name, own, peers, same_fit(plain, X), {"glmnet": target, FASTEST: 2})
    report.beside(f"{name}, relaxed", with_relaxing.seconds, "not relaxed", own.seconds, 0.5)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with Report() as report:
        for job in sys.argv[1:] or JOBS:
            race(report, *JOBS[job])
