import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import feature_selection as fs
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import shortlist as sl
from shortlist import EnsembleFS, StepwiseSelector
from tests.oracles import random_table


class Fixed(fs.SelectorMixin, BaseEstimator):
    def __init__(self, ranking, keep):
        self.ranking = ranking
        self.keep = keep

    def fit(self, X, y):
        self.ranking_ = np.array(self.ranking)
        return self

    def _get_support_mask(self):
        return self.ranking_ <= self.keep


# Votes 2, 3, 1, 1, 0; mean ranks 2.33, 2, 3, 3.33, 4.33; medians 1, 2, 3, 4, 4.
WORKED = [Fixed([1, 2, 3, 4, 5], 2), Fixed([1, 2, 3, 5, 4], 3), Fixed([5, 2, 3, 1, 4], 2)]


@pytest.mark.parametrize(
    ("combine", "threshold", "want"),
    [
        ("union", None, [0, 1, 2, 3]),
        ("intersection", None, [1]),
        ("vote-threshold", None, [0, 1]),
        ("vote-threshold", 3, [1]),
        ("vote-threshold", 0.3, [0, 1, 2, 3]),
        ("mean-rank", 1, [1]),
        ("mean-rank", None, [0, 1]),
        ("median-rank", 1, [0]),
        ("median-rank", 4, [0, 1, 2, 3]),
        ("min-rank", 1, [0]),
        ("min-rank", 2, [0, 3]),
        ("gmean-rank", 3, [0, 1, 3]),
    ],
)
def test_rules_on_a_worked_table(combine, threshold, want, rng):
    ensemble = EnsembleFS(WORKED, ShuffleSplit(1), combine=combine, threshold=threshold)
    ensemble.fit(rng.normal(size=(20, 5)), rng.normal(size=20))
    assert ensemble.selection_indices.tolist() == want
    assert_allclose(ensemble.frequencies_ * 3, [2, 3, 1, 1, 0])
    assert ensemble.stability_ == pytest.approx(1 - 1.5 * (6 / 9 / 5) / (7 / 15 * 8 / 15))


@pytest.mark.parametrize(
    "member",
    [
        fs.RFECV(Ridge()),
        fs.SelectKBest(fs.f_regression, k=2),
        fs.SelectFromModel(Lasso(0.5)),
        fs.SequentialFeatureSelector(Ridge(), n_features_to_select=2, cv=2),
        make_pipeline(
            fs.VarianceThreshold(), StandardScaler(), fs.SelectKBest(fs.f_regression, k=2)
        ),
        StepwiseSelector(),
        sl.BestSubsetSelector(),
        sl.mRMR("FCD", 2),
        sl.RFE(),
        sl.RFECV(),
        sl.SequentialSelector(),
        sl.AGA(m=10, max_features=2),
    ],
    ids=lambda member: type(member).__name__,
)
def test_every_kind_of_member_ranks_the_right_way_up(member, rng):
    X = np.column_stack([np.zeros(150), rng.normal(size=(150, 4))])
    y = 3 * X[:, 4] - 2 * X[:, 2] + rng.normal(size=150)
    ensemble = EnsembleFS(member, KFold(3), "mean-rank", 2).fit(X, y)
    assert ensemble.selection_indices.tolist() == [2, 4]
    assert_allclose(ensemble.member_ranks_.sum(axis=1), 15)


def test_dummies_in_a_pipeline_count_for_their_column():
    X, _ = random_table(0, n=200)
    encoder = make_column_transformer((OneHotEncoder(), ["size", "shade"]), remainder="passthrough")
    member = make_pipeline(encoder, fs.SelectKBest(fs.f_regression, k=1))
    y = 5.0 * (X["shade"] == "red") + X["v0"] / 100
    assert EnsembleFS(member, 3).fit(X, y).selected_features_ == ["shade"]


def test_pipeline_steps_are_traced_by_structure_and_not_by_name():
    X, _ = random_table(0, n=200)
    X, y = X.rename(columns={"v0": "cat"}), 5.0 * (X["shade"] == "red") + X["v1"] / 100
    best = fs.SelectKBest(fs.f_regression, k=1)
    encoder = ColumnTransformer(
        [("cat", OneHotEncoder(), ["size", "shade"]), ("n", FunctionTransformer(np.abs), [0, 1])]
    )
    assert EnsembleFS(make_pipeline(encoder, best), 3).fit(X, y).selected_features_ == ["shade"]
    reorder = FunctionTransformer(lambda frame: frame[["v3", "v1"]])
    assert EnsembleFS(make_pipeline(reorder, best), 3).fit(
        X, X["v3"] + y / 100
    ).selected_features_ == ["v3"]


def test_false_selection_bound_only_for_both_halves_and_a_majority():
    X, y = random_table(0, p=20, categories=False)
    member = fs.SelectKBest(fs.f_regression, k=3)
    for splitter in (None, RepeatedKFold(n_splits=2, n_repeats=5)):
        bound = EnsembleFS(member, splitter, threshold=0.8).fit(X, y).false_selection_bound_
        assert bound == pytest.approx(9 / (0.6 * 20))
    assert EnsembleFS(member, threshold=25).fit(X, y).false_selection_bound_ is None
    for splitter in (5, 4, ShuffleSplit(3, train_size=0.5), ShuffleSplit(4, train_size=0.5)):
        assert EnsembleFS(member, splitter, threshold=1.0).fit(X, y).false_selection_bound_ is None


def test_false_selection_bound_holds_on_noise(rng):
    ensemble = EnsembleFS(
        fs.SelectKBest(fs.f_regression, k=3),
        RepeatedKFold(n_splits=2, n_repeats=2),
        "vote-threshold",
    )
    counts = [
        ensemble.fit(rng.normal(size=(60, 30)), rng.normal(size=60)).support_.sum()
        for _ in range(60)
    ]
    assert 0 < np.mean(counts) < ensemble.false_selection_bound_ == pytest.approx(0.6)


@pytest.mark.parametrize("wrap", [lambda member: member, make_pipeline, lambda member: [member]])
def test_each_of_our_members_gets_a_seed_of_its_own(wrap):
    X, y = random_table(0, categories=False)

    def seeds(random_state):
        member = wrap(sl.SequentialSelector(n_features_to_select=1))
        members = EnsembleFS(member, 4, random_state=random_state).fit(X, y).selectors_
        return [(m[0] if hasattr(m, "steps") else m).random_state for m in members]

    assert seeds(5) == seeds(5)
    assert len({*seeds(5), *seeds(6)}) == 8


def test_offset_reaches_the_members(rng):
    X = rng.normal(size=(400, 3))
    y, member = rng.poisson(np.exp(X[:, 0] + X[:, 1])), StepwiseSelector(family="poisson")
    assert EnsembleFS(member, 3).fit(X, y, offset=X[:, 0]).selected_features_ == ["x1"]
    with pytest.raises(ValueError, match="mRMR takes no offset"):
        EnsembleFS(sl.mRMR(k=1), 3).fit(X, y, offset=X[:, 0])


def test_members_are_seeded_from_the_ensemble():
    X, y = random_table(0, categories=False)
    member, splitter = fs.SelectFromModel(RandomForestRegressor(2)), ShuffleSplit(4)
    fits = [
        EnsembleFS(member, splitter, n_jobs=n, random_state=s).fit(X, y)
        for n, s in [(1, 0), (2, 0), (1, 1)]
    ]
    assert np.array_equal(fits[0].member_ranks_, fits[1].member_ranks_)
    assert not np.array_equal(fits[0].member_ranks_, fits[2].member_ranks_)
    assert len({member.estimator.random_state for member in fits[0].selectors_}) == 4


def test_auto_is_settled_on_all_rows(rng):
    X, y = rng.normal(size=(24, 10)), np.arange(24) % 3
    members = EnsembleFS(StepwiseSelector(), ShuffleSplit(3, train_size=0.5)).fit(X, y).selectors_
    assert {(m.family_, m.criterion_) for m in members} == {("multinomial", "pvalue")}


def test_voting_over_scikit_learns_rfecv(cancer):
    member = fs.RFECV(LogisticRegression(), step=0.1, cv=5)
    splitter = ShuffleSplit(n_splits=5, test_size=0.2)
    ensemble = sl.EmsembleFS(member, splitter, combine="vote-threshold", threshold=4).fit(*cancer)
    votes = sum(member.support_.astype(int) for member in ensemble.selectors_)
    assert ensemble.selection_indices.tolist() == np.flatnonzero(votes >= 4).tolist()
