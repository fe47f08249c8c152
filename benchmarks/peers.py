"""Other Python verifiers beside bare libsodium: python -m benchmarks.peers

Each parses and checks a receipt of its own format, of about the size of ours, offline.
"""

import json
import warnings
from collections.abc import Callable

import rfc8785
from asqav.verifier import oracle
from joserfc import jwk, jws
from obsigna.receipt import create, signing, types
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner

from benchmarks.support import KEYS, floor, ratio, row, workload
from counterfoil.schema.encoding import b64u_encode

COUNT = 300
RECEIPT = list(workload(3))[1]
JWK = {"kty": "OKP", "crv": "Ed25519", "x": b64u_encode(KEYS["shop"].public_key.raw).decode()}


def with_joserfc() -> Callable[[], object]:
    key, token = jwk.OKPKey.import_key(JWK), RECEIPT.token
    return lambda: json.loads(jws.deserialize_compact(token, key, algorithms=["EdDSA"]).payload)


def with_securesystemslib() -> Callable[[], object]:
    signer, envelope = CryptoSigner.generate_ed25519(), Envelope(RECEIPT.body, "application/json", {})
    envelope.sign(signer)
    text = json.dumps(envelope.to_dict())

    def check() -> object:
        read = Envelope.from_dict(json.loads(text))
        return read.verify([signer.public_key], 1) and json.loads(read.payload)

    return check


def with_obsigna() -> Callable[[], object]:
    keys = signing.generate_key_pair()
    content = create.CreateReceiptInput(
        issuer=types.Issuer(id="did:agent:shop"),
        principal=types.Principal(id="did:user:customer"),
        action=create.ActionInput(type="shop.refund", risk_level="high"),
        outcome=types.Outcome(status="success"),
        chain=types.Chain(sequence=1, previous_receipt_hash=None, chain_id="run-7"),
    )
    receipt = signing.sign_receipt(create.create_receipt(content), keys.private_key, "did:agent:shop#key-1")
    text = receipt.model_dump_json(by_alias=True, exclude_none=True)
    return lambda: signing.verify_raw(text, keys.public_key)


def with_asqav() -> Callable[[], object]:
    payload = {
        "type": "protectmcp:decision",
        "issued_at": "2026-03-01T12:00:00Z",
        "issuer_id": "shop",
        "tool_name": "refund",
        "decision": "allow",
        "details": json.loads(RECEIPT.body),
    }
    signature = {"alg": "EdDSA", "kid": "shop", "sig": KEYS["shop"].sign(rfc8785.dumps(payload)).hex()}
    text, keys = json.dumps({"payload": payload, "signature": signature}), {"keys": [{**JWK, "kid": "shop"}]}
    return lambda: oracle.verify(json.loads(text), oracle.ADAPTERS, keys).verdict == "verified"


def main() -> None:
    warnings.filterwarnings("ignore", "EdDSA is deprecated")
    for prepare in (with_securesystemslib, with_joserfc, with_obsigna, with_asqav):
        check = prepare()
        assert check(), prepare
        share, _, theirs = ratio(floor([RECEIPT] * COUNT), lambda check=check: [check() for _ in range(COUNT)], 11)
        row(prepare.__name__.removeprefix("with_"), f"{share:.2f}", f"{theirs / COUNT * 1e6:.0f} us")


if __name__ == "__main__":
    main()
