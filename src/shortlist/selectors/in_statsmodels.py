"""Refit a model's terms with statsmodels."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shortlist._types import Array
from shortlist.data.design import refuse_gaps
from shortlist.data.outcomes import TRIALS
from shortlist.data.rows import Sample
from shortlist.data.weights import at_effective_size, repeated
from shortlist.selectors.fitted_model import FittedModel


def in_statsmodels(
    model: FittedModel, sample: Sample, weight_kind: str, no_gaps_in: Array | None
) -> Any:
    """Rows with gaps are left out, unless `no_gaps_in` names the columns to refuse them in."""
    # Imported here because it takes long to load.
    from statsmodels.tools.sm_exceptions import SpecificationWarning

    if weight_kind != "precisions":
        sample = repeated(sample) if weight_kind == "counts" else at_effective_size(sample)
    block = model.block_of(sample)
    encoded = block.X[:, model.is_estimated]
    complete = np.isfinite(encoded).all(axis=1) & np.isfinite(block.y)
    if no_gaps_in is not None and not complete.all():
        aligned = replace(sample, table=model.aligned(sample.table))
        chosen = np.isin(aligned.table.names, no_gaps_in)
        refuse_gaps(aligned, np.flatnonzero(chosen), model.target.name)
    if model.target.kind == TRIALS:
        complete &= block.response[:, 1] > 0
    names = ["Intercept", *np.array(model.column_names, dtype=object)[model.is_estimated]]
    exog = pd.DataFrame(np.column_stack([np.ones(len(encoded)), encoded]), columns=names)
    endog = pd.Series(block.y, name=model.target.name) if block.parts is None else block.parts
    data, block = (endog[complete], exog[complete]), block.take(complete)
    weights, offset = block.weights, block.offset
    errors: dict[str, Any] = {}
    if sample.groups is not None:
        codes = pd.factorize(sample.groups[complete])[0]
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": codes}}
    elif weights is not None and weight_kind == "sampling":
        errors = {"cov_type": "HC1"}
    with warnings.catch_warnings():
        # statsmodels doubts that its sandwich allows for weights, which it does.
        warnings.filterwarnings("ignore", category=SpecificationWarning)
        family = model.estimates.family
        return family.in_statsmodels(*data, weights, offset, model.scale, **errors)
