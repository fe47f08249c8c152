"""A2A tasks, in protocol 1.0 and 0.3, bare or inside JSON-RPC replies and stream events.

A task is not signed, and its state is set by the agent that did the work. "Completed" is a claim.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import Document, Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.protocol.calls import Place, asked_for, carried
from counterfoil.bridge.reading import Reading, instant
from counterfoil.schema.body import TESTIMONY, Name, Stage
from counterfoil.schema.errors import malformed

_STAGES: dict[str, Stage] = {
    "completed": "claimed",
    "failed": "failed",
    "rejected": "failed",
    # A task that was cancelled may have taken effect first.
    **dict.fromkeys(("canceled", "cancelled", "submitted", "working", "unknown", "unspecified"), "attempted"),
    **dict.fromkeys(("input-required", "auth-required"), "attempted"),
}
_WRAPPERS = ("task", "statusUpdate", "artifactUpdate")


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    parts: list[_Part] = []


class _Status(Struct):
    state: str
    message: _Message | None = None
    timestamp: str | None = None


class _Task(Struct, rename="camel"):
    """A task, or an update to its status."""

    status: _Status
    id: Name | None = None
    task_id: Name | None = None
    context_id: str | None = None
    history: list[dict[str, Any]] = []


def _unwrapped(value: Any) -> Iterator[Any]:
    """What a reply or an event holds: tasks and updates, or something else."""
    body = value.get("result", value) if isinstance(value, dict) and "jsonrpc" in value else value
    if not isinstance(body, dict):
        yield body
    elif "tasks" in body:
        yield from as_shape(body["tasks"], list[Any])
    else:
        yield next((body[name] for name in _WRAPPERS if name in body), body)


def _is_task(value: object) -> bool:
    return isinstance(value, dict) and {"contextId", "status"} <= value.keys() and ("id" in value or "taskId" in value)


def _is_request(message: dict[str, Any]) -> bool:
    return message.get("role") in ("user", "ROLE_USER")


def _detect(document: Document) -> bool:
    return any(_is_task(body) for value in document.sample for body in _unwrapped(value))


def _read(reading: Reading) -> None:
    places: dict[str, Place] = {}
    reading.each(lambda value: _read_value(reading, value, places))


def _read_value(reading: Reading, value: Value, places: dict[str, Place]) -> None:
    parsed = as_shape(value.parse(), dict[str, Any])
    if "method" in parsed:  # a request
        reading.carry(parsed.get("params"))
    elif parsed.get("error") is not None:
        reading.note("a request was answered with an error, so its task is unknown", code="incomplete_evidence")
        task = f"(request {parsed.get('id')!s:.60})"
        reading.add(
            "attempted", TESTIMONY, task=task, claim="The request was answered with an error.", result="unknown"
        )
    else:
        for body in _unwrapped(parsed):
            with reading.at(value.position):
                if {"artifact", "parts", "message"} & as_shape(body, dict[str, Any]).keys() and "status" not in body:
                    reading.carry(body)  # an artifact's update, or a bare message
                else:
                    _read_task(reading, body, places)
        if parsed.get("result", parsed).get("nextPageToken"):
            reading.note("it is one page of a longer list of tasks", code="incomplete_evidence")


def _read_task(reading: Reading, body: dict[str, Any], places: dict[str, Place]) -> None:
    task = as_shape(body, _Task)
    task_id = task.id or task.task_id
    state = task.status.state.removeprefix("TASK_STATE_").lower().replace("_", "-")
    if task_id is None:
        raise malformed("missing the member `id`")
    if state not in _STAGES:
        raise malformed(f"status.state: unknown value {task.status.state!r:.60}")

    # Only the caller may say which task this is. A receipt that the agent attaches stays in its own.
    if asked := asked_for(carried(reading, list(filter(_is_request, task.history)))):
        places[task_id] = asked
    reading.carry({**body, "history": [message for message in task.history if not _is_request(message)]})
    place = places.get(task_id) or Place(task.context_id, task_id)

    words = " ".join(part.text for part in task.status.message.parts if part.text) if task.status.message else ""
    stage = _STAGES[state]
    reading.add(
        stage,
        TESTIMONY,
        run=place.run,
        task=place.task,
        target=f"a2a://tasks/{task_id}",
        time=instant(task.status.timestamp),
        claim=words or f"The task is {state}.",
        reason=None if stage == "claimed" else words or f"the task is {state}",
    )


FORMAT = Format(
    name="a2a",
    detect=_detect,
    read=_read,
    title="A2A task, reply or stream of updates",
    signer="nobody; it can carry receipts in metadata and parts",
    proves="the agent says that it completed the task (testimony)",
    run="that of the caller's attempt; else `contextId`",
    task="that of the caller's attempt; else `id`",
    agent="none",
    claim="stated: the state is completed",
    issuer="`a2a`",
    reference="`a2a://tasks/ID`",
)
