"""Select on many parts of the rows, and combine the selections."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import get_tags

from shortlist._types import Array, ColumnSpec
from shortlist.data.checks import check_choice, check_count, warn
from shortlist.data.design import Options
from shortlist.data.outcomes import ROLES, target_parts
from shortlist.data.rows import Sample
from shortlist.data.table import Table, as_table
from shortlist.data.terms import Terms, as_list, build_terms, candidate_columns
from shortlist.display.progress import progress
from shortlist.display.summary import Grid, counted
from shortlist.learners.estimators import cloned
from shortlist.learners.tracing import steps_of
from shortlist.measures.stability import false_selection_bound, stability
from shortlist.resampling.fitting import own_fit
from shortlist.resampling.folds import PairWatcher, each_split
from shortlist.resampling.loop import Resampler, Split
from shortlist.resampling.members import (
    check_can_be_refitted,
    may_pick_curves,
    predictor_of,
    stated_task,
    task_of,
    with_auto_resolved,
)
from shortlist.resampling.rankings import support_and_ranks
from shortlist.resampling.seeds import as_seed
from shortlist.selectors.abilities import Abilities
from shortlist.selectors.auto.selector import AutoSelector
from shortlist.selectors.base import Selector, requested_size

# A majority can leave nothing where look-alikes take turns, and half of the rows find fewer terms
# than all would.
LEAST_SHARE, GROWTH = 0.1, 1.5
# The members average out the luck of a short race.
MEMBER_FOLDS = 2
VOTE_RULES = ("vote-threshold", "union", "intersection")
RANK_RULES: dict[str, Callable[[Array], Array]] = {
    "mean-rank": lambda ranks: ranks.mean(axis=0),
    "min-rank": lambda ranks: ranks.min(axis=0),
    "median-rank": lambda ranks: np.median(ranks, axis=0),
    "gmean-rank": lambda ranks: np.exp(np.log(ranks).mean(axis=0)),
}


class EnsembleFS(Selector):
    """Fit a clone of a selector on the training part of each split, and combine the results.

    Parameters
    ----------
    selector : selector, Pipeline, or list of them, optional
        Any scikit-learn selector; by default `AutoSelector(cv=2)`. Each one of a list is fitted
        on every split.
    splitter : splitter, int or list of splits, optional
        By default both halves of 25 random divisions, stratified for classes.
    combine : str
        "vote-threshold", "union", "intersection", "mean-rank", "min-rank", "median-rank" or
        "gmean-rank". "auto" counts votes if `threshold` is given. Otherwise, of the terms that a
        tenth of the members chose, it keeps the best ranked, up to 1.5 times their mean number.
    threshold : int or float, optional
        The votes needed (a majority), or how many of the best ranked to keep (the members'
        median number). A float is a share of the members, or of the terms.
    n_jobs : int, optional
    random_state : int
        Seeds the splits and the members. Another library's member keeps a seed that it has.
    include, exclude, feature_groups, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    selection_indices : ndarray
        Positions of the chosen columns.
    selectors_ : list
        The fitted members.
    member_supports_, member_ranks_ : ndarray
        Members by columns.
    frequencies_ : ndarray
        For each column, the share of members that chose it.
    term_frequencies_ : dict
        The same by the name of each candidate term.
    stability_ : float
        Nogueira's index: 1 where the members all agree, about 0 where they choose at random.
    false_selection_bound_ : float or None
        A bound on the expected number of false picks. It needs both halves of each division,
        as the default splits are, and a vote share above one half.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> from shortlist import StepwiseSelector
    >>> EnsembleFS(StepwiseSelector(), threshold=0.9).fit(X, y).selected_features_
    ['bmi', 's5']
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(["groups", "offset", *ROLES], True)
    command_options: ClassVar = {"combine": "combine", "votes": "threshold", "member": "selector"}

    def __init__(
        self,
        selector: Any = None,
        splitter: Any = None,
        combine: str = "auto",
        threshold: float | None = None,
        *,
        n_jobs: int | None = None,
        random_state: Any = 0,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        weight_kind: str = "sampling",
        verbose: bool = False,
    ) -> None:
        self.selector = selector
        self.splitter = splitter
        self.combine = combine
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.weight_kind = weight_kind
        self.verbose = verbose

    @own_fit
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        *,
        event: Any = None,
        entry: Any = None,
        strata: Any = None,
        trials: Any = None,
    ) -> Self:
        """Fit the members and combine them."""
        check_choice("combine", self.combine, ("auto", *VOTE_RULES, *RANK_RULES))
        by_row = {"sample_weight": sample_weight, "groups": groups, "offset": offset}
        by_row |= target_parts(event, entry, strata, trials)
        sample = self._read_in_memory(X, y, **by_row).converted()
        templates, terms, self.left_out_ = self._templates(sample)
        seed, self.task_ = as_seed(self.random_state), task_of(templates[0], sample)
        splits = PairWatcher(
            each_split(self.splitter, sample, self.task_ == "classification", seed)
        )
        with progress("Ensemble", self.verbose) as on_status:
            shared = (sample, templates, np.sort(terms.sources.values))
            resampler = Resampler(shared, self.n_jobs, on_status)
            by_split = resampler.run(_fit_members, splits, seed, noun="split")
        members, supports, ranks = zip(*chain.from_iterable(by_split), strict=True)
        self.selectors_, self.member_supports_, self.member_ranks_ = (
            list(members),
            np.array(supports),
            np.array(ranks),
        )
        self.frequencies_ = self.member_supports_.mean(axis=0)
        if unproven := sum(not getattr(member, "optimal_", True) for member in members):
            warn(f"{counted(unproven, 'member')} reached time_limit= before proving a result.")
        self._combine(sample, terms, splits.are_pairs)
        return self

    @property
    def selection_indices(self) -> Array:
        return self.get_support(indices=True)

    @property
    def abilities(self) -> Abilities:
        inner = [get_tags(step).input_tags for each in self._members for step in steps_of(each)[:1]]
        curves = any(may_pick_curves(each) for each in self._members if steps_of(each))
        return Abilities(
            sparse=all(t.sparse for t in inner), gaps=all(t.allow_nan for t in inner), curves=curves
        )

    @classmethod
    def for_command(cls, params: dict[str, Any], n_rows: int, n_columns: int) -> Selector:
        own = {name: params[name] for name in params.keys() & {"combine", "threshold"}}
        if own.get("threshold", 0) >= 1:
            own["threshold"] = int(own["threshold"])
        running = {name: params[name] for name in ("n_jobs", "random_state")}
        return cls(params["selector"], **running, **own)

    def shared_options(self) -> Options:
        """The first member's of ours, with the ensemble's own constraints."""
        ours = [self._constrained(m) for m in self._members if isinstance(m, Selector)]
        return ours[0].shared_options() if ours else super().shared_options()

    def likelihood_selector(self) -> Any:
        first = self._members[0]
        return (
            self._constrained(first).likelihood_selector() if isinstance(first, Selector) else None
        )

    def forced_features(self) -> list[str]:
        """Its own, and those that every member had to keep."""
        own = [m.forced_features() if isinstance(m, Selector) else [] for m in self.selectors_]
        by_all = [name for name in self.selected_features_ if all(name in each for each in own)]
        return list(dict.fromkeys([*super().forced_features(), *by_all]))

    def predictor(self) -> Any:
        return predictor_of(self._members[0])

    def stated_task(self) -> str:
        return stated_task(self._members[0]) if self._members else "auto"

    def resolved_on(self, sample: Sample) -> Self:
        templates = self._templates(sample)[0]
        return cloned(self).set_params(selector=templates if len(templates) > 1 else templates[0])

    def resolved_for(self, y: Table) -> Self:
        members = [m.resolved_for(y) if isinstance(m, Selector) else m for m in self._members]
        return cloned(self).set_params(selector=members if len(members) != 1 else members[0])

    @property
    def _rule(self) -> str:
        counts_votes = self.combine == "auto" and self.threshold is not None
        return "vote-threshold" if counts_votes else self.combine

    @property
    def _members(self) -> list[Any]:
        if isinstance(self.selector, list | tuple):
            return list(self.selector)
        return [AutoSelector(cv=MEMBER_FOLDS) if self.selector is None else self.selector]

    def _constrained(self, member: Any) -> Any:
        return cloned(member).set_params(
            include=as_list(member.include) + as_list(self.include) or None,
            exclude=as_list(member.exclude) + as_list(self.exclude) or None,
            feature_groups=member.feature_groups or self.feature_groups,
            weight_kind=member.weight_kind if self.weight_kind == "sampling" else self.weight_kind,
        )

    def _templates(self, sample: Sample) -> tuple[list[Any], Terms, dict[str, str]]:
        """The members with "auto" resolved, the terms, and the columns that none can use."""
        if not self._members:
            raise ValueError("selector is an empty list. Give at least one selector.")
        table, templates, usable = sample.table, [], np.zeros(sample.table.n_columns, dtype=bool)
        groups = self.feature_groups or getattr(self._members[0], "feature_groups", None)
        columns = candidate_columns(table, self.exclude, groups)
        for member in self._members:
            check_can_be_refitted(member)
            member = self._constrained(member) if isinstance(member, Selector) else member
            templates.append(member := with_auto_resolved(member, sample))
            own = (getattr(member, name, None) for name in ("exclude", "feature_groups"))
            usable[candidate_columns(table, *own)] = True
        ours = [each for each in templates if isinstance(each, Selector)]
        left_out = {
            name: why
            for each in ours
            for name, why in each.set_aside.items()
            if not usable[table.names.index(name)]
        }
        return (
            templates,
            build_terms(table, columns[usable[columns]], self.include, groups),
            left_out,
        )

    def _combine(self, sample: Sample, terms: Terms, are_pairs: bool) -> None:
        columns, starts = terms.sources.values, terms.sources.starts[:-1]
        supports = np.logical_or.reduceat(self.member_supports_[:, columns], starts, axis=1)
        ranks = np.minimum.reduceat(self.member_ranks_[:, columns], starts, axis=1)
        votes, is_free = supports.sum(axis=0), ~np.isin(np.arange(len(terms)), terms.space.forced)
        keys = [ranks.mean(axis=0).round(9), -votes]
        self.term_frequencies_ = dict(
            zip(terms.names, (votes / len(supports)).tolist(), strict=True)
        )
        self.stability_, self.false_selection_bound_ = stability(supports[:, is_free]), None
        if self._rule == "auto":
            is_rare = votes < LEAST_SHARE * len(supports)
            keys += [RANK_RULES["gmean-rank"](ranks).round(9), is_rare]
            wanted = round(GROWTH * supports[:, is_free].sum(axis=1).mean())
            size = int((~is_free).sum() + min(wanted, (is_free & ~is_rare).sum()))
        elif self.combine in RANK_RULES:
            keys.append(RANK_RULES[self.combine](ranks).round(9))
            size = max(ceil(np.median(supports.sum(axis=1))), len(terms.space.forced))
            if self.threshold is not None:
                size = requested_size(self.threshold, terms, "threshold")
        else:
            needed = self._votes_needed(len(supports))
            size = int(((votes >= needed) | ~is_free).sum())
            if are_pairs:
                free = supports.reshape(-1, len(self._members), len(terms))[:, :, is_free]
                self.false_selection_bound_ = false_selection_bound(free, needed / len(supports))
        order = np.lexsort([*keys, is_free]).tolist()
        self._store(sample.table, terms, tuple(order[:size]), [(term,) for term in order])

    def _votes_needed(self, n_members: int) -> int:
        threshold: Any = self.threshold
        if self._rule != "vote-threshold":
            return 1 if self.combine == "union" else n_members
        if threshold is None:
            return n_members // 2 + 1
        if isinstance(threshold, float) and 0 < threshold <= 1:
            return ceil(threshold * n_members - 1e-9)
        check_count("threshold", threshold, 1)
        if threshold > n_members:
            raise ValueError(
                f"threshold={threshold} votes, but there are {n_members} members. Lower it."
            )
        return int(threshold)

    def _explanation(self) -> list[str | Grid]:
        terms, mean_ranks = self._terms, self.member_ranks_.mean(axis=0)
        firsts = terms.sources.values[terms.sources.starts[:-1]]
        shown = self.ranking_[firsts].argsort()[: len(self._chosen) + 5].tolist()
        rows = [
            (terms.names[t], self.term_frequencies_[terms.names[t]], mean_ranks.item(firsts[t]))
            for t in shown
        ]
        bound, rule = self.false_selection_bound_, self._rule.replace("auto", "votes and ranks")
        return [
            f"{counted(len(self.selectors_), 'member')} combined by {rule}, for "
            f"{self.task_}. Their stability is {self.stability_:.2f}, where 1 is full agreement.",
            f"At most {bound:.2g} false picks are expected."
            if bound and bound < len(self._chosen)
            else "",
            Grid("The leading features", ["feature", "share of members", "mean rank"], rows),
        ]


EmsembleFS = EnsembleFS


def _fit_members(
    shared: tuple[Sample, list[Any], Array], split: Split
) -> list[tuple[Any, Array, Array]]:
    """Each member, with its mask and ranks over all columns."""
    (whole, templates, candidates), results = shared, []
    n_columns = whole.table.n_columns
    for number, template in enumerate(templates):
        sample, columns = whole, np.arange(n_columns)
        if not isinstance(template, Selector) and len(candidates) < n_columns:
            sample, columns = (
                replace(whole, table=as_table(whole.table.take(candidates))),
                candidates,
            )
        member, support = split.fit(template, sample, number), np.zeros(n_columns, dtype=bool)
        ranks = np.full(n_columns, (len(columns) + 1 + n_columns) / 2)
        support[columns], ranks[columns] = support_and_ranks(member, len(columns))
        results.append((member, support, ranks))
    return results
