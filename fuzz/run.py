"""Fuzz our parsers with atheris: python -m fuzz.run evidence|settings SCRATCH-FOLDER [-max_total_time=SECONDS]

A find is written to SCRATCH-FOLDER as crash-* or timeout-*. Mend it, and add it to tests/core/test_finds.py.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["counterfoil"]):
    from counterfoil.bridge.registry import formats
    from fuzz import targets

    formats()
    targets.evidence(targets.RECEIPTS[0].to_cbor())
    targets.evidence(b"{}")

if __name__ == "__main__":
    name, scratch = sys.argv[1], Path(sys.argv[2])
    (scratch / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(targets.seeds(name)):
        (scratch / name / f"seed-{number}").write_bytes(seed)
    options = [str(scratch / name), f"-artifact_prefix={scratch}/", "-timeout=20", "-rss_limit_mb=1024", *sys.argv[3:]]
    atheris.Setup([sys.argv[0], *options], getattr(targets, name))
    atheris.Fuzz()
