"""One table gives one result, whatever holds it and however its rows are ordered or cut."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import shortlist as sl
from shortlist.data.categories import agreed_order

SORTED = {"size": ["high", "low", "mid"], "y": ["no", "yes"]}
DECLARED = {"size": ["low", "mid", "high"], "y": ["yes", "no"]}


def cases(n=240):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=n), "noise": rng.normal(size=n)})
    table["count"], table["flag"] = rng.poisson(3, n), rng.random(n) < 0.5
    table["size"] = rng.choice(SORTED["size"], n)
    signal = table["a"] + table["flag"] + 2 * (table["size"] == "low") - table["count"] / 2
    return table.assign(y=np.where(signal > rng.logistic(size=n), "yes", "no"))


def typed(table, levels, ordered=False):
    return table.astype({name: pd.CategoricalDtype(v, ordered) for name, v in levels.items()})


def own_categories(part):
    return part.astype(dict.fromkeys(SORTED, "category"))


def ranked_own_categories(part):
    """Each part lists the levels that it has, and the middle one."""
    part = typed(part, DECLARED, True)
    unused = {"low", "high"} - set(part["size"])
    return part.assign(size=part["size"].cat.remove_categories(sorted(unused)))


def arrow(part):
    return pa.Table.from_pandas(part, preserve_index=False)


def encoded(part):
    """With dictionaries in order of appearance."""
    columns = {name: pa.array(part[name].tolist()) for name in part}
    return pa.table({k: v.dictionary_encode() if k in SORTED else v for k, v in columns.items()})


def polars(parts, dtypes):
    return pl.from_pandas(pd.concat(parts)).cast(dtypes)


def delayed(parts):
    frame = dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0], verify_meta=False)
    return frame.assign(**{name: frame[name].cat.as_unknown() for name in SORTED})


def files(parts, folder):
    folder.mkdir()
    for i, part in enumerate(parts):
        pq.write_table(part, folder / f"part-{i}.parquet", row_group_size=70)
    return folder


def in_memory_and_on_disk(name, convert):
    return {
        f"{name} in Arrow": lambda p, _: pa.concat_tables(map(convert, p)),
        f"{name} in a dataset": lambda p, f: ds.dataset(files(map(convert, p), f)),
        f"{name} in Dask's Parquet": lambda p, f: dd.read_parquet(files(map(convert, p), f)),
    }


UNDECLARED = {
    "text": lambda p, _: pd.concat(p),
    "nullable": lambda p, _: pd.concat(p).convert_dtypes(),
    "Arrow-backed": lambda p, _: encoded(pd.concat(p)).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical": lambda p, _: own_categories(pd.concat(p)),
    "Polars text": lambda p, _: polars(p, {}),
    "Polars categorical": lambda p, _: polars(p, dict.fromkeys(SORTED, pl.Categorical)),
    "record batch": lambda p, _: encoded(pd.concat(p)).to_batches()[0],
    "Dask known": lambda p, _: dd.from_pandas(
        own_categories(pd.concat(p, ignore_index=True)), npartitions=len(p)
    ),
    "Dask unknown": lambda p, _: delayed(list(map(own_categories, p))),
    **in_memory_and_on_disk("dictionaries", encoded),
    **in_memory_and_on_disk("own categories", lambda part: arrow(own_categories(part))),
}
WITH_AN_ORDER = {
    "pandas order": lambda p, _: typed(pd.concat(p), DECLARED),
    "Arrow-backed order": lambda p, _: arrow(typed(pd.concat(p), DECLARED, True)).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "Polars enum": lambda p, _: polars(p, {k: pl.Enum(v) for k, v in DECLARED.items()}),
    "Dask order": lambda p, _: delayed([typed(part, DECLARED) for part in p]),
    **in_memory_and_on_disk("pandas order", lambda part: arrow(typed(part, DECLARED))),
    **in_memory_and_on_disk(
        "ranked", lambda part: arrow(ranked_own_categories(part)).replace_schema_metadata()
    ),
}


def arrangements(table):
    rng = np.random.default_rng(1)
    for rows, cuts in [
        (table.sort_values(["y", "size"], ascending=False), [20, 130]),
        (table.sort_values(["y", "size"], ascending=False), []),
        (table.sort_values(["size", "y"]), [1, 50, 170]),
        (table.iloc[rng.permutation(len(table))], np.sort(rng.choice(200, 2, replace=False)) + 1),
    ]:
        yield [rows.iloc[start:stop] for start, stop in pairwise([0, *cuts, len(rows)])]


def ways_to_pass(held, name):
    yield held, "y"
    # An Arrow column on its own has left behind the note of pandas' order.
    if isinstance(held, ds.Dataset) or name == "pandas order in Arrow":
        return
    names = list(cases().columns[:-1])
    X = held.select(names) if isinstance(held, pa.Table | pa.RecordBatch) else held[names]
    yield X, held["y"]
    if name in UNDECLARED:
        yield X, np.array(pd.Series(np.asarray(held["y"])).tolist())


@pytest.mark.parametrize("name", UNDECLARED | WITH_AN_ORDER)
def test_one_table_gives_one_result(name, tmp_path):
    table, levels = cases(), SORTED if name in UNDECLARED else DECLARED
    stepwise, mrmr = sl.StepwiseSelector(include=range(5)), sl.mRMR("JMI", 3)
    want = stepwise.fit(typed(table, levels), "y").model_
    picks, relevance = mrmr.fit(table, "y").selected_features_, mrmr.relevance_
    assert want.classes == levels["y"]
    for i, parts in enumerate(arrangements(table)):
        held = (UNDECLARED | WITH_AN_ORDER)[name](parts, tmp_path / str(i))
        for X, y in ways_to_pass(held, name) if i == 0 else [(held, "y")]:
            got = stepwise.fit(X, y).model_
            assert (got.classes, list(got.params.index)) == (want.classes, list(want.params.index))
            assert_allclose(got.params, want.params, rtol=1e-6)
    assert mrmr.fit(held, "y").selected_features_ == picks
    assert_allclose(mrmr.relevance_, relevance)


@pytest.mark.parametrize("name", ["Polars categorical", "dictionaries in Arrow", "Polars enum"])
def test_formulas_see_the_same_levels(name):
    table, selector = cases(), sl.StepwiseSelector(formula="y ~ a + size")
    want = selector.fit(typed(table, SORTED if name in UNDECLARED else DECLARED)).model_.params
    held = (UNDECLARED | WITH_AN_ORDER)[name](next(arrangements(table)), None)
    pd.testing.assert_series_equal(selector.fit(held).model_.params, want, rtol=1e-6)


def test_a_categorical_target_keeps_its_order_beside_any_table():
    table = typed(cases(), DECLARED, True)
    X, y = table[["a", "noise"]], table["y"]
    lazy = dd.from_pandas(y, npartitions=5)
    for held in (X, da.from_array(X.to_numpy(), (70, 2)), dd.from_pandas(X, npartitions=3)):
        for target in (y, y.array, pd.CategoricalIndex(y), pa.array(y), lazy):
            assert sl.StepwiseSelector().fit(held, target).model_.classes == DECLARED["y"]


def test_a_null_in_a_dictionary_is_a_gap():
    table, selector = cases(), sl.StepwiseSelector(include="size", missing="indicator")
    table.loc[::9, "size"] = None
    column = pa.array(table["size"]).dictionary_encode(null_encoding="encode")
    held = arrow(table).set_column(4, "size", column)
    assert_allclose(selector.fit(held, "y").model_.params, selector.fit(table, "y").model_.params)


def test_conflicting_orders_are_sorted():
    assert agreed_order([("b", "a"), ("a", "b"), ()], True) == ["a", "b"]
    assert agreed_order([("m", "a"), ("z", "m")], True) == ["z", "m", "a"]
    assert agreed_order([("m", "a"), ("z", "m")], False) == ["a", "m", "z"]


def test_columns_of_a_parquet_frame_serve_as_target_weights_and_offset(tmp_path, rng):
    table = pd.DataFrame(rng.normal(size=(400, 6)), columns=list("abcdeo"))
    table = table.assign(w=rng.random(400), y=rng.poisson(np.exp(table["a"] + table["o"])))
    frame = dd.read_parquet(
        files([arrow(table[i : i + 100]) for i in range(0, 400, 100)], tmp_path / "t")
    )
    selector = sl.StepwiseSelector(family="poisson", include="a", max_features=1)
    want = selector.fit(table, "y", sample_weight="w", offset="o").model_.params
    X = frame.drop(columns=["y", "w", "o"])
    for column in (
        lambda name: frame[name],
        lambda name: frame[name].to_dask_array(),
        lambda name: frame[name].repartition(npartitions=3),
        lambda name: table[name].to_numpy(),
    ):
        got = selector.fit(X, column("y"), sample_weight=column("w"), offset=column("o"))
        assert_allclose(got.model_.params, want)
    with pytest.raises(ValueError, match="X has 400 rows but y has 399"):
        selector.fit(X, table["y"][1:])


def test_a_record_batch_is_a_table():
    table = arrow(cases())
    selector = sl.StepwiseSelector().fit(table.to_batches()[0], "y")
    assert list(selector.feature_names_in_) == table.column_names[:-1]
    assert selector.transform(table.to_batches()[0]).equals(selector.transform(table))
    for stream, cure in [(table.to_reader(), "read_all"), (ds.dataset(table).scanner(), "dataset")]:
        with pytest.raises(TypeError, match=cure):
            selector.fit(stream, "y")


@pytest.mark.parametrize("column", ["a", "noise", "size", None])
def test_transform_of_a_filtered_dataset(column, tmp_path):
    cases().to_parquet(tmp_path, partition_cols=["size"])
    dataset = ds.dataset(tmp_path, partitioning="hive")
    if column:
        dataset = dataset.filter(ds.field(column) > ("high" if column == "size" else 0))
    selector = sl.StepwiseSelector(include="a", max_features=1).fit(dataset, "y")
    reduced, want = selector.transform(dataset), dataset.to_table(["a"])
    assert (reduced.schema.names, reduced.count_rows()) == (["a"], len(want))
    assert reduced.to_table().equals(want)
    assert reduced.head(3).equals(want[:3])
    assert pa.Table.from_batches(reduced.to_batches()).equals(want)
