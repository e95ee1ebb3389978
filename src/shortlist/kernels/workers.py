"""Run tasks on shared data through joblib, in few large batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

BATCHES_A_WORKER = 4


class Workers(Generic[Shared]):
    """On a Dask cluster the shared data is sent once, however many times `map` is called."""

    def __init__(self, shared: Shared, n_jobs: int | None) -> None:
        self.shared, self.n_jobs = shared, n_jobs
        self._sent: Any = None

    def map(
        self, function: Callable[[Shared, Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """Results come in order."""
        count = min(len(tasks), BATCHES_A_WORKER * effective_n_jobs(self.n_jobs))
        client = getattr(get_active_backend()[0], "client", None)
        if count < 2 or (effective_n_jobs(self.n_jobs) == 1 and client is None):
            return (function(self.shared, task) for task in tasks)
        if client is not None and self._sent is None:
            (self._sent,) = client.scatter([self.shared], broadcast=True, hash=False)
        shared = self.shared if client is None else self._sent
        batches = [
            tasks[len(tasks) * i // count : len(tasks) * (i + 1) // count] for i in range(count)
        ]
        parallel = Parallel(self.n_jobs, return_as="generator", batch_size=1)
        results = parallel(delayed(_run)(function, shared, batch) for batch in batches)
        return (result for batch in results for result in batch)

    def stream(
        self, function: Callable[[Shared, Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """`map` that holds only a few tasks at a time."""
        remaining, workers = iter(tasks), effective_n_jobs(self.n_jobs)
        while some := list(islice(remaining, 1 if workers == 1 else 16 * workers)):
            yield from self.map(function, some)


def _run(
    function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task]
) -> list[Result]:
    return [function(shared, task) for task in tasks]
