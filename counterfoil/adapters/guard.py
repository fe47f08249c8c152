"""The agent's side of every adapter: tool calls go through a gate, and "done" is only a claim.

A framework's module says how to run a tool and how to word a result. All decisions are the gate's.
"""

import asyncio
import inspect
import logging
import warnings
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, Generic, TypeVar

from counterfoil.adapters.action import Action, BadArguments, awaitable_confirm, by_tool, effect_of, off_the_loop
from counterfoil.bridge.tokens import ATTEMPT_KEY, RECEIPT_KEY, find_receipts
from counterfoil.gate import Completion, EffectFailed, Gate, NotAdmitted, OutcomeUnknown
from counterfoil.schema.effect import Effect
from counterfoil.schema.receipt import Attempt, Receipt
from counterfoil.verify.effects import describe, terms

T = TypeVar("T")
# Whether an agent's last words say that the task is done.
IsClaim = Callable[[str], bool]

log = logging.getLogger("counterfoil.adapters")
_attempt: ContextVar[Attempt | None] = ContextVar("counterfoil_attempt", default=None)


def current_attempt() -> Attempt:
    """Inside a gated tool, the attempt that it is making: send its `token` or its `key` to the target."""
    attempt = _attempt.get()
    if attempt is None:
        raise RuntimeError("there is no attempt, as this is not inside a gated tool; name the tool in an Action")
    return attempt


class Guard:
    """One task of a gate's run, and the actions by which an agent may do it. Other tools are not gated."""

    def __init__(self, gate: Gate, task_id: str, *actions: Action) -> None:
        if not isinstance(gate, Gate):
            raise TypeError(f"a guard needs a Gate, not {type(gate).__name__}")
        if not isinstance(task_id, str) or not task_id:
            raise ValueError("a guard needs the id of its task")
        self.gate = gate
        self.task_id = task_id
        self.actions: Mapping[str, Action] = by_tool(actions)

    def call(self, tool: Callable[..., object], /, **arguments: object) -> str:
        """Run a plain function, which an action names, through the gate. Returns the text for the model."""
        if inspect.iscoroutinefunction(tool):
            raise TypeError("the tool is async, and would never be awaited here; use `await guard.acall(...)`")
        call = self._call_of(tool, arguments)
        call.run(lambda: tool(**arguments))
        return _as_text(call)

    async def acall(self, tool: Callable[..., object], /, **arguments: object) -> str:
        """`call` for asyncio. The function may be async; a plain one runs in a thread."""
        call = self._call_of(tool, arguments)
        await call.arun(lambda: off_the_loop(partial(tool, **arguments)))
        return _as_text(call)

    def claim(self) -> Completion:
        """Record that the agent says it is done, and say whether it is.

        Outcomes that were unknown are looked up once more, since they may have settled by now.
        """
        for action, attempt in self._unknown():
            with _logged(attempt):
                self._record(action.confirm and action.confirm(attempt))
        return self.gate.claim(self.task_id)

    async def aclaim(self) -> Completion:
        """`claim` for asyncio."""
        for action, attempt in await asyncio.to_thread(self._unknown):
            if confirm := awaitable_confirm(action):
                with _logged(attempt):
                    await asyncio.to_thread(self._record, await confirm(attempt))
        return await asyncio.to_thread(self.gate.claim, self.task_id)

    def tokens(self) -> list[str]:
        """The task's attempts, receipts and claims, which a verifier judges as the gate does."""
        return [receipt.token for receipt in self.gate.export(self.task_id)]

    def _call_of(self, tool: Callable[..., object], arguments: Mapping[str, object]) -> "ToolCall[object]":
        if (name := getattr(tool, "__name__", "")) not in self.actions:
            raise ValueError(f"no Action of this guard names the tool {name or tool!r}")
        bound = inspect.signature(tool).bind(**arguments)  # raises TypeError before any attempt is recorded
        bound.apply_defaults()
        return ToolCall(self, name, {**bound.arguments, **arguments})

    def _unknown(self) -> list[tuple[Action, Attempt]]:
        ids = {item.id for item in self.gate.context().unknown if item.task_id == self.task_id}
        attempts = [Attempt.from_token(r.token) for r in self.gate.export(self.task_id) if r.id in ids] if ids else []
        named = {action.name: action for action in self.actions.values() if action.confirm}
        return [(named[a.effect.action], a) for a in attempts if a.effect and a.effect.action in named]

    def _record(self, answer: object) -> None:
        for receipt in receipts_within(answer):
            self.gate.record(receipt)


class ToolCall(Generic[T]):
    """One call of a gated tool. After `run` or `arun`, its attributes say how it went.

    `contents` opens the framework's own type of result into lists, dicts and strings, in which
    receipts are then looked for.
    """

    def __init__(
        self,
        guard: Guard,
        tool: str,
        arguments: object,
        *,
        contents: Callable[[T], object] = lambda result: result,
        schema: Mapping[str, Any] | None = None,
        call_id: str | None = None,
    ) -> None:
        self.results: list[T] = []  # empty if the tool raised, or was not run
        self.error: Exception | None = None  # what the tool raised
        self.is_confirmed = False
        self._guard, self._action, self._contents = guard, guard.actions[tool], contents
        self._arguments, self._schema = arguments, schema
        self._refs = {"tool_call_id": call_id} if call_id else {}
        self._attempt: Attempt | None = None
        self._receipt: Receipt | None = None
        self._effect: Effect | None = None
        self._problem = ""

    def run(self, tool: Callable[[], T]) -> None:
        def do(attempt: Attempt) -> object:
            with self._attempting(attempt):
                return self._keep(tool())

        with self._judged():
            self._receipt = self._guard.gate.run(do=do, confirm=self._action.confirm, **self._request())

    async def arun(self, tool: Callable[[], Awaitable[T]]) -> None:
        async def do(attempt: Attempt) -> object:
            with self._attempting(attempt):
                return self._keep(await tool())

        with self._judged():
            confirm = awaitable_confirm(self._action)
            self._receipt = await self._guard.gate.arun(do=do, confirm=confirm, **self._request())

    def message(self, reply: str | None = None) -> str:
        """What the model reads, when the tool's own `reply` cannot stand."""
        if self._receipt and self.is_confirmed:
            confirmed = f"{self._receipt.issuer!r} confirms it at {self._receipt.target!r}"
            return f"Done: {confirmed}." if self._attempt else f"Already done, so it was not repeated: {confirmed}."
        if self.error and not reply:  # its message may hold a credential
            return f"{self._problem}\nThe tool raised {type(self.error).__name__}."
        return f"{self._problem}\nThe tool's own reply, which proves nothing: {reply}" if reply else self._problem

    def tokens(self) -> dict[str, str]:
        """This call's attempt and receipt, under our keys, for a place that the model does not read."""
        carried = {ATTEMPT_KEY: self._attempt, RECEIPT_KEY: self._receipt}
        return {key: receipt.token for key, receipt in carried.items() if receipt}

    def _request(self) -> dict[str, Any]:
        self._effect = effect_of(self._action, self._arguments, self._schema)
        # The gate derives the key from the effect. A call's id will not do: a model that is asked again invents one.
        return {
            "task_id": self._guard.task_id,
            "effect": self._effect,
            "idempotent": self._action.idempotent,
            "timeout": self._action.timeout,
            "refs": self._refs,
        }

    def _keep(self, result: T) -> object:
        self.results = [result]
        return receipts_within(self._contents(result))

    @contextmanager
    def _attempting(self, attempt: Attempt) -> Iterator[None]:
        self._attempt = attempt
        before = _attempt.set(attempt)
        try:
            yield
        except Exception as error:
            log_error(f"the tool of the action {self._action.name!r} raised", error)
            self.error = error
            raise
        finally:
            _attempt.reset(before)

    @contextmanager
    def _judged(self) -> Iterator[None]:
        try:
            yield
        except (BadArguments, NotAdmitted) as refusal:
            self._problem = f"Not run: {refusal}."
        except EffectFailed as failure:
            self._attempt, self._receipt, self._problem = failure.attempt, failure.receipt, f"Not done: {failure}."
        except OutcomeUnknown as doubt:
            self._attempt = doubt.attempt
            self._problem = f"Not confirmed: {doubt}. Calling again with the same arguments checks again."
        else:
            # An obligation may have been met by another effect than the one that this call asks for.
            done, asked = (e.to_json() if e else None for e in (self._receipt and self._receipt.effect, self._effect))
            self.is_confirmed = terms(asked) <= terms(done)
            if not self.is_confirmed:
                self._receipt, self._problem = None, f"Not run: this step was already done, as {describe(done)}."


def _as_text(call: ToolCall[object]) -> str:
    reply = str(call.results[0]) if call.results else None
    return reply if call.is_confirmed and reply is not None else call.message(reply)


def receipts_within(value: object) -> list[Receipt | bytes]:
    items = value if isinstance(value, list | tuple) else [value]
    return [*(item for item in items if isinstance(item, Receipt)), *(found.raw for found in find_receipts(value, 0))]


def log_error(what: str, error: Exception) -> None:
    """A warning is printed by default, and an exception's words may hold a credential."""
    log.warning("%s: %s", what, type(error).__name__)
    log.debug("%s", what, exc_info=error)


def warn_of_missing_tools(guard: Guard, tools: Iterable[str]) -> None:
    """A misspelt name would otherwise leave the real tool ungated, without a word."""
    if missing := sorted(guard.actions.keys() - set(tools)):
        warnings.warn(f"an Action names the tool {missing[0]!r}, which this agent does not have", stacklevel=3)


@contextmanager
def _logged(attempt: Attempt) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log_error(f"the attempt {attempt.id} could not be looked up, so it stays unknown", error)
