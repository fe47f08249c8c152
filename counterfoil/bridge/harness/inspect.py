"""Inspect AI logs: one evaluation of one task, as `.eval` or `.json`. They are never signed.

The log's `status` and `results` are never a verdict: `success` only means that the evaluation
ran, and the results merge epochs. Each sample of each epoch is read on its own.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from counterfoil.bridge.document import Document, Value, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.harness import inspect_log
from counterfoil.bridge.harness.inspect_sample import Outcome, as_number, read_sample
from counterfoil.bridge.harness.trial import Trial, choose_score, note_if_empty, note_undecided, pass_mark, require_few
from counterfoil.bridge.protocol.calls import Place
from counterfoil.bridge.reading import Reading, shortened
from counterfoil.schema.body import Name

_SET = ("eval_set_id", "tasks")  # the members of `eval-set.json`


class _Dataset(Struct):
    sample_ids: list[int | str] | None = None


class _Config(Struct):
    epochs: Annotated[int, Meta(ge=1)] | None = None


class _Evaluation(Struct):
    task: Name
    task_id: Name  # stays the same when the evaluation is retried, unlike `eval_id` and `run_id`
    model: str | None = None
    dataset: _Dataset = field(default_factory=_Dataset)
    config: _Config = field(default_factory=_Config)


class _Results(Struct):
    total_samples: int = 0


class _Header(Struct):
    eval: _Evaluation
    status: str = "started"
    results: _Results | None = None


class _Planned(Struct):
    task_id: Name
    name: str | None = None
    model: str | None = None


class _Set(Struct):
    tasks: list[_Planned]


class _Log(Struct):
    """What is kept of a log until the others are read, since a retry completes the log that it retries."""

    evaluation: _Evaluation
    samples: list[tuple[Place, Outcome, tuple[bool, str] | None]]  # each with its verdict, and that in words
    absent: list[Place]


def _detect(document: Document) -> bool:
    if inspect_log.is_zip(document):
        return inspect_log.is_eval_file(document)
    is_log = any(document.has_object_with("version", "eval", name) for name in ("plan", "samples"))
    return is_log or document.has_object_with(*_SET)


def _read(reading: Reading) -> None:
    if inspect_log.is_zip(reading.document):
        _read_log(reading, *inspect_log.open_eval(reading.document))
    else:
        reading.each(lambda value: _read_json(reading, value))
    note_if_empty(reading)


def _read_json(reading: Reading, value: Value) -> None:
    parsed = as_shape(value.parse(), dict[str, Any])
    if "eval" not in parsed and all(name in parsed for name in _SET):
        reading.kept.append(as_shape(parsed, _Set))
    else:
        _read_log(reading, *inspect_log.open_json(parsed))


def _read_log(reading: Reading, value: Any, samples: inspect_log.Samples) -> None:
    header, outcomes = as_shape(value, _Header), []
    for position, load in enumerate(samples, 1):
        with reading.at(position):
            outcomes.append(read_sample(reading, load(), position))
    places = [_place(header.eval, outcome.id, outcome.epoch) for outcome in outcomes]
    judged = list(zip(places, outcomes, _verdicts(reading, outcomes), strict=True))
    absent = _absent(header, places)
    if judged or absent:
        reading.kept.append(_Log(header.eval, judged, absent))
    if header.status != "success":
        reading.note(f"the evaluation did not finish: its status is {header.status!r:.40}", code="incomplete_evidence")


def _place(evaluation: _Evaluation, sample_id: str, epoch: int) -> Place:
    return Place(shortened(f"{evaluation.task_id}/{epoch}"), shortened(f"{evaluation.task}/{sample_id}"))


def _verdicts(reading: Reading, outcomes: list[Outcome]) -> list[tuple[bool, str] | None]:
    name = choose_score(reading, {name for outcome in outcomes for name in outcome.scores})
    values = [None if name is None or outcome.mishap else outcome.scores.get(name) for outcome in outcomes]
    scores = [(value, as_number(value)) for value in values]
    mark = pass_mark(reading, name, (number for value, number in scores if number is not None and value != "P"))
    verdicts = [None if number is None else (number >= mark, f"{name} scored it {value}") for value, number in scores]

    mishaps = [outcome.mishap for outcome in outcomes if outcome.mishap]
    for mishap in sorted(set(mishaps)):
        note_undecided(reading, mishaps.count(mishap), "sample", mishap)
    note_undecided(reading, verdicts.count(None) - len(mishaps), "sample", "had no score that is a grade or a number")
    return verdicts


def _absent(header: _Header, recorded: list[Place]) -> list[Place]:
    """A log that was cancelled after its first good sample must not read as all confirmed."""
    ids, epochs = header.eval.dataset.sample_ids, header.eval.config.epochs or 1
    if not ids:  # an old log does not list its samples
        is_short = header.status != "success" or (header.results and header.results.total_samples > len(recorded))
        return [_place(header.eval, "(unrecorded samples)", 1)] if is_short else []
    require_few(len(ids) * epochs - len(recorded))
    planned = (_place(header.eval, str(id), epoch) for epoch in range(1, epochs + 1) for id in ids)
    present = set(recorded)
    return [place for place in planned if place not in present]


def _relate(readings: Sequence[Reading]) -> None:
    logs = [(reading, kept) for reading in readings for kept in reading.kept if isinstance(kept, _Log)]
    places = _Places([(own, outcome.named) for _, log in logs for own, outcome, _ in log.samples])
    for reading, log in logs:
        _add_log(reading, log, places)
    logged = {log.evaluation.task_id for _, log in logs}
    for reading in readings:
        planned = (task for kept in reading.kept if isinstance(kept, _Set) for task in kept.tasks)
        _add_unlogged(reading, [task for task in planned if task.task_id not in logged])


class _Places:
    """The task of each sample. Samples that name one between them stay apart, or one's pass would cover for another."""

    def __init__(self, samples: list[tuple[Place, Place | None]]) -> None:
        self.recorded = {own for own, _ in samples}
        # A try that broke off before it named its task follows the retry.
        self._retried = {own: named for own, named in sorted(samples, key=repr) if named}
        self._sharers: dict[Place, set[Place]] = defaultdict(set)
        for own, named in samples:
            self._sharers[named or self._retried.get(own, own)].add(own)

    def of(self, own: Place, named: Place | None) -> Place:
        place = named or self._retried.get(own, own)
        return place if len(self._sharers[place]) == 1 else own


def _add_log(reading: Reading, log: _Log, places: _Places) -> None:
    for own, outcome, verdict in log.samples:
        with reading.at(outcome.position):
            trial = _trial(reading, own, places.of(own, outcome.named), log.evaluation.model)
            if outcome.words is None:
                trial.makes_no_claim("The sample raised an error or reached a limit.")
            else:
                trial.claims(outcome.words, time=outcome.claimed_at)
            if verdict:
                trial.is_judged(*verdict, time=outcome.scored_at)
    absent = [own for own in log.absent if own not in places.recorded]
    for own in absent:
        _trial(reading, own, own, log.evaluation.model).makes_no_claim("The log has no record of it.")
    if log.evaluation.dataset.sample_ids:
        note_undecided(reading, len(absent), "planned sample", "could not be found in the log")


def _add_unlogged(reading: Reading, tasks: list[_Planned]) -> None:
    for task in tasks:
        own = Place(task.task_id, f"{task.name or task.task_id}/(no log)")
        _trial(reading, own, own, task.model).makes_no_claim("It was planned, and left no log.")
    note_undecided(reading, len(tasks), "planned evaluation", "left no log")


def _trial(reading: Reading, own: Place, place: Place, model: str | None) -> Trial:
    return Trial(reading, f"inspect://{own.run}/{own.task}", run=place.run, task=place.task, agent=model)


FORMAT = Format(
    name="inspect",
    detect=_detect,
    read=_read,
    relate=_relate,
    title="Inspect AI log (.eval or .json), or eval-set.json",
    signer="nobody",
    proves="a scorer passed the sample",
    run="that of a signed attempt or claim in the store; else `eval.task_id`/`epoch`",
    task="likewise; else `eval.task`/the sample's `id`",
    agent="`eval.model`",
    claim="implied: the sample ended with no error and no limit",
    issuer="`inspect`",
    reference="`inspect://TASK_ID/EPOCH/TASK/SAMPLE`",
    suffixes=(".eval", ".json"),
)
