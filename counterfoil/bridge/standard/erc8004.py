"""ERC-8004 validation responses and feedback. Only the chain says who sent one, so offline they are unsigned.

We read a feedback file, or the arguments of a call or an event, alone or under `args`. Beside them,
`evidence` may hold the file that they point at: as a string for its exact bytes, or as an object,
which is hashed in canonical form.
"""

import re
from hashlib import sha256
from typing import Annotated, Any

from msgspec import Meta, Struct

from counterfoil.bridge.document import Document, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.reading import Reading, Unreadable, instant
from counterfoil.bridge.standard.enclosed import EVIDENCE_TYPE, read_receipts, summary_fault
from counterfoil.bridge.standard.extra import keccak
from counterfoil.bridge.standard.spelling import hex_bytes
from counterfoil.schema.body import TESTIMONY, Name
from counterfoil.schema.canonical import canonical, parse_json
from counterfoil.schema.encoding import digest
from counterfoil.schema.errors import Rejected
from counterfoil.verify.record import Fault

RESPONSE_CALL = "validationResponse(bytes32,uint8,string,bytes32,string)"
RESPONSES = {"confirmed": 100, "failed": 0, "disputed": 0}  # by the state of a task

_NO_HASH = bytes(32)


class _Response(Struct, rename="camel"):
    request_hash: str | None
    response: Annotated[int, Meta(ge=0, le=100)]
    response_hash: str | None = None
    tag: str = ""
    validator_address: str | None = None  # these two are in the event, and not in the call
    agent_id: int | str | None = None


class _Feedback(Struct, rename="camel"):
    agent_id: int | str
    value: int | str
    value_decimals: Annotated[int, Meta(ge=0, le=18)]
    tag1: str = ""
    feedback_hash: str | None = None


class _FeedbackFile(_Feedback, kw_only=True):
    agent_registry: Name
    client_address: Name
    created_at: str


class _Evidence(Struct):
    state: str


def is_hash(text: str) -> bool:
    return re.fullmatch("0x[0-9a-f]{64}", text) is not None


def _arguments(value: dict[str, Any]) -> dict[str, Any]:
    arguments = value.get("args")
    return arguments if isinstance(arguments, dict) else value


def _detect(document: Document) -> bool:
    return any(
        arguments.keys() >= {"requestHash", "response"} or arguments.keys() >= {"agentId", "value", "valueDecimals"}
        for arguments in map(_arguments, document.sample)
    )


def _read(reading: Reading) -> None:
    reading.each(lambda value: _read_record(reading, as_shape(value.parse(strict=True), dict[str, Any])))


def _read_record(reading: Reading, value: dict[str, Any]) -> None:
    arguments, evidence = _arguments(value), value.get("evidence")
    file = None if evidence is None else evidence.encode() if isinstance(evidence, str) else canonical(evidence)
    if "requestHash" in arguments:
        _read_response(reading, as_shape(arguments, _Response), file)
        return
    # What a number means depends on its tag, so feedback is no verdict.
    feedback = as_shape(arguments, _FeedbackFile if "agentRegistry" in arguments else _Feedback)
    fault, refs = _match(reading, feedback.feedback_hash, file)
    number = f"{feedback.value}e-{feedback.value_decimals}" if feedback.value_decimals else feedback.value
    reading.add(
        "claimed",
        TESTIMONY,
        task=None,
        issuer=feedback.client_address if isinstance(feedback, _FeedbackFile) else None,
        time=instant(feedback.created_at) if isinstance(feedback, _FeedbackFile) else None,
        claim=f"feedback on the agent {feedback.agent_id}: {feedback.tag1 or 'value'} {number}",
        refs=refs,
        fault=fault,
    )


def _read_response(reading: Reading, call: _Response, file: bytes | None) -> None:
    fault, refs = _match(reading, call.response_hash, file)
    claim = f"the response is {call.response}" + (f", tagged {call.tag!r}" if call.tag else "")
    if ours := _our_evidence(file):
        # The response only sums up the receipts. Counting it too would add a verdict that nobody signed.
        state = as_shape(ours, _Evidence).state
        if not fault and RESPONSES.get(state) != call.response:
            fault = Fault("bundle_mismatch", f"{claim}, but its evidence says that the task is {state:.40}")
        wrapper = reading.add(
            "claimed", TESTIMONY, task=None, claim=claim, target=digest(file or b""), refs=refs, fault=fault
        )
        records = read_receipts(reading, ours.get("receipts"), fault)
        if untrue := summary_fault(ours, records, is_confirmed=state == "confirmed"):
            wrapper.reject(untrue)
        return
    request = "0x" + hex_bytes(call.request_hash, 32, "requestHash").hex()
    passed = _is_pass(call.response, reading.choices.pass_at)
    reading.add(
        "confirmed" if passed else "failed",
        "evaluator",
        task=request,
        agent=None if call.agent_id is None else str(call.agent_id),
        issuer=call.validator_address,
        target=f"erc-8004:{request}",
        claim=claim,
        reason=None if passed else claim,
        refs=refs,
        fault=fault,
    )


def _is_pass(response: int, pass_at: float | None) -> bool:
    """The standard fixes 0 and 100, so a threshold meant for another file's scale cannot move them."""
    if response in (0, 100):
        return response == 100
    if pass_at is None or 0 < pass_at < 1:  # a fraction would pass every one of the others
        message = f"the response is {response} of 100; say what passes, on that scale, with --pass-at"
        raise Unreadable("needs_option", message)
    return response >= pass_at


def _match(reading: Reading, written: str | None, file: bytes | None) -> tuple[Fault | None, dict[str, str]]:
    """Compare the evidence with its hash. The standard names no algorithm for a response's, so say which fits."""
    expected = hex_bytes(written, 32, "the hash of the evidence") if written else _NO_HASH
    if file is None or expected == _NO_HASH:
        if file is not None or expected != _NO_HASH:
            lacking = "its evidence file" if file is None else "a hash of its evidence"
            reading.note(f"it comes without {lacking}, so the two were not compared", code="incomplete_evidence")
        return None, {}
    for name, function in (("sha256", lambda data: sha256(data).digest()), ("keccak256", keccak)):
        if function(file) == expected:
            return None, {"evidence_hash": f"{name}:{expected.hex()}"}
    return Fault("bundle_mismatch", "the evidence does not match its hash, by Keccak-256 or by SHA-256"), {}


def _our_evidence(file: bytes | None) -> dict[str, Any] | None:
    try:
        value = parse_json(file or b"null")
    except Rejected:
        return None  # an evidence file has no schema, and need not be JSON
    return value if isinstance(value, dict) and value.get("type") == EVIDENCE_TYPE else None


FORMAT = Format(
    name="erc-8004",
    detect=_detect,
    read=_read,
    title="ERC-8004 validation response or feedback",
    signer="nobody offline; only the chain shows the sender",
    proves="someone wrote that a validator passed a request, with evidence that matches its hash",
    run="none",
    task="`requestHash`; feedback bears on no task",
    agent="an event's `agentId`",
    claim="none",
    issuer="an event's `validatorAddress`, or else `erc-8004`",
    reference="`erc-8004:REQUEST_HASH`",
)
