"""Choosing a bridge for a document that is not one of our own, and running it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from counterfoil.api import native
from counterfoil.api.settings import naming, parse_settings, read_bytes
from counterfoil.bridge import plugins, registry
from counterfoil.bridge.document import Document
from counterfoil.bridge.format import Format
from counterfoil.bridge.reading import DAMAGE, Choices, Reading, Unreadable
from counterfoil.schema.errors import CannotCheck, Rejected, malformed
from counterfoil.verify.record import Fault


class Bridges:
    """The bridges of one verification. `format` is what `--format` gave, if anything.

    A string is only ever a name, since it may come from a request. A path is a mapping file.
    """

    def __init__(self, format: str | os.PathLike[str] | None) -> None:
        self._forced = _mapped(format) if isinstance(format, os.PathLike) else _named(format)
        self._is_mapping = isinstance(format, os.PathLike)
        self._related: dict[str, tuple[Format, list[Reading]]] = {}

    def choose(self, document: Document, *, named: bool) -> Format | None:
        """A file found in a folder is read as the forced format only if it looks like it."""
        forced = self._forced
        if forced and ((named and not self._is_mapping) or registry.recognises(forced, document)):
            return forced
        # A mapping adds a format to the others, so that a JUnit report can be judged beside the user's own log.
        found = registry.detect(document) or plugins.detect(document)
        if len(found) > 1:
            names = " and ".join(bridge.name for bridge in found)
            raise Unreadable("unknown_format", f"it looks like both {names}; say which with --format")
        if found:
            return found[0]
        return forced if named and not native.holds_receipts(document) else None

    def read(self, bridge: Format, document: Document, choices: Choices) -> Reading:
        """If the bridge has a `relate`, the reading is not finished until `relate` is called."""
        reading = Reading(bridge.name, document, choices)
        with _reporting([reading]), reading.at(None):
            bridge.read(reading)
        if bridge.relate:
            reading.release()
            self._related.setdefault(bridge.name, (bridge, []))[1].append(reading)
        return reading

    def relate(self) -> None:
        for bridge, readings in self._related.values():
            with _reporting(readings):
                if bridge.relate:
                    bridge.relate(readings)


@contextmanager
def _reporting(readings: Sequence[Reading]) -> Iterator[None]:
    """A bridge that crashes has not finished its checks, so nothing that it found can be used."""
    try:
        yield
    except Unreadable as stop:
        for reading in readings:
            reading.problems.append(("unchecked", stop.fault, None))
            if stop.fault.code == plugins.BROKEN:
                reading.refuse_all(Fault("malformed", "its bridge stopped before it had checked the whole file"))
    except DAMAGE as error:
        for reading in readings:
            reading.refuse_all(Fault("malformed", f"it cannot be checked against the other files: {error!r:.200}"))


def _named(name: str | None) -> Format | None:
    if name is None:
        return None
    if bridge := registry.formats().get(name) or plugins.installed().formats.get(name):
        return bridge
    if broken := plugins.installed().broken.get(name):
        raise CannotCheck(broken)
    names = ", ".join(["counterfoil", *registry.formats(), *plugins.installed().formats])
    raise CannotCheck(f"there is no format {name!r:.100}; the formats are {names}")


def _mapped(path: os.PathLike[str]) -> Format:
    from counterfoil.bridge.mapped import from_mapping

    name = os.fspath(path)
    value = parse_settings(read_bytes(path), name)
    with naming(name):
        bridge = from_mapping(value)
        if registry.is_taken(bridge.name):
            raise CannotCheck(f"name: {bridge.name!r} is one of Counterfoil's own formats; choose another")
    return bridge


def damage(document: Document, *, named: bool) -> tuple[Rejected, int | None] | None:
    """Why a document of no known format is evidence that was damaged, and where; or None if it is just unknown."""
    bridges = [*registry.formats().values(), *plugins.installed().formats.values()]
    suffixes = (*native.SUFFIXES, *(suffix for bridge in bridges for suffix in bridge.suffixes))
    is_ours = document.name.lower().endswith(suffixes)
    if document.looks_like_json and (named or is_ours):
        position = None
        try:
            for value in document.values:
                position = value.position
                value.parse()
        except Rejected as fault:
            return fault, position
        return None
    if is_ours and not named and not _parses(document):
        return malformed("it does not parse as its suffix says it should" if document.head else "it is empty"), None
    return None


def _parses(document: Document) -> bool:
    """Whether it is XML or sound JSON of some other kind, or a JWS that is not ours."""
    if document.xml_root:
        return True
    try:
        values = document.values
        for value in values:
            if not (value.raw.startswith(b"ey") and value.raw.count(b".") == 2):
                value.parse()
    except Rejected:
        return False
    return bool(values)
