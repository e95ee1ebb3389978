"""Scores that scikit-learn lacks: concordance, and the share of a family's deviance explained."""

from functools import partial
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.data.outcomes import SURVIVAL, from_records, is_structured
from shortlist.families import Family
from shortlist.learners.scoring import Scoring
from shortlist.measures.risk_sets import RiskSets, as_times

OWN_SCORES = ("concordance", "deviance_explained")


def own_score(family: Family) -> str:
    return "concordance" if family.is_coupled else "deviance_explained"


def family_scoring(name: str, family: Family) -> Scoring:
    has_mean = family.target.classes is None and family.kind != SURVIVAL
    if name == "concordance":
        is_ordered = family.is_coupled or family.target.classes is None
        batch = partial(_concordances, family)
        return Scoring(name, partial(_score, family, batch, False), batch if is_ordered else None)
    if not has_mean:
        raise ValueError(
            f"scoring={name!r} is not for the {family.name} family. Use 'concordance'."
        )
    batch = partial(_explained, family)
    return Scoring(name, partial(_score, family, batch, True), batch)


def _concordances(family: Family, y: Array, linear: Array, weights: Array) -> Array:
    if family.kind != SURVIVAL:
        y = as_times(y if y.ndim == 1 else y[:, 0] / y[:, 1])
    sets = RiskSets.of(y)
    return np.array([sets.concordance(each[0].round(10), weights) for each in linear])


def _explained(family: Family, y: Array, linear: Array, weights: Array) -> Array:
    constant = family.link(np.full((1, len(y)), family.average(y, weights)))
    # A log link can extrapolate past what can be added up.
    null, *own = (
        weights @ family.held_out_deviances(y, np.clip(eta, *_limits(family)))
        for eta in (constant, *linear)
    )
    return 1 - np.array(own) / (null or np.nan)


def _limits(family: Family) -> tuple[float, float]:
    return (-np.inf, np.inf) if family.is_least_squares else (-200, 200)


def _score(
    family: Family, batch: Any, takes_link: bool, estimator: Any, X: Any, y: Any,
    sample_weight: Any = None,
) -> float:  # fmt: skip
    if classes := family.target.classes:
        ranks = partial(_ranks, {label: i for i, label in enumerate(classes)})
        if hasattr(estimator, "predict_proba"):
            y, predicted = ranks(y), estimator.predict_proba(X) @ ranks(estimator.classes_)
        else:
            y, predicted = ranks(y), ranks(estimator.predict(X))
    elif family.kind and not is_structured(y):
        fields = "event and time" if family.kind == SURVIVAL else "successes and trials"
        raise ValueError(f"To be scored, y must be a structured array with the fields {fields}.")
    else:
        y = from_records(y).parts if is_structured(y) else np.asarray(y, dtype=np.float64)
        predicted = np.asarray(estimator.predict(X), dtype=np.float64)
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, np.float64)
    linear = family.link(predicted) if takes_link else predicted
    return batch(y, linear[None, None], weights).item()


def _ranks(position: dict[Any, int], labels: Any) -> Array:
    return np.array([position[label] for label in np.asarray(labels).tolist()], dtype=np.float64)
