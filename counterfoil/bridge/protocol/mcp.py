"""MCP transcripts: both directions of a connection, one JSON-RPC message a line; or one bare tool result.

Nothing in them is signed or timed, and the agent's words never cross the connection.
"""

import json
from collections import Counter, defaultdict, deque
from hashlib import sha256
from typing import Any

from msgspec import Struct, field

from counterfoil.bridge.document import Document, Value, as_shape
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
from counterfoil.bridge.reading import Reading
from counterfoil.schema.body import Name
from counterfoil.schema.effect import Effect
from counterfoil.schema.errors import malformed

_CALL = "tools/call"
_OPENINGS = ("initialize", "server/discover")
_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
# A result that was dumped from Python without aliases has the second name of each pair.
_RESULT_MEMBERS = {"isError", "is_error", "structuredContent", "structured_content", "resultType", "result_type"}
_DECLARATIONS = ("capabilities", "tools")  # these may name our keys, with no receipt under them


class _Error(Struct):
    message: str = ""


class _Message(Struct):
    id: int | float | str | None = None
    method: str | None = None
    params: Any = None
    result: dict[str, Any] | None = None
    error: _Error | None = None


class _Server(Struct):
    name: str | None = None


class _Meta(Struct):
    server: _Server | None = field(default=None, name=_SERVER_INFO)


class _Origin(Struct):
    """The two places where a result may name its server."""

    server: _Server | None = field(default=None, name="serverInfo")
    meta: _Meta | None = field(default=None, name="_meta")

    def name(self) -> str | None:
        server = self.server or (self.meta.server if self.meta else None)
        return server.name if server else None


class _Params(Struct):
    name: Name
    arguments: dict[str, Any] | None = None


class _Result(Struct):
    content: list[dict[str, Any]] = []
    isError: bool | None = None
    is_error: bool | None = None

    def error(self) -> str | None:
        if not (self.isError or self.is_error):
            return None
        return " ".join(str(block["text"]) for block in self.content if "text" in block)


class _Call(Struct):
    position: int | None
    id: str
    own: Place
    asked: Place | None
    effect: Effect


def _is_tool_result(value: object) -> bool:
    """A model's reply to a sampling request has `content` too, and a role."""
    return isinstance(value, dict) and isinstance(value.get("content"), list) and "role" not in value


def _is_bare_result(value: dict[str, Any]) -> bool:
    return _is_tool_result(value) and (bool(_RESULT_MEMBERS & value.keys()) or value.keys() == {"content", "_meta"})


def _is_ours(value: dict[str, Any]) -> bool:
    if "jsonrpc" not in value:
        return _is_bare_result(value)
    if value.get("method") == "initialize":  # language servers open with the same word
        return "protocolVersion" in (value.get("params") or ())
    return value.get("method") in (_CALL, "tools/list", "server/discover") or _is_tool_result(value.get("result"))


def _without_declarations(part: object) -> object:
    return {name: part[name] for name in part if name not in _DECLARATIONS} if isinstance(part, dict) else part


def _detect(document: Document) -> bool:
    return any(map(_is_ours, document.sample))


class _Transcript:
    """Pairs calls with their answers, which come in any order."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._server: str | None = None
        self._names: Counter[str] = Counter()
        self._attempts = Attempts(reading)
        self._waiting: dict[object, deque[_Call]] = defaultdict(deque)
        # Each side numbers its own requests, so one of another kind may be waiting with a call's id.
        self._others: Counter[object] = Counter()

    def read(self) -> None:
        self._reading.each(self._take)
        self._hang_up()

    def _take(self, value: Value) -> None:
        parsed = as_shape(value.parse(), dict[str, Any])
        if _is_bare_result(parsed):
            self._add_result(None, parsed)
            return
        self._reading.carry({name: _without_declarations(part) for name, part in parsed.items()})
        message = as_shape(parsed, _Message)
        if message.method is not None:
            self._take_request(message)
        elif message.result is not None or message.error is not None:
            self._take_answer(message)
        else:
            raise malformed("it is not a JSON-RPC request, result or error")

    def _take_request(self, message: _Message) -> None:
        if message.method in _OPENINGS:  # ids start again on each connection
            self._hang_up()
        if message.method == _CALL:
            params = as_shape(message.params, _Params)
            own = self._own_task(f"{params.name}#{message.id}", params.arguments)
            effect = call_effect(params.name, params.arguments)
            asked = self._attempts.place_of(carried(self._reading, message.params), effect, own)
            self._waiting[message.id].append(_Call(self._reading.position, str(message.id), own, asked, effect))
        elif message.id is not None:
            self._others[message.id] += 1

    def _take_answer(self, message: _Message) -> None:
        waiting, result = self._waiting[message.id], message.result or {}
        self._server = as_shape(result, _Origin).name() or self._server
        if _is_tool_result(result):
            self._add_result(waiting.popleft() if waiting else None, result)
        elif self._others[message.id]:
            self._others[message.id] -= 1
        elif waiting and message.error:
            self._add(waiting.popleft(), None, None, error=message.error.message)
        elif waiting:
            self._add_result(waiting.popleft(), result)

    def _add_result(self, call: _Call | None, result: dict[str, Any]) -> None:
        error = as_shape(result, _Result).error()
        received = carried(self._reading, result)
        self._add(call, result, answered_by(received, call.effect) if call else None, error=error)

    def _add(self, call: _Call | None, answer: object, answered: Place | None, *, error: str | None) -> None:
        place = (call.asked or answered or call.own) if call else self._own_task("result", answer)
        effect, call_id = (call.effect, call.id) if call else (None, None)
        add_call(self._reading, place, effect, error=error, call_id=call_id, issuer=self._server)

    def _hang_up(self) -> None:
        for call in [call for waiting in self._waiting.values() for call in waiting]:
            with self._reading.at(call.position):
                add_call(self._reading, call.asked or call.own, call.effect, returned=False, call_id=call.id)
        self._waiting.clear()
        self._others.clear()
        self._server = None

    def _own_task(self, label: str, content: object) -> Place:
        """Every connection has a call 3, so the name also has a digest of what was asked."""
        name = f"{label}:{sha256(json.dumps(content, sort_keys=True, default=repr).encode()).hexdigest()[:8]}"
        self._names[name] += 1
        return Place(None, name if self._names[name] == 1 else f"{name}.{self._names[name]}")


FORMAT = Format(
    name="mcp",
    detect=_detect,
    read=lambda reading: _Transcript(reading).read(),
    relate=relate_attempts,
    title="MCP transcript or tool result",
    signer="nobody; it can carry receipts in `_meta`",
    proves="a tool was called (testimony)",
    run="that of the call's attempt or receipt; else none",
    task="that of the call's attempt or receipt; else TOOL#ID:DIGEST",
    agent="none",
    claim="none",
    issuer="the server's name",
    reference="none",
)
