"""Names that every layer shares."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
Subset = tuple[int, ...]
"""Term numbers."""
Fold = tuple[Array, Array]
"""Positions of the training rows and of the test rows."""
ColumnSpec = Sequence[str | int] | str | int | None
"""Columns as a user gives them: exact names or positions."""
OnStatus = Callable[[str], None]
"""Told in a few words how long work is going."""


class ShortlistWarning(UserWarning):
    """Something about the data or the result that the user should know."""


class LeftOutWarning(ShortlistWarning):
    """Some columns could not be candidates."""


def silent(status: str) -> None:
    """The `OnStatus` that shows nothing."""
