import numpy as np
import pyarrow as pa
import pytest

from shortlist.cli.leaks import likely_leaks

N = 1200


def leaks(columns, y):
    return likely_leaks(pa.table(columns | {"y": y}), list(columns), "y")


@pytest.mark.parametrize("cycles", [1, 3, 5])
@pytest.mark.parametrize("as_classes", [False, True])
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_rising_index_is_no_leak_of_a_cycling_target(cycles, as_classes, is_shuffled, rng):
    y = np.cos(np.linspace(0, 2 * np.pi * cycles, N))
    columns = {"index": 100 + rng.exponential(size=N).cumsum()}
    if not is_shuffled:
        columns["monthly"] = np.repeat(columns["index"][::10], 10)
    rows = rng.permutation(N) if is_shuffled else np.arange(N)
    assert leaks({k: v[rows] for k, v in columns.items()}, (y > 0 if as_classes else y)[rows]) == []


@pytest.mark.parametrize("is_sorted", [False, True])
def test_leaks_of_a_quantity(is_sorted, rng):
    y = np.sort(rng.normal(size=N)) if is_sorted else rng.normal(size=N)
    band = np.searchsorted(np.linspace(-2.5, 2.5, 18), y)
    columns = {"copy": y, "steep": -np.exp(4 * y), "noisy": y + rng.normal(0, 0.1, N)}
    columns |= {"band": band.astype(str), "code": rng.permutation(19)[band]}
    assert leaks(columns | {"honest": y + rng.normal(size=N)}, y) == list(columns)


def test_leaks_of_classes(rng):
    y = rng.random(N) < 0.2
    columns = {
        "score": y + rng.normal(0, 0.1, N),
        "refund": y * rng.normal(size=N),
        "left on": np.where(y, rng.normal(size=N), np.nan),
        "reason": np.where(y, rng.choice(["cost", "moved"], N), "none"),
    }
    assert leaks(columns | {"honest": y + rng.normal(size=N)}, y) == list(columns)
