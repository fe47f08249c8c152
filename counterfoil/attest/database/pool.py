"""Connections, lent to one transaction at a time, and kept out of forked children.

A child must not touch a connection of its parent. With SQLite it must not even open the same
file afresh, since the library would believe that it holds the parent's locks. So idle
connections are closed before a fork, and a child refuses a file that was in use during one.
"""

import os
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from counterfoil.attest.database.drivers import Driver

_MAX_IDLE = 4
_guard = threading.RLock()
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()
_inherited: list[object] = []  # never collected, since closing them would disturb the parent
_unsafe_files: set[Path] = set()


class Pool:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.writing = threading.RLock()  # threads queue here, which is fairer than polling the store's lock
        self.closed = False
        self._idle: list[Any] = []
        self._lent: list[Any] = []
        weakref.finalize(self, _close_all, self._idle)
        with _guard:
            _pools.add(self)

    def begin(self, lock: str | None) -> Any:
        """A connection with a transaction started. Hand it to `release` afterwards."""
        if self.driver.file in _unsafe_files:
            raise RuntimeError(
                f"this process was forked during a transaction on {self.driver.file}, and cannot use it safely; "
                'start workers with the "spawn" method'
            )
        while True:
            with _guard:
                reused = bool(self._idle)
                self._lent.append(connection := self._idle.pop() if reused else object())
            try:
                if not reused:
                    connection = self._replace(connection, self.driver.connect())
                self.driver.begin(connection, lock)
            except BaseException as error:
                # A server may have dropped an idle connection. Nothing was done on it, so another can be tried.
                dropped = reused and isinstance(error, self.driver.errors) and getattr(connection, "broken", False)
                self.release(connection, reusable=False)
                if not dropped:
                    raise
            else:
                return connection

    def prepare(self) -> None:
        """The driver connects for itself to do this, and a fork meanwhile must know of that connection."""
        with _guard:
            self._lent.append(placeholder := object())
        try:
            self.driver.prepare()
        finally:
            self.release(placeholder, reusable=False)

    def _replace(self, placeholder: object, connection: Any) -> Any:
        with _guard:
            self._lent[self._lent.index(placeholder)] = connection
        return connection

    def release(self, connection: Any, *, reusable: bool) -> None:
        """Take a connection back. One that is not reusable is closed, which rolls its transaction back."""
        with _guard:
            if connection not in self._lent:  # it is the parent's
                return
            self._lent.remove(connection)
            if reusable and not self.closed and len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
            else:
                _close_all([connection])

    def close(self) -> None:
        with _guard:
            self.closed = True
            _close_all(self._idle)


def _close_all(connections: list[Any]) -> None:
    while connections:
        with suppress(Exception):
            connections.pop().close()


def _before_fork() -> None:
    _guard.acquire()
    for pool in _pools:
        _close_all(pool._idle)


def _in_child() -> None:
    for pool in _pools:
        if pool._lent and pool.driver.file:
            _unsafe_files.add(pool.driver.file)
        _inherited.extend(pool._lent)
        pool._lent.clear()
        pool.writing = threading.RLock()
    _guard.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_guard.release, after_in_child=_in_child)
