"""The formats that we read, and choosing one for a document."""

from functools import cache
from importlib import import_module

from counterfoil.bridge import harness, protocol, signed, standard
from counterfoil.bridge.document import Document
from counterfoil.bridge.format import Format
from counterfoil.bridge.reading import DAMAGE


@cache
def formats() -> dict[str, Format]:
    """By name, in the order in which the docs list them."""
    modules = [
        f"{family.__name__}.{name}" for family in (harness, protocol, signed, standard) for name in family.MODULES
    ]
    return {bridge.name: bridge for bridge in (import_module(module).FORMAT for module in modules)}


def is_taken(name: str) -> bool:
    """Whether a plugin or a mapping with this name could pass for a format of ours in a report."""
    return name in formats() or name == "tlog-proof" or name.startswith("counterfoil")


def recognises(bridge: Format, document: Document) -> bool:
    try:
        return bridge.detect(document)
    except DAMAGE:
        return False


def detect(document: Document) -> list[Format]:
    """Every format that claims the document. More than one is for the user to settle."""
    return [bridge for bridge in formats().values() if recognises(bridge, document)]
