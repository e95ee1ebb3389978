"""Every selector through every interface, on shapes that no other suite uses.

Peers get the form that suits them best. None takes a category whole, so a table with text is
run twice: as it is, with no peer, and as dummies for both sides.
"""

import sys
import tracemalloc
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from sklearn import feature_selection as fs
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline

import shortlist as sl

from . import peers, tables
from .agreement import same_columns, same_fit, same_once_converged, support
from .generated import planted
from .report import Report, print_frame, span, times
from .timing import each_timed, timed

K = 5
BUDGET = 0.25
TARGET = 2


class Contest(NamedTuple):
    ours: Any
    y: np.ndarray
    peers: dict[str, Callable]
    rule: Callable


def numeric(n, p):
    X, y = planted(n, p, K, correlation=0.3, noise=2, seed=7)
    return pd.DataFrame(X * np.linspace(1, 3, p) + 5).add_prefix("c"), y


def categorical(n, p):
    X, y = numeric(n, p)
    return X.apply(lambda c: pd.qcut(c, 6, labels=list("abcdef")).astype(str)), y


def shapes():
    for name, make, n, p in [
        ("tiny", numeric, 60, 8),
        ("tall", numeric, 30_000, 40),
        ("categories", categorical, 3000, 20),
    ]:
        for rows in (n, 10 * n):
            yield f"{name} {rows:,} x {p}", *make(rows, p)
    for p in (700, 7000):
        yield f"wide 150 x {p:,}", *numeric(150, p)
    for name, X, y in tables.load(["wine quality", "ames"]):
        yield f"{name} {len(X):,} x {X.shape[1]}", X, y.to_numpy()


def cases():
    for name, X, y in shapes():
        yield name, X, y
        if tables.text_columns(X):
            dummies = pd.DataFrame(tables.one_hot(X)[0]).add_prefix("c")
            yield f"{name}, as {dummies.shape[1]} numbers", dummies, y


def forms(X):
    yield "pandas", X
    yield "Polars", pl.from_pandas(X)
    if not tables.text_columns(X):
        for dtype in ("float64", "float32"):
            for order in "CF":
                yield f"{dtype} {order}", np.array(X, dtype, order=order)


def contests(X, y):
    """Yield each job's name and its Contest, whose peers take the encoded array."""
    A, p, labels = tables.one_hot(X)[0], X.shape[1], (y > np.median(y)).astype(int)
    has_text = bool(tables.text_columns(X))

    def wrapper(kind, peer_kind, estimator, target, **options):
        # Only the built-in model reads text.
        ours, peer = (
            kind(None if has_text else estimator, **options),
            peer_kind(estimator, **options),
        )
        namesake = {"scikit-learn": lambda A, y: support(peer.fit(A, y))}
        return Contest(ours, target, namesake, same_once_converged(peer, A, target))

    forward = sl.StepwiseSelector("forward", threshold_in=1, max_features=K)
    for job, target in [("Stepwise", y), ("Stepwise, classes", labels)]:
        yield job, Contest(forward, target, peers.of_size(K, A, target), same_fit(A, target))
    if p <= 40:
        yield (
            "Best subset",
            Contest(sl.BestSubsetSelector("bic"), y, peers.by_bic(A, y), same_fit(A, y)),
        )
    converted = peers.as_polars(A, y)
    fcq = {"mrmrs": lambda *_: peers.rust_fcq(K, *converted)}
    yield "mRMR", Contest(sl.mRMR("FCQ", K), y, fcq, same_columns)
    step = max(1, p // 10)
    yield "RFE", wrapper(sl.RFE, fs.RFE, Ridge(), y, n_features_to_select=K, step=step)
    options = {"step": step, "scoring": "neg_log_loss"}
    yield "RFECV, classes", wrapper(sl.RFECV, fs.RFECV, LogisticRegression(), labels, **options)
    kinds = sl.SequentialSelector, fs.SequentialFeatureSelector
    options = {"n_features_to_select": 2, "cv": KFold(shuffle=True, random_state=0)}
    yield "Sequential", wrapper(*kinds, Ridge(), y, **options)
    yield (
        "AGA",
        Contest(sl.AGA(metric="r2", max_generations=5, max_features=K), y, {}, same_columns),
    )
    splitter, majority = ShuffleSplit(5, train_size=0.9, random_state=0), 3
    members = peers.of_size(K, A, y)
    loops = {name: peers.voting(select, A, splitter, majority) for name, select in members.items()}
    ours = sl.EnsembleFS(forward, splitter, threshold=majority)
    yield "Ensemble", Contest(ours, y, loops, same_fit(A, y))


def peak_megabytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def through_each(report, job, contest, X, inputs):
    """Our run at the slowest interface, and its cell. Every interface must pick the same."""
    fits = {form: partial(contest.ours.fit, data, contest.y) for form, data in inputs.items()}
    pipeline = make_pipeline(clone(contest.ours))
    fits["Pipeline"] = lambda: pipeline.fit(X, contest.y)[-1]
    runs = {form: timed(fit, support, BUDGET) for form, fit in fits.items()}
    slowest = max(runs, key=lambda form: runs[form].seconds)
    peak = peak_megabytes(fits.get("float64 C", fits["pandas"]))
    cell = [span(runs[slowest].seconds), slowest, f"{peak:.0f} MB" if peak >= 1 else "<1 MB"]
    for form, run in runs.items():
        if not (verdict := same_columns(runs["pandas"].answer, run.answer)).agrees:
            cell.append(f"{form} {report.checked(f'{job}, pandas against {form}', verdict)}")
    return runs[slowest], ", ".join(cell)


def against_peers(report, job, contest, A, ours):
    """The cell with the ratio to the fastest peer that agrees, and any that differ."""
    agreeing, cell = {}, []
    for name, run in each_timed(contest.peers, A, contest.y, BUDGET).items():
        if (verdict := contest.rule(ours.answer, run.answer)).agrees:
            agreeing[name] = run.seconds / ours.seconds
        else:
            cell.append(f"{name} {report.checked(f'{job}, against {name}', verdict)}")
    if agreeing:
        name = min(agreeing, key=agreeing.get)
        ratio = times(agreeing[name])
        cell.insert(0, f"**{ratio}** {name}" if agreeing[name] < TARGET else f"{ratio} {name}")
    return "; ".join(cell)


def print_cells(caption, cells):
    print_frame(caption, pd.DataFrame(cells.values(), pd.Index(list(cells), name="table")))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    ratios, costs = defaultdict(dict), defaultdict(dict)
    with Report() as report:
        for table, X, y in cases():
            if sys.argv[1:] and not table.startswith(tuple(sys.argv[1:])):
                continue
            inputs = dict(forms(X))
            for name, contest in contests(X, y):
                job = f"{name} on {table}"
                ours, costs[table][name] = through_each(report, job, contest, X, inputs)
                if contest.peers and not tables.text_columns(X):
                    A = inputs["float64 C"]
                    ratios[table][name] = against_peers(report, job, contest, A, ours)
        print_cells(f"The fastest peer's time over our slowest; bold is under {TARGET}x", ratios)
        print_cells("Our slowest time, its interface, and peak allocation", costs)
