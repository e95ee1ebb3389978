"""What every selector shares: reading input, storing the result, and `transform`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from types import MappingProxyType
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shortlist._types import Array, OnStatus, Subset
from shortlist.data.checks import check_choice, check_count, warn
from shortlist.data.design import Design, Options, build_design
from shortlist.data.lazy import LazyRows
from shortlist.data.outcomes import Outcomes
from shortlist.data.partitions import lazy_columns, no_rows
from shortlist.data.rows import RowSource, Sample, as_sample
from shortlist.data.table import Table, as_table, is_lazy, needs_memory_error
from shortlist.data.target import Target, target_of
from shortlist.data.terms import Terms, as_list
from shortlist.data.weights import WEIGHT_KINDS, repeated
from shortlist.display.decisions import COUNTS_NOTE
from shortlist.display.summary import Grid, Summary, counted, in_words
from shortlist.families import family_for, task_of_family
from shortlist.learners.estimators import cloned
from shortlist.selectors.abilities import Abilities, Caveat, Plot
from shortlist.selectors.inputs import (
    as_predictors_expect,
    check_size,
    like_training,
    no_target_error,
    note_columns,
)

ADVICE = " For honest figures, use assess (--assess on the command line)."


class Selector(SelectorMixin, BaseEstimator):
    """The base of all selectors.

    Attributes
    ----------
    selected_features_ : list of str
        The chosen terms, in the order chosen, or in column order where there is none.
    support_ : ndarray of bool
        For each column of X, whether a chosen term reads it.
    ranking_ : ndarray of int
        For each column of X, its rank. 1 is best, and equals share a rank.
    left_out_ : dict
        Columns that could not be candidates, such as identifiers, with the reason.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True}
    command_options: ClassVar[dict[str, str]] = {}
    """The command's options that apply to it, each with the parameter that it sets."""
    set_aside: Mapping[str, str] = MappingProxyType({})
    """What `resolved_on` left out, with the reasons."""
    _counts_note = ""

    @property
    def abilities(self) -> Abilities:
        return Abilities(gaps=self._takes_gaps)

    @classmethod
    def for_command(cls, params: dict[str, Any], n_rows: int, n_columns: int) -> "Selector":
        """With the command's defaults. It passes over any of `params` that it does not have."""
        selector = cls()
        return selector.set_params(**{k: params[k] for k in params.keys() & selector.get_params()})

    def transform(self, X: Any) -> Any:
        """The chosen columns of X, unchanged and in X's own container."""
        check_is_fitted(self)
        chosen = np.flatnonzero(self.support_)
        if not is_lazy(X):
            table = self._like_training(X)
            if hasattr(self, "feature_names_in_") or not any(
                isinstance(n, str) for n in table.labels or ()
            ):
                return table.take(chosen)
            # Fitted without names, so the result has the ones that `get_feature_names_out` gives.
            names = {table.names[column]: f"x{column}" for column in chosen}
            return nw.from_native(table.take(chosen)).rename(names).to_native()
        known = self._like_training(no_rows(X)).names
        return lazy_columns(X, [known[column] for column in chosen], chosen)

    def summary(self) -> Summary:
        """What was chosen and how, for a terminal or a notebook."""
        left_out = [f"{name} ({reason})" for name, reason in self._fitted("left_out_").items()]
        left_out_line = f"Left out: {in_words(left_out)}." if left_out else ""
        return Summary([self.headline(), left_out_line, self._counts_note, *self.explanation()])

    def headline(self) -> str:
        chosen = self._fitted("selected_features_")
        count = f"Selected {len(chosen)} of {counted(self.n_candidates_, 'candidate')}"
        return count + (f": {in_words(chosen, 200)}." if chosen else ".")

    def explanation(self, advises: bool = True) -> list[str | Grid]:
        """The part of the summary that is particular to the method."""
        parts = self._explanation()
        return [p + ADVICE if advises and isinstance(p, Caveat) else p for p in parts]

    def plots(self) -> list[Plot]:
        """Those that this fit has something to show in."""
        return []

    def likelihood_selector(self) -> Any:
        """The selector, itself or a member, whose family says how to model the target; or None."""
        return None

    def predictor(self) -> Any:
        """The user's estimator that it judges subsets by; or None."""
        return None

    def forced_features(self) -> list[str]:
        """Those of `selected_features_` that were never a matter of choice."""
        return self._terms.named(self._terms.space.forced)

    def candidate_columns(self) -> Array:
        """The positions of the columns that it was free to choose."""
        return np.unique(self._terms.sources.values)

    def shapes(self) -> list[tuple[str, ...]]:
        """For each curve or pair among `selected_features_`, the terms that it is made of."""
        return []

    def read(self, X: Any, y: Any, **by_row: Any) -> Sample:
        """The input as `fit` would read it, in memory."""
        return cloned(self)._read_in_memory(X, y, **by_row)

    def shared_options(self) -> Options:
        own = {f.name: getattr(self, f.name) for f in fields(Options) if hasattr(self, f.name)}
        return replace(Options(**own), task=self.stated_task())

    def stated_task(self) -> str:
        task = task_of_family(getattr(self, "family", "auto"))
        return getattr(self, "task", task) if task == "auto" else task

    def design_for(self, source: RowSource) -> Design:
        """The candidates and the target, as `fit` would take them."""
        return build_design(source, self.shared_options())

    def resolved_on(self, sample: Sample) -> Self:
        """A clone with every "auto" decided on these rows, so that no resample can flip it."""
        design, names = self.design_for(sample), sample.table.names
        params = self._target_decisions(design.target) | self._size_decisions(design)
        if design.categorical:
            params["categorical"] = [names[column] for column in design.categorical]
        if design.left_out:
            params["exclude"] = [*as_list(self.shared_options().exclude), *design.left_out]
        resolved = cloned(self).set_params(**params)
        resolved.set_aside = design.left_out
        return resolved

    def resolved_for(self, y: Table) -> Self:
        """A clone that has decided what it can from the target alone."""
        return cloned(self).set_params(**self._target_decisions(target_of(y, self.stated_task())))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        abilities = self.abilities
        tags.input_tags.sparse, tags.input_tags.allow_nan = abilities.sparse, abilities.gaps
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def _get_support_mask(self) -> Array:
        return self._fitted("support_")

    def _fitted(self, name: str) -> Any:
        check_is_fitted(self)
        return getattr(self, name)

    @property
    def _repeats_rows(self) -> bool:
        """A likelihood takes counts as they are. Folds and bins are made of single rows."""
        kind = self.shared_options().weight_kind
        check_choice("weight_kind", kind, WEIGHT_KINDS)
        return kind == "counts" and not self.abilities.families

    @property
    def _takes_gaps(self) -> bool:
        return getattr(self, "missing", "raise") != "raise"

    def _explanation(self) -> list[str | Grid]:
        raise NotImplementedError

    def _read(self, X: Any, y: Any, on_status: OnStatus, **by_row: Any) -> RowSource:
        """Check the input and note its columns. Rows of weight 0 do not come back."""
        if not is_lazy(X):
            return self._read_in_memory(X, y, **by_row)
        if by_row.get("groups") is not None:
            raise needs_memory_error("groups=")
        if by_row.get("sample_weight") is not None and self._repeats_rows:
            raise needs_memory_error(f"{type(self).__name__} with weight_kind='counts'")
        if by_row.get("event") is not None:
            raise needs_memory_error("A Cox model")
        source = LazyRows.of(X, roles := self._roles(no_rows(X), y, by_row), on_status)
        self._note_columns(source.head.table, roles)
        return source

    def _read_in_memory(self, X: Any, y: Any, **by_row: Any) -> Sample:
        if is_lazy(X):
            raise needs_memory_error(type(self).__name__)
        roles = self._roles(X, y, by_row)
        tags = self.__sklearn_tags__()
        if tags.estimator_type and not tags.target_tags.multi_output:
            roles["y"] = as_predictors_expect(roles["y"])
        sample = as_sample(X, **roles, multi_output=tags.target_tags.multi_output)
        if sample.table.is_sparse and not tags.input_tags.sparse:
            raise TypeError(
                f"{type(self).__name__} does not take sparse X. Use X.toarray(), or mRMR or RFE."
            )
        if isinstance(sample.y, Outcomes) and not self.abilities.outcomes:
            raise ValueError(
                f"{type(self).__name__} would ignore {sample.y.other_name!r}. Use stepwise, best "
                "subset or a wrapper such as RFE."
            )
        check_size(sample)
        self._note_columns(sample.table, roles)
        sample = sample.weighted()
        return repeated(sample) if sample.weights is not None and self._repeats_rows else sample

    def _roles(self, X: Any, y: Any, by_row: dict[str, Any]) -> dict[str, Any]:
        y = self._target_given(X, y)
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise no_target_error(self)
        return {"y": y} | by_row

    def _note_columns(self, table: Table, roles: dict[str, Any]) -> None:
        note_columns(self, table)
        self._role_columns = [value for value in roles.values() if type(value) is str]

    def _target_given(self, X: Any, y: Any) -> Any:
        return y

    def _like_training(self, X: Any) -> Table:
        """New rows, which must have the training columns and may have the target too."""
        return like_training(self, as_table(X).without(self._role_columns))

    def _design(self, source: RowSource) -> Design:
        design = self.design_for(source)
        self.left_out_, self.task_ = design.left_out, design.target.task
        self._counts_note = COUNTS_NOTE.format(design.target.name) * design.target.is_counts
        return design

    def _target_decisions(self, target: Target) -> dict[str, Any]:
        options = self.shared_options()
        decided = {"task": target.task} if hasattr(self, "task") else {}
        if hasattr(self, "family") and not hasattr(self.predictor(), "fit"):
            decided["family"] = family_for(options.family, target, options.power).name
        return decided

    def _size_decisions(self, design: Design) -> dict[str, Any]:
        return {}

    def _store(
        self, table: Table, terms: Terms, chosen: Subset, tiers: Iterable[Sequence[int] | Array]
    ) -> None:
        """`tiers` lists terms of equal rank, best first. Those that it omits come last."""
        ranking = np.zeros(table.n_columns, dtype=int)
        rank = 1
        for tier in tiers:
            columns = terms.sources.gather(tier)
            if len(unranked := columns[ranking[columns] == 0]):
                ranking[unranked] = rank
                rank += 1
        self.ranking_ = np.where(ranking == 0, max(rank, 2), ranking)
        self.selected_features_ = terms.named(chosen)
        self.n_candidates_ = len(terms)
        self._terms = terms
        self._chosen = chosen
        support = np.zeros(table.n_columns, dtype=bool)
        support[terms.sources.gather(chosen)] = True
        self.support_ = support


def capped(wanted: int, terms: Terms, parameter: str) -> int:
    """A requested number of terms, held to what `include` demands and to what exists."""
    if wanted < len(terms.space.forced):
        raise ValueError(
            f"{parameter}={wanted} is less than the {len(terms.space.forced)} terms of include=. "
            f"Raise {parameter}, or include fewer."
        )
    available = len(terms) - len(terms.space.barred)
    if wanted > available:
        warn(f"{parameter}={wanted}, but there are only {available} candidates. All may be kept.")
    return min(wanted, available)


def requested_size(wanted: Any, terms: Terms, parameter: str) -> int:
    """From a number of terms or, as in scikit-learn, a float that is a share of them."""
    if isinstance(wanted, float) and 0 < wanted <= 1:
        share = max(int(wanted * len(terms)), len(terms.space.forced), 1)
        return min(share, len(terms) - len(terms.space.barred))
    check_count(parameter, wanted, 1)
    return capped(wanted, terms, parameter)
