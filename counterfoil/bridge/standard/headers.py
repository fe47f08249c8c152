"""HTTP headers that were saved to a file, as they are or as `curl -v` prints them."""

import re
from collections.abc import Iterator

from counterfoil.bridge.document import Document
from counterfoil.bridge.reading import Reading

# "<" and ">" are how `curl -v` marks what it received and sent.
_HEADER = re.compile(r"(?:[<>] )?([A-Za-z][A-Za-z0-9-]*):(.*)")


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
