"""Build the model of a design under a family."""

from shortlist.data.design import Design, all_constant_error
from shortlist.data.target import one_value_error
from shortlist.families import Family, check_takes_offset, family_for
from shortlist.models.least_squares import LeastSquares
from shortlist.models.protocols import Likelihood
from shortlist.solvers.compression import compress


def build_model(design: Design, family: Family | str) -> Likelihood:
    family = family_for(family, design.target) if isinstance(family, str) else family
    check_takes_offset(family, design.source.head.offset)
    has_offset = design.source.head.offset is not None
    if not family.is_row_separable:
        block = design.dense()
        design.require_finite(block.y)
        if (X := family.comparable(block)) is not None:
            design.require_finite(X.sum(axis=0))
            design = design.with_values(X)
    linear = LeastSquares(compress(design), design.encoding.layout, family)
    # Offsets, or events among equal times, leave something to explain.
    if linear.is_exact and family.is_row_separable and not (has_offset and linear.data.y_mean):
        raise one_value_error(design.target.name)
    if not linear.varies.any():
        raise all_constant_error()
    if family.is_least_squares:
        return linear
    # Imported here so that least squares never loads Numba.
    from shortlist.models.glm import Glm

    return Glm(design, family, linear)
