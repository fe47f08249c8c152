import json
from itertools import permutations

import pytest

from counterfoil.schema.keys import PublicKey
from tests.signed.makers import chain_of, check, entry, faults, messages, obsigna, obsigna_signed, public
from tests.support import issuer, key_of, states


def did(name):
    return str(PublicKey("Ed25519", public(name)))


def test_a_success_is_a_claim_even_under_a_key_that_may_confirm():
    report = check(obsigna(), trusted=[entry("agent", sources=["target_system", "evaluator"])])
    (task,) = report.tasks
    assert (task.run_id, task.task_id, task.agent_id, task.state) == ("chain-1", "act-1", "did:agent:a", "claimed")
    assert (report.inputs[0].authenticity, report.exit_code) == ("valid", 1)


@pytest.mark.parametrize(("status", "state"), [("failure", "failed"), ("pending", "attempted")])
def test_other_outcomes(status, state):
    assert states(check(obsigna(status=status))) == {"act-1": state}


def test_a_targets_receipt_confirms_the_claim():
    receipt = issuer("shop").confirm(run_id="chain-1", task_id="act-1", target="mail://1", at="2026-03-01T12:00:02Z")
    shop = {"name": "shop", "key": key_of("shop").did, "sources": ["target_system"]}
    report = check(obsigna(), receipt.to_json(), trusted=["agent", shop])
    assert (report.exit_code, report.summary.false_completion_rate) == (0, 0)


def test_a_retry_is_the_same_task():
    first = obsigna(status="failure", action={"idempotency_key": "k"})
    report = check([first, obsigna(first, action={"idempotency_key": "k"})])
    assert states(report) == {"k": "claimed"}
    assert "2 receipts have the idempotency key 'k'" in messages(report)


def test_an_undoing_and_an_interruption_are_noted():
    first = obsigna()
    second = obsigna(first, status={"status": "success", "reversal_of": first["id"]}, terminal=True)
    second["credentialSubject"]["chain"]["status"] = "interrupted"
    said = messages(check([first, obsigna_signed(second)]))
    assert "undid the action of 'urn:receipt:1'" in said
    assert "was interrupted" in said


def test_null_members_are_not_signed_and_unknown_ones_are():
    receipt = obsigna(action={"list": [None], "\U0001f680": 1.0, "\uff21": 2e-7})
    receipt["issuer"]["name"] = None
    del receipt["credentialSubject"]["chain"]["previous_receipt_hash"]
    assert faults(check(receipt)) == [None]
    receipt["issuer"]["name"] = "added"
    assert faults(check(receipt)) == ["bad_signature"]


@pytest.mark.parametrize(
    "change",
    [
        lambda receipt: receipt.pop("proof"),
        lambda receipt: receipt["proof"].update(type="RsaSignature2018"),
        lambda receipt: receipt["proof"].update(proofValue="u"),
        lambda receipt: receipt["proof"].update(proofValue="z" + receipt["proof"]["proofValue"][1:]),
    ],
)
def test_a_bad_proof_is_rejected_and_still_counts_as_a_claim(change):
    change(receipt := obsigna())
    report = check(receipt)
    assert (faults(report), report.summary.claims) == (["malformed"], 1)


def test_a_repeated_member_name_is_refused():
    text = json.dumps(obsigna()).replace('{"status"', '{"status": "failure", "status"')
    assert "appears twice" in messages(check(text.encode()))


def test_a_did_key_in_the_receipt_grants_nothing():
    receipt = obsigna(by="stranger", issuer=did("stranger"))
    receipt["proof"]["verificationMethod"] = did("stranger") + "#key"
    assert faults(check(receipt)) == ["unknown_key"]
    assert faults(check(receipt, trusted=["stranger"])) == [None]
    assert faults(check(obsigna(issuer=did("stranger")))) == ["wrong_issuer"]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"terminal": True}, {}, "closes the chain"),
        ({}, {"issuer": "did:agent:b"}, "changes its issuer"),
        ({}, {"previous_receipt_hash": None}, "has no link"),
        ({}, {"previous_receipt_hash": "sha256:" + "0" * 64}, "does not link"),
        ({}, {"sequence": 2**50}, "links to number 1"),
        ({"previous_receipt_hash": "sha256:" + "0" * 64}, {}, "has a link"),
    ],
)
def test_chain_rules(first, second, cause):
    start = obsigna(**first)
    report = check([start, obsigna(start, **second)], partial=True)
    assert faults(report) == ["chain_broken"] * 2
    assert cause in messages(report)


def test_one_file_may_hold_several_chains():
    assert faults(check([*chain_of(obsigna), obsigna(chain_id="chain-2")])) == [None] * 4


def rotated(*keys):
    """Each key but the last signs a rotation to the next, and the last signs an action."""
    chain = [None]
    for key, heir in zip(keys, [*keys[1:], None], strict=True):
        chain.append(obsigna(chain[-1], by=key, rotate_to=heir))
    return chain[1:]


def test_rotations_are_followed_across_files_in_any_order():
    chain = rotated("agent", "second", "third")
    for files in permutations(chain):
        report = check(*files, chain[1])
        assert {(record.code, record.issuer) for record in report.records} == {(None, "agent")}
        assert states(report) == {"act-3": "claimed"}  # a rotation is no task


def test_a_new_key_has_the_old_entrys_limits():
    first = obsigna(rotate_to="second")
    late = obsigna(first, by="second", action={"timestamp": "2026-03-01T14:00:00Z"})
    trusted = [entry("agent", not_after="2026-03-01T13:00:00Z")]
    assert faults(check([first, late], trusted=trusted)) == [None, "outside_validity"]


def test_a_rotation_cannot_bring_back_a_revoked_key_or_pass_through_one():
    report = check(rotated("agent", "second", "third"), trusted=["agent", entry("second", name="agent", revoked=True)])
    assert faults(report) == [None, "revoked_key", "revoked_key"]


def test_a_revoked_key_cannot_name_an_heir():
    assert faults(check(rotated("agent", "second"), trusted=[entry("agent", revoked=True)])) == ["revoked_key"] * 2


def test_an_expired_key_cannot_name_an_heir_that_backdates():
    first = obsigna(rotate_to="second", action={"timestamp": "2026-03-01T14:00:00Z"})
    report = check([first, obsigna(first, by="second")], trusted=[entry("agent", not_after="2026-03-01T13:00:00Z")])
    assert faults(report) == ["outside_validity"] * 2


def test_the_old_key_is_retired_and_cannot_take_the_chain_back():
    first, second = rotated("agent", "second")
    theft = obsigna(first, by="agent", rotate_to="thief")
    report = check([first, second, obsigna(second, by="second")], [theft, obsigna(theft, by="thief")])
    assert faults(report) == [None, None, None, "revoked_key", "revoked_key"]


def test_a_new_key_is_trusted_only_later_in_its_own_chain():
    report = check(rotated("agent", "second"), obsigna(by="second", chain_id="chain-2"), obsigna(by="second"))
    assert faults(report) == [None, None, "bad_signature", "bad_signature"]


def test_an_untrusted_rotation_grants_nothing():
    assert faults(check(rotated("stranger", "second"))) == ["bad_signature"] * 2


def test_two_trusted_keys_of_one_issuer_may_share_a_chain():
    first = obsigna()
    assert faults(check([first, obsigna(first, by="new")], trusted=["agent", entry("new", name="agent")])) == [None] * 2


def test_a_rotation_to_a_weak_key_or_with_a_wrong_fingerprint_is_refused():
    assert faults(check(obsigna(rotate_to=b"\1" + bytes(31)))) == ["malformed"]
    first = obsigna(rotate_to="second")
    first["credentialSubject"]["keyRotation"]["new_key_fingerprint"] = "sha256:" + "0" * 64
    first = obsigna_signed(first)
    assert faults(check([first, obsigna(first, by="second")])) == ["malformed", "bad_signature"]
