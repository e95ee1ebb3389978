"""One classifier fitted on many parts of the rows."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_array

from shortlist._types import Array
from shortlist.classifiers.base import Classifier
from shortlist.data.checks import check_choice
from shortlist.data.rows import Sample
from shortlist.data.table import Table, as_table
from shortlist.display.progress import progress
from shortlist.kernels.threads import in_order
from shortlist.resampling.fitting import own_fit
from shortlist.resampling.folds import each_split
from shortlist.resampling.loop import Resampler, Split, has_one_value
from shortlist.resampling.members import with_auto_resolved
from shortlist.resampling.rankings import support_and_ranks
from shortlist.resampling.seeds import as_seed

RULES = ("majority-vote", "product", "sum", "max", "min", "median")
SCORES_AT_ONCE = 1 << 23
SCORES_IN_CACHE = 1 << 17


class HomogeneousEnsemble(Classifier):
    """Fit a clone of a classifier on the training part of each split, and combine them.

    Parameters
    ----------
    splitter : splitter, int, list of splits, or None
        None means both halves of 25 stratified divisions.
    clf : classifier
    selector : selector, optional
        Each member first selects on its own rows.
    combine : {"majority-vote", "product", "sum", "max", "min", "median"}
        All but the first combine probabilities. A member that never saw a class gives it 0,
        except under "product" and "min", where it has no say on that class. A tie goes to the
        earlier class.
    n_jobs : int, optional
    random_state : int
        Seeds the splits and the members. Another library's member keeps a seed that it has.
    verbose : bool

    Attributes
    ----------
    estimators_, selectors_ : list
        The fitted members. Without a selector the second holds None.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> HomogeneousEnsemble(5, GaussianNB(), combine="product").fit(X, y).predict(X[::60])
    array([0, 1, 2])
    """

    def __init__(
        self,
        splitter: Any,
        clf: Any,
        selector: Any = None,
        combine: str = "majority-vote",
        *,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.splitter = splitter
        self.clf = clf
        self.selector = selector
        self.combine = combine
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @own_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the members."""
        check_choice("combine", self.combine, RULES)
        if self.combine != "majority-vote" and not hasattr(self.clf, "predict_proba"):
            raise ValueError(
                f"combine={self.combine!r} needs probabilities, and {type(self.clf).__name__} has "
                "no predict_proba. Use combine='majority-vote', or calibrate the classifier."
            )
        if self.selector is not None and not hasattr(self.selector, "transform"):
            raise TypeError("selector must transform X. Take the final model out of its pipeline.")
        sample, seed = self._read(X, y, sample_weight, groups), as_seed(self.random_state)
        selector = None if self.selector is None else with_auto_resolved(self.selector, sample)
        splits = each_split(self.splitter, sample, True, seed)
        with progress("Ensemble", self.verbose) as on_status:
            resampler = Resampler((sample, selector, self.clf), self.n_jobs, on_status)
            members = resampler.run(_fit_member, splits, seed, noun="member")
        self.selectors_, self.estimators_ = map(list, zip(*members, strict=True))
        return self

    def predict(self, X: Any) -> Array:
        """The class with the highest `predict_proba`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """The combined scores, or the shares of votes, scaled to sum to 1."""
        table = self._like_training(X)
        cells = len(self.estimators_) * len(self.classes_)
        if self._is_stackable():
            # All members are then one matrix product.
            table = as_table(check_array(table.native, accept_sparse="csr"))
            slopes = np.array([member.coef_ for member in self.estimators_]).swapaxes(0, 1)
            intercepts = np.array([member.intercept_ for member in self.estimators_]).T[..., None]
            parts = in_order(
                lambda rows: self._combined(self._stacked_scores(rows.take(), slopes, intercepts)),
                _pieces(table, SCORES_IN_CACHE // cells),
            )
        else:
            parts = (
                self._combined(self._scores(rows))
                for rows in _pieces(table, SCORES_AT_ONCE // cells)
            )
        return np.vstack(list(parts))

    def _is_stackable(self) -> bool:
        return self.selector is None and all(
            type(member) is LogisticRegression
            and len(member.classes_) == len(self.classes_)
            and isinstance(member.coef_, np.ndarray)
            for member in self.estimators_
        )

    def _stacked_scores(self, X: Any, slopes: Array, intercepts: Array) -> Array:
        linear = (slopes.reshape(-1, X.shape[1]) @ X.T).reshape(*slopes.shape[:2], -1) + intercepts
        if self.combine == "majority-vote":
            if len(linear) == 1:
                return np.concatenate([linear <= 0, linear > 0])
            return linear.argmax(axis=0) == np.arange(len(linear))[:, None, None]
        return (
            expit(np.concatenate([-linear, linear]))
            if len(linear) == 1
            else softmax(linear, axis=0)
        )

    def _scores(self, table: Table) -> Array:
        """Classes by members by rows. NaN stands for no say."""
        absent = np.nan if self.combine in ("product", "min") else 0.0
        scores, rows = (
            np.full((len(self.classes_), len(self.estimators_), table.n_rows), absent),
            table.take(),
        )
        for i, (selector, member) in enumerate(zip(self.selectors_, self.estimators_, strict=True)):
            X = (
                rows
                if selector is None or isinstance(member, DummyClassifier)
                else selector.transform(rows)
            )
            if self.combine == "majority-vote":
                scores[:, i] = member.predict(X) == self.classes_[:, None]
            else:
                scores[self._places(member), i] = member.predict_proba(X).T
        return scores

    def _combined(self, scores: Array) -> Array:
        if self.combine == "product":
            # A class that some members lack gets the geometric mean of the others in their place.
            logs, voices = (
                np.log(np.maximum(scores, 1e-300)),
                (~np.isnan(scores[:, :, :1])).sum(axis=1),
            )
            totals = np.nansum(logs, axis=1) * scores.shape[1] / np.maximum(voices, 1)
            return softmax(np.where(voices > 0, totals, -np.inf), axis=0).T
        rule: Any = {"max": np.max, "min": np.fmin.reduce, "median": np.median}.get(
            self.combine, np.sum
        )
        combined = np.nan_to_num(rule(scores, axis=1).astype(np.float64))
        combined[:, ~combined.any(axis=0)] = 1
        return (combined / combined.sum(axis=0)).T


HomogeneousEmsemble = HomogeneousEnsemble


def _pieces(table: Table, size: int) -> list[Table]:
    size = max(size, 1)
    return [
        table.view(slice(start, start + size)) for start in range(0, max(table.n_rows, 1), size)
    ]


def _fit_member(shared: tuple[Sample, Any, Any], split: Split) -> tuple[Any, Any]:
    sample, selector, clf = shared
    if has_one_value(sample.view(split.train)):
        return None, split.fit(DummyClassifier(), sample)
    if selector is None:
        return None, split.fit(clf, sample)
    # A pipeline is fitted with the classifier, so that its `fit_transform` makes the rows.
    chain = make_pipeline(selector, clf) if isinstance(selector, Pipeline) else None
    fitted = split.fit(selector, sample, 1)
    if not support_and_ranks(fitted, sample.table.n_columns)[0].any():
        return fitted, split.fit(DummyClassifier(), sample)
    if chain is not None:
        chain = split.fit(chain, sample, 1)
        return chain[0], chain[1]
    sample = sample.view(split.train)
    chosen = replace(sample, table=as_table(fitted.transform(sample.table.take())))
    return fitted, replace(split, train=np.arange(sample.n_rows)).fit(clf, chosen)
