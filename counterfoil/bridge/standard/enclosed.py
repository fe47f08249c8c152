"""Our own receipts, as our exports enclose them. An enclosure adds nothing to what a receipt proves."""

import json
from collections.abc import Sequence

from counterfoil.bridge.reading import Reading, Signed
from counterfoil.schema.body import TESTIMONY
from counterfoil.schema.errors import malformed
from counterfoil.schema.items import Item
from counterfoil.verify.checker import Checker
from counterfoil.verify.record import Fault, Record

PREDICATE_TYPE = "urn:counterfoil:predicate:receipt:1"
CONTENT_TYPE = "application/counterfoil+json"
EVIDENCE_TYPE = "urn:counterfoil:evidence:1"
RECEIPTS_KEY = "counterfoil/receipts"


def read_receipt(reading: Reading, receipt: object, fault: Fault | None = None) -> Record:
    """Check a receipt, given as bytes or parsed, exactly as a loose one. `fault` is that of its enclosure."""
    raw = receipt if isinstance(receipt, bytes) else json.dumps(receipt).encode()
    choices = reading.choices
    checker = Checker(choices.trust, choices.now, detail=choices.detail)
    record = checker.check_item(Item(reading.position or 1, raw))[0]
    if fault:
        record.reject(fault)
    reading.records.append(record)
    return record


def read_receipts(reading: Reading, receipts: object, fault: Fault | None = None) -> Sequence[Record]:
    if not isinstance(receipts, list) or not receipts:
        raise malformed("it should enclose a list of receipts, and does not")
    return [read_receipt(reading, receipt, fault) for receipt in receipts]


def envelope_fault(reading: Reading, signed: Signed | None, time: int | None) -> Fault | None:
    """Signing an envelope around a receipt takes a key in good standing, and no more right than testimony."""
    return reading.signer_fault(signed, TESTIMONY, None, time) if signed else None
