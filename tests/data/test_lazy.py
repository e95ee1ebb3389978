import os
import signal
import threading
import time

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

import shortlist as sl
from shortlist.cli.main import main
from shortlist.data.lazy import LazyRows
from shortlist.kernels.workers import Workers
from tests.oracles import random_table

pytestmark = pytest.mark.filterwarnings("ignore:Separation")

STREAMED = [
    (sl.StepwiseSelector(), "gaussian"),
    (sl.StepwiseSelector("backward", criterion="bic"), "binomial"),
    (sl.StepwiseSelector(max_features=2), "multinomial"),
    (sl.StepwiseSelector(family="poisson", max_features=2), "poisson"),
    (sl.BestSubsetSelector(n_best=3), "gaussian"),
    (sl.RFE(), "gaussian"),
    (sl.mRMR("FCQ", 4), "multinomial"),
    (sl.mRMR("MID", 4), "gaussian"),
    (sl.mRMR("JMI", 4), "binomial"),
]


def awkward_table(family):
    """Sorted by the target, with gaps, weights of 0, and a level in only the last rows."""
    X, y = random_table(0, n=1200, family=family)
    table = X.assign(y=y, w=np.arange(1200) % 7 / 3).sort_values("y", ignore_index=True)
    table.loc[::13, "v1"], table.loc[5:40, "shade"] = np.nan, None
    table.loc[1150:, "size"] = "huge"
    return table


def write_parts(table, folder, cuts):
    for i, (start, stop) in enumerate(zip([0, *cuts], [*cuts, len(table)], strict=True)):
        part = pa.Table.from_pandas(table, preserve_index=False)[start:stop]
        pq.write_table(part, folder / f"part-{i}.parquet", row_group_size=500)
    return ds.dataset(folder)


def assert_same(selector, lazy, table, **roles):
    got, want = clone(selector).fit(lazy, "y", **roles), clone(selector).fit(table, "y", **roles)
    assert got.selected_features_ == want.selected_features_
    assert_allclose(got.ranking_, want.ranking_)
    if hasattr(got, "model_"):
        assert got.model_.llf == pytest.approx(want.model_.llf, rel=1e-9)
    if hasattr(got, "relevance_"):
        assert_allclose(got.relevance_, want.relevance_, rtol=1e-8)
    return got


@pytest.mark.parametrize("missing", ["drop", "indicator"])
@pytest.mark.parametrize(("selector", "family"), STREAMED, ids=str)
def test_any_partitioning_gives_the_answer_in_memory(selector, family, missing, tmp_path):
    table, selector = awkward_table(family), clone(selector).set_params(missing=missing)
    assert_same(selector, write_parts(table, tmp_path, [0, 1, 700, 700]), table, sample_weight="w")


def test_dask_collections_and_lazy_transform(tmp_path):
    X, y = random_table(0, n=500, categories=False)
    want = sl.RFE(LinearRegression()).fit(X, y)
    frame, array = (
        dd.from_pandas(X.assign(y=y), npartitions=4),
        da.from_array(X.to_numpy(), chunks=(130, 4)),
    )
    dataset = write_parts(X.assign(y=y), tmp_path, [200])
    for lazy, target in [
        (frame, "y"),
        (frame.drop(columns="y"), frame["y"]),
        (array, y),
        (array, da.from_array(y, 77)),
        (dataset, "y"),
    ]:
        got = sl.RFE(LinearRegression()).fit(lazy, target)
        assert_allclose(
            [got.estimator_.intercept_, *got.estimator_.coef_],
            [want.estimator_.intercept_, *want.estimator_.coef_],
        )
        reduced = got.transform(lazy)
        assert type(reduced) is type(lazy)
        values = reduced.to_table().to_pandas() if lazy is dataset else reduced.compute()
        assert_allclose(values, want.transform(X))


def test_filtered_and_hive_partitioned_datasets(tmp_path):
    X, y = random_table(0, n=600)
    table = X.assign(y=y)
    table.to_parquet(tmp_path, partition_cols=["size"])
    dataset = ds.dataset(tmp_path, partitioning="hive")
    table = table[dataset.schema.names]
    assert_same(sl.StepwiseSelector(), dataset, table)
    assert_same(
        sl.StepwiseSelector(),
        dataset.filter(ds.field("v0") > X["v0"].median()),
        table[X["v0"] > X["v0"].median()],
    )


@pytest.mark.parametrize(
    ("selector", "categories", "passes"),
    [
        (sl.StepwiseSelector(), False, 1),
        (sl.BestSubsetSelector(), True, 2),
        (sl.mRMR("FCQ", 3), False, 1),
        (sl.mRMR("MID", 3), False, 4),
    ],
)
def test_number_of_passes(selector, categories, passes, tmp_path, monkeypatch):
    X, y = random_table(0, categories=categories)
    calls, original = [], LazyRows.reduce
    monkeypatch.setattr(LazyRows, "reduce", lambda *given: calls.append(1) or original(*given))
    selector.fit(write_parts(X.assign(y=y), tmp_path, [50]), "y")
    assert len(calls) == passes


@pytest.mark.parametrize(
    "selector",
    [
        sl.RFECV(),
        sl.SequentialSelector(),
        sl.AGA(),
        sl.EnsembleFS(),
        sl.mRMR("RFCQ", 2),
        sl.RFE(DecisionTreeRegressor()),
        sl.StepwiseSelector(formula="y ~ ."),
    ],
    ids=repr,
)
def test_other_methods_say_that_they_need_memory(selector):
    X, y = random_table(0, categories=False)
    with pytest.raises(TypeError, match="needs all rows in memory"):
        selector.fit(dd.from_pandas(X.assign(y=y), npartitions=2), "y")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # Without this, the scheduler's status page would listen on every interface.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    # A worker that is slow to restart must not be given up.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with patience, LocalCluster(n_workers=2, **options) as local:
        yield local


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


@pytest.mark.xdist_group("cluster")
class TestOnACluster:
    @pytest.mark.parametrize(("selector", "family"), STREAMED[:2] + STREAMED[4:8], ids=str)
    def test_same_selection(self, client, selector, family, tmp_path):
        table, selector = awkward_table(family), clone(selector).set_params(missing="indicator")
        assert_same(selector, write_parts(table, tmp_path, [0, 333]), table, sample_weight="w")
        assert_same(selector, dd.from_pandas(table, npartitions=10), table, sample_weight="w")
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    @pytest.mark.parametrize("reader", [ds.dataset, dd.read_parquet])
    @pytest.mark.parametrize("damage", ["footer", "pages", "column", "type"])
    def test_bad_file_is_named(self, client, damage, reader, tmp_path):
        X, y = random_table(0, n=900, categories=False)
        table, bad = X.assign(y=y), tmp_path / "part-1.parquet"
        write_parts(table, tmp_path, [300, 600])
        content = bad.read_bytes()
        if damage in ("footer", "pages"):
            bad.write_bytes(
                content[:-20] if damage == "footer" else content[:4] + b"\xff" * 500 + content[504:]
            )
        else:
            (table.drop(columns="v2") if damage == "column" else table.assign(v2="a")).to_parquet(
                bad
            )
        with pytest.raises((ValueError, OSError), match=r"part-1\.parquet"):
            sl.StepwiseSelector().fit(reader(tmp_path), "y")

    def test_refits_get_the_data_once(self, client, monkeypatch):
        X, y = random_table(0, categories=False)
        sent, scatter = [], Client.scatter
        monkeypatch.setattr(Client, "scatter", lambda *a, **k: sent.append(1) or scatter(*a, **k))
        selectors = [
            sl.SequentialSelector(DecisionTreeRegressor(), n_features_to_select=3, n_jobs=-1),
            sl.EnsembleFS(n_jobs=-1),
        ]
        with joblib.parallel_config(backend="dask"):
            spread = [clone(selector).fit(X, y).selected_features_ for selector in selectors]
            assessed = sl.assess(sl.StepwiseSelector(), X, y, n_resamples=4, n_jobs=-1)
        assert len(sent) == 3
        assert spread == [s.set_params(n_jobs=1).fit(X, y).selected_features_ for s in selectors]
        assert assessed.p_values == pytest.approx(
            sl.assess(sl.StepwiseSelector(), X, y, n_resamples=4).p_values
        )

    def test_command_runs_on_the_scheduler(self, cluster, tmp_path, capsys):
        write_parts(awkward_table("gaussian"), tmp_path, [400])
        arguments = ["select", str(tmp_path), "--target", "y", "--max-features", "1"]
        assert main([*arguments, "--scheduler", cluster.scheduler_address]) == main(arguments) == 0
        first, second = (
            line for line in capsys.readouterr().out.splitlines() if line.startswith("Selected")
        )
        assert first == second

    def test_refits_survive_the_loss_of_every_copy_of_the_data(self, client):
        def slowly(shared, task):
            time.sleep(0.1)
            return shared[task]

        workers, processes = Workers(np.arange(40) ** 2, -1), client.run(os.getpid)
        with joblib.parallel_config(backend="dask"):
            results = workers.map(slowly, range(40))
            first = next(results)
            for process in processes.values():
                os.kill(process, signal.SIGKILL)
            assert [first, *results] == [task**2 for task in range(40)]
            with pytest.raises(IndexError):
                list(workers.map(slowly, [0, 40]))
        assert not set(processes) & set(client.nthreads())

    def test_answer_survives_a_stopped_worker(self, client, tmp_path):
        table, started = awkward_table("gaussian").dropna(), tmp_path / "started"

        def slowly(part):
            started.touch()
            time.sleep(0.05)
            return part

        def stop_one():
            deadline = time.monotonic() + 30
            while not started.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(0.4)
            os.kill(processes[min(processes)], signal.SIGTERM)

        processes = client.run(os.getpid)
        frame = dd.from_pandas(table, npartitions=30).map_partitions(slowly, meta=table[:0])
        stopper = threading.Thread(target=stop_one)
        stopper.start()
        assert_same(sl.StepwiseSelector(), frame, table)
        stopper.join()
        assert min(processes) not in client.nthreads()
