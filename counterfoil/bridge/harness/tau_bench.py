"""Results of tau-bench (an array of trials) and tau2-bench (one object of simulations). They are never signed."""

import math
from collections import Counter
from hashlib import sha256
from typing import Annotated, Any

from msgspec import Meta, Struct

from counterfoil.bridge.document import Document, Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.harness.trial import Trial, note_if_empty, note_undecided, require_few
from counterfoil.bridge.reading import Reading, shortened
from counterfoil.schema.body import Name

_TOLERANCE = 1e-6  # the benchmark's own
_STOP = "###STOP###"  # written by the simulated customer, for "thank you" and for "I give up" alike


class _Message(Struct):
    role: str
    content: Any = None
    tool_messages: list[Any] = []


class _FirstTrial(Struct):
    task_id: int | Name
    reward: float
    traj: list[_Message]
    info: dict[str, Any] = {}
    trial: int = 0


class _Reward(Struct):
    reward: float


class _Simulation(Struct):
    task_id: int | Name
    termination_reason: str
    trial: int | None = None
    messages: list[_Message] | None = None
    reward_info: _Reward | None = None


class _Agent(Struct):
    llm: str | None = None
    implementation: str | None = None


class _Environment(Struct):
    domain_name: Name


class _Setup(Struct):
    agent_info: _Agent
    environment_info: _Environment
    num_trials: Annotated[int, Meta(ge=0)] = 1


class _Task(Struct):
    id: int | Name


class _Results(Struct):
    info: _Setup
    tasks: list[_Task]
    simulations: list[Any]


def _detect(document: Document) -> bool:
    return document.has_object_with("task_id", "reward", "traj") or document.has_object_with(
        "info", "tasks", "simulations"
    )


class _Trials:
    """Results name no run, and trial 0 of one file is not trial 0 of another. So the file's digest tells them apart."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._file = sha256(reading.document.data).hexdigest()[:8]
        self._seen: Counter[tuple[int, str]] = Counter()

    def new(self, number: int, task: str, agent: str | None) -> Trial:
        """Two with one number, as in files that were joined, are still two."""
        self._seen[number, task] += 1
        repeat = self._seen[number, task]
        run = f"{self._file}/{number}" + (f".{repeat}" if repeat > 1 else "")
        return Trial(self._reading, f"tau-bench://{run}/{task}", run=run, task=task, agent=agent)


def _read(reading: Reading) -> None:
    trials = _Trials(reading)
    reading.each(lambda value: _read_value(reading, value, trials))
    note_if_empty(reading)


def _read_value(reading: Reading, value: Value, trials: _Trials) -> None:
    parsed = as_shape(value.parse(), dict[str, Any])
    if "simulations" in parsed:
        _read_results(reading, as_shape(parsed, _Results), trials)
        return
    played = as_shape(parsed, _FirstTrial)
    trial = trials.new(played.trial, str(played.task_id), None)
    error = played.info.get("error")
    reading.carry(error)
    _add_ending(reading, trial, played.traj, "error" if error else "user_stop")
    _add_reward(reading, trial, played.reward, f"the run broke off: {error}" if error else None)


def _read_results(reading: Reading, results: _Results, trials: _Trials) -> None:
    setup = results.info
    agent = shortened(setup.agent_info.llm or setup.agent_info.implementation or "") or None
    domain = shortened(setup.environment_info.domain_name)
    recorded, unjudged = set(), 0
    for position, value in enumerate(results.simulations, 1):
        with reading.at(position):
            simulation = as_shape(value, _Simulation)
            number, task = simulation.trial or 0, shortened(f"{domain}/{simulation.task_id}")
            recorded.add((number, task))
            trial = trials.new(number, task, agent)
            _add_ending(reading, trial, simulation.messages or [], simulation.termination_reason)
            if simulation.reward_info:
                _add_reward(reading, trial, simulation.reward_info.reward, None)
            else:
                unjudged += 1
    note_undecided(reading, unjudged, "simulation", "ended with no reward")

    # The file is rewritten after each simulation, so one from a run that was killed is sound, and short.
    require_few(len(results.tasks) * setup.num_trials - len(recorded))
    tasks = [shortened(f"{domain}/{task.id}") for task in results.tasks]
    planned = [(number, task) for task in tasks for number in range(setup.num_trials)]
    absent = [key for key in planned if key not in recorded]
    for number, task in absent:
        trials.new(number, task, agent).makes_no_claim("The file has no record of it.")
    note_undecided(reading, len(absent), "planned simulation", "could not be found in the file")


def _add_ending(reading: Reading, trial: Trial, messages: list[_Message], ending: str) -> None:
    """A transfer to a human also ends as `user_stop`, and is no claim."""
    said = [message.content for message in messages if message.role == "assistant" and isinstance(message.content, str)]
    last = messages[-1] if messages else None
    is_dismissed = ending == "user_stop" and last and last.role == "user" and _STOP in str(last.content)
    if is_dismissed or ending == "agent_stop":
        trial.claims(said[-1] if said else "", implied=ending != "agent_stop")
    else:
        trial.makes_no_claim("Neither the agent nor the customer closed the conversation.")
    reading.carry([[message.content, message.tool_messages] for message in messages if message.role == "tool"])


def _add_reward(reading: Reading, trial: Trial, reward: float, crash: str | None) -> None:
    if not math.isfinite(reward):
        note_undecided(reading, 1, "trial", "has a reward that is not a finite number")
        return
    mark = reading.choices.pass_at
    passed = abs(reward - 1) <= _TOLERANCE if mark is None else reward >= mark
    trial.is_judged(passed and not crash, crash or f"the reward is {reward:g}")


FORMAT = Format(
    name="tau-bench",
    detect=_detect,
    read=_read,
    title="tau-bench and tau2-bench results",
    signer="nobody",
    proves="the benchmark's checker passed the trial",
    run="the start of the file's SHA-256/`trial`",
    task="`task_id`; in tau2-bench, `domain_name`/`task_id`",
    agent="in tau2-bench, `info.agent_info.llm`",
    claim="implied: the customer ends with `###STOP###`; stated: `agent_stop`",
    issuer="`tau-bench`",
    reference="`tau-bench://RUN/TASK`",
)
