"""Which of the things that a callback returns are taken in as receipts for an operation."""

import json
from collections.abc import Iterator, Mapping

from counterfoil.bridge.tokens import is_our_token
from counterfoil.gate.entries import plain
from counterfoil.gate.operation import Operation
from counterfoil.gate.run import Run
from counterfoil.schema import limits
from counterfoil.schema.body import PROFILE
from counterfoil.schema.errors import Rejected
from counterfoil.schema.receipt import Receipt
from counterfoil.verify.record import Record

_MOST_SET_ASIDE = 10


class Intake:
    """Receipts for one operation that are not yet recorded, and why others were set aside."""

    def __init__(self) -> None:
        self.taken: dict[str, tuple[Receipt, Record]] = {}
        self.set_aside: list[str] = []

    def offer(self, value: object, run: Run, operation: Operation) -> None:
        for found in receipts_in(value):
            if isinstance(found, Rejected):
                self._set_aside(str(found))
                continue
            record = run.check(found)
            if cause := invalidity(record) or foreignness(record, run, operation):
                self._set_aside(f"{record.id}: {cause}")
            else:
                self.taken.setdefault(record.id, (found, record))

    def new_to(self, operation: Operation) -> list[tuple[Receipt, Record]]:
        return [pair for id, pair in self.taken.items() if id not in operation.receipts]

    def _set_aside(self, cause: str) -> None:
        if len(self.set_aside) < _MOST_SET_ASIDE:
            self.set_aside.append(plain(cause[:300]))


def invalidity(record: Record) -> str | None:
    """Receipt validity: it is signed, and the reader's trust accepts it."""
    if record.fault:
        return f"{record.fault.message} ({record.fault.code})"
    return None if record.signed else "it is not signed"


def foreignness(record: Record, run: Run, operation: Operation) -> str | None:
    """Binding. An attempt's id covers its `refs.frontier`, so naming it as `prior` binds the whole history."""
    if (record.run_id, record.task_id) != (run.id, operation.task_id):
        return f"it is about the task {record.task_id!r} of the run {record.run_id!r}"
    if run.by_attempt.get(record.prior or "") is not operation:
        return "its prior is not an attempt at this operation"
    return None


def receipts_in(value: object) -> Iterator[Receipt | Rejected]:
    """Each receipt in a value or a list of values, or the fault of what was meant as one."""
    for item in value if isinstance(value, list | tuple) else [value]:
        try:
            if receipt := _read(item):
                yield receipt
        except Rejected as fault:
            yield fault


def _read(item: object) -> Receipt | None:
    if isinstance(item, Receipt):
        return item
    if isinstance(item, Mapping):
        return Receipt.from_dict(item) if "profile" in item and "transition" in item else None
    if not isinstance(item, str | bytes) or len(item) > limits.ITEM_BYTES:
        return None
    raw = (item.encode("utf-8", "replace") if isinstance(item, str) else item).strip()
    if raw.startswith(b"{"):
        return Receipt.from_json(raw) if json.dumps(PROFILE).encode() in raw else None
    return Receipt.from_token(raw) if raw.startswith(b"ey") and is_our_token(raw) else None
