"""Finding our own receipts inside other formats."""

import base64
import json
import re
from collections.abc import Iterator

from counterfoil.schema.errors import malformed
from counterfoil.schema.items import Item

ATTEMPT_KEY, RECEIPT_KEY = "counterfoil/attempt", "counterfoil/receipt"
ATTEMPT_HEADER, RECEIPT_HEADER = "Counterfoil-Attempt", "Counterfoil-Receipt"

_CARRIERS = frozenset({ATTEMPT_KEY, RECEIPT_KEY, ATTEMPT_HEADER.lower(), RECEIPT_HEADER.lower()})
_WORD = re.compile(r"[A-Za-z0-9_.-]{100,}")
_TOKEN = re.compile(r"(ey[\w-]{20,400})\.[\w-]+\.[\w-]{86}")


def is_our_token(text: bytes) -> bool:
    """Whether a compact JWS is meant as a receipt, even a damaged one."""
    return any(b"counterfoil" in _loosely(part) for part in text[:100_000].split(b".", 2)[:2])


def find_receipts(value: object, position: int) -> Iterator[Item]:
    """Each distinct receipt in a parsed value.

    What stands under one of our keys must be a signed receipt, or a list of them. Elsewhere, as
    in a tool's result, only a whole token or a signed receipt object is picked up: a transcript
    may quote anything.
    """
    seen: set[bytes] = set()
    pending = [(value, False)]
    while pending:
        node, is_carried = pending.pop()
        found: list[Item] = []
        if isinstance(node, list | tuple):
            pending += [(child, is_carried) for child in reversed(node)]
        elif isinstance(node, dict) and "signature" in node and node.get("profile") == "counterfoil/1":
            found = [Item(position, json.dumps(node, default=repr).encode())]
        elif is_carried and isinstance(node, str) and node.strip().startswith("e"):
            found = [Item(position, token.encode("utf-8", "replace")) for token in node.replace(",", " ").split()]
        elif is_carried and node is not None:
            found = [Item(position, b"", malformed("what stands under a Counterfoil key is not a token"))]
        elif isinstance(node, dict):
            pending += [(child, str(name).lower() in _CARRIERS) for name, child in reversed(node.items())]
        elif isinstance(node, str):
            found = [Item(position, token) for token in _tokens_in(node)]
        for item in found:
            if item.raw not in seen:
                seen.add(item.raw)
                yield item


def _tokens_in(text: str) -> Iterator[bytes]:
    for word in _WORD.findall(text) if "ey" in text else ():
        for token in _TOKEN.finditer(word):
            if b"counterfoil+jws" in _loosely(token[1].encode()):
                yield token[0].encode()


def _loosely(part: bytes) -> bytes:
    digits = re.sub(rb"[^A-Za-z0-9_-]", b"", part)
    return base64.urlsafe_b64decode(digits[: len(digits) // 4 * 4])
