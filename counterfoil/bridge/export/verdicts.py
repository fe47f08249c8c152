"""One task's verdict, with its receipts: an Agents of Nations proof object, or an ERC-8004 validation response.

Neither format has a signature. Reading one back judges the receipts again, and believes none of the rest.
"""

from collections.abc import Sequence
from typing import Any

from counterfoil.bridge.standard import erc8004
from counterfoil.bridge.standard.enclosed import EVIDENCE_TYPE, RECEIPTS_KEY
from counterfoil.bridge.standard.extra import keccak
from counterfoil.schema.body import TESTIMONY
from counterfoil.schema.canonical import canonical
from counterfoil.schema.encoding import digest
from counterfoil.schema.receipt import Receipt
from counterfoil.verify.report import Evidence, Task


def to_aon(task: Task, receipts: Sequence[Receipt]) -> bytes:
    members = [receipt.to_dict() for receipt in receipts]
    claims = [
        said["claim"]
        for receipt, said in zip(receipts, members, strict=True)
        if receipt.source == TESTIMONY and receipt.state in ("claimed", "confirmed")
    ]
    passes = [evidence for evidence in task.evidence if evidence.result == "passed"]
    proof: dict[str, Any] = {
        "run_id": task.run_id,
        "task_id": task.task_id,
        "agent_id": task.agent_id,
        "agent_claim": {"claimed": task.claimed, "statements": claims},
        "system_verification": {"verifier": "counterfoil", "state": task.state, "support": task.support},
        "external_confirmation": [_confirmation(evidence) for evidence in task.evidence],
        "support_level": _support_level(task),
        "observed": [evidence.target for evidence in passes],
        "not_observed": list(task.remaining),
        RECEIPTS_KEY: members,
    }
    if task.state == "confirmed":
        proof["accepted_scope"] = [{"target_reference": e.target, "effect": _effect(e)} for e in passes]
    else:
        proof["failure_reason"] = task.why
    return canonical({"proof_object_id": digest(canonical(proof)), **proof})


def to_erc_8004(task: Task, receipts: Sequence[Receipt]) -> bytes:
    """The call's arguments, and the evidence file as a string, so that its exact bytes survive.

    The task must have one of the states in `erc8004.RESPONSES`.
    """
    evidence = canonical(
        {
            "type": EVIDENCE_TYPE,
            "run_id": task.run_id,
            "task_id": task.task_id,
            "state": task.state,
            "support": task.support,
            "why": task.why,
            "receipts": [receipt.to_dict() for receipt in receipts],
        }
    )
    arguments = {
        # Only the sender knows the request and where the file will be served, unless the task is named by its request.
        "requestHash": task.task_id if erc8004.is_hash(task.task_id) else None,
        "response": erc8004.RESPONSES[task.state],
        "responseURI": "",
        "responseHash": "0x" + keccak(evidence).hex(),
        "tag": "counterfoil",
    }
    return canonical({"function": erc8004.RESPONSE_CALL, "args": arguments, "evidence": evidence.decode()})


def _support_level(task: Task) -> str:
    if task.state == "confirmed":
        return "supported"
    has_pass = any(evidence.result == "passed" for evidence in task.evidence)
    return "partially_supported" if task.state == "attempted" and has_pass else "unsupported"


def _confirmation(evidence: Evidence) -> dict[str, Any]:
    return {
        "issuer": evidence.issuer,
        "proof_source": "public_durable_record" if evidence.source == "durable_record" else evidence.source,
        "target_reference": evidence.target,
        "validation_result": evidence.result,
    }


def _effect(evidence: Evidence) -> dict[str, Any] | None:
    return evidence.effect.to_dict() if evidence.effect else None
