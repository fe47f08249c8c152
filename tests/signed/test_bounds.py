"""A list at its bound is read, and one past it is `too_large`."""

from counterfoil.schema import limits
from tests.signed.makers import aerf, aps, check, faults, sha


def test_the_signatures_of_an_aps_receipt():
    receipt = aps("action-intent")
    [own] = receipt["signatures"]
    others = [{**own, "signer": f"other-{number:03}"} for number in range(limits.SIGNATURES)]
    assert faults(check({**receipt, "signatures": [own, *others[1:]]})) == [None]
    assert faults(check({**receipt, "signatures": [own, *others]})) == ["too_large"]


def test_the_proof_of_an_aerf_receipt():
    def proven(count):
        head = {"sth": {"tree_size": 1, "root_hash": sha(b"")}, "sth_signature": "0" * 128}
        return aerf(
            log_inclusion_proof={"log_id": "a", "leaf_hash": sha(b""), "audit_path": [sha(b"")] * count, **head}
        )

    assert faults(check(proven(limits.PROOF_HASHES))) == ["bundle_mismatch"]
    assert faults(check(proven(limits.PROOF_HASHES + 1))) == ["too_large"]
