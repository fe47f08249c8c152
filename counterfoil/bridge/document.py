"""One input, with the views of it that bridges need. Each is made on first use, within the limits."""

import io
import re
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any, TypeVar

import msgspec

from counterfoil.schema import limits
from counterfoil.schema.body import explain
from counterfoil.schema.canonical import parse_json
from counterfoil.schema.errors import Rejected, malformed, too_large
from counterfoil.schema.items import Item, split_items
from counterfoil.schema.text import decode_text, read_lines, to_utf8

T = TypeVar("T")

_HEAD_BYTES = 64 * 1024
_JSON_START = re.compile(rb'\s*(\{\s*("|\}|\Z)|\[\s*([\[{"\]]|\Z))')
# A declaration, comments and processing instructions, then the first name: that of the document type or the root.
_XML_START = re.compile(rb"(?>\s*(?:<\?.*?\?>|<!--.*?-->))*+\s*<(?:!DOCTYPE\s+)?([A-Za-z_][\w.:-]*)[\s/>\[]", re.DOTALL)
_SAMPLED_ITEMS = 32


def as_shape(value: object, shape: type[T]) -> T:
    """Check a parsed value against a msgspec type. A mismatch is `malformed`, and names the member."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise malformed(explain(error)) from None
    except UnicodeError:
        raise malformed("a string holds an unpaired surrogate") from None


class Value:
    """One JSON value of a document: the whole of it, one line, or one element of its top-level array.

    With `keep` it is parsed only once. A parsed value is many times its size, so a long file keeps few.
    """

    __slots__ = ("_fault", "_keep", "_kept", "position", "raw")

    def __init__(self, item: Item, *, keep: bool = False) -> None:
        self.position, self.raw, self._fault = item
        self._keep = keep
        self._kept: Any = None

    def parse(self, *, strict: bool = False) -> Any:
        """Raises `Rejected` if it is damaged. Signed content must be parsed with `strict`."""
        if self._fault:
            raise self._fault
        if strict or not self._keep:
            return parse_json(self.raw, strict=strict)
        if self._kept is None:
            self._kept = parse_json(self.raw, strict=False)
        return self._kept


class Document:
    """`stream` is seekable. `name` is for messages, and for formats that keep facts in a file's name."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self.name = name
        self.stream = stream
        self.size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        self.raw_head = stream.read(_HEAD_BYTES)

    @cached_property
    def head(self) -> bytes:
        """The start of it as UTF-8, without a byte-order mark or leading space."""
        return to_utf8(self.raw_head).lstrip()

    @property
    def data(self) -> bytes:
        """All of it, as received."""
        self._require_size()
        self.stream.seek(0)
        return self.stream.read(limits.DOCUMENT_BYTES)

    @cached_property
    def text(self) -> str:
        """All of it, with LF line ends."""
        try:
            return decode_text(self.data)
        except ValueError as error:
            raise malformed(str(error)) from None

    @property
    def looks_like_json(self) -> bool:
        return _JSON_START.match(self.head) is not None

    @property
    def xml_root(self) -> str | None:
        """The name of its root element, if it starts as XML does."""
        start = _XML_START.match(self.head)
        return start[1].decode() if start else None

    def items(self) -> Iterator[Item]:
        """Stream the items from the start. Only one pass can be under way at a time."""
        return split_items(read_lines(self.stream))

    @cached_property
    def values(self) -> list[Value]:
        """Its JSON values, damaged ones too."""
        self._require_size()
        return [Value(item, keep=number < _SAMPLED_ITEMS) for number, item in enumerate(self.items())]

    @cached_property
    def sample(self) -> list[dict[str, Any]]:
        """Its first few JSON objects that parse, for detection. Empty if it is not JSON."""
        objects = []
        if self.looks_like_json or b'\n{"' in self.head:
            for value in self.values[:_SAMPLED_ITEMS]:
                try:
                    objects.append(value.parse())
                except Rejected:
                    continue
        return [value for value in objects if isinstance(value, dict)]

    def has_object_with(self, *names: str) -> bool:
        """Whether one of its first objects has all these members."""
        return any(all(name in value for name in names) for value in self.sample)

    def _require_size(self) -> None:
        if self.size > limits.DOCUMENT_BYTES:
            raise too_large(f"it has {self.size:,} bytes; a file read whole may have {limits.DOCUMENT_BYTES:,}")
