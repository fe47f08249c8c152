"""The cast of the gate's tests: a shop that counts its effects, two people, and a purchase."""

import threading

from counterfoil import Contract, Effect, Issuer, Trust, Verifier
from counterfoil.gate import Gate, Operator
from tests.support import issuer, key_of, trust_dict

REFUND = Effect("refund", {"order": "A-1", "amount": "12.50"})
MAIL = Effect("mail", {"to": "customer"})
ORDER_A, ORDER_B = (Effect("order", {"item": "bolts", "supplier": name}) for name in "AB")
PAY_A, PAY_B = (Effect("pay", {"item": "bolts", "supplier": name}) for name in "AB")
RESERVE = Effect("reserve", {"item": "bolts"})


def cast(**changes):
    """The usual issuers, with `boss`, who may only approve, and `clerk`, who may also resolve."""
    people = {"boss": [], "clerk": ["durable_record"]}
    entries = [{"name": n, "key": key_of(n).did, "sources": s, **changes.get(n, {})} for n, s in people.items()]
    return {"issuer": trust_dict(**changes)["issuer"] + entries}


TRUST = Trust.from_dict(cast())


def contract(*obligations, task="t", ignore=(), **settings):
    return Contract.from_dict({"ignore": ignore, "task": [{"id": task, "obligation": obligations, **settings}]})


def asks(effect, **settings):
    return {"id": effect.action, "action": effect.action, "params": effect.params, **settings}


def purchase(*, approver=None):
    pay = {"id": "pay", "action": "pay", "params": {"item": "bolts"}, "after": ["order"]}
    return contract(
        asks(RESERVE),
        {"id": "order", "action": "order", "params": {"item": "bolts"}, "after": ["reserve"]},
        {**pay, "approver": approver} if approver else pay,
        asks(MAIL),
    )


def open_gate(store, run_id="run", **options):
    return Gate(store, run_id=run_id, **{"trust": TRUST, "issuer": issuer("agent"), **options})


def person(store, name, run_id="run", trust=TRUST):
    source = "durable_record" if name != "boss" else "agent_self_reported"
    return Operator(store, run_id=run_id, trust=trust, issuer=Issuer(name, key_of(name), source=source))


def verified(gate, **options):
    """The verifier's report on the gate's export, passed as bytes."""
    lines = b"\n".join(receipt.to_json() for receipt in gate.export())
    return Verifier(gate.trust, contract=gate.contract, **options).verify(lines)


class Shop:
    """Acts each time that it is asked. Once it has failed an attempt, it keeps that promise."""

    def __init__(self, **options):
        self.issuer = issuer("shop", **options)
        self.effects = []
        self.answers = {}
        self._lock = threading.RLock()

    def do(self, attempt):
        with self._lock:
            if attempt.id not in self.answers or self.answers[attempt.id].state != "failed":
                self.effects.append(attempt.effect)
                target = f"shop://effects/{len(self.effects)}"
                self.answers[attempt.id] = self.issuer.confirm(attempt, target=target, effect=attempt.effect)
            return self.answers[attempt.id]

    def do_once(self, attempt):
        with self._lock:
            return self.answers.get(attempt.id) or self.do(attempt)

    def do_and_drop(self, attempt):
        self.do(attempt)
        raise ConnectionResetError("no reply; password=hunter2")

    def look_up(self, attempt):
        return self.answers.get(attempt.id)

    def refuse(self, attempt):
        """Fail it, unless it has happened."""
        with self._lock:
            if attempt.id not in self.answers:
                self.answers[attempt.id] = self.issuer.fail(attempt, target="shop://effects", reason="out of stock")
            return self.answers[attempt.id]


def never(attempt):
    raise SystemExit("this callback must not be called")  # an Exception would pass for an unknown outcome


def lost(attempt):
    raise TimeoutError("it never arrived")
