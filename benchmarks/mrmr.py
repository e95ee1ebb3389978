"""mRMR against mrmrs, mrmr_selection, praznik, fast-select and feature-engine."""

import fast_select
import mrmr
import numpy as np
import pandas as pd
from feature_engine.selection import MRMR
from scipy import sparse

from shortlist import mRMR

from . import peers
from .agreement import positions, same_columns, same_order, support
from .generated import planted, planted_classes
from .report import Report
from .timing import timed, timed_in_r

K = 30
TARGETS = {"mrmrs": 2, "mrmr_selection": 50, "praznik": 3, "fast-select": 100, "feature-engine": 10}


def fcq(report, X, y, label, slow_peer=False):
    ours = timed(lambda: mRMR("FCQ", K).fit(X, y), positions)
    X = X.toarray() if sparse.issparse(X) else X
    frame, target = peers.as_polars(X, y)
    theirs = {"mrmrs": timed(lambda: peers.rust_fcq(K, frame, target))}
    if slow_peer:
        peer = mrmr.mrmr_regression if y.dtype == float else mrmr.mrmr_classif
        table = pd.DataFrame(X), pd.Series(y)
        theirs["mrmr_selection"] = timed(lambda: peer(*table, K, show_progress=False))
    report.race(f"FCQ, {label}", ours, theirs, same_order, TARGETS)


def mid(report, X, y, label, slow_peer=False):
    ours = timed(lambda: mRMR("MID", K).fit(X, y), positions)
    X = X.toarray() if sparse.issparse(X) else X
    factors = "X <- list2DF(lapply(X, function(x) as.factor(as.integer(x)))); y <- as.factor(y)"
    picks = "positions(names(result$selection))"
    theirs = {"praznik": timed_in_r("praznik", X, y, f"MRMR(X, y, {K})", picks, factors)}
    if slow_peer:
        peer = fast_select.mRMR(K, backend="cpu")
        theirs["fast-select"] = timed(lambda: peer.fit(X, y).top_features_)
    report.race(f"MID, {label}", ours, theirs, same_order, TARGETS)


def knn(report):
    X, y = planted_classes(2000, 50, 10)
    X = pd.DataFrame(X).add_prefix("x")
    ours = timed(lambda: mRMR("MID", 10, mi_estimator="knn").fit(X, y), support)
    peer = MRMR(method="MID", max_features=10, random_state=0)
    theirs = {"feature-engine": timed(lambda: peer.fit(X, y), support)}
    report.race("MID by kNN, 2,000 x 50, k = 10", ours, theirs, same_columns, TARGETS)


def word_counts(n, p):
    """Counts with Zipf's frequencies, and a label that some common words predict."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(20, p + 20)
    words = rng.choice(p, n * 80, p=frequencies / frequencies.sum())
    X = sparse.csr_array((np.ones(len(words), int), (np.arange(n).repeat(80), words)), shape=(n, p))
    signal = X[:, :300] @ rng.normal(size=300)
    return X, (signal > np.median(signal)).astype(int)


if __name__ == "__main__":
    with Report() as report:
        for n, p in [(20_000, 500), (100, 50_000), (1_000_000, 100)]:
            X, y = planted_classes(n, p, 30)
            fcq(report, X, y, f"{n:,} x {p:,}", slow_peer=p == 500)
            levels = np.digitize(X, [-0.84, -0.25, 0.25, 0.84])
            mid(report, levels, y, f"{n:,} x {p:,}, 5 levels", slow_peer=p == 500)
        fcq(report, *planted(20_000, 500, 20), "20,000 x 500, a quantity", slow_peer=True)
        knn(report)
        X, y = word_counts(5000, 10_000)
        fcq(report, X, y, "sparse text, 5,000 x 10,000")
        mid(report, X, y, "sparse text, 5,000 x 10,000")
