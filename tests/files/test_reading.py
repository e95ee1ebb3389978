import csv
import gzip
import io
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from shortlist import StepwiseSelector
from shortlist.cli import job
from tests.files.conftest import estimates, expected


def padded(table):
    quoted = table.assign(shade='"' + table["shade"] + '"').astype(str)
    return "\n".join(" , ".join(row) + " " for row in [list(table), *quoted.to_numpy()])


def with_thousands(table, decimal, group):
    swap = str.maketrans({".": decimal, ",": group})
    spelt = table.assign(v0=[f"{v:,.2f}".translate(swap) for v in table["v0"]])
    return spelt.to_csv(index=False, sep=";", decimal=decimal)


SPELLINGS = {
    "semicolons": lambda t: t.to_csv(index=False, sep=";"),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "crlf and a bom": lambda t: "\ufeff" + t.to_csv(index=False, lineterminator="\r\n"),
    "bare returns": lambda t: t.to_csv(index=False, lineterminator="\r"),
    "all quoted": lambda t: t.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "padded": padded,
    "blank rows": lambda t: (
        "\n\n" + t.to_csv(index=False).replace("\n", "\n\n,,,,,,\n", 9) + " \n,,\n"
    ),
    "trailing separators": lambda t: t.to_csv(index=False).replace("\n", ",\n"),
    "some trailing separators": lambda t: (
        t.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "a title": lambda t: "Cars, all of them\nExported:,2024-01-05,,,,,\n\n" + t.to_csv(index=False),
    "decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda t: t.to_csv(index=False, decimal=","),
    "thousands": lambda t: with_thousands(t, ".", ","),
    "continental thousands": lambda t: with_thousands(t, ",", "."),
    "spaced thousands": lambda t: with_thousands(t, ",", "\u00a0"),
    "currency": lambda t: t.assign(v0=[f"${v:,.2f}" for v in t["v0"]]).to_csv(index=False),
    "padded by a spreadsheet": lambda t: (
        t.to_csv(index=False, sep=";", decimal=",").replace("\n", ";;,,,,,\n") + ";;;;;;;;,,,\n"
    ),
    "padded after the last name": lambda t: t.to_csv(index=False).replace("\n", ";;\r\n"),
    "runs of spaces and tabs": lambda t: (
        "  " + t.to_csv(index=False, sep=" ").replace(" ", "   ").replace(",   ", ", ")
    ).replace("   ", " \t", 40),
    "doubled tabs": lambda t: (
        t.to_csv(index=False, sep="\t").replace("\t-", "\t\t-").replace("red, dark", '"red, dark"')
    ),
    "an index": lambda t: t.to_csv(),
    "row names with no header cell": lambda t: t.to_csv()[1:],
    "upper case": lambda t: t.rename(columns={"y": "Y"}).to_csv(index=False),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_file_as_people_save_it(spelling, table, select, tmp_path):
    (tmp_path / "DATA.CSV").write_bytes(SPELLINGS[spelling](table).encode())
    assert estimates(select(tmp_path / "DATA.CSV", "--include", "V0")) == expected(table)


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.tsv.bz2", "t.csv.xz", "t.zip", "t.PARQUET", "t.xlsx", "-"]
)
def test_other_containers(name, table, select, tmp_path, monkeypatch):
    path, options = tmp_path / name, []
    if name == "-":
        path = name
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(table.to_csv(index=False).encode()))
        )
    elif name == "t.xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"read me": [1]}).to_excel(book, sheet_name="Notes")
            table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        options = ["--sheet", "data"]
    else:
        (table.to_parquet if name == "t.PARQUET" else table.to_csv)(path, index=False)
    assert estimates(select(path, "--include", "v0", *options)) == expected(table)


def test_missing_cells_and_other_decisions_are_listed(table, select, tmp_path):
    table["v1"] = table["v1"].astype(object)
    table.loc[:9, "v1"], table.loc[79, "y"] = ["?", "NA", "n/a", "#N/A", " "] * 2, np.nan
    extras = {
        "n": range(1, 81),
        "CustomerID": np.arange(80) ** 2 + 900,
        "who": [f"p{i}" for i in range(80)],
    }
    extras |= {"when": ["3/1/2020", "14/1/2020"] * 40, "flat": 7, "twice": table["y"] * 2}
    table.assign(**extras).to_csv(tmp_path / "t.csv", index=False)
    result = select(tmp_path / "t.csv", "--include", "v1")
    assert result["left_out"] == {
        "n": "a row counter",
        "CustomerID": "an identifier",
        "who": "an identifier",
        "when": "a date",
        "flat": "a constant",
    }
    assert (result["format_version"], result["n_rows"], result["likely_leaks"]) == (
        1,
        79,
        ["twice"],
    )
    assert "v1[missing]" in estimates(result)
    assert all("--" in note or "no y" in note for note in result["notes"])
    assert (
        "n"
        not in select(tmp_path / "t.csv", "--consider", "n", "--exclude", "twice,who")["left_out"]
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda t: t.assign(v1=["12..5", *t["v1"][1:]]).to_csv(index=False),
            "'v1' is numbers, but data row 1 has '12..5'",
        ),
        (lambda t: 'y,a,b\nu,"open,v\nw,x,z"\n', "Line 2 opens a quote"),
        (
            lambda t: t.to_csv(index=False) + "Total,5\n",
            "Line 82 has 2 cells where the header has 7",
        ),
        (lambda t: 'y,b\n1,"open\n2,x\n3,x\n', "Line 2 opens a quote"),
        (lambda t: 'y,a,b\n1,2,"open\n2,3,x\n3,4,5" pipe\n4,5,x\n', "Line 2 opens a quote"),
        (lambda t: t.to_csv(index=False) + "1,2,3,4,Total,,5\n", "marked 'Total'"),
        (lambda t: "a;y\n60;1\n1.230;2\n738;4\n", "--decimal"),
        (lambda t: "a;y\n1,234;1\n2,500;2\n3,100;4\n", "--decimal"),
        (
            lambda t: t.rename(columns={"v1": "v0"}).to_csv(index=False),
            "Duplicate column names: 'v0'",
        ),
        (lambda t: t.rename(columns={"y": "yy"}).to_csv(index=False), "Did you mean 'yy'?"),
        (lambda t: "a\tthe y\n1\t2\n2\t3\n3\t5\n", "'y' is not a column"),
        (lambda t: t[:0].to_csv(index=False), "no rows"),
        (lambda t: "", "empty"),
        (lambda t: t.assign(y=1).to_csv(index=False), "only one value"),
    ],
)
def test_bad_files_get_one_line(spoil, message, table, error, tmp_path):
    (tmp_path / "t.csv").write_text(spoil(table))
    assert message in error("select", tmp_path / "t.csv", "--target", "y")


def with_column(table, cells):
    return table.assign(v1=[cells(i, v) for i, v in enumerate(table["v1"].abs())]).to_csv(
        index=False
    )


@pytest.mark.parametrize(
    "cells",
    [
        lambda i, v: f"${v}" if i else v,
        lambda i, v: f"+{v}%",
        lambda i, v: f"₹{v}",
        lambda i, v: f"{v} m2",
    ],
)
def test_numbers_with_a_unit_are_read(cells, table, select, tmp_path):
    (tmp_path / "t.csv").write_text(with_column(table, cells), encoding="utf-8")
    want = StepwiseSelector(include="v1").fit(table.assign(v1=table["v1"].abs()), "y").model_.params
    assert estimates(select(tmp_path / "t.csv", "--include", "v1")) == pytest.approx(want.to_dict())


@pytest.mark.parametrize(
    "cells",
    [
        lambda i, v: f"${v}" if i else "12 kg",
        lambda i, v: f"({v})" if i % 2 else v,
        lambda i, v: f"{v}-" if i % 2 else v,
        lambda i, v: f"USD {v}",
        lambda i, v: f"<0.{i}" if i % 4 == 1 else v,
        lambda i, v: f"{v:.2f}".replace(".", ",") if i % 2 else v,
        lambda i, v: v if i % 4 else ["#DIV/0!", "#REF!", "#VALUE!"][i % 3],
    ],
)
def test_numbers_that_cannot_be_read_are_never_left_out_silently(cells, table, error, tmp_path):
    (tmp_path / "t.csv").write_text(with_column(table, cells))
    assert "'v1' is numbers, but data row" in error("select", tmp_path / "t.csv", "--target", "y")


def test_codes_stay_apart_and_say_nothing_of_decimal_marks(select, tmp_path):
    rows = [
        f'1.{100 + i},"1,2",{["1.1", "1.10"][i % 2]},{-999.0 if i % 3 == 0 else i % 7},{i * i % 11}'
        for i in range(30)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["a,t,code,b,y", *rows, "NA,NA,NA,NA,NA"]))
    options = ["--exclude", "t", "--categorical", "code", "--include", "a,code,b", "--na", "-999"]
    result = select(tmp_path / "t.csv", *options, "--output", tmp_path / "out.parquet")
    assert {"code[T.1.10]", "b[missing]"} <= set(estimates(result))
    assert pq.read_table(tmp_path / "out.parquet")["a"].to_pylist()[::30] == [1.1, None]


def test_header_is_found_past_a_line_that_names_the_target(table, select, tmp_path):
    (tmp_path / "t.csv").write_text(
        "Target,y\nExport; v1\n" + table[["v0", "size", "y"]].to_csv(index=False)
    )
    assert estimates(select(tmp_path / "t.csv", "--include", "v0")) == expected(
        table[["v0", "size", "y"]]
    )


def test_saved_index_is_left_out_but_a_rank_is_not(table, select, tmp_path):
    table.assign(rank=table["v1"].rank(method="first")).sort_values("y")[::2].to_parquet(
        tmp_path / "t.parquet"
    )
    assert select(tmp_path / "t.parquet")["left_out"] == {"__index_level_0__": "an identifier"}


def test_another_encoding_must_be_named(table, error, select, tmp_path):
    table.rename(columns={"v0": "größe"}).to_csv(tmp_path / "t.csv", index=False, encoding="cp1252")
    assert "--encoding" in error("select", tmp_path / "t.csv", "--target", "y")
    assert (
        "größe"
        in select(tmp_path / "t.csv", "--encoding", "cp1252", "--include", "größe")["selected"]
    )


def test_damaged_files_never_give_a_traceback(table, run, tmp_path, rng):
    pieces = [
        b",",
        b";",
        b'"',
        b"\n",
        b"\r",
        b"\t",
        b"\0",
        b"\xff",
        b" ",
        b"",
        b"1e999",
        b"-",
        b"$",
        b"\x1b[2J",
    ]
    clean = table[:25].to_csv(index=False).encode()
    for trial in range(150):
        data = bytearray(clean)
        for at in rng.integers(0, len(clean) if trial % 3 else 40, rng.integers(1, 4)):
            data[at : at + rng.integers(0, 3)] = pieces[rng.integers(len(pieces))]
        path = tmp_path / (
            "t.csv" if trial % 10 else rng.choice(["t.gz", "t.xlsx", "t.parquet", "t.zip"])
        )
        path.write_bytes(gzip.compress(data)[:-9] if path.suffix == ".gz" else data)
        status, out, err = run("select", path, "--target", "y", "--quiet")
        assert "\x1b" not in out + err
        assert (status, out[:8]) == (0, "Selected") or (status, err.count("\n"), err[:6]) == (
            2,
            1,
            "Error:",
        )


def test_large_parquet_is_streamed_or_loaded_with_a_notice(
    table, run, select, tmp_path, monkeypatch
):
    monkeypatch.setattr(job, "SMALL_CELLS", 10)
    (folder := tmp_path / "parts").mkdir()
    table[:30].to_parquet(folder / "a.parquet", index=False)
    table[30:].to_parquet(folder / "b.parquet", index=False)
    assert (
        "Loading all 80 rows" in run("select", folder, "--target", "y", "--method", "sequential")[2]
    )
    monkeypatch.setattr(job.Job, "frame", None)
    result = select(folder, "--include", "v0", "--output", tmp_path / "out.parquet")
    assert estimates(result) == expected(table)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out.parquet"), table[[*result["columns"], "y"]]
    )
