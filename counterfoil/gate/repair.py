"""Replacing a failed step, within what the contract asks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from counterfoil.attest.issuer import Issuer
from counterfoil.gate import admission, policy
from counterfoil.gate.entries import Draft, Held, Repaired
from counterfoil.gate.errors import NotAdmitted, OutcomeUnknown
from counterfoil.gate.ledger import Ledger
from counterfoil.gate.operation import Operation
from counterfoil.gate.policy import Policy, Proposal, Request
from counterfoil.gate.run import Run
from counterfoil.gate.task import Repair, Task
from counterfoil.schema.effect import Effect


@dataclass
class Repairing:
    """One request for a repair. `carry_out` returns the recorded repair, or raises."""

    task_id: str
    step: str
    observed: str
    replacement: Effect
    plan_version: str
    environment_version: str
    also: Sequence[str]
    refs: Mapping[str, str]
    _obstacle: NotAdmitted | OutcomeUnknown | None = None
    _judged: str | None = None  # the failed attempt that the policy was asked about

    def carry_out(self, ledger: Ledger, signer: Issuer, rules: Policy | None) -> Repair:
        refusal = None
        with ledger.reading() as run:
            request = self._request(run)
        if request:
            refusal, self.refs = policy.ask(rules, request)
        ledger.write(signer, lambda run: self._draft(run, refusal))
        if self._obstacle:
            raise self._obstacle
        with ledger.reading() as run:
            repairs = run.task(self.task_id).repairs
            return next(r for r in reversed(repairs) if (r.step, r.replacement) == (self.step, self.replacement))

    def _request(self, run: Run) -> Request | None:
        """What to ask the policy, unless the answer would make no difference."""
        task = run.task(self.task_id)
        try:
            if self._is_recorded(task):
                return None
            operation = self._failed_operation(run, task)
        except NotAdmitted:
            return None
        self._judged = operation.attempt.id
        proposal = Proposal(
            operation.effect, self.observed, self.plan_version, self.environment_version, self._region(task)
        )
        return Request(run.id, task.id, self.replacement, self.step, dict(self.refs), repair=proposal)

    def _draft(self, run: Run, policys_refusal: NotAdmitted | None) -> Draft | None:
        task, self._obstacle = run.task(self.task_id), None
        if self._is_recorded(task):
            return None
        try:
            operation = self._failed_operation(run, task)
            if policys_refusal:
                raise policys_refusal
            if self._judged != operation.attempt.id:
                raise NotAdmitted(f"{self.step!r} was tried again while its repair was being judged", "not_repairable")
        except NotAdmitted as refusal:
            self._obstacle = refusal
            return admission.refusal_draft(
                run, task.id, task.steps.get(self.step), self.replacement, refusal, self.refs
            )
        region = self._region(task)
        tried = {step: task.by_step[step] for step in region if step in task.by_step}
        if unknown := [o for o in tried.values() if o.outcome.state in ("unknown", "disputed")]:
            message = f"the repair of {self.step!r} waits until the outcome of {unknown[0]} is known"
            self._obstacle = OutcomeUnknown(message, unknown[0].attempt)
            hold = Held(self.step, region, tuple(operation.attempt.id for operation in unknown))
            return None if hold in task.holds else Draft(hold, task.id, message, self.replacement, self.refs)
        kept = tuple(step for step, operation in tried.items() if operation.outcome.state == "confirmed")
        facts = Repaired(self.step, operation.attempt.id, self.plan_version, self.environment_version, region, kept)
        return Draft(facts, task.id, self.observed, self.replacement, self.refs)

    def _region(self, task: Task) -> tuple[str, ...]:
        return task.downstream({self.step, *self.also})

    def _is_recorded(self, task: Task) -> bool:
        """After a restart the same repair is asked for again, and must not make everything stale twice."""
        last = task.last_repair(self.step)
        if last is None or last.replacement != self.replacement or not set(self.also) <= set(last.affected):
            return False
        operation = task.by_step[self.step]
        return operation.attempt.id == last.attempt_id or operation.outcome.state != "failed"

    def _failed_operation(self, run: Run, task: Task) -> Operation:
        """The step's operation, if it failed or may yet turn out to have."""
        admission.require_running(run)
        # The replacement meets the same obligation: the export is judged by the reader's own contract.
        admission.step_for(run, task, self.replacement, self.step)
        if strangers := [step for step in self.also if step not in task.steps]:
            raise NotAdmitted(f"the task {task.id!r} has no obligation {admission.names(strangers)}", "not_in_contract")
        operation = task.by_step.get(self.step)
        if operation is None or operation.outcome.state in ("confirmed", "reversed"):
            cause = "was never tried" if operation is None else "has taken effect, and that is kept"
            raise NotAdmitted(f"only a failed step can be repaired, and {self.step!r} {cause}", "not_repairable")
        return operation
