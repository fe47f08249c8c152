"""The signature: a JWS with the body as its detached payload (rules R9 and R10)."""

from functools import lru_cache
from typing import Protocol

from counterfoil.schema.canonical import canonical, parse_json
from counterfoil.schema.encoding import b64u_decode, b64u_encode
from counterfoil.schema.errors import Rejected, malformed
from counterfoil.schema.keys import PublicKey

_TYPE = "counterfoil+jws"


class Signer(Protocol):
    """What holds an Ed25519 private key: a `Key`, or a wrapper around a KMS or a hardware token."""

    @property
    def public_key(self) -> PublicKey: ...

    def sign(self, message: bytes) -> bytes:
        """The 64-byte Ed25519 signature of `message`."""


Parts = tuple[str, bytes, bytes]  # the key id, the header as received, and the signature's 64 bytes


def sign_detached(body: bytes, signer: Signer) -> tuple[str, Parts]:
    """The `signature` member for a body, and its parts."""
    key_id, header = _header_for(signer.public_key)
    signature = signer.sign(b".".join((header, b64u_encode(body))))
    if len(signature) != 64:
        raise ValueError(f"an Ed25519 signature has 64 bytes, and the signer gave {len(signature)}")
    return b"..".join((header, b64u_encode(signature))).decode(), (key_id, header, signature)


@lru_cache(256)
def _header_for(key: PublicKey) -> tuple[str, bytes]:
    return key.thumbprint, b64u_encode(canonical({"alg": "EdDSA", "kid": key.thumbprint, "typ": _TYPE}))


def read_detached(text: object) -> Parts:
    """Take a `signature` member apart."""
    if type(text) is not str or not text.isascii():
        raise malformed("signature must be a string of the form HEADER..SIGNATURE")
    header, dots, encoded = text.encode().partition(b"..")
    try:
        signature = b64u_decode(encoded)
    except ValueError:
        raise malformed("the signature is not strict base64url") from None
    if not dots or len(signature) != 64:
        raise malformed("signature must be HEADER..SIGNATURE, with 64 bytes after the two dots")
    return _key_id(header), header, signature


@lru_cache(256)
def _key_id(header: bytes) -> str:
    try:
        members = parse_json(b64u_decode(header))
        canonical(members)  # refuses an unpaired surrogate
    except (ValueError, Rejected):
        raise malformed("the signature's header is not JSON in strict base64url") from None
    if not header.startswith(b"e"):  # a token is known by this first letter, which spells a brace
        raise malformed("the signature's header must start with its opening brace")
    if not isinstance(members, dict) or members.keys() != {"alg", "kid", "typ"}:
        raise malformed("the signature's header must have exactly the members alg, kid and typ")
    if members["alg"] not in ("EdDSA", "Ed25519"):
        raise malformed(f"the signature's alg is {members['alg']!r:.60}, not 'EdDSA' or 'Ed25519'")
    if members["typ"] != _TYPE:
        raise malformed(f"the signature's typ is {members['typ']!r:.60}, not {_TYPE!r}")
    key_id = members["kid"]
    if not isinstance(key_id, str) or not key_id:
        raise malformed("the signature's kid must be a non-empty string")
    return key_id
