import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from shortlist.cli.main import main

ROOT = Path(__file__).parent.parent
AUTO_MPG = ROOT / "examples" / "auto-mpg.csv"
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the public tables are not here")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["pandas", "polars", "arrow"])
def as_frame(request):
    """Converts a pandas frame to each kind of frame in turn."""
    return {
        "pandas": lambda frame: frame,
        "polars": pl.from_pandas,
        "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    }[request.param]


@pytest.fixture
def cars():
    return pd.read_csv(AUTO_MPG).drop(columns="car name")


@pytest.fixture
def prepared_cars(cars):
    """Four prepared columns whose fit is widely published."""
    weight, speed = np.log(cars["weight"]), cars["acceleration"]
    X = pd.DataFrame(
        {
            "acceleration": (speed - speed.min()) / (speed.max() - speed.min()),
            "weight": (weight - weight.mean()) / weight.std(ddof=0),
            "orig_2": cars["origin"] == 2,
            "orig_3": cars["origin"] == 3,
        }
    )
    return X, cars["mpg"]


@pytest.fixture(scope="session")
def cancer():
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X), y


@pytest.fixture
def run(capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def select(run):
    def call(path, *options, target="y"):
        # Most tests are about the file, and stepwise's model shows how that was read.
        options = options if "--method" in options else ("--method", "stepwise", *options)
        status, out, err = run("select", path, "--target", target, "--json", *options)
        assert status == 0, err
        return json.loads(out)

    return call


@pytest.fixture
def error(run):
    def call(*arguments):
        status, out, err = run(*arguments)
        assert (status, out) == (2, "")
        (line,) = err.splitlines()
        return line

    return call
