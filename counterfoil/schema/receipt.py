"""A well-formed receipt, and its three forms: JSON, token and CBOR (rules R6 to R13).

A `Receipt` has been parsed, not verified: nothing here looks at a key.
"""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
from msgspec import UNSET, UnsetType

from counterfoil.schema import limits
from counterfoil.schema.body import PROFILE, Body, Source, Stage, check_body, read_body
from counterfoil.schema.canonical import (
    canonical,
    check_depth,
    check_portable,
    encode_plain,
    is_plain,
    parse_json,
)
from counterfoil.schema.effect import Effect, effect_from_canonical
from counterfoil.schema.encoding import b64u_decode, b64u_encode, digest
from counterfoil.schema.errors import Rejected, malformed, too_large
from counterfoil.schema.jws import Signer, read_detached, sign_detached

_SIGNATURE_MEMBER = b',"signature":"%b"'
_SIGNATURE_OVERHEAD = len(_SIGNATURE_MEMBER % b"")
_ROOM = limits.RECEIPT_BYTES - _SIGNATURE_OVERHEAD  # for a body and its signature
_UNDECIDED = (msgspec.MsgspecError, Rejected, RecursionError, ValueError)


class _SignedBody(Body, kw_only=True):
    signature: str | UnsetType = UNSET


class _EffectAlone(msgspec.Struct, gc=False):
    effect: msgspec.Raw


_decode_effect = msgspec.json.Decoder(_EffectAlone).decode
_decode_signed = msgspec.json.Decoder(_SignedBody).decode
_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


class Receipt:
    """One statement about one task. Get one from an `Issuer`, or from a `from_` method.

    The `from_` methods raise `Rejected` for anything that the profile does not allow.
    """

    # The verifier reads the slots with an underscore; they are not part of the public interface.
    __slots__ = ("_instant", "_jws", "_members", "body", "signature")

    body: bytes
    signature: str | None

    def __init__(self, body: bytes, members: Body, signature: Any = UNSET) -> None:
        # `body` must be the canonical bytes of `members`. The `from_` methods see to that, and are the way in.
        self.body, self._members, self._instant = body, members, check_body(members)
        if signature is UNSET:
            self._jws = self.signature = None
        else:
            self._jws, self.signature = read_detached(signature), signature
        if len(body) + len(self.signature or "") > _ROOM:
            _check_size(len(body), self.signature)

    # Each way in has a fast path, which accepts a plain, faultless receipt and leaves all else undecided.
    # The thorough path then accepts what is unusual, or finds the first fault in the order of rule T4.

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        """Read a JSON object in any layout."""
        raw = data if isinstance(data, bytes) else data.encode("utf-8", "surrogatepass")
        try:
            members = _decode_signed(raw)
            signature, members.signature = members.signature, UNSET
            body = encode_plain(members)
            if _is_plain(members) and _lost_nothing(raw, body, signature):
                return cls(body, members, signature)
        except _UNDECIDED:
            pass
        return cls._from_any_json(raw)

    @classmethod
    def from_token(cls, token: bytes | str) -> Self:
        """Read a compact JWS."""
        raw = token if isinstance(token, bytes) else token.encode("utf-8", "replace")
        _check_written_size(raw)
        header, body, signed = split_token(raw)
        signature = (header + b".." + signed).decode("latin-1")
        try:
            members = read_body(body)
            if encode_plain(members) == body and _is_plain(members):
                return cls(body, members, signature)
        except _UNDECIDED:
            pass
        receipt = cls._from_any_json(body, signature)
        if receipt.body != body:
            raise malformed("the token's payload is not the body in canonical form (RFC 8785)")
        return receipt

    @classmethod
    def from_dict(cls, value: Mapping[str, Any]) -> Self:
        if isinstance(value, dict) and is_plain(value, limits.RECEIPT_DEPTH) and "signature" not in value:
            try:
                body = encode_plain(value)
                return cls(body, read_body(body))
            except _UNDECIDED:
                pass
        if not isinstance(value, Mapping):
            raise malformed("a receipt must be a JSON object")
        members = dict(value)
        _check_outline(members)
        check_portable(members)
        signature = members.pop("signature", UNSET)
        body = canonical(members)
        return cls(body, read_body(body), signature)

    @classmethod
    def _from_strings(cls, value: dict[str, Any], effect: Effect | None) -> Self:
        """`from_dict`, for a caller who knows `value` to be plain. An effect is canonical already."""
        try:
            body = encode_plain(value if effect is None else {**value, "effect": msgspec.Raw(effect.to_json())})
            return cls(body, read_body(body))
        except (*_UNDECIDED, TypeError):
            return cls.from_dict(value if effect is None else {**value, "effect": effect.to_dict()})

    @classmethod
    def from_cbor(cls, data: bytes) -> Self:
        from counterfoil.schema.cbor import decode_one

        return cls.from_dict(decode_one(data))

    @classmethod
    def _from_any_json(cls, raw: bytes, signature: Any = UNSET) -> Self:
        _check_written_size(raw)
        members = parse_json(raw, strict=False)
        if not isinstance(members, dict):
            raise malformed("a receipt must be a JSON object")
        signed = members if signature is UNSET else {**members, "signature": signature}
        _check_outline(signed)
        parse_json(raw)
        return cls.from_dict(signed)

    def signed_by(self, signer: Signer) -> Self:
        """The same body with `signer`'s signature, in place of any that it had."""
        signed = object.__new__(type(self))
        signed.body, signed._members, signed._instant = self.body, self._members, self._instant
        signed.signature, signed._jws = sign_detached(self.body, signer)
        if len(self.body) + len(signed.signature) > _ROOM:
            _check_size(len(self.body), signed.signature)
        return signed

    @property
    def id(self) -> str:
        """The digest of the body. It does not depend on the signature or the form."""
        return digest(self.body)

    @property
    def token(self) -> str:
        if self.signature is None:
            raise malformed("an unsigned record has no token form")
        return self.signature.replace("..", f".{b64u_encode(self.body).decode()}.")

    def to_json(self) -> bytes:
        """The canonical bytes of the whole receipt."""
        if self.signature is None:
            return self.body
        # The signature sorts just before this member, and only flat members come after it.
        place = self.body.rindex(b',"target_reference":')
        return self.body[:place] + _SIGNATURE_MEMBER % self.signature.encode() + self.body[place:]

    def to_dict(self) -> dict[str, Any]:
        return _decode_object(self.to_json())

    def to_cbor(self) -> bytes:
        from counterfoil.schema.cbor import encode

        return encode(self.to_dict())

    @property
    def run_id(self) -> str:
        return self._members.transition.run_id

    @property
    def task_id(self) -> str:
        return self._members.task_id

    @property
    def issuer(self) -> str:
        return self._members.issuer

    @property
    def source(self) -> Source:
        """`proof_source`."""
        return self._members.proof_source

    @property
    def state(self) -> Stage:
        """`transition.to`: what the receipt says, which is not yet a verdict."""
        return self._members.transition.to

    @property
    def target(self) -> str | None:
        """`target_reference`."""
        return self._members.target_reference

    @property
    def key(self) -> str | None:
        """`idempotency_key`."""
        return self._members.idempotency_key or None

    @property
    def prior(self) -> str | None:
        return self._members.transition.prior or None

    @property
    def effect(self) -> Effect | None:
        return None if self._members.effect is UNSET else effect_from_canonical(effect_bytes(self.body))

    @property
    def refs(self) -> dict[str, str]:
        return dict(self._members.refs or {})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Receipt) and (other.body, other.signature) == (self.body, self.signature)

    def __hash__(self) -> int:
        return hash(self.body)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.issuer!r} says task {self.task_id!r} is {self.state}>"


class Attempt(Receipt):
    """A receipt that says an action is about to be tried.

    A target reads one with `Attempt.from_token` in order to answer it. That does not check its
    signature: its ids are only the caller's labels, and authorise nothing.
    """

    __slots__ = ()

    def __init__(self, body: bytes, members: Body, signature: Any = UNSET) -> None:
        super().__init__(body, members, signature)
        if self.state != "attempted":
            raise malformed(f"an attempt must say 'attempted', and this receipt says {self.state!r}")


def split_token(token: bytes) -> tuple[bytes, bytes, bytes]:
    """A compact JWS as its encoded header, its decoded payload and its encoded signature."""
    parts = token.split(b".")
    if len(parts) != 3:
        raise malformed(f"a token has three parts joined by dots, and this has {len(parts)}")
    try:
        return parts[0], b64u_decode(parts[1]), parts[2]
    except ValueError:
        raise malformed("the token's payload is not strict base64url") from None


def effect_bytes(body: bytes) -> bytes:
    """The canonical bytes of the effect in a body that has one."""
    return bytes(_decode_effect(body).effect)


def _is_plain(body: Body) -> bool:
    """Only these three members can hold a float, an unusual name or deep nesting."""
    depth = limits.RECEIPT_DEPTH - 1
    return (
        (body.effect is UNSET or is_plain(body.effect.params, depth - 1))
        and (body.refs is UNSET or is_plain(body.refs, depth))
        and (body.extensions is UNSET or is_plain(body.extensions, depth))
    )


def _lost_nothing(raw: bytes, body: bytes, signature: str | UnsetType) -> bool:
    """Whether `raw`, which holds a plain value, has no duplicate name. msgspec silently keeps the last of two."""
    # No spelling of a plain value is shorter than the canonical one, so this leaves no room for another member.
    if len(raw) == len(body) + (0 if signature is UNSET else _SIGNATURE_OVERHEAD + len(signature)):
        return True
    # In any other layout, a dropped member takes its quotation marks with it. Only \u0022 could make up for them.
    quotes = body.count(b'"') + (0 if signature is UNSET else 4)
    return raw.count(b'"') == quotes and b"\\u0022" not in raw and len(raw) <= limits.ITEM_BYTES


def _check_outline(members: dict[str, Any]) -> None:
    """The faults that outrank `malformed`: depth, size and another profile."""
    check_depth(members, limits.RECEIPT_DEPTH)
    try:
        size = len(canonical(members))
    except Rejected:
        size = 0  # without canonical bytes it has no size, and is malformed
    _check_size(size, None)
    profile = members.get("profile")
    if isinstance(profile, str) and profile != PROFILE:
        raise Rejected("unsupported_profile", f"the profile is {profile[:60]!r}, not {PROFILE!r}")


def _check_size(body: int, signature: str | None) -> None:
    size = body if signature is None else body + _SIGNATURE_OVERHEAD + len(signature)
    if size > limits.RECEIPT_BYTES:
        raise too_large(f"the receipt has {size:,} canonical bytes; the limit is {limits.RECEIPT_BYTES:,}")


def _check_written_size(raw: bytes) -> None:
    if len(raw) > limits.ITEM_BYTES:
        raise too_large(f"the receipt takes {len(raw):,} bytes; the limit is {limits.RECEIPT_BYTES:,}")
