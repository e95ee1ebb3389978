import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from shortlist.catalogue import METHODS
from tests.conftest import AUTO_MPG


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k", "3"], "--k does not apply to stepwise"),
        (
            ["--threshold-in", "0.3", "--threshold-out", "0.1"],
            "--threshold-in 0.3 is above --threshold-out 0.1",
        ),
        (["--exclude", "wieght"], "Did you mean 'weight'?"),
        (["--method", "magic"], "'magic' is not one of"),
        (["--formula", "weight ~ ."], "Give one"),
    ],
)
def test_mistaken_options_get_one_line(options, message, error):
    assert message in error("select", AUTO_MPG, "--target", "mpg", *options)


@pytest.mark.parametrize("method", list(METHODS))
def test_every_method(method, select):
    result = select(AUTO_MPG, "--method", method, "--categorical", "origin", target="MPG")
    assert {"weight", "model year"} <= set(result["selected"])
    assert result["left_out"] == {"car name": "an identifier"}


def test_report_compare_and_fit(run, select, tmp_path):
    result = select(AUTO_MPG, "--report", tmp_path / "r.html", "--resamples", "4", target="mpg")
    assert result["assessment"]["frequencies"]["model year"] == 1
    assert "car name" in (tmp_path / "r.html").read_text(encoding="utf-8")
    compared = json.loads(
        run("compare", AUTO_MPG, "--target", "mpg", "--resamples", "3", "--json")[1]
    )
    assert (len(compared["rows"]), compared["agreed"]) == (4, ["weight", "model year"])
    formula = "mpg ~ minmax(acceleration) + scale(log(weight), ddof=0) + C(origin)"
    assert {"20.7608", "5.0494", "-5.8764", "0.840", "8.47"} <= set(
        run("fit", AUTO_MPG, "--formula", formula)[1].split()
    )


def imported_by(*arguments):
    code = (
        "import sys; from shortlist.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    )
    output = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, check=True
    )
    return set(output.stdout.decode().split())


def test_only_what_is_needed_is_imported():
    assert not {"numpy", "pandas", "sklearn"} & imported_by("--help")
    heavy = {"numba", "matplotlib", "statsmodels", "formulaic", "dask"}
    command = ("select", AUTO_MPG, "--target", "mpg")
    assert heavy & imported_by(*command) == {"numba"}
    assert not heavy & imported_by(*command, "--method", "stepwise")


def test_overdispersed_counts_print_their_true_log_likelihood(run, tmp_path, rng):
    table = pd.DataFrame({"a": rng.normal(size=150)})
    table["y"] = rng.poisson(np.exp(2 + table["a"] / 2) * rng.gamma(1, 1, 150))
    table.to_csv(tmp_path / "t.csv", index=False)
    model = smf.glm("y ~ a", table, family=sm.families.Poisson())
    plain, scaled = model.fit(), model.fit(scale="X2")
    words = run("fit", tmp_path / "t.csv", "--formula", "y ~ a", "--family", "Poisson")[1].split()
    assert {f"{plain.llf:.5g}", f"{scaled.bse['a']:.3f}"} <= set(words)


@pytest.mark.parametrize("first", ["no", "yes"])
def test_event_does_not_depend_on_a_parquet_dictionarys_order(first, select, tmp_path, rng):
    x = np.sort(rng.normal(size=100)) * (1 if first == "no" else -1)
    y = np.where(x + rng.normal(size=100) / 2 > 0, "yes", "no")
    pq.write_table(pa.table({"x": x, "y": pa.array(y).dictionary_encode()}), tmp_path / "t.parquet")
    assert (y[0], select(tmp_path / "t.parquet")["model"]["classes"]) == (first, ["no", "yes"])
