"""Choosing a bridge for a document that is not one of our own, and running it."""

import os

from counterfoil.api import native
from counterfoil.bridge import registry
from counterfoil.bridge.document import Document
from counterfoil.bridge.format import Format
from counterfoil.bridge.reading import Choices, Reading, Unreadable
from counterfoil.schema.errors import CannotCheck, Rejected, malformed


def find_format(format: str | os.PathLike[str]) -> Format:
    """What `--format` names."""
    known = registry.formats()
    if format not in known:
        raise CannotCheck(f"there is no format {str(format)!r}; the formats are counterfoil, {', '.join(known)}")
    return known[str(format)]


def choose(document: Document, forced: Format | None, *, named: bool) -> Format | None:
    """A file found in a folder is read as the forced format only if it looks like it."""
    if forced and (named or registry.recognises(forced, document)):
        return forced
    found = registry.detect(document)
    if len(found) > 1:
        names = " and ".join(bridge.name for bridge in found)
        raise Unreadable("unknown_format", f"it looks like both {names}; say which with --format")
    return found[0] if found else None


def read(bridge: Format, document: Document, choices: Choices) -> Reading:
    reading = Reading(bridge.name, document, choices)
    try:
        with reading.at(None):
            bridge.read(reading)
    except Unreadable as stop:
        reading.problems.append(("unchecked", stop.fault, None))
    return reading


def damage(document: Document, *, named: bool) -> tuple[Rejected, int | None] | None:
    """Why a document of no known format is evidence that was damaged, and where; or None if it is just unknown."""
    suffixes = (
        *native.SUFFIXES,
        *(suffix for bridge in registry.formats().values() for suffix in bridge.suffixes),
    )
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
    """Whether it is sound JSON of some other kind, or a JWS that is not ours."""
    try:
        values = document.values
        for value in values:
            if not (value.raw.startswith(b"ey") and value.raw.count(b".") == 2):
                value.parse()
    except Rejected:
        return False
    return bool(values)
