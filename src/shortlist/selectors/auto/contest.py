"""Set up a race on a table, run it, and read off the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from shortlist._types import Fold, OnStatus, Subset
from shortlist.learners.judges import Judge, LinearJudge, TreeJudge
from shortlist.search.race import Entry, Lane, Race, Rules
from shortlist.selectors.auto.entrants import FCQ, JMI, LASSO, STEPWISE, TREES, Field
from shortlist.selectors.auto.screen import FEW

LINEAR = "linear"
# The methods, from the one that suits a judge best.
FOR_LINEAR, FOR_OTHERS = [STEPWISE, LASSO, FCQ, JMI, TREES], [TREES, JMI, LASSO, STEPWISE, FCQ]
# In standard errors: on a tall table, stepwise's own answer wins unless it is this far behind.
STEPWISE_MARGIN = 1.0


@dataclass(frozen=True)
class Contest:
    whole: Field
    folds: Sequence[Fold]
    tolerance: float

    @cached_property
    def fields(self) -> list[Field]:
        return [self.whole.on(train, number) for number, (train, _) in enumerate(self.folds)]

    def own_judge(self, name: str, has_rival: bool) -> Judge:
        whole = self.whole
        if name == LINEAR:
            return LinearJudge(whole.problem, self.folds, whole.linear, has_rival)
        return TreeJudge(whole.problem, self.folds, lambda i: self.fields[i].pairs, whole.seed[0])

    def run(self, judges: Mapping[str, Judge], on_status: OnStatus) -> tuple[Race, Entry]:
        """The winner's size is one that its ranking of all rows has."""
        whole = self.whole
        suited = {name: FOR_LINEAR if name == LINEAR else FOR_OTHERS for name in judges}
        lanes = {name: [m for m in suited[name] if m not in whole.sitting_out] for name in judges}
        least, fewest = (
            len(whole.design.terms.space.forced),
            min(FEW * whole.is_diffuse, whole.most),
        )
        rules = Rules(lanes, least, whole.most, self.tolerance, fewest)
        race = Race(self._ranking, judges, rules, on_status)
        close = race.heats()
        lane, size = race.final(close, whole.has_evidence)
        if size > least and not fewest and (own := self._stepwise_if_as_good(race, close)):
            return race, own
        (winner,) = race.enter([Entry(lane, min(size, len(whole.ranking(lane.method, size))))])
        return race, winner

    def _stepwise_if_as_good(self, race: Race, close: Sequence[Lane]) -> Entry | None:
        """At the size that it has on all rows, where it is surer than in a fold."""
        whole, lane = self.whole, Lane(STEPWISE, LINEAR)
        if lane not in close:
            return None
        (entry,) = race.enter([Entry(lane, len(whole.stepwise_picks))])
        margin = max(STEPWISE_MARGIN * (not whole.is_wide), self.tolerance)
        is_good = entry.size > race.rules.least and not race.is_worse(entry, race.best, margin)
        return entry if is_good else None

    def _ranking(self, method: str, fold: int, size: int) -> Subset:
        return self.fields[fold].ranking(method, size)
