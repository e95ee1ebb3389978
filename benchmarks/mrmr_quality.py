"""Which mRMR variant should be the default, and the synthetic study of Zhao, Anand and Wang."""

import warnings

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale

from shortlist import mRMR

from . import tables
from .report import print_frame

VARIANTS = ["MID", "MIQ", "FCD", "FCQ", "RFCQ", "FRQ", "RFRQ", "JMI", "CMIM"]


def rankings(X, y, k, task="auto"):
    """Each variant's picks, and the k most relevant by F and by mutual information."""
    fits = {name: mRMR(name, k, task=task).fit(X, y) for name in VARIANTS}
    picks = {name: fitted.selected_features_ for name, fitted in fits.items()}
    for label, name in [("top F", "FCQ"), ("top MI", "MID")]:
        picks[label] = list(X.columns[np.argsort(-fits[name].relevance_, kind="stable")[:k]])
    return picks


def real_tables():
    records = []
    for name, X, y in tables.load():
        is_quantity = y.dtype == float
        task = "regression" if is_quantity else "classification"
        models = {"kNN": KNeighborsClassifier(), "linear": LogisticRegression(max_iter=500)}
        if is_quantity:
            models = {"kNN": KNeighborsRegressor(), "linear": Ridge()}
        encoded, owners = tables.one_hot(X)
        encoded, k = scale(encoded), min(10, X.shape[1] // 2)
        for train, test in ShuffleSplit(
            10 if len(X) < 1000 else 3, test_size=0.3, random_state=0
        ).split(X):
            for variant, picks in rankings(X.iloc[train], y.iloc[train], k, task).items():
                chosen = encoded[:, np.isin(owners, picks)]
                for label, model in models.items():
                    score = model.fit(chosen[train], y.iloc[train]).score(
                        chosen[test], y.iloc[test]
                    )
                    records.append((label, name, variant, score))
    scores = pd.DataFrame(records, columns=["model", "table", "variant", "score"])
    for label, part in scores.groupby("model"):
        means = part.pivot_table("score", "table", "variant", sort=False)
        behind = means.sub(means[["top F", "top MI"]].max(axis=1), axis=0)
        means.loc["mean"], means.loc["worst gap to top-k"] = means.mean(), behind.min()
        print_frame(f"Held-out accuracy or R² of a {label} model on the picks", means)


def synthetic(rng, n=100_000):
    def spline(values):
        knots = np.linspace(values.min(), values.max(), 10)
        return CubicSpline(knots, rng.uniform(size=10))(values)

    def mixture():
        columns = rng.choice(10, rng.integers(1, 11), replace=False)
        return informative[:, columns] @ rng.uniform(-1, 1, len(columns))

    latent = rng.normal(size=(n, 10))
    y = (latent @ rng.uniform(-1, 1, 10) + rng.normal(0, 0.1, n) > 0).astype(int)
    informative = np.column_stack([spline(column) for column in latent.T])
    redundant = [mixture() for _ in range(20)] + [spline(mixture()) for _ in range(20)]
    X = np.column_stack([informative, *redundant, rng.normal(size=(n, 20))])
    return pd.DataFrame(X).add_prefix("x"), y


def synthetic_study(draws=3):
    records = []
    for seed in range(draws):
        X, y = synthetic(np.random.default_rng(seed))
        train, test = slice(0, 50_000), slice(50_000, None)
        picks = rankings(X[train], y[train], 15)
        jobs = [(name, k, picks[name][:k]) for name in picks for k in (5, 10, 15)]
        for name, k, columns in [*jobs, ("all", 70, list(X))]:
            forest = RandomForestClassifier(
                50,
                criterion="entropy",
                max_depth=10,
                min_samples_leaf=50,
                random_state=0,
                n_jobs=-1,
            ).fit(X[columns][train], y[train])
            records.append(
                (name, k, roc_auc_score(y[test], forest.predict_proba(X[columns][test])[:, 1]))
            )
    scores = pd.DataFrame(records, columns=["variant", "features", "auc"])
    print_frame("Forest AUC", scores.pivot_table("auc", "features", "variant", sort=False))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    real_tables()
    synthetic_study()
