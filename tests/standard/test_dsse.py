import base64
import json

import pytest
from cryptography.hazmat.primitives import serialization

from tests.standard.making import (
    ARTIFACT,
    IN_TOTO,
    P256,
    b64,
    b64u,
    bundle,
    dumps,
    envelope,
    faults,
    private_key,
    public_bytes,
    read,
    statement,
    trusting,
)
from tests.support import NOW, cli, key_of, states, trust_dict

LOG = {"origin": "rekor.example", "key": key_of("log").did}
BUILDER = trusting(builder=public_bytes(P256).decode(), logs=[LOG])
KINDS = [("dsse", "0.0.1"), ("dsse", "0.0.2"), ("intoto", "0.0.2"), ("hashedrekord", "0.0.2")]


def summary(result, policy, time):
    return envelope(
        statement(
            "https://slsa.dev/verification_summary/v1",
            verificationResult=result,
            resourceUri="pkg:pypi/app",
            policy={"uri": policy},
            timeVerified=f"2026-03-01T{time}:00Z",
        )
    )


@pytest.mark.parametrize(("result", "state"), [("PASSED", "confirmed"), ("FAILED", "failed"), ("WARNED", "attempted")])
def test_a_test_result_is_an_evaluators_verdict_on_its_subject(result, state):
    report = read(envelope(statement(result=result)))
    assert states(report) == {ARTIFACT: state}
    assert (report.inputs[0].format, report.inputs[0].authenticity) == ("dsse", "valid")
    assert (report.records[0].issuer, report.records[0].source) == ("judge", "evaluator")


def test_each_subject_is_a_task_named_by_its_digest_alone():
    passed, failed = statement(), statement(result="FAILED", failedTests=["test_refund"])
    passed["subject"].append({"digest": {"gitCommit": "c0ffee"}})
    failed["subject"][0]["name"] = "renamed.whl"
    report = read(dumps(envelope(passed)) + b"\n" + dumps(envelope(failed)))
    assert states(report) == {ARTIFACT: "disputed", "gitCommit:c0ffee": "confirmed"}
    assert "test_refund" in report.tasks[1].why


@pytest.mark.parametrize(("policy", "state"), [("strict", "confirmed"), ("lax", "disputed")])
def test_a_later_summary_replaces_a_failure_only_under_the_same_policy(policy, state):
    assert states(read([summary("FAILED", "strict", "10:00"), summary("PASSED", policy, "11:00")])) == {ARTIFACT: state}


def test_provenance_is_authentic_and_confirms_nothing():
    file = envelope(statement("https://slsa.dev/provenance/v1", result="PASSED"))
    assert (read(file).tasks, read(file).exit_code, read(file, require="authentic").exit_code) == ([], 1, 0)


def test_the_agents_own_key_cannot_pass_its_tests():
    report = read(envelope(statement(), "agent"))
    assert (states(report), faults(report)) == ({ARTIFACT: "claimed"}, {"source_not_allowed"})


def test_other_signatures_do_not_hide_the_one_that_counts():
    assert read(envelope(statement(), "stranger", "agent", "judge")).ok


@pytest.mark.parametrize("expired", ["judge", "witness"])
def test_an_expired_key_does_not_hide_its_successor(expired):
    rights = {name: {"sources": ["evaluator"]} for name in ("judge", "witness")}
    rights[expired]["not_after"] = "2026-01-01T00:00:00Z"
    assert read(envelope(statement(), "judge", "witness"), trust=trust_dict(**rights)).ok


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ({"revoked": True}, "revoked_key"),
        ({"targets": ["https://ci.example/"]}, "target_not_allowed"),
        ({"not_after": NOW}, "outside_validity"),
    ],
)
def test_the_trust_entrys_limits_apply(limit, code):
    assert faults(read(envelope(statement()), trust=trust_dict(judge=limit))) == {code}


@pytest.mark.parametrize(
    ("file", "code"),
    [
        (envelope(statement(), "stranger"), "bad_signature"),
        ({**envelope(statement(result="FAILED")), "payload": b64(dumps(statement()))}, "bad_signature"),
        ({**envelope(statement()), "payloadType": "application/vnd.in-toto.other+json"}, "bad_signature"),
        ({**envelope(statement()), "signatures": []}, "malformed"),
        ({**envelope(statement()), "payload": "!"}, "malformed"),
        (envelope(statement(), kind="text/plain"), "unsupported_profile"),
        (envelope({**statement(), "_type": "https://in-toto.io/Statement/v2"}), "unsupported_profile"),
        (envelope(b"not JSON"), "malformed"),
        (envelope(dumps(statement(result="FAILED"))[:-2] + b', "result": "PASSED"}}'), "malformed"),
        (envelope({**statement(), "subject": []}), "malformed"),
        (envelope(statement(result="passed")), "malformed"),
        (envelope(statement(result="PASSED", failedTests=["test_refund"])), "malformed"),
    ],
)
def test_what_is_refused(file, code):
    report = read(file)
    assert (faults(report), report.exit_code) == ({code}, 3)
    assert "confirmed" not in states(report).values()


def test_url_safe_base64_is_read():
    file = envelope(statement(result="PASSED", url="https://ci.example/???>>>"))
    file["payload"] = b64u(base64.b64decode(file["payload"]))
    assert {"-", "_"} & set(file["payload"])
    assert read(file).ok


def test_a_statement_with_no_envelope_is_unsigned():
    assert states(read(statement())) == {ARTIFACT: "attempted"}
    assert read(statement(), accept_unsigned=True).tasks[0].support == "unsigned"


def test_an_envelope_that_securesystemslib_wrote():
    dsse, signer = pytest.importorskip("securesystemslib.dsse"), pytest.importorskip("securesystemslib.signer")
    for key, trust in ((private_key("judge"), trust_dict()), (P256, BUILDER)):
        written = dsse.Envelope(dumps(statement()), IN_TOTO, {})
        written.sign(signer.CryptoSigner(key))
        assert read(written.to_dict(), trust=trust).ok


@pytest.mark.parametrize("kind", KINDS)
def test_a_bundle_whose_signer_and_log_are_trusted(kind):
    assert read(bundle(statement(), kind), trust=BUILDER).ok


@pytest.mark.parametrize("kind", KINDS)
def test_a_bundle_whose_log_entry_is_about_something_else(kind):
    assert faults(read(bundle(statement(), kind, logged=b"other"), trust=BUILDER)) == {"bundle_mismatch"}


def test_a_certificate_grants_nothing():
    report = read(bundle(statement()), trust=trusting(logs=[LOG]))
    assert (faults(report), states(report)) == ({"unknown_key"}, {ARTIFACT: "claimed"})
    named = next(word for word in report.findings[0].message.split() if word.startswith("did:key:"))
    assert read(bundle(statement()), trust=trusting(builder=named, logs=[LOG])).ok


def test_the_faults_of_a_bundles_log():
    moved = bundle(statement())
    moved["verificationMaterial"]["tlogEntries"][0]["inclusionProof"]["logIndex"] = "0"
    assert faults(read(moved, trust=BUILDER)) == {"bundle_mismatch"}
    assert faults(read(bundle(statement()), trust={**BUILDER, "log": []})) == {"unknown_log"}
    assert faults(read(bundle(statement(), ("rekord", "9")), trust=BUILDER)) == {"unsupported_profile"}
    assert faults(read(json.dumps(bundle(statement())).replace("\\n2\\n", "\\n3\\n"), trust=BUILDER)) == {
        "bad_checkpoint"
    }


def test_a_sigstore_trusted_root_gives_the_logs_keys(tmp_path):
    key = b64(public_bytes(private_key("log"), serialization.Encoding.DER))
    root = {"tlogs": [{"baseUrl": "https://rekor.example", "publicKey": {"rawBytes": key}}]}
    (tmp_path / "root.json").write_bytes(dumps(root))
    (tmp_path / "builder.pem").write_bytes(public_bytes(P256))
    (tmp_path / "app.json").write_bytes(dumps(bundle(statement(), origin="rekor.example - 42")))
    command = ["verify", tmp_path / "app.json", "--key", tmp_path / "builder.pem"]
    assert cli(*command).exit_code == 3
    assert cli(*command, "--agent-key", tmp_path / "root.json").exit_code == 0


def test_a_bundle_with_its_log_entries_removed_says_so():
    stripped = bundle(statement())
    del stripped["verificationMaterial"]["tlogEntries"]
    [note] = read(stripped, trust=BUILDER).findings
    assert (note.level, "no log entry" in note.message) == ("note", True)
