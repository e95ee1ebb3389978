"""The base of the selectors that judge subsets by a learner."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from shortlist._types import OnStatus, silent
from shortlist.data.checks import check_choice, listed
from shortlist.data.design import TASKS
from shortlist.data.outcomes import ROLES, SURVIVAL
from shortlist.data.rows import RowSource, Sample
from shortlist.data.table import needs_memory_error
from shortlist.data.target import target_of
from shortlist.families import family_for
from shortlist.learners.choosing import choose_learner
from shortlist.learners.estimators import cloned, is_linear_model, is_routing_on, routing_of
from shortlist.learners.family_scoring import OWN_SCORES, family_scoring, own_score
from shortlist.learners.protocols import Fits, Learner, Request
from shortlist.learners.scoring import Scoring, scoring_rule
from shortlist.resampling.folds import inner_folds, make_folds
from shortlist.resampling.members import estimators_task
from shortlist.resampling.seeds import as_seed, seeded
from shortlist.selectors.abilities import Abilities, Caveat
from shortlist.selectors.base import Selector

SCORE_CAVEAT = Caveat(
    "The search saw the folds that it is scored on, so its scores look better than they should."
)
# Of a score's unit. Log loss and R² can creep up by chance for hundreds of steps on a wide table.
LEAST_GAIN = 0.001


class Wrapper(Selector):
    """With no estimator it uses the built-in model, and with "trees" our own booster.

    To those, `task`, `family`, `categorical` and `missing` apply, but trees refuse no gap in X. A
    user's estimator gets the columns as they came, and decides those things itself.

    Attributes
    ----------
    engine_ : str
        What answered: "linear" where we solved the estimator's objective ourselves, "trees",
        "refit" where the estimator was fitted, or two of them, as in "linear+refit".
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(["groups", *ROLES], True)
    task: str
    random_state: Any
    _path: ClassVar[str] = "steps_"
    _shuffles = True

    @property
    def own_estimator(self) -> Any:
        """None for a built-in model, of which "trees" is one."""
        return None if isinstance(self.predictor(), str) else self.predictor()

    @property
    def abilities(self) -> Abilities:
        if isinstance(self.predictor(), str):
            return Abilities(gaps=True, curves=True, path=self._path)
        if self.own_estimator is None:
            return Abilities(sparse=True, gaps=self._takes_gaps, path=self._path)
        inner, is_linear = (
            get_tags(self.own_estimator).input_tags,
            is_linear_model(self.own_estimator),
        )
        return Abilities(
            sparse=inner.sparse, gaps=inner.allow_nan, curves=not is_linear, path=self._path
        )

    def predictor(self) -> Any:
        return self.estimator

    def stated_task(self) -> str:
        if self.own_estimator is None:
            return super().stated_task()
        return estimators_task(self.own_estimator)

    def resolved_on(self, sample: Sample) -> Self:
        return super().resolved_on(sample) if self.own_estimator is None else cloned(self)

    def fits_on(self, sample: Sample) -> Fits:
        """What its search would ask for scores, on its folds of these rows."""
        with self._fits(sample, silent, {}) as fits:
            return fits

    def get_metadata_routing(self) -> Any:
        """Our own requests, and those of the estimator and the scorer."""
        router = MetadataRouter(owner=self).add_self_request(self)
        if routing_of(self.own_estimator) is not None:
            mapping = MethodMapping().add(caller="fit", callee="score")
            for method in ("fit", "predict", "predict_proba", "score"):
                mapping.add(caller=method, callee=method)
            router.add(estimator=self.own_estimator, method_mapping=mapping)
        if (
            routing_of(scorer := getattr(self, "scoring", getattr(self, "metric", None)))
            is not None
        ):
            router.add(
                scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score")
            )
        return router

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.own_estimator is not None:
            inner = get_tags(self.own_estimator)
            tags.target_tags.multi_output = inner.target_tags.multi_output
            tags.target_tags.required = estimators_task(self.own_estimator) != "auto"
        return tags

    def _scoring(self, classes: list[Any] | None) -> Scoring:
        scoring = getattr(self, "scoring", None)
        if scoring is None and self.own_estimator is None:
            scoring = builtin_scoring(classes)
        return scoring_rule(scoring, classes)

    def _scoring_for(self, learner: Learner) -> Scoring:
        name, family = getattr(self, "scoring", getattr(self, "metric", None)), learner.family
        if family and name in (None, "auto"):
            name = own_score(family)
        if name in OWN_SCORES:
            y = learner.source.head.y
            return family_scoring(name, family or family_for("auto", target_of(y, self.task_)))
        rule = self._scoring(learner.classes)
        # The other scores of many models at once take the predictor for a mean, or for log odds.
        return replace(rule, batch=None) if family else rule

    @contextmanager
    def _fits(
        self, source: RowSource, on_status: OnStatus, fit_params: Mapping[str, Any]
    ) -> Iterator[Fits]:
        check_choice("task", self.task, TASKS)
        if hasattr(self, "cv") and not isinstance(source, Sample):
            raise needs_memory_error(type(self).__name__)
        if fit_params and is_routing_on() and routing_of(self.own_estimator) is not None:
            self.get_metadata_routing().validate_metadata(method="fit", params=fit_params)
        seed, estimator = as_seed(self.random_state), self.own_estimator
        if fit_params and estimator is None:
            raise TypeError(f"The built-in model takes no {listed(fit_params)}. Give an estimator.")
        estimator = self.predictor() if estimator is None else seeded(estimator, seed)
        learner = choose_learner(
            estimator, source, self.shared_options(), may_share_work=not fit_params
        )
        is_classes, folds = learner.classes is not None, []
        self.left_out_ = learner.left_out
        self.task_ = "classification" if is_classes else "regression"
        self.task_ = self.task_ if source.head.events is None else SURVIVAL
        self._scorer = self._scoring_for(learner)
        if hasattr(self, "cv"):
            folds = make_folds(
                self.cv, learner.source.head, is_classes, seed, shuffle=self._shuffles
            )
            self.scoring_ = self._scorer.name
        getter, n_jobs = getattr(self, "importance_getter", None), getattr(self, "n_jobs", 1)
        inner = partial(inner_folds, stratify=is_classes, seed=seed)
        fits = learner.bind(
            Request(folds, self._scorer, getter, fit_params, seed, n_jobs, on_status, inner)
        )
        yield fits
        self.engine_ = fits.engine


def builtin_scoring(classes: list[Any] | None) -> str:
    """Accuracy and F1 move in steps, and not at all where no model would call a rare class."""
    return "neg_log_loss" if classes else "r2"
