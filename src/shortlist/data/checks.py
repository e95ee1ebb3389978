"""Checks of parameters, and the wording of their errors."""

import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

from shortlist._types import LeftOutWarning, ShortlistWarning

_is_muted = ContextVar("is_muted", default=False)
_records = ContextVar[tuple[list[str], ...]]("records", default=())


@contextmanager
def muted() -> Iterator[None]:
    """Hold back our warnings in refits, which would repeat them. Other threads still warn."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


@contextmanager
def recorded() -> Iterator[list[str]]:
    """The text of each warning raised inside, once. They are still shown, or not, as usual."""
    texts: list[str] = []
    token, show = _records.set((*_records.get(), texts)), warnings.showwarning

    def note_and_show(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        is_about_code = issubclass(category, DeprecationWarning | FutureWarning | ResourceWarning)
        if not is_about_code and not issubclass(category, ShortlistWarning):
            _note(str(message))
        show(message, category, *where, **more)

    # Entering this also lets a warning that was shown earlier be shown again.
    with warnings.catch_warnings():
        warnings.showwarning = note_and_show
        try:
            yield texts
        finally:
            _records.reset(token)


def _note(text: str) -> None:
    for texts in _records.get():
        if text not in texts:
            texts.append(text)


def warn(message: str, kind: type[ShortlistWarning] = ShortlistWarning) -> None:
    """Warn at the user's own line, however deep the call."""
    if _is_muted.get():
        return
    # Columns that were left out are listed with the result in any case.
    if kind is not LeftOutWarning:
        _note(message)
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("shortlist.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, kind, stacklevel=level)


def listed(names: Iterable[Any], most: int = 8) -> str:
    """Names quoted for a message, cut short where they are many."""
    names = list(names)
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def suggestion(name: Any, known: Collection[str]) -> str:
    """A sentence with the nearest known name, or else with what there is."""
    folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return f"Did you mean {folded[close[0]]!r}?" if close else f"There are: {listed(known)}."


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is not known. Use one of {listed(choices, 20)}.")


def check_count(name: str, value: Any, least: int, *, optional: bool = False) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name}={value!r} must be a whole number of at least {least}.")


def check_number(name: str, value: Any, low: float, high: float, *, optional: bool = False) -> None:
    if optional and value is None:
        return
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name}={value!r} must be a number from {low:g} to {high:g}.")
