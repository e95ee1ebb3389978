import csv
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shortlist.files import writing
from shortlist.files.inert import inert_between
from shortlist.files.reading import FileOptions, open_source
from shortlist.files.source import in_memory
from tests.conftest import AUTO_MPG

DESTINATIONS = [("--output", "out.csv"), ("--output", "out.parquet"), ("--report", "out.html")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "nowhere/out.csv"], "folder that exists"),
        (["--output", AUTO_MPG], "would overwrite"),
        (["--report", AUTO_MPG], "would overwrite"),
    ],
)
def test_mistaken_destinations_get_one_line(options, message, error):
    assert message in error("select", AUTO_MPG, "--target", "mpg", *options)


def test_output_has_every_row_as_it_came_and_no_live_formula(select, tmp_path):
    rows = [
        ["007", "-1.50", "=1+1", "1"],
        ["010", "?", "@x", ""],
        *[[f"{i}", "2.0", "ok", f"{i % 7}"] for i in range(11, 30)],
    ]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["code", "+x", "note", "y"], *rows])
    for name in ("out.csv", "out.parquet"):
        select(tmp_path / "t.csv", "--include", "code,+x,note", "--output", tmp_path / name)
    rows[0][2], rows[1][2] = "'=1+1", "'@x"
    assert list(csv.reader((tmp_path / "out.csv").read_text().splitlines())) == [
        ["code", "'+x", "note", "y"],
        *rows,
    ]
    assert pq.read_table(tmp_path / "out.parquet").to_pylist()[0] == {
        "code": "007",
        "+x": -1.5,
        "note": "=1+1",
        "y": 1,
    }


def test_failed_write_leaves_the_earlier_file(error, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("The disk is full.")

    (tmp_path / "out.csv").write_text("earlier")
    monkeypatch.setattr(writing, "_batches", fail)
    assert "disk is full" in error(
        "select", AUTO_MPG, "--target", "mpg", "--quiet", "--output", tmp_path / "out.csv"
    )
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("out.csv", "earlier")
    ]


@pytest.mark.parametrize(("option", "name"), DESTINATIONS)
def test_read_only_file_and_loop_of_links_are_refused(option, name, error, tmp_path):
    (path := tmp_path / name).write_text("earlier")
    path.chmod(0o444)
    assert "is read-only" in error("select", AUTO_MPG, "--target", "mpg", option, path)
    assert path.read_text() == "earlier"
    (loop := tmp_path / f"loop-{name}").symlink_to(loop)
    assert loop.name in error("select", AUTO_MPG, "--target", "mpg", option, loop)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process with no warning")
def test_termination_leaves_nothing(tmp_path):
    code = """
import pathlib, signal, sys
from shortlist.files.atomic import whole_or_nothing
with whole_or_nothing(pathlib.Path(sys.argv[1])) as part:
    part.write_text("half")
    signal.raise_signal(signal.SIGTERM)
"""
    ended = subprocess.run([sys.executable, "-c", code, tmp_path / "out.csv"], check=False)
    assert (ended.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])


@pytest.mark.parametrize(
    "cell", ["-10°C", "+3.5 kg", "-2 m/s", "-₹5", "-1'234", "-inf", "-", "a;-5", "a, -b", "x=1"]
)
def test_what_is_no_formula_is_unchanged(cell):
    assert inert_between(",")(cell) == inert_between(";")(cell) == cell


@pytest.mark.parametrize(
    ("cell", "separator", "written"),
    [
        ("\uff1d1+1", ",", "'\uff1d1+1"),
        ("\uff20SUM(A1)", ",", "'\uff20SUM(A1)"),
        ("-1+1", ",", "'-1+1"),
        ("-2*SUM(A1)", ",", "'-2*SUM(A1)"),
        ("x;=1+1", ",", "x;'=1+1"),
        ("x,@a\t+b", ";", "x,'@a\t'+b"),
        ("x\n=1+1", "\t", "x\n'=1+1"),
    ],
)
def test_formulas_are_made_inert(cell, separator, written):
    assert inert_between(separator)(cell) == written


def opened(path):
    return open_source(path, FileOptions(), "y", lambda _: False)


def save(path, columns, separator=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(
            [list(columns), *zip(*columns.values(), strict=True)]
        )
    return path


@pytest.mark.parametrize(
    ("cell", "stored"),
    [
        *((text, text) for text in ["-007", "+15551234567", "+9007199254740993", "$007"]),
        *((text, text) for text in ["9007199254740993.0", "9,007,199,254,740,993", "1e999"]),
        ("0.12345678901234567891", "0.12345678901234567891"),
        ("1.000000000000000056e-01", 0.1),
        ("0.30000000000000004", 0.1 + 0.2),
        ("+5", 5),
        (".05", 0.05),
    ],
)
def test_parquet_loses_nothing_of_a_cell(cell, stored, tmp_path):
    source = opened(save(tmp_path / "t.csv", {"x": [cell, "NA"], "y": [1, 2]}))
    writing.write_columns(source, ["x"], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["x"].to_pylist() == [stored, None]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
@pytest.mark.parametrize("seed", range(12))
def test_written_file_reads_back_the_same(seed, suffix, tmp_path):
    rng, n = np.random.default_rng(seed), 40
    words = ["red, dark", 'a "b"', "two\nlines", "x;z", "NA", "größe", "it's", "a\tb", "a|b"]
    columns = {
        "real": (rng.normal(size=n) * 10.0 ** rng.integers(-12, 12, n)).tolist(),
        "whole": rng.integers(-(10**14), 10**14, n).tolist(),
        "degrees": [f"{v:+.2f}°C" for v in rng.normal(0, 20, n)],
        "word": rng.choice(words, n).tolist(),
    }
    columns = {k: [v if rng.random() > 0.1 else None for v in own] for k, own in columns.items()}
    columns["y"] = rng.normal(size=n).round(4).tolist()
    if seed % 4:
        path = save(tmp_path / "t.csv", columns, ",;\t"[seed % 4 - 1])
    else:
        del columns["degrees"]
        pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    names = [*rng.permutation(list(columns)[:-1])[: rng.integers(1, 5)].tolist(), "y"]
    if "degrees" in columns:
        columns["degrees"] = [cell and float(cell[:-2]) for cell in columns["degrees"]]
    writing.write_columns(opened(path), names, tmp_path / f"out{suffix}")
    read_back = in_memory(opened(tmp_path / f"out{suffix}").data)
    assert read_back.to_pydict() == {name: columns[name] for name in names}


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_a_thousands_mark_does_not_come_back_as_a_decimal_one(suffix, tmp_path):
    path, written = tmp_path / "in.csv", tmp_path / f"out{suffix}"
    path.write_text("price;rate;y\n1.234;0,5;1\n987;1,25;2\n12.500;2,5;3\n")
    writing.write_columns(opened(path), ["price", "y"], written)
    assert opened(written).data["price"].to_pylist() == [1234, 987, 12500]
