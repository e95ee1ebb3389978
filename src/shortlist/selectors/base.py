"""What every selector shares: reading input, storing the result, and `transform`."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from shortlist._types import Array, OnStatus, Subset
from shortlist.data.checks import check_count, warn
from shortlist.data.design import Design, Options, build_design
from shortlist.data.lazy import LazyRows
from shortlist.data.partitions import lazy_columns, no_rows
from shortlist.data.rows import RowSource, Sample, as_sample
from shortlist.data.table import Table, as_table, is_lazy, needs_memory_error
from shortlist.data.terms import Terms, as_list
from shortlist.display.summary import Grid, Summary, counted, in_words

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
    _takes_sparse = False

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
        check_is_fitted(self)
        chosen = self.selected_features_
        headline = f"Selected {len(chosen)} of {counted(self.n_candidates_, 'candidate')}"
        left_out = [f"{name} ({reason})" for name, reason in self.left_out_.items()]
        return Summary(
            [
                headline + (f": {in_words(chosen, 200)}." if chosen else "."),
                f"Left out: {in_words(left_out)}." if left_out else "",
                *self._explanation(),
            ]
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = self._takes_sparse
        tags.input_tags.allow_nan = getattr(self, "missing", "raise") != "raise"
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def _explanation(self) -> list[str | Grid]:
        """The part of the summary that is particular to the method."""
        raise NotImplementedError

    def _read(self, X: Any, y: Any, on_status: OnStatus, **by_row: Any) -> RowSource:
        """Check the input and note its columns. Rows of weight 0 do not come back."""
        if not is_lazy(X):
            return self._read_in_memory(X, y, **by_row)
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
        check_size(sample)
        self._note_columns(sample.table, roles)
        return sample.weighted()

    def _roles(self, X: Any, y: Any, by_row: dict[str, Any]) -> dict[str, Any]:
        # If this fit fails, no earlier result may pass for its answer.
        for name in ("support_", "estimator_", "model_"):
            self.__dict__.pop(name, None)
        if (y := self._target_given(X, y)) is None:
            raise no_target_error(self)
        return {"y": y} | by_row

    def _note_columns(self, table: Table, roles: dict[str, Any]) -> None:
        validate_data(self, table.native, skip_check_array=True)
        self._role_columns = [value for value in roles.values() if type(value) is str]

    def _target_given(self, X: Any, y: Any) -> Any:
        return y

    def _like_training(self, X: Any) -> Table:
        """New rows, which must have the training columns and may have the target too."""
        table = as_table(X).without(self._role_columns)
        validate_data(self, table.native, skip_check_array=True, reset=False)
        return table

    def _options(self, **overrides: Any) -> Options:
        own = {f.name: getattr(self, f.name) for f in fields(Options) if hasattr(self, f.name)}
        return Options(**(own | overrides))

    def _design(self, source: RowSource) -> Design:
        return self._noted(build_design(source, self._options()))

    def _noted(self, design: Design) -> Design:
        self.left_out_ = design.left_out
        self.task_ = design.target.task
        return design

    def _settled(self, sample: Sample) -> Self:
        """A clone with every "auto" decided on these rows, so that no resample can flip it."""
        settled = clone(self)
        design = settled._design(sample)
        names = sample.table.names
        params = settled._decisions(design)
        if design.categorical:
            params["categorical"] = [names[column] for column in design.categorical]
        if design.left_out:
            params["exclude"] = [*as_list(settled.exclude), *design.left_out]
        settled = clone(self).set_params(**params)
        settled._set_aside = design.left_out
        return settled

    def _decisions(self, design: Design) -> dict[str, Any]:
        return {"task": design.target.task}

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


def as_predictors_expect(y: Any) -> Any:
    """scikit-learn's predictors flatten a y of one column, and warn."""
    return column_or_1d(y, warn=True) if len(getattr(y, "shape", ())) == 2 else y


def no_target_error(estimator: Any) -> ValueError:
    return ValueError(
        f"{type(estimator).__name__} requires y to be passed, but the target y is None."
    )


def check_size(sample: Sample) -> None:
    if not sample.table.n_columns:
        raise ValueError(
            f"X has 0 feature(s) (shape=({sample.n_rows}, 0)) while a minimum of 1 is required. "
            "Pass a table with columns."
        )
    if sample.weights is not None and sample.n_rows and not sample.weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    if (n_rows := sample.weighted().n_rows) < 2:
        raise ValueError(f"X has {n_rows} sample(s), too few rows to select on. Give at least 2.")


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
