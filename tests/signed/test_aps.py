from itertools import permutations

import pytest
import rfc8785

from tests.signed.makers import TIME, aps, aps_chain, check, entry, faults, messages, public, sha, sign
from tests.support import codes, states

BOTH = ["agent", entry("boundary", sources=["target_system", "witness"])]
TASK = sha(b"action")
DENIAL = {"verdict": "deny", "effective_authority_ref": None, "valid_until": None}
INTENT, DECISION, RESULT = aps_chain()


def test_a_gateways_success_is_a_claim_in_any_order():
    for files in permutations(aps_chain()):
        report = check(*files, trusted=BOTH)
        assert (report.findings, states(report)) == ([], {TASK: "attempted"})  # the intent is an attempt
        assert (report.summary.claims, report.summary.unproven) == (1, 1)


@pytest.mark.parametrize(
    ("result", "state"),
    [({"status": "failed", "error_code": "E"}, "failed"), ({"status": "unknown", "effect_ref": None}, "attempted")],
)
def test_other_results(result, state):
    assert states(check([INTENT, DECISION, aps("action-result", DECISION, result=result)], trusted=BOTH)) == {
        TASK: state
    }


def test_the_boundary_is_the_trust_entry_with_its_name():
    report = check(RESULT, trusted=[entry("boundary", name="gateway")])
    assert report.inputs[0].authenticity == "unverifiable"
    assert "name it 'boundary'" in messages(report)
    assert faults(check(aps("action-result", DECISION, by="agent"), trusted=BOTH)) == ["unknown_key"]


def test_a_result_without_its_decision_is_noted():
    assert codes(check(RESULT, trusted=BOTH)) == {"incomplete_evidence"}


@pytest.mark.parametrize(
    "members",
    [
        {"prev": INTENT["receipt_id"]},
        {"prev": sha(b"another decision")},
        {"action_ref": sha(b"another")},
        {"subject_agent": "another"},
        {"decision_ref": sha(b"another")},
    ],
)
def test_a_result_must_fit_its_decision(members):
    report = check(aps("action-result", DECISION, **members), DECISION, INTENT, trusted=BOTH)
    assert faults(report) == ["chain_broken", None, None]


def test_a_success_cannot_follow_a_denial():
    denial = aps("policy-decision", INTENT, result=DENIAL)
    assert faults(check([denial, aps("action-result", denial)], trusted=BOTH)) == [None, "chain_broken"]


@pytest.mark.parametrize(
    ("receipt", "code"),
    [
        (aps("action-intent", extra=1), "malformed"),
        (aps("action-intent", DECISION), "malformed"),
        (aps("action-intent", subject_agent="another"), "malformed"),
        (aps("action-intent", issued_at="2026-03-01T12:00:00Z"), "malformed"),
        (aps("action-intent", issued_at="2026-02-30T12:00:00.000Z"), "malformed"),
        (aps("action-intent", evidence_refs=[{"artifact_type": "a", "sha256": TASK}] * 2), "malformed"),
        (aps("action-intent", profile="aps-receipt-v2"), "unsupported_profile"),
        (aps("action-result"), "malformed"),
        (aps("action-result", DECISION, result={"effect_ref": None}), "malformed"),
        (aps("action-result", DECISION, result={"status": "failed"}), "malformed"),
        (aps("policy-decision", INTENT, result={"verdict": "deny"}), "malformed"),
        (aps("policy-decision", INTENT, result={"valid_until": TIME}), "malformed"),
        (aps("something-else", INTENT), "unsupported_profile"),
        ({**INTENT, "action_ref": sha(b"edited")}, "bad_signature"),
        ({**INTENT, "signatures": []}, "malformed"),
        (aps("action-intent", by="stranger"), "bad_signature"),
    ],
)
def test_rules_of_one_receipt(receipt, code):
    assert faults(check(receipt, trusted=BOTH)) == [code]


def test_only_the_issuers_signatures_decide():
    own = INTENT["signatures"][0]
    bad = {**own, "value": "00" * 64}
    assert faults(check({**INTENT, "signatures": [own, {**bad, "signer": "passer-by"}]})) == [None]
    assert faults(check({**INTENT, "signatures": [own, {**bad, "key_id": "agent#2"}]})) == ["bad_signature"]


def test_an_older_claim_is_checked_against_a_pinned_key():
    claim = {"claim_type": "aps:action:v1", "signer_did": public("agent").hex(), "receipt_id": "", "signature": ""}
    claim["receipt_id"] = sha(rfc8785.dumps(claim))
    claim["signature"] = sign("agent", rfc8785.dumps(claim))
    assert states(check(claim)) == {claim["receipt_id"]: "attempted"}
    assert faults(check(claim)) == [None]
    assert faults(check(claim, trusted=["other"])) == ["unknown_key"]
    assert faults(check({**claim, "extra": 1})) == ["bad_signature"]
