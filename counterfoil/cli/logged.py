"""Showing on standard error what the library logs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from counterfoil.cli.output import warn


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


@contextmanager
def showing(name: str, level: int = logging.WARNING) -> Iterator[None]:
    logger, handler = logging.getLogger(name), _Warnings()
    before = logger.level
    logger.addHandler(handler)
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before)
