"""What every selector promises, and the faults that other tools' users have reported."""

import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline

import shortlist as sl
from shortlist import ShortlistWarning
from shortlist.catalogue import SELECTORS
from tests.oracles import random_table

plt.switch_backend("agg")

# Each selector of the catalogue, with its defaults unless they are slow or keep every column.
SETTINGS = {
    "mRMR": {"k": 2},
    "AGA": {"m": 12, "max_generations": 4},
    "Boruta": {"max_iter": 24},
    "EnsembleFS": {"selector": sl.StepwiseSelector(), "splitter": 4},
}
ALL = {name: getattr(sl, name)(**SETTINGS.get(name, {})) for name in SELECTORS}
ALL["FCQ"] = sl.mRMR("FCQ", 2)
OWN = [name for name in ALL if "missing" in ALL[name].get_params()]
WITH_FOLDS = [name for name in ALL if "cv" in ALL[name].get_params()]
WRAPPERS = [name for name in WITH_FOLDS if hasattr(ALL[name], "own_estimator")]


def each(selectors):
    return pytest.fixture(params=list(selectors))(lambda request: clone(ALL[request.param]))


selector, own, folded, wrapper = each(ALL), each(OWN), each(WITH_FOLDS), each(WRAPPERS)


@pytest.fixture(params=["gaussian", "binomial"])
def table(request):
    return random_table(0, n=200, family=request.param)


def picks(selector, *data, **options):
    return clone(selector).fit(*data, **options).selected_features_


def test_results_agree_with_each_other(selector, table):
    X, y = table
    before = X.copy(), y.copy()
    selector.fit(X, y)
    assert set(X.columns[selector.support_]) == set(selector.selected_features_) != set()
    assert selector.ranking_.min() == 1
    assert selector.ranking_[selector.support_].max() < selector.ranking_[~selector.support_].min()
    pd.testing.assert_frame_equal(selector.transform(X), X.loc[:, selector.support_])
    assert selector.selected_features_[0] in str(selector.summary())
    if selector.abilities.path:
        path = getattr(selector, selector.abilities.path)
        assert pd.DataFrame(path).shape == (len(path), len(vars(path[0])))
    else:
        assert not any(hasattr(selector, name) for name in ("steps_", "subsets_", "history_"))
    pd.testing.assert_frame_equal(X, before[0])
    assert_array_equal(y, before[1])


def test_every_container_gives_the_same_result(selector, table, as_frame):
    X, y = table
    frame = as_frame(X)
    assert picks(selector, frame, y) == picks(selector, X, y)
    assert picks(selector, as_frame(X.assign(goal=y)), "goal") == picks(selector, X, list(y))
    assert type(selector.fit(frame, y).transform(frame)) is type(frame)
    assert_array_equal(clone(selector).fit(X.to_numpy(), y).support_, selector.support_)


def test_rows_match_by_position(selector, table):
    X, y = table
    assert picks(selector, X, pd.Series(y, index=X.index[::-1])) == picks(selector, X, y)


def test_integers_floats_and_memory_orders_agree(selector, table):
    X, y = table[0].iloc[:, :6].round().to_numpy(), table[1]
    want = picks(selector, X, y)
    for same in (X.astype(int), X.astype(np.float32), np.ascontiguousarray(X), X.tolist()):
        assert picks(selector, same, y) == want


def test_transform_keeps_any_value_intact(selector, table):
    X, y = table
    X["when"] = pd.date_range("2020-01-01", periods=len(X))
    X["who"] = [f"person {i}" for i in range(len(X))]
    with pytest.warns(ShortlistWarning, match="'when', a date.*'who', an identifier"):
        selector.fit(X, y)
    assert set(selector.left_out_) == {"when", "who"}
    X.iloc[0, :8] = np.nan
    pd.testing.assert_frame_equal(selector.transform(X), X.loc[:, selector.support_])


def test_fitted_selector_holds_no_rows(selector):
    def size(n):
        return len(pickle.dumps(selector.fit(*random_table(0, n=n))))

    assert size(4000) - size(200) < 3800


def test_include_is_by_exact_name(selector, rng):
    X = pd.DataFrame(rng.normal(size=(80, 12))).add_prefix("x")
    y = X["x10"] + X["x11"] + rng.normal(size=80) / 10
    chosen = picks(selector.set_params(include=["x1", 2], exclude="x11"), X, y)
    assert {"x1", "x2"} <= set(chosen)
    assert "x11" not in chosen


def test_every_column_included_or_only_one(selector, table):
    X, y = table[0][["v0", "v1"]], table[1]
    assert clone(selector).set_params(include=["v0", "v1"]).fit(X, y).support_.all()
    with warnings.catch_warnings(action="ignore", category=ShortlistWarning):
        selector.fit(X[["v0"]], X["v0"] + y / 100)
    assert (selector.support_.tolist(), selector.ranking_.tolist()) == ([True], [1])


def test_a_group_is_one_term(selector, table):
    X, y = table
    selector.set_params(feature_groups={"trio": ["v0", "v3", "shade"]}, include="trio").fit(X, y)
    assert "trio" in selector.selected_features_
    assert selector.support_[[0, 3, 6]].all()


def test_constant_column_is_never_chosen(selector, table):
    X, y = table
    X.insert(0, "flat", 0.1)
    X.insert(0, "same", "word")
    assert not selector.fit(X, y).support_[:2].any()


def test_asking_for_too_many_keeps_what_can_be_kept(table):
    X, y = table[0].assign(flat=0.1), table[1]
    kinds = [sl.RFE(n_features_to_select=20), sl.SequentialSelector(n_features_to_select=20)]
    for selector in [
        *kinds,
        sl.mRMR(k=20),
        sl.mRMR("FCQ", 20),
        sl.BestSubsetSelector(min_features=20),
    ]:
        with pytest.warns(ShortlistWarning, match="only"):
            assert selector.fit(X, y).support_.tolist() == [True] * 8 + [False]
    assert sl.mRMR("FCQ", 2).fit(X, y).relevance_[-1] == 0


def test_units_offsets_and_level_names_do_not_matter(selector, table):
    X, y = table
    changed = X.assign(v0=X["v0"] * 1e6 + 1e9, v1=X["v1"] * 1e-7, v2=X["v2"] + 1e5)
    changed["shade"] = X["shade"].map({"red": "a", "green": "z", "blue": "m", "grey": "k"})
    assert picks(selector, changed, y) == picks(selector, X, y)


@pytest.mark.parametrize("name", ["StepwiseSelector", "BestSubsetSelector", "mRMR", "FCQ", "RFE"])
def test_order_of_rows_and_columns_does_not_matter(name, table, rng):
    (X, y), rows = table, rng.permutation(200)
    assert set(picks(ALL[name], X.iloc[rows, ::-1], y[rows])) == set(picks(ALL[name], X, y))


def test_row_of_weight_zero_does_not_exist(selector, table, rng):
    (X, y), weights = table, rng.integers(0, 3, 200)
    X.loc[weights == 0, ["v0", "shade"]] = [np.nan, "ghost"]
    kept = weights > 0
    assert picks(selector, X, y, weights) == picks(selector, X[kept], y[kept], weights[kept])


def test_missing_value_rules(own, table):
    X, y = table
    X.loc[::9, "v0"], X.loc[::11, "shade"] = np.nan, None
    with pytest.raises(ValueError, match=r"missing values.* 'v0', 'shade'.*missing='drop'"):
        own.set_params(missing="raise").fit(X, y)
    kept = X.notna().all(axis=1)
    assert picks(own.set_params(missing="drop"), X, y) == picks(own, X[kept], y[kept])
    telling = np.where(X["v0"].isna(), 30, 0) + y + X["v5"] / 100
    assert "v0" in picks(own.set_params(missing="indicator"), X, telling)


def test_marked_codes_are_categories(own, table):
    X, y = table
    coded = X.assign(shade=pd.factorize(X["shade"])[0])
    assert picks(clone(own).set_params(categorical="shade"), coded, y) == picks(own, X, y)


def spoiled(X, y):
    stray = X["v0"].round(2).astype(str)
    stray[3] = "?"
    return [
        (X.assign(v1=np.r_[np.inf, X["v1"][1:]]), y, "infinity in 'v1'"),
        (X, np.r_[np.nan, y[1:]], "missing values.*'y'"),
        (X, y[1:], "200 rows but y has 199"),
        (X[:0], y[:0], "0 sample"),
        (X, np.ones(200), "only one value"),
        (X.assign(**dict.fromkeys(X, 0.1)), y, "constant"),
        (X.rename(columns={"v1": "v0"}), y, "Duplicate column names: 'v0'"),
        (X.assign(v0=stray), y, "'v0' is numbers but for cells such as '\\?'"),
    ]


def test_bad_input_is_named_and_leaves_no_stale_result(selector, table):
    for X, y, message in spoiled(*table):
        selector.fit(*table)
        with pytest.raises(ValueError, match=message):
            selector.fit(X, y)
        assert [name for name in vars(selector) if name.endswith("_")] == []


def test_a_bad_option_leaves_no_stale_result(own, table):
    with pytest.raises(ValueError, match="missing='never'"):
        own.fit(*table).set_params(missing="never").fit(*table)
    assert [name for name in vars(own) if name.endswith("_")] == []


@pytest.mark.parametrize("labels", [range(2019, 2025), range(6), [0.5 + i for i in range(6)]])
def test_columns_that_are_not_named_by_text_are_not_mixed_up(selector, labels, table):
    X, y = table[0].iloc[:, :6].set_axis(labels, axis=1), table[1]
    chosen = selector.fit(X, y).transform(X)
    assert_array_equal(selector.transform(X.to_numpy()), chosen)
    assert_array_equal(selector.transform(pd.DataFrame(X.to_numpy())), chosen)
    with pytest.raises(ValueError, match="same columns in the same order"):
        selector.transform(X.iloc[:, ::-1])


def test_bad_constraints(selector, table):
    X, y = table
    for options, message in [
        ({"exclude": ["shades"]}, "Did you mean 'shade'"),
        ({"include": [8]}, "Positions run from 0 to 7"),
        ({"include": "v0", "exclude": "v0"}, "not a candidate"),
        ({"feature_groups": {"a": ["v0"], "b": ["v0"]}}, "two feature_groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(selector).set_params(**options).fit(X, y)
    with pytest.raises(ValueError, match="ambiguous"):
        selector.set_params(exclude=[1]).fit(X.set_axis(range(1, 9), axis=1), y)


def test_too_many_levels_are_refused(own, rng):
    X = pd.DataFrame({"code": np.arange(12_000) // 2, "x": rng.normal(size=12_000)})
    with pytest.raises(ValueError, match="'code' has more than the limit of 5,000 levels"):
        own.set_params(categorical="code").fit(X, X["x"])


VARIED = [
    sl.mRMR("RFCQ", 2),
    sl.mRMR("MID", 2, mi_estimator="knn"),
    sl.RFE(task="regression"),
    sl.RFE(Ridge()),
    sl.RFE(Ridge(), importance_getter="permutation"),
    sl.StepwiseSelector(formula="~ ."),
]


@pytest.mark.parametrize("declared", [*ALL.values(), *VARIED], ids=repr)
def test_lazy_tables_are_read_as_declared(declared):
    X, y = random_table(0, family="gaussian" if declared.abilities.lazy else "binomial")
    table = X.iloc[:, :6].assign(y=y)
    if declared.abilities.lazy:
        if hasattr(declared, "alphas"):
            # A lazy table is dealt into other folds, so these must not decide.
            declared = clone(declared).set_params(alphas=[0.2])
        assert picks(declared, ds.dataset(pa.table(table)), "y") == picks(declared, table, "y")
    else:
        with pytest.raises(TypeError, match="needs all rows in memory"):
            picks(declared, ds.dataset(pa.table(table)), "y")


def test_sparse_rows_gaps_families_and_options_are_as_declared(selector):
    X, y = random_table(0, categories=False)
    abilities, is_large = selector.abilities, np.abs(X - X.mean()) > X.std() / 2
    if abilities.sparse:
        assert picks(selector, sparse.csr_array((X - X.mean()) * is_large), y)
    else:
        with pytest.raises(TypeError, match="does not take sparse"):
            selector.fit(sparse.csr_array(X), y)
    assert abilities.gaps == (getattr(selector, "missing", "raise") == "keep")
    if "missing" in selector.get_params():
        assert clone(selector).set_params(missing="drop").abilities.gaps
    assert hasattr(selector.fit(X, y), "model_") == selector.abilities.families
    assert all(getattr(sl, plot.display).from_estimator(selector).ax_ for plot in selector.plots())
    plt.close("all")


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b", "c"] * 10, "classification"),
        ([2.5, 7.0] * 15, "classification"),
        ([-1, 0, 1] * 10, "classification"),
        ([1.0, 2.0, 3.0] * 10, "classification"),
        ([3, 4, 5] * 10, "regression"),
        ([0, 1, 3] * 10, "regression"),
        (list(range(10)) * 3, "regression"),
    ],
)
def test_target_rule(y, task, rng):
    assert sl.mRMR(k=1).fit(rng.normal(size=(30, 2)), y).task_ == task


def test_pipeline_search_with_routed_weights(selector, rng):
    X, y = random_table(0, n=150, categories=False)
    weights = rng.uniform(0.1, 3, 150)
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(make_pipeline(selector, ridge), {"ridge__alpha": [1, 2]}, cv=2)
        fitted = search.fit(X, y, sample_weight=weights).best_estimator_[0]
    assert fitted.selected_features_ == picks(selector, X, y, weights)


def test_silent_unless_verbose_and_global_generator_untouched(selector, table, capsys):
    state = np.random.get_state()[1:3]  # noqa: NPY002
    selector.fit(*table)
    assert capsys.readouterr() == ("", "")
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002
    selector.set_params(verbose=True).fit(*table)
    assert "done" in capsys.readouterr().err


def test_one_shot_generator_as_cv(folded, table):
    want = picks(folded.set_params(cv=KFold(3)), *table)
    assert folded.set_params(cv=KFold(3).split(table[0])).fit(*table).selected_features_ == want


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_on_one_side_and_weights_follow_their_rows(wrapper, cv, rng):
    groups, fits = np.arange(60) // 5, []
    X = np.arange(60.0)[:, None] + np.zeros(3)

    class Spy(Ridge):
        def fit(self, X, y, sample_weight=None):
            assert_allclose(sample_weight, X[:, 0] + 1)
            fits.append(set(groups[X[:, 0].astype(int)]))
            return super().fit(X, y, sample_weight)

    wrapper.set_params(cv=cv, **{"clf" if isinstance(wrapper, sl.AGA) else "estimator": Spy()})
    wrapper.fit(X, X[:, 0] + rng.normal(size=60), X[:, 0] + 1, groups)
    assert {len(seen) for seen in fits} - {12} == {8}
