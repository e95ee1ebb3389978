"""Which columns of a table to keep, and how far to trust that answer.

These are the options that all selectors share.

Parameters
----------
include, exclude : names or positions
    Columns to keep in any case, and columns never to consider.
feature_groups : dict of name to columns
    Columns that enter and leave as one term.
categorical : names or positions
    Columns of codes to treat as categories. Text and categorical columns need no marking.
missing : {"raise", "drop", "indicator"}
    Refuse missing values; drop their rows once, before the search; or keep them as a level of
    their own, or as the median with a flag inside the same term. Fewer than 10 gaps get the
    average effect.
positive_class : label
    Which of two classes is the event. By default it is the later one in sort order.
weight_kind : {"sampling", "counts", "precisions"}
    What `sample_weight` means: relative weights, whose scale does not matter; how often each row
    occurs; or the reciprocal of each row's variance, as in R's `lm` and `glm`.
verbose : bool
    Show a progress bar on standard error.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shortlist.catalogue import SELECTORS as _SELECTORS

# Loaded on first use, so that `shortlist --help` starts at once.
_HOMES = {
    **{name: f"selectors.{file}" for name, (file, _) in _SELECTORS.items()},
    "EmsembleFS": "selectors.ensemble",
    "stepwise_selection": "selectors.stepwise",
    "HomogeneousEmsemble": "classifiers.homogeneous",
    "HomogeneousEnsemble": "classifiers.homogeneous",
    "ThresholdClassifier": "classifiers.threshold",
    "assess": "assessment.assess",
    "compare": "assessment.compare",
    "Assessment": "assessment.result",
    "Comparison": "assessment.comparison",
    "BorutaDisplay": "report.plots",
    "CoefficientDisplay": "report.model_plots",
    "EffectDisplay": "report.model_plots",
    "FrequencyDisplay": "report.plots",
    "GeneticDisplay": "report.plots",
    "LassoLossDisplay": "report.lasso_plots",
    "LassoPathDisplay": "report.lasso_plots",
    "ResidualDisplay": "report.model_plots",
    "ScoreBySizeDisplay": "report.plots",
    "SearchPathDisplay": "report.plots",
    "SubsetMapDisplay": "report.plots",
    "ThresholdDisplay": "report.plots",
    "ShortlistWarning": "_types",
}
__all__ = sorted(_HOMES)

# Only for type checkers and editors, to which a name that is not here is Any.
if TYPE_CHECKING:
    from shortlist._types import ShortlistWarning as ShortlistWarning
    from shortlist.assessment.assess import assess as assess
    from shortlist.assessment.compare import compare as compare
    from shortlist.assessment.comparison import Comparison as Comparison
    from shortlist.assessment.result import Assessment as Assessment
    from shortlist.classifiers.homogeneous import HomogeneousEmsemble as HomogeneousEmsemble
    from shortlist.classifiers.homogeneous import HomogeneousEnsemble as HomogeneousEnsemble
    from shortlist.classifiers.threshold import ThresholdClassifier as ThresholdClassifier
    from shortlist.report.lasso_plots import LassoLossDisplay as LassoLossDisplay
    from shortlist.report.lasso_plots import LassoPathDisplay as LassoPathDisplay
    from shortlist.report.model_plots import CoefficientDisplay as CoefficientDisplay
    from shortlist.report.model_plots import EffectDisplay as EffectDisplay
    from shortlist.report.model_plots import ResidualDisplay as ResidualDisplay
    from shortlist.report.plots import BorutaDisplay as BorutaDisplay
    from shortlist.report.plots import FrequencyDisplay as FrequencyDisplay
    from shortlist.report.plots import GeneticDisplay as GeneticDisplay
    from shortlist.report.plots import ScoreBySizeDisplay as ScoreBySizeDisplay
    from shortlist.report.plots import SearchPathDisplay as SearchPathDisplay
    from shortlist.report.plots import SubsetMapDisplay as SubsetMapDisplay
    from shortlist.report.plots import ThresholdDisplay as ThresholdDisplay
    from shortlist.selectors.auto.selector import AutoSelector as AutoSelector
    from shortlist.selectors.best_subset import BestSubsetSelector as BestSubsetSelector
    from shortlist.selectors.boruta import Boruta as Boruta
    from shortlist.selectors.ensemble import EmsembleFS as EmsembleFS
    from shortlist.selectors.ensemble import EnsembleFS as EnsembleFS
    from shortlist.selectors.genetic import AGA as AGA
    from shortlist.selectors.lasso import LassoSelector as LassoSelector
    from shortlist.selectors.mrmr import mRMR as mRMR
    from shortlist.selectors.rfe import RFE as RFE
    from shortlist.selectors.rfecv import RFECV as RFECV
    from shortlist.selectors.sequential import SequentialSelector as SequentialSelector
    from shortlist.selectors.stepwise import StepwiseSelector as StepwiseSelector
    from shortlist.selectors.stepwise import stepwise_selection as stepwise_selection
    from shortlist.selectors.trees import TreeSelector as TreeSelector


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shortlist' has no attribute {name!r}")
    return getattr(import_module(f"shortlist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
