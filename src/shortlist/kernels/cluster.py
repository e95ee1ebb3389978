"""Run batches on a Dask cluster, and send the shared data again if it is lost with a worker.

Dask can redo a lost task but not lost data, and joblib takes the cancelled task for a result.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from sklearn import config_context, get_config

MOST_LOSSES_IN_A_ROW = 5


class Cluster:
    """joblib's Dask back end, with data that every batch reads."""

    def __init__(self, backend: Any, shared: Any) -> None:
        self.backend, self.shared = backend, shared
        self._sent: Any = None

    def run(self, batches: Sequence[Callable[[Any], Any]]) -> Iterator[Any]:
        """Each batch's result, in order."""
        waiting, losses = deque(map(_WithSettings, batches)), 0
        futures: deque[Any] = deque()
        while waiting:
            try:
                futures = futures or self._submit(waiting)
                result = self._result(futures[0])
            except (CancelledError, _NotSent) as error:
                if (losses := losses + 1) > MOST_LOSSES_IN_A_ROW:
                    raise RuntimeError(
                        f"The cluster lost the data {losses} times in a row. Check that its "
                        "workers have enough memory."
                    ) from error
                self._sent, futures = None, deque()
                continue
            waiting.popleft()
            futures.popleft()
            losses = 0
            yield result

    def _submit(self, batches: Sequence["_WithSettings"]) -> deque[Any]:
        client, options = self.backend.client, {"pure": False} | self.backend.submit_kwargs
        if self._sent is None or self._sent.status != "finished":
            try:
                (self._sent,) = client.scatter([self.shared], broadcast=True, hash=False)
            except (OSError, KeyError) as error:
                raise _NotSent from error
        return deque(client.submit(batch.run, self._sent, **options) for batch in batches)

    def _result(self, future: Any) -> Any:
        # Inside a worker, this frees its thread for the batches that it waits for.
        with self.backend.retrieval_context():
            try:
                return future.result()
            except Exception as error:
                failure = error
        raise failure


class _NotSent(Exception):
    """A worker was lost while the data was on its way."""


class _WithSettings:
    """A batch that runs under the caller's scikit-learn settings and warning filters."""

    def __init__(self, batch: Callable[[Any], Any]) -> None:
        self.batch, self.config, self.filters = batch, get_config(), list(warnings.filters)

    def run(self, shared: Any) -> Any:
        with config_context(**self.config), warnings.catch_warnings():
            warnings.resetwarnings()
            warnings.filters.extend(self.filters)  # type: ignore[attr-defined]
            return self.batch(shared)
