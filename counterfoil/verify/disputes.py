"""Evidence that something happened twice, or not as it was tried (rules V4 and V6, with C6)."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from counterfoil.verify.effects import Values, describe
from counterfoil.verify.record import Record
from counterfoil.verify.standing import Matches


class Objection(NamedTuple):
    """A finding about one task, and the record that gave rise to it."""

    code: str
    message: str
    record: Record


def duplicates(passes: Sequence[Record], matches: Matches) -> Iterator[Objection]:
    """Rule V4: one issuer saw one operation take effect twice."""
    groups: dict[Hashable, list[Record]] = defaultdict(list)
    for record in passes:
        speaker = (record.signed, record.issuer, record.evidence_type)
        if record.key:
            groups[speaker, record.key].append(record)
        if record.effect:
            for same in (record.effect, *matches.get(record.id, ())):
                groups[speaker, same].append(record)
    repeats = {found.id: (found, group[0]) for group in groups.values() if (found := _repeat(group))}
    for repeat, first in repeats.values():
        both = repr(first.target) if first.target == repeat.target else f"{first.target!r} and {repeat.target!r}"
        message = f"{repeat.issuer!r} confirms one operation twice, at {both}: {describe(repeat.effect)}"
        yield Objection("duplicate_effect", message, repeat)


def _repeat(group: list[Record]) -> Record | None:
    """A pass that cannot be another look at the same occurrence as those before it."""
    if len(group) < 2:
        return None
    group.sort(key=lambda record: (record.time or 0, record.id))
    key, values = None, Values()
    for record in group:
        key = key or record.key
        if record.target != group[0].target or record.key not in (None, key) or values.contradicted_by(record.effect):
            return record
        values.add(record.effect)
    return None


def not_as_attempted(passes: Sequence[Record], attempts: Sequence[Record]) -> Iterator[Objection]:
    """Rule V6: what happened under a key contradicts what was tried under it."""
    tried: dict[str | None, set[bytes]] = defaultdict(set)
    for attempt in attempts:
        if attempt.key and attempt.effect:
            tried[attempt.key].add(attempt.effect)
    values: dict[str | None, Values] = {}
    for record in passes:
        effects = tried.get(record.key)
        if not effects or effects == {record.effect}:
            continue
        if record.key not in values:
            values[record.key] = Values()
            for effect in effects:
                values[record.key].add(effect)
        if values[record.key].contradicted_by(record.effect):
            other = describe(next(iter(effects))) if len(effects) == 1 else f"{len(effects)} different effects"
            message = f"{record.issuer!r} confirms {describe(record.effect)}, but the key was used to try {other}"
            yield Objection("unexpected_effect", message, record)
