"""What a user stored with profile 1 still opens. These fixtures are never regenerated; their key is a test key."""

import pytest

from counterfoil import Contract, Key, Trust
from tests.support import ROOT, key_of, states, verify

STORED = ROOT / "tests/fixtures/profile-1"


@pytest.mark.parametrize(
    ("name", "records", "covers"),
    [
        ("receipts.jsonl", 3, []),
        ("receipts.tokens", 3, []),
        ("receipts.cbor", 3, []),
        ("bundle.jsonl", 3, ["log"]),
        ("run-bundle.jsonl", 3, ["run"]),
        ("receipt.tlog-proof", 1, ["receipt"]),
    ],
)
def test_evidence_with_its_trust_file_and_contract(name, records, covers):
    trust, contract = Trust.load(STORED / "trust.toml"), Contract.load(STORED / "contract.toml")
    report = verify([STORED / name], trust=trust, contract=contract, partial=True)
    assert (report.ok, states(report), report.summary.records) == (True, {"refund": "confirmed"}, records)
    assert [log.covers for log in report.logs] == covers


def test_a_private_key():
    assert Key.load(STORED / "shop.key").did == key_of("shop").did


def test_a_proof_file_that_was_pasted():
    text = "\n" + (STORED / "receipt.tlog-proof").read_text().replace("\n", "  \r\n") + "\r\n"
    assert verify([text.encode("utf-16")], trust=Trust.load(STORED / "trust.toml"), partial=True).logs[0].size == 4
