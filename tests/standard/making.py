"""Files in each standard, written from its specification with none of the bridges' code."""

import base64
import json
import subprocess
from datetime import UTC, datetime
from hashlib import sha256

import bech32
import cbor2
import coincurve
from Crypto.Hash import keccak as keccak_hash
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from tests.support import key_of, setting, trust_dict, verify

IN_TOTO = "application/vnd.in-toto+json"
ARTIFACT = "sha256:" + "ab" * 32
SELLER = coincurve.PrivateKey(sha256(b"test key of the seller").digest())
PAYER = "0x" + "22" * 20
PREIMAGE = sha256(b"test preimage").digest()
PAYMENT_HASH = sha256(PREIMAGE).digest()
MARCH = 1772366400  # 2026-03-01T12:00:00Z
P256 = ec.derive_private_key(7, ec.SECP256R1())


def b64(data):
    return base64.b64encode(data).decode()


def b64u(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def dumps(value):
    return json.dumps(value).encode()


def keccak(data):
    return keccak_hash.new(data=data, digest_bits=256).digest()


def private_key(name):
    """The same key as `key_of(name)`, for other libraries."""
    return ed25519.Ed25519PrivateKey.from_private_bytes(sha256(f"test key of {name}".encode()).digest())


def public_bytes(key, encoding=serialization.Encoding.PEM):
    return key.public_key().public_bytes(encoding, serialization.PublicFormat.SubjectPublicKeyInfo)


def private_pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def trusting(*, logs=(), **keys):
    """The usual cast, and each of `keys` for every source."""
    sources = ["target_system", "evaluator"]
    more = [{"name": name, "key": key, "sources": sources} for name, key in keys.items()]
    return {"issuer": trust_dict()["issuer"] + more, "log": list(logs)}


def read(content, **options):
    data = content if isinstance(content, bytes) else content.encode() if isinstance(content, str) else dumps(content)
    return verify([("file", data)], records=True, **options)


def faults(report):
    return {finding.code for finding in report.findings if finding.level in ("rejected", "unchecked")}


def node(script, *arguments):
    """Run JavaScript beside the packages that .ci/setup/standard.sh installs. It prints one JSON value."""
    command = ["node", "--input-type=module", "--eval", script, *arguments]
    folder = setting("COUNTERFOIL_STANDARD_TOOLS")
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def statement(kind="https://in-toto.io/attestation/test-result/v0.1", **predicate):
    subject = [{"name": "app.whl", "digest": {"sha256": ARTIFACT[7:]}}]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subject,
        "predicateType": kind,
        "predicate": predicate or {"result": "PASSED"},
    }


def pae(payload, kind=IN_TOTO):
    return f"DSSEv1 {len(kind)} {kind} {len(payload)} ".encode() + payload


def envelope(content, *signers, kind=IN_TOTO):
    payload = content if isinstance(content, bytes) else dumps(content)
    signatures = [{"sig": b64(key_of(name).sign(pae(payload, kind)))} for name in signers or ["judge"]]
    return {"payloadType": kind, "payload": b64(payload), "signatures": signatures}


def bundle(content, kind=("dsse", "0.0.1"), *, logged=None, origin="rekor.example"):
    """Signed with P256, and entry 1 of 2 in the log of `key_of("log")`. `logged` is the payload that the log saw."""
    payload, name = dumps(content), x509.Name([])
    certificate = (
        x509.CertificateBuilder(name, name, P256.public_key(), 1, *[datetime(2026, 3, 1, tzinfo=UTC)] * 2)
    ).sign(P256, hashes.SHA256(), ecdsa_deterministic=True)
    der, pem = (certificate.public_bytes(e) for e in (serialization.Encoding.DER, serialization.Encoding.PEM))
    signature = b64(P256.sign(pae(payload), ec.ECDSA(hashes.SHA256(), deterministic_signing=True)))
    hashed = sha256(logged or payload).digest()
    signed = {"content": signature, "verifier": {"x509Certificate": {"rawBytes": b64(der)}}}
    twice = {"sig": b64(signature.encode()), "publicKey": b64(public_bytes(P256))}
    spec = {
        ("dsse", "0.0.1"): {
            "payloadHash": {"value": hashed.hex()},
            "signatures": [{"signature": signature, "verifier": b64(pem)}],
        },
        ("dsse", "0.0.2"): {"dsseV002": {"payloadHash": {"digest": b64(hashed)}, "signatures": [signed]}},
        ("intoto", "0.0.2"): {"content": {"payloadHash": {"value": hashed.hex()}, "envelope": {"signatures": [twice]}}},
        ("hashedrekord", "0.0.2"): {
            "hashedRekordV002": {"data": {"digest": b64(sha256(pae(logged or payload)).digest())}, "signature": signed}
        },
    }.get(kind, {})
    body, sibling, log = dumps({"kind": kind[0], "apiVersion": kind[1], "spec": spec}), bytes(32), key_of("log")
    text = f"{origin}\n2\n{b64(sha256(bytes([1]) + sibling + sha256(bytes(1) + body).digest()).digest())}\n"
    key_id = sha256(b"rekor.example\n\1" + log.public_key.raw).digest()[:4]
    note = f"{text}\n\N{EM DASH} rekor.example {b64(key_id + log.sign(text.encode()))}\n"
    proof = {"logIndex": "1", "hashes": [b64(sibling)], "checkpoint": {"envelope": note}}
    return {
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": {
            "certificate": {"rawBytes": b64(der)},
            "tlogEntries": [{"canonicalizedBody": b64(body), "inclusionProof": proof}],
        },
        "dsseEnvelope": {"payloadType": IN_TOTO, "payload": b64(payload), "signatures": [{"sig": signature}]},
    }


def sign1(payload, header=None, unprotected=None, *, signer="judge", detached=False):
    protected = cbor2.dumps({1: -8, **(header or {})})
    signature = key_of(signer).sign(cbor2.dumps(["Signature1", protected, b"", payload]))
    return cbor2.dumps(cbor2.CBORTag(18, [protected, unprotected or {}, None if detached else payload, signature]))


def log_receipt(message, tree=1):
    """For the second of two entries, in RFC 9162's tree or in CCF's."""
    entry, sibling = sha256(message).digest(), bytes(32)
    if tree == 2:
        leaf = sha256(sibling + sha256(b"ce:1").digest() + entry).digest()
        proof, root = {1: [sibling, "ce:1", entry], 2: [[True, sibling]]}, sha256(sibling + leaf).digest()
    else:
        proof, root = [2, 1, [sibling]], sha256(b"\1" + sibling + sha256(b"\0" + entry).digest()).digest()
    return sign1(root, {395: tree}, {396: {-1: [cbor2.dumps(proof)]}}, signer="log", detached=True)


def transparent(message, *receipts):
    protected, _, payload, signature = cbor2.loads(message).value
    return cbor2.dumps(cbor2.CBORTag(18, [protected, {394: list(receipts)}, payload, signature]))


def address(key):
    return "0x" + keccak(key.public_key.format(compressed=False)[1:])[12:].hex()


def paid(**changes):
    return {
        "version": 1,
        "network": "eip155:8453",
        "resourceUrl": "https://shop.example/report",
        "payer": PAYER,
        "issuedAt": MARCH,
        "transaction": "0x" + "cd" * 32,
        **changes,
    }


def jws(payload, signer="shop", **header):
    signed = f"{b64u(dumps({'alg': 'EdDSA', 'kid': 'did:web:shop.example#1', **header}))}.{b64u(dumps(payload))}"
    return {"format": "jws", "signature": f"{signed}.{b64u(key_of(signer).sign(signed.encode()))}"}


def eip712(payload, chain_id=1):
    def hashed(kind, *values):
        words = (keccak(value.encode()) if isinstance(value, str) else value.to_bytes(32) for value in values)
        return keccak(keccak(kind) + b"".join(words))

    domain = hashed(b"EIP712Domain(string name,string version,uint256 chainId)", "x402 receipt", "1", chain_id)
    kind = (
        b"Receipt(uint256 version,string network,string resourceUrl,string payer,uint256 issuedAt,string transaction)"
    )
    signature = SELLER.sign_recoverable(keccak(b"\x19\x01" + domain + hashed(kind, *payload.values())), hasher=None)
    return {"format": "eip712", "payload": payload, "signature": f"0x{signature[:64].hex()}{signature[64] + 27:02x}"}


def invoice(prefix="lnbc10u", fields=((1, PAYMENT_HASH), (13, b"one report"))):
    data = [MARCH >> shift & 31 for shift in range(30, -1, -5)]
    for kind, value in fields:
        groups = bech32.convertbits(value, 8, 5)
        data += [kind, *divmod(len(groups), 32), *groups]
    signature = SELLER.sign_recoverable(prefix.encode() + bytes(bech32.convertbits(data, 5, 8)))
    return bech32.bech32_encode(prefix, data + bech32.convertbits(signature, 8, 5))


def macaroon(payment_hash=PAYMENT_HASH):
    return b64(b"\2\1\4shop\2\x42\0\0" + payment_hash + b"i" * 32 + b"\0\0\6\x20" + b"m" * 32)


def tree_proof(record):
    leaf, left, right = sha256(record.encode()).digest(), b"l" * 32, b"r" * 32
    root = sha256(sha256(left + leaf).digest() + right).hexdigest()
    return {"record": record, "proof": [{"left": left.hex()}, {"right": right.hex()}], "merkle_root": root}


def validation(response=100, evidence='{"ok": true}', **changes):
    arguments = {"requestHash": "0x" + "ef" * 32, "response": response, "responseURI": "", "tag": "tests"}
    return {**arguments, "responseHash": "0x" + keccak(evidence.encode()).hex(), "evidence": evidence, **changes}
