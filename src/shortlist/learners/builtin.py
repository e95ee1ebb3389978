"""The model that wrappers and `assess` use when no estimator is given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from shortlist._types import Array, ColumnSpec
from shortlist.data.design import Design, Options, build_design
from shortlist.data.encoding import Encoding
from shortlist.data.rows import as_sample
from shortlist.data.table import as_table
from shortlist.data.terms import Ragged, Terms
from shortlist.families.links import class_chances, with_reference
from shortlist.learners.estimators import fit_estimator
from shortlist.learners.fallback import solved_or
from shortlist.learners.importances import TrainingRows, column_importances
from shortlist.learners.protocols import Request
from shortlist.measures.moments import centre, squared_norms
from shortlist.measures.wild import tamed
from shortlist.solvers.objectives import Objective, builtin_objective
from shortlist.solvers.penalised import Coefficients, Penalised, PenalisedLinear, Train


class BuiltinModel(BaseEstimator):
    """A standardised linear model, or a logistic one with the penalty of `LogisticRegression()`.

    It encodes text, and fills and flags missing values, from its training rows alone. It takes
    weights as they are.
    """

    def __init__(self, task: str = "regression", categorical: ColumnSpec = None) -> None:
        self.task = task
        self.categorical = categorical

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        design = self._design(X, y, sample_weight)
        fits = penalised(design, builtin_objective(self._is_classifier()), [None])
        everything = Ragged.spans([design.width])
        fit = solved_or(lambda: fits.solve(everything)[0], lambda: _by_scikit_learn(design))
        return self.adopt(design.column_encoding, design.target.classes, fit)

    def adopt(self, encoding: Encoding, classes: list[Any] | None, fit: Coefficients) -> Self:
        """Take a fit that was made elsewhere."""
        self.encoding_, self.intercept_, self.coef_ = encoding, fit.intercepts[0], fit.slopes.T
        if classes:
            self.classes_ = np.array(classes)
        return self

    def _design(self, X: Any, y: Any, sample_weight: Any) -> Design:
        options = Options(
            categorical=self.categorical,
            missing="indicator",
            task=self.task,
            weight_kind="precisions",
        )
        return in_scikit_learns_terms(
            build_design(as_sample(X, y, sample_weight).weighted(), options)
        )

    @property
    def _tames_wild_cells(self) -> bool:
        return builtin_objective(self._is_classifier()).tames_wild_cells

    def _is_classifier(self) -> bool:
        return self.task == "classification"

    def predict(self, X: Any) -> Array:
        if self._is_classifier():
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self._linear(X)[:, 0]

    @available_if(_is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        return class_chances(self._linear(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric = accuracy_score if self._is_classifier() else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def squared_spreads(self, X: Any, weights: Array | None) -> Array:
        """For each column of X, the variance of its contribution."""
        encoded, slopes = self.encoding_.encode(as_table(X)), by_class(self.coef_.T)
        encoded = tamed(encoded.T).T if self._tames_wild_cells else encoded
        places = Ragged.spans(self.encoding_.widths)
        parts = (encoded[:, places[i]] @ slopes[places[i]] for i in range(len(places)))
        return np.array([squared_norms(centre(part, weights)[0]).sum() for part in parts])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if self._is_classifier():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _linear(self, X: Any) -> Array:
        return self.encoding_.encode(as_table(X)) @ self.coef_.T + self.intercept_


def by_class(slopes: Array) -> Array:
    """Several classes' coefficients as scikit-learn has them: one set a class, summing to 0."""
    if slopes.shape[1] == 1:
        return slopes
    padded = with_reference(slopes)
    return padded - padded.mean(axis=1, keepdims=True)


def builtin_importances(model: Any, n_columns: int, rows: TrainingRows, request: Request) -> Array:
    if request.importance_getter == "shap" or isinstance(model, Pipeline):
        return column_importances(model, n_columns, rows, request)
    X, part = rows()
    return model.squared_spreads(X, part.weights)


def usable_terms(terms: Terms, varies: Array) -> Terms:
    barred = sorted(set(np.flatnonzero(~varies).tolist()) - set(terms.space.forced))
    return replace(terms, space=replace(terms.space, barred=tuple(barred)))


def sparse_builtin(is_classifier: bool) -> Any:
    """The nearest that scikit-learn has, for X that must not be centred."""
    model = LogisticRegression(max_iter=1000) if is_classifier else Ridge()
    return make_pipeline(StandardScaler(with_mean=False), model)


def in_scikit_learns_terms(design: Design) -> Design:
    """With a dummy for every level, as a penalty needs, and classes sorted, as scorers need."""
    target = replace(design.target, classes=design.target.classes and sorted(design.target.classes))
    return replace(
        design, encoding=replace(design.column_encoding, every_level_from=3), target=target
    )


def penalised(design: Design, objective: Objective, trains: Sequence[Train]) -> Penalised:
    if objective.family:
        # Imported here and below so that least squares never loads Numba.
        from shortlist.solvers.penalised_family import PenalisedFamily

        return PenalisedFamily(design, objective.family, trains)
    if not objective.is_logistic:
        return PenalisedLinear(design, objective, trains)
    from shortlist.solvers.logistic import PenalisedLogistic

    return PenalisedLogistic(design, objective, trains)


def _by_scikit_learn(design: Design) -> Coefficients:
    block = design.dense()
    roles = {} if block.weights is None else {"sample_weight": block.weights}
    chain = sparse_builtin(True).set_params(standardscaler__with_mean=True)
    scaler, model = fit_estimator(chain, block.X, block.y, roles)
    slopes = model.coef_ / scaler.scale_
    params = np.column_stack([model.intercept_ - slopes @ scaler.mean_, slopes])
    params = params if len(params) == 1 else params[1:] - params[0]
    return Coefficients(params[:, :1].T, params[:, 1:].T)
