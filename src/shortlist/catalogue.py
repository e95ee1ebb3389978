"""The selectors. A line here makes one public, gives it a `--method`, and puts it under test."""

# Each class, with its file in `shortlist.selectors` and its name on the command line.
SELECTORS: dict[str, tuple[str, str | None]] = {
    "AutoSelector": ("auto.selector", "auto"),
    "StepwiseSelector": ("stepwise", "stepwise"),
    "BestSubsetSelector": ("best_subset", "best-subset"),
    "LassoSelector": ("lasso", "lasso"),
    "mRMR": ("mrmr", "mrmr"),
    "RFE": ("rfe", None),
    "RFECV": ("rfecv", "rfe"),
    "SequentialSelector": ("sequential", "sequential"),
    "AGA": ("genetic", "genetic"),
    "TreeSelector": ("trees", "trees"),
    "Boruta": ("boruta", "boruta"),
    "EnsembleFS": ("ensemble", "ensemble"),
}
METHODS = {method: name for name, (_, method) in SELECTORS.items() if method}
