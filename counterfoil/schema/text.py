"""Text as people save it: with a byte-order mark, or as UTF-16 from a Windows shell.

Every text input passes through here, and comes out as plain UTF-8.
"""

import codecs
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from counterfoil.schema import limits

_MARKS = (  # UTF-32 first: its little-endian mark begins with that of UTF-16
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def wide_encoding(head: bytes) -> str | None:
    """The UTF-16 or UTF-32 codec of text that starts with these four bytes, if it has one."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # With no mark, two ASCII characters show as text and zero bytes in turn.
    shape = bytes(0 if byte == 0 else 1 if 9 <= byte < 127 else 2 for byte in head[:4])
    return {b"\1\0\1\0": "utf-16-le", b"\0\1\0\1": "utf-16-be"}.get(shape)


def to_utf8(data: bytes) -> bytes:
    """Text as UTF-8 with no mark. Anything that is not recognisably text is returned as it is."""
    encoding = wide_encoding(data[:4])
    if encoding:
        data = data.decode(encoding, "replace").encode()  # a converter may have kept the UTF-8 mark inside
    return data.removeprefix(codecs.BOM_UTF8)


def decode_text(data: bytes) -> str:
    """Text with LF line ends. Raises ValueError, naming the line, if it is not Unicode."""
    data = to_utf8(data).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None


def pasted_start(text: str) -> str | None:
    """What is wrong with a text that starts with something copied along with it, if it does."""
    text = text.lstrip()
    if text.startswith(("```", "~~~")):
        return "it starts with a Markdown code fence; remove that line, and the one that closes it"
    if text.startswith(("//", "/*")):
        return "it starts with a comment of a kind that neither JSON nor TOML allows; remove it"
    return None


def tidy_note(text: str) -> str:
    """A checkpoint or proof file without the spaces and blank lines that editors and pasting add."""
    return "".join(line.rstrip(" \t") + "\n" for line in text.strip().split("\n"))


def undo_accidents(data: bytes) -> Iterator[tuple[str, bytes]]:
    """What UTF-8 text may have been before a program changed its accents, each with the name of the accident."""
    if data.isascii():
        return
    text = data.decode()
    for form in ("NFC", "NFD"):
        if (restored := unicodedata.normalize(form, text)) != text:
            yield f"its Unicode was normalised after it was signed as {form}", restored.encode()
    for legacy in ("cp1252", "latin-1"):
        with suppress(UnicodeError):
            yield f"its UTF-8 was read as {legacy} and saved again", text.encode(legacy)


def read_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """The lines of a seekable stream, from its start, as UTF-8. One past the size limit is cut short."""
    stream.seek(0)
    encoding = wide_encoding(stream.read(4))
    stream.seek(0)
    size = limits.DOCUMENT_BYTES + 1
    lines = _transcoded_lines(stream, encoding, size) if encoding else iter(lambda: stream.readline(size), b"")
    for line in lines:
        # Files joined with `cat` have a mark at the start of each part.
        yield line.removeprefix(codecs.BOM_UTF8)


def _transcoded_lines(stream: IO[bytes], encoding: str, size: int) -> Iterator[bytes]:
    decoder, pending = codecs.getincrementaldecoder(encoding)("replace"), bytearray()
    while chunk := stream.read(1 << 16):
        *ended, rest = decoder.decode(chunk).encode().split(b"\n")
        for line in ended:
            yield bytes(pending) + line + b"\n"
            pending.clear()
        pending += rest
        if len(pending) >= size:
            yield bytes(pending)
            pending.clear()
    if last := bytes(pending) + decoder.decode(b"", final=True).encode():
        yield last
