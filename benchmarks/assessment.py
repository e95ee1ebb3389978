"""How long `assess` takes, and whether it is honest on pure noise."""

import numpy as np
import pandas as pd

from shortlist import StepwiseSelector, assess

from .generated import planted
from .report import Report, print_frame
from .timing import timed

RUNS = 200


def speed(report):
    X, y = planted(5000, 100, 15)
    run = timed(lambda: assess(StepwiseSelector(), X, y))
    report.alone("assess of stepwise, 5,000 x 100", run.seconds)


def honesty(n_true):
    records = []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 100))
        result = assess(StepwiseSelector(), X, X[:, :n_true].sum(axis=1) + rng.normal(size=200))
        honest = np.array(list(result.p_values.values())) < 0.05
        naive = result.selector.model_.pvalues.drop(["Intercept", "x0", "x1", "x2"][: 1 + n_true])
        records.append(
            {
                "runs with a false naive p < 0.05": (naive < 0.05).any(),
                "runs with a false honest p < 0.05": honest[n_true:].any(),
                "true features with an honest p < 0.05": honest[:n_true].mean()
                if n_true
                else np.nan,
                "mean score": result.score,
                "mean baseline": result.score_baseline,
            }
        )
    return pd.DataFrame(records).mean()


if __name__ == "__main__":
    with Report() as report:
        speed(report)
    table = pd.DataFrame({"pure noise": honesty(0), "3 true features": honesty(3)})
    print_frame(f"{RUNS} runs on 200 x 100", table)
