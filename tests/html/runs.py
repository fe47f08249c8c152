"""Runs to report on: honest, false, tampered, hostile, and one of every kind."""

import json
import random

from counterfoil import Effect
from tests.support import REFUND, at, issuer, say

HOSTILE = "<img src=x onerror=alert(1)></script><!--]]>&amp;\"'{{7*7}}\x1b[2J\x00\r\n\u202egpj\uffff"
HOSTILE_SHOWN = "<img src=x onerror=alert(1)></script><!--]]>&amp;\"'{{7*7}}\\x1b[2J\\x00\\r\\n\\u202egpj\\uffff"


def lines(receipts):
    return b"".join(receipt.to_json() + b"\n" for receipt in receipts)


def honest():
    attempt = say("agent", "attempt", 1, key="k", effect=REFUND, agent_id="agent")
    receipt = say("shop", "confirm", 2, key="k", effect=REFUND, prior=attempt.id, claim="Refunded 12.50 EUR")
    return lines([attempt, receipt, say("agent", "claim", 3, agent_id="agent", claim="The refund is done")])


def false():
    return lines([say("agent", "claim", 3, agent_id="agent", claim="The refund is done")])


def tampered():
    return honest().replace(b"Refunded 12.50", b"Refunded 92.50")


def hostile():
    labels = {"run_id": HOSTILE, "task_id": HOSTILE, "agent_id": HOSTILE, "claim": HOSTILE}
    evidence = {"target": HOSTILE, "key": HOSTILE, "effect": Effect(HOSTILE, {HOSTILE: HOSTILE}), "reason": HOSTILE}
    forged = say("shop", "confirm", 4, **labels).to_json().replace(b'"shop"', json.dumps(HOSTILE).encode())
    return lines([say("agent", "claim", 1, **labels), say("shop", "fail", 2, **labels, **evidence)]) + forged


def evaluation(tasks):
    """Three agents refund orders, some more truthfully than others."""
    chance, agent, shop, receipts = random.Random(3), issuer("agent"), issuer("shop"), []
    for number in range(tasks):
        name, lies = [("baseline", 0.4), ("with-retries", 0.2), ("with-read-back", 0.04)][number % 3]
        order, start = f"A-{1001 + number}", number % 3000
        labels = {"run_id": f"run-{number % 3 + 1}", "task_id": f"refund-{order}"}
        effect = Effect("refund", {"order": order, "amount": "12.50"})
        attempt = agent.attempt(
            **labels, agent_id=name, key=order, effect=effect, claim=f"Refunding order {order}", at=at(start)
        )
        fate = chance.choice(["refused", "refused", "silent", "idle", "twice"]) if chance.random() < lies else "done"
        found = {"target": f"shop://refunds/re_{number}", "at": at(start + 2)}
        receipts += [attempt] * (fate != "idle")
        if fate in ("done", "twice"):
            receipts.append(shop.confirm(attempt, effect=effect, claim=f"Refunded 12.50 EUR on {order}", **found))
        if fate == "twice":
            found["target"] += "b"
            receipts.append(shop.confirm(attempt, effect=effect, claim=f"Refunded 12.50 EUR on {order}", **found))
        if fate == "refused":
            receipts.append(shop.fail(attempt, claim="No refund was made", reason="the card has expired", **found))
        receipts.append(agent.claim(**labels, agent_id=name, claim="Your refund has been issued", at=at(start + 3)))
    return lines(receipts)
