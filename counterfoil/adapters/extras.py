"""Saying which extra is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = f"this adapter needs an extra: pip install 'counterfoil[{extra}]' ({error})"
        raise ImportError(advice, name=error.name) from error
