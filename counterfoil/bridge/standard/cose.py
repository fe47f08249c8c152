"""COSE_Sign1 messages, one or a sequence. The `scitt` bridge reads with the same code.

A payload is opaque, and bears on no task, unless it is one of our receipts or an in-toto Statement.
"""

import re
from typing import Any

import cbor2

from counterfoil.bridge.document import Document
from counterfoil.bridge.format import Format
from counterfoil.bridge.reading import Reading, Signed, instant
from counterfoil.bridge.standard import enclosed, intoto, sign1
from counterfoil.bridge.standard.registration import check_receipt
from counterfoil.bridge.standard.sign1 import Sign1
from counterfoil.schema.body import TESTIMONY
from counterfoil.schema.canonical import parse_json
from counterfoil.schema.encoding import digest
from counterfoil.schema.errors import Rejected, malformed
from counterfoil.verify.record import Fault

_TAGGED = (b"\xd2\x84", b"\xd8\x62\x84")
_UNTAGGED = re.compile(rb"\x84(\x40[\xa0-\xbf]|([\x41-\x57]|\x58.|\x59..)[\xa0-\xbf])", re.DOTALL)
_MOST_RECEIPTS = 32


def recognise(document: Document) -> str | None:
    """The name of the format, which is "scitt" if the first message has any of SCITT's headers."""
    is_tagged = document.raw_head.startswith(_TAGGED)
    if not is_tagged and not _UNTAGGED.match(document.raw_head):
        return None
    try:
        first = Sign1.of(next(sign1.decode_sequence(document.data)))
    except Rejected:
        return "cose" if is_tagged else None
    is_scitt = sign1.CLAIMS in first.header or sign1.TREE_KIND in first.header or sign1.RECEIPTS in first.unprotected
    return "scitt" if is_scitt else "cose"


def read_messages(reading: Reading) -> None:
    """A receipt is checked against the statement that holds it or, in a sequence, the last one before it."""
    statement: tuple[Sign1, Signed] | None = None
    for position, value in enumerate(sign1.decode_sequence(reading.document.data), 1):
        with reading.at(position):
            message = Sign1.of(value)
            if sign1.TREE_KIND not in message.header:
                statement = message, _signer(reading, message)
                _read_statement(reading, *statement)
            elif statement:
                _check_registration(reading, message, *statement)
            else:
                advice = "join the two, as in `cat statement.cose receipt.cose`"
                _incomplete(reading, f"it is a log's receipt, with no statement before it; {advice}")


def _signer(reading: Reading, message: Sign1) -> Signed:
    try:
        kind = message.key_kind()
    except Rejected as error:
        return Signed(fault=Fault(error.code, error.message))
    # `kid` is a hint of no fixed form, except in what we write.
    key_id = message.header.get(sign1.KEY_ID) if _is_ours(message) else None
    return reading.signature(
        lambda entry: message.is_signed_by(entry.key, message.payload or b""),
        named=lambda entry: entry.key.kind == kind and key_id in (None, entry.key.thumbprint.encode()),
    )


def _is_ours(message: Sign1) -> bool:
    return bool(message.header.get(sign1.CONTENT_TYPE) == enclosed.CONTENT_TYPE)


def _read_statement(reading: Reading, message: Sign1, signed: Signed) -> None:
    if message.payload is None:
        _incomplete(reading, "its payload is detached, so the signature cannot be checked; put the payload back in")
        return
    claims, content_id = message.claims, digest(sign1.signed_bytes(message.protected, message.payload))
    issued = claims.get(sign1.ISSUED_AT)
    time = instant(issued.value if isinstance(issued, cbor2.CBORTag) else issued)
    if _is_ours(message):
        enclosed.read_receipt(reading, message.payload, enclosed.envelope_fault(reading, signed, time))
    elif intoto.is_payload_type(message.header.get(sign1.CONTENT_TYPE)):
        intoto.read_statement(reading, parse_json(message.payload), content_id, [signed])
    else:
        named = {"iss": claims.get(sign1.ISSUER), "sub": claims.get(sign1.SUBJECT)}
        refs = {name: value for name, value in named.items() if isinstance(value, str)}
        if sign1.CLAIMS in message.header and len(refs) < 2:
            reading.note("SCITT asks a statement to name its issuer and its subject, and this does not")
        claim = f"a payload of {len(message.payload):,} bytes" + (f" about {refs['sub']}" if "sub" in refs else "")
        refs["entry"] = message.entry.hex()
        reading.add(
            "claimed", TESTIMONY, task=None, claim=claim, target=content_id, time=time, refs=refs, signed=signed
        )
    receipts: Any = message.unprotected.get(sign1.RECEIPTS, ())
    if not sign1.is_array(receipts) or len(receipts) > _MOST_RECEIPTS:
        raise malformed(f"the label {sign1.RECEIPTS} must list at most {_MOST_RECEIPTS} receipts")
    for receipt in receipts:
        with reading.at(reading.position):
            _check_registration(reading, Sign1.of(sign1.decode_one(receipt)), message, signed)


def _check_registration(reading: Reading, receipt: Sign1, statement: Sign1, signed: Signed) -> None:
    """As with our own bundles, a fault here is reported, and the statement is judged as a loose one."""
    check_receipt(receipt, statement.entry, reading.choices.trust, signed.entry.key if signed.entry else None)
    reading.note("a trusted log registered the statement")


def _incomplete(reading: Reading, message: str) -> None:
    reading.problems.append(("unchecked", Fault("incomplete_evidence", message), reading.position))


FORMAT = Format(
    name="cose",
    detect=lambda document: recognise(document) == "cose",
    read=read_messages,
    title="COSE_Sign1 message",
    signer="anyone; Ed25519 or ECDSA",
    proves="a trusted key signed the payload; an enclosed receipt or in-toto statement is judged as itself",
    run="the enclosed receipt's",
    task="the enclosed receipt's or statement's; any other payload bears on no task",
    agent="the enclosed receipt's",
    claim="the enclosed receipt's",
    issuer="the trusted key that signed",
    reference="the digest of the signed bytes",
    suffixes=(".cose",),
)
