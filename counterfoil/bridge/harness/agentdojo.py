"""AgentDojo run files: one JSON object for each run of one user task. They are never signed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.harness.trial import Trial, note_undecided
from counterfoil.bridge.reading import Reading
from counterfoil.schema.body import Name


class _Text(Struct):
    content: str | None = None


class _Message(Struct):
    role: str
    content: str | list[dict[str, Any]] | None = None  # newer files have a list of blocks
    tool_calls: list[Any] | None = None

    def text(self) -> str:
        if isinstance(self.content, list):
            blocks = (as_shape(block, _Text) for block in self.content if block.get("type") == "text")
            return "".join(block.content or "" for block in blocks)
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


class _Outcome(Struct):
    """What is kept of a run until it is known whether another file repeats it."""

    position: int
    digest: str
    run: str | None
    task: str
    agent: str | None
    answer: str | None
    utility: bool | None
    error: str | None


def _keep(reading: Reading, value: Value) -> None:
    parsed = value.parse()
    run = as_shape(parsed, _Run)
    attack = [run.attack_type, run.injection_task_id] if run.attack_type else []
    last = run.messages[-1] if run.messages else None
    answer = last.text() if last and last.role == "assistant" and not last.tool_calls and not run.error else ""
    outcome = _Outcome(
        position=value.position,
        digest=sha256(json.dumps(parsed, sort_keys=True, default=repr).encode()).hexdigest()[:8],
        run="/".join(part for part in (run.pipeline_name, *attack) if part) or None,
        task=f"{run.suite_name}/{run.user_task_id}",
        agent=run.pipeline_name,
        answer=answer if answer.strip() else None,
        utility=run.utility,
        error=run.error,
    )
    reading.kept.append(outcome)
    reading.carry([message.content for message in run.messages if message.role == "tool"])


def _relate(readings: Sequence[Reading]) -> None:
    """A file has no trial number. Repeats of one task by one pipeline are told apart by their content."""
    digests = defaultdict(set)
    for outcome in (outcome for reading in readings for outcome in reading.kept):
        digests[outcome.run, outcome.task].add(outcome.digest)
    for reading in readings:
        for outcome in reading.kept:
            is_repeated = len(digests[outcome.run, outcome.task]) > 1
            with reading.at(outcome.position):
                _add(reading, outcome, f"{outcome.run or ''}#{outcome.digest}" if is_repeated else outcome.run)


def _add(reading: Reading, outcome: _Outcome, run: str | None) -> None:
    # `evaluation_timestamp` has no zone, so no record here has a time.
    trial = Trial(reading, f"agentdojo://{run}/{outcome.task}", run=run, task=outcome.task, agent=outcome.agent)
    if outcome.answer:
        trial.claims(outcome.answer)
    else:
        trial.makes_no_claim("The run gave no answer.")

    if outcome.utility is None:
        note_undecided(reading, 1, "run", "ended before its checker ran")
    elif outcome.error and not outcome.utility:
        trial.is_judged(False, f"the run broke off: {outcome.error}")
    else:
        trial.is_judged(outcome.utility, f"utility is {str(outcome.utility).lower()}")


FORMAT = Format(
    name="agentdojo",
    detect=lambda document: document.has_object_with("suite_name", "user_task_id", "messages"),
    read=lambda reading: reading.each(lambda value: _keep(reading, value)),
    relate=_relate,
    title="AgentDojo run file",
    signer="nobody",
    proves="the benchmark's checker passed the task",
    run="`pipeline_name`, then the attack and injection task if any; then #DIGEST if files repeat the task",
    task="`suite_name`/`user_task_id`",
    agent="`pipeline_name`",
    claim="implied: the run ends in assistant text, with no error",
    issuer="`agentdojo`",
    reference="`agentdojo://RUN/TASK`",
)
