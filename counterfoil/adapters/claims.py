"""What the pytest fixture collects during a test, and how it is judged afterwards."""

from datetime import UTC, datetime

from counterfoil.api.settings import Trust
from counterfoil.api.sources import Given
from counterfoil.api.verifier import Verifier
from counterfoil.bridge.tokens import RECEIPT_KEY
from counterfoil.gate import Gate
from counterfoil.schema.body import PROFILE, TESTIMONY
from counterfoil.schema.receipt import Receipt
from counterfoil.schema.times import format_timestamp, to_instant
from counterfoil.verify.report import Report


class Claims:
    """The value of the fixture. Watch a gate, or give a verifier and add the evidence yourself."""

    def __init__(self) -> None:
        self._gates: list[Gate] = []
        self._verifier: Verifier | None = None
        self._inputs: list[Given] = []

    def watch(self, gate: Gate) -> Gate:
        """Judge this gate's run when the test ends, by its own trust and contract. Leave it open until then."""
        if not isinstance(gate, Gate):
            raise TypeError(f"expected a Gate, not {type(gate).__name__}")
        self._gates.append(gate)
        return gate

    def use(self, verifier: Verifier) -> None:
        """Judge what `add` and `claim` are given with this verifier."""
        self._verifier = verifier

    def add(self, *evidence: Given) -> None:
        """Anything that `Verifier.verify` takes: receipts, tokens, bytes or Paths."""
        self._inputs += evidence

    def claim(self, *, run_id: str, task_id: str) -> None:
        """The agent said that this task is done."""
        body = {
            "profile": PROFILE,
            "claim": f"{task_id}: claimed",
            "task_id": task_id,
            "evidence_type": "statement",
            "proof_source": TESTIMONY,
            "target_reference": None,
            "validation_result": "unknown",
            "timestamp": format_timestamp(to_instant(datetime.now(UTC))),
            "issuer": "the agent under test",
            "transition": {"run_id": run_id, "to": "claimed"},
        }
        self._inputs.append(Receipt.from_dict(body))


def judge(claims: Claims) -> tuple[list[tuple[str, object]], str]:
    """The properties for a JUnit report, and what is wrong, if anything."""
    if not (claims._gates or claims._verifier or claims._inputs):
        return [], "the counterfoil fixture was given nothing to check; call its watch(gate) or use(verifier)"
    batches: list[tuple[Verifier, list[Given]]] = [(_verifier_of(g), [*g.export()]) for g in claims._gates]
    if claims._verifier or not batches:
        batches.append((claims._verifier or Verifier(Trust()), []))
    batches[-1][1].extend(claims._inputs)
    complaints = [line for verifier, inputs in batches if inputs for line in _complaints(verifier.verify(inputs))]
    signed = [item for _, inputs in batches for item in inputs if isinstance(item, Receipt) and item.signature]
    return [(RECEIPT_KEY, receipt.token) for receipt in signed], "\n".join(complaints)


def _verifier_of(gate: Gate) -> Verifier:
    return Verifier(gate.trust, contract=gate.contract)


def _complaints(report: Report) -> list[str]:
    """An agent that gave up and said so has not failed the test. Evidence that cannot be checked has."""
    unsound = [f"{f.message} ({f.code})" for f in report.findings if f.level in ("unchecked", "rejected")]
    return unsound + [
        f"the task {task.task_id!r} is {task.state}{', though the agent claimed it' * task.claimed}: {task.why}"
        for task in report.tasks
        if task.state == "disputed" or (task.claimed and task.state != "confirmed")
    ]
