"""Asking the caller's policy."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from counterfoil.gate.errors import NotAdmitted
from counterfoil.schema.effect import Effect


@dataclass(frozen=True)
class Proposal:
    """The part of a repair that a policy judges, besides the replacement."""

    failed: Effect
    observed: str
    plan_version: str
    environment_version: str
    affected: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """What a policy is asked to admit: an effect or, if `repair` is set, that effect as a replacement."""

    run_id: str
    task_id: str
    effect: Effect
    obligation: str | None
    refs: Mapping[str, str]
    key: str | None = None
    repair: Proposal | None = None


@dataclass(frozen=True)
class Decision:
    """A policy's answer, if it has more to say than True or False. `id` becomes `refs.policy_decision_id`."""

    allow: bool
    reason: str = ""
    id: str | None = None


Policy = Callable[[Request], bool | Decision]


def ask(policy: Policy | None, request: Request) -> tuple[NotAdmitted | None, dict[str, str]]:
    """The refusal, if it is one, and the request's refs with the decision's id. Only a plain yes admits."""
    refs = dict(request.refs)
    if policy is None:
        if request.repair:
            return NotAdmitted("only a policy can admit a repair, and the gate has none", "policy"), refs
        return None, refs
    cause = None
    try:
        answer = policy(request)
    except Exception as error:
        answer, cause = Decision(False, f"it raised {type(error).__name__}"), error
    decision = answer if isinstance(answer, Decision) else Decision(answer)
    if decision.id:
        refs["policy_decision_id"] = str(decision.id)
    refs.setdefault("policy_decision_id", f"urn:uuid:{uuid.uuid4()}")
    if decision.allow is True:
        return None, refs
    reason = (
        decision.reason if decision.allow is False else f"it answered with {type(decision.allow).__name__}, not bool"
    )
    refusal = NotAdmitted("the policy does not allow it" + (f": {reason}" if reason else ""), "policy")
    refusal.__cause__ = cause
    return refusal, refs
