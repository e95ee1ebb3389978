"""The mark of our own `fit` methods, and what a refit may leave out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Fit = TypeVar("Fit", bound=Callable[..., Any])
_wants_model = ContextVar("wants_model", default=True)
wants_final_model = _wants_model.get


def own_fit(fit: Fit) -> Fit:
    """A fit that fails leaves no result, old or partial, that could pass for its answer."""

    @wraps(fit)
    def all_or_nothing(self: Any, *arguments: Any, **options: Any) -> Any:
        _forget(self)
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            _forget(self)
            raise

    vars(all_or_nothing)["is_ours"] = True
    return cast(Fit, all_or_nothing)


def is_ours(estimator: Any) -> bool:
    """Whether its `fit` is one of ours, which reads views of tables directly."""
    return hasattr(getattr(estimator, "fit", None), "is_ours")


@contextmanager
def without_final_models() -> Iterator[None]:
    """For refits of which only the selection is read."""
    token = _wants_model.set(False)
    try:
        yield
    finally:
        _wants_model.reset(token)


def _forget(estimator: Any) -> None:
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
