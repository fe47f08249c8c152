"""Spreading batches of receipts over processes."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Self, TypeVar

from counterfoil.schema.errors import CannotCheck
from counterfoil.schema.items import Item

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")

_BATCH_ITEMS = 400
_BATCH_BYTES = 1024 * 1024


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += len(item.raw)
        if len(batch) == _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Workers:
    """Runs a function on batches, in order. Processes start only once an input proves large."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool: Executor | None = None

    def map(self, check: Callable[[list[Item]], list[T]], work: Iterable[list[Item]]) -> Iterator[list[T]]:
        pending: deque[Future[list[T]]] = deque()
        for number, batch in enumerate(work):
            if self._jobs == 1 or number == 0:
                yield check(batch)
                continue
            pending.append(self._started().submit(check, batch))
            if len(pending) > 3 * self._jobs:  # enough to keep them busy, and no more in memory
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())

    def _started(self) -> "Executor":
        if self._pool is None:
            import multiprocessing
            import sys
            from concurrent.futures import ProcessPoolExecutor

            # Forking is much the quickest, but is safe only on Linux, and with no other thread.
            method = "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"
            self._pool = ProcessPoolExecutor(self._jobs, multiprocessing.get_context(method))
        return self._pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def _result(future: "Future[list[T]]") -> list[T]:
    from concurrent.futures import BrokenExecutor

    try:
        return future.result()
    except BrokenExecutor:
        raise CannotCheck("a worker process died, so some receipts were not checked; try --jobs 1") from None
