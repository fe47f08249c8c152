"""What must hold for any bytes at all. `fuzz/run.py` searches for a counterexample; the tests replay its finds."""

import os
from collections.abc import Iterator
from pathlib import Path

from counterfoil import CannotCheck, Contract, Effect, Issuer, Key, Trust, Verifier
from counterfoil.api.settings import parse_settings
from counterfoil.report.text import render_text
from counterfoil.schema.keytext import public_pem
from counterfoil.schema.published import data_folder

NOW = "2026-03-02T00:00:00Z"
KEY = Key(b"f" * 32)
SHOP = Issuer("shop", KEY, source="target_system")
TRUST = Trust.from_dict({"issuer": [{"name": "shop", "key": KEY.did, "sources": ["target_system"]}]})
RECEIPTS = [
    SHOP.confirm(run_id="r", task_id="a", target="shop://1", at=NOW, key="k", effect=Effect("refund", {"n": 1})),
    SHOP.fail(run_id="r", task_id="b", target="shop://2", at=NOW, refs={"é": '"'}, extensions={"x": [1.5, None]}),
]
SIGNED = {receipt.id for receipt in RECEIPTS}


def evidence(data: bytes) -> None:
    """Any file gets a report that can be shown, and nothing but what the key signed is taken as signed."""
    report = Verifier(TRUST, accept_unsigned=True).verify([("input", data)], at=NOW, records=True)
    report.to_dict()
    render_text(report).encode()
    assert {record.id for record in report.records if record.authenticity == "valid"} <= SIGNED


def settings(data: bytes) -> None:
    """Any trust file, contract or key is read whole, or is refused with `CannotCheck`."""
    for read in (
        lambda: Trust.from_dict(parse_settings(data, "trust")),
        lambda: Trust.from_dict({"issuer": [{"name": "a", "key": data.decode("utf-8", "replace")}]}),
        lambda: Contract.parse(data),
    ):
        try:
            loaded = read()
        except CannotCheck:
            continue
        assert type(loaded).from_dict(loaded.to_dict()).digest == loaded.digest


def seeds(target: str) -> Iterator[bytes]:
    """Our own receipts and vectors; and samples of other formats, if COUNTERFOIL_CORPUS is set."""
    if target == "evidence":
        for receipt in RECEIPTS:
            yield from (receipt.to_json(), receipt.token.encode(), receipt.to_cbor())
    else:
        yield public_pem(KEY.public_key).encode()
        yield f'[[issuer]]\nname = "a"\nkey = "{KEY.did}"\nnot_before = 2026-01-01T00:00:00Z\n'.encode()
        yield b'[[task]]\nid = "a"\n[[task.obligation]]\nid = "o"\naction = "x"\nparams = { n = 1.5 }\nafter = []\n'
    corpus = os.environ.get("COUNTERFOIL_CORPUS")
    for folder in (data_folder("vectors"), *([Path(corpus)] if corpus else [])):
        for path in sorted(folder.rglob("*")):
            is_setting = any(word in path.name for word in ("trust", "contract", "key", "jwks", ".pem", ".pub"))
            if path.is_file() and path.stat().st_size < 9000 and is_setting == (target == "settings"):
                yield path.read_bytes()
