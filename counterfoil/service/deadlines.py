"""A time limit on each upload, with one timer for them all: a timer each would cost more than reading a body."""

import asyncio
from typing import Any

Task = asyncio.Task[Any]


class Deadlines:
    """Cancels each task that is still watched `seconds` after it began to be. It serves one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop, seconds: float) -> None:
        self.loop, self._seconds = loop, seconds
        self._due: dict[Task, float] = {}  # the earliest first, since all get the same time
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, task: Task) -> None:
        self._due[task] = due = self.loop.time() + self._seconds
        if self._timer is None:
            self._timer = self.loop.call_at(due, self._expire)

    def release(self, task: Task) -> bool:
        """Stop watching it. False if its time had run out, and it was cancelled for that."""
        return self._due.pop(task, None) is not None

    def _expire(self) -> None:
        self._timer, now = None, self.loop.time()
        for task, due in list(self._due.items()):
            if due > now:
                self._timer = self.loop.call_at(due, self._expire)
                return
            del self._due[task]
            task.cancel()
