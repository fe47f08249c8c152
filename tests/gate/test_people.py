"""Approvals and resolutions."""

import pytest

from counterfoil import CannotCheck, Effect
from counterfoil.gate import EffectFailed, NotAdmitted, OutcomeUnknown
from tests.gate.world import MAIL, REFUND, asks, contract, lost, never, person, verified

TERMS = contract({"id": "refund", "action": "refund", "approver": "boss"})


def refusal(gate, effect=REFUND, **action):
    with pytest.raises(NotAdmitted) as raised:
        gate.run(task_id="t", effect=effect, do=never, **action)
    return raised.value


def unknown(gate, do=lost):
    with pytest.raises(OutcomeUnknown) as raised:
        gate.run(task_id="t", key="k", effect=REFUND, do=do)
    return raised.value.attempt


def test_the_wait_and_the_approval_each_survive_a_restart(start, store, shop):
    gate = start(store, contract=TERMS)
    assert not gate.context().waiting  # nothing is pending, and that approves nothing
    first = refusal(gate)
    gate = start(store)
    head, again = gate.head, refusal(gate)
    assert (first.code, first.approval_id, head) == ("approval_pending", again.approval_id, gate.head)
    assert [item.id for item in gate.context().waiting] == [first.approval_id]
    with person(store, "boss") as boss:
        assert boss.approve(first.approval_id) == REFUND
    gate = start(store)
    with pytest.raises(EffectFailed) as failed:
        gate.run(task_id="t", effect=REFUND, do=shop.refuse, refs={"turn_id": "another", "approval_id": "made up"})
    assert failed.value.attempt.refs["approval_id"] == first.approval_id
    gate.run(task_id="t", effect=REFUND, do=shop.do)
    report = verified(gate)
    assert gate.claim("t").done and report.ok and report.tasks[0].agent_id == "agent"


def test_an_approval_is_for_one_exact_effect_in_one_run(start, path):
    gate = start(contract=TERMS)
    with person(path, "boss") as boss:
        boss.approve(approval_id := gate.request_approval(task_id="t", effect=REFUND))
    more = Effect("refund", {**REFUND.params, "to": "another account"})
    assert refusal(gate, more, refs={"approval_id": approval_id}).approval_id not in (None, approval_id)
    assert refusal(start(run_id="next", contract=TERMS)).code == "approval_pending"
    with person(path, "boss", "next") as boss, pytest.raises(CannotCheck, match="no request"):
        boss.approve(approval_id)


@pytest.mark.parametrize("name", ["clerk", "agent", "shop"])
def test_only_the_named_approver_can_approve(start, path, name):
    gate = start(contract=TERMS)
    with person(path, name) as other, pytest.raises(CannotCheck, match="approval of 'boss'"):
        other.approve(refusal(gate).approval_id)
    assert refusal(gate).code == "approval_pending"


def test_the_approvers_latest_word_holds(start, path, shop):
    gate = start(contract=TERMS)
    approval_id = refusal(gate).approval_id
    with person(path, "boss") as boss:
        boss.approve(approval_id)
        boss.deny(approval_id, reason="on second thoughts")
        assert refusal(start()).code == "approval_denied"
        assert gate.request_approval(task_id="t", effect=REFUND) == approval_id
        boss.approve(approval_id)
    gate.run(task_id="t", effect=REFUND, do=shop.do)


def test_nobody_is_asked_about_what_the_policy_refuses(start):
    gate = start(contract=TERMS, policy=lambda request: False)
    assert refusal(gate).code == "policy" and not gate.context().waiting


def test_an_approver_may_also_resolve(start, path):
    """Rule V2: signing the approval must not make them someone who did the work."""
    gate = start(contract=contract(asks(REFUND, approver="clerk")))
    with person(path, "clerk") as clerk:
        clerk.approve(refusal(gate).approval_id)
        receipt = clerk.resolve(unknown(gate).id, "passed", target="desk://1")
    assert gate.run(task_id="t", effect=REFUND, do=never) == receipt
    assert gate.claim("t").done and verified(gate).ok


def test_a_persons_failure_lets_the_gate_act_again(start, store, shop):
    gate = start(store)
    first = unknown(gate)
    with person(store, "clerk") as clerk:
        clerk.resolve("k", "failed", target="desk://1", reason="not in the books")
        unknown(gate)
        with pytest.raises(CannotCheck, match="tried again"):  # they looked before the second attempt was sent
            clerk.resolve(first.id, "failed", target="desk://1")
        clerk.resolve("k", "failed", target="desk://1")
    gate.run(task_id="t", effect=REFUND, do=shop.do)
    assert gate.claim("t").done and verified(gate).ok


def test_what_failed_and_was_then_done_by_hand_gets_an_attempt_of_its_own(start, path, shop):
    gate = start(budget=1)
    with pytest.raises(EffectFailed) as failed:
        gate.run(task_id="t", key="k", effect=REFUND, do=shop.refuse)
    with person(path, "clerk") as clerk:
        assert clerk.resolve("k", "passed", target="desk://1").prior != failed.value.attempt.id
        with pytest.raises(CannotCheck, match="already confirmed"):
            clerk.resolve("k", "failed", target="desk://1")
    assert start().claim("t").done and verified(gate).ok


def test_a_mistaken_failure_shows_once_the_receipt_comes(start, path, shop):
    gate = start()
    first = unknown(gate, shop.do_and_drop)
    with person(path, "clerk") as clerk:
        clerk.resolve("k", "failed", target="desk://1")
    gate.run(task_id="t", effect=REFUND, do=shop.do)
    gate.record(shop.look_up(first))
    assert gate.claim("t").state == "disputed" and "twice" in verified(gate).findings[0].message


@pytest.mark.parametrize(
    ("name", "details", "cause"),
    [
        ("agent", {}, "did the work"),
        ("boss", {}, "testimony resolves nothing"),
        ("shop", {}, "source_not_allowed"),
        ("clerk", {"effect": MAIL}, "would be disputed"),
        ("clerk", {"operation": "other"}, "no attempt"),
    ],
)
def test_a_resolution_that_would_not_count_is_not_recorded(start, path, name, details, cause):
    gate = start()
    unknown(gate)
    head = gate.head
    with person(path, name) as someone, pytest.raises(CannotCheck, match=cause):
        someone.resolve(**{"operation": "k", "outcome": "passed", "target": "desk://1", **details})
    assert gate.head == head
