"""Whether the target is classes or a quantity. This is decided here and nowhere else."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.data.checks import listed
from shortlist.data.encoding import UNSEEN, recode
from shortlist.data.roles import check_not_numbers, is_identifier
from shortlist.data.survey import LevelCounts
from shortlist.data.table import NUMBER, OTHER, TEXT, Table

MOST_CLASS_CODES = 20
ROWS_A_CLASS = 5
MAX_CLASSES = 1000


@dataclass(frozen=True)
class Target:
    """The target's name and kind. Of two classes, the second is the event."""

    name: str
    classes: list[Any] | None = None

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    def encode(self, y: Table) -> Array:
        """Floats: the quantity, or the class's position. NaN where the target is missing."""
        if self.classes is None:
            return np.ascontiguousarray(y.numbers(np.arange(1))[:, 0], dtype=np.float64)
        codes = recode(y, 0, self.classes)
        if (codes == UNSEEN).any():
            raise ValueError(f"The target has a class other than {listed(self.classes)}.")
        return np.where(codes < 0, np.nan, codes)


def is_plainly_quantity(y: Table, task: str) -> bool:
    """True where the task or these first rows settle it, which saves a pass over the rest."""
    if y.kinds[0] != NUMBER or task == "classification":
        return False
    if task == "regression":
        return True
    first = y.view(slice(0, 200)).numbers(np.arange(1))
    return len(np.unique(first[np.isfinite(first)])) > MOST_CLASS_CODES


def decide_target(y: Table, counts: LevelCounts | None, task: str, positive_class: Any) -> Target:
    """`counts` is None where `is_plainly_quantity`."""
    name, kind = y.names[0], y.kinds[0]
    if kind == OTHER:
        raise ValueError(f"The target {name!r} is neither numbers nor labels. Convert it first.")
    if counts is not None and counts.distinct < 2:
        raise one_value_error(name)
    if kind != NUMBER and task == "regression":
        raise ValueError(
            f"The target {name!r} is text or categories, so it cannot be fitted as a quantity. "
            "Convert it to numbers, or fit it as classes."
        )
    if counts is None or (kind == NUMBER and task == "auto" and not _look_like_classes(counts)):
        if positive_class is not None:
            raise ValueError(f"positive_class= is set, but {name!r} is a quantity. Leave it out.")
        return Target(name)
    if kind == TEXT and task == "auto" and counts.distinct > MOST_CLASS_CODES:
        check_not_numbers(name, counts, "if they are classes, say so with task= or family=")
    if kind == NUMBER and not np.isfinite(np.array(counts.levels, dtype=float)).all():
        raise ValueError(f"The target {name!r} contains infinity. Drop or correct those rows.")
    if counts.distinct > MAX_CLASSES or (
        counts.distinct > MOST_CLASS_CODES and is_identifier(counts)
    ):
        raise ValueError(
            f"Unknown label type: the target {name!r} has {counts.distinct:,} values in "
            f"{counts.filled:,} rows, too many for classes. Pool them, or fit it as a quantity."
        )
    classes = counts.levels
    classes.append(classes.pop(event_position(classes, positive_class)))
    return Target(name, classes)


def target_of(y: Table, task: str) -> Target:
    """The rule's verdict on a target in memory."""
    counts = None if is_plainly_quantity(y, task) else LevelCounts.of(y, 0)
    return decide_target(y, counts, task, None)


def target_task(y: Table) -> str:
    return target_of(y, "auto").task


def one_value_error(name: str) -> ValueError:
    return ValueError(
        f"The target {name!r} has only one value (one class), so there is nothing to predict. "
        "Check that it is the right column and that no filter removed the other rows."
    )


def _look_like_classes(counts: LevelCounts) -> bool:
    if counts.distinct == 2:
        return True
    if counts.distinct > min(MOST_CLASS_CODES, counts.filled / ROWS_A_CLASS):
        return False
    values = counts.levels
    return values[0] in (-1, 0, 1) and values == [values[0] + i for i in range(len(values))]


def event_position(classes: list[Any], positive_class: Any) -> int:
    if positive_class is None:
        return len(classes) - 1
    if len(classes) != 2 or positive_class not in classes:
        raise ValueError(
            f"positive_class={positive_class!r} must be one of exactly two classes, "
            f"but the target has {listed(classes)}."
        )
    return classes.index(positive_class)
