"""Receipts of each signed format, built with json, rfc8785 and libsodium, and with none of the bridges' code."""

import base64
import json
from hashlib import sha256, sha512

import rfc8785
from nacl.signing import SigningKey

from tests.support import verify

TIME = "2026-03-01T12:00:00.000Z"
SECONDS = 1772366400  # the same instant


def secret(name):
    return SigningKey(sha256(f"foreign key of {name}".encode()).digest())


def public(name):
    return secret(name).verify_key.encode()


def pem(name):
    der = base64.b64encode(bytes.fromhex("302a300506032b6570032100") + public(name)).decode()
    return f"-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----\n"


def sign(name, message):
    return secret(name).sign(message).signature.hex()


def sha(data):
    return sha256(data).hexdigest()


def tight(value, **options):
    return json.dumps(value, **{"sort_keys": True, "separators": (",", ":"), "ensure_ascii": False, **options}).encode()


def less(value, *names):
    return {name: member for name, member in value.items() if name not in names}


def entry(key, /, **settings):
    return {"name": key, "key": public(key).hex(), **settings}


def lines(values):
    return b"".join((value if isinstance(value, bytes) else json.dumps(value).encode()) + b"\n" for value in values)


def check(*files, trusted=("agent",), **options):
    """Verify files. Each is bytes, one value, or a list of values that is written one a line."""
    contents = [f if isinstance(f, bytes) else lines(f if isinstance(f, list) else [f]) for f in files]
    trust = {"issuer": [entry(issuer) if isinstance(issuer, str) else issuer for issuer in trusted]}
    inputs = [(f"file-{number}.json", content) for number, content in enumerate(contents, 1)]
    return verify(inputs, trust=trust, records=True, **options)


def faults(report):
    return [record.code for record in report.records]


def messages(report):
    return "\n".join(finding.message for finding in report.findings)


def multibase(data):
    return "u" + base64.urlsafe_b64encode(data).decode().rstrip("=")


def obsigna(before=None, *, by="agent", status="success", rotate_to=None, issuer="did:agent:a", action=(), **chain):
    seq = before["credentialSubject"]["chain"]["sequence"] + 1 if before else 1
    link = "sha256:" + sha(rfc8785.dumps(less(before, "proof"))) if before else None
    subject = {
        "principal": {"id": "did:user:u"},
        "action": {"id": f"act-{seq}", "type": "mail.send", "risk_level": "low", "timestamp": TIME, **dict(action)},
        "outcome": status if isinstance(status, dict) else {"status": status},
        "chain": {"chain_id": "chain-1", "sequence": seq, "previous_receipt_hash": link, **chain},
    }
    if rotate_to:
        new = public(rotate_to) if isinstance(rotate_to, str) else rotate_to
        subject["keyRotation"] = {
            "event_type": "key_rotated",
            "signed_with": "old",
            "old_algorithm": "ed25519",
            "new_algorithm": "ed25519",
            "old_key_fingerprint": "sha256:" + sha(public(by)),
            "new_key_fingerprint": "sha256:" + sha(new),
            "new_public_key": multibase(new),
        }
    body = {
        "@context": ["https://www.w3.org/ns/credentials/v2"],
        "id": f"urn:receipt:{seq}",
        "type": ["VerifiableCredential", "AgentReceipt"],
        "version": "0.4.0",
        "issuanceDate": TIME,
        "issuer": {"id": issuer},
        "credentialSubject": subject,
    }
    return obsigna_signed(body, by)


def obsigna_signed(receipt, by="agent"):
    signature = secret(by).sign(rfc8785.dumps(less(receipt, "proof"))).signature
    return {**receipt, "proof": {"type": "Ed25519Signature2020", "proofValue": multibase(signature)}}


def acta(before=None, *, by="agent", step=0, **members):
    payload = {"type": "protectmcp:decision", "tool_name": "send", "decision": "allow", "issuer_id": "kid-1"}
    payload["issued_at"] = f"2026-03-01T12:00:{step:02}Z"
    if before:
        payload["previousReceiptHash"] = "sha256:" + sha(rfc8785.dumps(before))
    payload |= members
    return {"payload": payload, "signature": {"alg": "EdDSA", "kid": "kid-1", "sig": sign(by, rfc8785.dumps(payload))}}


def aerf_id(name):
    return sha(public(name))[:16]


def aerf_bytes(receipt):
    return tight(less(receipt, "signature", "parent_signature", "parent_key_id", "log_inclusion_proof"))


def aerf(before=None, *, by="agent", step=0, **members):
    evidence = {"amount": 1250.0, "note": "größe"}
    receipt = {
        "id": f"receipt-{step}",
        "type": "notarised_evidence",
        "plan_id": "plan-1",
        "agent": "claims",
        "action": "submit:claim",
        "in_policy": True,
        "policy_reason": "in scope",
        "evidence": evidence,
        "evidence_hash_sha512": sha512(tight(evidence)).hexdigest(),
        "observed_at": TIME,
        "key_id": aerf_id(by),
        **({"previous_receipt_hash": sha(aerf_bytes(before))} if before else {}),
        **members,
    }
    return {**receipt, "signature": sign(by, aerf_bytes(receipt))}


def sahu(before=None, *, by="agent", step=0, unsigned=(), **members):
    """A line, as bytes."""
    content = {"step_id": f"step-{step}", "action_id": "bash", "params": {"a": [None], "é": 1}, "success": True}
    content |= {"ts_ms": SECONDS * 1000, **members, "actor": {"agent": "coder", "user": "u"}}
    if before:
        content["prev_hash"] = sha(before)
    signature = sign(by, tight(content, sort_keys=False))
    return tight({**content, **dict(unsigned), "public_key": public(by).hex(), "signature": signature}, sort_keys=False)


def sahu_head(log, *, by="agent", **changes):
    head = {"chain_id": sha(log[0]), "count": len(log), "head_hash": sha(log[-1]), "asserted_ts_ms": SECONDS * 1000}
    message = b"agent-receipt-head-v1:" + tight(head | changes, sort_keys=False)
    return {**head, **changes, "public_key": public(by).hex(), "signature": sign(by, message)}


def agt(before=None, *, by="agent", step=0, **members):
    content = {
        "receipt_id": f"receipt-{step}",
        "tool_name": "größe",
        "agent_did": "did:mesh:a",
        "cedar_policy_id": "default",
        "cedar_decision": "allow",
        "args_hash": sha(b"{}"),
        "timestamp": float(SECONDS),
        **({"parent_receipt_hash": before["payload_hash"]} if before else {}),
        **members,
    }
    signature = {"signature": sign(by, tight(content)), "signer_public_key": public(by).hex()}
    return {"session_id": None, **content, "payload_hash": sha(tight(content)), **signature, "error": None}


APS_RESULTS = {
    "action-intent": {"profile": "aps-action-intent-result-v1", "status": "declared"},
    "policy-decision": {
        "profile": "aps-core-decision-output-v1",
        "verdict": "permit",
        "effective_authority_ref": sha(b"authority"),
        "constraints": [],
        "valid_until": "2026-03-01T12:00:30.000Z",
    },
    "action-result": {
        "profile": "aps-action-result-v1",
        "status": "succeeded",
        "effect_ref": sha(b"effect"),
        "error_code": None,
    },
}


def aps_fields(kind, before=None, *, result=(), **members):
    return {
        "profile": "aps-receipt-v1",
        "receipt_type": f"aps:{kind}:v1",
        "issuer": "agent" if kind == "action-intent" else "boundary",
        "subject_agent": "agent",
        "action_ref": sha(b"action"),
        "delegation_ref": "sha256:" + sha(b"delegation"),
        "issued_at": TIME,
        "evidence_refs": [],
        "result": {**APS_RESULTS.get(kind, {}), **dict(result)},
        **({"prev": before["receipt_id"], "decision_ref": sha(b"decision")} if before else {}),
        **members,
    }


def aps(kind, before=None, *, by=None, **members):
    receipt = aps_fields(kind, before, **members)
    receipt["receipt_id"] = sha(b"APS-RECEIPT-ID-V1\0" + rfc8785.dumps(receipt))
    signer = {"signer": receipt["issuer"], "key_id": receipt["issuer"] + "#1", "alg": "Ed25519"}
    message = b"APS-RECEIPT-SIG-V1\0" + rfc8785.dumps({"receipt": receipt, "signer": signer})
    return {**receipt, "signatures": [{**signer, "value": sign(by or receipt["issuer"], message)}]}


def aps_chain():
    intent = aps("action-intent")
    decision = aps("policy-decision", intent)
    return [intent, decision, aps("action-result", decision)]


def aer1(*, step=0, outputs="größe", inner=(), **members):
    provenance, inputs = "LOGGED BY AGENT", {"city": "Köln"}
    committed = {"inputs": inputs, "outputs": outputs, "receipt_schema_version": "0.4", **dict(inner)}
    data = tight({**committed, "issuer_claims": {"provenance_class": provenance}})
    metadata = {
        "created_at": TIME,
        "id": f"c17b436d-0d9e-48a1-a5de-{step:012}",
        "output_hash": "sha256:" + sha(data),
        "provenance_class": provenance,
        "receipt_schema_version": "0.4",
        "tool": {"name": "wetter-ü", "scope": "public", "version": "1"},
    }
    return {
        **metadata,
        "canonical_bytes": base64.b64encode(data).decode(),
        "metadata_hash": "sha256:" + sha(tight(metadata, ensure_ascii=True)),
        "input_hash": "sha256:" + sha(tight(inputs, ensure_ascii=True)),
        "verification_status": "verified",
        **members,
    }


def aer1_entry(before=None, *, step=0, **members):
    prev = "0" * 64
    if before:
        names = ("prev_digest", "seq", "job_id", "id", "tool", "provenance_class")
        content = {name: before[name] for name in names} | {"close": before.get("close", False)}
        prev = sha(tight({**content, "output_hash": before["output_hash"][7:]}, ensure_ascii=True))
    return aer1(
        step=step, **{"job_id": "job-1", "seq": before["seq"] + 1 if before else 1, "prev_digest": prev, **members}
    )


def aer1_workflow(**members):
    one, two, three = (sha256(f"{seq}:{sha(bytes([seq]))}".encode()).digest() for seq in (1, 2, 3))
    return {
        "type": "verifiable-workflow-receipt",
        "workflow_id": "workflow-1",
        "goal": "Send the report",
        "status": "ok",
        "merkle_version": "seq-output-v1",
        "merkle_root": sha(sha256(one + two).digest() + sha256(three + three).digest()),
        "steps": [{"seq": seq, "receipt_id": f"r{seq}", "output_hash": sha(bytes([seq]))} for seq in (1, 2, 3)],
        **members,
    }


def harness_report(*results, **members):
    """Each result is a word, or a pair of a test's id and a word."""
    pairs = [result if isinstance(result, tuple) else (f"T-{n}", result) for n, result in enumerate(results, 1)]
    entries = [
        {"test_id": id, "result": word, "name": "größe", "elapsed_s": 1.0, "timestamp": f"2026-03-01T12:00:0{n}+00:00"}
        for n, (id, word) in enumerate(pairs)
    ]
    summary = {"total": len(pairs), "passed": sum(word == "pass" for _, word in pairs)}
    report = {"schema_version": "1.0.0", "harness_version": "4", "suite": "MCP", "timestamp": TIME}
    return {**report, "summary": summary, "entries": entries, **members}


def harness_record(report, *, by="judge", server="catalogue"):
    payload = {"server_name": server, "contact": None, "report": report, "published_at": TIME}
    message = json.dumps(payload, sort_keys=True).encode()
    return {
        "envelope_version": "2",
        "payload": payload,
        "signature": sign(by, message),
        "verification_hash": sha(message),
        "public_key": pem(by),
        "public_key_fingerprint": sha(pem(by).encode())[:16],
    }


AUTHORITIES = (
    "agent",
    entry("authoriser", sources=["evaluator"]),
    entry("checker", sources=["evaluator"]),
    entry("bank", sources=["target_system"]),
)


def receipt_claim(*, amount=100, signers=(), emitter="agent", **changes):
    """`check={"output": "fail"}` changes a claim before it is signed, and `check=None` leaves it out."""

    def signed(value, by, name):
        return {**value, name: sign(by, tight(value, ensure_ascii=True))}

    action = {"tool": "transfer", "params": {"to": "Köln", "amount": amount}}
    digest, params = sha(tight(action, ensure_ascii=True)), sha(tight(action["params"], ensure_ascii=True))
    parts = {
        "authorization": ("authoriser", {"action_digest": digest, "params_digest": params}),
        "occurrence": ("bank", {"action_digest": digest, "outcome_digest": sha(b"settled")}),
        "check": ("checker", {"input_digest": sha(b"tools"), "output": "pass", "issued_at": SECONDS}),
    }
    claims = {
        part: signed({**block, **changes.get(part, {})}, dict(signers).get(part, by), "sig")
        for part, (by, block) in parts.items()
        if changes.get(part, {}) is not None
    }
    receipt = {"action": action, "action_digest": digest, "tool_set_digest": sha(b"tools"), "claims": claims}
    return signed(receipt, emitter, "envelope_sig")


def chain_of(make, length=3):
    """Linked receipts from any maker that takes the one before."""
    made = []
    for step in range(length):
        details = {} if make is obsigna else {"step": step}
        if make is aer1_entry and step == length - 1:
            details["close"] = True
        made.append(make(made[-1] if made else None, **details))
    return made


def samples():
    """For each format, an honest file that `EVERYONE` verifies at `TIME`."""
    return {
        "agent-receipts": lines(chain_of(obsigna)),
        "acta": lines([first := acta(), acta(first, step=1, result={"success": True})]),
        "aerf": lines([aerf()]),
        "sahu-action-receipts": lines(chain_of(sahu)),
        "aps": lines(aps_chain()),
        "aer1": lines([aer1(), aer1_workflow()]),
        "agt-mcp": json.dumps(chain_of(agt), indent=1).encode(),
        "security-harness": lines([harness_record(harness_report("pass", "fail", "skip"))]),
        "receipt-claim": lines([receipt_claim()]),
    }


EVERYONE = (*AUTHORITIES, "boundary", entry("judge", sources=["evaluator"]))
