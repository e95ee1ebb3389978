"""Make the model that a selector keeps."""

from dataclasses import replace
from typing import Any

import numpy as np

from shortlist._types import Array, Subset
from shortlist.data.design import Design
from shortlist.data.outcomes import SURVIVAL
from shortlist.data.table import Table
from shortlist.models.effects import effects_of
from shortlist.models.protocols import Estimates, Likelihood
from shortlist.models.sandwich import with_fitting_errors
from shortlist.selectors.cox_model import CoxModel
from shortlist.selectors.fitted_model import FittedModel


def fitted_model(table: Table, design: Design, model: Likelihood, terms: Subset) -> FittedModel:
    """`table` is the user's, before any formula."""
    estimates = with_fitting_errors(model.estimates(terms), design.restricted(terms))
    n_rows = round(model.n_rows) if design.weight_kind == "counts" else model.data.n_rows
    spreads = model.data.spread[model.layout.gather(terms)]
    return model_with(table, design, estimates, terms, spreads, n_rows)


def model_with(
    table: Table, design: Design, estimates: Estimates, terms: Subset, spreads: Array, n_rows: int
) -> FittedModel:
    head, own, derivation = design.source.head, design.restricted(terms), design.derivation
    fitted = FittedModel(
        estimates,
        own.encoding,
        design.target,
        table.names,
        column_names=own.encoding.column_names(head.table.names),
        term_names=design.terms.named(terms),
        spreads=spreads,
        nobs=n_rows,
        has_offset=derivation.was_given_offset if derivation else head.offset is not None,
        derivation=derivation,
        effects=effects_of(design, terms, estimates),
    )
    if design.target.kind != SURVIVAL:
        return fitted
    # Imported here because it loads Numba.
    from shortlist.models.survival import SurvivalFigures

    block, params = own.dense(), estimates.params.copy()
    params[0] = -np.average(block.X @ np.nan_to_num(params[1:, 0]), weights=block.weights)
    estimates = replace(estimates, params=params)
    figures = SurvivalFigures.of(own, estimates)
    fields: dict[str, Any] = vars(fitted) | {"estimates": estimates, "figures": figures}
    return CoxModel(**fields)
