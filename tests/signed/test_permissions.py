"""ACTA, AERF and the Agent Governance Toolkit: receipts that mostly say what was allowed."""

import json

import pytest
import rfc8785

from tests.signed.makers import (
    TIME,
    acta,
    aerf,
    aerf_bytes,
    aerf_id,
    agt,
    check,
    entry,
    faults,
    less,
    messages,
    multibase,
    public,
    sha,
    sign,
    tight,
)
from tests.support import codes, states


@pytest.mark.parametrize(
    "receipt", [acta(), acta(decision="deny"), aerf(), aerf(in_policy=False), agt(), agt(cedar_decision="deny")]
)
def test_a_permission_is_a_record_of_no_task(receipt):
    report = check(receipt)
    assert (report.tasks, report.exit_code) == ([], 1)
    assert check(receipt, require="authentic").exit_code == 0


@pytest.mark.parametrize(
    ("members", "outcome", "tasks"),
    [
        ({"result": {"success": True}}, "success", {"a": "claimed"}),
        ({"execution_result": "success"}, "success", {"a": "claimed"}),
        ({"action": {"result": {"success": False}}}, "failure", {"a": "failed"}),
        ({"result": {"success": "true"}}, "none", {}),
        ({"decision": "rate_limit", "result": {"success": True}}, "denied", {}),
        ({"decision": "require_approval"}, "pending", {}),
        ({"type": "protectmcp:lifecycle", "lifecycle_event": "task_completed"}, "none", {}),
    ],
)
def test_acta_outcomes(members, outcome, tasks):
    report = check(acta(action_ref="a", **members))
    assert (report.records[0].refs["outcome"], states(report)) == (outcome, tasks)


@pytest.mark.parametrize(
    ("members", "code"),
    [
        ({"issuer_id": "another"}, "wrong_issuer"),
        ({"public_key": public("stranger").hex()}, "wrong_issuer"),
        ({"public_key": public("agent").hex()}, None),
        ({"public_key": public("stranger").hex(), "by": "stranger"}, "bad_signature"),
        ({"signature": "inner"}, "malformed"),
        ({"previousReceiptHash": None}, None),
        ({"previousReceiptHash": "ab" * 32}, None),
        ({"previousReceiptHash": "AB" * 32}, "malformed"),
        ({"previousReceiptHash": ""}, "malformed"),
        ({"previousReceiptHash": 0}, "malformed"),
        ({"previousReceiptHash": "sha256:abc"}, "malformed"),
        ({"previousReceiptHash": "sha3-256:" + "ab" * 32}, "unsupported_algorithm"),
    ],
)
def test_acta_payload_rules(members, code):
    assert faults(check(acta(**members))) == [code]


def test_acta_members_beside_the_payload_are_not_read():
    report = check({**acta(), "issued_at": "2030-01-01T00:00:00Z", "result": {"success": True}})
    assert (faults(report), report.tasks, report.records[0].timestamp) == ([None], [], "2026-03-01T12:00:00Z")


def test_a_flat_acta_failure_cannot_be_hidden_in_an_envelope():
    content = {"v": 2, "type": "d", "issuer": "i", "issued_at": TIME, "payload": {"result": {"success": False}}}
    signature = sign("agent", rfc8785.dumps(content))
    assert list(states(check({**content, "signature": signature})).values()) == ["failed"]
    wrapped = {"payload": content, "signature": {"alg": "EdDSA", "kid": "k", "sig": signature}}
    assert faults(check(wrapped)) == ["malformed"]


def test_acta_with_another_algorithm_is_unverifiable():
    receipt = acta()
    receipt["signature"]["alg"] = "ML-DSA-65"
    assert check(receipt).inputs[0].authenticity == "unverifiable"


@pytest.mark.parametrize(
    "content",
    [
        {"v": 1, "type": "decision", "timestamp": TIME, "tool": "send", "decision": "deny"},
        {"v": 2, "type": "d", "issuer": "i", "issued_at": TIME, "kid": "k", "payload": {"decision": "deny"}},
    ],
)
def test_acta_flat_shapes_sign_everything(content):
    receipt = {**content, "signature": sign("agent", rfc8785.dumps(content))}
    (record,) = check(receipt).records
    assert (record.code, record.refs["outcome"]) == (None, "denied")
    assert faults(check({**receipt, "extra": 1})) == ["bad_signature"]


@pytest.mark.parametrize(("kid", "code"), [("kid-1", None), ("kid-2", "unknown_key")])
def test_acta_keys_in_a_set_are_matched_by_id(kid, code):
    jwk = {"kty": "OKP", "crv": "Ed25519", "kid": kid, "x": multibase(public("agent"))[1:]}
    assert faults(check(acta(), trusted=[{"name": "gateway", "key": json.dumps({"keys": [jwk]})}])) == [code]


def test_an_acta_log_may_start_late_and_start_again():
    second = acta(acta(), step=1)
    assert faults(check([second, acta(second, step=2), acta(step=3)])) == [None] * 3


def test_a_shadow_denial_is_noted():
    assert "may still have run" in messages(check(acta(decision="deny", mode="shadow")))


@pytest.mark.parametrize("numeral", ["1250.00", "1E3", "-0", "12345678901234567890"])
def test_aerf_signs_numbers_as_they_are_written(numeral):
    content = aerf_bytes(aerf(n=7)).replace(b'"n":7', b'"n":' + numeral.encode())
    signed = content[:-1] + f',"signature":"{sign("agent", content)}"}}'.encode()
    assert faults(check(signed)) == [None]
    assert faults(check(signed.replace(b"1250.0,", b"1250,"))) == ["bad_signature"]


@pytest.mark.parametrize(
    "members", [{"previous_receipt_hash": None}, {"previous_receipt_hash": ""}, {"evidence_hash_sha512": "00"}]
)
def test_aerf_member_rules(members):
    assert faults(check(aerf(**members))) == ["malformed"]


def test_aerf_names_its_key():
    assert faults(check(aerf(by="stranger"))) == ["unknown_key"]
    assert faults(check(aerf(by="stranger", key_id=aerf_id("agent")))) == ["bad_signature"]


def cosigned(*, parent="parent", allowed=True, **members):
    decision = {"context_hash_sha256": sha(b"context"), "in_policy": True, "policy_hash": sha(b"policy")}
    signature = sign("pdp", tight({**decision, "in_policy": allowed}))
    receipt = aerf(**decision, pdp_signature=signature, pdp_key_id=aerf_id("pdp"), **members)
    return {**receipt, "parent_signature": sign(parent, aerf_bytes(receipt)), "parent_key_id": aerf_id(parent)}


def test_aerf_impact_tags_need_both_countersignatures():
    receipt, everyone = cosigned(impact_tags=["PAY"]), ["agent", "parent", "pdp"]
    assert faults(check(receipt, trusted=everyone)) == [None]
    assert faults(check(less(receipt, "parent_signature"), trusted=everyone)) == ["malformed"]
    assert faults(check(receipt, trusted=["agent", "pdp"])) == ["unknown_key"]
    assert faults(check(receipt, trusted=["agent", "pdp", entry("parent", revoked=True)])) == ["revoked_key"]
    assert faults(check(cosigned(impact_tags=["PAY"], allowed=False), trusted=["agent", "pdp"])) == ["bad_signature"]


def test_aerf_says_which_optional_signatures_it_could_not_check():
    report = check(cosigned(parent="agent"))
    assert (faults(report), codes(report)) == ([None], {"incomplete_evidence", "format_note"})
    assert "pdp_signature was not checked" in messages(report)
    assert "two roles" in messages(report)


def logged(*, by="log", **changes):
    receipt, sibling = aerf(), sha(b"another leaf")
    leaf = sha(b"\0" + aerf_bytes(receipt))
    head = {"tree_size": 2, "root_hash": sha(b"\1" + bytes.fromhex(sibling + leaf)), "timestamp": TIME}
    proof = {"log_id": "log", "leaf_hash": leaf, "leaf_index": 1, "tree_size": 99, "audit_path": [sibling], "sth": head}
    return {**receipt, "log_inclusion_proof": {**proof, "sth_signature": sign(by, tight(head)), **changes}}


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, None),
        ({"leaf_index": 0}, "bundle_mismatch"),
        ({"leaf_index": -1}, "bundle_mismatch"),
        ({"leaf_hash": "0" * 64}, "bundle_mismatch"),
        ({"by": "stranger"}, "bad_checkpoint"),
    ],
)
def test_aerf_inclusion_proofs(changes, code):
    assert faults(check(logged(**changes), trusted=["agent", "log"])) == [code]


def test_aerf_with_no_key_for_the_log_says_so():
    assert codes(check(logged())) == {"incomplete_evidence"}


def test_agt_signs_a_whole_second_with_its_fraction():
    assert faults(check({**agt(), "error": "added later"})) == [None]
    assert faults(check({**agt(), "timestamp": int(agt()["timestamp"])})) == ["bad_signature"]


def test_agt_key_and_hash_are_not_taken_on_trust():
    assert faults(check(agt(by="stranger"))) == ["unknown_key"]
    assert faults(check({**agt(by="stranger"), "signer_public_key": public("agent").hex()})) == ["bad_signature"]
    assert faults(check({**agt(), "payload_hash": "0" * 64})) == ["malformed"]


def test_agt_without_its_signature_is_not_authentic():
    report = check({**agt(), "signature": None}, require="authentic")
    assert (report.inputs[0].authenticity, report.exit_code) == ("unsigned", 1)
