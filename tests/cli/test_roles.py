"""--weights, --offset, --groups and --time, and what the command notices by itself."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from shortlist import StepwiseSelector
from tests.conftest import AUTO_MPG

ASSESS = ("--assess", "--resamples", "8")


@pytest.fixture
def saved(tmp_path):
    def save(table, name="t.csv"):
        (table.to_csv if name.endswith("csv") else table.to_parquet)(tmp_path / name, index=False)
        return tmp_path / name

    return save


@pytest.fixture
def visits(rng):
    table = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "exposure"])
    table["w"], table["who"] = rng.uniform(500, 1500, 400), np.arange(400) // 10 + 100
    frailty = rng.normal(size=40)[table["who"] - 100] / 2
    return table.assign(y=rng.poisson(np.exp(table["a"] / 2 + table["exposure"] + frailty)))


def errors(result):
    return [row["std_error"] for row in result["model"]["coefficients"]]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_roles_are_the_librarys(name, visits, saved, select, run, tmp_path):
    options = ["--family", "poisson", "--weights", "W", "--offset", "exposure", "--groups", "who"]
    selector = StepwiseSelector(family="poisson").fit(visits, "y", "w", "exposure", "who")
    path = saved(visits, name)
    for more in ([], ASSESS):
        result = select(path, *options, *more, "--output", tmp_path / "out.csv")
        assert errors(result) == pytest.approx(list(selector.model_.bse))
        assert (result["weights"], result["groups"], result["time"]) == ("w", "who", None)
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["a", "exposure", "w", "who", "y"]
    assert "clustered by 40 groups" in run("fit", path, "--formula", "y ~ a", *options)[1]
    compared = run(
        "compare", path, "--target", "y", *options[2:4], *options[6:], "--resamples", "2", "--json"
    )
    assert not {"w", "who"} & set(json.loads(compared[1])["votes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--weights", "ww"], "Did you mean 'w'"),
        (["--weights", "a"], "negative values"),
        (["--groups", "y"], "names the target"),
        (["--offset", "exposure"], "Set --family to one of"),
        (["--offset", "exposure", "--method", "mrmr"], "--offset does not apply to mRMR"),
        (["--weight-kind", "counts"], "is for --weights"),
    ],
)
def test_mistakes(options, message, visits, saved, error):
    assert message in error("select", saved(visits), "--target", "y", "--quiet", *options)


@pytest.mark.parametrize("name", ["patient_id", "subject", "CustomerID", "Case No"])
@pytest.mark.parametrize("is_text", [False, True])
def test_a_repeating_identifier_is_taken_as_groups(name, is_text, visits, saved, select):
    who = "p" + visits["who"].astype(str) if is_text else visits["who"]
    path = saved(visits.drop(columns="who").assign(**{name: who}))
    result = select(path, *ASSESS)
    assert (result["groups"], result["model"]["cov_type"]) == (name, "clustered")
    assert name not in result["assessment"]["frequencies"]
    assert any("--groups none" in note for note in result["notes"])
    assert select(path, "--groups", "none")["model"]["cov_type"] == "classical"
    assert select(path, "--consider", name)["groups"] is None


def test_other_repeating_columns_are_not(visits, saved, select):
    table = visits.rename(columns={"who": "price_index"}).assign(site_id=np.arange(400) % 19)
    assert select(saved(table))["groups"] is None


def dated(rng, memory, form="%Y-%m-%d"):
    table = pd.DataFrame(
        lfilter([1], [1, -memory], rng.normal(size=(500, 4)), axis=0), columns=[*"abcy"]
    )
    return table.assign(day=pd.date_range("2020-01-01", periods=500).strftime(form))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_a_date_that_orders_the_residuals_is_taken_as_time(form, rng, saved, select):
    path = saved(dated(rng, 1, form).sample(frac=1, random_state=0))
    result = select(path, *ASSESS)
    assert (result["time"], set(result["assessment"]["verdicts"].values())) == ("day", {"untested"})
    assert any("--time none" in note for note in result["notes"])
    assert select(path, *ASSESS, "--time", "none")["assessment"]["resampled"] == "rows"


def test_a_date_that_does_not_is_left_out_even_if_the_target_is_sorted(rng, saved, select):
    table = dated(rng, 0).assign(day=lambda t: t["day"][::10].repeat(10).to_numpy())
    for by in ("y", ["day", "y"]):
        result = select(saved(table.sort_values(by)), *ASSESS)
        assert (result["time"], result["assessment"]["resampled"]) == (None, "rows")
        assert result["left_out"] == {"day": "a date"}
    assert select(saved(table), "--time", "day", "--method", "sequential")["time"] == "day"


def test_auto_mpg_keeps_its_verdicts(select):
    result = select(AUTO_MPG, "--assess", target="mpg")["assessment"]
    assert result["verdicts"] == {
        "weight": "confirmed",
        "model year": "confirmed",
        "origin": "steady",
    }


@pytest.mark.filterwarnings("default:Separation")
def test_warnings_reach_the_json_and_the_page(rng, saved, select, tmp_path):
    x = rng.normal(size=100)
    path = saved(pd.DataFrame({"x": x, "y": x > 0}))
    assert select(path)["warnings"][0].startswith("Separation")
    assert select(path, "--report", tmp_path / "r.html")["assessment"]["warnings"]
    assert "Separation" in (tmp_path / "r.html").read_text(encoding="utf-8")
