"""Cox, negative binomial, gamma and ordinal stepwise against R and abess."""

import sys
import warnings
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from multiprocessing import get_context

import abess
import numpy as np

from shortlist import StepwiseSelector

from .agreement import positions, same_columns
from .report import Report
from .timing import Skipped, timed, timed_in_r

# By family: R's package, its search, and its model with no columns.
IN_R = {
    "cox": ("survival", "step", "coxph(Surv(abs(y), y > 0) ~ 1, d)"),
    "negative_binomial": ("MASS", "stepAIC", "glm.nb(y ~ 1, d)"),
    "gamma": ("MASS", "stepAIC", 'glm(y ~ 1, Gamma("log"), d)'),
    "ordinal": ("MASS", "stepAIC", "polr(factor(y) ~ 1, d)"),
}


def planted(family, n, p, k, effect):
    """A censored time is negative, so that one column carries it to R."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    eta = X[:, rng.choice(p, k, replace=False)] @ (effect * rng.choice([-1, 1], k))
    if family == "cox":
        time, end = rng.exponential(np.exp(-eta)), rng.exponential(3, n)
        return X, np.where(time < end, time, -end)
    if family == "ordinal":
        return X, np.digitize(eta + rng.logistic(size=n), [-1.5, -0.5, 0.5, 1.5])
    amounts = np.exp(eta) * rng.gamma(2, 1.5, n)
    return X, amounts if family == "gamma" else rng.poisson(amounts)


def ours(family, criterion, X, y):
    parts = {"event": y > 0} if family == "cox" else {}
    selector = StepwiseSelector(criterion=criterion, family=family)
    return timed(lambda: selector.fit(X, np.abs(y), **parts), positions)


def against_r(report, family, p, target):
    (package, search, empty), (X, y) = IN_R[family], planted(family, 5000, p, 10, 0.25)
    size = "sum(y > 0)" if family == "cox" else "nrow(d)"
    job = f"{search}({empty}, reformulate(names(X)), k = log({size}), trace = 0)"
    theirs = timed_in_r(package, X, y, job, "positions(labels(terms(result)))", "d <- cbind(X, y)")
    name, peer = f"{family} by BIC, 5,000 x {p}", f"R {search}"
    report.race(name, ours(family, "bic", X, y), {peer: theirs}, same_columns, {peer: target})


def abess_picks(X, y, size):
    model = abess.CoxPHSurvivalAnalysis(support_size=[size])
    return timed(lambda: np.flatnonzero(model.fit(X, np.column_stack([abs(y), y > 0])).coef_))


def against_abess(report, n, p, k, effect, criterion):
    X, y = planted("cox", n, p, k, effect)
    own = ours("cox", criterion, X, y)
    # In a process of its own, since it aborts where its rows-by-rows matrix does not fit.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        try:
            theirs = pool.submit(abess_picks, X, y, len(own.answer)).result()
        except BrokenProcessPool:
            theirs = Skipped("it ran out of memory")
    report.race(f"cox, {n:,} x {p:,}, {k} true", own, {"abess": theirs}, same_columns, {"abess": 2})


JOBS = {
    "cox": lambda report: against_r(report, "cox", 60, 100),
    "tall": lambda report: against_abess(report, 100_000, 100, 10, 0.25, "bic"),
    "middling": lambda report: against_abess(report, 1500, 100, 10, 0.25, "bic"),
    "wide": lambda report: against_abess(report, 300, 10_000, 5, 0.8, "auto"),
    **{name: lambda report, name=name: against_r(report, name, 40, 30) for name in list(IN_R)[1:]},
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with Report() as report:
        for job in sys.argv[1:] or JOBS:
            JOBS[job](report)
