"""Past a limit the refusal is `too_large`, under a cap of one gigabyte."""

import json
import resource
import sys

import pytest

from counterfoil.schema import limits
from tests.support import say, spawn, write_trust

RECEIPT = say("shop", "confirm").to_json()
# A start, a piece and how often it is repeated, and an end.
FILES = {
    "one long line": (RECEIPT + b'\n{"claim":"', b"x" * 2**20, limits.DOCUMENT_BYTES // 2**20 + 1, b'"}'),
    "a long foreign file": (b'{"messages":"', b"x" * 2**20, limits.DOCUMENT_BYTES // 2**20 + 1, b'"}'),
    "a long array": (b"[" + RECEIPT, b",0" * 1000, limits.DOCUMENT_COMMAS // 500, b"]"),
    "many small lists": (b'{"a":[', b"[]," * 1000, limits.DOCUMENT_COMMAS // 500, b"0]}"),
    "many empty lines": (RECEIPT + b"\n", b"{}\n" * 1000, 20_000, b""),
    "deep nesting": (b"", b'{"a":[', 1_000_000, b""),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit(name, tmp_path):
    start, piece, count, end = FILES[name]
    path = tmp_path / "big.json"
    with path.open("wb") as file:
        file.writelines([start, *[piece] * count, end])
    result = spawn("verify", path, "--trust", write_trust(tmp_path), "--json", "--jobs", 1, preexec_fn=cap_memory)
    path.unlink()
    assert (result.returncode, result.stderr) == (3, "")
    assert json.loads(result.stdout)["findings"][-1]["code"] == "too_large"
