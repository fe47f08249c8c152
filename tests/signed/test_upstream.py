"""Each format's own software writes a fresh file, offline, and we read it."""

import json
import time
from datetime import UTC, datetime

import pytest

from tests.signed.makers import aer1, aps_fields, check, entry, faults, messages, public, secret
from tests.support import codes, setting, states


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Several of these packages can upload, and one keeps a key in the home folder."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("socket.socket.connect", "socket.getaddrinfo"):
        monkeypatch.setattr(name, lambda *args, **options: pytest.fail("the network was used"))


def read(*files, **options):
    return check(*files, at=datetime.now(UTC), **options)


def test_obsigna():
    obsigna = pytest.importorskip("obsigna")
    keys, chain = obsigna.generate_key_pair(), []
    for number, status in enumerate(["failure", "success", "success"], 1):
        link = obsigna.hash_receipt(chain[-1]) if chain else None
        given = obsigna.CreateReceiptInput(
            issuer=obsigna.Issuer(id="did:agent:größe"),
            principal=obsigna.Principal(id="did:user:u"),
            action=obsigna.ActionInput(type="mail.send", risk_level="low", idempotency_key=f"k{number}"),
            outcome=obsigna.Outcome(status=status),
            chain=obsigna.Chain(sequence=number, previous_receipt_hash=link, chain_id="fresh"),
            response_body={"n": 1.5},
            terminal=number == 3,
        )
        chain.append(obsigna.sign_receipt(obsigna.create_receipt(given), keys.private_key, "did:agent:größe#1"))
    assert obsigna.verify_chain(chain, keys.public_key).valid
    files, trusted = [r.model_dump_json(by_alias=True).encode() for r in chain], [{"name": "a", "key": keys.public_key}]
    report = read(*reversed(files), trusted=trusted)
    assert (report.findings, states(report)) == ([], {"k1": "failed", "k2": "claimed", "k3": "claimed"})
    assert codes(read(files[0], files[2], trusted=trusted)) == {"chain_gap"}


def test_scopeblind():
    signer = pytest.importorskip("scopeblind_pydantic_ai").ReceiptSigner(secret("agent"), "kid", issuer="kid")
    first = signer.sign_tool_call("größe", {"a": 1}, decision="deny", deny_reason="policy", agent_name="mailer")
    (record,) = read(first.to_json().encode()).records
    assert (record.format, record.code, record.refs["outcome"], record.agent_id) == ("acta", None, "denied", "mailer")
    # This producer links by the rule of revision -01, which the draft's own verifier now refuses too.
    signer.sign_tool_call("send", {})
    report = read(signer.chain.to_jsonl().encode())
    assert codes(report) == {"chain_broken"}
    assert "hashes only the payload" in messages(report)


def test_agentmint():
    notary = pytest.importorskip("agentmint.notary").Notary()
    plan = notary.create_plan(user="operator", action="claims", scope=["submit:*"])
    steps = [("submit:1", {"amount": 1250.0}), ("submit:2", {"note": "größe"}), ("delete:1", {"n": 1})]
    receipts = [notary.notarise(action, "agent", plan, evidence, enable_timestamp=False) for action, evidence in steps]
    files, trusted = [r.to_json().encode() for r in receipts], [{"name": "notary", "key": notary.verify_key_hex}]
    report = read(*reversed(files), trusted=trusted, require="authentic")
    assert (report.exit_code, [r.refs["outcome"] for r in report.records]) == (0, ["denied", "none", "none"])
    assert codes(read(files[0], files[2], trusted=trusted)) == {"chain_gap"}


def test_agent_passport_system():
    core, chain = pytest.importorskip("agent_passport.receipt_core"), [None]
    for kind in ("action-intent", "policy-decision", "action-result"):
        fields = aps_fields(kind, chain[-1])
        signer = {"signer": fields["issuer"], "key_id": "1", "private_key": bytes(secret(fields["issuer"])).hex()}
        chain.append(core.create_receipt_v1(fields, [signer]))
    report = read(*chain[1:], trusted=["agent", "boundary"])
    assert (report.findings, [(task.state, task.claimed) for task in report.tasks]) == ([], [("attempted", True)])


def test_agent_passport_systems_older_receipt():
    delegation, key = pytest.importorskip("agent_passport.delegation"), bytes(secret("agent")).hex()
    granted = delegation.create_delegation(public("agent").hex(), public("agent").hex(), ["mail"], key, spend_limit=5)
    receipt = delegation.create_action_receipt("a", granted, "send", "größe", "mail", "success", "sent", key, 1.0)
    report = read(receipt)
    assert (faults(report), states(report)) == ([None], {receipt["receiptId"]: "claimed"})
    assert faults(read({**receipt, "agentId": "b"})) == ["bad_signature"]


@pytest.mark.parametrize(("status", "state"), [("ok", "claimed"), ("error", "failed")])
def test_aer1kit(status, state):
    emitter = pytest.importorskip("aer1kit").ReceiptEmitter(goal="größe")
    for step in range(5):
        emitter.record("search", {"step": step}, status=status)
    workflow = emitter.finalize("done")
    report = read(workflow)
    assert (report.findings, states(report)) == ([], {workflow["workflow_id"]: state})
    assert faults(read({**workflow, "steps": workflow["steps"][:4]})) == ["malformed"]


@pytest.mark.parametrize("members", [{}, {"canonical_byte_length": 3}, {"provenance_class": "OBSERVED VIA GATEWAY"}])
def test_aer1_verify_agrees(members):
    upstream = pytest.importorskip("aer1_verify")
    assert upstream.verify(aer1(**members))[0] == (faults(read(aer1(**members))) == [None]) == (not members)


def test_agent_governance_toolkit(monkeypatch):
    monkeypatch.syspath_prepend(setting("COUNTERFOIL_AGT_PATH"))
    from mcp_receipt_governed import McpReceiptAdapter
    from mcp_receipt_governed.receipt import verify_receipt_chain

    policy = 'permit(principal, action == Action::"größe", resource);'
    adapter = McpReceiptAdapter(cedar_policy=policy, signing_key_hex=bytes(secret("agent")).hex())
    receipts = [adapter.govern_tool_call("did:mesh:a", tool, {"x": "ü"}) for tool in ("größe", "delete", "größe")]
    for chosen in (receipts, receipts[1:], receipts[::2], receipts[::-1], [*receipts, receipts[0]]):
        report = read(json.dumps([receipt.to_dict() for receipt in chosen]).encode(), require="authentic")
        assert report.ok == (not verify_receipt_chain(chosen)) == (chosen is receipts)
    outcomes = [record.refs["outcome"] for record in read([receipt.to_dict() for receipt in receipts]).records]
    assert outcomes == ["none", "denied", "none"]


def test_agent_security_harness(tmp_path):
    attestation = pytest.importorskip("protocol_tests.attestation")
    registry = pytest.importorskip("protocol_tests.attestation_registry")
    assert registry._KEY_DIR.is_relative_to(tmp_path)
    entries = [
        attestation.AttestationEntry(f"MCP-{word}", "tools", word, "P2-Medium", name="größe", elapsed_s=1e-5).to_dict()
        for word in ("pass", "fail", "error")
    ]
    written = attestation.generate_attestation_report(entries, "Fresh", "4.28.1")
    record = registry.build_record(written, "catalogue")
    report = read(record, trusted=[{"name": "lab", "key": record["public_key"], "sources": ["evaluator"]}])
    expected = {"MCP-pass": "confirmed", "MCP-fail": "failed", "MCP-error": "attempted"}
    assert (report.findings, states(report)) == ([], expected)
    assert states(read(written, accept_unsigned=True)) == expected


def test_claim_level_receipts_get_the_verdict_of_their_own_verifier():
    harness, now = pytest.importorskip("protocol_tests.receipt_claim_harness"), int(time.time())
    sources = {"emitter": [], "authz": ["evaluator"], "checker": ["evaluator"], "exec": ["target_system"]}
    trusted = [entry(name, key=key.hex(), sources=sources[name]) for name, key in harness.PUBKEYS.items()]
    accepted = []
    for build in [harness.build_valid_receipt, *(build for _, _, build in harness.NEGATIVES)]:
        report = check(build(now), trusted=trusted, at=datetime.fromtimestamp(now, UTC))
        assert report.ok == (harness.ClaimLevelVerifier(now).verify(build(now)).verdict == "accept")
        accepted.append(report.ok)
    assert accepted == [True] + [False] * 7
