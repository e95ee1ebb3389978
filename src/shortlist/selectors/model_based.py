"""The base of the selectors that fit their own linear or generalised linear model."""

import sys
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from shortlist._types import Array, Subset, silent
from shortlist.data.checks import listed, warn
from shortlist.data.design import Design
from shortlist.data.outcomes import ROLES
from shortlist.data.rows import RowSource, Sample, as_sample
from shortlist.data.shapes import as_shaped
from shortlist.data.table import Table, as_table, needs_memory_error
from shortlist.data.terms import Space, Terms
from shortlist.display.summary import Grid, counted
from shortlist.families import Family, family_for
from shortlist.models.families import build_model
from shortlist.models.protocols import Likelihood
from shortlist.resampling.fitting import wants_final_model
from shortlist.search.criteria import LEAST_SQUARES_ONLY, Criterion
from shortlist.search.rules import Rule
from shortlist.search.shapes import Offers, with_offers
from shortlist.selectors.abilities import Abilities, Caveat, Plot
from shortlist.selectors.base import Selector, capped
from shortlist.selectors.final_fit import fitted_model
from shortlist.selectors.fitted_model import FittedModel
from shortlist.selectors.in_statsmodels import in_statsmodels

SELECTION_CAVEAT = Caveat(
    "These p-values and intervals ignore the selection, so they look better than they should."
)
MOST_EFFECTS_PLOTTED = 8
# A model of given columns looks for pairs only among this many terms.
MOST_PAIRED = 15


class RegressionSelector(Selector):
    """The base of the selectors that take a family and a formula, and have a `model_`."""

    __metadata_request__fit: ClassVar = dict.fromkeys(["offset", "groups", *ROLES], True)
    family: str
    power: float | None
    formula: str | None
    missing: str
    offers_shapes: Any = False

    def likelihood_selector(self) -> Any:
        return self

    def to_statsmodels(
        self, X: Any, y: Any = None, sample_weight: Any = None, offset: Any = None,
        groups: Any = None, **parts: Any,
    ) -> Any:  # fmt: skip
        """statsmodels' own result for the chosen terms, fitted on these rows.

        On rows that took no part in the selection, its p-values are honest. With groups or
        sampling weights its errors are robust. `parts` are `fit`'s `event`, `trials` and so on.
        """
        model, y = self._fitted("model_"), self._target_given(X, y)
        sample = as_sample(X, y, sample_weight, offset, groups, **parts).weighted()
        read = np.array(model.feature_names)[self.support_] if self.missing == "raise" else None
        return in_statsmodels(model, sample, self.weight_kind, read)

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

    def _model_for(self, design: Design) -> Likelihood:
        return build_model(design, family_for(self.family, design.target, self.power))

    def model_of(self, sample: Sample, columns: Array) -> FittedModel:
        """The unpenalised model of every term that reads only these columns."""
        design = self.design_for(sample)
        sources = design.terms.sources
        is_inside = sources.sums(np.isin(sources.values, columns)) == sources.widths
        return fitted_model(
            sample.table, *self._completed(design, self._model_for(design), is_inside)
        )

    def _completed(
        self, design: Design, model: Likelihood, is_inside: Array
    ) -> tuple[Design, Likelihood, Subset]:
        return design, model, tuple(np.flatnonzero(is_inside).tolist())


class ModelSelector(RegressionSelector):
    """The base of `StepwiseSelector` and `BestSubsetSelector`.

    Attributes
    ----------
    model_ : FittedModel
        The final fit.
    family_, criterion_ : str
        The family and criterion that were used, with "auto" decided.
    """

    curves: bool
    interactions: bool
    exclude: Any
    criterion: str
    _path: ClassVar[str]

    @property
    def abilities(self) -> Abilities:
        is_lazy = self.formula is None and self.family != "cox" and not self.offers_shapes
        return Abilities(lazy=is_lazy, gaps=self._takes_gaps, families=True, path=self._path)

    def plots(self) -> list[Plot]:
        return model_plots(self.model_)

    def shapes(self) -> list[tuple[str, ...]]:
        return self._shapes

    def _completed(
        self, design: Design, model: Likelihood, is_inside: Array
    ) -> tuple[Design, Likelihood, Subset]:
        """With the curves and pairs that the terms need."""
        terms = tuple(np.flatnonzero(is_inside).tolist())
        if self.offers_shapes:
            offers = Offers.of(
                design, self.curves, self.interactions and len(terms) <= MOST_PAIRED, self.exclude
            )
            offers = replace(offers, curves=[c for c in offers.curves if is_inside[c.parents]])
            space = replace(design.terms.space, barred=tuple(np.flatnonzero(~is_inside).tolist()))
            design = replace(design, terms=replace(design.terms, space=space))
            name = "bic" if model.family.has_likelihood else "deviance"
            rule = Rule(self._criterion(name, model, space), "forward", sys.maxsize, silent)
            design, model, path = with_offers(rule, offers, design, model, terms)
            terms = path.subset
        return design, model, terms

    def _size_decisions(self, design: Design) -> dict[str, Any]:
        family = family_for(self.family, design.target, self.power)
        return {"criterion": self._resolve_criterion(family, design.width, size_of(design))}

    def _resolve_criterion(self, family: Family, width: int, n_rows: float) -> str:
        raise NotImplementedError

    @property
    def offers_shapes(self) -> bool:
        return bool(self.curves or self.interactions)

    def _build_model(self, design: Design) -> Likelihood:
        family = family_for(self.family, design.target, self.power)
        self.family_ = family.name
        if self.criterion in LEAST_SQUARES_ONLY and not family.is_least_squares:
            raise ValueError(
                f"criterion={self.criterion!r} is for least squares, but the family is "
                f"{self.family_}. Use criterion='aic' or 'bic', or set family='gaussian'."
            )
        if self.criterion not in ("auto", "pvalue") and not family.has_likelihood:
            raise ValueError(
                f"criterion={self.criterion!r} needs a likelihood, which the {family.title} family "
                "has in no closed form. Use criterion='pvalue'."
            )
        if self.offers_shapes and not design.in_memory:
            raise needs_memory_error("A search with curves= or interactions=")
        model = build_model(design, family)
        self.criterion_ = self._resolve_criterion(family, design.width, self._size(model))
        return model

    def _offers(self, design: Design) -> tuple[Offers, Space]:
        """With the space that EBIC counts, which has every curve."""
        offers, space = (
            Offers.of(design, self.curves, self.interactions, self.exclude),
            design.terms.space,
        )
        return offers, replace(space, size=space.size + len(offers.curves))

    def _limit(self, wanted: int | None, terms: Terms) -> int:
        """The most terms to keep. Curves and pairs count, so there may be more than candidates."""
        if wanted is None or (self.offers_shapes and wanted > len(terms)):
            return wanted or sys.maxsize
        return capped(wanted, terms, "max_features")

    @staticmethod
    def _size(model: Likelihood) -> float:
        return model.family.sample_size(model.totals)

    @staticmethod
    def _criterion(name: str, model: Likelihood, space: Space) -> Criterion:
        return Criterion(name, model, space, model.dispersion if name == "deviance" else 1.0)

    def _store_model(self, table: Table, design: Design, model: Likelihood, chosen: Subset) -> None:
        shapes = as_shaped(design).restricted(chosen).shapes if self.offers_shapes else []
        self._shapes = [tuple(design.terms.named(shape.parents)) for shape in shapes]
        if not wants_final_model():
            return
        self.model_ = fitted_model(table, design, model, chosen)
        estimates = self.model_.estimates
        if model.n_unconverged:
            warn(
                f"{counted(model.n_unconverged, 'fit')} did not converge, so a better model may "
                "have been missed. Look for extreme values among the columns and the weights."
            )
        if estimates.separating:
            names = listed(
                self.model_.column_names[i - estimates.family.n_leading]
                for i in estimates.separating
            )
            warn(
                f"Separation: {names} predicts some rows perfectly. It is kept, and the "
                "coefficients are Firth's, which stay finite. Unless it is only a rare level, "
                "check that it does not leak the target."
            )

    def _model_explanation(self) -> list[str | Grid]:
        return [*self.model_.tables(), SELECTION_CAVEAT]


def model_plots(model: FittedModel) -> list[Plot]:
    caption = "With 95% intervals that ignore the selection. Levels are set against the first."
    plots = [Plot("CoefficientDisplay", "Effects", caption)] * bool(model.plain_columns)
    caption = "On the scale of the linear predictor, with other terms at their means."
    shown = list(model.effects)[:MOST_EFFECTS_PLOTTED]
    return plots + [Plot("EffectDisplay", name, caption, {"term": name}) for name in shown]


def size_of(design: Design) -> float:
    """What the rows in memory are worth; of survival times, their events."""
    sample = design.sample
    if (events := sample.events) is None:
        return design.size
    return float(events.sum() if sample.weights is None else sample.weights[events].sum())


def has_many_columns(width: int, n_rows: float) -> bool:
    """Whether the usual rules would fit noise, so that EBIC is the safe default."""
    return width > n_rows / 2
