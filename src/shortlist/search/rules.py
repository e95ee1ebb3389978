"""How a stepwise search moves, apart from the design that it moves in."""

from dataclasses import dataclass, replace
from math import log

from shortlist._types import OnStatus, Subset
from shortlist.data.design import Design
from shortlist.models.few_groups import tests_for_a_search
from shortlist.models.protocols import Likelihood
from shortlist.search.criteria import LABELS, Criterion
from shortlist.search.p_values import Found, best_entry, by_p_value
from shortlist.search.stepwise import Path, Walk, by_criterion, looking_ahead

LEAST_AHEAD, MOST_AHEAD = 2, 30


@dataclass(frozen=True)
class Rule:
    criterion: Criterion
    """What is compared; or, with `thresholds`, only recorded."""
    direction: str
    max_size: int
    on_status: OnStatus
    thresholds: tuple[float, float] | None = None
    """The p-values to enter and to leave."""
    looks_ahead: bool = False

    def walk(self, design: Design, model: Likelihood, start: Subset) -> Walk:
        criterion, space = replace(self.criterion, model=model), design.terms.space
        return Walk(model, space, criterion, start, self.max_size, model.log_p, self.on_status)

    def path(self, design: Design, model: Likelihood, start: Subset) -> Path:
        walk = self.walk(design, model, start)
        if self.looks_ahead:
            return looking_ahead(walk, LABELS[self.criterion.name], *_reach(model, design))
        if self.thresholds is None:
            return by_criterion(walk, self.direction, LABELS[self.criterion.name])
        return by_p_value(walk, tests_for_a_search(design, model), self.direction, *self.thresholds)

    def entry(self, design: Design, model: Likelihood, walk: Walk) -> Found | None:
        """The best term that may enter, with its cost."""
        if self.thresholds is None:
            return walk.best("add", walk.value)
        return best_entry(walk, tests_for_a_search(design, model), self.thresholds[0])


def _reach(model: Likelihood, design: Design) -> tuple[int, int]:
    """How many additions to look ahead, and to what size.

    It takes about n / (ln n + 2 ln p) terms to hide a strong signal from a test of each. Where that
    is too many to find, or every fit is costly, it looks only for a pair.
    """
    n, p = model.family.sample_size(model.totals), design.terms.space.size
    count = round(3 * n / (log(n + 1) + 2 * log(p)))
    is_in_reach = model.family.is_least_squares and count <= MOST_AHEAD
    # Nearer to n, the best of many noise columns fits well enough to fool EBIC.
    return max(count * is_in_reach, LEAST_AHEAD), int(n / 5)
