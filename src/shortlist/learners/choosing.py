"""Pick the learner for an estimator and some rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

from shortlist.data.design import Design, Options, build_design
from shortlist.data.outcomes import Outcomes
from shortlist.data.rows import RowSource, Sample
from shortlist.data.table import NUMBER, Table, needs_memory_error
from shortlist.data.target import Target, one_value_error, target_of
from shortlist.data.terms import build_terms, candidate_columns, find_columns
from shortlist.data.weights import at_effective_size
from shortlist.families import Family, family_for
from shortlist.learners.builtin import (
    BuiltinModel,
    builtin_importances,
    in_scikit_learns_terms,
    sparse_builtin,
)
from shortlist.learners.estimators import is_trees
from shortlist.learners.family_model import BuiltinFamilyModel, needs_own_model
from shortlist.learners.linear import BuiltinFits, LinearFits, LinearLearner
from shortlist.learners.protocols import Learner
from shortlist.learners.refitting import EstimatorLearner
from shortlist.solvers.objectives import Objective, builtin_objective, recognise


def choose_learner(
    estimator: Any, source: RowSource, options: Options, *, may_share_work: bool = True,
    after: Sequence[Any] = (),
) -> Learner:  # fmt: skip
    """With no estimator, the built-in model. `after` are steps that come before either.

    Unless `may_share_work`, every fit starts from the raw columns of its own training rows, and
    the built-in model needs to be told its task.
    """
    table, may_share_work = source.head.table, may_share_work and not after
    if is_trees(estimator):
        return _trees(source, options, may_share_work, after)
    if estimator is None and may_share_work:
        given = build_design(source, options)
        design, family = in_scikit_learns_terms(given), _own_family(given.target, options, table)
        task, classes = design.target.task, design.target.classes
        general = EstimatorLearner(
            _builtin(task, family, design.categorical, table.is_sparse), design.source,
            design.terms, classes, design.left_out, builtin_importances, _title(task, family),
            family,
        )  # fmt: skip
        if table.is_sparse:
            return general
        if family:
            objective = Objective(False, 0, True, family=family)
            return LinearLearner(
                replace(design, target=given.target), objective, general, BuiltinFits
            )
        return LinearLearner(design, builtin_objective(classes is not None), general, BuiltinFits)
    title, family = None, None
    if estimator is None:
        marked = find_columns(table, options.categorical, "categorical").tolist()
        family = _own_family(target_of(source.head.y, options.task), options, table)
        estimator = _builtin(options.task, family, marked, table.is_sparse)
        title = _title(options.task, family)
        source = at_effective_size(source) if options.weight_kind == "sampling" else source
    elif options.categorical is not None or (options.missing, options.family) != ("raise", "auto"):
        raise ValueError(
            "categorical=, missing= and family= are for the built-in model. Leave the estimator "
            "out, or use a pipeline that encodes and imputes."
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
    return EstimatorLearner(estimator, source, terms, classes, title=title, family=family)


def _trees(
    source: RowSource, options: Options, may_share_work: bool, after: Sequence[Any]
) -> Learner:
    # Imported here because it loads Numba.
    from shortlist.learners.trees import BoostedTrees, TreeLearner

    if not isinstance(source, Sample):
        raise needs_memory_error("estimator='trees'")
    if source.table.is_sparse and not after:
        raise TypeError("estimator='trees' does not take sparse X. Use X.toarray().")
    design = build_design(source, options) if may_share_work else None
    target = design.target if design else target_of(source.y, options.task)
    own = _own_family(target, options, source.table)
    classes = target.classes and sorted(target.classes)
    family = own or family_for(options.family, replace(target, classes=classes))
    marked = find_columns(source.table, options.categorical, "categorical").tolist()
    estimator, named = BoostedTrees(family, marked), {"title": "boosted trees", "family": own}
    if design is None:
        terms = build_terms(source.table, np.arange(source.table.n_columns), None, None)
        estimator = make_pipeline(*after, estimator) if after else estimator
        return EstimatorLearner(estimator, source, terms, classes, **named)  # type: ignore[arg-type]
    design = replace(design, target=family.target)
    setting = (design.source, design.terms, classes, design.left_out)
    return TreeLearner(estimator, *setting, design=design, **named)  # type: ignore[arg-type]


def _own_family(target: Target, options: Options, table: Table) -> Family | None:
    """On sparse X, ordered classes get the model of any classes."""
    family = family_for(options.family, target, options.power)
    return family if needs_own_model(family) and not (table.is_sparse and target.classes) else None


def _builtin(task: str, family: Family | None, categorical: list[int], is_sparse: bool) -> Any:
    """It encodes and fills anew for each fit."""
    if not is_sparse:
        return (
            BuiltinFamilyModel(family, categorical) if family else BuiltinModel(task, categorical)
        )
    if family:
        raise TypeError(
            f"The built-in {family.noun} model does not take sparse X. Use X.toarray()."
        )
    return sparse_builtin(task == "classification")


def _title(task: str, family: Family | None) -> str:
    noun = family.noun if family else "logistic" if task == "classification" else "linear"
    return f"the built-in {noun} model"


def _plain_design(source: RowSource, options: Options, objective: Objective) -> Design | None:
    """None unless the estimator could take the data as it stands."""
    table, y = source.head.table, source.head.y
    columns = candidate_columns(table, options.exclude, options.feature_groups)
    if table.is_sparse or y.n_columns != 1 or (table.kinds[columns] != NUMBER).any():
        return None
    if isinstance(y, Outcomes):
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
