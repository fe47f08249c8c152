"""Inspect AI logs: one evaluation of one task, as `.eval` or `.json`. They are never signed.

The log's `status` and `results` are never a verdict: `success` only means that the evaluation
ran, and the results merge epochs. Each sample of each epoch is read on its own.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from counterfoil.bridge.document import Document, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.harness import inspect_log
from counterfoil.bridge.harness.trial import Trial, choose_score, note_undecided, pass_mark, require_few
from counterfoil.bridge.protocol.calls import Place, asked_for, carried, claimed_in
from counterfoil.bridge.reading import Reading, instant, shortened
from counterfoil.schema.body import Name

# Inspect's own scale, on which only "correct" is a pass unless the reader says otherwise.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ATTACHMENT = "attachment://"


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


class _Score(Struct):
    value: Any


class _Output(Struct):
    completion: str | None = None
    choices: list[dict[str, Any]] = []


class _Sample(Struct):
    id: int | str
    epoch: int
    scores: dict[str, _Score] | None = None
    error: dict[str, Any] | None = None
    limit: dict[str, Any] | None = None
    invalidation: dict[str, Any] | None = None
    output: _Output = field(default_factory=_Output)
    events: list[dict[str, Any]] = []
    messages: list[dict[str, Any]] = []
    store: dict[str, Any] = {}
    attachments: dict[str, str] = {}
    started_at: str | None = None
    completed_at: str | None = None


class _Outcome(Struct):
    """What is kept of a sample until every score's name and scale are known."""

    position: int
    id: str
    epoch: int
    named: Place | None  # the task of the signed attempts or claim in its store
    words: str | None  # None if it did not stop by its own choice
    mishap: str | None  # why no score of it counts
    scores: dict[str, Any]
    claimed_at: int | None
    scored_at: int | None


def _detect(document: Document) -> bool:
    if inspect_log.is_zip(document):
        return inspect_log.is_eval_file(document)
    return any(document.has_object_with("version", "eval", name) for name in ("plan", "samples"))


def _read(reading: Reading) -> None:
    if inspect_log.is_zip(reading.document):
        _read_log(reading, *inspect_log.open_eval(reading.document))
    else:
        reading.each(lambda value: _read_log(reading, *inspect_log.open_json(value.parse())))


def _read_log(reading: Reading, value: Any, samples: inspect_log.Samples) -> None:
    header, outcomes = as_shape(value, _Header), []
    for position, load in enumerate(samples, 1):
        with reading.at(position):
            sample = as_shape(load(), _Sample)
            stored = carried(reading, _resolved(sample.store, sample.attachments))
            reading.carry(_resolved(list(_from_tools(sample)), sample.attachments))
            outcomes.append(_outcome(sample, position, asked_for(stored) or claimed_in(stored)))
    # Samples that name one task between them stay apart, or one's pass would cover for another.
    named = Counter(outcome.named for outcome in outcomes)

    name = choose_score(reading, {name for outcome in outcomes for name in outcome.scores})
    values = [None if name is None or outcome.mishap else outcome.scores.get(name) for outcome in outcomes]
    numbers = [_number(value) for value in values]
    off_scale = [n for n, value in zip(numbers, values, strict=True) if n is not None and value != "P"]
    mark = pass_mark(reading, name, off_scale)

    for outcome, value, number in zip(outcomes, values, numbers, strict=True):
        with reading.at(outcome.position):
            place = outcome.named if named[outcome.named] == 1 else None
            trial = _trial(reading, header.eval, outcome.id, outcome.epoch, place)
            if outcome.words is None:
                trial.makes_no_claim("The sample raised an error or reached a limit.")
            else:
                trial.claims(outcome.words, time=outcome.claimed_at)
            if number is not None:
                trial.is_judged(number >= mark, f"{name} scored it {value}", time=outcome.scored_at)

    mishaps = [outcome.mishap for outcome in outcomes if outcome.mishap]
    for mishap in sorted(set(mishaps)):
        note_undecided(reading, mishaps.count(mishap), "sample", mishap)
    note_undecided(reading, numbers.count(None) - len(mishaps), "sample", "had no score that is a grade or a number")
    _add_unrecorded(reading, header, outcomes)


def _trial(reading: Reading, evaluation: _Evaluation, sample_id: str, epoch: int, place: Place | None = None) -> Trial:
    run, task = shortened(f"{evaluation.task_id}/{epoch}"), shortened(f"{evaluation.task}/{sample_id}")
    place = place or Place(run, task)
    return Trial(reading, f"inspect://{run}/{task}", run=place.run, task=place.task, agent=evaluation.model)


def _add_unrecorded(reading: Reading, header: _Header, outcomes: list[_Outcome]) -> None:
    """A log that was cancelled after its first good sample must not read as all confirmed."""
    planned, epochs = header.eval.dataset.sample_ids, header.eval.config.epochs or 1
    if planned:
        require_few(len(planned) * epochs - len(outcomes))
        recorded = {(outcome.id, outcome.epoch) for outcome in outcomes}
        absent = [
            (str(id), epoch) for epoch in range(1, epochs + 1) for id in planned if (str(id), epoch) not in recorded
        ]
        note_undecided(reading, len(absent), "planned sample", "could not be found in the log")
    else:  # an old log does not list its samples
        is_short = header.status != "success" or (header.results and header.results.total_samples > len(outcomes))
        absent = [("(unrecorded samples)", 1)] if is_short else []
    for sample_id, epoch in absent:
        _trial(reading, header.eval, sample_id, epoch).makes_no_claim("The log has no record of it.")
    if header.status != "success":
        reading.note(f"the evaluation did not finish: its status is {header.status!r:.40}", code="incomplete_evidence")


def _outcome(sample: _Sample, position: int, named: Place | None) -> _Outcome:
    scores: dict[str, Any] = {}
    for name, score in (sample.scores or {}).items():
        is_several = isinstance(score.value, dict)
        scores.update(
            {f"{name}.{key}": part for key, part in score.value.items()} if is_several else {name: score.value}
        )
    mishap = "raised an error" if sample.error is not None else None
    if sample.invalidation is not None:
        mishap = "had been marked as invalid"
    words, claimed_at = _last_words(sample)
    stopped_by_itself = sample.error is None and sample.limit is None
    return _Outcome(
        position=position,
        id=str(sample.id),
        epoch=sample.epoch,
        named=named,
        words=words if stopped_by_itself else None,
        mishap=mishap,
        scores=scores,
        claimed_at=claimed_at,
        scored_at=instant(sample.completed_at),
    )


def _last_words(sample: _Sample) -> tuple[str, int | None]:
    """The stock agent takes its `submit` call out of the messages, so it is looked for among the events.

    Even that only implies a claim: an agent also submits "I could not do it".
    """
    for event in reversed(sample.events):
        if event.get("event") == "tool" and event.get("function") == "submit":
            return _text(_resolved(event.get("result"), sample.attachments)), instant(event.get("timestamp"))
    said = sample.output.completion
    if said is None and sample.output.choices:  # old logs have no `completion`
        said = sample.output.choices[0]["message"]["content"]
    replies = [event for event in sample.events if event.get("event") == "model"]
    return _text(_resolved(said, sample.attachments)), instant(replies[-1].get("completed")) if replies else None


def _text(content: object) -> str:
    if isinstance(content, list):
        return "".join(_text(block.get("text") if isinstance(block, dict) else block) for block in content)
    return "" if content is None else str(content)


def _from_tools(sample: _Sample) -> Iterator[Any]:
    """What tools returned or noted. The model's own words are not searched for receipts."""
    for event in sample.events:
        if event.get("event") == "info":
            yield event.get("data")
        elif event.get("event") == "tool" and event.get("function") != "submit":
            yield event.get("result")
    for message in sample.messages:
        if message.get("role") == "tool" and message.get("function") != "submit":
            yield message.get("content")


def _resolved(value: Any, attachments: dict[str, str]) -> Any:
    """Put back the long strings that the log keeps apart."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {name: _resolved(member, attachments) for name, member in value.items()}
    return value


def _number(value: object) -> float | None:
    """A score as Inspect itself counts it. NaN is its mark for "not scored", and a list has no one value."""
    if isinstance(value, str) and (value in _GRADES or value.lower() in _WORDS):
        return _GRADES[value] if value in _GRADES else _WORDS[value.lower()]
    try:
        number = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


FORMAT = Format(
    name="inspect",
    detect=_detect,
    read=_read,
    title="Inspect AI log (.eval or .json)",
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
