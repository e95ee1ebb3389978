"""Checks of the input that selectors and classifiers share."""

from typing import Any

from sklearn.utils.validation import column_or_1d, validate_data

from shortlist.data.checks import listed
from shortlist.data.rows import Sample
from shortlist.data.table import Table


def note_columns(estimator: Any, table: Table) -> None:
    validate_data(estimator, table.native, skip_check_array=True)
    # scikit-learn keeps and compares labels only if they are text.
    estimator._labels = None if hasattr(estimator, "feature_names_in_") else table.labels


def like_training(estimator: Any, table: Table) -> Table:
    """The table, once it is known to have the training columns in their order."""
    validate_data(estimator, table.native, skip_check_array=True, reset=False)
    known, given = estimator._labels, table.labels
    if known is None or given is None or list(map(str, known)) == list(map(str, given)):
        return table
    # The labels 0, 1, 2 and so on say nothing, unless they have moved.
    is_plain = list(range(len(known))) in (known, given)
    shared = set(known) & set(given)
    if is_plain and all(a == b for a, b in zip(known, given, strict=True) if b in shared):
        return table
    raise ValueError(
        f"X has the columns {listed(given)}, but training had {listed(known)}. Give the same "
        "columns in the same order."
    )


def as_predictors_expect(y: Any) -> Any:
    """scikit-learn's predictors flatten a y of one column, and warn."""
    return column_or_1d(y, warn=True) if len(getattr(y, "shape", ())) == 2 else y


def no_target_error(estimator: Any) -> ValueError:
    return ValueError(
        f"{type(estimator).__name__} requires y to be passed, but the target y is None."
    )


def check_size(sample: Sample) -> None:
    if not sample.table.n_columns:
        raise ValueError(
            f"X has 0 feature(s) (shape=({sample.n_rows}, 0)) while a minimum of 1 is required. "
            "Pass a table with columns."
        )
    if sample.weights is not None and sample.n_rows and not sample.weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    if (n_rows := sample.weighted().n_rows) < 2:
        raise ValueError(f"X has {n_rows} sample(s), too few rows to select on. Give at least 2.")
