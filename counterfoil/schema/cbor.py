"""The CBOR form: deterministic encoding (RFC 8949, section 4.2.1) of a JSON value (rule R13)."""

import io
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import cbor2
import msgspec

from counterfoil.schema import limits
from counterfoil.schema.canonical import canonical, check_depth, check_portable
from counterfoil.schema.errors import Rejected, malformed, too_large


class _NoTags(Mapping[int, Any]):
    """Answers for every tag, so that cbor2 never builds a regular expression or a fraction from input."""

    def __getitem__(self, tag: int) -> Any:
        def refuse(*_: object) -> NoReturn:
            raise ValueError(f"it holds tag {tag}, and tags are not allowed")

        return refuse

    def __iter__(self) -> Iterator[int]:
        return iter(())

    def __len__(self) -> int:
        return 0


def encode(value: Any) -> bytes:
    """`value` must have been read from canonical JSON, so that its whole numbers are integers."""
    return cbor2.dumps(value, canonical=True)


def decode_sequence(data: bytes) -> Iterator[tuple[Any, Rejected | None]]:
    """Each item of a CBOR sequence, with its fault if it has one.

    Nothing marks where an item starts, so the sequence ends at one that cannot be decoded.
    """
    stream = io.BytesIO(data)
    while (start := stream.tell()) < len(data):
        try:
            value = cbor2.load(stream, semantic_decoders=_NoTags(), max_depth=limits.DOCUMENT_DEPTH)
        except cbor2.CBORDecodeEOF:
            yield None, malformed("the CBOR stops before its end; it may have been cut off")
            return
        except cbor2.CBORDecodeError as error:
            refuse = too_large if "nesting depth" in str(error) else malformed
            yield None, refuse(f"the CBOR from byte {start + 1} on is unreadable: {error.__cause__ or error}")
            return
        yield value, _fault(value, data[start : stream.tell()])


def decode_one(data: bytes) -> Any:
    items = list(decode_sequence(data))
    for _, fault in items:
        if fault:
            raise fault
    if len(items) != 1:
        raise malformed(f"expected one CBOR item, and found {len(items)}")
    return items[0][0]


def _fault(value: Any, written: bytes) -> Rejected | None:
    try:
        check_depth(value, limits.RECEIPT_DEPTH)
        check_portable(value)
        if encode(msgspec.json.decode(canonical(value))) != written:
            return malformed(
                "the CBOR is not deterministic: it needs sorted, unique keys, the shortest "
                "encodings, and whole numbers as integers"
            )
    except Rejected as fault:
        return fault
    return None
