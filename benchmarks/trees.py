"""TreeSelector and Boruta against the selectors that LightGBM's users know, on noisy tables."""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from shortlist import Boruta, TreeSelector
from shortlist.learners.trees import BoostedTrees

from .held_out import (
    as_numbers,
    as_stated,
    best_score,
    booster,
    is_classes,
    plain,
    score,
    split,
    top_k,
)
from .noisy_tables import NOISE, noisy
from .report import Report, print_frame, span, times
from .timing import timed

# The constants were set on the first list, and on no table of the second.
TUNED = ["madelon", "ames", "telco churn", "hotel rates", "leaves"]
TUNED += ["curves, 400 rows", "lines, 300 rows", "pairs, 3,000 rows"]
UNSEEN = ["bank", "deliveries", "lending club", "diamonds", "email"]
UNSEEN += ["curves, 3,000 rows", "pairs, 1,000 rows", "categories, 6,000 rows"]


def boruta_py(X, y):
    from boruta import BorutaPy

    forest = RandomForestClassifier if is_classes(y) else RandomForestRegressor
    peer = BorutaPy(forest(max_depth=5, max_features="sqrt", n_jobs=-1), "auto", random_state=0)
    return X.columns[peer.fit(as_numbers(X).to_numpy(), y.to_numpy()).support_]


def probatus(X, y):
    from probatus.feature_elimination import ShapRFECV

    scoring = "r2" if not is_classes(y) else "roc_auc" if y.nunique() == 2 else "roc_auc_ovr"
    peer = ShapRFECV(booster(y), step=0.3, cv=3, scoring=scoring, n_jobs=1, random_state=0)
    peer.fit(plain(X), y, check_additivity=False)
    return X.columns[plain(X).columns.isin(peer.get_reduced_features_set("best"))]


def powershap(X, y):
    from powershap import PowerShap

    peer = PowerShap(booster(y), stratify=is_classes(y), show_progress=False)
    return X.columns[peer.fit(plain(as_numbers(X)), y).get_support()]


def ours(kind, X, y):
    return kind().fit(X, as_stated(y)).selected_features_


METHODS = {
    "TreeSelector": partial(ours, TreeSelector),
    "Boruta": partial(ours, Boruta),
    "all columns": lambda X, y: X.columns,
    "LightGBM top-k": top_k,
    "BorutaPy": boruta_py,
    "probatus": probatus,
    "powershap": powershap,
}


def outcome(method, table):
    X, X_test, y, y_test = split(*noisy(table, 0), 0)
    try:
        chosen = list(METHODS[method](X, y))
    except ValueError as error:
        if method != "probatus":
            raise
        print(f"\nprobatus failed on {table}, and counts as keeping every column: {error}")
        chosen = list(X)
    noise = sum(name.startswith(NOISE) for name in chosen)
    best = best_score(chosen, X, X_test, y, y_test)
    return {"score": best, "columns": len(chosen), "noise": noise}


def quality():
    cases = [(method, table) for table in TUNED + UNSEEN for method in METHODS]
    results = pd.DataFrame([outcome(*case) for case in cases], pd.MultiIndex.from_tuples(cases))
    for title, tables in [("Tables on which constants were set", TUNED), ("Other tables", UNSEEN)]:
        own = results[results.index.isin(tables, level=1)]
        cells = own.apply(lambda r: "{:.3f} ({:.0f}, {:.0f})".format(*r), axis=1).unstack(0)
        means = own.groupby(level=0).mean()
        cells.loc["mean"] = means.apply(lambda r: "{:.3f} ({:.1f}, {:.1f})".format(*r), axis=1)
        print_frame(
            f"{title}: score (columns, noise columns)", cells.loc[[*tables, "mean"], [*METHODS]]
        )


def against_boruta_py():
    """Each side runs once on each table, since the peer takes minutes."""
    ours(Boruta, *noisy(TUNED[-1], 0))
    seconds, kept = {"Boruta": 0.0, "BorutaPy": 0.0}, {"Boruta": set(), "BorutaPy": set()}
    for table in TUNED + UNSEEN:
        X, _, y, _ = split(*noisy(table, 0), 0)
        for method in seconds:
            began = time.perf_counter()
            kept[method] |= {(table, name) for name in METHODS[method](X, y)}
            seconds[method] += time.perf_counter() - began
    for method, own in kept.items():
        print(f"{method} took {span(seconds[method])} and kept {len(own)} columns.")
    ratio, shared = seconds["BorutaPy"] / seconds["Boruta"], set.intersection(*kept.values())
    print(f"That is {times(ratio)}, with {len(shared)} columns in common.")


def speed():
    seconds = {}
    for table in TUNED + UNSEEN:
        X, _, y, _ = split(*noisy(table, 0), 0)
        jobs = {"TreeSelector": TreeSelector(), "Boruta": Boruta(), "LightGBM": booster(y)}
        seconds[table] = {
            n: timed(partial(job.fit, plain(X), as_stated(y))).seconds for n, job in jobs.items()
        }
    frame = pd.DataFrame(seconds).T
    print_frame("Seconds", frame)
    total, floor = frame.sum(), "one LightGBM fit"
    with Report() as report:
        report.beside(
            "TreeSelector, all 16 tables", total["TreeSelector"], floor, total["LightGBM"], 2
        )
        report.beside("Boruta, all 16 tables", total["Boruta"], floor, total["LightGBM"], 0.25)
        X, y = tall()
        own, its = (timed(partial(job.fit, X, y)).seconds for job in (TreeSelector(), booster(y)))
        report.beside("TreeSelector, 1,000,000 x 200", own, floor, its, 3)


def tall():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 200), dtype=np.float32)
    signal = (
        np.sin(2 * X[:, :5]).sum(axis=1)
        + X[:, 5:15] @ np.linspace(0.1, 1, 10)
        + X[:, 15] * X[:, 16]
    )
    return X, (signal + rng.logistic(size=len(X)) > 0).astype(int)


def on_noise():
    """The share of 100 runs that keep nothing."""
    shares = {}
    for n, p in [(100, 2000), (500, 20), (3000, 200)]:
        for n_classes in (0, 2, 5):
            kept = []
            for seed in range(1000, 1100):
                rng = np.random.default_rng(seed)
                X = rng.normal(size=(n, p))
                y = rng.integers(n_classes, size=n) if n_classes else rng.normal(size=n)
                kept.append([not ours(kind, X, y) for kind in (TreeSelector, Boruta)])
            shares[f"{n:,} x {p:,}, {n_classes or 'no'} classes"] = np.mean(kept, axis=0)
    print_frame("Runs that keep nothing", pd.DataFrame(shares, ["TreeSelector", "Boruta"]).T, 2)


def unselective():
    """Our booster on all columns, against LightGBM's."""
    scores = {}
    for table in TUNED + UNSEEN:
        X, X_test, y, y_test = split(*noisy(table, 0), 0)
        models = {"ours": BoostedTrees(), "LightGBM": booster(y)}
        scores[table] = {
            n: score(m.fit(plain(X), as_stated(y)), plain(X_test), y_test)
            for n, m in models.items()
        }
    frame = pd.DataFrame(scores).T
    frame.loc["mean"] = frame.mean()
    print_frame("Boosting on all columns", frame)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {
        job.__name__: job for job in (speed, against_boruta_py, unselective, on_noise, quality)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
