"""Which evidence still stands (rules V1 and V3, with C6 and C8 under a contract)."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from counterfoil.verify.contract import ListedTask, Obligation
from counterfoil.verify.effects import Subsets, Terms, key_term, terms
from counterfoil.verify.record import Record

# For each pass, by id, the obligations that it matches.
Matches = Mapping[str, Sequence[Obligation]]


def latest(evidence: list[Record]) -> list[Record]:
    """Rule V1: an issuer's later word on the same reference, key and effect replaces its earlier one."""
    if len(evidence) < 2:
        return evidence
    kept: dict[Hashable, Record] = {}
    for record in sorted(evidence, key=_precedence):
        subject = (record.signed, record.issuer, record.target, record.key, record.effect)
        kept.setdefault(record.id if record.time is None else subject, record)
    return list(kept.values())


def _precedence(record: Record) -> tuple[int, bool, str]:
    return -(record.time or 0), record.stage != "failed", record.id


class _Cures:
    """Enough about the counting passes that did one thing to tell whether any cures a failure."""

    def __init__(self) -> None:
        self._latest: dict[tuple[bool, str], int] = {}
        self._priors: set[str] = set()

    def add(self, record: Record, time: int) -> None:
        self._latest[record.voice] = max(time, self._latest.get(record.voice, time))
        if record.signed and record.prior:
            self._priors.add(record.prior)

    def cure(self, failure: Record) -> bool:
        if failure.time is not None and self._latest.get(failure.voice, failure.time) > failure.time:
            return True
        # Another attempt succeeded. A witness is there to contradict others, so only it can take its word back.
        if failure.prior is None or failure.source == "witness":
            return False
        return any(prior != failure.prior for prior in self._priors)


def uncured(
    failures: list[Record], counting: Sequence[Record], listed: ListedTask | None, matches: Matches
) -> list[Record]:
    """Rule V3: a failure is cured by a pass that did what failed."""
    wants = [terms(failure.effect) or key_term(failure.key) for failure in failures]
    wanted = Subsets(want for want in wants if want)
    cures: dict[Terms | Obligation, _Cures] = defaultdict(_Cures)
    for record in counting:
        if record.time is not None:
            for want in wanted.held_by(terms(record.effect) | key_term(record.key)):
                cures[want].add(record, record.time)
            for obligation in matches.get(record.id, ()):
                cures[obligation].add(record, record.time)

    def is_cured(failure: Record, want: Terms) -> bool:
        asked = listed.asking_for(failure.effect) if listed and failure.effect else ()
        return any(done in cures and cures[done].cure(failure) for done in (want, *asked))

    return [failure for failure, want in zip(failures, wants, strict=True) if not is_cured(failure, want)]


def without_wrong_tries(failures: list[Record], passes: Sequence[Record], listed: ListedTask) -> list[Record]:
    """Rule C8: something that nobody asked for was tried and refused, and nothing happened."""
    targets, keys = {record.target for record in passes}, {record.key for record in passes} - {None}
    effects = {record.effect for record in passes}
    return [
        failure
        for failure in failures
        if failure.effect is None
        or failure.target in targets
        or failure.key in keys
        or failure.effect in effects
        or not listed.contradicts_all(failure.effect)
    ]
