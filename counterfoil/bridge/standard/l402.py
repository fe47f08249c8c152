"""L402 (once LSAT): a Lightning invoice, the token sold with it, and the preimage that paying reveals.

L402 defines no file. We read saved HTTP headers, or JSON with any of `challenge`, `authorization`,
`token`, `invoice` and `preimage`. A token with its preimage is a live bearer credential, so neither
goes into a record or a message.
"""

import io
import re
from hashlib import sha256
from typing import Any, Self

from msgspec import Struct, field

from counterfoil.bridge.document import Document, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.reading import Reading, Signed, instant
from counterfoil.bridge.standard.bolt11 import Invoice, read_invoice
from counterfoil.bridge.standard.headers import has_header, read_headers
from counterfoil.bridge.standard.spelling import any_base64, hex_bytes
from counterfoil.schema.body import TESTIMONY
from counterfoil.schema.effect import Effect
from counterfoil.schema.errors import Rejected, malformed
from counterfoil.verify.record import Fault

_SCHEME = re.compile(r"^(?:L402|LSAT) +", re.IGNORECASE)
_PARAMETER = re.compile(r'\b(token|macaroon|invoice)="?([^",\s]*)', re.IGNORECASE)
_INVOICE = re.compile(r"(lightning:)?ln(bc|tb|sb)\w{100}", re.IGNORECASE)
_IDENTIFIER, _MAC = 2, 6  # fields of a macaroon


class _Saved(Struct):
    challenge: str | None = None
    authorization: str | None = None
    token: str | None = None
    invoice: str | None = None
    preimage: str | None = None


class _Parts(Struct):
    """What is known of one payment. Of a token and a preimage, only the payment hash that each stands for is kept."""

    invoices: set[Invoice] = field(default_factory=set)
    tokens: set[bytes] = field(default_factory=set)
    preimages: set[bytes] = field(default_factory=set)

    def add(self, saved: _Saved) -> Self:
        pairs = [(name.lower(), value) for name, value in _PARAMETER.findall(saved.challenge or "")]
        if saved.challenge and "invoice" not in dict(pairs):
            raise malformed("the challenge has no invoice")
        if saved.authorization:
            tokens, colon, preimage = _SCHEME.sub("", saved.authorization.strip()).rpartition(":")
            if not colon:
                raise malformed("the authorization is not L402 TOKEN:PREIMAGE")
            pairs += [("token", tokens.partition(",")[0]), ("preimage", preimage)]  # other tokens discharge caveats
        given = (("token", saved.token), ("invoice", saved.invoice), ("preimage", saved.preimage))
        for name, text in dict.fromkeys(pairs + [(name, text) for name, text in given if text]):
            if name == "invoice":
                self.invoices.add(read_invoice(text))
            elif name == "preimage":
                self.preimages.add(sha256(hex_bytes(text, 32, "the preimage")).digest())
            elif payment_hash := _hash_in_token(text):
                self.tokens.add(payment_hash)
        return self

    @property
    def payment_hash(self) -> bytes:
        for hashes in ({invoice.payment_hash for invoice in self.invoices}, self.tokens, self.preimages):
            if hashes:
                return min(hashes)
        raise malformed("it has no invoice, macaroon or preimage, so nothing says what was to be paid")


def _detect(document: Document) -> bool:
    if has_header(document, rb"(www-authenticate|authorization): *(L402|LSAT) "):
        return True
    return any(map(_is_saved, document.sample))


def _is_saved(value: dict[str, Any]) -> bool:
    invoice, challenge, authorization = (str(value.get(name)) for name in ("invoice", "challenge", "authorization"))
    is_pair = "token" in value and "preimage" in value
    return bool(
        is_pair or _INVOICE.match(invoice) or 'invoice="ln' in challenge.lower() or _SCHEME.match(authorization)
    )


def _read(reading: Reading) -> None:
    if reading.document.looks_like_json:
        reading.each(lambda value: _read_object(reading, value.parse(strict=True)))
        return
    payments: dict[bytes, tuple[int, _Parts]] = {}  # a challenge and its answer meet at their payment hash
    for number, name, text in read_headers(reading):
        if name in ("www-authenticate", "authorization") and _SCHEME.match(text):
            with reading.at(number):
                saved = _Saved(authorization=text) if name == "authorization" else _Saved(challenge=text)
                payments.setdefault(_Parts().add(saved).payment_hash, (number, _Parts()))[1].add(saved)
    for number, parts in payments.values():
        with reading.at(number):
            _add(reading, parts)


def _read_object(reading: Reading, value: object) -> None:
    reading.carry(value)
    _add(reading, _Parts().add(as_shape(value, _Saved)))


def _add(reading: Reading, parts: _Parts) -> None:
    if len(parts.invoices) > 1:
        raise malformed("it gives two different invoices for one payment")
    invoice, payment_hash = next(iter(parts.invoices), None), parts.payment_hash
    is_paid, fault = payment_hash in parts.preimages, None
    if parts.tokens - {payment_hash}:
        fault = Fault("malformed", "the token is for another payment")
    elif parts.preimages - {payment_hash}:
        fault = Fault("malformed", "the preimage is not that of the payment hash")
    said: dict[str, Any] = {"task": f"l402:{payment_hash.hex()}", "evidence_type": "payment", "fault": fault}
    if invoice is None:  # only its server can check a token, so anyone could have made this pair
        claim = "a token was paid for" if is_paid else "a token is for sale"
        reading.add("confirmed" if is_paid else "attempted", TESTIMONY, claim=claim, implied=is_paid, **said)
        return
    payee, params = invoice.payee.raw.hex(), {"network": invoice.network, "amount_msat": invoice.amount_msat}
    signed = reading.signature(lambda entry: True, named=lambda entry: entry.key == invoice.payee)
    if signed.entry is None:
        signed = Signed(fault=fault or Fault("unknown_key", f"the invoice's payee, the node {payee}, is not trusted"))
    if invoice.network != "mainnet":
        reading.note(f"the invoice is on {invoice.network}, where money has no value")
    reading.add(
        "confirmed" if is_paid else "attempted",
        "target_system",
        target=f"lightning://{payee}/{payment_hash.hex()}",
        time=instant(invoice.time),  # of the invoice: nothing says when it was paid
        claim=f"the invoice {invoice.description!r} {'was paid' if is_paid else 'awaits payment'}",
        effect=Effect("pay", {"payee": payee, **params}),
        signed=signed,
        **said,
    )


def _hash_in_token(token: str) -> bytes | None:
    """The payment hash in a macaroon's identifier. A token may be of another kind, which only its server can read."""
    try:
        data = any_base64(token, "the token")
    except Rejected:
        return None
    if not data.startswith(b"\2"):
        return None
    identifier = _macaroon_identifier(io.BytesIO(data[1:]))
    if re.fullmatch(rb"[0-9a-f]{132}", identifier):  # some libraries store it as hex
        identifier = bytes.fromhex(identifier.decode())
    return identifier[2:34] if len(identifier) == 66 and identifier.startswith(b"\0\0") else None


def _macaroon_identifier(stream: io.BytesIO) -> bytes:
    """Binary format 2: a type, a length and data for each field, a lone zero after each section, and the MAC last."""
    identifier, last, value = None, 0, b""
    while kind := stream.read(1):
        if kind != b"\0":
            size = 0
            for shift in (0, 7, 14):
                digit = int.from_bytes(stream.read(1))
                size |= (digit & 0x7F) << shift
                if digit < 0x80:
                    break
            last, value = kind[0], stream.read(size)
            if last == _IDENTIFIER and identifier is None:
                identifier = value
    if last != _MAC or len(value) != 32:
        raise malformed("the token is a damaged macaroon")
    return identifier or b""


FORMAT = Format(
    name="l402",
    detect=_detect,
    read=_read,
    title="L402 challenge or Lightning invoice, with its preimage",
    signer="the payee's node signs the invoice",
    proves="the payee released the preimage, as it does when paid; not who paid, nor that any work was done",
    run="none",
    task="`l402:PAYMENT_HASH`",
    agent="none",
    claim="implied: a token and its preimage, with no invoice",
    issuer="the trusted key of the payee's node",
    reference="`lightning://PAYEE/PAYMENT_HASH`",
)
