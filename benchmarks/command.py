"""The whole command, from a new process, beside the least that any Python tool would pay."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from .generated import planted
from .report import Report
from .timing import timed

AUTO_MPG = Path(__file__).parent.parent / "examples" / "auto-mpg.csv"


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), budget=12)[0]


def start_up(report):
    ours, floor = python("-m", "shortlist", "--help"), python("-c", "import numpy")
    report.beside("--help", ours, "importing NumPy", floor, 1)
    ours = python("-m", "shortlist", "select", AUTO_MPG, "--target", "mpg", "--method", "stepwise")
    floor = python("-c", "import pandas, sklearn.feature_selection")
    report.beside("select on auto-mpg", ours, "importing scikit-learn and pandas", floor, 0.67)


def large_file(report, n_rows):
    with tempfile.TemporaryDirectory() as folder:
        path, (X, y) = Path(folder) / "big.csv", planted(n_rows, 50, 10)
        csv.write_csv(pa.table({f"x{j}": X[:, j] for j in range(50)} | {"y": y}), path)
        ours = python("-m", "shortlist", "select", path, "--target", "y", "--method", "stepwise")
        floor = python("-c", f"from pyarrow import csv; csv.read_csv({str(path)!r})")
        job = f"select on a CSV of {path.stat().st_size / 1e9:.2f} GB"
        report.beside(job, ours, "pyarrow reading it", floor, 0.5)


if __name__ == "__main__":
    with Report() as report:
        start_up(report)
        large_file(report, 1_050_000)
