"""Natural cubic splines, with the basis of R's `ns`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shortlist._types import Array


@dataclass(frozen=True)
class NaturalSpline:
    """Cubic between the knots, which rise, and straight beyond the first and the last."""

    knots: Array

    @property
    def df(self) -> int:
        return len(self.knots) - 1

    def basis(self, values: Array) -> Array:
        """Rows by `df`. A gap stays one."""
        inside = np.clip(values, *self.knots[[0, -1]])
        slopes = self._pieces(self.knots[[0, -1]], 1)
        beyond = values - inside
        return self._pieces(inside) + beyond[:, None] * slopes[(beyond > 0).astype(np.intp)]

    @cached_property
    def _pieces(self) -> Any:
        # Imported here because it takes long to load.
        from scipy.interpolate import BSpline

        padded = np.pad(self.knots, 3, mode="edge")
        # Without the first, no mix of them is the intercept.
        each = np.eye(len(padded) - 4)[:, 1:]
        bends = BSpline(padded, each, 3)(self.knots[[0, -1]], 2)
        return BSpline(padded, each @ np.linalg.qr(bends.T, "complete")[0][:, 2:], 3)
