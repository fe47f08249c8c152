"""What an observer needs from each kind of system."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from counterfoil.attest.observe.values import NOTHING, Record

# What is known of the effect before looking: an attempt's params, and its key as `idempotency_key`.
Given = Mapping[str, Any]

_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")


class CannotLook(Exception):
    """Nothing was learnt about the effect.

    `reason` goes into the receipt. `detail` is for the log alone, since the words of a driver or
    a server may quote anything.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


class Sighting(NamedTuple):
    """The answer to one look. With no records, the system answered that the effect is not there."""

    records: Sequence[Record] = ()
    digest: str | None = None  # of the bytes observed
    absence: str = "it is not there"


class Place(NamedTuple):
    """One lookup, ready to be made as often as need be."""

    target: str  # holds no secret
    read: Callable[[], Sighting | Awaitable[Sighting]]  # raises CannotLook or Differs
    expected: Record = NOTHING  # what the lookup itself implies, such as a file's digest
    private: str = ""  # the rest of what tells this lookup from another; only a keyed tag of it is signed


def fill(template: str, given: Given | None, quote: Callable[[str], str] = str) -> str:
    """Replace each {name} by the attempt's param. With no attempt, a template is taken as it stands."""
    if given is None:
        return template

    def value(match: re.Match[str]) -> str:
        found = given.get(match[1])
        if not isinstance(found, str | int) or isinstance(found, bool):
            raise CannotLook(f"the attempt has no text or whole number for {match[0]}")
        return quote(str(found))

    return _PLACEHOLDER.sub(value, template)


def is_template(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None


def used(given: Given | None, *templates: str) -> dict[str, Any]:
    """The attempt's params that these templates name. Call it after `fill`, which checks that they are there."""
    return {} if given is None else {name: given[name] for text in templates for name in _PLACEHOLDER.findall(text)}
