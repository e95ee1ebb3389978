import pytest

from shortlist import StepwiseSelector
from tests.oracles import random_table


@pytest.fixture
def table():
    X, y = random_table(0, n=80, p=4)
    X["v0"] = X["v0"] * 1000
    X["shade"] = X["shade"].replace({"red": "red, dark", "blue": "NA", "grey": "None"})
    return X.round(2).assign(y=(y + 2 * (X["shade"] == "NA")).round(4))


def estimates(result):
    return {row["name"]: row["estimate"] for row in result["model"]["coefficients"]}


def expected(table):
    return pytest.approx(StepwiseSelector(include="v0").fit(table, "y").model_.params.to_dict())
