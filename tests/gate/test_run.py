"""One operation, from its first attempt to its receipt."""

import pickle
from contextlib import contextmanager

import pytest

from counterfoil import CannotCheck, Effect, Issuer, Key, Trust
from counterfoil.attest.database import Database
from counterfoil.gate import Decision, EffectFailed, NotAdmitted, OutcomeUnknown
from tests.gate.world import MAIL, REFUND, Shop, asks, cast, contract, lost, never, verified
from tests.support import issuer, key_of, states


def test_a_restart_gets_the_first_receipt_and_does_nothing(start, store, shop):
    first = start(store).run(task_id="t", key="k", effect=REFUND, do=shop.do, confirm=never)
    gate = start(store)
    head = gate.head
    assert gate.run(task_id="t", key="k", effect=REFUND, do=never, confirm=never) == first
    assert (gate.head, shop.effects) == (head, [REFUND])
    assert gate.claim("t").done and verified(gate).ok


def test_the_attempt_is_durable_before_the_effect_and_commits_to_the_head(start, store, shop):
    gate = start(store)
    head, seen = gate.head, []

    def do(attempt):
        seen.append((attempt.refs["frontier"], [item.id for item in start(store).context().unknown] == [attempt.id]))
        return shop.do(attempt)

    gate.run(task_id="t", effect=REFUND, do=do, refs={"frontier": "the caller cannot set this"})
    assert seen == [(head, True)]


def test_a_lost_reply_stays_unknown_until_it_is_looked_up(start, store, shop):
    with pytest.raises(OutcomeUnknown) as raised:
        start(store).run(task_id="t", effect=REFUND, do=shop.do_and_drop)
    assert isinstance(raised.value.__cause__, ConnectionResetError)
    gate = start(store)
    for confirm in (None, lambda attempt: None, lost):
        with pytest.raises(OutcomeUnknown):
            gate.run(task_id="t", effect=REFUND, do=never, confirm=confirm)
    assert states(verified(gate)) == {"t": "attempted"}
    assert gate.run(task_id="t", effect=REFUND, do=never, confirm=shop.look_up).prior == raised.value.attempt.id
    assert shop.effects == [REFUND] and verified(gate).ok
    assert not any(b"hunter2" in receipt.to_json() for receipt in gate.export())


def test_confirm_follows_a_silent_do_in_the_same_call(start, shop):
    assert start().run(task_id="t", effect=REFUND, do=shop.do_and_drop, confirm=shop.look_up).state == "confirmed"


def test_only_a_failure_of_the_open_attempt_permits_another(start, store, shop):
    gate = start(store)
    with pytest.raises(EffectFailed, match="out of stock") as first:
        gate.run(task_id="t", key="k", effect=REFUND, do=shop.refuse, confirm=never)
    with pytest.raises(OutcomeUnknown):
        gate.run(task_id="t", key="new", effect=REFUND, do=lambda attempt: first.value.receipt)
    with pytest.raises(EffectFailed) as second:
        gate.run(task_id="t", effect=REFUND, do=never, confirm=shop.refuse)
    receipt = gate.run(task_id="t", key="newer", effect=REFUND, do=shop.do)
    assert len({first.value.attempt.id, second.value.attempt.id, receipt.prior}) == 3
    assert (receipt.key, shop.effects) == ("k", [REFUND])
    assert gate.claim("t").done and verified(gate).ok


@pytest.mark.parametrize(
    "answer",
    [
        lambda a: issuer("agent").fail(a),
        lambda a: issuer("reader").fail(run_id="run", task_id="t", key=a.key, target="db://none"),
        lambda a: issuer("shop").fail(run_id="run", task_id="t", key="other", prior=a.id, target="shop://"),
        lambda a: issuer("stranger").fail(a, target="shop://"),
        lambda a: {"isError": True, "content": "failed"},
    ],
    ids=["testimony", "no prior", "another key", "untrusted", "an error result"],
)
def test_anything_less_than_that_failure_is_an_unknown_outcome(start, answer):
    gate = start()
    for do in (answer, never):
        with pytest.raises(OutcomeUnknown):
            gate.run(task_id="t", effect=REFUND, do=do)


def test_nothing_is_tried_again_once_it_has_a_pass(start, shop):
    gate = start()
    receipt = gate.run(task_id="t", effect=REFUND, do=shop.do)
    assert gate.record(shop.issuer.fail(gate.export()[0], target=receipt.target, reason="charged back"))
    with pytest.raises(EffectFailed, match="not tried again"):
        gate.run(task_id="t", effect=REFUND, do=never, idempotent=True)
    assert gate.claim("t").state == states(verified(gate))["t"] == "failed"


def test_the_wrong_effect_is_disputed_and_not_repeated(start, shop):
    gate, wrong = start(), Effect("refund", {"order": "A-1", "amount": "125.00"})
    for do in (lambda attempt: shop.issuer.confirm(attempt, target="shop://1", effect=wrong), never):
        with pytest.raises(OutcomeUnknown, match="disputed"):
            gate.run(task_id="t", effect=REFUND, do=do, idempotent=True)
    with pytest.raises(OutcomeUnknown):
        gate.run(task_id="t", effect=wrong, do=never)
    assert gate.claim("t").state == states(verified(gate))["t"] == "disputed"


def test_a_pending_receipt_waits_for_its_end(start, shop):
    def pending(attempt):
        ids = {"run_id": "run", "task_id": "t", "key": attempt.key, "prior": attempt.id}
        return shop.issuer.attempt(**ids, target="shop://queue", reason="it is queued")

    gate = start()
    with pytest.raises(OutcomeUnknown, match="it is queued"):
        gate.run(task_id="t", effect=REFUND, do=pending)
    gate.run(task_id="t", effect=REFUND, do=never, confirm=shop.do)
    assert verified(gate).ok


@pytest.mark.parametrize(
    "form",
    [
        lambda r: r.token,
        lambda r: f" {r.token}\n".encode(),
        lambda r: r.to_json(),
        lambda r: r.to_dict(),
        lambda r: ["ok", None, r.token[:-9], r, r.token],
    ],
)
def test_each_form_of_a_receipt_is_read(start, shop, form):
    gate = start()
    gate.run(task_id="t", effect=REFUND, do=lambda attempt: form(shop.do(attempt)))
    assert verified(gate).ok


def test_witnessed_support_needs_both_receipts(start, shop):
    gate = start(contract=contract(asks(REFUND), support="witnessed"))
    with pytest.raises(OutcomeUnknown):
        gate.run(task_id="t", effect=REFUND, do=shop.do, confirm=lost)

    def witness(attempt):
        return issuer("witness").confirm(attempt, target="bank://1", effect=REFUND)

    assert gate.run(task_id="t", effect=REFUND, do=never, confirm=witness).issuer == "shop"
    assert verified(gate).ok


def test_an_idempotent_target_is_sent_the_open_attempt_itself(start, store, shop):
    with pytest.raises(OutcomeUnknown) as raised:
        start(store).run(task_id="t", effect=REFUND, do=lost, idempotent=True)
    gate = start(store)
    receipt = gate.run(task_id="t", effect=REFUND, do=shop.do_once, confirm=shop.look_up, idempotent=True)
    assert receipt.prior == raised.value.attempt.id and verified(gate).ok


def test_a_resend_is_admitted_like_an_attempt_and_only_for_the_same_effect(start):
    loose = contract({"id": "mail", "action": "mail"})
    with pytest.raises(OutcomeUnknown):
        start(contract=loose).run(task_id="t", effect=MAIL, do=lost)
    with pytest.raises(OutcomeUnknown):
        start().run(task_id="t", effect=Effect("mail", {"to": "another"}), do=never, idempotent=True)
    with pytest.raises(OutcomeUnknown, match="policy"):
        start(policy=lambda request: False).run(task_id="t", effect=MAIL, do=never, idempotent=True)
    start().cancel()
    with pytest.raises(OutcomeUnknown, match="cancelled"):
        start().run(task_id="t", effect=MAIL, do=never, idempotent=True)


@pytest.mark.parametrize("change", [{"run_id": "other"}, {"task_id": "other"}, {"effect": MAIL}])
def test_a_key_is_used_once_in_the_whole_ledger(start, store, shop, change):
    start(store).run(task_id="t", key="k", effect=REFUND, do=shop.do)
    given = {"run_id": "run", "task_id": "t", "effect": REFUND, **change}
    with pytest.raises(NotAdmitted) as raised:
        start(store, run_id=given.pop("run_id")).run(**given, key="k", do=never)
    assert raised.value.code == "key_reused"


def test_other_words_for_one_obligation_are_the_same_operation(start, shop):
    gate = start(contract=contract(asks(MAIL)))
    first, second, third = (Effect("mail", {**MAIL.params, "body": body}) for body in "abc")
    with pytest.raises(EffectFailed):
        gate.run(task_id="t", key="1", effect=first, do=shop.refuse)
    receipt = gate.run(task_id="t", key="2", effect=second, do=shop.do)
    assert gate.run(task_id="t", key="3", effect=third, do=never) == receipt
    assert shop.effects == [second] and verified(gate).ok


def test_an_obligation_may_fix_the_key_or_name_no_action(start, shop):
    gate = start(contract=contract(asks(REFUND, idempotency_key="fixed"), {"id": "tests", "source": "evaluator"}))
    for action in ({"effect": REFUND, "key": "mine"}, {"effect": MAIL}, {"effect": MAIL, "obligation": "refund"}):
        with pytest.raises(NotAdmitted):
            gate.run(task_id="t", do=never, **action)
    assert gate.run(task_id="t", effect=REFUND, do=shop.do).key == "fixed"

    def judge(attempt):
        return issuer("judge").confirm(attempt, target="ci://1", effect=attempt.effect)

    gate.run(task_id="t", effect=Effect("test"), obligation="tests", do=judge)
    assert gate.claim("t").done and verified(gate).ok


def test_an_ignored_action_is_admitted_and_bears_on_no_task(start, shop):
    gate = start(contract=contract(asks(REFUND), ignore=["mail"]))
    for task_id in ("t", "unlisted"):
        gate.run(task_id=task_id, effect=MAIL, do=shop.do)
    assert gate.status("t").state == "missing" and states(verified(gate)) == {"t": "missing"}
    gate.run(task_id="t", effect=REFUND, do=shop.do)
    assert verified(gate).ok


@pytest.mark.parametrize("answer", [False, None, "yes", 1, Decision(False, "too much"), Decision("yes"), KeyError()])
def test_only_a_plain_yes_from_the_policy_admits(start, answer):
    def policy(request):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with pytest.raises(NotAdmitted) as raised:
        start(policy=policy).run(task_id="t", effect=REFUND, do=never)
    assert raised.value.code == "policy"


def test_the_policy_is_asked_only_before_acting(start, shop):
    asked = []
    gate = start(policy=lambda request: asked.append(request) or Decision(True, id="decision-1"))
    with pytest.raises(OutcomeUnknown) as raised:
        gate.run(task_id="t", key="k", effect=REFUND, do=shop.do_and_drop, refs={"turn_id": "1"})
    assert [(r.run_id, r.task_id, r.key, r.effect, r.refs) for r in asked] == [
        ("run", "t", "k", REFUND, {"turn_id": "1"})
    ]
    assert raised.value.attempt.refs["policy_decision_id"] == "decision-1"
    start(policy=lambda request: False).run(task_id="t", effect=REFUND, do=never, confirm=shop.look_up)


def test_a_call_takes_at_most_two_commits_and_polling_takes_none(start, store, shop, monkeypatch):
    gate, commits, write = start(store, policy=lambda request: request.task_id != "refused"), [], Database.write

    @contextmanager
    def counted(database):
        commits[-1] += 1
        with write(database) as tx:
            yield tx

    monkeypatch.setattr(Database, "write", counted)
    for task_id, do, confirm in [
        ("plain", shop.do, None),
        ("plain", never, None),
        ("looked up", shop.do_and_drop, shop.look_up),
        ("resent", lost, shop.look_up),
        ("resent", shop.do_and_drop, shop.look_up),
        *[("polled", lost, shop.look_up)] * 3,
        *[("refused", never, None)] * 2,
    ]:
        commits.append(0)
        try:
            gate.run(task_id=task_id, effect=REFUND, do=do, confirm=confirm, idempotent=task_id == "resent")
        except (OutcomeUnknown, NotAdmitted):
            continue
    assert commits == [2, 0, 2, 2, 2, 2, 1, 0, 1, 0]


def test_a_targets_chain_may_have_gaps_and_may_not_fork(start):
    gate, shop = start(issuer=issuer("agent", chain=True)), Shop(chain=True)
    shop.issuer.confirm(run_id="run", task_id="elsewhere", target="shop://0")
    gate.run(task_id="t", effect=REFUND, do=shop.do)
    assert start(issuer=issuer("agent", chain=True)).claim("t").done and verified(gate, partial=True).ok
    with pytest.raises(OutcomeUnknown, match="chain_"):
        gate.run(task_id="u", effect=MAIL, do=Shop(chain=True).do)
    assert not gate.status("t").done and states(verified(gate, partial=True))["t"] != "confirmed"
    with pytest.raises(OutcomeUnknown):
        gate.run(task_id="t", effect=REFUND, do=never, idempotent=True)


def test_a_revoked_target_confirms_nothing_and_its_effect_is_not_repeated(start, shop):
    start().run(task_id="t", effect=REFUND, do=shop.do)
    gate = start(trust=Trust.from_dict(cast(shop={"revoked": True})))
    with pytest.raises(OutcomeUnknown, match="revoked_key"):
        gate.run(task_id="t", effect=REFUND, do=never, idempotent=True)
    assert gate.claim("t").state == states(verified(gate))["t"] == "attempted"


def test_a_required_log_is_left_to_the_verifier(start, shop):
    log = {"origin": "example.com/log", "key": key_of("log").did, "required": True}
    gate = start(trust=Trust.from_dict({**cast(), "log": [log]}))
    gate.run(task_id="t", effect=REFUND, do=shop.do)
    assert gate.claim("t").done


def test_the_errors_can_cross_to_another_process(start, shop):
    gate = start(budget=2)
    for task_id, do in (("a", lost), ("b", shop.refuse), ("c", never)):
        with pytest.raises((OutcomeUnknown, EffectFailed, NotAdmitted)) as raised:
            gate.run(task_id=task_id, effect=REFUND, do=do)
        copy = pickle.loads(pickle.dumps(raised.value))
        assert (str(copy), vars(copy)) == (str(raised.value), vars(raised.value))


async def _async(attempt):
    pass


@pytest.mark.parametrize(
    "mistake",
    [
        {"task_id": ""},
        {"task_id": "counterfoil/gate"},
        {"effect": {"action": "refund"}},
        {"do": None},
        {"do": _async},
        {"confirm": "look"},
        {"key": ""},
        {"timeout": float("nan")},
        {"refs": {"turn_id": 1}},
        {"colour": "red"},
    ],
    ids="-".join,
)
def test_a_mistake_in_the_call_records_nothing(start, mistake):
    gate = start()
    head = gate.head
    with pytest.raises((TypeError, ValueError)):
        gate.run(**{"task_id": "t", "effect": REFUND, "do": never, **mistake})
    assert gate.head == head


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ({"run_id": ""}, ValueError),
        ({"run_id": "a\0b"}, ValueError),
        ({"budget": -1}, ValueError),
        ({"deadline": "2026-03-01T12:00:00"}, ValueError),
        ({"trust": cast()}, TypeError),
        ({"issuer": Issuer("agent", Key.generate())}, CannotCheck),
        ({"issuer": Issuer("another name", key_of("agent"))}, CannotCheck),
        ({"contract": contract(asks(REFUND, approver="agent"))}, CannotCheck),
    ],
)
def test_a_mistake_in_the_settings_makes_no_store(start, path, mistake, error):
    with pytest.raises(error):
        start(**mistake)
    assert not path.exists()


def test_a_failed_effect_that_happened_under_another_attempt_is_not_tried_again(start, shop):
    gate = start()
    with pytest.raises(EffectFailed):
        gate.run(task_id="t", effect=MAIL, do=shop.refuse)
    for effect, do in ((REFUND, lambda a: shop.issuer.confirm(a, target="shop://1", effect=MAIL)), (MAIL, never)):
        with pytest.raises(OutcomeUnknown, match="disputed"):
            gate.run(task_id="t", effect=effect, do=do)


def test_a_setting_read_as_text_does_not_send_an_attempt_again(start, shop):
    gate = start()
    with pytest.raises(OutcomeUnknown):
        gate.run(task_id="t", effect=REFUND, do=shop.do_and_drop)
    with pytest.raises(TypeError, match="idempotent must be True or False"):
        gate.run(task_id="t", effect=REFUND, do=shop.do, idempotent="false")
    assert shop.effects == [REFUND]
