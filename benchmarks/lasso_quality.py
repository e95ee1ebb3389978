"""The simulation of Hastie, Tibshirani and Tibshirani (arXiv 1707.08692), and real tables."""

import subprocess
import tempfile
import warnings
from itertools import product
from pathlib import Path

import abess
import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedShuffleSplit
from sklearn.preprocessing import scale

from shortlist import BestSubsetSelector, LassoSelector, StepwiseSelector

from . import tables
from .generated import planted
from .report import print_frame

TABLES = ["auto-mpg", "hitters", "diabetes64", "ames", "wine quality", "breast cancer"]
TABLES += ["german credit", "telco churn", "heart disease", "colon"]
SHAPES = [(100, 10, 5), (500, 100, 5), (50, 1000, 5), (100, 1000, 10)]
RATIOS, CORRELATION = np.geomspace(0.05, 6, 5), 0.35


def drawn(n, p, k, ratio, seed):
    """The first k coefficients are 1, as in their second kind. Also a judge of any guess."""
    rng, beta = np.random.default_rng(seed), 1.0 * (np.arange(p) < k)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = CORRELATION * X[:, j - 1] + (1 - CORRELATION**2) ** 0.5 * X[:, j]

    def variance(slopes):
        used = np.flatnonzero(slopes)
        return slopes[used] @ CORRELATION ** np.abs(used - used[:, None]) @ slopes[used]

    noise = variance(beta) / ratio

    def judged(intercept, slopes):
        error = 1 + (intercept**2 + variance(slopes - beta)) / noise
        return error, np.count_nonzero(slopes[:k]), np.count_nonzero(slopes[k:])

    return X, X @ beta + noise**0.5 * rng.normal(size=n), judged


def ours(selector, X, y):
    params, slopes = selector.fit(X, y).model_.params, np.zeros(X.shape[1])
    slopes[[int(name[1:]) for name in params.index[1:]]] = params.iloc[1:].fillna(0)
    return params.iloc[0], slopes


def by_abess(X, y):
    model = abess.LinearRegression().fit(X, y)
    return model.intercept_, model.coef_


def by_glmnet(drawings):
    """cv.glmnet's default, for drawings of one shape."""
    n, p = drawings[0][0].shape
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "drawings"
        np.concatenate([np.append(X.T, y) for X, y, _ in drawings]).tofile(path)
        script = f"""
            suppressMessages(library(glmnet)); set.seed(1)
            drawings <- file("{path.as_posix()}", "rb")
            for (i in 1:{len(drawings)}) {{
                X <- matrix(readBin(drawings, "double", {n * p}), {n})
                cat(as.numeric(coef(cv.glmnet(X, readBin(drawings, "double", {n})))), "")
            }}"""
        printed = subprocess.check_output(["Rscript", "-e", script], text=True)
    return [(row[0], row[1:]) for row in np.array(printed.split(), float).reshape(-1, p + 1)]


METHODS = {
    "lasso": lambda X, y: ours(LassoSelector(), X, y),
    "stepwise": lambda X, y: ours(StepwiseSelector(), X, y),
    "best subset": lambda X, y: ours(BestSubsetSelector(time_limit=0.1), X, y),
    "abess": by_abess,
}


def study(seeds):
    rows = []
    for shape in SHAPES:
        cases = list(product(RATIOS, seeds))
        drawings = [drawn(*shape, *case) for case in cases]
        fits = {name: [fit(X, y) for X, y, _ in drawings] for name, fit in METHODS.items()}
        for name, own in (fits | {"cv.glmnet": by_glmnet(drawings)}).items():
            for (ratio, _), (*_, judged), fit in zip(cases, drawings, own, strict=True):
                rows.append(
                    (name, "{} x {}, {} true".format(*shape), f"ratio {ratio:.2g}", *judged(*fit))
                )
    frame = pd.DataFrame(rows, columns=["method", "shape", "ratio", "error", "true", "false"])
    cells = [
        each.groupby([key, "method"], sort=False)[["error", "true", "false"]]
        .mean()
        .apply(lambda r: "{:.3f} ({:.1f} + {:.1f})".format(*r), axis=1)
        .unstack(sort=False)
        for each, key in [(frame, "shape"), (frame, "ratio"), (frame.assign(all="all"), "all")]
    ]
    print_frame("Test error over the noise's (true + false picks)", pd.concat(cells))


def plain_lasso(A, y):
    if y.dtype == float:
        return LassoCV().fit(A, y).coef_ != 0
    l1 = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    search = GridSearchCV(l1, {"C": np.logspace(-2, 1, 7)}, scoring="neg_log_loss")
    return search.fit(A, y).best_estimator_.coef_.ravel() != 0


def held_out(A, y, train, test):
    A = A if A.shape[1] else np.zeros((len(y), 1))
    if y.dtype == float:
        return r2_score(y[test], Ridge().fit(A[train], y[train]).predict(A[test]))
    model = LogisticRegression(max_iter=500).fit(A[train], y[train])
    return roc_auc_score(y[test], model.decision_function(A[test]))


def real_tables():
    """Our default against the plain lasso at its least loss."""
    figures = {}
    for name, X, y in tables.load(TABLES):
        (A, owners), y, rows = tables.one_hot(X), y.to_numpy(), []
        A, kind = scale(A), ShuffleSplit if y.dtype == float else StratifiedShuffleSplit
        for train, test in kind(10 if len(X) < 1000 else 4, test_size=0.3, random_state=0).split(
            X, y
        ):
            own = np.isin(owners, LassoSelector().fit(X.iloc[train], y[train]).selected_features_)
            masks = own, plain_lasso(A[train], y[train])
            rows.append([[held_out(A[:, m], y, train, test), len(set(owners[m]))] for m in masks])
        figures[name] = np.mean(rows, axis=0).ravel()
    frame = pd.DataFrame(figures, ["our score", "our columns", "plain score", "plain columns"]).T
    frame.loc["mean"] = frame.mean()
    print_frame("Held-out R² or ROC AUC", frame)


def wide_stepwise(seeds):
    """On 70% of 150 rows."""
    counts, is_true = {}, np.arange(500) % 50 == 0
    for seed in seeds:
        X, y = planted(105, 500, 10, seed=seed)
        by_ebic = ours(StepwiseSelector(criterion="ebic"), X, y)
        fits = {name: METHODS[name](X, y) for name in ("stepwise", "lasso", "abess")} | {
            "plain EBIC": by_ebic
        }
        for name, (_, slopes) in fits.items():
            counts.setdefault(name, []).append(
                [np.count_nonzero(slopes[m]) for m in (is_true, ~is_true)]
            )
    frame = pd.DataFrame(
        {name: np.mean(own, axis=0) for name, own in counts.items()}, ["true", "false"]
    )
    print_frame("Picks among 500 columns, of which 10 are true", frame, 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # The default rule was chosen on seeds under 100.
    study(range(1000, 1010))
    wide_stepwise(range(1000, 1050))
    real_tables()
