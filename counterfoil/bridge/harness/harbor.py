"""Results of Harbor, and of Terminal-Bench before it. They are never signed.

A job's file sums up the trials whose own files lie beside it. Each trial is counted once, from
its own file if that is there. `trial_uri` and tracebacks hold local paths, and are not read.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.harness import terminal_bench
from counterfoil.bridge.harness.trial import RETURNED, Trial, choose_score, note_if_empty, note_undecided, pass_mark
from counterfoil.bridge.reading import Reading, instant
from counterfoil.schema.body import Name
from counterfoil.schema.errors import malformed

# These are raised after the agent has returned. After any other, it did not stop by its own choice.
_VERIFIER_ERRORS = re.compile(r"Verifier|RewardFile|AddTestsDir")


class _Exception(Struct):
    exception_type: str


class _Step(Struct):
    exception_info: _Exception | None = None


class _Verifier(Struct):
    rewards: dict[str, float] | None = None


class _Model(Struct):
    name: str


class _Agent(Struct):
    name: str
    model_info: _Model | None = None


class _Phase(Struct):
    finished_at: str | None = None


class _Config(Struct):
    job_id: str | None = None


class _TrialFile(Struct):
    task_name: Name
    trial_name: Name
    agent_info: _Agent
    config: _Config | None = None
    verifier_result: _Verifier | None = None
    reward_valid: bool = True  # older files lack it
    exception_info: _Exception | None = None
    step_results: list[_Step] | None = None
    agent_execution: _Phase | None = None
    finished_at: str | None = None


class _Eval(Struct):
    reward_stats: dict[str, dict[str, list[Name]]] = {}  # the trials, by a reward's name and then its value
    exception_stats: dict[str, list[Name]] = {}


class _Stats(Struct):
    evals: dict[str, _Eval]
    n_completed_trials: int | None = None
    n_trials: int = 0  # its older name


class _JobFile(Struct):
    id: Name
    n_total_trials: int
    stats: _Stats
    trial_results: list[object] = []


def _read_trial(reading: Reading, value: object) -> None:
    result = as_shape(value, _TrialFile)
    rewards = (result.verifier_result.rewards if result.verifier_result and result.reward_valid else None) or {}
    name = choose_score(reading, rewards)
    reward = None if name is None else rewards[name]
    mark = pass_mark(reading, name, [] if reward is None else [reward])

    agent, model = result.agent_info.name, result.agent_info.model_info
    trial = _trial(reading, result.trial_name, result.task_name, f"{agent}/{model.name}" if model else agent)
    raised = [result.exception_info, *(step.exception_info for step in result.step_results or ())]
    errors = [error.exception_type for error in raised if error]
    _add_ending(trial, errors, instant(result.agent_execution.finished_at) if result.agent_execution else None)
    if not _add_reward(trial, name, reward, mark, instant(result.finished_at)):
        note_undecided(reading, 1, "trial", "ended with no valid reward")
    reading.details(result.trial_name)
    if not rewards and not errors and result.config:
        reading.details(f"{result.config.job_id} unlisted")


def _read_job(reading: Reading, value: object) -> None:
    job = as_shape(value, _JobFile)
    evals = job.stats.evals
    name = choose_score(reading, {name for stats in evals.values() for name in stats.reward_stats})
    rewards = {key: _by_trial(stats.reward_stats.get(name or "", {})) for key, stats in evals.items()}
    mark = pass_mark(
        reading, name, (_reward(text) for some in rewards.values() for texts in some.values() for text in texts)
    )

    listed = 0
    for key, stats in evals.items():
        agent = key.rpartition("__")[0].replace("__", "/", 1)  # the key is AGENT__MODEL__DATASET
        errors = _by_trial(stats.exception_stats)
        rewarded = (trial for by_value in stats.reward_stats.values() for trial in _by_trial(by_value))
        for trial_name in sorted({*errors, *rewarded}):
            listed += 1
            task = trial_name.rpartition("__")[0] or trial_name  # a trial is named TASK__SUFFIX
            trial = _trial(reading, trial_name, task, agent, summary_of=trial_name)
            _add_ending(trial, errors.get(trial_name, ()), None)
            _add_reward(trial, name, min(map(_reward, rewards[key].get(trial_name, ())), default=None), mark, None)
    for result in job.trial_results:  # older job files hold their trials too
        _read_trial(reading, result)

    # The file has only the number of these. One task stands for them, so that the job is not all confirmed.
    completed = job.stats.n_trials if job.stats.n_completed_trials is None else job.stats.n_completed_trials
    if (unfinished := job.n_total_trials - max(completed, listed)) > 0:
        _trial(reading, job.id, "(unfinished trials)", None).makes_no_claim("The job did not run them to their end.")
        note_undecided(reading, unfinished, "trial", "of the job did not finish")
    if completed > listed:
        trial = _trial(reading, job.id, "(trials with no reward)", None, summary_of=f"{job.id} unlisted")
        trial.makes_no_claim("The job counts them, and does not name them.")


def _reward(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise malformed(f"reward_stats: the reward {text!r:.60} is not a number") from None


def _by_trial(groups: dict[str, list[str]]) -> dict[str, list[str]]:
    labels = defaultdict(list)
    for label, trials in groups.items():
        for trial in trials:
            labels[trial].append(label)
    return labels


def _trial(reading: Reading, name: str, task: str, agent: str | None, *, summary_of: str | None = None) -> Trial:
    return Trial(reading, f"harbor://{name}", run=name, task=task, agent=agent, summary_of=summary_of)


def _add_ending(trial: Trial, errors: Iterable[str], time: int | None) -> None:
    if error := next((error for error in errors if not _VERIFIER_ERRORS.match(error)), None):
        trial.makes_no_claim(f"The trial raised {error}.")
    else:
        trial.claims(RETURNED, time=time)


def _add_reward(trial: Trial, name: str | None, reward: float | None, mark: float, time: int | None) -> bool:
    if reward is None or not math.isfinite(reward):
        return False
    trial.is_judged(reward >= mark, f"{name} is {reward:g}", time=time, evidence_type="test_result")
    return True


_SHAPES: dict[tuple[str, ...], Callable[[Reading, object], None]] = {  # by the members that mark each
    ("trial_name", "task_checksum"): _read_trial,
    ("n_total_trials", "stats"): _read_job,
    ("results", "n_resolved"): terminal_bench.read_run,
    ("trial_name", "is_resolved"): terminal_bench.read_trial,
    ("task_ids", "n_attempts", "dataset_size", "no_rebuild"): terminal_bench.read_plan,
}


def _read(reading: Reading) -> None:
    reading.each(lambda value: _read_value(reading, value))
    note_if_empty(reading)


def _read_value(reading: Reading, value: Value) -> None:
    parsed = as_shape(value.parse(), dict[str, Any])
    for marks, read in _SHAPES.items():
        if all(mark in parsed for mark in marks):
            return read(reading, parsed)
    raise malformed("it is the result of neither a trial nor a job")


FORMAT = Format(
    name="harbor",
    detect=lambda document: any(document.has_object_with(*marks) for marks in _SHAPES),
    read=_read,
    title="Harbor trial or job result, or Terminal-Bench results",
    signer="nobody",
    proves="the task's test script rewarded the trial",
    run="`trial_name`",
    task="`task_name`; in Terminal-Bench, `task_id`",
    agent="`agent_info.name`/its model; none in Terminal-Bench",
    claim="implied: the agent returned with no error or timeout",
    issuer="`harbor`",
    reference="`harbor://RUN`",
)
