"""The agent's side of every adapter: tool calls go through a gate, and "done" is only a claim."""

import asyncio
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from counterfoil.adapters.action import Action, awaitable_confirm, by_tool, off_the_loop
from counterfoil.adapters.call import ToolCall, log_error, receipts_within
from counterfoil.gate import Completion, Gate
from counterfoil.schema.receipt import Attempt

# Whether an agent's last words say that the task is done.
IsClaim = Callable[[str], bool]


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

    def _call_of(self, tool: Callable[..., object], arguments: Mapping[str, object]) -> ToolCall[object]:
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


def _as_text(call: ToolCall[object]) -> str:
    reply = str(call.results[0]) if call.results else None
    return reply if call.is_confirmed and reply is not None else call.message(reply)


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
