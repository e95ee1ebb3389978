"""Build the model of a design under a family."""

from shortlist.data.design import Design, all_constant_error
from shortlist.data.target import one_value_error
from shortlist.families import FAMILIES, family_for
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Likelihood
from shortlist.solvers.compression import compress


def build_model(design: Design, family_name: str) -> Likelihood:
    family, has_offset = (
        family_for(family_name, design.target),
        design.source.head.offset is not None,
    )
    if has_offset and not family.takes_offset:
        others = " or ".join(f"family={name!r}" for name, f in FAMILIES.items() if f.takes_offset)
        raise ValueError(f"offset= is for counts, but the family is {family.name}. Set {others}.")
    linear = LeastSquares(compress(design), design.encoding.layout, family)
    if linear.is_exact and not (has_offset and linear.data.y_mean):
        raise one_value_error(design.target.name)
    if not linear.varies.any():
        raise all_constant_error()
    if family.is_least_squares:
        return linear
    # Imported here so that least squares never loads Numba.
    from shortlist.models.glm import Glm

    return Glm(design, family, linear)
