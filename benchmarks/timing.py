"""One way to time a job, in Python and in R: a warm-up, then the best of the repeats."""

import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

BUDGET = 1.0
MOST_REPEATS = 300


class Run(NamedTuple):
    seconds: float
    answer: Any


class Skipped(NamedTuple):
    reason: str


def timed(job, answer=lambda result: result, budget=BUDGET):
    """`answer` reads the job's result, off the clock."""
    time.sleep(0.12)  # lets the previous job's BLAS threads stop spinning
    job()
    times = []
    while sum(times) < budget and len(times) < MOST_REPEATS:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return Run(min(times), answer(result))


def each_timed(peers, X, y, budget=BUDGET):
    return {name: timed(partial(select, X, y), budget=budget) for name, select in peers.items()}


def timed_in_r(package, X, y, job, answer, setup=""):
    """`job` sees the frame `X` and `y`; `answer` turns its `result` into a list of numbers.

    In `answer`, `positions(names)` gives the columns' positions, counted from 0.
    """
    if not shutil.which("Rscript"):
        return Skipped("Rscript was not found")
    if subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True).returncode:
        return Skipped(f"R has no package {package}")
    n, p = X.shape
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "columns"
        with path.open("wb") as file:
            for column in (*X.T, y):
                column.astype(np.float64).tofile(file)
        script = f"""
            library({package})
            columns <- file("{path.as_posix()}", "rb")
            X <- list2DF(lapply(1:{p}, function(j) readBin(columns, "double", {n})))
            names(X) <- paste0("x", 1:{p})
            y <- readBin(columns, "double", {n})
            close(columns)
            positions <- function(chosen) match(chosen, names(X)) - 1
            {setup}
            job <- function() {job}
            result <- job()
            times <- c()
            while (sum(times) < {BUDGET} && length(times) < {MOST_REPEATS}) {{
                start <- as.numeric(Sys.time())
                result <- job()
                times <- c(times, as.numeric(Sys.time()) - start)
            }}
            cat(sprintf("%.17g", c(min(times), {answer})))"""
        printed = subprocess.check_output(["Rscript", "-e", script], text=True)
    seconds, *numbers = map(float, printed.split())
    return Run(seconds, numbers)
