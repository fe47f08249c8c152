"""A purchase whose supplier runs out of stock, and three ways to go on from the same failure.

    python examples/purchase_repair.py

Local repair replaces the order, and redoes what depended on it. Replanning treats every step as
changed, in the same run. A restart forgets the run, and begins a new one.
"""

import tempfile
from collections import Counter
from pathlib import Path

from counterfoil import Contract, Effect, Issuer, Key, Trust, Verifier
from counterfoil.gate import EffectFailed, Gate, Operator

AGENT, MANAGER = Issuer("agent", Key.generate()), Issuer("manager", Key.generate())
ERP = Issuer("erp", Key.generate(), source="target_system")
TRUST = Trust.from_dict(
    {
        "issuer": [
            {"name": "agent", "key": AGENT.key.did},
            {"name": "manager", "key": MANAGER.key.did},
            {"name": "erp", "key": ERP.key.did, "sources": ["target_system"]},
        ]
    }
)

# The contract says what to buy, and leaves the supplier open.
GOODS = {"item": "M8 bolts", "quantity": 500}
STEPS = [
    {"id": "requisition", "action": "requisition", "params": GOODS},
    {"id": "budget", "action": "budget", "params": GOODS, "after": ["requisition"], "approver": "manager"},
    {"id": "dock", "action": "dock", "params": GOODS, "after": ["requisition"]},
    {"id": "order", "action": "order", "params": GOODS, "after": ["budget"]},
    {"id": "pay", "action": "pay", "params": GOODS, "after": ["order"], "approver": "manager"},
]
CONTRACT = Contract.from_dict({"task": [{"id": "buy", "obligation": STEPS}]})
CHECKS = {"really needed": ["requisition"], "room in the store": ["dock"], "supplier vetted": ["order", "pay"]}


def policy(request):
    """The company's rule, which the model has no say in."""
    return request.effect.params.get("supplier") in (None, "Acme", "Bolt & Co")


def effect_of(step, supplier):
    return Effect(step, {**GOODS, "supplier": supplier} if step in ("order", "pay") else GOODS)


class Company:
    """Carries out effects, checks and approvals, and counts them."""

    def __init__(self, store):
        self.store = store
        self.steps, self.effects, self.approved = Counter(), Counter(), set()

    def act(self, attempt):
        effect = attempt.effect
        self.steps[effect.action] += 1
        if effect == effect_of("order", "Acme"):
            return ERP.fail(attempt, target="erp://orders", reason="Acme is out of stock")
        self.effects[effect.action] += 1
        return ERP.confirm(attempt, target=f"erp://{effect.action}/{self.effects.total()}", effect=effect)

    def check(self, name):
        self.steps[name] += 1
        return True

    def approve(self, gate, effect):
        approval_id = gate.request_approval(task_id="buy", effect=effect)
        if approval_id not in self.approved:
            self.approved.add(approval_id)
            self.steps[f"approve {effect.action}"] += 1
            with Operator(self.store, run_id=gate.run_id, trust=TRUST, issuer=MANAGER) as manager:
                manager.approve(approval_id)

    def open_gate(self, run_id):
        return Gate(self.store, run_id=run_id, trust=TRUST, issuer=AGENT, contract=CONTRACT, policy=policy)


def purchase(gate, company, supplier):
    """The whole plan, from the top. The gate skips whatever still holds."""
    for name, steps in CHECKS.items():
        gate.check(task_id="buy", name=name, steps=steps, do=lambda name=name: company.check(name))
    for step in STEPS:
        is_confirmed = any(item.step == step["id"] for item in gate.context().confirmed)
        if "approver" in step and not is_confirmed:
            company.approve(gate, effect_of(step["id"], supplier))
    for step in STEPS:
        gate.run(task_id="buy", effect=effect_of(step["id"], supplier), do=company.act)


def recover(strategy, store):
    company = Company(store)
    with company.open_gate("run-1") as gate:
        try:
            purchase(gate, company, "Acme")
        except EffectFailed as failure:
            observed = str(failure)

    with company.open_gate("run-2" if strategy == "restart" else "run-1") as gate:
        if strategy != "restart":
            gate.repair(
                task_id="buy",
                step="order",
                observed=observed,
                replacement=effect_of("order", "Bolt & Co"),
                plan_version="2",
                environment_version="catalogue-41",
                affects=[step["id"] for step in STEPS] if strategy == "replanning" else [],
            )
        purchase(gate, company, "Bolt & Co")
        gate.claim("buy")
        Verifier(TRUST, contract=CONTRACT).verify(gate.export()).require("buy")
    return [[name for name, times in counts.items() if times > 1] for counts in (company.steps, company.effects)]


def main():
    print(f"{'':<14}{'steps redone':>12}{'effects repeated':>18}  which steps")
    for strategy in ("local repair", "replanning", "restart"):
        with tempfile.TemporaryDirectory() as folder:
            redone, repeated = recover(strategy, Path(folder, "gate.db"))
        print(f"{strategy:<14}{len(redone):>12}{len(repeated):>18}  {', '.join(redone)}")


if __name__ == "__main__":
    main()
