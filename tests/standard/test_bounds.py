"""A list at its bound is read, and one past it is `too_large`."""

import cbor2
import pytest

from counterfoil.schema import limits
from tests.standard import making as m
from tests.support import codes, key_of

TRUST = m.trusting(
    builder=m.public_bytes(m.P256).decode(), logs=[{"origin": "rekor.example", "key": key_of("log").did}]
)
STATEMENT = m.sign1(b"payload", {15: {1: "judge", 2: "app"}})


def signatures(count):
    envelope = m.envelope(m.statement())
    return {**envelope, "signatures": envelope["signatures"] * count}


def log_entries(count):
    bundle = m.bundle(m.statement())
    bundle["verificationMaterial"]["tlogEntries"] *= count
    return bundle


def rekor_hashes(count):
    bundle = m.bundle(m.statement())
    bundle["verificationMaterial"]["tlogEntries"][0]["inclusionProof"]["hashes"] *= count
    return bundle


def merkletools_hashes(count):
    return {**m.tree_proof("record"), "proof": [{"left": "00" * 32}] * count}


def registrations(count):
    return m.transparent(STATEMENT, *[m.log_receipt(STATEMENT)] * count)


def registered(tree, *proofs):
    receipt = m.sign1(b"", {395: tree}, {396: {-1: list(map(cbor2.dumps, proofs))}}, signer="log", detached=True)
    return m.transparent(STATEMENT, receipt)


def registration_proofs(count):
    return registered(1, *[[1, 0, []]] * count)


def rfc_9162_hashes(count):
    return registered(1, [2, 1, [bytes(32)] * count])


def ccf_hashes(count):
    return registered(2, {1: [bytes(32), "", bytes(32)], 2: [[True, bytes(32)]] * count})


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (signatures, limits.SIGNATURES),
        (log_entries, limits.REGISTRATIONS),
        (rekor_hashes, limits.PROOF_HASHES),
        (merkletools_hashes, limits.PROOF_HASHES),
        (registrations, limits.REGISTRATIONS),
        (registration_proofs, limits.REGISTRATION_PROOFS),
        (rfc_9162_hashes, limits.PROOF_HASHES),
        (ccf_hashes, limits.PROOF_HASHES),
    ],
)
def test_a_list_past_its_bound(make, most):
    assert not codes(m.read(make(most), trust=TRUST)) & {"too_large", "malformed"}
    report = m.read(make(most + 1), trust=TRUST)
    assert (m.faults(report), report.exit_code) == ({"too_large"}, 3)


def test_cbor_that_is_nested_too_deeply():
    nested = []
    for _ in range(limits.RECEIPT_DEPTH):
        nested = [nested]
    assert m.faults(m.read(m.sign1(b"payload", unprotected={99: nested}))) == {"too_large"}
