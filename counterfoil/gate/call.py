"""One gated call, as a series of callbacks to make. `waiting` makes them, with or without an event loop.

1. Find the operation. If it is confirmed, that is the answer.
2. If it is new or failed, admit it and record the attempt (the first commit), then call `do`.
3. Unless that settled it, call `confirm`. With an attempt already open, call only that.
4. Record how the calls ended, with the receipts taken in (the second commit), and judge.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from counterfoil.attest.issuer import Issuer
from counterfoil.gate import admission, arguments, entries, policy
from counterfoil.gate.entries import Answered, Attempted, Draft, Resent
from counterfoil.gate.errors import EffectFailed, NotAdmitted, OutcomeUnknown
from counterfoil.gate.intake import Intake
from counterfoil.gate.ledger import Ledger
from counterfoil.gate.operation import Operation, Outcome
from counterfoil.gate.policy import Policy, Request
from counterfoil.gate.run import Run
from counterfoil.schema.effect import Effect
from counterfoil.schema.receipt import Attempt, Receipt
from counterfoil.schema.times import SECOND
from counterfoil.verify.contract import Obligation

Callback = Callable[[Attempt], object]

GRACE_SECONDS = 5.0  # how long a callback is still waited for once the run has ended


@dataclass(frozen=True)
class Wish:
    """What the caller of `Gate.run` asked for."""

    task_id: str
    effect: Effect
    do: Callback
    refs: Mapping[str, str]
    confirm: Callback | None = None
    key: str | None = None
    obligation: str | None = None
    idempotent: bool = False
    timeout: float | None = None

    def __post_init__(self) -> None:
        arguments.require_action(self.task_id, self.effect)
        arguments.require_callable(do=self.do, confirm=self.confirm)
        arguments.require_seconds(self.timeout)
        arguments.require_resending(self.idempotent, self.confirm)
        if self.key is not None:
            arguments.require_names(key=self.key)


class Step(NamedTuple):
    name: str
    callback: Callback
    attempt: Attempt
    seconds: float | None


class Reply(NamedTuple):
    """How a callback ended, which is not yet whether anything happened."""

    how: str
    value: object = None
    error: BaseException | None = None


class Answers:
    """What was heard about one attempt, gathered so that it takes one commit."""

    def __init__(self, ledger: Ledger, signer: Issuer, attempt: Attempt, refs: Mapping[str, str]) -> None:
        self.attempt = attempt
        self.error: BaseException | None = None
        self.intake = Intake()
        self._ledger, self._signer, self._refs = ledger, signer, refs
        self._calls: list[str] = []
        self._heard: list[object] = []

    def hear(self, name: str, reply: Reply) -> None:
        # An exception's message may hold a credential, so only its type is recorded.
        self._calls.append(f"{name} {reply.how}" + (f" {type(reply.error).__name__}" if reply.error else ""))
        self._heard.append(reply.value)
        self.error = self.error or reply.error

    def hear_late(self, name: str, reply: Reply) -> None:
        """Record, on its own, what a callback gave after the caller had stopped waiting."""
        late = Answers(self._ledger, self._signer, self.attempt, self._refs)
        late.hear(f"late {name}", reply)
        late.record()

    def outcome(self, run: Run) -> Outcome:
        operation = self._sift(run)
        further = [record for _, record in self.intake.new_to(operation)]
        return operation.outcome_with(further) if further else operation.outcome

    def record(self) -> None:
        if self._calls:
            self._ledger.write(self._signer, self._draft)

    def _sift(self, run: Run) -> Operation:
        operation = run.by_attempt[self.attempt.id]
        while self._heard:
            self.intake.offer(self._heard.pop(0), run, operation)
        return operation

    def _draft(self, run: Run) -> Draft | None:
        operation = self._sift(run)
        receipts = [receipt for receipt, _ in self.intake.new_to(operation)]
        facts = Answered(self.attempt.id, tuple(self._calls), tuple(self.intake.set_aside))
        if not receipts and operation.last_calls == facts.calls + facts.set_aside:
            return None  # asking again and hearing the same adds nothing
        return Draft(
            facts, operation.task_id, "; ".join(facts.calls), refs=self._refs, attached=entries.attach(receipts)
        )


class Call:
    def __init__(self, ledger: Ledger, signer: Issuer, rules: Policy | None, wish: Wish) -> None:
        self.answers: Answers | None = None  # set once there is an attempt to ask about
        self._ledger, self._signer, self._policy, self._wish = ledger, signer, rules, wish
        self._refs = wish.refs
        self._step: Obligation | None = None
        self._operation: Operation | None = None
        self._refusal: NotAdmitted | None = None
        self._had_ended = False

    def steps(self) -> Iterator[Step]:
        """The callbacks to make. Tell `answers` how each ended before asking for the next."""
        wish = self._wish
        attempt, is_mine = self._begin()
        self.answers = Answers(self._ledger, self._signer, attempt, wish.refs)
        if is_mine:
            yield self._calling("do", wish.do)
        if wish.confirm and not self._is_settled():
            yield self._calling("confirm", wish.confirm)
        if wish.idempotent and not is_mine and self._resend():
            yield self._calling("do", wish.do)
            if wish.confirm and not self._is_settled():
                yield self._calling("confirm", wish.confirm)

    def record(self) -> None:
        if self.answers:
            self.answers.record()

    def result(self) -> Receipt:
        """Judged from the ledger alone, so a receipt that is returned has been recorded."""
        assert self.answers is not None
        with self._ledger.reading() as run:
            operation = run.by_attempt[self.answers.attempt.id]
            state, why, evidence, _ = operation.outcome
            if evidence and state == "confirmed":
                return operation.receipts[evidence.id]
            if evidence:
                never = "; it was once confirmed, so it is not tried again" if state == "reversed" else ""
                message = f"{operation} failed: {why}{never}"
                raise EffectFailed(message, operation.attempt, operation.receipts[evidence.id]) from self.answers.error
            detail = "".join(f"; a receipt was set aside: {cause}" for cause in self.answers.intake.set_aside[:1])
            detail += f"; it was not sent again: {self._refusal}" if self._refusal else ""
            message = f"the outcome of {operation} is {state}, so it is not repeated: {why}{detail}"
            raise OutcomeUnknown(message, operation.attempt) from self.answers.error

    def _begin(self) -> tuple[Attempt, bool]:
        """The attempt to ask about, and whether this call recorded it and so is the one to act."""
        try:
            with self._ledger.reading() as run:
                self._had_ended = run.ending() is not None
                key = self._identify(run)
                if self._operation and self._operation.outcome.state != "failed":
                    return self._operation.attempt, False
                admission.require_running(run)
        except NotAdmitted as refusal:
            self._refusal = refusal
            self._ledger.write(self._signer, self._note_refusal)
            raise
        self._ask_policy(key)
        decided = self._refusal
        entry = self._ledger.write(self._signer, lambda run: self._draft_attempt(run, decided))
        if self._refusal:
            if entry and isinstance(entry.facts, entries.Requested):
                raise NotAdmitted(str(self._refusal), self._refusal.code, entry.id)
            raise self._refusal
        if entry:
            assert isinstance(entry.receipt, Attempt)
            return entry.receipt, True
        assert self._operation is not None
        return self._operation.attempt, False

    def _identify(self, run: Run) -> str:
        """Find the obligation and the operation, and return the key."""
        wish, task = self._wish, run.task(self._wish.task_id)
        self._step = admission.step_for(run, task, wish.effect, wish.obligation)
        self._operation = task.operation_for(wish.effect, self._step)
        if self._operation:
            self._step = self._operation.step
        return admission.key_for(run, self._ledger.store, task, wish.effect, self._step, wish.key)

    def _ask_policy(self, key: str | None) -> None:
        wish, step = self._wish, self._step.id if self._step else None
        request = Request(self._ledger.run_id, wish.task_id, wish.effect, step, dict(wish.refs), key)
        self._refusal, self._refs = policy.ask(self._policy, request)

    def _draft_attempt(self, run: Run, policys_refusal: NotAdmitted | None) -> Draft | None:
        wish, task = self._wish, run.task(self._wish.task_id)
        self._refusal = None
        try:
            key = self._identify(run)
            if self._operation and self._operation.outcome.state != "failed":
                return None  # another caller got there first
            if policys_refusal:
                raise policys_refusal
            admission.require_ready(run, task, self._step, self._operation, wish.effect)
        except NotAdmitted as refusal:
            self._refusal = refusal
            return self._note_refusal(run)
        refs, step = dict(self._refs), self._step
        if step and (approval := admission.approval_of(task, step, wish.effect)):
            refs["approval_id"] = approval.id
        if step and (repair := task.last_repair(step.id)):
            refs["repair_id"] = repair.id
        return Draft(Attempted(step.id if step else None), task.id, f"{task.id}: attempted", wish.effect, refs, key)

    def _note_refusal(self, run: Run) -> Draft | None:
        wish, refusal = self._wish, self._refusal
        assert refusal is not None
        if self._step and refusal.code == "approval_pending" and refusal.approval_id is None:
            return admission.request_draft(run.task(wish.task_id), self._step, wish.effect, self._refs)
        return admission.refusal_draft(run, wish.task_id, self._step, wish.effect, refusal, self._refs)

    def _resend(self) -> bool:
        """Sending the open attempt again may be what makes it happen, so it is admitted like a new one."""
        with self._ledger.reading() as run:
            if not self._may_resend(run):
                return False
        assert self.answers is not None
        self._ask_policy(self.answers.attempt.key)
        return not self._refusal and self._ledger.write(self._signer, self._draft_resend) is not None

    def _may_resend(self, run: Run) -> bool:
        assert self.answers is not None
        attempt = self.answers.attempt
        # `do` was written for this call's effect, and must not do that under another effect's key.
        is_same = attempt.effect == self._wish.effect and run.by_attempt[attempt.id].attempt.id == attempt.id
        return is_same and self.answers.outcome(run).is_open

    def _draft_resend(self, run: Run) -> Draft | None:
        assert self.answers is not None
        wish, attempt = self._wish, self.answers.attempt
        if not self._may_resend(run):
            return None
        try:
            admission.require_ready(run, run.task(wish.task_id), self._step, run.by_attempt[attempt.id], wish.effect)
        except NotAdmitted as refusal:
            self._refusal = refusal
            return None
        return Draft(Resent(attempt.id), wish.task_id, "the open attempt is sent again", refs=self._refs)

    def _is_settled(self) -> bool:
        assert self.answers is not None
        with self._ledger.reading() as run:
            return self.answers.outcome(run).state in ("confirmed", "failed")

    def _calling(self, name: str, callback: Callback) -> Step:
        assert self.answers is not None
        limits = [] if self._wish.timeout is None else [self._wish.timeout]
        if self._had_ended:
            limits.append(GRACE_SECONDS)
        elif (left := self._ledger.time_left()) is not None:
            limits.append(max(left, 0) / SECOND + GRACE_SECONDS)
        return Step(name, callback, self.answers.attempt, min(limits, default=None))
