"""Run tasks on shared data through joblib, in few large batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Generic, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from shortlist.kernels.cluster import Cluster

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

BATCHES_A_WORKER = 4


class Workers(Generic[Shared]):
    """On a Dask cluster the shared data is sent once, however many times `map` is called."""

    def __init__(self, shared: Shared, n_jobs: int | None) -> None:
        self.shared, self.n_jobs = shared, n_jobs
        self._cluster: Cluster | None = None

    def map(
        self, function: Callable[[Shared, Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """Results come in order."""
        count = min(len(tasks), BATCHES_A_WORKER * effective_n_jobs(self.n_jobs))
        backend = get_active_backend()[0]
        is_cluster = getattr(backend, "client", None) is not None
        if count < 2 or (effective_n_jobs(self.n_jobs) == 1 and not is_cluster):
            return (function(self.shared, task) for task in tasks)
        batches = [
            tasks[len(tasks) * i // count : len(tasks) * (i + 1) // count] for i in range(count)
        ]
        if is_cluster:
            if self._cluster is None or self._cluster.backend.client is not backend.client:
                self._cluster = Cluster(backend, self.shared)
            results = self._cluster.run([partial(_run, function, tasks=batch) for batch in batches])
        else:
            parallel = Parallel(self.n_jobs, return_as="generator", batch_size=1)
            results = parallel(delayed(_run)(function, self.shared, batch) for batch in batches)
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
