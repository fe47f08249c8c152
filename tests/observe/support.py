from counterfoil import Effect
from tests.support import REFUND, issuer, states, verify

READER = issuer("reader")
TASK = {"run_id": "run-1", "task_id": "refund"}


def attempt_at(effect=REFUND, **details):
    return issuer("agent").attempt(**{**TASK, "key": "k-1", "effect": effect, **details})


def attempt_with(action, **params):
    return attempt_at(Effect(action, params))


def result(receipt):
    return receipt.to_dict()["validation_result"]


def reason(receipt):
    return receipt.to_dict()["reason"]


def verdict(*receipts, **options):
    return states(verify(receipts, at=None, **options))["refund"]
