"""Every method at its defaults, on real tables with shuffled copies of their columns as noise.

Each chooses on 70% of the rows, and is scored on the rest by the better of LightGBM and a linear
model. A method that passes its time limit on a table has no figure there.
"""

import signal
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import SelectFromModel

import shortlist as sl

from . import held_out
from .noisy_tables import NOISE, noisy
from .report import Report, print_frame
from .timing import timed

# The race's and the ensemble's constants were set on the first list, and on none of the second.
TUNED = ["madelon", "ames", "telco churn", "hotel rates", "leaves", "german credit", "hitters"]
TUNED += ["diabetes64", "breast cancer", "colon", "lung", "meats", "chemical yield"]
UNSEEN = ["bank", "deliveries", "lending club", "diamonds", "email", "cells", "attrition"]
UNSEEN += ["heart disease", "leukemia", "lymphoma", "liver injury", "tissues", "Alzheimer's"]
LARGE, SPLITS_OF_A_SMALL_TABLE, SECONDS, BOOTSTRAPS = 1000, 3, 8, 100


class TooSlow(BaseException):
    pass


def give_up(*_):
    raise TooSlow


def ours(selector, X, y, seconds=None):
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds or 0)
    try:
        return clone(selector).fit(X, held_out.as_stated(y)).selected_features_
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def forest_importance(X, y):
    """The columns of more than average importance."""
    kind = RandomForestClassifier if held_out.is_classes(y) else RandomForestRegressor
    forest = kind(max_features="sqrt", max_samples=min(len(y), 10_000), random_state=0)
    return X.columns[SelectFromModel(forest).fit(held_out.as_numbers(X), y).get_support()]


def limited(kind, **options):
    return partial(ours, kind(missing="indicator", **options), seconds=SECONDS)


METHODS = {
    "AutoSelector": partial(ours, sl.AutoSelector()),
    "all columns": lambda X, y: X.columns,
    "forest importance": forest_importance,
    "LightGBM top-k": held_out.top_k,
    "plain lasso": limited(sl.LassoSelector, relax=False, one_standard_error=False),
    "Boruta": partial(ours, sl.Boruta()),
    "TreeSelector": partial(ours, sl.TreeSelector()),
    "LassoSelector": limited(sl.LassoSelector),
    "stepwise": limited(sl.StepwiseSelector),
    "best subset": limited(sl.BestSubsetSelector, time_limit=1),
    "mRMR": limited(sl.mRMR),
    "RFECV": limited(sl.RFECV),
    "sequential": limited(sl.SequentialSelector),
    "AGA": limited(sl.AGA),
    "EnsembleFS": partial(ours, sl.EnsembleFS()),
}


def stability(supports):
    """Nogueira's index. shortlist gives it only for its own ensembles, and peers need it too."""
    by_chance = supports.var()
    return 1 - supports.var(axis=0, ddof=1).mean() / by_chance if by_chance else np.nan


def trial(method, splits):
    """Its figures on one table, and its mean score on each resample of the held-out rows."""
    figures, resampled, supports = [], [], []
    for X, X_test, y, y_test in splits:
        supports.append(X.columns.isin(chosen := list(METHODS[method](X, y))))
        own, y_test = held_out.best_predictions(chosen, X, X_test, y, y_test), y_test.to_numpy()
        noise = sum(name.startswith(NOISE) for name in chosen)
        figures.append([held_out.score_of(own, y_test), len(chosen), noise])
        draws = np.random.default_rng(0).integers(len(y_test), size=(BOOTSTRAPS, len(y_test)))
        resampled.append([held_out.score_of(own[rows], y_test[rows]) for rows in draws])
    steady = stability(np.array(supports)) if len(splits) > 1 else np.nan
    return [*np.mean(figures, axis=0), steady], np.mean(resampled, axis=0)


def on_table(table):
    """With how many paired standard errors each method is ahead of the race."""
    X, y = noisy(table, 0)
    # No constant was set on these splits.
    seeds = range(100, 100 + (1 if len(X) > LARGE else SPLITS_OF_A_SMALL_TABLE))
    splits, rows, resampled = [held_out.split(X, y, seed) for seed in seeds], {}, {}
    for method in METHODS:
        try:
            with warnings.catch_warnings(action="ignore"):
                figures, resampled[method] = trial(method, splits)
        except TooSlow:
            continue
        lead = figures[0] - rows.get("AutoSelector", figures)[0]
        rows[method] = [
            *figures,
            lead / (np.std(resampled[method] - resampled["AutoSelector"]) or 1),
        ]
    return pd.DataFrame(rows, ["score", "columns", "noise", "stability", "lead"]).T


def summed_up(results):
    """Each method against the race on the tables where it finished."""
    gaps = results["score"] - results["score"].xs("AutoSelector", level=1).reindex(
        results.index, level=0
    )
    by_method = results.assign(gap=gaps).groupby(level=1)
    means = by_method[["score", "gap", "columns", "noise", "stability"]].mean()
    return means.assign(tables=by_method.size()).sort_values("gap", ascending=False)


def print_results(results):
    for title, tables in [("Tables on which constants were set", TUNED), ("The others", UNSEEN)]:
        print_frame(title, summed_up(results.loc[tables]))
    print_frame("All tables", summed_up(results))
    rows = {}
    for table, own in results.groupby(level=0, sort=False):
        own = own.droplevel(0)
        race, best = own.loc["AutoSelector"], own.drop("AutoSelector")["score"].idxmax()
        cell = "{score:.3f} ({columns:.0f}, {noise:.1f})".format(**race)
        rows[table] = [cell, best, *own.loc[best, ["score", "lead"]].round(3)]
    header = ["race (columns, noise)", "best other", "its score", "its lead in errors"]
    print_frame("By table", pd.DataFrame(rows, header).T)


def quality():
    tables = TUNED + UNSEEN
    print_results(pd.concat(Parallel(-1)(map(delayed(on_table), tables)), keys=tables))


def speed():
    seconds = {}
    for table in TUNED + UNSEEN:
        X, y = noisy(table, 0)
        if len(X) >= LARGE:
            jobs = {"AutoSelector": sl.AutoSelector(), "LightGBM": held_out.booster(y)}
            data = held_out.plain(X), held_out.as_stated(y)
            seconds[table] = {
                n: timed(partial(j.fit, *data), budget=0.2).seconds for n, j in jobs.items()
            }
    print_frame("Seconds", frame := pd.DataFrame(seconds).T)
    with Report() as report:
        own, its = frame.sum()
        report.beside(f"AutoSelector, {len(frame)} tables", own, "one LightGBM fit", its, 1 / 3)


def on_noise():
    """The share of 50 runs that keep nothing."""
    shares = {}
    for n, p in [(60, 2000), (300, 20), (3000, 100)]:
        for n_classes in (0, 2, 5):
            kept = []
            for rng in map(np.random.default_rng, range(1000, 1050)):
                y = rng.integers(n_classes, size=n) if n_classes else rng.normal(size=n)
                kept.append(bool(METHODS["AutoSelector"](rng.normal(size=(n, p)), y)))
            shares.setdefault(f"{n:,} x {p:,}", {})[f"{n_classes or 'no'} classes"] = 1 - np.mean(
                kept
            )
    print_frame("Runs that keep nothing", pd.DataFrame(shares).T, 2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {job.__name__: job for job in (speed, on_noise, quality)}
    for part in sys.argv[1:] or parts:
        parts[part]()
