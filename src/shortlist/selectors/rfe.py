"""Recursive feature elimination, in place of scikit-learn's."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from shortlist._types import Array, ColumnSpec, OnStatus
from shortlist.data.checks import check_number
from shortlist.data.outcomes import target_parts
from shortlist.display.progress import progress
from shortlist.display.summary import Grid
from shortlist.learners.builtin import BuiltinModel
from shortlist.learners.estimators import score_estimator, weights_for_score
from shortlist.learners.protocols import Fits
from shortlist.resampling.fitting import own_fit
from shortlist.search.elimination import eliminate
from shortlist.selectors.abilities import Abilities
from shortlist.selectors.base import requested_size
from shortlist.selectors.wrapper import Wrapper
from shortlist.solvers.objectives import recognise

LEAST_SQUARES = (("auto", "regression"), ("gaussian", "regression"))


@dataclass(frozen=True)
class Removal:
    """One term's exit. Terms of the same round left together."""

    round: int
    feature: str
    importance: float


def _delegated(name: str) -> Callable[..., Any]:
    def has_it(self: "RFE") -> bool:
        unfitted = BuiltinModel("classification") if self.own_estimator is None else self.estimator
        return hasattr(getattr(self, "estimator_", unfitted), name)

    def method(self: "RFE", X: Any, **params: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, name)(self._for_estimator(X), **params)

    method.__name__, method.__doc__ = name, f"The final estimator's `{name}` on X's chosen columns."
    return available_if(has_it)(method)


class RFE(Wrapper):
    """Fit, drop the least important terms, and repeat.

    Parameters
    ----------
    estimator : estimator or "trees", optional
        By default the built-in model, in which a term's importance is the standard deviation
        of its contribution to the prediction.
    n_features_to_select : int or float, optional
        A number or a share of the terms. By default half.
    step : int or float
        How many terms, or what share of all terms, leave in each round.
    importance_getter : "auto", "standardized", "permutation", "shap", str or callable
        "auto" is `coef_` or `feature_importances_`; a pipeline's come from its last step.
        "standardized" multiplies coefficients by their columns' standard deviations.
        "permutation" is the fall in the score on held-out rows when a column is shuffled.
        "shap" is the mean size of LightGBM's, XGBoost's or CatBoost's own contributions.
    random_state : int
        Seeds the shuffling, and the estimator if its own seed is None.
    task : {"auto", "classification", "regression"}
        For the built-in model. Set it where scikit-learn must know before fitting that this is
        a classifier, as `cross_val_score` must to stratify.
    family, power
        The built-in model's, as in `StepwiseSelector`.
    include, exclude, feature_groups, categorical, missing, weight_kind, verbose
        The options that all selectors share; see `shortlist`.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on the chosen columns. `predict` and `score` use it.
    n_features_ : int
    steps_ : list of Removal

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> RFE(LinearRegression(), n_features_to_select=3).fit(X, y).selected_features_
    ['bmi', 's1', 's5']
    """

    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_features_to_select: float | None = None,
        step: float = 1,
        importance_getter: Any = "auto",
        random_state: Any = 0,
        task: str = "auto",
        family: str = "auto",
        power: float | None = None,
        include: ColumnSpec = None,
        exclude: ColumnSpec = None,
        feature_groups: Mapping[str, ColumnSpec] | None = None,
        categorical: ColumnSpec = None,
        missing: str = "raise",
        weight_kind: str = "sampling",
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_features_to_select = n_features_to_select
        self.step = step
        self.importance_getter = importance_getter
        self.random_state = random_state
        self.task = task
        self.family = family
        self.power = power
        self.include = include
        self.exclude = exclude
        self.feature_groups = feature_groups
        self.categorical = categorical
        self.missing = missing
        self.weight_kind = weight_kind
        self.verbose = verbose

    @own_fit
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        event: Any = None,
        entry: Any = None,
        strata: Any = None,
        trials: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Eliminate down to the final size. Other keywords go to the estimator's `fit`."""
        check_number("step", self.step, 1e-12, np.inf)
        with progress(type(self).__name__, self.verbose) as on_status:
            parts = target_parts(event, entry, strata, trials)
            source = self._read(
                X, y, on_status, sample_weight=sample_weight, groups=groups, **parts
            )
            with self._fits(source, on_status, fit_params) as fits:
                terms = fits.terms
                step = int(max(1, self.step * len(terms)) if self.step < 1 else self.step)
                size = self._final_size(fits, step, on_status)
                path = eliminate(fits.importances, terms.space, size, step, on_status)
                self.estimator_ = fits.estimator(path.kept)
        chosen, tiers = tuple(path.kept.tolist()), [leaving for leaving, _ in reversed(path.rounds)]
        self.steps_ = [
            Removal(number, terms.names[term], importance)
            for number, (leaving, importances) in enumerate(path.rounds, 1)
            for term, importance in zip(leaving.tolist(), importances.tolist(), strict=True)
        ]
        self.n_features_ = len(terms.sources.gather(chosen))
        self._store(source.head.table, terms, chosen, [chosen, *tiers])
        return self

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """The final estimator's score on X's chosen columns."""
        X, estimator = self._for_estimator(X), self.estimator_
        if getattr(self, "scoring", None) is None:
            weights = weights_for_score(estimator, sample_weight, params)
            return estimator.score(X, y, **({} if weights is None else {"sample_weight": weights}))
        weights = weights_for_score(self.scoring, sample_weight, params)
        return score_estimator(self._scorer.scorer, estimator, X, y, weights)

    @property
    def abilities(self) -> Abilities:
        objective = self.own_estimator is not None and recognise(self.estimator)
        is_least_squares = (
            not objective.is_logistic
            if objective
            else self.estimator is None and (self.family, self.stated_task()) in LEAST_SQUARES
        )
        is_lazy = is_least_squares and self.importance_getter in ("auto", "standardized")
        return replace(
            super().abilities,
            lazy=is_lazy and not hasattr(self, "cv") and self.weight_kind != "counts",
        )

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The built-in model's kind is not known until the target is.
        estimator = getattr(self, "estimator_", self.own_estimator)
        if estimator is None and self.stated_task() != "auto":
            estimator = BuiltinModel(self.stated_task())
        inner = deepcopy(
            get_tags(BuiltinModel("classification") if estimator is None else estimator)
        )
        tags.estimator_type = None if estimator is None else inner.estimator_type
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        for kind in filter(None, (tags.classifier_tags, tags.regressor_tags)):
            kind.poor_score = True
        return tags

    def _for_estimator(self, X: Any) -> Any:
        """Not `transform`, whose container `set_output` may have changed."""
        chosen = self.get_support(indices=True)
        return self._like_training(X).take(chosen)

    def _final_size(self, fits: Fits, step: int, on_status: OnStatus) -> int:
        wanted = 0.5 if self.n_features_to_select is None else self.n_features_to_select
        return requested_size(wanted, fits.terms, "n_features_to_select")

    def _explanation(self) -> list[str | Grid]:
        rows = [tuple(vars(removal).values()) for removal in self.steps_[-20:]]
        title = "Removals" if len(rows) == len(self.steps_) else f"The last {len(rows)} removals"
        return [
            f"Recursive elimination, for {self.task_}.",
            Grid(title, ["round", "feature", "importance"], rows),
        ]
