"""An honest file of every format that is read, with one trust file for them all."""

from tests.harness.test_damage import BYTES as HARNESS_FILES
from tests.signed import makers
from tests.standard import making
from tests.standard.test_damage import FILES as STANDARD_FILES
from tests.support import ROOT, key_of, verify

STORED = ROOT / "tests/fixtures/profile-1"
_OURS = {
    "counterfoil": "receipts.jsonl",
    "counterfoil tokens": "receipts.tokens",
    "counterfoil cbor": "receipts.cbor",
    "counterfoil-bundle": "bundle.jsonl",
    "counterfoil-bundle run": "run-bundle.jsonl",
    "tlog-proof": "receipt.tlog-proof",
}
# Each name starts with that of the format.
FILES = {
    **{name: (STORED / file).read_bytes() for name, file in _OURS.items()},
    **{name.rpartition(".")[0]: data for name, data in HARNESS_FILES.items()},
    **makers.samples(),
    **STANDARD_FILES,
}
BINARY = {"counterfoil cbor", "inspect zstandard", "inspect deflate", "cose", "scitt"}

TRUST = making.trusting(
    builder=making.public_bytes(making.P256).decode(),
    seller=making.SELLER.public_key.format().hex(),
    logs=[{"origin": origin, "key": key_of("log").did} for origin in ("rekor.example", "example.com/log")],
)
TRUST["issuer"] += [makers.entry(issuer) if isinstance(issuer, str) else issuer for issuer in makers.EVERYONE]


def judged(data, **options):
    usual = {"trust": TRUST, "at": makers.TIME, "accept_unsigned": True, "partial": True, "records": True}
    return verify([("file", data)], **{**usual, **options})
