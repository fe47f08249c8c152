"""The kinds of canonical JSON that formats sign or hash. Several that call themselves RFC 8785 are not.

| Dialect | Names sorted by | Beyond ASCII | Numbers |
|---|---|---|---|
| `canonical` (RFC 8785, in `schema`) | UTF-16 code unit | UTF-8 | as JavaScript prints them |
| `compact` | code point | UTF-8 | as Python prints them, or as written |
| `compact(escaped=True)` | code point | escaped | the same |
| `spaced` | code point | escaped | as Python prints them |
"""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from counterfoil.bridge.document import Value
from counterfoil.schema.errors import malformed


class _Numeral(str):
    """A number, as its file spells it."""


def keeping_numerals(value: Value) -> dict[str, Any]:
    """Parse again what `parse_object` accepted, so that `compact` copies its numbers as they were written."""
    members: dict[str, Any] = json.loads(value.raw, parse_int=_Numeral, parse_float=_Numeral)
    return members


def compact(value: Any, *, escaped: bool = False) -> bytes:
    try:
        return _compact(value, escaped).encode()
    except UnicodeError:
        raise malformed("a string holds an unpaired surrogate") from None


def _compact(value: Any, escaped: bool) -> str:
    if isinstance(value, dict):
        members = [f"{_compact(name, escaped)}:{_compact(value[name], escaped)}" for name in sorted(value)]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join([_compact(item, escaped) for item in value]) + "]"
    return value if isinstance(value, _Numeral) else _SCALARS[escaped](value)


_SCALARS = {escaped: json.JSONEncoder(ensure_ascii=escaped).encode for escaped in (False, True)}


def in_order(members: Mapping[str, Any]) -> bytes:
    """`compact`, except that these members keep the order in which they are given."""
    return b"{" + b",".join(compact(name) + b":" + compact(value) for name, value in members.items()) + b"}"


def spaced(value: Any) -> bytes:
    """With a space after each comma and colon."""
    return json.dumps(value, sort_keys=True).encode()


def hex_digest(data: bytes) -> str:
    return sha256(data).hexdigest()
