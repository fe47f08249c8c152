"""The two kinds of Agent Passport System receipt from before `aps-receipt-v1`. Neither has tags or a chain."""

from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import as_shape
from counterfoil.bridge.reading import Reading, instant
from counterfoil.bridge.signed.dialects import hex_digest
from counterfoil.bridge.signed.members import text_at, without, without_nulls
from counterfoil.bridge.signed.outcomes import Outcome, testify
from counterfoil.bridge.signed.signatures import Hex64, carried, hex_signer
from counterfoil.schema.body import Name
from counterfoil.schema.canonical import canonical
from counterfoil.verify.record import Fault

_ACTION, _BOUNDARY = "aps:action:v1", "aps:authority_boundary:v1"
_OUTCOMES: dict[str, Outcome] = {"success": "success", "failure": "failure", "partial": "pending"}


class _Claim(Struct):
    claim_type: str
    receipt_id: Hex64
    signer_did: Hex64  # despite its name, the key itself
    signature: str


class _Result(Struct):
    status: str
    summary: str | None = None


class _SelfReport(Struct, rename="camel"):
    receipt_id: Name
    agent_id: Name
    delegation_id: str
    action: dict[str, Any]
    result: _Result
    signature: str


def is_older(members: dict[str, Any]) -> bool:
    is_self_report = all(name in members for name in ("receiptId", "agentId", "delegationId", "action", "result"))
    return is_self_report or members.get("claim_type") in (_ACTION, _BOUNDARY)


def read(reading: Reading, members: dict[str, Any]) -> None:
    (_read_claim if "claim_type" in members else _read_self_report)(reading, members)


def _read_claim(reading: Reading, members: dict[str, Any]) -> None:
    claim, blank = as_shape(members, _Claim), members | {"signature": ""}
    is_intact = claim.receipt_id == hex_digest(canonical(blank | {"receipt_id": ""}))
    testify(
        reading,
        "none",
        task=claim.receipt_id if claim.claim_type == _ACTION else None,
        about=text_at(members, "action", "kind") or claim.claim_type,
        agent=text_at(members, "agent_did"),
        target=f"aps://{claim.receipt_id}",
        time=instant(text_at(members, "timestamp")),
        signed=hex_signer(reading, canonical(blank), claim.signature, carried(claim.signer_did)),
        fault=None if is_intact else Fault("malformed", "receipt_id is not the digest of the content"),
    )


def _read_self_report(reading: Reading, members: dict[str, Any]) -> None:
    report = as_shape(members, _SelfReport)
    outcome = _OUTCOMES.get(report.result.status, "none")
    testify(
        reading,
        outcome,
        task=report.receipt_id,
        about=text_at(report.action, "type") or "an action",
        agent=report.agent_id,
        target=f"aps://{report.receipt_id}",
        time=instant(text_at(members, "timestamp")),
        reason=None if outcome == "success" else report.result.summary,
        signed=hex_signer(reading, canonical(without_nulls(without(members, "signature"))), report.signature),
    )
