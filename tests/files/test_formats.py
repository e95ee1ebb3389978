from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from shortlist.cli import job
from shortlist.files.reading import FileOptions, open_source
from tests.files.conftest import estimates, expected


def read(path, **options):
    return open_source(path, FileOptions(**options), "y", lambda _: False).data.to_pydict()


@pytest.fixture(params=["loaded", "streamed"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(job, "SMALL_CELLS", 10)
    (path := tmp_path / "parts").mkdir()
    return path


def test_parquet_files_differ_in_order_and_type(folder, table, select):
    table.loc[:29, "v0"] = table["v0"][:30].round()
    first = table[:30].astype({"v0": int, "shade": "category"})
    first.to_parquet(folder / "a.parquet", index=False)
    table[30:].iloc[:, ::-1].to_parquet(folder / "b.parquet", index=False)
    assert estimates(select(folder, "--include", "v0")) == expected(table)


def test_parquet_column_of_no_type_in_the_first_file(folder, table, select):
    table[:10].assign(v0=None).to_parquet(folder / "a.parquet", index=False)
    table[10:].to_parquet(folder / "b.parquet", index=False)
    assert "v0[missing]" in estimates(select(folder, "--include", "v0"))


def test_parquet_column_that_the_first_file_lacks(folder, table, run):
    table[:10].drop(columns="v0").to_parquet(folder / "a.parquet", index=False)
    table[10:].to_parquet(folder / "b.parquet", index=False)
    _, out, err = run("select", folder, "--target", "y", "--json")
    assert "a.parquet lacks 'v0'" in err or f"Read v0 as missing in {folder}" in out


def test_parquet_file_that_does_not_fit_is_named(folder, table, error):
    table.to_parquet(folder / "a.parquet")
    table.assign(v0="text").to_parquet(folder / "b.parquet")
    assert "b.parquet does not fit" in error("select", folder, "--target", "y")


def test_parquet_with_no_rows(folder, table, error):
    table[:0].to_parquet(folder / "a.parquet")
    assert "no rows" in error("select", folder, "--target", "y")


@pytest.mark.parametrize("writer", ["polars", "pandas"])
def test_partitioned_folder(writer, folder, table, select):
    table["batch"] = np.arange(80) % 2
    if writer == "polars":
        pl.from_pandas(table).write_parquet(folder, partition_by=["size", "batch"])
    else:
        table.to_parquet(folder, partition_cols=["size", "batch"], index=False)
    options = ["--include", "v0,size,batch"]
    table.to_parquet(whole := folder.parent / "whole.parquet")
    assert estimates(select(folder, *options)) == pytest.approx(estimates(select(whole, *options)))


def test_long_identifier_beside_decimals(folder, table, select, rng):
    columns = {name: pa.array(table[name]) for name in table}
    columns["v0"] = pa.array([Decimal(f"{value:.2f}") for value in table["v0"]])
    columns["account"] = pa.array(rng.integers(2**60, 2**62, 80))
    pq.write_table(pa.table(columns), folder / "a.parquet")
    assert estimates(select(folder, "--include", "v0")) == expected(table)


def workbook(path, rows, merges=()):
    book = openpyxl.Workbook()
    book.active.append(["y", "lookup"])
    book.active.sheet_state = "hidden"
    book.active = sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    for cells in merges:
        sheet.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize("decimal", [",", None])
def test_workbook_numbers_stay_whatever_the_decimal_mark(decimal, tmp_path):
    rows = [["x", "mixed", "word", "y"], [1.235, 1.235, 1.5, 1], [-2.5, "2,5", "a", 2]]
    assert read(workbook(tmp_path / "t.xlsx", rows), decimal=decimal) == {
        "x": [1.235, -2.5],
        "mixed": [1.235, 2.5],
        "word": ["1.5", "a"],
        "y": [1, 2],
    }


def test_merged_cells_fill_their_rows(tmp_path):
    rows = [
        ["A title"],
        ["site", "a", "b", "y"],
        ["N", 1, 2, 3],
        [None, 4, None, 5],
        ["S", 6, 7, 8],
    ]
    path = workbook(tmp_path / "t.xlsx", rows, ["A1:D1", "A3:A4", "B4:C4"])
    assert read(path) == {"site": ["N", "N", "S"], "a": [1, 4, 6], "b": [2, 4, 7], "y": [3, 5, 8]}


@pytest.mark.parametrize("suffix", ["dta", "sav", "zsav", "por", "xpt", "sas7bdat"])
def test_statistics_packages(suffix, table, select, error, tmp_path):
    path, writer = tmp_path / f"t.{suffix}", {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix)
    if not hasattr(pyreadstat, f"write_{writer}"):
        pytest.skip("this pyreadstat cannot write the format")
    getattr(pyreadstat, f"write_{writer}")(table, path)
    found = estimates(select(path, "--include", "v0"))
    assert list(found.values()) == pytest.approx(list(expected(table).expected.values()))
    path.write_bytes(b"not such a file")
    assert f"cannot be read as a .{suffix} file" in error("select", path, "--target", "y")


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_value_labels(suffix, tmp_path):
    columns = {"y": [1, 2, 9, 1], "age": [30, 99, 41, 85], "scale": [1, 4, 9, 5]}
    columns["hours"] = [0, 99, 20, 40]
    labels = {
        "y": {1: "well", 2: "ill", 9: "Don't know"},
        "age": {99: "refused"},
        "scale": {1: "never", 9: "always"},
        "hours": {0: "none", 99: "99 or more"},
    }
    path = tmp_path / f"t.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(
        pd.DataFrame(columns), path, variable_value_labels=labels
    )
    assert read(path) == columns | {"y": ["well", "ill", None, "well"], "age": [30, None, 41, 85]}
    assert read(path, keep_codes=True) == columns


def test_user_missing_values_are_gaps(tmp_path):
    frame = pd.DataFrame({"x": [1.0, 5, 8], "y": ["a", "", "b"]})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", missing_ranges={"x": [{"lo": 7, "hi": 9}]})
    assert read(tmp_path / "t.sav") == {"x": [1, 5, None], "y": ["a", None, "b"]}
    frame = pd.DataFrame({"y": [1, "a", 2]})
    pyreadstat.write_dta(frame, tmp_path / "t.dta", missing_user_values={"y": ["a"]})
    assert read(tmp_path / "t.dta") == {"y": [1, None, 2]}


def test_arff(tmp_path, error):
    head = "% A comment\n@relation r\n@attribute 'a b' real\n@attribute y {'not so',so}\n"
    (path := tmp_path / "t.arff").write_text(head + "@data\n1.5,'not so'\n?,so\n2,?\n")
    assert read(path) == {"a b": [1.5, None, 2], "y": ["not so", "so", None]}
    path.write_text(head + "@attribute note string\n@data\n1,so,x\n")
    assert "save those as CSV" in error("select", path, "--target", "y")
