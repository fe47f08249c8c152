"""A good signature counts only for what is under it."""

import json
from contextlib import nullcontext

import pytest

from counterfoil import OutcomeUnknown, Rejected
from tests.faults.samples import FILES, judged
from tests.gate.world import REFUND, open_gate
from tests.log.support import create, rejected
from tests.signed import makers
from tests.standard import making
from tests.support import codes, issuer, say, states

PASS = say("shop", "confirm")
SCITT = {3: making.IN_TOTO, 15: {1: "judge", 2: "app"}}
OTHER_STATEMENT = making.dumps({**making.statement(), "_type": "https://example.com/Other/v1"})
NO_CLAIMS = {**makers.less(makers.receipt_claim(), "envelope_sig"), "claims": "done"}
# Each is signed well, by a trusted key. The suites of aps, dsse, l402 and x402 have their own.
NOT_WHAT_THE_FORMAT_STATES = {
    "agent-receipts type": makers.obsigna_signed({**makers.obsigna(), "type": ["VerifiableCredential", "Diploma"]}),
    "agent-receipts payload": makers.obsigna_signed({**makers.obsigna(), "credentialSubject": "done"}),
    "acta payload": {
        "payload": "done",
        "signature": {**makers.acta()["signature"], "sig": makers.sign("agent", b'"done"')},
    },
    "aerf type": makers.aerf(type="plan"),
    "aerf payload": makers.aerf(in_policy="yes"),
    "sahu-action-receipts payload": makers.sahu(success="true"),
    "agt-mcp payload": makers.agt(cedar_decision=["allow"]),
    "security-harness type": makers.harness_record(making.statement()),
    "security-harness payload": makers.harness_record("pass"),
    "receipt-claim payload": {
        **NO_CLAIMS,
        "envelope_sig": makers.sign("agent", makers.tight(NO_CLAIMS, ensure_ascii=True)),
    },
    "cose type": making.sign1(OTHER_STATEMENT, {3: making.IN_TOTO}),
    "scitt type": making.sign1(OTHER_STATEMENT, SCITT),
    "scitt payload": making.sign1(b"{", SCITT),
    "x402 type": making.jws(making.statement()),
}


@pytest.mark.parametrize("name", NOT_WHAT_THE_FORMAT_STATES)
def test_a_statement_of_another_type_or_shape_is_rejected(name):
    content = NOT_WHAT_THE_FORMAT_STATES[name]
    data = content if isinstance(content, bytes) else making.dumps(content)
    report = judged(data, format=name.split()[0], require="authentic")
    assert (report.exit_code, report.summary.states["confirmed"]) == (3, 0)
    assert codes(report) <= {"malformed", "unsupported_profile"}
    assert not judged(data, require="authentic").ok


LABELS = {"task_id": "refund", "run_id": "run-1", "subject": [{"digest": {"sha256": "cd" * 32}}]}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        *((name, making.dumps({**json.loads(FILES[name]), **LABELS})) for name in ("dsse", "x402 jws", "l402")),
        ("cose", making.sign1(making.dumps(making.statement()), {3: making.IN_TOTO}, {15: {2: "refund"}, **LABELS})),
    ],
    ids=["dsse", "x402", "l402", "cose"],
)
def test_a_task_named_outside_the_signature_is_not_the_one_confirmed(name, data):
    assert states(judged(data)) == states(judged(FILES[name]))
    assert states(judged(data, task_id="refund")) == {"refund": "missing"}


def test_a_null_member_is_neither_signed_nor_logged(tmp_path):
    with pytest.raises(Rejected, match=r"reason.*malformed"):
        issuer("shop").sign({**json.loads(PASS.body), "reason": None})
    with create(tmp_path / "log.db") as log:
        with rejected("malformed"):
            log.append({**PASS.to_dict(), "reason": None})
        assert log.size == 0


def test_a_null_member_added_to_a_logged_receipt_changes_its_leaf():
    report = judged(
        FILES["counterfoil-bundle"].replace(b'"profile":"counterfoil/1"', b'"profile":"counterfoil/1","reason":null', 1)
    )
    assert report.exit_code == 3
    assert codes(report) >= {"malformed", "bundle_mismatch"}


@pytest.mark.parametrize("run_id", ["B", "A"])
def test_the_gate_takes_a_receipt_in_its_runs_chain_only_if_it_is_of_that_run(run_id, tmp_path):
    shop = issuer("shop", chain=True)

    def answer(attempt):
        pending = shop.attempt(run_id="B", task_id="t", key=attempt.key, prior=attempt.id, target="shop://refunds/1")
        body = json.loads(issuer("shop").confirm(attempt, target="shop://refunds/1", effect=REFUND).body)
        body["transition"]["run_id"] = run_id
        return [pending, issuer("shop").sign({**body, "chain": {"id": "B", "seq": 1, "prev": pending.id}})]

    with open_gate(tmp_path / "gate.db", run_id="B") as gate:
        with pytest.raises(OutcomeUnknown) if run_id == "A" else nullcontext():
            gate.run(task_id="t", effect=REFUND, do=answer)
        assert gate.claim("t").done == (run_id == "B")
