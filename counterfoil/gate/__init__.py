"""The gate: continue a crashed run without repeating or inventing an effect."""

from counterfoil.gate.context import Completion, Context, Item
from counterfoil.gate.errors import EffectFailed, NotAdmitted, OutcomeUnknown
from counterfoil.gate.gate import Gate
from counterfoil.gate.operator import Operator
from counterfoil.gate.policy import Decision, Proposal, Request
from counterfoil.gate.task import Repair

__all__ = [
    "Completion",
    "Context",
    "Decision",
    "EffectFailed",
    "Gate",
    "Item",
    "NotAdmitted",
    "Operator",
    "OutcomeUnknown",
    "Proposal",
    "Repair",
    "Request",
]
