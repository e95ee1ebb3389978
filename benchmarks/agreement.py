"""What "the same answer" means. A rule takes our answer and a peer's, and gives a Verdict."""

from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

# How far apart two searches may end, where neither promises the other's columns.
DEVIANCE_TOLERANCE = 0.01


class Verdict(NamedTuple):
    agrees: bool
    words: str
    # The peer provably did another job: it gets no ratio, and the run does not fail.
    other_job: bool = False


def positions(selector):
    """Our picks on an array, in order."""
    return [int(name[1:]) for name in selector.selected_features_]


def support(selector):
    return selector.get_support(indices=True)


def same_columns(ours, theirs):
    ours, theirs = set(ours), set(theirs)
    if ours == theirs:
        return Verdict(True, "columns")
    return Verdict(False, f"{len(ours & theirs)} columns shared, of {len(ours)} and {len(theirs)}")


def same_order(ours, theirs):
    if list(ours) == list(theirs):
        return Verdict(True, "columns, in order")
    columns = same_columns(ours, theirs)
    return Verdict(False, "another order" if columns.agrees else columns.words)


def within(tolerance, measure):
    """The rule that each of the peer's figures is within that share of ours."""

    def rule(ours, theirs):
        if np.shape(ours) != np.shape(theirs):
            return Verdict(False, f"{np.size(ours)} and {np.size(theirs)} values of {measure}")
        gap = np.abs(np.divide(theirs, ours) - 1).max()
        if gap <= tolerance:
            return Verdict(True, f"{measure} within {100 * tolerance:g}%")
        return Verdict(False, f"{measure} {100 * gap:.2g}% apart")

    return rule


def deviance(X, y, columns):
    """Of a plain refit: least squares for floats, and logistic for integer labels."""
    design = np.column_stack([np.ones(len(y)), X[:, list(columns)]])
    if y.dtype == float:
        return np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", fit_intercept=False, tol=1e-8)
    return 2 * log_loss(y, model.fit(design, y).predict_proba(design), normalize=False)


def same_fit(X, y):
    """The rule that the columns are the same, or fit as well."""

    def rule(ours, theirs):
        if (columns := same_columns(ours, theirs)).agrees:
            return columns
        own, its = deviance(X, y, ours), deviance(X, y, theirs)
        if len(theirs) == len(ours) and its > own * (1 + DEVIANCE_TOLERANCE):
            return Verdict(False, f"another job: {its / own - 1:.1%} more deviance", other_job=True)
        return within(DEVIANCE_TOLERANCE, "deviance")(own, its)

    return rule


def same_once_converged(peer, X, y):
    """The rule that a scikit-learn wrapper picks our columns, if need be at a tight tolerance.

    Its default tolerance stops a logistic fit early. The second run is not timed.
    """

    def rule(ours, theirs):
        columns = same_columns(ours, theirs)
        if columns.agrees or not isinstance(peer.estimator, LogisticRegression):
            return columns
        solver = "newton-cholesky" if X.shape[0] > X.shape[1] else "newton-cg"
        exact = clone(peer).set_params(estimator__solver=solver, estimator__tol=1e-12)
        columns = same_columns(ours, support(exact.fit(X, y)))
        return Verdict(columns.agrees, f"{columns.words}, once the peer converges")

    return rule
