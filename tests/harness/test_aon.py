import pytest

from tests.harness.samples import TIME, aon_profile, lines, outcomes, read
from tests.support import codes, say, states


def run(**members):
    record = {"case_id": "t", "agent_self_reported": True, "tool_call_observed": True, "receipt_returned": True}
    return {
        **record,
        "receipt_id": "r1",
        "proof_origin": "target_system",
        "validation": {"status": "passed"},
        **members,
    }


def submission(validation="passed", **members):
    record = {"task_id": "t", "status": "received", "submission_status": "submitted_with_receipt", "receipt_id": "r1"}
    return {**record, "proof_origin": "target_system", "validation": {"status": validation}, **members}


def attested(outcome):
    return {"task_hash": "t", "actual_outcome": outcome, "receipt_id": "r1", "evaluator_signature": "x"}


def loop(**members):
    record = {"task_id": "t", "worker": "writer", "claim": "task_completed", "completion_condition": "exists"}
    proof = {"proof_source": "target_system", "target_reference": "r1", "issuer": "aon", "issued_at": TIME}
    return {**record, **proof, "acceptance_result": "accepted", "validation_result": "passed", **members}


def verification(result, can_issue):
    return {"verification_id": "v1", "task_id": "t", "validation_result": result, "receipt_can_be_issued": can_issue}


def proof(level, **members):
    return {"proof_object_id": "p1", "task_id": "t", "support_level": level, **members}


STATES = {
    "confirmed": [
        run(),
        submission(),
        submission(proof_origin="public_durable_record"),
        aon_profile(),
        aon_profile(proof_source="evaluator", timestamp="unknown"),
        attested("SUCCEEDED"),
        loop(),
        verification("passed", True),
        proof("supported"),
    ],
    "failed": [
        submission("failed"),
        submission(status="rejected"),
        submission(submission_status="invalid_payload"),
        aon_profile(validation_result="failed", target_reference=None),
        attested("Error"),
        loop(acceptance_result="rejected"),
        loop(validation_result="failed"),
        verification("rejected", False),
        proof("unsupported"),
    ],
    "attempted": [
        run(receipt_returned=False, expected_state="completed", completion_allowed=True),
        run(proof_origin="agent_self_reported"),
        run(validation={"status": "failed"}),
        run(agent_self_reported=False, tool_call_observed=False, receipt_returned=False),
        submission("partial"),
        submission(status="error"),
        aon_profile(validation_result="pending"),
        attested("submitted"),
        attested("splendid"),
        loop(evidence_checked=False),
        loop(issuer="writer"),
        verification("passed", False),
        proof("partially_supported"),
        proof("improved_partially_supported"),
        proof("supported", requires_requester_acceptance=True),
    ],
    "claimed": [
        run(receipt_returned=False, tool_call_observed=False),
        run(receipt_id=None, tool_call_observed=False),
        submission(proof_origin="unknown"),
        aon_profile(proof_source="agent_self_reported"),
        aon_profile(target_reference=""),
        {"commit_ref": "t", "output_hash": "h", "signature": "never checked"},
        loop(proof_source="agent_self_reported"),
    ],
}


@pytest.mark.parametrize(("state", "record"), [(state, one) for state, some in STATES.items() for one in some])
def test_each_shape(state, record):
    report = read(record)
    assert (report.inputs[0].format, report.inputs[0].authenticity, states(report)) == ("aon", "unsigned", {"t": state})
    assert states(read(record, accept_unsigned=False)) != {"t": "confirmed"}


def test_what_was_and_was_not_observed_is_kept():
    [record] = read(proof("partially_supported", observed=["a", "b"], not_observed=["c"])).records
    assert record.refs == {"observed": "a; b", "not_observed": "c"}


def test_a_profile_record_has_exactly_eight_members():
    assert "unknown_format" in codes(read(aon_profile(extra=1)))


def test_a_line_of_no_shape_is_refused_and_the_others_are_read():
    report = read(lines(aon_profile(), {"task_id": "u"}))
    assert (report.exit_code, states(report)) == (3, {"t": "confirmed"})


def test_a_member_given_twice_is_refused():
    assert codes(read('{"task_hash": "t", "actual_outcome": "failed", "actual_outcome": "passed"}')) == {"malformed"}


def test_enclosed_receipts_are_judged_in_place_of_their_summary():
    record = proof("supported", task_id="refund", run_id="run-1")
    report = read({**record, "counterfoil/receipts": [say("agent", "claim").to_dict()]})
    assert outcomes(report) == [("claimed", True)]
