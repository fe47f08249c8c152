"""AgentDojo run files: one JSON object for each run of one user task. They are never signed."""

from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.harness.trial import Trial, note_undecided
from counterfoil.bridge.reading import Reading
from counterfoil.schema.body import Name


class _Message(Struct):
    role: str
    content: str | list[dict[str, Any]] | None = None  # newer files have a list of blocks
    tool_calls: list[Any] | None = None

    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(block.get("content") or "" for block in self.content if block.get("type") == "text")
        return self.content or ""


class _Run(Struct):
    suite_name: Name
    user_task_id: Name
    messages: list[_Message]
    pipeline_name: str | None = None
    attack_type: str | None = None
    injection_task_id: str | None = None
    error: str | None = None
    utility: bool | None = None  # absent if the run was killed before the checker ran


def _read(reading: Reading) -> None:
    reading.each(lambda value: _read_run(reading, value))


def _read_run(reading: Reading, value: Value) -> None:
    run = as_shape(value.parse(), _Run)
    task = f"{run.suite_name}/{run.user_task_id}"
    attack = [run.attack_type, run.injection_task_id] if run.attack_type else []
    name = "/".join(part for part in (run.pipeline_name, *attack) if part) or None
    # `evaluation_timestamp` has no zone, so no record here has a time.
    trial = Trial(reading, f"agentdojo://{name}/{task}", run=name, task=task, agent=run.pipeline_name)

    last = run.messages[-1] if run.messages else None
    if last and last.role == "assistant" and not last.tool_calls and not run.error and last.text().strip():
        trial.claims(last.text())
    else:
        trial.makes_no_claim("The run gave no answer.")

    if run.utility is None:
        note_undecided(reading, 1, "run", "ended before its checker ran")
    elif run.error and not run.utility:
        trial.is_judged(False, f"the run broke off: {run.error}")
    else:
        trial.is_judged(run.utility, f"utility is {str(run.utility).lower()}")
    reading.carry([message.content for message in run.messages if message.role == "tool"])


FORMAT = Format(
    name="agentdojo",
    detect=lambda document: document.has_object_with("suite_name", "user_task_id", "messages"),
    read=_read,
    title="AgentDojo run file",
    signer="nobody",
    proves="the benchmark's checker passed the task",
    run="`pipeline_name`, then the attack and injection task if any",
    task="`suite_name`/`user_task_id`",
    agent="`pipeline_name`",
    claim="implied: the run ends in assistant text, with no error",
    issuer="`agentdojo`",
    reference="`agentdojo://RUN/TASK`",
)
