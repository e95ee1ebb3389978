"""The lasso on categories against adelie, which needs an environment of its own.

Set ADELIE_PYTHON to that environment's Python.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from shortlist import LassoSelector

from .agreement import Verdict
from .report import Report
from .timing import Run, Skipped, timed

# It gets each category's dummies already orthonormal, which makes its objective ours.
SCRIPT = """
import json, sys, time, adelie, numpy as np
given = np.load(sys.argv[1])
X, glm = np.asfortranarray(given["X"]), getattr(adelie.glm, sys.argv[2])(given["y"])
options = dict(groups=given["starts"], n_threads=2, progress_bar=False)
def job():
    scores = adelie.cv_grpnet(X, glm, n_folds=10, seed=0, min_ratio=float(given["ratio"]),
                              lmda_path_size=len(given["alphas"]), **options)
    return adelie.grpnet(X, glm, lmda_path=given["alphas"], early_exit=False, **options)
job()
began = time.perf_counter()
state = job()
seconds, place = time.perf_counter() - began, int(given["place"])
print(json.dumps([seconds, (X @ state.betas[place].toarray().ravel()).tolist()]))
"""


def planted(family, n, n_categories, n_levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_levels, size=(n, n_categories))
    eta = sum(rng.normal(size=n_levels)[codes[:, j]] for j in range(5)) / 2
    y = eta + rng.normal(size=n) if family == "gaussian" else 1.0 * (rng.random(n) < expit(eta))
    return pd.DataFrame(codes).add_prefix("x").astype("category"), y


def by_adelie(family, X, y, lasso, place):
    if "ADELIE_PYTHON" not in os.environ:
        return Skipped("ADELIE_PYTHON is not set")
    dummies = (pd.get_dummies(X[name], drop_first=True).to_numpy(float) for name in X)
    blocks = [np.linalg.qr(own - own.mean(axis=0))[0] * len(X) ** 0.5 for own in dummies]
    starts, alphas = np.cumsum([0, *(block.shape[1] for block in blocks)])[:-1], lasso.alphas_
    with tempfile.TemporaryDirectory() as folder:
        path, ratio = Path(folder) / "job.npz", alphas[-1] / alphas[0]
        np.savez(
            path, X=np.hstack(blocks), y=y, starts=starts, alphas=alphas, ratio=ratio, place=place
        )
        printed = subprocess.check_output([os.environ["ADELIE_PYTHON"], "-c", SCRIPT, path, family])
    return Run(*json.loads(printed.splitlines()[-1]))


def same_predictor(ours, theirs):
    gap = np.std(ours - np.array(theirs)) / np.std(ours)
    return Verdict(gap < 0.02, f"linear predictor within {100 * gap:.2g}%")


if __name__ == "__main__":
    with Report() as report:
        for job in [
            ("gaussian", 20_000, 40, 8),
            ("gaussian", 400, 1000, 5),
            ("binomial", 10_000, 30, 6),
        ]:
            (X, y), lasso = planted(*job), LassoSelector(job[0], relax=False)
            seconds = timed(lambda X=X, y=y, lasso=lasso: lasso.fit(X, y)).seconds
            place = int(np.flatnonzero(lasso.alphas_ == lasso.alpha_)[0])
            own = Run(seconds, lasso.model_.linear_predictor(X)[0])
            name = "{}, {:,} rows, {:,} categories of {} levels".format(*job)
            report.race(
                name,
                own,
                {"adelie": by_adelie(job[0], X, y, lasso, place)},
                same_predictor,
                {"adelie": 2},
            )
