"""The state of one task, from its own records (rules V1 to V11).

The result never depends on the order of the records, and takes time in proportion to their number.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from counterfoil.schema.body import TESTIMONY
from counterfoil.verify import disputes, obligations, standing
from counterfoil.verify.attempts import open_attempts
from counterfoil.verify.contract import Contract, ListedTask
from counterfoil.verify.disputes import Objection
from counterfoil.verify.effects import terms
from counterfoil.verify.record import Record
from counterfoil.verify.support import RANK, Support, as_backer, support_of

State = Literal["confirmed", "failed", "disputed", "attempted", "claimed", "missing"]

_COPY_RANK = {"rejected": 0, "ignored": 1, "accepted": 2}


def is_left_out(record: Record, contract: Contract) -> bool:
    """Rule C1: the contract ignores this record's action, and it is not a claim."""
    if record.source == TESTIMONY and record.stage in ("claimed", "confirmed"):
        return False
    return any(name == "action" and value in contract.ignore for name, value in terms(record.effect))


class Verdict:
    """Judges one task. `listed` is its entry in the contract; `under_contract` is whether there is one."""

    def __init__(
        self, records: Sequence[Record], listed: ListedTask | None = None, *, under_contract: bool = False
    ) -> None:
        self.accepted: list[Record] = []
        self.testimony: list[Record] = []
        self.attempts: list[Record] = []
        self.evidence: list[Record] = []  # every pass and failure, whether it stands or not
        self.claims: list[Record] = []
        self.tainting: list[Record] = []
        self.has_ignored = False
        self.counting: list[Record] = []
        self.failures: list[Record] = []  # those that stand
        self.open: list[Record] = []
        self.disputes: list[Objection] = []
        self.self_confirmations: list[Objection] = []
        self.remaining: list[str] = []
        self._listed = listed
        self._all_passes: list[Record] = []
        self._all_failures: list[Record] = []
        self._sort(_without_copies(records) if len(records) > 1 else records)
        self._weigh(under_contract)
        self.support = self._support()
        self.state, self.why = self._state()

    def _sort(self, records: Iterable[Record]) -> None:
        """Put each record in its role, and apply rule V7."""
        for record in records:
            stage, is_testimony = record.stage, record.source == TESTIMONY
            if is_testimony and stage in ("claimed", "confirmed"):
                self.claims.append(record)
            if record.status == "accepted":
                self.accepted.append(record)
                if is_testimony:
                    self.testimony.append(record)
                if stage == "attempted":
                    self.attempts.append(record)
                elif not is_testimony:
                    self.evidence.append(record)
                    (self._all_passes if stage == "confirmed" else self._all_failures).append(record)
            elif record.status == "ignored":
                self.has_ignored = True
                if stage == "failed":
                    self.tainting.append(record)
            else:
                self.tainting.append(record)
                if stage == "confirmed" and not is_testimony:
                    self.claims.append(record)

    def _weigh(self, under_contract: bool) -> None:
        listed = self._listed if self._listed and self._listed.obligations else None
        all_passes = self._all_passes
        matches = {record.id: listed.matching(record) for record in all_passes} if listed else {}

        passes: list[Record] = []
        for record in standing.latest(self.evidence):  # V1
            (passes if record.stage == "confirmed" else self.failures).append(record)
        if passes:
            self._count(passes)  # V2
        if self.failures and self.counting:
            self.failures = standing.uncured(self.failures, self.counting, listed, matches)  # V3
        if self.failures and listed:
            self.failures = standing.without_wrong_tries(self.failures, all_passes, listed)  # C8
        if len(passes) > 1:
            self.disputes += disputes.duplicates(passes, matches)  # V4
        if self.attempts:
            self.open = open_attempts(self.attempts, self.counting, self._all_failures, self.failures)  # V5
            self.disputes += disputes.not_as_attempted(passes, self.attempts)  # V6
        if passes and self.failures:
            self.disputes.append(_conflict(_first(passes), _first(self.failures)))
        if listed:
            self.disputes += obligations.unasked(passes, matches)  # C3, C5
            self.disputes += obligations.out_of_order(all_passes, listed, matches)  # C7
            self.remaining = obligations.remaining(self.counting, listed, matches)  # C9
        elif under_contract and self._listed is None:
            self.disputes += obligations.unlisted(passes)  # C2

    def _count(self, passes: list[Record]) -> None:
        """Rule V2: nobody confirms their own work. Only a signed record can disqualify a signed pass."""
        agents, speakers = set(), set()
        for record in self.accepted:
            if record.agent_id is not None:
                agents.add((record.signed, record.agent_id))
            elif record.signed and record.source == TESTIMONY:
                speakers.add(record.issuer)
        for record in passes:
            issuer = record.issuer
            has_spoken = issuer in speakers and (record.signed or record.moved)
            if has_spoken or (True, issuer) in agents or (record.signed, issuer) in agents:
                self.claims.append(record)
                message = f"{issuer!r} did the work, so its own confirmation is only a claim"
                self.self_confirmations.append(Objection("self_confirmation", message, record))
            else:
                self.counting.append(record)

    def _support(self) -> Support:
        """Rule V9."""
        support = support_of(map(as_backer, self.counting))
        if self.failures and RANK[support] < RANK["system"]:
            return "system" if any(record.signed for record in self.failures) else "unsigned"
        return "testimony" if support == "none" and (self.claims or self.testimony) else support

    def _state(self) -> tuple[State, str]:
        """Rule V8: the first row that fits, and the reason in words."""
        if self.disputes:
            return "disputed", min((dispute.code, dispute.message) for dispute in self.disputes)[1]
        if self.failures and not self.open:
            return "failed", _reported_failure(_first(self.failures))
        obstacle = self._obstacle()
        if self.counting and not obstacle:
            return "confirmed", ""
        admissions = [record for record in self.testimony if record.stage == "failed"]
        if admissions and not (self.claims or self.open or self._all_passes or self.has_ignored):
            return "failed", _reported_failure(_first(admissions))
        if self.has_ignored and not self.counting:
            return "attempted", "its evidence is unsigned, and was ignored"
        if self.self_confirmations and not self.counting:
            obstacle = min(objection.message for objection in self.self_confirmations)
        if self.evidence or self.attempts:
            return "attempted", obstacle or f"nobody {'but the agent ' if self.claims else ''}says how it ended"
        if self.claims:
            return "claimed", obstacle if self.tainting else "there is only the agent's word"
        return "missing", obstacle if self.tainting else "there is no record of it"

    def _obstacle(self) -> str:
        """What keeps a counting pass from confirming the task, if anything does."""
        if self.tainting:
            fault = _first(self.tainting).fault
            return f"one of its records was rejected ({fault.code})" if fault else "an unsigned record says it failed"
        if self.open:
            attempt = _first(self.open)
            return f"the attempt {attempt.key or attempt.target!r} has no known outcome"
        if self.remaining:
            more = f" and {len(self.remaining) - 3} more" if len(self.remaining) > 3 else ""
            return f"the contract still asks for {', '.join(map(repr, self.remaining[:3]))}{more}"
        if self._listed and RANK[self.support] < RANK[self._listed.support]:
            return f"the contract asks for {self._listed.support} support, and it has {self.support}"
        return ""

    def agent_id(self) -> str | None:
        """Rule V10."""
        named = [record for record in self.accepted if record.agent_id]
        if len(names := {record.agent_id for record in named}) == 1:
            return names.pop()
        return _first([record for record in named if record.signed] or named).agent_id if named else None

    def latency(self) -> int | None:
        """Rule V11: microseconds from a confirmed task's first testimony or attempt to its last pass."""
        if self.state != "confirmed" or not (self.testimony or self.attempts):
            return None
        starts = [record.time for record in self.testimony + self.attempts if record.time is not None]
        ends = [record.time for record in self.counting if record.time is not None]
        return max(0, max(ends) - min(starts)) if starts and ends else None


def _without_copies(records: Sequence[Record]) -> Sequence[Record]:
    """Rule R14: copies of one id count once. A bad copy never hides a good one, nor an ignored one a bad one."""
    if len({record.id for record in records}) == len(records):
        return records
    best = {record.id: record for record in sorted(records, key=_copy_rank)}
    unexcused = {r.id: r for r in sorted(records, key=_copy_rank) if r.fault and best[r.id].status == "ignored"}
    return [*best.values(), *unexcused.values()]


def _copy_rank(record: Record) -> tuple[int, bool, str]:
    return _COPY_RANK[record.status], record.signed, record.fault.code if record.fault else ""


def _first(records: list[Record]) -> Record:
    """The earliest, with those that have no time last, and then the lower id."""
    if len(records) == 1:
        return records[0]
    return min(records, key=lambda record: (record.time is None, record.time or 0, record.id))


def _conflict(success: Record, failure: Record) -> Objection:
    message = f"{success.issuer!r} confirms it, but {_reported_failure(failure)}"
    return Objection("conflicting_evidence", message, failure)


def _reported_failure(failure: Record) -> str:
    return f"{failure.issuer!r} says it failed" + (f": {failure.reason[:200]}" if failure.reason else "")
