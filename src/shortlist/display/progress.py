"""Progress on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from shortlist._types import OnStatus, silent

SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(title: str, verbose: bool | int) -> Iterator[OnStatus]:
    """Searches cannot know their length, so this shows where they are and for how long.

    A terminal or a notebook gets a bar; a log gets a line now and then.
    """
    if not verbose:
        yield silent
    elif sys.stderr.isatty() or "ipykernel" in sys.modules:
        yield from _bar(title)
    else:
        yield from _lines(title)


def _bar(title: str) -> Iterator[OnStatus]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    status = TextColumn("{task.fields[status]}", markup=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        TimeElapsedColumn(),
        status,
    )
    with Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, transient=True
    ) as bar:
        task = bar.add_task(title, total=None, status="")
        yield lambda status: bar.update(task, status=status)


def _lines(title: str) -> Iterator[OnStatus]:
    start = last = monotonic()

    def on_status(status: str) -> None:
        nonlocal last
        if monotonic() - last > SECONDS_BETWEEN_LINES:
            last = monotonic()
            print(f"{title}: {status} ({last - start:.0f} s)", file=sys.stderr, flush=True)

    yield on_status
    print(f"{title}: done in {monotonic() - start:.2f} s", file=sys.stderr, flush=True)
