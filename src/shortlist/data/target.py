"""Whether the target is classes or a quantity. This is decided here and nowhere else."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shortlist._types import Array
from shortlist.data.categories import sorted_levels
from shortlist.data.checks import listed
from shortlist.data.encoding import UNSEEN, recode
from shortlist.data.outcomes import SURVIVAL, Outcomes
from shortlist.data.roles import check_not_numbers, is_identifier
from shortlist.data.survey import LevelCounts
from shortlist.data.table import NUMBER, OTHER, TEXT, Table

MOST_CLASS_CODES = 20
ROWS_A_CLASS = 5
MAX_CLASSES = 1000
LEAST_COUNTS, TAIL_SHARE = 5, 0.01


@dataclass(frozen=True)
class Target:
    """The target's name and kind. Of two classes, the second is the event."""

    name: str
    classes: list[Any] | None = None
    kind: str | None = None
    """That of its `Outcomes`, if it has several parts."""
    other_name: str = ""
    """Of its event, or its trials."""
    order: str = "possible"
    """Of its classes: "declared", "possible" as that of numbers is, or "none"."""
    is_counts: bool = False
    """Whether its few values would pass for classes, but for their tail."""

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def task(self) -> str:
        if self.kind == SURVIVAL:
            return SURVIVAL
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
    if isinstance(y, Outcomes):
        return True
    if y.kinds[0] != NUMBER or task == "classification":
        return False
    if task == "regression":
        return True
    first = y.view(slice(0, 200)).numbers(np.arange(1))
    return len(np.unique(first[np.isfinite(first)])) > MOST_CLASS_CODES


def decide_target(y: Table, counts: LevelCounts | None, task: str, positive_class: Any) -> Target:
    """`counts` is None where `is_plainly_quantity`."""
    name, kind = y.names[0], y.kinds[0]
    if task == SURVIVAL and getattr(y, "kind", None) != SURVIVAL:
        raise ValueError(
            f"A Cox model must know which of the times in {name!r} end in the event. Give event=, "
            "or write Surv(time, event) in a formula."
        )
    if isinstance(y, Outcomes):
        return Target(name, None, y.kind, y.other_name)
    if kind == OTHER:
        raise ValueError(f"The target {name!r} is neither numbers nor labels. Convert it first.")
    if counts is not None and counts.distinct < 2:
        raise one_value_error(name)
    if kind != NUMBER and task == "regression":
        raise ValueError(
            f"The target {name!r} is text or categories, so it cannot be fitted as a quantity. "
            "Convert it to numbers, or fit it as classes."
        )
    is_counts = counts is not None and kind == NUMBER and task == "auto" and _are_counts(counts)
    if (
        counts is None
        or is_counts
        or (kind == NUMBER and task == "auto" and not _look_like_classes(counts))
    ):
        if positive_class is not None:
            raise ValueError(f"positive_class= is set, but {name!r} is a quantity. Leave it out.")
        return Target(name, is_counts=is_counts)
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
    classes, order = counts.levels, _order_of(counts, y)
    classes.append(classes.pop(event_position(classes, positive_class)))
    return Target(name, classes, order=order)


def _order_of(counts: LevelCounts, y: Table) -> str:
    if counts.is_ranked:
        return "possible" if y.only_lists_levels else "declared"
    is_text = any(isinstance(label, str) for label in counts.levels)
    # Text in the order of the alphabet was put so by nobody.
    return "none" if is_text and counts.levels == sorted_levels(counts.levels) else "possible"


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


def _are_counts(counts: LevelCounts) -> bool:
    """Whole numbers from 0 whose frequencies fall away, but for chance, to a thin tail."""
    if not LEAST_COUNTS <= counts.distinct <= MOST_CLASS_CODES:
        return False
    values = counts.levels
    tally = np.array([counts.counts[value] for value in values])
    if (
        values[0] != 0
        or any(value % 1 for value in values)
        or tally[-1] >= TAIL_SHARE * tally.sum()
    ):
        return False
    # Counts often have more zeros than the rest would suggest.
    falling = tally[1 + tally[1:].argmax() :]
    rises = np.diff(falling) > 3 * np.sqrt(falling[1:] + falling[:-1])
    # After a cliff, the last value is only a rare class.
    return bool(len(falling) > 2 and not rises.any() and 2 * falling[-2] < tally.max())


def event_position(classes: list[Any], positive_class: Any) -> int:
    if positive_class is None:
        return len(classes) - 1
    if len(classes) != 2 or positive_class not in classes:
        raise ValueError(
            f"positive_class={positive_class!r} must be one of exactly two classes, "
            f"but the target has {listed(classes)}."
        )
    return classes.index(positive_class)
