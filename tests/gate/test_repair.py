"""Replacing a failed step."""

import pytest

from counterfoil import CannotCheck, Effect
from counterfoil.gate import EffectFailed, NotAdmitted, OutcomeUnknown
from tests.gate.world import MAIL, ORDER_A, ORDER_B, PAY_A, PAY_B, RESERVE, lost, never, person, purchase, verified

REPAIR = {
    "task_id": "t",
    "step": "order",
    "observed": "A is out of stock",
    "replacement": ORDER_B,
    "plan_version": "plan-2",
    "environment_version": "catalogue-7",
}


def allow(request):
    return True


def check(gate, do=lambda: True, name="price", steps=("order",)):
    return gate.check(task_id="t", name=name, steps=steps, do=do)


def approve(gate, store, effect):
    with person(store, "boss") as boss:
        boss.approve(approval_id := gate.request_approval(task_id="t", effect=effect))
    return approval_id


def refused(gate, effect):
    with pytest.raises(NotAdmitted) as raised:
        gate.run(task_id="t", effect=effect, do=never)
    return raised.value.code


def sold_out(gate, store, shop):
    """A purchase that was checked and approved, and whose order then failed."""
    gate.run(task_id="t", effect=RESERVE, do=shop.do)
    check(gate)
    check(gate, name="address", steps=["mail"])
    approval_id = approve(gate, store, PAY_A)
    with pytest.raises(EffectFailed):
        gate.run(task_id="t", effect=ORDER_A, do=shop.refuse)
    return approval_id


@pytest.fixture
def gate(start, path, shop):
    gate = start(contract=purchase(approver="boss"), policy=allow)
    sold_out(gate, path, shop)
    return gate


def test_a_repair_keeps_what_is_confirmed_and_redoes_what_depended_on_the_step(start, store, shop):
    asked = []
    gate = start(store, contract=purchase(approver="boss"), policy=lambda request: not asked.append(request))
    old_approval = sold_out(gate, store, shop)
    assert refused(gate, ORDER_B) == "repair_needed"
    repair = gate.repair(**REPAIR)
    assert (repair.affected, repair.observed, repair.plan_version) == (("order", "pay"), "A is out of stock", "plan-2")
    assert (asked[-1].effect, asked[-1].repair.failed, asked[-1].repair.affected) == (ORDER_B, ORDER_A, repair.affected)

    gate = start(store, policy=allow)
    assert len(gate.context().invalidated) == 3
    assert check(gate, never, name="address", steps=["mail"])
    gate.run(task_id="t", effect=MAIL, do=shop.do)  # it does not depend on the order
    assert (refused(gate, ORDER_A), refused(gate, ORDER_B)) == ("repair_needed", "check")
    check(gate)
    assert refused(gate, ORDER_B) == "approval_stale"
    with person(store, "boss") as boss, pytest.raises(CannotCheck, match="stale"):
        boss.approve(old_approval)
    approve(gate, store, PAY_B)
    assert gate.repair(**REPAIR) == repair  # asking again after a restart changes nothing

    gate.run(task_id="t", effect=RESERVE, do=never)
    gate.run(task_id="t", effect=ORDER_B, do=shop.do)
    assert refused(gate, PAY_A) == "approval_pending"
    gate.run(task_id="t", effect=PAY_B, do=shop.do)
    assert shop.effects == [RESERVE, MAIL, ORDER_B, PAY_B]
    assert [r.refs["repair_id"] for r in gate.export() if "repair_id" in r.refs] == [repair.id]
    assert gate.claim("t").done and verified(gate).ok


@pytest.mark.parametrize("policy", [None, lambda request: request.repair is None])
def test_only_the_policy_admits_a_repair(gate, start, policy):
    with pytest.raises(NotAdmitted) as raised:
        start(policy=policy).repair(**REPAIR)
    assert raised.value.code == "policy" and not gate.context().invalidated


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"replacement": Effect("order", {"item": "gold", "supplier": "B"})}, "not_in_contract"),
        ({"step": "nothing"}, "not_in_contract"),
        ({"affects": ["nothing"]}, "not_in_contract"),
        ({"step": "reserve", "replacement": RESERVE}, "not_repairable"),
        ({"step": "pay", "replacement": PAY_B}, "not_repairable"),
    ],
)
def test_a_repair_replaces_only_a_failed_step_and_only_within_the_contract(gate, change, code):
    with pytest.raises(NotAdmitted) as raised:
        gate.repair(**{**REPAIR, **change})
    assert raised.value.code == code


def test_an_unknown_outcome_in_the_region_holds_it(gate, start, shop):
    with pytest.raises(OutcomeUnknown) as mail:
        gate.run(task_id="t", effect=MAIL, do=shop.do_and_drop)
    with pytest.raises(OutcomeUnknown) as held:
        gate.repair(**REPAIR, affects=["mail"])
    assert held.value.attempt == mail.value.attempt
    assert refused(start(), ORDER_A) == "held" and not gate.context().invalidated
    gate.run(task_id="t", effect=MAIL, do=never, confirm=shop.look_up)
    assert gate.repair(**REPAIR, affects=["mail"]).kept == ("mail",)
    assert refused(gate, ORDER_B) == "check"


def test_a_step_whose_own_outcome_is_unknown_is_not_replaced(gate):
    for do in (lost, never):
        with pytest.raises(OutcomeUnknown):
            gate.run(task_id="t", effect=ORDER_A if do is lost else ORDER_B, do=do)
        with pytest.raises(OutcomeUnknown):
            gate.repair(**REPAIR)


def test_a_check_that_began_before_the_repair_is_stale(gate):
    check(gate, lambda: bool(gate.repair(**REPAIR)), name="slow")
    check(gate)
    with pytest.raises(NotAdmitted, match="'slow' stale"):
        gate.run(task_id="t", effect=ORDER_B, do=never)


@pytest.mark.parametrize("do", [lambda: False, lambda: "yes", lambda: 1 / 0])
def test_a_check_that_does_not_pass_holds_only_its_steps(gate, shop, do):
    assert check(gate, do, name="credit") is False
    assert refused(gate, ORDER_A) == "check"
    gate.run(task_id="t", effect=MAIL, do=shop.do)


def test_a_denial_outlives_a_repair(gate, path):
    with person(path, "boss") as boss:
        boss.deny(denied := gate.request_approval(task_id="t", effect=PAY_B))
    gate.repair(**REPAIR)
    check(gate)
    assert gate.request_approval(task_id="t", effect=PAY_B) == denied
    assert refused(gate, ORDER_B) == "approval_stale"


def test_a_repair_that_was_judged_on_an_older_failure_is_refused(gate, start, shop):
    def slow(request):
        with pytest.raises(EffectFailed):
            gate.run(task_id="t", effect=ORDER_A, do=shop.refuse)
        return True

    with pytest.raises(NotAdmitted, match="tried again"):
        start(policy=slow).repair(**REPAIR)
