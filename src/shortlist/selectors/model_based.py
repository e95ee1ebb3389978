"""The base of the selectors that fit their own linear or generalised linear model."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shortlist._types import Array, Subset
from shortlist.data.checks import listed, warn
from shortlist.data.design import Design, refuse_gaps
from shortlist.data.rows import RowSource, Sample, as_sample
from shortlist.data.table import Table, as_table, needs_memory_error
from shortlist.data.target import Target
from shortlist.data.weights import at_effective_size, repeated
from shortlist.display.summary import Grid, counted
from shortlist.families import family_for, task_of_family
from shortlist.models.families import build_model
from shortlist.models.protocols import Likelihood
from shortlist.models.sandwich import with_fitting_errors
from shortlist.search.criteria import LEAST_SQUARES_ONLY
from shortlist.selectors.abilities import Abilities, Caveat, Plot
from shortlist.selectors.base import Selector
from shortlist.selectors.fitted_model import FittedModel

SELECTION_CAVEAT = Caveat(
    "These p-values and intervals ignore the selection, so they look better than they should."
)
_wants_no_model = ContextVar("wants_no_model", default=False)


class ModelSelector(Selector):
    """The base of `StepwiseSelector` and `BestSubsetSelector`.

    Attributes
    ----------
    model_ : FittedModel
        The final fit.
    family_, criterion_ : str
        The family and criterion that were used, with "auto" decided.
    """

    __metadata_request__fit: ClassVar = {"offset": True, "groups": True}
    family: str
    criterion: str
    missing: str
    formula: str | None
    _path: ClassVar[str]

    @property
    def abilities(self) -> Abilities:
        is_lazy = self.formula is None
        return Abilities(lazy=is_lazy, gaps=self._takes_gaps, families=True, path=self._path)

    def plots(self) -> list[Plot]:
        caption = "With 95% intervals that ignore the selection. Levels are set against the first."
        return [Plot("CoefficientDisplay", "Effects", caption)] if self.selected_features_ else []

    def likelihood_selector(self) -> Any:
        return self

    def stated_task(self) -> str:
        return task_of_family(self.family)

    def to_statsmodels(
        self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None,
        groups: Any = None,
    ) -> Any:  # fmt: skip
        """statsmodels' own result for the chosen terms, fitted on these rows.

        On rows that took no part in the selection, its p-values are honest. With groups or
        sampling weights its errors are robust.
        """
        from statsmodels.tools.sm_exceptions import SpecificationWarning

        model = self._fitted("model_")
        sample = as_sample(X, self._target_given(X, y), sample_weight, offset, groups).weighted()
        if self.weight_kind != "precisions":
            sample = repeated(sample) if self.weight_kind == "counts" else at_effective_size(sample)
        encoded, response = (
            model.encode(sample.table)[:, model.is_estimated[1:]],
            model.response(sample),
        )
        complete = np.isfinite(encoded).all(axis=1) & np.isfinite(response)
        if self.missing == "raise" and not complete.all():
            aligned = replace(sample, table=model.aligned(sample.table))
            refuse_gaps(aligned, np.flatnonzero(self.support_), model.target.name)
        names = np.array(model.names, dtype=object)[model.is_estimated]
        exog = pd.DataFrame(np.column_stack([np.ones(len(response)), encoded]), columns=names)
        data = pd.Series(response, name=model.target.name)[complete], exog[complete]
        weights, offset = (v if v is None else v[complete] for v in (sample.weights, sample.offset))
        errors: dict[str, Any] = {}
        if sample.groups is not None:
            codes = pd.factorize(sample.groups[complete])[0]
            errors = {"cov_type": "cluster", "cov_kwds": {"groups": codes}}
        elif weights is not None and self.weight_kind == "sampling":
            errors = {"cov_type": "HC1"}
        with warnings.catch_warnings():
            # statsmodels doubts that its sandwich allows for weights, which it does.
            warnings.filterwarnings("ignore", category=SpecificationWarning)
            family = model.estimates.family
            return family.in_statsmodels(*data, weights, offset, model.scale, **errors)

    def model_of(self, sample: Sample, columns: Array) -> FittedModel:
        """The model of every term that reads only these columns, with no search."""
        design = self.design_for(sample)
        sources = design.terms.sources
        is_inside = sources.sums(np.isin(sources.values, columns)) == sources.widths
        terms = tuple(np.flatnonzero(is_inside).tolist())
        return _fitted_model(sample.table, design, build_model(design, self.family), terms)

    def design_for(self, source: RowSource) -> Design:
        if self.formula is None:
            return super().design_for(source)
        # Imported here and below because formulaic takes long to load.
        from shortlist.data.formulas.design import formula_design

        if not isinstance(source, Sample):
            raise needs_memory_error("A formula")
        return formula_design(source, self.formula, self.shared_options())

    def _target_given(self, X: Any, y: Any) -> Any:
        """A formula's left side names the target, where X has that column or y is not given."""
        if self.formula is None:
            return y
        from shortlist.data.formulas.parsing import response_name

        name = response_name(self.formula)
        return name if name is not None and (y is None or name in as_table(X).names) else y

    def _target_decisions(self, target: Target) -> dict[str, Any]:
        return {"family": family_for(self.family, target).name}

    def _size_decisions(self, design: Design) -> dict[str, Any]:
        return {"criterion": self._resolve_criterion(design.width, design.size)}

    def _resolve_criterion(self, width: int, n_rows: float) -> str:
        raise NotImplementedError

    def _build_model(self, design: Design) -> Likelihood:
        family = family_for(self.family, design.target)
        self.family_ = family.name
        if self.criterion in LEAST_SQUARES_ONLY and not family.is_least_squares:
            raise ValueError(
                f"criterion={self.criterion!r} is for least squares, but the family is "
                f"{self.family_}. Use criterion='aic' or 'bic', or set family='gaussian'."
            )
        model = build_model(design, self.family_)
        self.criterion_ = self._resolve_criterion(design.width, model.n_rows)
        return model

    def _store_model(self, table: Table, design: Design, model: Likelihood, chosen: Subset) -> None:
        if _wants_no_model.get():
            return
        self.model_ = _fitted_model(table, design, model, chosen)
        estimates = self.model_.estimates
        if model.n_unconverged:
            warn(
                f"{counted(model.n_unconverged, 'fit')} did not converge, so a better model may "
                "have been missed. Look for extreme values among the columns and the weights."
            )
        if estimates.separating:
            names = listed(self.model_.names[i] for i in estimates.separating)
            warn(
                f"Separation: {names} predicts some rows perfectly. It is kept, and the "
                "coefficients are Firth's, which stay finite. Unless it is only a rare level, "
                "check that it does not leak the target."
            )

    def _model_explanation(self) -> list[str | Grid]:
        model = self.model_
        return [model.description(), model.coefficient_grid(), model.fit_grid(), SELECTION_CAVEAT]


def _fitted_model(table: Table, design: Design, model: Likelihood, terms: Subset) -> FittedModel:
    head, own = design.source.head, design.restricted(terms)
    return FittedModel(
        with_fitting_errors(model.estimates(terms), own),
        own.encoding,
        design.target,
        table.names,
        names=["Intercept", *own.encoding.column_names(head.table.names)],
        spreads=model.data.spread[model.layout.gather(terms)],
        nobs=round(model.n_rows) if design.weight_kind == "counts" else model.data.n_rows,
        has_offset=head.offset is not None,
        derivation=design.derivation,
    )


@contextmanager
def without_final_models() -> Iterator[None]:
    """For refits of which only the selection is read."""
    token = _wants_no_model.set(True)
    try:
        yield
    finally:
        _wants_no_model.reset(token)


def has_many_columns(width: int, n_rows: float) -> bool:
    """Whether the usual rules would fit noise, so that EBIC is the safe default."""
    return width > n_rows / 2
