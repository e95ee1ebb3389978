"""Thresholds and ensembles against scikit-learn, and against loops over the compiled peers."""

import numpy as np
from sklearn import feature_selection as fs
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import BaggingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import ShuffleSplit, TunedThresholdClassifierCV
from sklearn.preprocessing import scale

import shortlist as sl

from . import peers
from .agreement import Verdict, same_columns, support, within
from .generated import planted, planted_classes
from .report import FASTEST, Report
from .timing import each_timed, timed


def thresholds(report):
    """We try every threshold and the peer a hundred, so the F1s are close but not equal."""
    X, y = planted_classes(1_000_000, 10, 5)
    model = LogisticRegression().fit(X[:5000], y[:5000])

    def f1(tuned):
        return f1_score(y, tuned.predict(X))

    clf = sl.ThresholdClassifier(FrozenEstimator(model), metric="f1").fit(X[:5000], y[:5000])
    ours = timed(lambda: clf.optimize_threshold(X, y), f1)
    peer = TunedThresholdClassifierCV(model, scoring="f1", cv="prefit", refit=False)
    theirs = {"TunedThresholdClassifierCV": timed(lambda: peer.fit(X, y), f1)}
    report.race("Tuning F1, 1,000,000 rows", ours, theirs, within(0.001, "F1"), {FASTEST: 50})


def voting(report):
    X, y = load_breast_cancer(return_X_y=True)
    X, splitter = scale(X), ShuffleSplit(5, test_size=0.2, random_state=0)
    member, peer = (kind(LogisticRegression(), step=0.1, cv=5) for kind in (sl.RFECV, fs.RFECV))
    ours = timed(lambda: sl.EnsembleFS(member, splitter, threshold=4).fit(X, y), support)
    loop = peers.voting(lambda X, y: support(peer.fit(X, y)), X, splitter, 4)
    theirs = each_timed({"scikit-learn's RFECV": loop}, X, y)
    report.race("Votes of 5 RFECVs, breast cancer", ours, theirs, same_columns, {FASTEST: 10})


def nearly_same_labels(ours, theirs):
    """Each side draws its own rows, so labels near the boundary may differ."""
    share = np.mean(ours == theirs)
    return Verdict(share >= 0.99, f"{share:.1%} of labels")


def bagging(report):
    X, y = planted_classes(10_000, 30, 10)
    splitter = ShuffleSplit(50, train_size=0.8, random_state=0)
    ensemble = sl.HomogeneousEnsemble(splitter, LogisticRegression(), combine="sum")
    peer = BaggingClassifier(
        LogisticRegression(), 50, max_samples=0.8, bootstrap=False, random_state=0
    )

    def fitting(model):
        return timed(lambda: model.fit(X, y), lambda fitted: fitted.predict(X))

    def predicting(model):
        return timed(lambda: model.predict(X))

    for step, run, target in [("fit", fitting, 1), ("predict", predicting, 2)]:
        ours, theirs = run(ensemble), {"BaggingClassifier": run(peer)}
        job = f"50 logistic models, 10,000 x 30, {step}"
        report.race(job, ours, theirs, nearly_same_labels, {FASTEST: target})


def half_samples(report):
    X, y = planted(5000, 100, 15)
    splitter, majority = ShuffleSplit(100, train_size=0.5, random_state=0), 51
    ours = timed(lambda: sl.EnsembleFS(splitter=splitter, threshold=majority).fit(X, y), support)
    members = peers.of_size(len(ours.answer), X, y)
    loops = {name: peers.voting(select, X, splitter, majority) for name, select in members.items()}
    job = "Votes of stepwise on 100 half-samples, 5,000 x 100"
    report.race(job, ours, each_timed(loops, X, y), same_columns, {FASTEST: 1})


if __name__ == "__main__":
    with Report() as report:
        thresholds(report)
        voting(report)
        bagging(report)
        half_samples(report)
