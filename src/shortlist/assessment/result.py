"""The result of `assess`."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from shortlist.files.atomic import whole_or_nothing
from shortlist.report.findings import Findings


@dataclass(frozen=True, repr=False)
class Assessment(Findings):
    """How far a selection can be trusted. Print it, show it in a notebook, or write a page.

    Attributes
    ----------
    selector : selector
        A clone fitted on all rows.
    selected, forced : list of str
        The picks, and those of them that `include` forced in.
    scored_by, all_features_scored_by : str
        The models that made the predictions.
    resampled : str
        What the half-samples were drawn from: "rows", "groups", "blocks of time" or both.
    score, score_all_features, score_baseline : float
        Mean out-of-fold scores of the selection, of every candidate, and of no column.
        Each has a twin that ends in `_std`: its standard deviation across folds.
    score_trees : float
        The same of boosted trees that choose their own columns; None where they cannot be scored.
    missed : list of str
        Where those predict clearly better, the columns that they need and the selection lacks.
        None if the picks cannot be traced to columns of X.
    pairs : list of tuple
        The strongest pairs among the picks of a selector that grows trees.
    frequencies : dict
        For each candidate, the share of half-samples that chose it.
    stability : float
        Nogueira's index of those selections: 1 is full agreement and 0 is chance.
    p_values : dict
        For each candidate, a p-value that allows for the selection and for testing many.
    untested : dict
        The picks for which there is no valid test, with the reason. Their p-value is 1.
    curved : list of str
        The picks that no linear test confirms, but held-out loss does.
    later : dict
        With time, whether each pick's effect "holds", "fades" or "reverses" in the last third.
    substitutes : dict
        For each chosen feature, those that take its place, with how often they do.
    n_unproven : int
        Refits that a time limit cut short.
    noticed : dict
        "groups" or "time", where they were found without being given, with the evidence.
    notes, warnings : list of str
        What was done to the data, and the warnings that were raised.
    categories : list of str
        The columns that were treated as categories.
    """

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """One page that needs no network. It is returned, and written if there is a path."""
        # Imported here because Matplotlib takes long to load.
        from shortlist.report.page import render

        page = render(self)
        if path is not None:
            with whole_or_nothing(Path(path)) as temporary:
                temporary.write_text(page, encoding="utf-8")
        return page
