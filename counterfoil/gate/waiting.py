"""Making a call's callbacks, and waiting for each no longer than it is allowed.

A callback that is out of time is not stopped, since that would not undo what it sent. It runs on,
and what it returns is recorded when it comes.
"""

import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from counterfoil.gate.call import Answers, Call, Reply, Step
from counterfoil.gate.ledger import logger
from counterfoil.schema.receipt import Receipt

if TYPE_CHECKING:
    import asyncio

TIMED_OUT = Reply("timed out")
_running: "set[asyncio.Future[Reply]]" = set()  # an event loop holds its tasks only weakly


def drive(call: Call) -> Receipt:
    try:
        for step in call.steps():
            assert call.answers is not None
            if step.seconds is None:
                reply = _invoke(step)
                call.answers.hear(step.name, reply)
            else:
                reply = await_thread(start(step), step, step.seconds, call.answers)
            if reply.error and not isinstance(reply.error, Exception):
                raise reply.error
    finally:
        call.record()
    return call.result()


def start(step: Step) -> "Future[Reply]":
    """Call it in a thread that does not keep the process alive."""
    future: Future[Reply] = Future()
    future.set_running_or_notify_cancel()
    _in_background(lambda: future.set_result(_invoke(step)))
    return future


def await_thread(future: "Future[Reply]", step: Step, seconds: float, answers: Answers) -> Reply:
    reply = TIMED_OUT
    try:
        if wait([future], min(seconds, threading.TIMEOUT_MAX)).done:
            reply = future.result()
    finally:
        answers.hear(step.name, reply)
        if reply is TIMED_OUT:
            future.add_done_callback(lambda done: _record_late(answers, step, done.result()))
    return reply


async def drive_async(call: Call) -> Receipt:
    import asyncio

    steps = call.steps()
    try:
        while step := await asyncio.to_thread(next, steps, None):
            assert call.answers is not None
            await _await_task(step, call.answers)
    finally:
        # Being cancelled must not lose a receipt that has already come.
        await asyncio.shield(asyncio.to_thread(call.record))
    return await asyncio.to_thread(call.result)


async def _await_task(step: Step, answers: Answers) -> None:
    import asyncio

    thread = None if inspect.iscoroutinefunction(step.callback) else start(step)
    task = asyncio.ensure_future(_invoke_async(step, thread))
    _running.add(task)
    task.add_done_callback(_running.discard)

    def record_late(done: "asyncio.Future[Reply]") -> None:
        if not done.cancelled():
            # Not a daemon: the loop may be closing, and the process with it.
            threading.Thread(target=_record_late, args=(answers, step, done.result())).start()
        elif thread:  # a thread cannot be cancelled
            thread.add_done_callback(lambda ended: _record_late(answers, step, ended.result()))

    try:
        await asyncio.wait([task], timeout=step.seconds)
    except asyncio.CancelledError:
        answers.hear(step.name, Reply("was cancelled"))
        task.cancel()
        task.add_done_callback(record_late)
        raise
    if not task.done():
        answers.hear(step.name, TIMED_OUT)
        task.add_done_callback(record_late)
        return
    reply = Reply("was cancelled") if task.cancelled() else task.result()
    answers.hear(step.name, reply)
    if reply.error and not isinstance(reply.error, Exception):
        raise reply.error


def _invoke(step: Step) -> Reply:
    try:
        return Reply("returned", step.callback(step.attempt))
    except BaseException as error:  # the caller raises again what is not an Exception, once it is noted
        return Reply("raised", error=error)


async def _invoke_async(step: Step, thread: "Future[Reply] | None") -> Reply:
    import asyncio

    reply = await asyncio.wrap_future(thread) if thread else _invoke(step)
    try:
        return Reply("returned", await reply.value) if inspect.isawaitable(reply.value) else reply
    except Exception as error:
        return Reply("raised", error=error)


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()


def _record_late(answers: Answers, step: Step, reply: Reply) -> None:
    try:
        answers.hear_late(step.name, reply)
    except Exception:
        logger.exception("a late answer to the attempt %s could not be recorded, so it stays open", step.attempt.id)
