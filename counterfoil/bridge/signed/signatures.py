"""Finding which trusted key made an Ed25519 signature. A key inside a record only says which to try."""

import re
from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from counterfoil.bridge.reading import Reading, Signed
from counterfoil.verify.record import Fault
from counterfoil.verify.trust import IssuerEntry

Hex64 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]  # a digest or a public key
Named = Callable[[IssuerEntry], bool]

_SIGNATURE = re.compile(r"[0-9a-f]{128}")


def signer(reading: Reading, message: bytes, signature: bytes, named: Named | None = None) -> Signed:
    return reading.signature(
        lambda entry: entry.key.verifies(message, signature),
        named=lambda entry: entry.key.kind == "Ed25519" and (named is None or named(entry)),
    )


def hex_signer(reading: Reading, message: bytes, signature: object, named: Named | None = None) -> Signed:
    """The same, for a signature in hex."""
    if not isinstance(signature, str) or not _SIGNATURE.fullmatch(signature):
        return refused("malformed", "the signature is not 128 lower-case hex digits")
    return signer(reading, message, bytes.fromhex(signature), named)


def refused(code: str, message: str) -> Signed:
    return Signed(fault=Fault(code, message))


def carried(public_key: str) -> Named:
    """The trusted key that equals the one a record carries, in hex."""
    return lambda entry: entry.key.raw.hex() == public_key


def labelled(reading: Reading, key_id: str | None) -> Named:
    """The trusted keys that their key files give this id; failing those, the ones that were given no id."""
    is_listed = any(entry.label == key_id for entry in reading.choices.trust.issuers)
    return lambda entry: key_id is None or entry.label == (key_id if is_listed else None)
