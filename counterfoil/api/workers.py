"""Spreading batches of receipts over processes."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Protocol, Self, TypeVar

from counterfoil.schema.errors import CannotCheck
from counterfoil.schema.items import Item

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


class _Pool(Protocol):
    size: int

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Returns a function that waits for the result."""

    def close(self) -> None: ...


class Workers:
    """Runs a function on batches, in order. Local processes start only once an input proves large."""

    def __init__(self, jobs: int, scheduler: str | None = None) -> None:
        self._jobs = jobs
        self._pool: _Pool | None = None
        if scheduler is not None:
            from counterfoil.api.cluster import Cluster

            self._pool = Cluster(scheduler)

    def map(self, check: Callable[[list[Item]], list[T]], work: Iterable[list[Item]]) -> Iterator[list[T]]:
        rest = iter(work)
        first = list(islice(rest, 2))
        if len(first) < 2 or (self._pool is None and self._jobs == 1):
            yield from map(check, chain(first, rest))
            return
        pool = self._pool = self._pool or _Processes(self._jobs)
        pending: deque[Callable[[], list[T]]] = deque()
        for batch in chain(first, rest):
            pending.append(pool.start(partial(check, batch)))
            if len(pending) > 3 * pool.size:  # enough to keep them busy, and no more in memory
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.close()


class _Processes:
    def __init__(self, size: int) -> None:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        # Forking is much the quickest, but is safe only on Linux, and with no other thread.
        method = "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"
        self._executor = ProcessPoolExecutor(size, multiprocessing.get_context(method), _leave_interrupts_to_the_parent)
        self.size = size

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        future = _unless_broken(partial(self._executor.submit, work))
        return partial(_unless_broken, future.result)

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


def _leave_interrupts_to_the_parent() -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _unless_broken(step: Callable[[], T]) -> T:
    from concurrent.futures import BrokenExecutor

    try:
        return step()
    except BrokenExecutor:
        raise CannotCheck("a worker process died, so some receipts were not checked; try --jobs 1") from None
