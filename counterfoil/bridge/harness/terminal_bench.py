"""Results of Terminal-Bench, which came before Harbor and is read as the same format."""

from msgspec import Struct

from counterfoil.bridge.document import as_shape
from counterfoil.bridge.harness.trial import RETURNED, Trial, require_few
from counterfoil.bridge.reading import Reading, instant, shortened
from counterfoil.schema.body import TESTIMONY, Name


class _Result(Struct):
    trial_name: Name
    task_id: Name
    is_resolved: bool | None
    failure_mode: str
    id: str = ""
    agent_ended_at: str | None = None
    test_ended_at: str | None = None


class _Run(Struct):
    results: list[object]


class _Plan(Struct):
    run_id: Name
    n_attempts: int
    task_ids: list[Name] | None


def read_run(reading: Reading, value: object) -> None:
    """The run's file repeats each trial's own, member for member, so the two give the same records."""
    for result in as_shape(value, _Run).results:
        read_trial(reading, result)


def read_trial(reading: Reading, value: object) -> None:
    result = as_shape(value, _Result)
    # A trial's name has only the run's label, which two runs may share.
    trial = Trial(reading, f"harbor://{result.trial_name}/{result.id}", run=result.trial_name, task=result.task_id)
    if result.failure_mode in ("unset", "none"):
        trial.claims(RETURNED, time=instant(result.agent_ended_at))
    else:
        trial.makes_no_claim(f"The trial ended with {result.failure_mode}.")
    if result.is_resolved is None:
        trial.is_left_unjudged("its tests gave no result")
    else:
        words = "it is resolved" if result.is_resolved else "it is unresolved"
        trial.is_judged(result.is_resolved, words, time=instant(result.test_ended_at), evidence_type="test_result")
    reading.details(result.trial_name)


def read_plan(reading: Reading, value: object) -> None:
    """The results are rewritten after each trial, so only `run_metadata.json` shows that a run was cut short."""
    plan = as_shape(value, _Plan)
    if plan.task_ids is None:
        reading.add("attempted", TESTIMONY, task=None, claim="A run was started, and its tasks are not listed.")
        return
    require_few(len(plan.task_ids) * plan.n_attempts)
    for task in map(shortened, plan.task_ids):
        for attempt in range(1, plan.n_attempts + 1):
            name = f"{task}.{attempt}-of-{plan.n_attempts}.{shortened(plan.run_id)}"
            trial = Trial(reading, f"harbor://{name}", run=name, task=task, summary_of=name)
            trial.makes_no_claim("It was planned, and left no result.")
