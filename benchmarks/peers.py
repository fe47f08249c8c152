"""Other Python verifiers beside bare libsodium: python -m benchmarks.peers

Each parses and checks receipts of its own format, of about the size of ours, offline. No two in a round are the same,
because a verifier may remember a signature that it has just checked, as asqav does.
"""

import json
import warnings
from collections.abc import Callable
from functools import partial

import rfc8785
from asqav.verifier import oracle
from joserfc import jwk, jws
from obsigna.receipt import create, signing, types
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner

from benchmarks.support import KEYS, floor, ratio, row, workload
from counterfoil import Receipt
from counterfoil.schema.encoding import b64u_encode

COUNT = 300
JWK = {"kty": "OKP", "crv": "Ed25519", "x": b64u_encode(KEYS["shop"].public_key.raw).decode()}

# How to write a receipt in the peer's format, and how the peer checks what was written.
Peer = tuple[Callable[[Receipt], str], Callable[[str], object]]


def with_joserfc() -> Peer:
    key = jwk.OKPKey.import_key(JWK)

    def check(token: str) -> object:
        return json.loads(jws.deserialize_compact(token, key, algorithms=["EdDSA"]).payload)

    return lambda receipt: receipt.token, check


def with_securesystemslib() -> Peer:
    signer = CryptoSigner.generate_ed25519()

    def write(receipt: Receipt) -> str:
        envelope = Envelope(receipt.body, "application/json", {})
        envelope.sign(signer)
        return json.dumps(envelope.to_dict())

    def check(text: str) -> object:
        read = Envelope.from_dict(json.loads(text))
        return read.verify([signer.public_key], 1) and json.loads(read.payload)

    return write, check


def with_obsigna() -> Peer:
    keys = signing.generate_key_pair()

    def write(receipt: Receipt) -> str:
        content = create.CreateReceiptInput(
            issuer=types.Issuer(id="did:agent:shop"),
            principal=types.Principal(id="did:user:customer"),
            action=create.ActionInput(type="shop.refund", risk_level="high"),
            outcome=types.Outcome(status="success"),
            chain=types.Chain(sequence=1, previous_receipt_hash=None, chain_id=receipt.task_id),
        )
        signed = signing.sign_receipt(create.create_receipt(content), keys.private_key, "did:agent:shop#key-1")
        return signed.model_dump_json(by_alias=True, exclude_none=True)

    return write, lambda text: signing.verify_raw(text, keys.public_key)


def with_asqav() -> Peer:
    keys = {"keys": [{**JWK, "kid": "shop"}]}

    def write(receipt: Receipt) -> str:
        payload = {
            "type": "protectmcp:decision",
            "issued_at": "2026-03-01T12:00:00Z",
            "issuer_id": "shop",
            "tool_name": "refund",
            "decision": "allow",
            "details": json.loads(receipt.body),
        }
        signature = {"alg": "EdDSA", "kid": "shop", "sig": KEYS["shop"].sign(rfc8785.dumps(payload)).hex()}
        return json.dumps({"payload": payload, "signature": signature})

    return write, lambda text: oracle.verify(json.loads(text), oracle.ADAPTERS, keys).verdict == "verified"


def accepts_all(check: Callable[[str], object], texts: list[str]) -> bool:
    return all(map(check, texts))


def main() -> None:
    warnings.filterwarnings("ignore", "EdDSA is deprecated")
    receipts = [receipt for receipt in workload(3 * COUNT) if receipt.issuer == "shop"]
    for prepare in (with_securesystemslib, with_joserfc, with_obsigna, with_asqav):
        write, check = prepare()
        texts = list(map(write, receipts))
        work = partial(accepts_all, check, texts)
        assert len(set(texts)) == COUNT, prepare
        assert work(), prepare
        share, _, theirs = ratio(floor(receipts), work, 11)
        row(prepare.__name__.removeprefix("with_"), f"{share:.2f}", f"{theirs / COUNT * 1e6:.0f} us")


if __name__ == "__main__":
    main()
