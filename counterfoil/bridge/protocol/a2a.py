"""A2A tasks, in protocol 1.0 and 0.3, bare or inside JSON-RPC replies and stream events.

A task is not signed, and its state is set by the agent that did the work. "Completed" is a claim.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import Document, Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.protocol.calls import Place, asked_for, carried, claimed_in
from counterfoil.bridge.reading import Reading, instant
from counterfoil.schema.body import TESTIMONY, Name, Stage
from counterfoil.schema.errors import malformed
from counterfoil.verify.record import Record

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


class _Exchange:
    """The tasks of one file. In a stream, what says which task is meant can come after its first status."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._sent: dict[str, list[Record]] = defaultdict(list)
        self._attached: dict[str, list[Record]] = defaultdict(list)
        self._statuses: list[tuple[int | None, str, _Task]] = []

    def read(self) -> None:
        self._reading.each(self._take)
        # A pass that the agent attaches does not say which task this is, or an old one could cover for it.
        places = {id: asked_for(self._sent[id]) or claimed_in(attached) for id, attached in self._attached.items()}
        for position, task_id, task in self._statuses:
            with self._reading.at(position):
                self._add(places[task_id] or Place(task.context_id, task_id), task_id, task.status)

    def _take(self, value: Value) -> None:
        reading, parsed = self._reading, as_shape(value.parse(), dict[str, Any])
        if "method" in parsed:  # a request
            reading.carry(parsed.get("params"))
        elif parsed.get("error") is not None:
            words, task = "a request was answered with an error", f"(request {parsed.get('id')!s:.60})"
            reading.note(f"{words}, so its task is unknown", code="incomplete_evidence")
            reading.add("attempted", TESTIMONY, task=task, claim=words, result="unknown")
        else:
            for body in _unwrapped(parsed):
                with reading.at(value.position):
                    self._take_body(as_shape(body, dict[str, Any]))
            if parsed.get("result", parsed).get("nextPageToken"):
                reading.note("it is one page of a longer list of tasks", code="incomplete_evidence")

    def _take_body(self, body: dict[str, Any]) -> None:
        if {"artifact", "parts", "message"} & body.keys() and "status" not in body:  # an artifact, or a bare message
            self._attached[body.get("taskId", "")] += carried(self._reading, body)
            return
        task = as_shape(body, _Task)
        if (task_id := task.id or task.task_id) is None:
            raise malformed("missing the member `id`")
        replies = [message for message in task.history if not _is_request(message)]
        self._sent[task_id] += carried(self._reading, list(filter(_is_request, task.history)))
        self._attached[task_id] += carried(self._reading, {**body, "history": replies})
        self._statuses.append((self._reading.position, task_id, task))

    def _add(self, place: Place, task_id: str, status: _Status) -> None:
        state = status.state.removeprefix("TASK_STATE_").lower().replace("_", "-")
        if state not in _STAGES:
            raise malformed(f"status.state: unknown value {status.state!r:.60}")
        words = " ".join(part.text for part in status.message.parts if part.text) if status.message else ""
        self._reading.add(
            _STAGES[state],
            TESTIMONY,
            run=place.run,
            task=place.task,
            target=f"a2a://tasks/{task_id}",
            time=instant(status.timestamp),
            claim=words or f"The task is {state}.",
            reason=None if state == "completed" else words or f"the task is {state}",
        )


FORMAT = Format(
    name="a2a",
    detect=_detect,
    read=lambda reading: _Exchange(reading).read(),
    title="A2A task, reply or stream of updates",
    signer="nobody; it can carry receipts in metadata and parts",
    proves="the agent says that it completed the task (testimony)",
    run="that of a signed attempt or claim in it; else `contextId`",
    task="that of a signed attempt or claim in it; else `id`",
    agent="none",
    claim="stated: the state is completed",
    issuer="`a2a`",
    reference="`a2a://tasks/ID`",
)
