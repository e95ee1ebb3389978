"""Recognise the scikit-learn estimators whose objective we can solve ourselves."""

from dataclasses import dataclass
from functools import cache
from math import inf
from numbers import Real
from typing import Any

from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from shortlist.families import Family

# Settings that leave the objective alone, or that `recognise` reads.
_UNDERSTOOD = {
    LinearRegression: {"copy_X", "n_jobs", "tol"},
    Ridge: {"alpha", "copy_X", "max_iter", "random_state", "solver", "tol"},
    LogisticRegression: {
        *("C", "alpha", "class_weight", "max_iter", "n_jobs", "penalty"),
        *("random_state", "solver", "tol", "verbose", "warm_start"),
    },
}
# liblinear is not among them: it penalises the intercept too.
_EXACT_SOLVERS = ("auto", "cholesky", "svd", "lbfgs", "newton-cg", "newton-cholesky")


@dataclass(frozen=True)
class Objective:
    """The squared error, or twice the log loss, plus alpha times the squared coefficients."""

    is_logistic: bool
    alpha: float
    is_scaled: bool
    class_weight: Any = None
    cutoff: float = 1e-6
    """Unpenalised least squares ignores singular values below this share of the largest."""
    is_per_row: bool = False
    """Whether alpha is set against the mean error and not the sum."""
    tames_wild_cells: bool = False
    """Whether the scaling leaves out the cells that `shortlist.measures.wild` finds."""
    family: Family | None = None
    """Where the loss is that family's own, and neither of those."""


def recognise(estimator: Any) -> Objective | None:
    """None for a subclass, another estimator, or any setting that is not understood."""
    is_scaled = False
    if type(estimator) is Pipeline:
        *before, estimator = (step for _, step in estimator.steps)
        if len(before) > 1 or any(type(step) is not StandardScaler for step in before):
            return None
        is_scaled = bool(before and before[0].with_std)
    kind: Any = type(estimator)
    if (understood := _UNDERSTOOD.get(kind)) is None:
        return None
    params, defaults = estimator.get_params(), _defaults(kind)
    if any(params[name] != defaults[name] for name in params.keys() - understood):
        return None
    # A loose tolerance or few iterations may be meant to stop the fit early.
    stops_early = not _is_within(params["tol"], 0, 1e-4) or not _is_within(
        params.get("max_iter") or 100, 100, inf
    )
    if stops_early or params.get("solver", "auto") not in _EXACT_SOLVERS:
        return None
    alpha = params.get("alpha", 0.0)
    if params.get("C", "deprecated") != "deprecated":
        if not _is_within(params["C"], 1e-300, inf) or params.get("alpha", 1) != 1:
            return None
        alpha = 1 / params["C"]
    penalty = params.get("penalty", "l2")
    if penalty not in ("l2", "deprecated", None) or not _is_within(alpha, 0, 1e300):
        return None
    alpha = 0.0 if penalty is None else float(alpha)
    if kind is LogisticRegression:
        return Objective(True, alpha, is_scaled, params["class_weight"])
    if kind is Ridge:
        return Objective(False, alpha, is_scaled) if alpha else None
    return Objective(False, 0.0, is_scaled, cutoff=params["tol"])


def builtin_objective(is_logistic: bool) -> Objective:
    """The linear model's penalty only settles what collinear columns would leave open."""
    if is_logistic:
        return Objective(True, 1.0, True, tames_wild_cells=True)
    return Objective(False, 1e-6, True, is_per_row=True)


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return kind().get_params()


def _is_within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low <= float(value) <= high
