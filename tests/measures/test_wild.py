import numpy as np
import pytest

import shortlist as sl
from shortlist.measures.wild import tamed


def test_only_cells_far_from_all_others_are_wild(rng):
    normal, flags = rng.normal(size=1000), rng.random(1000) < 0.01
    ordinary = np.array([normal, np.exp(normal), flags, flags * np.exp(normal), normal > 0])
    assert tamed(ordinary) is ordinary
    coded = np.append([999, 99999, -999], normal[3:])
    assert np.array_equal(tamed(coded[None])[0], np.append([np.median(coded)] * 3, normal[3:]))


@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize("code", [999, 999999, -9999])
def test_one_code_moves_no_column_in_the_built_in_ranking(column, code, rng):
    X = rng.normal(size=(1000, 6))
    y = 2 * X[:, 0] + 0.7 * X[:, 1] + rng.logistic(size=1000) > 0
    X[np.flatnonzero(y == (code > 0))[0], column] = code
    selector = sl.RFE(n_features_to_select=1)
    assert selector.fit(X, y).ranking_[:2].tolist() == [1, 2]
    result = sl.assess(selector, X, y, n_resamples=2)
    assert result.score > 0.8
    assert f"cells of x{column} lie far" in " ".join(result.notes)
