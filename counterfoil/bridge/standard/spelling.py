"""How the standards spell bytes. They allow more spellings than our own profile does."""

import binascii
import re
from collections.abc import Iterator

from counterfoil.bridge.document import Document
from counterfoil.bridge.reading import Reading
from counterfoil.schema.errors import malformed

_TO_STANDARD = str.maketrans("-_", "+/")
# "<" and ">" are how `curl -v` marks what it received and sent.
_HEADER = re.compile(r"(?:[<>] )?([A-Za-z][A-Za-z0-9-]*):(.*)")


def any_base64(text: str, what: str) -> bytes:
    """Either alphabet, padded or not. The error does not quote `text`, which may be a secret."""
    digits = text.rstrip("=").translate(_TO_STANDARD)
    try:
        return binascii.a2b_base64(digits + "=" * (-len(digits) % 4), strict_mode=True)
    except ValueError:
        raise malformed(f"{what} is not base64") from None


def hex_bytes(text: object, size: int, what: str) -> bytes:
    """In either case, with or without 0x."""
    if not isinstance(text, str) or not re.fullmatch(f"(0x)?[0-9a-fA-F]{{{2 * size}}}", text):
        raise malformed(f"{what} is not {size} bytes in hex")
    return bytes.fromhex(text.removeprefix("0x"))


def read_headers(reading: Reading) -> Iterator[tuple[int, str, str]]:
    """Each line of saved HTTP headers: its number, its name in lower case, and its value.

    Our own receipts, in any header or in the body, are checked on the way.
    """
    for number, line in enumerate(reading.document.text.split("\n"), 1):
        header = _HEADER.fullmatch(line)
        with reading.at(number):
            reading.carry({header[1]: header[2].strip()} if header else line)
        if header:
            yield number, header[1].lower(), header[2].strip()


def has_header(document: Document, pattern: bytes) -> bool:
    """Whether it starts as saved HTTP headers do, and one line matches."""
    starts_well = re.match(rb"[*<>] |HTTP/|[A-Z]+ \S+ HTTP/|[A-Za-z][A-Za-z0-9-]*:", document.head)
    return bool(starts_well and re.search(rb"(?im)^(?:[<>] )?" + pattern, document.head))
