"""What a Sigstore bundle adds to its envelope: a certificate, and proof that a Rekor log holds the signature.

The certificate's chain and identity are not checked: that takes `sigstore` or `cosign`. So a
certificate only names a key, which the reader must trust like any other.
"""

from hashlib import sha256
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from counterfoil.bridge.bounds import require_at_most
from counterfoil.bridge.document import as_shape
from counterfoil.bridge.reading import Reading, Signed
from counterfoil.bridge.standard.spelling import any_base64, hex_bytes
from counterfoil.schema import limits
from counterfoil.schema.canonical import parse_json
from counterfoil.schema.errors import Rejected, malformed
from counterfoil.schema.keys import PublicKey
from counterfoil.schema.keytext import from_der, parse_keys
from counterfoil.verify import merkle
from counterfoil.verify.checkpoint import open_checkpoint
from counterfoil.verify.note import NoteKey
from counterfoil.verify.record import Fault
from counterfoil.verify.trust import LogEntry, Trust

_MEDIA_TYPE = "application/vnd.dev.sigstore.bundle"
_VERSIONS = (".v0.3+json", "+json;version=0.1", "+json;version=0.2", "+json;version=0.3")


class Content(NamedTuple):
    """An envelope, decoded. `message` is what was signed."""

    payload: bytes
    message: bytes
    signature: bytes


class _Checkpoint(Struct):
    envelope: str


class _Certificate(Struct, rename="camel"):
    raw_bytes: str


class _Chain(Struct):
    certificates: Annotated[list[_Certificate], Meta(min_length=1)]


class _Proof(Struct, rename="camel"):
    checkpoint: _Checkpoint
    # Protobuf's JSON writes large numbers as strings, and leaves out zero.
    log_index: int | Annotated[str, Meta(pattern=r"^[0-9]{1,20}\Z")] = 0
    hashes: list[str] = field(default_factory=list)


class _Entry(Struct, rename="camel"):
    canonicalized_body: str
    inclusion_proof: _Proof | None = None


class _Material(Struct, rename="camel"):
    certificate: _Certificate | None = None
    x509_certificate_chain: _Chain | None = None
    tlog_entries: list[_Entry] = field(default_factory=list)


class _Bundle(Struct, rename="camel"):
    verification_material: _Material


def is_bundle(value: dict[str, Any]) -> bool:
    return str(value.get("mediaType")).startswith(_MEDIA_TYPE)


def envelope_of(bundle: dict[str, Any]) -> Any:
    if bundle["mediaType"].removeprefix(_MEDIA_TYPE) not in _VERSIONS:
        raise Rejected("unsupported_profile", f"the bundle's mediaType {bundle['mediaType'][:80]!r} is not known")
    if "dsseEnvelope" not in bundle:
        raise Rejected("unsupported_profile", "the bundle has no DSSE envelope, so it states nothing")
    return bundle["dsseEnvelope"]


def check_bundle(reading: Reading, bundle: dict[str, Any], content: Content) -> list[Signed] | None:
    """Check the log entries, and return the signer; or None if the bundle has no certificate to name it.

    As with our own bundles, a fault of the log is reported, and the statement is then judged as a loose one.
    """
    material = as_shape(bundle, _Bundle).verification_material
    require_at_most(limits.REGISTRATIONS, material.tlog_entries, "log entries")
    certificate = material.certificate
    if certificate is None and material.x509_certificate_chain:
        certificate = material.x509_certificate_chain.certificates[0]
    key = _certified_key(any_base64(certificate.raw_bytes, "the certificate")) if certificate else None
    if key and not key.verifies(content.message, content.signature):
        return [Signed(fault=Fault("bad_signature", "the signature is not that of the bundle's certificate"))]
    if not material.tlog_entries:
        reading.note("the bundle has no log entry, so nothing shows that a log holds it")
    for entry in material.tlog_entries:
        with reading.at(reading.position):
            body = any_base64(entry.canonicalized_body, "the log entry")
            _require_about(parse_json(body), content)
            _check_inclusion(reading, entry.inclusion_proof, body)
    if key is None:
        return None
    signed = reading.signature(lambda entry: True, named=lambda entry: entry.key == key)
    unknown = f"its certificate's key {key} is not trusted; check whose it is with cosign or sigstore"
    return [signed if signed.entry else Signed(fault=Fault("unknown_key", unknown))]


def _certified_key(certificate: bytes) -> PublicKey:
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    load = x509.load_pem_x509_certificate if certificate.startswith(b"-----") else x509.load_der_x509_certificate
    try:
        der = load(certificate).public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    except (ValueError, x509.InvalidVersion, UnsupportedAlgorithm):
        raise malformed("the bundle's certificate is damaged") from None
    try:
        return from_der(der)
    except ValueError as error:
        raise Rejected("unsupported_algorithm", f"the certificate's key cannot be used: {error}") from None


def _require_about(entry: object, content: Content) -> None:
    """Without this, the proof could be of anything in the log."""
    hashed, signature, verifier = _logged(entry)
    if hashed != sha256(content.message if _text(entry, "kind") == "hashedrekord" else content.payload).digest():
        raise Rejected("bundle_mismatch", "the log entry is about another payload")
    if signature != content.signature:
        raise Rejected("bundle_mismatch", "the log entry holds another signature")
    if not _logged_key(verifier).verifies(content.message, content.signature):
        raise Rejected("bundle_mismatch", "the log entry names another signer")


def _logged_key(verifier: bytes) -> PublicKey:
    """A key or a certificate, in PEM or DER."""
    try:
        return parse_keys(verifier.decode())[0].key if verifier.startswith(b"-----") else from_der(verifier)
    except ValueError:
        return _certified_key(verifier)


def _logged(entry: object) -> tuple[bytes, bytes, bytes]:
    """The digest, the signature, and the certificate or key that a Rekor entry holds."""

    def decoded(path: str) -> bytes:
        return any_base64(_text(entry, f"spec.{path}"), f"the log entry's spec.{path}")

    def hashed(path: str) -> bytes:
        return hex_bytes(_text(entry, f"spec.{path}"), 32, f"the log entry's spec.{path}")

    def of_v2(digest: str, signed: str) -> tuple[bytes, bytes, bytes]:
        form = "x509Certificate" if _member(entry, f"spec.{signed}.verifier.x509Certificate") else "publicKey"
        return decoded(digest), decoded(f"{signed}.content"), decoded(f"{signed}.verifier.{form}.rawBytes")

    match _text(entry, "kind"), _text(entry, "apiVersion"):
        case "hashedrekord", "0.0.2":
            return of_v2("hashedRekordV002.data.digest", "hashedRekordV002.signature")
        case "dsse", "0.0.2":
            return of_v2("dsseV002.payloadHash.digest", "dsseV002.signatures.0")
        case "dsse", "0.0.1":
            return hashed("payloadHash.value"), decoded("signatures.0.signature"), decoded("signatures.0.verifier")
        case "intoto", "0.0.2":
            signed = "content.envelope.signatures.0"
            signature = any_base64(decoded(f"{signed}.sig").decode("latin-1"), "the logged signature")  # encoded twice
            return hashed("content.payloadHash.value"), signature, decoded(f"{signed}.publicKey")
        case kind, version:
            raise Rejected("unsupported_profile", f"the log entry's kind, {kind!r:.40} {version!r:.20}, is not known")


def _member(value: object, path: str) -> object:
    """What a dotted path leads to, or None. The step 0 is the first element of an array."""
    for step in path.split("."):
        if step == "0":
            value = value[0] if isinstance(value, list) and value else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _text(entry: object, path: str) -> str:
    if not isinstance(text := _member(entry, path), str):
        raise malformed(f"the log entry has no text at {path}")
    return text


def _check_inclusion(reading: Reading, proof: _Proof | None, body: bytes) -> None:
    if proof is None:
        reading.note("the bundle has no inclusion proof, so nothing shows that the log holds it")
        return
    require_at_most(limits.PROOF_HASHES, proof.hashes, "hashes in its proof")
    signed = proof.checkpoint.envelope
    checkpoint = open_checkpoint(signed, _logs(reading.choices.trust, signed.partition("\n")[0])).checkpoint
    path = [any_base64(node, "a hash of the proof") for node in proof.hashes]
    try:
        merkle.check_inclusion(int(proof.log_index), checkpoint.size, merkle.leaf_hash(body), path, checkpoint.root)
    except ValueError as error:
        raise Rejected("bundle_mismatch", str(error)) from None


def _logs(trust: Trust, origin: str) -> list[LogEntry]:
    """A [[log]] entry or, failing that, the keys that a Sigstore trusted root gives for this host."""
    host = origin.partition(" - ")[0]  # the first Rekor adds its tree's id
    if listed := [replace(log, origin=origin) for log in trust.logs if log.origin in (origin, host)]:
        return listed
    keys = [entry.key for entry in trust.issuers if entry.label == host and not entry.revoked]
    try:
        return [LogEntry(origin, NoteKey.of(host, key)) for key in keys]
    except ValueError as error:
        raise Rejected("unknown_log", f"the key that is labelled {host!r:.80} cannot be a log's: {error}") from None
