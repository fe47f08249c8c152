"""The async form and the decorator."""

import asyncio
import inspect
import threading

import pytest

from counterfoil import Effect, observe
from counterfoil.gate import EffectFailed, OutcomeUnknown
from tests.gate.test_ending import Stuck
from tests.gate.world import REFUND, never, verified
from tests.support import issuer


def as_async(function):
    async def call(attempt):
        await asyncio.sleep(0)
        return function(attempt)

    return call


@pytest.mark.parametrize("form", [as_async, lambda f: f, lambda f: lambda attempt: as_async(f)(attempt)])
def test_arun_takes_callbacks_of_any_kind(start, store, shop, form):
    gate = start(store)
    with pytest.raises(EffectFailed):
        asyncio.run(gate.arun(task_id="t", effect=REFUND, do=form(shop.refuse)))
    receipt = asyncio.run(gate.arun(task_id="t", effect=REFUND, do=form(shop.do_and_drop), confirm=form(shop.look_up)))
    assert receipt == gate.run(task_id="t", effect=REFUND, do=never) and verified(gate).ok


def test_of_many_tasks_one_acts(start, shop):
    gate = start()

    async def main():
        calls = [gate.arun(task_id="t", effect=REFUND, do=as_async(shop.do)) for _ in range(10)]
        return await asyncio.gather(*calls, return_exceptions=True)

    assert {type(result).__name__ for result in asyncio.run(main())} <= {"Receipt", "OutcomeUnknown"}
    assert shop.effects == [REFUND] and verified(gate).ok


@pytest.mark.parametrize("is_async", [True, False])
def test_a_call_that_times_out_runs_on_and_is_recorded(start, shop, is_async):
    stuck = Stuck(shop.do)
    gate = start(on_entry=stuck.on_entry)

    async def do(attempt):
        return await asyncio.to_thread(stuck, attempt)

    async def main():
        with pytest.raises(OutcomeUnknown):
            await gate.arun(task_id="t", effect=REFUND, do=do if is_async else stuck, timeout=0.01)
        await asyncio.to_thread(stuck.finish)

    asyncio.run(main())
    assert gate.claim("t").done


@pytest.mark.parametrize("is_async", [True, False])
def test_a_cancelled_call_leaves_its_attempt_open(start, shop, is_async):
    stuck, acting = Stuck(shop.do), threading.Event()
    gate = start(on_entry=stuck.on_entry)

    async def hang(attempt):
        acting.set()
        await asyncio.sleep(120)

    async def main():
        do = hang if is_async else lambda attempt: acting.set() or stuck(attempt)
        call = asyncio.ensure_future(gate.arun(task_id="t", effect=REFUND, do=do))
        await asyncio.to_thread(acting.wait, 120)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    asyncio.run(main())
    with pytest.raises(OutcomeUnknown):
        gate.run(task_id="t", effect=REFUND, do=never)
    if not is_async:  # a thread cannot be cancelled, so its receipt still comes
        stuck.finish()
        assert gate.claim("t").done


def test_the_decorator_makes_the_arguments_the_effect(start, shop):
    @start().guard(task_id=lambda order, **rest: f"refund-{order}", confirm=shop.look_up)
    def refund(attempt, order: str, amount="12.50", **more):
        """Give the money back."""
        shop.do(attempt)

    assert refund("A-1") == refund(amount="12.50", order="A-1") != refund("A-2", why="broken")
    assert shop.effects == [REFUND, Effect("refund", {"order": "A-2", "amount": "12.50", "why": "broken"})]
    assert (refund.__doc__, list(inspect.signature(refund).parameters)) == (
        "Give the money back.",
        ["order", "amount", "more"],
    )
    assert start().context().tasks == {"refund-A-1": "confirmed", "refund-A-2": "confirmed"}


def test_the_decorator_keeps_a_function_async(start, shop):
    gate = start()

    @gate.guard(task_id="t", action="refund", key=lambda order, amount: order)
    async def send(attempt, order, amount):
        return shop.do(attempt)

    assert inspect.iscoroutinefunction(send)
    assert asyncio.run(send("A-1", "12.50")).key == "A-1" and shop.effects == [REFUND]
    with pytest.raises(TypeError, match="first argument"):
        gate.guard(task_id="t")(lambda: None)


def test_the_decorator_never_signs_a_secret(start, shop):
    gate = start()

    def refund(attempt, order, amount, api_key="first"):
        return shop.do(attempt)

    for settings, cause in (({}, "'api_key' of refund looks like a secret"), ({"params": ["ordr"]}, "must list")):
        with pytest.raises(TypeError, match=cause):
            gate.guard(task_id="t", **settings)(refund)
    with pytest.raises(TypeError, match="'password'"):
        gate.guard(task_id="t")(lambda attempt, **more: None)(password="x")
    guarded = gate.guard(task_id="t", params=["order", "amount"])(refund)
    assert guarded("A-1", "12.50") == guarded("A-1", "12.50", api_key="rotated")
    assert shop.effects == [REFUND]


def test_an_attempt_that_may_be_sent_again_cannot_settle(start, tmp_path):
    seen = observe.file(issuer("reader"), tmp_path / "refund", sha256="0" * 64, settle=1)
    with pytest.raises(ValueError, match="never settles"):
        start().run(task_id="t", effect=REFUND, do=never, confirm=seen, idempotent=True)
