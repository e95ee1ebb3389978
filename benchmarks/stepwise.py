"""Stepwise selection against abess, fastcan, scikit-learn, mlxtend, R and a statsmodels loop.

Peers that have no stopping rule are told how many columns we chose.
"""

import warnings

import pandas as pd
import statsmodels.api as sm
from mlxtend.feature_selection import SequentialFeatureSelector as Mlxtend
from sklearn.linear_model import LinearRegression, LogisticRegression

from shortlist import StepwiseSelector

from . import peers
from .agreement import positions, same_columns, same_fit
from .generated import planted, planted_classes
from .report import FASTEST, Report
from .timing import each_timed, timed, timed_in_r


def statsmodels_loop(X, y, enter=0.01, leave=0.05):
    """Stepwise as tutorials do it: one new fit for every candidate at every step."""

    def p_values(columns):
        return sm.OLS(y, sm.add_constant(X[columns])).fit().pvalues.iloc[1:]

    chosen = []
    while True:
        before = list(chosen)
        entering = pd.Series({c: p_values([*chosen, c])[c] for c in X if c not in chosen})
        if entering.min() < enter:
            chosen.append(entering.idxmin())
        if chosen and (current := p_values(chosen)).max() > leave:
            chosen.remove(current.idxmax())
        if chosen == before:
            return chosen


def mlxtend_forward(model, scoring, k, X, y):
    search = Mlxtend(model, k, scoring=scoring, cv=0)
    return timed(lambda: search.fit(X, y).k_feature_idx_)


def r_step(empty_model, penalty, X, y):
    job = f"step({empty_model}, reformulate(names(X)), k = {penalty}, trace = 0)"
    return timed_in_r("stats", X, y, job, "positions(labels(terms(result)))", "d <- cbind(X, y)")


def rules(names, X, y):
    """abess and matching pursuit take other paths, so their weakest picks need not be ours."""
    return dict.fromkeys(names, same_columns) | dict.fromkeys(
        ["abess", "scikit-learn OMP"], same_fit(X, y)
    )


def least_squares(report, n, p, k, target, *, slow_peers=False):
    X, y = planted(n, p, k)
    ours = timed(lambda: StepwiseSelector().fit(X, y), positions)
    size = len(ours.answer)
    theirs = each_timed(peers.of_size(size, X, y), X, y)
    if slow_peers:
        forward = f'regsubsets(X, y, nvmax = {size}, method = "forward")'
        picks = f"positions(names(coef(result, {size}))[-1])"
        theirs |= {
            "leaps (forward)": timed_in_r("leaps", X, y, forward, picks),
            "R step": r_step("lm(y ~ 1, d)", "qchisq(0.99, 1)", X, y),
            "mlxtend": mlxtend_forward(LinearRegression(), "r2", size, X, y),
            "statsmodels loop": timed(lambda: statsmodels_loop(pd.DataFrame(X), y)),
        }
    targets = {FASTEST: target, "statsmodels loop": 1000}
    report.race(
        f"Least squares, {n:,} x {p:,}, {k} true", ours, theirs, rules(theirs, X, y), targets
    )


def logistic(report):
    X, y = planted_classes(5000, 60, 10)
    ours = timed(lambda: StepwiseSelector(criterion="bic").fit(X, y), positions)
    size, unpenalised = len(ours.answer), LogisticRegression(C=float("inf"))
    theirs = each_timed(peers.of_size(size, X, y), X, y) | {
        "R step": r_step("glm(y ~ 1, binomial, d)", "log(nrow(d))", X, y),
        "mlxtend": mlxtend_forward(unpenalised, "neg_log_loss", size, X, y),
    }
    report.race("Logistic by BIC, 5,000 x 60", ours, theirs, rules(theirs, X, y), {"R step": 20})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with Report() as report:
        least_squares(report, 5000, 100, 15, 3, slow_peers=True)
        least_squares(report, 100_000, 500, 40, 8)
        least_squares(report, 500, 20_000, 20, 4)
        logistic(report)
