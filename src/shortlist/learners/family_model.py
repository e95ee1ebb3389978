"""The built-in model of the families other than least squares and the logistic ones."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from shortlist._types import Array, ColumnSpec
from shortlist.data.table import as_table
from shortlist.data.terms import Ragged
from shortlist.families import Family
from shortlist.learners.builtin import BuiltinModel
from shortlist.learners.family_scoring import family_scoring, own_score


class FamilyPredictor(BuiltinModel):
    """It predicts what the family's `model_` would: a mean, a risk score, or classes."""

    family_: Family

    def predict(self, X: Any) -> Array:
        return super().predict(X) if self._is_classifier() else self._predictions(X)

    @available_if(BuiltinModel._is_classifier)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        chances = self._predictions(X)
        chances = np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances
        return chances[:, np.argsort(self.family_.target.classes or [])]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        if not needs_own_model(family := self.family_):
            return super().score(X, y, sample_weight)
        return family_scoring(own_score(family), family).scorer(self, X, y, sample_weight)

    def _predictions(self, X: Any) -> Array:
        raise NotImplementedError


class BuiltinFamilyModel(FamilyPredictor):
    """A linear predictor, lightly penalised."""

    def __init__(self, family: Family, categorical: ColumnSpec = None) -> None:
        self.family = family
        self.categorical = categorical

    @property
    def task(self) -> str:  # type: ignore[override]
        return self.family.target.task

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        # Imported here because it loads Numba.
        from shortlist.solvers.penalised_family import RidgeFits

        design = replace(self._design(X, y, sample_weight), target=self.family.target)
        fits = RidgeFits(design, self.family)
        (self.params_,) = fits.params(Ragged.spans([design.width]))
        self.family_, self.encoding_ = fits.own.family.at(self.params_), design.column_encoding
        self.coef_, self.intercept_ = self.params_[fits.own.n_leading :].T, self.params_[0]
        if classes := design.target.classes:
            self.classes_ = np.array(sorted(classes))
        return self

    @property
    def _tames_wild_cells(self) -> bool:
        return True

    def _predictions(self, X: Any) -> Array:
        eta = self.family_.predictor(self.params_, self.encoding_.encode(as_table(X)), None)
        # A log link can extrapolate past what can be squared.
        return np.minimum(self.family_.predictions(eta), 1e100)


def needs_own_model(family: Family) -> bool:
    return not family.is_least_squares and family.fused_loss != "softmax"
