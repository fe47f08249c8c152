"""An issuer that appends as it signs."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from counterfoil import Attempt, CannotCheck, Issuer, Log, Rejected
from tests.log.support import edit, exported, rejected, reopen, trusting, whole_bundle
from tests.support import REFUND, codes, issuer, key_of, states, verify

ABOUT = {"run_id": "run-1", "task_id": "refund", "target": "shop://refunds/1"}


def seq(receipt):
    return receipt.to_dict()["chain"]["seq"]


def checked(log):
    return verify(exported(log), trust=trusting(required=True), at=None)


def test_a_receipt_is_in_the_log_when_it_is_returned(log):
    attempt = issuer("agent", log=log).attempt(run_id="run-1", task_id="refund", key="k", effect=REFUND)
    receipt = issuer("shop", log=log).confirm(attempt, target="shop://refunds/1", effect=REFUND)
    assert isinstance(attempt, Attempt)
    assert "chain" not in receipt.to_dict()
    assert exported(log) == whole_bundle([attempt, receipt])


def test_issuers_that_take_turns_or_start_later_continue_one_chain(log, store):
    with reopen(store) as other:
        shops = [issuer("shop", chain=True, log=opened) for opened in (log, other)]
        assert [seq(shops[n % 2].fail(**ABOUT)) for n in range(4)] == [0, 1, 2, 3]
    with reopen(store) as later:
        assert seq(issuer("shop", chain=True, log=later).confirm(**ABOUT)) == 4
    assert codes(checked(log)) == set()


def test_each_issuer_and_run_has_its_own_chain(log):
    shop, reader = (issuer(name, chain=True, log=log) for name in ("shop", "reader"))
    issued = [shop.fail(**ABOUT), reader.fail(**ABOUT), shop.fail(**{**ABOUT, "run_id": "run-2"}), shop.fail(**ABOUT)]
    assert list(map(seq, issued)) == [0, 0, 0, 1]


def test_a_chain_that_was_appended_in_any_order_is_continued(log):
    offline = issuer("shop", chain=True)
    first, second, third = (offline.fail(**ABOUT) for _ in range(3))
    log.append([third, first])
    log.append(second)
    assert issuer("shop", chain=True, log=log).fail(**ABOUT).to_dict()["chain"]["prev"] == third.id
    assert codes(checked(log)) == set()


def test_threads_share_one_chain(log):
    shop = issuer("shop", chain=True, log=log)
    with ThreadPoolExecutor(6) as pool:
        receipts = sorted(pool.map(lambda _: shop.fail(**ABOUT), range(30)), key=seq)
    assert list(map(seq, receipts)) == list(range(30))
    assert exported(log) == whole_bundle(receipts)


def test_a_receipt_that_is_refused_leaves_no_gap(log):
    shop = issuer("shop", chain=True, log=log)
    with rejected("future_timestamp"):
        shop.fail(**ABOUT, at="9999-01-01T00:00:00Z")
    with rejected("malformed"):
        shop.fail(**{**ABOUT, "task_id": ""})
    with rejected("unknown_key"):
        Issuer("shop", key_of("stranger"), source="target_system", chain=True, log=log).fail(**ABOUT)
    assert (seq(shop.fail(**ABOUT)), log.size) == (0, 1)


def test_a_clock_that_steps_back_an_hour_keeps_the_order_across_a_restart(log, monkeypatch):
    issuer("shop", chain=True, log=log).confirm(**ABOUT)
    real = time.time_ns
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: real() - 3600 * 10**9)
        issuer("shop", chain=True, log=log).fail(**ABOUT)
    report = checked(log)
    assert (codes(report), states(report)) == (set(), {"refund": "failed"})


def test_the_end_of_a_chain_must_be_of_that_chain(log, store):
    shop = issuer("shop", chain=True, log=log)
    issuer("reader", chain=True, log=log).fail(**ABOUT)
    shop.fail(**ABOUT)
    for position in (0, 9):
        edit(store, "UPDATE log_chains SET position = ?", position)
        with pytest.raises(Rejected, match=f"entry {position} is not"):
            shop.fail(**ABOUT)


def test_a_log_that_cannot_append_is_refused_at_once(log, store):
    with Log(store) as bare, pytest.raises(CannotCheck, match="trust"):
        issuer("shop", log=bare)
    with pytest.raises(TypeError, match="must be a Log"):
        issuer("shop", log="log.db")
