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
    their own, or as the median with a flag inside the same term.
positive_class : label
    Which of two classes is the event. By default it is the later one in sort order.
verbose : bool
    Show a progress bar on standard error.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Loaded on first use, so that `shortlist --help` starts at once.
_HOMES = {
    "AGA": "selectors.genetic",
    "Assessment": "report.assessment",
    "BestSubsetSelector": "selectors.best_subset",
    "CoefficientDisplay": "report.plots",
    "Comparison": "assessment.comparison",
    "EmsembleFS": "selectors.ensemble",
    "EnsembleFS": "selectors.ensemble",
    "FrequencyDisplay": "report.plots",
    "GeneticDisplay": "report.plots",
    "HomogeneousEmsemble": "classifiers.homogeneous",
    "HomogeneousEnsemble": "classifiers.homogeneous",
    "RFE": "selectors.rfe",
    "RFECV": "selectors.rfecv",
    "ResidualDisplay": "report.plots",
    "ScoreBySizeDisplay": "report.plots",
    "SearchPathDisplay": "report.plots",
    "SequentialSelector": "selectors.sequential",
    "ShortlistWarning": "_types",
    "StepwiseSelector": "selectors.stepwise",
    "SubsetMapDisplay": "report.plots",
    "ThresholdClassifier": "classifiers.threshold",
    "ThresholdDisplay": "report.plots",
    "assess": "assessment.assess",
    "compare": "assessment.assess",
    "mRMR": "selectors.mrmr",
    "stepwise_selection": "selectors.stepwise",
}

if TYPE_CHECKING:
    from shortlist._types import ShortlistWarning
    from shortlist.assessment.assess import assess, compare
    from shortlist.assessment.comparison import Comparison
    from shortlist.classifiers.homogeneous import HomogeneousEmsemble, HomogeneousEnsemble
    from shortlist.classifiers.threshold import ThresholdClassifier
    from shortlist.report.assessment import Assessment
    from shortlist.report.plots import (
        CoefficientDisplay,
        FrequencyDisplay,
        GeneticDisplay,
        ResidualDisplay,
        ScoreBySizeDisplay,
        SearchPathDisplay,
        SubsetMapDisplay,
        ThresholdDisplay,
    )
    from shortlist.selectors.best_subset import BestSubsetSelector
    from shortlist.selectors.ensemble import EmsembleFS, EnsembleFS
    from shortlist.selectors.genetic import AGA
    from shortlist.selectors.mrmr import mRMR
    from shortlist.selectors.rfe import RFE
    from shortlist.selectors.rfecv import RFECV
    from shortlist.selectors.sequential import SequentialSelector
    from shortlist.selectors.stepwise import StepwiseSelector, stepwise_selection

__all__ = [
    "AGA",
    "RFE",
    "RFECV",
    "Assessment",
    "BestSubsetSelector",
    "CoefficientDisplay",
    "Comparison",
    "EmsembleFS",
    "EnsembleFS",
    "FrequencyDisplay",
    "GeneticDisplay",
    "HomogeneousEmsemble",
    "HomogeneousEnsemble",
    "ResidualDisplay",
    "ScoreBySizeDisplay",
    "SearchPathDisplay",
    "SequentialSelector",
    "ShortlistWarning",
    "StepwiseSelector",
    "SubsetMapDisplay",
    "ThresholdClassifier",
    "ThresholdDisplay",
    "assess",
    "compare",
    "mRMR",
    "stepwise_selection",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shortlist' has no attribute {name!r}")
    return getattr(import_module(f"shortlist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
