"""Checking the receipts of many small files as one stream, so that they can fill a worker's batches."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from counterfoil.schema.items import Item
from counterfoil.verify.record import Record


class SmallFiles:
    """Remembers which file each item came from. Checking gives one record for each item, in order."""

    BYTES = 2 * 1024 * 1024  # a larger file keeps the workers busy by itself

    def __init__(self) -> None:
        self._files: list[tuple[int, int, Path | None]] = []
        self._items: list[Item] = []

    def add(self, input: int, path: Path | None, items: Iterable[Item]) -> None:
        before = len(self._items)
        try:
            for item in items:
                self._items.append(item)
        finally:  # what was read before an error may be a failure
            self._files.append((input, len(self._items) - before, path))

    def take(self) -> list[Item]:
        """The items added since the last call."""
        items, self._items = self._items, []
        return items

    def share_out(self, records: Iterable[Record]) -> Iterator[tuple[int, list[Record], Path | None]]:
        """Given the records of all the items, each file's input, records and path."""
        rest = iter(records)
        for input, count, path in self._files:
            yield input, list(islice(rest, count)), path
