"""Which attempts still wait for an answer (rule V5)."""

from collections.abc import Hashable, Sequence

from counterfoil.schema.body import TESTIMONY
from counterfoil.verify.effects import Subsets, key_term, terms
from counterfoil.verify.record import Record


def open_attempts(
    attempts: Sequence[Record],
    counting: Sequence[Record],
    failures: Sequence[Record],
    standing_failures: Sequence[Record],
) -> list[Record]:
    passes = [record for record in counting if record.time is not None]
    refusals = _answering(failures, standing_failures) if failures else []
    by_agents, by_systems = [], []
    for attempt in attempts:
        if attempt.source != TESTIMONY:
            by_systems.append(attempt)
        elif attempt.key:
            by_agents.append(attempt)
    still_open = _unrefused(_undone(by_agents, passes), refusals)
    return still_open + _unsettled(by_systems, passes + refusals) if by_systems else still_open


def _answering(failures: Sequence[Record], standing: Sequence[Record]) -> list[Record]:
    """An observer's "not there" promises nothing about an attempt in flight, so it holds only while it stands."""
    stands = {failure.id for failure in standing}
    return [
        failure
        for failure in failures
        if failure.time is not None
        and (failure.prior or failure.source not in ("durable_record", "witness") or failure.id in stands)
    ]


def _undone(attempts: list[Record], passes: list[Record]) -> list[Record]:
    """Those for which no pass has the key and holds the effect."""
    exact = {(record.key, record.effect) for record in passes}
    attempts = [attempt for attempt in attempts if (attempt.key, attempt.effect) not in exact]
    if not attempts or not passes:
        return attempts
    wants = [terms(attempt.effect) | key_term(attempt.key) for attempt in attempts]
    wanted = Subsets(wants)
    done = {want for key, effect in exact for want in wanted.held_by(terms(effect) | key_term(key))}
    return [attempt for attempt, want in zip(attempts, wants, strict=True) if want not in done]


def _unrefused(attempts: list[Record], refusals: list[Record]) -> list[Record]:
    """Those that no failure with their key names, or follows while naming no attempt."""
    if not attempts or not refusals:
        return attempts
    named = {(failure.key, failure.prior) for failure in refusals}
    last = _last_times([(failure.key, failure) for failure in refusals if failure.prior is None])
    return [a for a in attempts if (a.key, a.id) not in named and not _answered(a, last.get(a.key))]


def _unsettled(attempts: list[Record], answers: list[Record]) -> list[Record]:
    """A system's "pending" waits for a pass or a failure on its key or, lacking one, its reference."""
    by_key = _last_times([(answer.key, answer) for answer in answers])
    by_target = _last_times([(answer.target, answer) for answer in answers])
    return [a for a in attempts if not _answered(a, by_key.get(a.key) if a.key else by_target.get(a.target))]


def _last_times(answers: list[tuple[str | None, Record]]) -> dict[Hashable, int | None]:
    return {subject: record.time for subject, record in sorted(answers, key=lambda pair: pair[1].time or 0)}


def _answered(attempt: Record, time: int | None) -> bool:
    return time is not None and attempt.time is not None and time >= attempt.time
