"""Best subset against R's leaps and abess, and how its time grows."""

import warnings

import numpy as np
import pandas as pd

from shortlist import BestSubsetSelector

from . import peers, tables
from .agreement import DEVIANCE_TOLERANCE, Verdict, deviance, same_columns, support, within
from .generated import planted, planted_classes
from .report import FASTEST, Report, print_frame, span
from .timing import each_timed, timed, timed_in_r

EXACT = 1e-6


def near_the_optima(ours, theirs):
    """Ours are proven, so a peer may fall short of them, but one that beats them is our fault."""
    excess = np.divide(theirs, ours) - 1
    if excess.min() < -EXACT:
        return Verdict(False, f"it beats our optimum of size {excess.argmin() + 1}")
    verdict = within(DEVIANCE_TOLERANCE, "each RSS")(ours, theirs)
    if verdict.agrees:
        return verdict
    return Verdict(
        False, f"another job: up to {excess.max():.1%} over the best RSS", other_job=True
    )


def every_size(report, job, X, y, largest, target):
    """leaps is exact. abess is not, and gives one size a fit."""
    selector = BestSubsetSelector(all_sizes=True, min_features=1, max_features=largest)
    ours = timed(lambda: selector.fit(X, y), lambda fit: [each.deviance for each in fit.subsets_])
    leaps = f"regsubsets(X, y, nvmax = {largest}, really.big = TRUE)"
    searches = [peers.abess_for(y, support_size=[size + 1]) for size in range(largest)]
    theirs = {
        "leaps": timed_in_r("leaps", X, y, leaps, "summary(result)$rss"),
        "abess": timed(
            lambda: [select(X, y) for select in searches],
            lambda subsets: [deviance(X, y, columns) for columns in subsets],
        ),
    }
    rules = {"leaps": within(EXACT, "each RSS"), "abess": near_the_optima}
    report.race(job, ours, theirs, rules, {FASTEST: target})


def by_bic(X, y, time_limit=60):
    return timed(lambda: BestSubsetSelector("bic", time_limit=time_limit).fit(X, y))


def same_as_proven(selector, theirs):
    if not selector.optimal_:
        return Verdict(False, f"ours is not proven, gap {selector.gap_:.3g}")
    return same_columns(support(selector), theirs)


def optimum(report, job, X, y, target):
    ours, theirs = by_bic(X, y), each_timed(peers.by_bic(X, y), X, y)
    report.race(job, ours, theirs, same_as_proven, {FASTEST: target})


def growth():
    cases = {
        "as above": {},
        "noise 5": {"noise": 5},
        "noise 20": {"noise": 20},
        "correlation 0": {"correlation": 0},
        "correlation 0.9": {"correlation": 0.9},
    }
    times = pd.DataFrame(index=pd.Index(list(cases), name="1,000 rows, 10 true"))
    for p in (40, 60, 80, 100, 120):
        results = (by_bic(*planted(1000, p, 10, **options), 20) for options in cases.values())
        times[f"{p} columns"] = [
            span(seconds) if fit.optimal_ else "over 20 s" for seconds, fit in results
        ]
    print_frame("The time to prove the BIC optimum", times)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with Report() as report:
        every_size(report, "Every size of 40", *planted(1000, 40, 10), 40, 100)
        for _, X, y in tables.load(["diabetes64"]):
            every_size(report, "diabetes64 up to size 8", X.to_numpy(), y.to_numpy(), 8, 5)
        for p, k, target in [(80, 10, 5), (100, 50, 5), (100, 10, 0)]:
            optimum(report, f"BIC optimum of {p}, {k} true", *planted(1000, p, k), target)
        optimum(report, "Logistic BIC optimum of 20", *planted_classes(1000, 20, 10), 1)
        growth()
