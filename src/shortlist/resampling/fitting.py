"""The mark of our own `fit` methods."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Fit = TypeVar("Fit", bound=Callable[..., Any])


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


def _forget(estimator: Any) -> None:
    for name in [name for name in vars(estimator) if name.endswith("_")]:
        delattr(estimator, name)
