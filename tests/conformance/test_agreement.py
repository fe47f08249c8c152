"""The second verifier, in js/, passes the vectors and agrees with ours on random histories."""

import json
import shutil
import subprocess

import msgspec
import pytest

from counterfoil.conformance.compare import differences
from counterfoil.conformance.manifest import Case, select
from tests.conformance.support import CASES, VECTORS
from tests.support import ROOT, cli
from tools import histories, ours

SEEDS, HISTORIES_EACH = range(4), 500

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")


def disagreements(folder, cases):
    jobs = "".join(json.dumps({"cwd": str(folder / case.name), "args": case.args}) + "\n" for case in cases)
    done = subprocess.run(["node", ROOT / "js/tools/batch.js"], input=jobs.encode(), capture_output=True, timeout=1800)
    assert done.returncode == 0, done.stderr.decode()
    found = {}
    for case, answer in zip(cases, map(json.loads, done.stdout.splitlines()), strict=True):
        output = b"" if answer["report"] is None else json.dumps(answer["report"]).encode()
        if problems := differences(case, answer["exit"], output, details=True):
            found[case.name] = problems
    return found


def test_it_passes_the_vectors_up_to_contract():
    assert not disagreements(VECTORS, select(CASES, "contract"))


def test_it_speaks_the_runners_protocol():
    patterns = ["--case=*/scenario-*", "--case=core/trust-empty"]
    result = cli("conformance", "--level", "contract", *patterns, "--", "node", ROOT / "js/cli.js", "verify")
    assert result.exit_code == 0, result.stdout


@pytest.mark.parametrize("seed", SEEDS)
def test_it_agrees_on_random_histories(seed, tmp_path):
    entries = histories.write(tmp_path, histories.histories(HISTORIES_EACH, seed))
    for entry in entries:
        entry["expect"] = ours.as_expectation(*ours.verify(tmp_path / entry["name"], entry["args"]))
    assert not disagreements(tmp_path, msgspec.convert(entries, list[Case]))
