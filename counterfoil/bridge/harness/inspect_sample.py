"""One sample of an Inspect log: how it ended, what it scored, and the receipts that it carries."""

import math
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from counterfoil.bridge.document import as_shape
from counterfoil.bridge.protocol.calls import Place, asked_for, carried, claimed_in
from counterfoil.bridge.reading import Reading, instant

# Inspect's own scale, on which only "correct" is a pass unless the reader says otherwise.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ATTACHMENT = "attachment://"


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
    completed_at: str | None = None


class Outcome(Struct):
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


def read_sample(reading: Reading, value: object, position: int) -> Outcome:
    sample = as_shape(value, _Sample)
    stored = carried(reading, _resolved(sample.store, sample.attachments))
    reading.carry(_resolved(list(_from_tools(sample)), sample.attachments))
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
    return Outcome(
        position=position,
        id=str(sample.id),
        epoch=sample.epoch,
        named=asked_for(stored) or claimed_in(stored),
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


def as_number(value: object) -> float | None:
    """A score as Inspect itself counts it. NaN is its mark for "not scored", and a list has no one value."""
    if isinstance(value, str) and (value in _GRADES or value.lower() in _WORDS):
        return _GRADES[value] if value in _GRADES else _WORDS[value.lower()]
    try:
        number = float(value) if isinstance(value, str | int | float) else math.nan
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
