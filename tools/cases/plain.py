"""vectors/bytes.json: inputs and their exact bytes, for testing the parts of an implementation one by one."""

import json
from collections.abc import Iterator

import rfc8785

from tools.cases.members import EVERYTHING
from tools.kit import curve, keys, logs
from tools.kit.keys import b64
from tools.kit.receipts import Json, as_cbor, as_token, body_of, canonical, claim, effect, id_of, passed

_SPELLINGS = (
    '{"b": [{"z": 1, "a": 2}], "a": {"d": null, "c": true}}',
    '{"\\uff21": 1, "\\ud83d\\ude80": 2, "\\u00fc": 3, "2": 4, "10": 5, "B": 6, "a": 7, "": 8}',
    '"\\u00fc \\u2028 \\u007f \\/ \\u0022 \\\\"',
    '"\\u0000 \\u0008 \\u0009 \\u000a \\u000b \\u000c \\u000d \\u001F"',
    "[0, -0, -0.0, 3.0, 1E+2, 1e15, 23, 24, 255, 256, 65535, 65536, 4294967296, -24, -25]",
    "[9007199254740991, -9007199254740991]",
    "[1.5, 100000.5, 1.1, 12.50, 0.30000000000000004, 0.000001, 2e-7, 5.960464477539063e-8, 5e-324]",
    '{"aa": [], "b": {}}',
)
_TREE_SIZE = 8


def vectors() -> Json:
    return {
        "profile": "counterfoil-bytes/1",
        "keys": [_key(name) for name in (*keys.SOURCES, "log", "stranger")],
        "refused_keys": [
            point.hex()
            for point in (
                *curve.SMALL_ORDER,
                curve.LOOSE_IDENTITY,
                curve.OFF_THE_CURVE,
                curve.of_mixed_order(keys.public("shop")),
            )
        ],
        "values": [_value(text) for text in _SPELLINGS],
        "receipts": [
            _receipt(draft.receipt(), str(draft.signer))
            for draft in (passed(), claim(), EVERYTHING, passed(effect=effect("\xfcber", amount=12.5, count=3.0)))
        ],
        "tree": _tree(),
        "seals": [_seal(count) for count in (0, 1, 3)],
        "checkpoints": list(_checkpoints()),
        "proof_files": [_proof_file(1, 0), _proof_file(3, 1)],
    }


def _key(name: str) -> Json:
    return {
        "name": name,
        "seed": keys.seed(name).hex(),
        "public": keys.public(name).hex(),
        "did": keys.did(name),
        "pem": keys.pem(name),
        "openssh": keys.openssh(name),
        "kid": keys.thumbprint(name),
    }


def _value(text: str) -> Json:
    value = json.loads(text)
    return {"json": text, "canonical": rfc8785.dumps(value).hex(), "cbor": as_cbor(value).hex()}


def _receipt(receipt: Json, signer: str) -> Json:
    return {
        "signer": signer,
        "receipt": receipt,
        "body": body_of(receipt).hex(),
        "id": id_of(receipt),
        "canonical": canonical(receipt).hex(),
        "token": as_token(receipt).decode(),
        "cbor": as_cbor(receipt).hex(),
    }


def _entries(size: int) -> list[bytes]:
    return [bytes(range(length)) for length in range(size)]


def _tree() -> Json:
    sizes = range(1, _TREE_SIZE + 1)
    return {
        "entries": [entry.hex() for entry in _entries(_TREE_SIZE)],
        "roots": [_root(size) for size in (0, *sizes)],
        "inclusion": [
            {"index": index, "size": size, "proof": list(map(b64, logs.inclusion(index, _entries(size))))}
            for size in sizes
            for index in range(size)
        ],
        "consistency": [
            {"old_size": old, "size": size, "proof": list(map(b64, logs.consistency(old, _entries(size))))}
            for size in sizes
            for old in range(1, size + 1)
        ],
        "refused_consistency": [
            _consistency("another old root", 3, 7, old_root=_root(4)),
            _consistency("another old root, of a complete tree", 4, 7, old_root=_root(3)),
            _consistency("another root", 3, 7, root=_root(8)),
            _consistency("a short proof", 3, 7, proof=_consistency("", 3, 7)["proof"][:-1]),
            _consistency("no proof", 3, 7, proof=[]),
            _consistency("one size and two roots", 7, 7, root=_root(8)),
            _consistency("one size and a proof", 7, 7, proof=[_root(7)]),
            _consistency("a tree that shrank", 1, 1, old_size=2),
        ],
    }


def _root(size: int) -> str:
    return b64(logs.root(_entries(size)))


def _consistency(why: str, old: int, size: int, **changes: object) -> Json:
    proof = list(map(b64, logs.consistency(old, _entries(size))))
    return {
        "why": why,
        "old_size": old,
        "size": size,
        "old_root": _root(old),
        "root": _root(size),
        "proof": proof,
        **changes,
    }


def _seal(count: int) -> Json:
    receipts = [claim(second).receipt() for second in range(count)]
    seal = logs.seal_over(receipts, "run-1")
    return {"ids": list(map(id_of, receipts)), "seal": seal, "canonical": canonical(seal).hex()}


def _proof_file(size: int, index: int) -> Json:
    log = logs.Log(*map(claim, range(size)))
    parts = {"extra": log.leaves[index].hex(), "index": index, "proof": log.proof(index), "note": log.checkpoint()}
    return {**parts, "file": log.proof_file(index).decode()}


def _checkpoints() -> Iterator[Json]:
    for size, cosigners in ((0, []), (5, []), (8, ["north.example", "south.example"])):
        root = _root(size)
        yield {
            "origin": logs.ORIGIN,
            "size": size,
            "root": root,
            "key": logs.verifier_key(),
            "cosigners": list(map(logs.cosigner_key, cosigners)),
            "cosigned_at": logs.COSIGNED_AT,
            "note": logs.note(f"{logs.ORIGIN}\n{size}\n{root}\n", cosigners=cosigners),
        }
