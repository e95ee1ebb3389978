"""Parquet larger than the memory used: 10,000,000 x 100, which is 8 GB as float64.

Each job runs in a process of its own, so that its peak memory is its own.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import shortlist

from .agreement import positions, same_order
from .generated import planted
from .report import Report, print_frame
from .timing import timed

ROWS_A_FILE = 250_000
N_FILES = 40


def write(path):
    X, y = planted(ROWS_A_FILE, 100, 15, seed=int(path.stem))
    table = pa.table({f"x{j}": X[:, j] for j in range(100)} | {"y": y})
    pq.write_table(table, path, row_group_size=125_000, use_dictionary=False)


def scan(dataset):
    return sum(batch.num_rows for batch in dataset.to_batches())


def scan_by_row_group(dataset):
    """pyarrow's own scanner reads far ahead, which on few cores can be the slower way."""
    groups = [group for file in dataset.get_fragments() for group in file.split_by_row_group()]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return sum(pool.map(lambda group: group.to_table(use_threads=False).num_rows, groups))


JOBS = {
    "scan": scan,
    "scan by row group": scan_by_row_group,
    "stepwise": lambda dataset: shortlist.StepwiseSelector().fit(dataset, "y"),
    "FCQ": lambda dataset: shortlist.mRMR("FCQ", 15).fit(dataset, "y"),
}


def measure(job, files):
    JOBS[job](ds.dataset(files[:1]))
    start = time.perf_counter()
    JOBS[job](ds.dataset(files))
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def against_polars(report, files):
    """Every side starts from the files."""
    # Imported here so that the peers add nothing to the peak memory of the other processes.
    import mrmr.polars
    import polars as pl

    from .peers import rust_fcq

    pl.pearson_corr = pl.corr  # the peer still calls it by the name that Polars has dropped

    def with_mrmrs():
        frame = pl.read_parquet(files)
        return rust_fcq(15, frame.drop("y"), frame["y"])

    def with_mrmr_selection():
        names = mrmr.polars.mrmr_regression(pl.read_parquet(files), "y", 15, show_progress=False)
        return [int(name[1:]) for name in names]

    ours = timed(lambda: JOBS["FCQ"](ds.dataset(files)), positions)
    theirs = {"mrmrs": timed(with_mrmrs), "mrmr_selection": timed(with_mrmr_selection)}
    job = f"FCQ from Parquet, {len(files) * ROWS_A_FILE:,} x 100"
    report.race(job, ours, theirs, same_order, {"mrmr_selection": 5})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Report() as report:
        files = [Path(folder) / f"{number}.parquet" for number in range(N_FILES)]
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            list(pool.map(write, files))
        results = pd.DataFrame(index=list(JOBS))
        for count in (N_FILES // 10, N_FILES // 2, N_FILES):
            columns = [f"{count * ROWS_A_FILE:,} rows, s", f"peak GB at {count * ROWS_A_FILE:,}"]
            results[columns] = [apart(measure, job, files[:count]) for job in JOBS]
        print_frame("Time and peak memory", results, 2)
        seconds = results.iloc[:, -2]
        for job in ("stepwise", "FCQ"):
            label = f"{job}, {N_FILES * ROWS_A_FILE:,} x 100"
            report.beside(label, seconds[job], "the faster scan", seconds[:2].min(), 0.5)
        against_polars(report, files[:4])
