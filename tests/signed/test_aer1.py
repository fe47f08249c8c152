import base64

import pytest

from tests.signed.makers import aer1, aer1_entry, aer1_workflow, chain_of, check, faults, less, messages
from tests.support import key_of, say, states


@pytest.mark.parametrize("wrap", [lambda receipt: receipt, lambda receipt: {"receipt": receipt}])
def test_a_sound_receipt_is_only_unsigned_testimony(wrap):
    report = check(wrap(aer1()), accept_unsigned=True, require="authentic")
    assert (report.findings, report.inputs[0].authenticity, report.exit_code) == ([], "unsigned", 1)
    assert states(report) == {aer1()["id"]: "attempted"}


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"id": "00000000-0000-0000-0000-000000000000"}, "UUID"),
        ({"id": aer1(step=1)["id"]}, "metadata_hash"),
        ({"created_at": "2026-02-30T00:00:00Z"}, "real time"),
        ({"created_at": "2026-06-30T23:59:60Z"}, "real time"),
        ({"created_at": "2026-03-01T12:00:00"}, "real time"),
        ({"provenance_class": "executed by me"}, "not a provenance class"),
        ({"provenance_class": "EXECUTED BY BANK"}, "not the one in canonical_bytes"),
        ({"receipt_schema_version": "0.3"}, "not the one in canonical_bytes"),
        ({"verification_status": "failed"}, "verification_status"),
        ({"tool": "plain"}, "tool_context"),
        ({"canonical_bytes": aer1(outputs="edited")["canonical_bytes"]}, "output_hash"),
        ({"canonical_bytes": "e30"}, "base64"),
        ({"canonical_byte_length": 1}, "canonical_byte_length"),
        ({"input_hash": "sha256:" + "0" * 64}, "input_hash"),
    ],
)
def test_rules_of_one_receipt(members, cause):
    report = check(aer1(**members))
    assert faults(report) == ["malformed"]
    assert cause in messages(report)


def test_an_old_receipt_binds_only_its_bytes_and_that_is_noted():
    old = aer1(inner={"receipt_schema_version": "0.3"}, provenance_class="OBSERVED VIA GATEWAY")
    report = check(less(old, "metadata_hash"))
    assert faults(report) == [None]
    assert "nothing binds its id" in messages(report)


def test_the_hosted_and_handover_shapes():
    receipt = aer1()
    hosted = {**less(receipt, "created_at", "verification_status"), "timestamp": receipt["created_at"]}
    assert faults(check({**hosted, "tool": "wetter", "tool_context": receipt["tool"]})) == [None]
    encoded = receipt["canonical_bytes"]
    handover = {**receipt, "canonical_bytes_base64": encoded, "canonical_bytes": base64.b64decode(encoded).decode()}
    assert faults(check(handover)) == [None]
    assert faults(check({**handover, "canonical_bytes": "{}"})) == ["malformed"]


def test_a_token_in_a_tools_output_is_verified():
    shop = {"name": "shop", "key": key_of("shop").did, "sources": ["target_system"]}
    assert states(check(aer1(outputs=say("shop", "confirm").token), trusted=[shop]))["refund"] == "confirmed"


@pytest.mark.parametrize(("status", "state"), [("ok", "claimed"), ("error", "failed"), ("running", "attempted")])
def test_a_workflows_status_is_its_own_word(status, state):
    report = check(aer1_workflow(status=status))
    assert (faults(report), states(report)) == ([None], {"workflow-1": state})


def test_a_hosted_workflow():
    steps = aer1_workflow()["steps"]
    receipts = [{"id": s["receipt_id"], "step_index": s["seq"] - 1, "output_hash": s["output_hash"]} for s in steps]
    assert faults(check(less(aer1_workflow(receipts=receipts), "steps"))) == [None]


@pytest.mark.parametrize(
    ("members", "code"),
    [
        ({"steps": aer1_workflow()["steps"][:2]}, "malformed"),
        ({"steps": aer1_workflow()["steps"][1:]}, "malformed"),
        ({"steps": []}, "malformed"),
        ({"count": 4}, "malformed"),
        ({"merkle_version": "receipt-id-v0"}, "malformed"),
        ({"merkle_version": "next"}, "unsupported_algorithm"),
    ],
)
def test_rules_of_a_workflow(members, code):
    assert faults(check(aer1_workflow(**members))) == [code]


def test_a_job_must_close_once():
    chain = chain_of(aer1_entry)
    assert faults(check(chain[:2])) == ["chain_gap"] * 2
    assert faults(check([*chain, aer1_entry(chain[-1], step=3, close=True)])) == ["chain_broken"] * 4


def test_a_jobs_entries_need_not_be_whole_receipts():
    bare = [less(entry, "receipt_schema_version", "metadata_hash") for entry in chain_of(aer1_entry)]
    assert faults(check(bare)) == [None] * 3
    assert faults(check([{**bare[0], "tool": "edited"}, *bare[1:]])) == ["chain_broken"] * 3
