"""Kill a real process at every step of a gated call, let others take over, and print what came of it.

    python -m tests.gate.crashing STORE FOLDER STORY

A step is either side of each SQL statement, COMMIT included, and of each thing that the
target does. This is a program of its own so that it can fork, which a test process with threads cannot.
"""

import itertools
import json
import os
import signal
import sqlite3
import sys
import threading
import traceback
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from counterfoil import Receipt
from counterfoil.attest.database import Transaction
from counterfoil.gate import EffectFailed, NotAdmitted, OutcomeUnknown
from tests.gate.world import (
    ORDER_A,
    ORDER_B,
    PAY_B,
    REFUND,
    asks,
    contract,
    open_gate,
    person,
    verified,
)
from tests.support import issuer

steps_left = None


def step():
    global steps_left
    if steps_left is not None:
        steps_left -= 1
        if steps_left < 0:
            os.kill(os.getpid(), signal.SIGKILL)


def with_steps(function):
    def stepped(*args, **kwargs):
        step()
        result = function(*args, **kwargs)
        step()
        return result

    return stepped


class Target:
    """Keeps its books in a file of its own. It acts whenever it is asked, unless it has failed that attempt."""

    def __init__(self, path, run_id):
        self._path, self._run_id = path, run_id

    @contextmanager
    def _books(self):
        with closing(sqlite3.connect(self._path, timeout=120, isolation_level=None)) as books:
            books.executescript("PRAGMA synchronous = OFF; BEGIN IMMEDIATE")
            books.execute("CREATE TABLE IF NOT EXISTS answers (run_id, attempt, state, action, token)")
            yield books
            books.execute("COMMIT")

    def _answer(self, attempt, *, act, once):
        with self._books() as books:
            known = books.execute("SELECT state, token FROM answers WHERE attempt = ?", [attempt.id]).fetchone()
            if known and (once or known[0] == "failed"):
                return known[1]
            target = f"shop://{books.execute('SELECT count(*) FROM answers').fetchone()[0]}"
            receipt = getattr(issuer("shop"), "confirm" if act else "fail")(
                attempt, target=target, effect=attempt.effect
            )
            row = [self._run_id, attempt.id, receipt.state, attempt.effect.action, receipt.token]
            books.execute("INSERT INTO answers VALUES (?, ?, ?, ?, ?)", row)
        return receipt.token

    @with_steps
    def do(self, attempt):
        return self._answer(attempt, act=attempt.effect != ORDER_A, once=False)

    @with_steps
    def do_once(self, attempt):
        return self._answer(attempt, act=True, once=True)

    @with_steps
    def look_up(self, attempt):
        return self._answer(attempt, act=False, once=True)

    def answers(self):
        with self._books() as books:
            return books.execute("SELECT state, action, token FROM answers WHERE run_id = ?", [self._run_id]).fetchall()


def until_done(call):
    """Racers may fail one another's attempts by looking them up, so it can take several."""
    for _ in range(200):
        with suppress(EffectFailed, OutcomeUnknown):
            return call()
    raise AssertionError("it never ended")


def plain(gate, target, store):
    until_done(lambda: gate.run(task_id="t", effect=REFUND, do=target.do, confirm=target.look_up))


def silent(gate, target, store):
    """The reply is always lost."""
    until_done(lambda: gate.run(task_id="t", effect=REFUND, do=lambda a: bool(target.do(a)), confirm=target.look_up))


def idempotent(gate, target, store):
    until_done(lambda: gate.run(task_id="t", effect=REFUND, do=target.do_once, idempotent=True))


def blind(gate, target, store):
    """Nothing can be looked up, so an outcome may stay unknown."""
    with suppress(OutcomeUnknown):
        gate.run(task_id="t", effect=REFUND, do=target.do)


def repaired(gate, target, store):
    """A failure, its repair, an approval and two effects."""

    def run(effect):
        return gate.run(task_id="t", effect=effect, do=target.do, confirm=target.look_up)

    def repair():
        with suppress(EffectFailed, NotAdmitted):
            run(ORDER_A)
        versions = {"plan_version": "2", "environment_version": "1"}
        try:
            gate.repair(task_id="t", step="order", observed="no stock", replacement=ORDER_B, **versions)
        except NotAdmitted as refusal:  # a racer tried it again meanwhile
            raise OutcomeUnknown(str(refusal), None) from None

    until_done(repair)
    until_done(lambda: run(ORDER_B))
    with person(store, "boss", gate.run_id) as boss:
        boss.approve(gate.request_approval(task_id="t", effect=PAY_B))
    until_done(lambda: run(PAY_B))


STORIES = {story.__name__: story for story in (plain, silent, idempotent, blind, repaired)}
ORDER_THEN_PAY = contract({"id": "order", "action": "order"}, asks(PAY_B, after=["order"], approver="boss"))


def gate_for(story, store, run_id):
    terms = ORDER_THEN_PAY if story is repaired else contract(asks(REFUND))
    return open_gate(store, run_id, contract=terms, policy=lambda request: True)


def live(story, store, run_id, target, *, steps=None, threads=1):
    """Fork a process that plays the story in some threads, and is killed after `steps` steps."""
    if pid := os.fork():
        return pid
    global steps_left
    steps_left = steps
    threading.excepthook = lambda failure: (traceback.print_exception(failure.exc_value), os._exit(1))

    def play(gate):
        story(gate, target, store)
        gate.claim("t")

    try:
        gate = gate_for(story, store, run_id)
        others = [threading.Thread(target=play, args=[gate]) for _ in range(threads - 1)]
        for thread in others:
            thread.start()
        play(gate)
        for thread in others:
            thread.join()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def observe(story, store, run_id, target):
    answers = target.answers()
    issued = {Receipt.from_token(token).id for *_, token in answers}
    with gate_for(story, store, run_id) as gate:
        return {
            "effects": [action for state, action, _ in answers if state == "confirmed"],
            "done": gate.status("t").done,
            "verified": verified(gate).ok,
            "unknown": len(gate.context().unknown),
            "invented": sum(r.source != "agent_self_reported" and r.id not in issued for r in gate.export()),
        }


def stepping(method, is_step):
    return lambda tx, sql, *rest: (with_steps(method) if is_step(sql) else method)(tx, sql, *rest)


def main(store, folder, name):
    story = STORIES[name]

    def is_step(sql):
        # Nothing durable changes during a read, so only one story is also cut there.
        return story is plain or sql.startswith(("INSERT", "COMMIT") if story is not repaired else "COMMIT")

    Transaction.execute, Transaction.rows = stepping(Transaction.execute, is_step), stepping(Transaction.rows, is_step)
    for steps in itertools.count():
        run_id = f"run-{steps}"
        target = Target(Path(folder, "target.db"), run_id)
        victim = exit_code(live(story, store, run_id, target, steps=steps))
        before = observe(story, store, run_id, target)
        # One of those that take over is killed too, while the others are at work.
        heirs = [live(story, store, run_id, target, threads=2, steps=last) for last in (None, steps // 2 + 2)]
        codes = [exit_code(pid) for pid in heirs]
        after = observe(story, store, run_id, target)
        print(json.dumps({"victim": victim, "heirs": codes, "before": before, "after": after}))
        if victim != -signal.SIGKILL:
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
