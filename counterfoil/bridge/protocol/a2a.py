"""A2A tasks, in protocol 1.0 and 0.3, bare or inside JSON-RPC replies and stream events.

A task is not signed, and its state is set by the agent that did the work. "Completed" is a claim.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import Document, Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.protocol.calls import Place, asked_for, attempts_in, carried, claimed_in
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
_SENDS = ("SendMessage", "SendStreamingMessage", "message/send", "message/stream")


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    parts: list[_Part] = []


class _Status(Struct):
    state: str
    message: _Message | None = None
    timestamp: str | None = None

    @property
    def word(self) -> str:
        return self.state.removeprefix("TASK_STATE_").lower().replace("_", "-")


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


class _Told(Struct):
    """What one file tells of one task. In a stream, what says which task is meant can come after its first status."""

    sent: list[Record] = []
    attached: list[Record] = []
    statuses: list[tuple[int | None, Place, _Status]] = []  # each with the place that the task gives itself

    def named(self) -> Place | None:
        """A pass that the agent attaches does not say which task this is, or an old one could cover for it."""
        stages = {_STAGES.get(status.word) for _, _, status in self.statuses}
        is_completed = "claimed" in stages and "failed" not in stages
        return asked_for(self.sent) or (claimed_in(self.attached) if is_completed else None)


class _Exchange:
    """The tasks of one file."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._tasks: dict[str, _Told] = defaultdict(_Told)
        self._unanswered: dict[str, int] = {}  # the position of each request for work, by its id

    def read(self) -> None:
        self._reading.each(self._take)
        self._reading.kept += self._tasks.values()
        for id, position in self._unanswered.items():
            with self._reading.at(position):
                self._add_unknown(id, "a request was never answered")

    def _add_unknown(self, id: str, words: str) -> None:
        self._reading.note(f"{words}, so its task is unknown", code="incomplete_evidence")
        self._reading.add("attempted", TESTIMONY, task=f"(request {id:.60})", claim=words, result="unknown")

    def _take(self, value: Value) -> None:
        reading, parsed = self._reading, as_shape(value.parse(), dict[str, Any])
        receipts, id = carried(reading, parsed), str(parsed.get("id"))
        if "method" in parsed:
            if parsed["method"] in _SENDS and not asked_for(receipts):  # a signed attempt speaks for itself
                self._unanswered[id] = value.position
            return
        # A reply that was saved without its envelope answers the oldest request.
        self._unanswered.pop(id if "jsonrpc" in parsed else next(iter(self._unanswered), id), None)
        if parsed.get("error") is not None:
            self._add_unknown(id, "a request was answered with an error")
        elif not isinstance(page := parsed.get("result", parsed), dict):
            raise malformed("result: expected an object")
        else:
            for body in _unwrapped(parsed):
                with reading.at(value.position):
                    self._take_body(as_shape(body, dict[str, Any]))
            if page.get("nextPageToken"):
                reading.note("it is one page of a longer list of tasks", code="incomplete_evidence")

    def _take_body(self, body: dict[str, Any]) -> None:
        if {"artifact", "parts", "message"} & body.keys() and "status" not in body:  # an artifact, or a bare message
            self._tasks[body.get("taskId", "")].attached += carried(self._reading, body)
            return
        task = as_shape(body, _Task)
        if (task_id := task.id or task.task_id) is None:
            raise malformed("missing the member `id`")
        replies = [message for message in task.history if not _is_request(message)]
        told = self._tasks[task_id]
        told.sent += carried(self._reading, list(filter(_is_request, task.history)))
        told.attached += carried(self._reading, {**body, "history": replies})
        told.statuses.append((self._reading.position, Place(task.context_id, task_id), task.status))


def _relate(readings: Sequence[Reading]) -> None:
    """Tasks that name one place between them stay apart, in whichever files, or one's pass would cover for another.

    A task for which the caller signed an attempt of its own, as for a retry, needs its own answer, and so may join.
    """
    tasks = [(reading, told, told.named()) for reading in readings for told in reading.kept]
    owners = [(own, told, named) for _, told, named in tasks for own in {own for _, own, _ in told.statuses}]
    sharers = Counter(place for place, _ in {(named or own, own) for own, _, named in owners})
    uses = Counter(id for id, _ in {(sent.id, own) for own, told, _ in owners for sent in told.sent})
    for reading, told, named in tasks:
        has_own_attempt = any(attempt.key and uses[attempt.id] == 1 for attempt in attempts_in(told.sent))
        place = named if named and (sharers[named] == 1 or has_own_attempt) else None
        for position, own, status in told.statuses:
            with reading.at(position):
                _add(reading, place or own, own.task, status)


def _add(reading: Reading, place: Place, task_id: str, status: _Status) -> None:
    if (state := status.word) not in _STAGES:
        raise malformed(f"status.state: unknown value {status.state!r:.60}")
    words = " ".join(part.text for part in status.message.parts if part.text) if status.message else ""
    reading.add(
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
    relate=_relate,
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
