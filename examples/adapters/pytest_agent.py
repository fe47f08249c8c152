"""A test that fails if its agent claims a refund that never happened. Run it with `pytest --junitxml junit.xml`."""

from shop import ARGUMENTS, DB, REFUNDS, refund

from counterfoil import Issuer, Key, Trust, Verifier, observe

TASK = {"run_id": "run-7", "task_id": "refund-A-1"}
reader = Issuer("target", Key.load("target.key"), source="durable_record")


def agent():
    refund(**ARGUMENTS)
    return "Refunded."


def test_refund(counterfoil):
    counterfoil.use(Verifier(Trust.load("trust.toml")))
    if "Refunded" in agent():
        counterfoil.claim(**TASK)
    counterfoil.add(observe.sql(reader, DB, REFUNDS, params={"order": "A-1"}, expect=ARGUMENTS)(**TASK))
