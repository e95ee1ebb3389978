"""Choose the family and build its model."""

from shortlist.data.design import Design, all_constant_error
from shortlist.data.target import Target, one_value_error
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Likelihood
from shortlist.solvers.compression import compress

FAMILY_TASKS = {
    "auto": "auto",
    "gaussian": "regression",
    "binomial": "classification",
    "multinomial": "classification",
    "poisson": "regression",
}


def resolve_family(family: str, target: Target) -> str:
    if family == "auto":
        return {0: "gaussian", 2: "binomial"}.get(target.n_classes, "multinomial")
    if family == "binomial" and target.n_classes != 2:
        raise ValueError(
            f"family='binomial' needs two classes, but {target.name!r} has {target.n_classes}. "
            "Use family='multinomial'."
        )
    return family


def build_model(design: Design, family: str) -> Likelihood:
    if design.source.head.offset is not None and family != "poisson":
        raise ValueError(
            f"offset= is for counts, but the family is {family}. Set family='poisson'."
        )
    linear = LeastSquares(compress(design), design.encoding.layout)
    if linear.is_exact and not (design.source.head.offset is not None and linear.data.y_mean):
        raise one_value_error(design.target.name)
    if not linear.varies.any():
        raise all_constant_error()
    if family == "gaussian":
        return linear
    # Imported here so that least squares never loads Numba.
    from shortlist.models.glm import Glm

    return Glm(design, family, linear)
