"""OpenTelemetry GenAI spans in OTLP JSON, one export a line. They are never signed.

Each tool call is a task. A span's status is not a verdict: one that did not raise looks the same
whether its effect landed or was lost.
"""

from collections import defaultdict
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from counterfoil.bridge.document import Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.protocol.calls import (
    Attempts,
    Place,
    add_call,
    answered_by,
    call_effect,
    carried,
    relate_attempts,
)
from counterfoil.bridge.reading import Reading, instant, shortened
from counterfoil.bridge.tokens import ATTEMPT_HEADER, ATTEMPT_KEY, RECEIPT_HEADER, RECEIPT_KEY
from counterfoil.schema.body import TESTIMONY, Name
from counterfoil.schema.canonical import parse_json
from counterfoil.schema.errors import Rejected, malformed
from counterfoil.schema.times import SECOND

_ERROR = (2, "STATUS_CODE_ERROR")
_AGENT, _TOOL = "gen_ai.agent.name", "gen_ai.tool.name"
_CARRIERS = {  # each attribute that holds receipts, and the key that it stands for
    ATTEMPT_KEY: ATTEMPT_KEY,
    RECEIPT_KEY: RECEIPT_KEY,
    f"http.request.header.{ATTEMPT_HEADER.lower()}": ATTEMPT_KEY,
    f"http.response.header.{RECEIPT_HEADER.lower()}": RECEIPT_KEY,
}


class _Attribute(Struct):
    key: str
    value: dict[str, Any] = {}


class _Event(Struct):
    attributes: list[_Attribute] = []


class _Status(Struct):
    code: int | str = 0
    message: str = ""


class _WireSpan(Struct, rename="camel"):
    trace_id: Name
    span_id: Name
    end_time_unix_nano: int | Annotated[str, Meta(pattern=r"^[0-9]{1,20}\Z")] = 0
    attributes: list[_Attribute] = []
    events: list[_Event] = []
    status: _Status = field(default_factory=_Status)


class _Scope(Struct):
    spans: list[_WireSpan] = []


class _Resource(Struct, rename="camel"):
    scope_spans: list[_Scope] = []


class _Export(Struct, rename="camel"):
    resource_spans: list[_Resource]


class _Span:
    def __init__(self, wire: _WireSpan, position: int) -> None:
        self.id, self.position = wire.span_id, position
        self.attributes = _unwrap_all(wire.attributes)
        self.operation = self.attributes.get("gen_ai.operation.name")
        microseconds = int(wire.end_time_unix_nano) // 1000
        self.time = microseconds if microseconds and instant(microseconds // SECOND) is not None else None
        noted = [self.attributes, *(_unwrap_all(event.attributes) for event in wire.events)]
        self.tokens = [{key: found[name]} for found in noted for name, key in _CARRIERS.items() if name in found]
        self.complaints = [wire.status.message, *(found.get("exception.message") for found in noted)]
        self.error = None
        if wire.status.code in _ERROR or "error.type" in self.attributes:
            kinds = (found.get("error.type") or found.get("exception.type") for found in noted)
            self.error = wire.status.message or str(next(filter(None, kinds), "its status is error"))


def _unwrap_all(attributes: list[_Attribute]) -> dict[str, Any]:
    return {attribute.key: _unwrap(attribute.value) for attribute in attributes}


class _Nested(Struct):
    array: dict[str, list[dict[str, Any]]] = field(default_factory=dict, name="arrayValue")
    pairs: dict[str, Any] = field(default_factory=dict, name="kvlistValue")


def _unwrap(value: dict[str, Any]) -> Any:
    if "arrayValue" in value:
        return [_unwrap(item) for item in as_shape(value, _Nested).array.get("values", ())]
    if "kvlistValue" in value:
        return _unwrap_all(as_shape(as_shape(value, _Nested).pairs.get("values", []), list[_Attribute]))
    if "intValue" in value:
        try:
            return int(value["intValue"])
        except (OverflowError, TypeError, ValueError):
            raise malformed("intValue is not a whole number") from None
    return next(iter(value.values()), None)


def _read(reading: Reading) -> None:
    # A trace may be spread over many lines, children first.
    traces: dict[str, list[_Span]] = defaultdict(list)
    reading.each(lambda value: _collect(reading, value, traces))
    attempts = Attempts(reading)
    for spans in traces.values():
        with reading.at(spans[0].position):
            _read_trace(reading, sorted(spans, key=lambda span: span.time or 0), attempts)


def _collect(reading: Reading, value: Value, traces: dict[str, list[_Span]]) -> None:
    parsed = value.parse()
    if isinstance(parsed, dict) and {"resourceLogs", "resourceMetrics"} & parsed.keys():
        return  # a collector may write its other signals to the same file
    for resource in as_shape(parsed, _Export).resource_spans:
        for wire in (wire for scope in resource.scope_spans for wire in scope.spans):
            span = _Span(wire, value.position)
            reading.carry([span.tokens, span.complaints])
            if span.operation or span.tokens:
                traces[wire.trace_id].append(span)


def _read_trace(reading: Reading, spans: list[_Span], attempts: Attempts) -> None:
    run, agent = _last(spans, "gen_ai.conversation.id"), _last(spans, _AGENT)
    calls: list[tuple[_Span, Place]] = []
    for span in spans:
        with reading.at(span.position):
            if span.operation == "execute_tool":
                calls.append((span, _read_call(reading, span, run, agent, attempts)))
            else:
                reading.carry(span.attributes.get("gen_ai.tool.call.result"))

    if not (ending := next((span for span in reversed(spans) if span.operation == "invoke_agent"), None)):
        return
    own = Place(run, f"answer#{ending.id}")  # with no call at all, the agent's turn is a task of its own
    said: dict[str, Any] = {"agent": agent, "issuer": agent, "time": ending.time}
    with reading.at(ending.position):
        if ending.error is not None and not calls:
            words = "The agent broke off before any call."
            reading.add("attempted", TESTIMONY, run=run, task=own.task, claim=words, result="unknown", **said)
        elif ending.error is None and (words := _last_words(ending, spans)):
            places = _answered_for(calls) or [own]
            words = shortened(words) if len(places) > 1 else words
            for place in places:
                reading.add("claimed", TESTIMONY, run=place.run, task=place.task, claim=words, implied=True, **said)


def _answered_for(calls: list[tuple[_Span, Place]]) -> list[Place]:
    """An answer is about the calls that came before it, except those that failed and whose tool was tried again."""
    last = {str(span.attributes.get(_TOOL)): span for span, _ in calls}
    standing = (place for span, place in calls if span.error is None or last[str(span.attributes.get(_TOOL))] is span)
    return list(dict.fromkeys(standing))


def _read_call(reading: Reading, span: _Span, run: str | None, agent: str | None, attempts: Attempts) -> Place:
    attributes = span.attributes
    effect = call_effect(attributes.get(_TOOL) or "tool", attributes.get("gen_ai.tool.call.arguments"))
    noted = carried(reading, span.tokens)
    received = carried(reading, attributes.get("gen_ai.tool.call.result"))
    own = Place(run, f"{effect.action}#{span.id}")
    place = attempts.place_of(noted, effect, own) or answered_by(noted + received, effect) or own
    call_id, agent = attributes.get("gen_ai.tool.call.id"), attributes.get(_AGENT) or agent
    add_call(reading, place, effect, error=span.error, call_id=call_id, agent=agent, time=span.time)
    return place


def _last(spans: list[_Span], name: str) -> Any:
    return next((span.attributes[name] for span in reversed(spans) if name in span.attributes), None)


def _last_words(agent: _Span, spans: list[_Span]) -> str:
    """The agent's answer, if content was captured and it ended by speaking."""
    if isinstance(result := agent.attributes.get("final_result"), str):
        return result
    messages = _last(spans, "gen_ai.output.messages")
    try:
        messages = parse_json(messages, strict=False) if isinstance(messages, str) else messages
    except Rejected:  # a limit on an attribute's length cut it
        return ""
    parts = messages[-1].get("parts", ()) if messages else ()
    if any(part.get("type") == "tool_call" for part in parts):
        return ""
    return "".join(part.get("content", "") for part in parts if part.get("type") == "text")


FORMAT = Format(
    name="otel",
    detect=lambda document: document.has_object_with("resourceSpans"),
    read=_read,
    relate=relate_attempts,
    title="OpenTelemetry GenAI spans (OTLP JSON)",
    signer="nobody; it can carry receipts in attributes and tool results",
    proves="a tool was called (testimony)",
    run="that of the call's attempt or receipt; else `gen_ai.conversation.id`",
    task="that of the call's attempt or receipt; else TOOL#SPAN",
    agent="`gen_ai.agent.name`",
    claim="implied: the agent's span ends in captured text, with no error",
    issuer="the agent",
    reference="none",
)
