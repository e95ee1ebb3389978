"""The peers that several suites race. Each is a function from X and y to columns' positions."""

from collections import Counter
from functools import partial

import abess
import mrmrs
import numpy as np
import polars as pl
from fastcan import FastCan
from sklearn.linear_model import OrthogonalMatchingPursuit


def nonzero(model):
    return lambda X, y: np.flatnonzero(model.fit(X, y).coef_)


def abess_for(y, **options):
    kind = abess.LinearRegression if y.dtype == float else abess.LogisticRegression
    return nonzero(kind(**options))


def of_size(k, X, y):
    """The compiled searches for k columns, by least squares for floats and else by likelihood."""
    peers = {"abess": abess_for(y, support_size=[k])}
    if y.dtype == float:
        peers["scikit-learn OMP"] = _pursuit(k, X)
        peers["fastcan"] = partial(_fastcan, FastCan(k, verbose=0))
        if len(X) > X.shape[1]:
            peers["fastcan (eta)"] = partial(_fastcan, FastCan(k, eta=True, verbose=0))
    return peers


def _fastcan(search, X, y):
    return search.fit(X, y).indices_


def _pursuit(k, X):
    """Matching pursuit assumes columns of one length; it pays for scaling where they differ."""
    select, spreads = nonzero(OrthogonalMatchingPursuit(n_nonzero_coefs=k)), X.std(axis=0)
    if np.allclose(spreads, spreads.mean(), rtol=0.2):
        return select
    return lambda X, y: select(X / np.where((sd := X.std(axis=0)) > 0, sd, 1), y)


def by_bic(X, y):
    """abess with each of its ways to choose a size. It proves nothing."""
    p = X.shape[1]
    return {
        "abess": abess_for(y, ic_type="bic", support_size=range(p + 1)),
        "abess (golden section)": abess_for(y, ic_type="bic", path_type="gs", s_min=0, s_max=p),
    }


def voting(select, X, splitter, votes_needed):
    """`select` on the training part of each split, keeping the columns with enough votes."""
    # abess refuses a constant column. They are found here, off the clock.
    parts = [(rows, np.flatnonzero(np.ptp(X[rows], axis=0))) for rows, _ in splitter.split(X)]

    def vote(X, y):
        votes = Counter()
        for rows, varying in parts:
            part = X[rows] if len(varying) == X.shape[1] else X[np.ix_(rows, varying)]
            votes.update(varying[select(part, y[rows])])
        return [j for j, count in votes.items() if count >= votes_needed]

    return vote


def as_polars(X, y):
    return pl.DataFrame(X, schema=[f"x{j}" for j in range(X.shape[1])], orient="row"), pl.Series(y)


def rust_fcq(k, X, y):
    """mrmrs, on what `as_polars` gives."""
    task = "regression" if y.dtype.is_float() else "classification"
    return [int(pick.name[1:]) for pick in mrmrs.mrmr(X, y, k, task)]
