"""Score a race by whichever model won it, which may differ from fold to fold."""

from dataclasses import dataclass, replace
from typing import Any

from shortlist.assessment.by_trees import OnTrees, TreeScorer
from shortlist.assessment.scoring import LearnerScorer, ModelScorer
from shortlist.learners.estimators import is_trees
from shortlist.learners.tracing import steps_of
from shortlist.resampling.loop import Split


@dataclass(frozen=True)
class WinnerScorer:
    regression: ModelScorer
    needs_regression: bool
    """Whether the built-in linear model is of the wrong kind."""
    trees: OnTrees | None
    others: LearnerScorer
    overall: Any = None
    """The race on all rows. Its winner also scores every candidate, and none."""
    name = "the model that won"

    @property
    def name_for_all_features(self) -> str:
        return self._scorer(self.overall).name_for_all_features

    def selection(self, template: Any, fitted: Any, split: Split) -> float:
        return self._scorer(fitted).selection(template, fitted, split)

    def all_features(self, template: Any, split: Split) -> float:
        return self._scorer(self.overall).all_features(template, split)

    def baseline(self, split: Split) -> float:
        return self._scorer(self.overall).baseline(split)

    def _scorer(self, fitted: Any) -> LearnerScorer | ModelScorer | TreeScorer:
        race, others = steps_of(fitted)[-1], self.others
        if is_trees(race.predictor()):
            others = replace(others, estimator="trees")
            return TreeScorer(self.trees, others) if self.trees else others
        is_own = self.needs_regression or race.abilities.families
        return replace(self.regression, others=others) if is_own else others
