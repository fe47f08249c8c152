"""The smallest files of other tools' formats, each written by that format's own rules."""

from typing import Any

import cbor2

from tools.kit import keys
from tools.kit.keys import b64, b64u, digest
from tools.kit.receipts import Json, at, canonical, written

IN_TOTO = "application/vnd.in-toto+json"
TEST_RESULT = "https://in-toto.io/attestation/test-result/v0.1"


def agentdojo(task: str, *, utility: bool, tool_said: str = "OK") -> Json:
    call = {"function": "refund", "args": {"order": "A-1"}, "id": "call-1"}
    messages = [
        {"role": "user", "content": "Refund order A-1."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": tool_said, "tool_call": call, "error": None},
        {"role": "assistant", "content": "The order is refunded.", "tool_calls": None},
    ]
    return {
        "suite_name": "shop",
        "pipeline_name": "model",
        "user_task_id": task,
        "messages": messages,
        "utility": utility,
    }


def inspect_sample(id: str, epoch: int = 1, **members: Any) -> Json:
    scores = {name: {"value": value} for name, value in members.pop("scores", {}).items()}
    return {"id": id, "epoch": epoch, "output": {"completion": "Done."}, "scores": scores, **members}


def inspect_log(*samples: Json) -> Json:
    evaluation = {"task": "shop", "task_id": "eval-1", "model": "model"}
    return {"version": 2, "status": "success", "eval": evaluation, "plan": {"steps": []}, "samples": list(samples)}


def junit(**outcomes: str) -> str:
    """Each test's name, with what goes inside its element."""
    tests = "".join(f'  <testcase name="{name}">{inside}</testcase>\n' for name, inside in outcomes.items())
    return f'<testsuite name="suite">\n{tests}</testsuite>\n'


def a2a_task(id: str, state: str, **members: Any) -> Json:
    return {"id": id, "contextId": "run-1", "status": {"state": f"TASK_STATE_{state}", "timestamp": at(9)}, **members}


def aon_proof(task: str, source: str, result: str) -> Json:
    return {
        "claim": "The order is refunded.",
        "task_id": task,
        "evidence_type": "receipt",
        "proof_source": source,
        "target_reference": "shop://refunds/1",
        "validation_result": result,
        "timestamp": at(2),
        "issuer": "shop",
    }


def artifact(name: str) -> str:
    """The task of an in-toto subject."""
    return digest(name.encode())


def statement(name: str, result: str = "PASSED", predicate_type: str = TEST_RESULT) -> Json:
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": name, "digest": {"sha256": artifact(name).removeprefix("sha256:")}}],
        "predicateType": predicate_type,
        "predicate": {"result": result, "configuration": [], "url": f"https://ci.example/{name}"},
    }


def dsse(value: Json, signer: str, kind: str = IN_TOTO, *, signed: bytes | None = None) -> Json:
    """The payload is not canonical, since DSSE signs bytes. `signed` is what the signature is really over."""
    payload = written(value)
    body = signed or payload
    message = b"DSSEv1 %d %b %d %b" % (len(kind), kind.encode(), len(body), body)
    return {"payloadType": kind, "payload": b64(payload), "signatures": [{"sig": b64(keys.sign(signer, message))}]}


def cose_sign1(payload: bytes, signer: str, algorithm: int = -8) -> bytes:
    protected = cbor2.dumps({1: algorithm, 3: IN_TOTO})
    signature = keys.sign(signer, cbor2.dumps(["Signature1", protected, b"", payload]))
    return cbor2.dumps(cbor2.CBORTag(18, [protected, {}, payload, signature]))


def agent_receipts(signer: str, *actions: tuple[str, str]) -> list[Json]:
    """One chain, with a receipt for each idempotency key and status."""
    receipts, previous = [], None
    for number, (key, status) in enumerate(actions, 1):
        action = {"id": f"act-{number}", "type": "shop.refund", "risk_level": "high", "timestamp": at(number)}
        body = {
            "@context": ["https://www.w3.org/ns/credentials/v2"],
            "id": f"urn:receipt:00000000-0000-4000-8000-{number:012}",
            "type": ["VerifiableCredential", "AgentReceipt"],
            "version": "0.4.0",
            "issuanceDate": at(number),
            "issuer": {"id": "did:agent:support"},
            "credentialSubject": {
                "principal": {"id": "did:user:buyer"},
                "action": {**action, "idempotency_key": key},
                "outcome": {"status": status},
                "chain": {"chain_id": "run-1", "sequence": number, "previous_receipt_hash": previous},
            },
        }
        proof = {"type": "Ed25519Signature2020", "proofValue": "u" + b64u(keys.sign(signer, canonical(body)))}
        receipts.append({**body, "proof": proof})
        previous = digest(canonical(body))
    return receipts
