import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from shortlist.cli import job
from shortlist.files.codes import find_codes
from tests.files.conftest import estimates

CONTAINERS = ["t.csv", "t.csv.gz", "t.xlsx", "t.parquet", "streamed.parquet"]


@pytest.fixture(params=CONTAINERS)
def saved(request, tmp_path, monkeypatch):
    def save(frame):
        path = tmp_path / request.param
        if path.stem == "streamed":
            monkeypatch.setattr(job, "SMALL_CELLS", 10)
        write = {".xlsx": frame.to_excel, ".parquet": frame.to_parquet}.get(path.suffix)
        (write or frame.to_csv)(path, index=False)
        return path

    return save


@pytest.mark.parametrize("kind", [str, "category"])
def test_spelt_gaps_are_no_class_of_the_target(kind, saved, table, select):
    table["y"] = np.where(table["y"] > table["y"].median(), "yes", "no")
    table.loc[:7, "y"] = ["NA", "n/a", "#N/A", "NaN", "Null", "?", " na", ""]
    result = select(path := saved(table.astype({"y": kind})), "--categorical", "shade")
    assert (result["n_rows"], result["model"]["classes"]) == (72, ["no", "yes"])
    assert "Dropped 8 rows with no y." in result["notes"]
    assert "NA" in select(path, "--keep-codes", "--max-features", "1")["model"]["classes"]


@pytest.mark.parametrize("classes", [["-", ".", "None", "some"], ["alternative", "null"]])
def test_other_words_stay_classes(classes, table, select, tmp_path):
    table.assign(y=np.resize(classes, 80)).to_csv(tmp_path / "t.csv", index=False)
    assert select(tmp_path / "t.csv")["model"]["classes"] == classes


def test_codes_are_gaps_and_stop_the_target(saved, table, select, error, tmp_path):
    table.loc[:2, "y"] = table.loc[2:6, "v1"] = -200
    table.loc[10:12, "v2"] = 99999.9
    table.replace([-200, 99999.9], np.nan).to_csv(tmp_path / "blank.csv", index=False)
    path, options = saved(table), ["--include", "v1,v2"]
    assert "--na -200, or fit them with --keep-codes" in error("select", path, "--target", "y")
    result = select(path, *options, "--na", "-200")
    assert estimates(result) == pytest.approx(estimates(select(tmp_path / "blank.csv", *options)))
    assert "Read 99999.9 as missing in v2; --keep-codes changes that." in result["notes"]
    kept = select(path, *options, "--keep-codes")
    assert (kept["n_rows"], "v1[missing]" in estimates(kept)) == (80, False)


def test_codes_are_written_as_they_came(table, select, tmp_path):
    table.loc[:4, "v1"] = -999
    table.to_csv(tmp_path / "t.csv", index=False)
    select(tmp_path / "t.csv", "--include", "v1", "--output", tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["v1"].tolist() == table["v1"].tolist()


def codes_in(values, extra, kind=np.float64):
    column = np.array([*values, *extra * 6], kind)
    return find_codes(pa.table({"x": column}), ["x"]).get("x", [])


RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=300)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((50 + 10 * NORMAL, [code]) for code in (-99, -999, 999, 9999, 99999.9, -200, -99.9)),
        (1000 + 200 * NORMAL, [-200]),
        (30 * NORMAL, [-200]),
        (40_000 * np.exp(NORMAL), [-99]),
        (NORMAL, [-999, -99, 999]),
        (RNG.integers(1, 11, 300), [98, 99]),
        (RNG.integers(1, 3, 300), [9]),
        (RNG.integers(1, 6, 300), [-9, -8]),
    ],
)
def test_codes_are_found(values, codes, kind):
    assert codes_in(values, codes, kind) == pytest.approx(codes)


@pytest.mark.parametrize(
    ("values", "extra"),
    [
        ([0] * 280 + [594, 2174, 3103, 7298, 7688, 15024, 20051], [99999]),
        (RNG.integers(18, 80, 300), [99]),
        (RNG.integers(65, 80, 300), [99]),
        (1000 + NORMAL, [0]),
        ([1] * 50, [-1]),
        ([0] * 200 + [100] * 20, [-100]),
        ((80 * NORMAL).clip(-190), [-200]),
        ([4.99, 9.99, 14.99, 19.99] * 20, [99.99]),
        (RNG.integers(0, 6, 300), [9]),
        (RNG.integers(0, 20, 300) * 50, [-100, -50]),
        ([*NORMAL, 999], []),
    ],
)
def test_honest_values_are_no_codes(values, extra):
    assert codes_in(values, extra) == []


def test_code_that_is_plain_in_one_column_counts_in_the_others():
    columns = {"plain": NORMAL.copy(), "wide": np.linspace(2, 1500, 300), "once": NORMAL.copy()}
    columns["plain"][:9] = columns["wide"][:9] = columns["once"][0] = -200
    assert find_codes(pa.table(columns), list(columns)) == {name: [-200] for name in columns}
