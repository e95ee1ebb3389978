"""Pick the learner for an estimator and some rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

from shortlist.data.design import Design, Options, build_design
from shortlist.data.rows import RowSource, Sample
from shortlist.data.table import NUMBER, needs_memory_error
from shortlist.data.target import one_value_error
from shortlist.data.terms import build_terms, candidate_columns, find_columns
from shortlist.data.weights import at_effective_size
from shortlist.learners.builtin import (
    builtin_estimator,
    builtin_importances,
    in_scikit_learns_terms,
)
from shortlist.learners.linear import BuiltinFits, LinearFits, LinearLearner
from shortlist.learners.protocols import Learner
from shortlist.learners.refitting import EstimatorLearner
from shortlist.solvers.objectives import Objective, builtin_objective, recognise

BUILTIN_NAMES = {
    "regression": "the built-in linear model",
    "classification": "the built-in logistic model",
}


def choose_learner(
    estimator: Any, source: RowSource, options: Options, *, may_share_work: bool = True,
    after: Sequence[Any] = (),
) -> Learner:  # fmt: skip
    """With no estimator, the built-in model. `after` are steps that come before either.

    Unless `may_share_work`, every fit starts from the raw columns of its own training rows, and
    the built-in model needs to be told its task.
    """
    table, may_share_work = source.head.table, may_share_work and not after
    if estimator is None and may_share_work:
        design = in_scikit_learns_terms(build_design(source, options))
        task, classes = design.target.task, design.target.classes
        general = EstimatorLearner(
            builtin_estimator(task, design.categorical, table.is_sparse), design.source,
            design.terms, classes, design.left_out, builtin_importances, BUILTIN_NAMES[task],
        )  # fmt: skip
        if table.is_sparse:
            return general
        return LinearLearner(design, builtin_objective(classes is not None), general, BuiltinFits)
    title = None
    if estimator is None:
        marked = find_columns(table, options.categorical, "categorical").tolist()
        estimator = builtin_estimator(options.task, marked, table.is_sparse)
        title = BUILTIN_NAMES[options.task]
        source = at_effective_size(source) if options.weight_kind == "sampling" else source
    elif options.categorical is not None or options.missing != "raise":
        raise ValueError(
            "categorical= and missing= are for the built-in model. Leave the estimator out, "
            "or use a pipeline that encodes and imputes."
        )
    known = recognise(estimator) if may_share_work else None
    if known and (plain := _plain_design(source, options, known)):
        general = EstimatorLearner(estimator, plain.source, plain.terms, plain.target.classes)
        return LinearLearner(plain, known, general, LinearFits)
    if not isinstance(source, Sample):
        raise needs_memory_error("A wrapper with this estimator")
    if source.y.n_columns == 1 and (source.labels == source.labels[0]).all():
        raise one_value_error(source.y.names[0])
    columns = candidate_columns(source.table, options.exclude, options.feature_groups)
    terms = build_terms(source.table, columns, options.include, options.feature_groups)
    classes = np.unique(source.labels).tolist() if is_classifier(estimator) else None
    estimator = make_pipeline(*after, estimator) if after else estimator
    return EstimatorLearner(estimator, source, terms, classes, title=title)


def _plain_design(source: RowSource, options: Options, objective: Objective) -> Design | None:
    """None unless the estimator could take the data as it stands."""
    table, y = source.head.table, source.head.y
    columns = candidate_columns(table, options.exclude, options.feature_groups)
    if table.is_sparse or y.n_columns != 1 or (table.kinds[columns] != NUMBER).any():
        return None
    if objective.is_logistic and y.kinds[0] == NUMBER and (y.numbers(np.arange(1)) % 1).any():
        return None
    task = "classification" if objective.is_logistic else "regression"
    # The estimator gets the weights as they were given.
    options = replace(options, task=task, weight_kind="precisions")
    # Our rules for a target are not the estimator's, so it may judge one that they refuse.
    with suppress(*[ValueError] * isinstance(source, Sample)):
        return in_scikit_learns_terms(build_design(source, options))
    return None
