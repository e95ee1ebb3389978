"""What each method picks at its defaults, beside lasso, abess, SelectKBest and all features.

Every selection is scored by the same standardised linear or logistic model on held-out rows.
Best subset's time limit is cut to 3 s, since it is run hundreds of times.
"""

import warnings

import abess
import numpy as np
import pandas as pd
from sklearn import feature_selection as fs
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedShuffleSplit
from sklearn.preprocessing import scale

import shortlist as sl

from . import tables
from .generated import planted
from .report import print_frame

TABLES = [
    "auto-mpg",
    "hitters",
    "diabetes64",
    "ames",
    "wine quality",
    "breast cancer",
    "german credit",
    "telco churn",
    "heart disease",
    "colon",
]
OURS = {
    "stepwise": sl.StepwiseSelector(),
    "best subset": sl.BestSubsetSelector(time_limit=3),
    "our lasso": sl.LassoSelector(),
    "mRMR": sl.mRMR(),
    "RFECV": sl.RFECV(),
    "sequential": sl.SequentialSelector(),
    "AGA": sl.AGA(),
    "ensemble": sl.EnsembleFS(),
    "ensemble by rank": sl.EnsembleFS(combine="mean-rank"),
}


def plain_lasso(A, y):
    if y.dtype == float:
        return LassoCV().fit(A, y).coef_ != 0
    l1 = LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0)
    search = GridSearchCV(l1, {"C": np.logspace(-2, 1, 7)}, scoring="neg_log_loss")
    return search.fit(A, y).best_estimator_.coef_.ravel() != 0


def peer_masks(A, y):
    if y.dtype == float:
        best, test = abess.LinearRegression(), fs.f_regression
    else:
        best, test = abess.LogisticRegression(), fs.f_classif
    return {
        "lasso": plain_lasso(A, y),
        "abess": best.fit(A, y).coef_ != 0,
        "SelectKBest": fs.SelectKBest(test, k=min(10, A.shape[1])).fit(A, y).get_support(),
        "all": np.ones(A.shape[1], dtype=bool),
    }


def held_out(A, y, train, test):
    A = A if A.shape[1] else np.zeros((len(y), 1))
    if y.dtype == float:
        return r2_score(y[test], Ridge().fit(A[train], y[train]).predict(A[test]))
    model = LogisticRegression(max_iter=500).fit(A[train], y[train])
    return roc_auc_score(y[test], model.decision_function(A[test]))


def trial(X, y, n_splits):
    """For each method, its scores and its masks over the columns of X."""
    (A, owners), results = tables.one_hot(X), {}
    A, kind = scale(A), ShuffleSplit if y.dtype == float else StratifiedShuffleSplit
    for train, test in kind(n_splits, test_size=0.3, random_state=0).split(X, y):
        masks = {
            n: np.isin(owners, s.fit(X.iloc[train], y[train]).selected_features_)
            for n, s in OURS.items()
        }
        for name, mask in (masks | peer_masks(A[train], y[train])).items():
            scores, supports = results.setdefault(name, ([], []))
            scores.append(held_out(A[:, mask], y, train, test))
            supports.append(X.columns.isin(owners[mask]))
    return {
        name: (np.mean(scores), np.array(supports)) for name, (scores, supports) in results.items()
    }


def stability(supports):
    """Nogueira's index. shortlist gives it only for its own ensembles, and peers need it too."""
    by_chance = supports.var()
    return 1 - supports.var(axis=0, ddof=1).mean() / by_chance if by_chance else 1.0


def real_tables():
    trials = {
        name: trial(X, y.to_numpy(), 10 if len(X) < 1000 else 4)
        for name, X, y in tables.load(TABLES)
    }
    figures = {
        "Held-out R² or ROC AUC": (lambda score, _: score, 3),
        "Columns kept": (lambda _, supports: supports.sum(axis=1).mean(), 1),
        "Stability": (lambda _, supports: stability(supports), 2),
    }
    for title, (figure, digits) in figures.items():
        table = pd.DataFrame(
            {n: {m: figure(*r) for m, r in t.items()} for n, t in trials.items()}
        ).T
        table.loc["mean"] = table.mean()
        print_frame(title, table, digits)


def planted_tables():
    cells = {}
    for n, p, noise, is_classes in [
        (1000, 50, 4, False),
        (1000, 50, 2, True),
        (150, 500, 1, False),
    ]:
        counts = []
        for seed in range(4):
            X, y = planted(n, p, 10, noise=noise, seed=seed)
            results = trial(
                pd.DataFrame(X).add_prefix("x"), (y > 0).astype(int) if is_classes else y, 1
            )
            is_true = np.arange(p) % (p // 10) == 0
            counts.append(
                [[s[0, is_true].sum(), s[0, ~is_true].sum()] for _, s in results.values()]
            )
        label = f"{n:,} x {p}, {'classes' if is_classes else f'noise {noise}'}"
        cells[label] = {
            m: f"{t:.1f} + {f:.1f}"
            for m, (t, f) in zip(results, np.mean(counts, axis=0), strict=True)
        }
    print_frame("True picks, of 10, + false picks", pd.DataFrame(cells).T)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    real_tables()
    planted_tables()
