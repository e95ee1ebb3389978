import multiprocessing
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
from sklearn.base import clone
from threadpoolctl import threadpool_info

import shortlist as sl
from shortlist.kernels.compiler import kernel
from shortlist.search import least_squares_tree
from tests.oracles import random_table

SELECTORS = [
    sl.StepwiseSelector(),
    sl.BestSubsetSelector(),
    sl.mRMR(k=4),
    sl.mRMR("FCQ", 4),
    sl.RFECV(),
]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


def picks(selector):
    """On a table large enough for our own threads to be used."""
    X, y = random_table(0, n=20_000, p=8, family="binomial")
    return clone(selector).fit(X, y).selected_features_


def test_concurrent_fits_agree_and_restore_blas():
    want = list(map(picks, SELECTORS))
    before = [pool["num_threads"] for pool in threadpool_info()]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(picks, SELECTORS * 2)) == want * 2
    assert [pool["num_threads"] for pool in threadpool_info()] == before


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_after_a_fork():
    want = list(map(picks, SELECTORS))
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.map_async(picks, SELECTORS).get(120) == want


def test_best_subsets_do_not_depend_on_how_threads_share_the_search(monkeypatch):
    X, y = random_table(0, n=60, p=24, categories=False)
    selector = sl.BestSubsetSelector(all_sizes=True, n_best=3)
    monkeypatch.setattr(least_squares_tree, "thread_count", lambda: 1)
    alone = clone(selector).fit(X, y).subsets_
    for name, value in [("thread_count", lambda: 3), ("FIRST_BUDGET", 100), ("LAST_BUDGET", 2000)]:
        monkeypatch.setattr(least_squares_tree, name, value)
    assert [s.features for s in selector.fit(X, y).subsets_] == [s.features for s in alone]


ENDLESS = """
import numpy as np, shortlist as sl
from shortlist.selectors import best_subset
from contextlib import nullcontext

def announce(status):
    if status.startswith("best so far"):
        print(status, flush=True)

best_subset.progress = lambda *_: nullcontext(announce)
rng = np.random.default_rng(0)
sl.BestSubsetSelector("aic", time_limit=None).fit(rng.normal(size=(500, 200)), rng.normal(size=500))
"""


@posix_only
def test_ctrl_c_ends_an_endless_search():
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": hear_ctrl_c}
    with subprocess.Popen([sys.executable, "-c", ENDLESS], **pipes) as process:
        try:
            for _ in range(3):
                process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_kernels_compile_where_no_cache_can_be_written():
    source = {}
    exec("def double(x): return 2 * x", source)  # a function with no file has no cache folder
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(source["double"])
    assert kernel(source["double"])(21) == 42
