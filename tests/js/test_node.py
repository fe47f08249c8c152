"""The JavaScript verifier under Node: the conformance runner, its own tests, and its types."""

import re
import subprocess
import sys
from pathlib import Path


def run(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1200, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_it_conforms_up_to_the_contract_level(root: Path) -> None:
    runner = str(Path(sys.executable).with_name("counterfoil"))
    run([runner, "conformance", "--level", "contract", "--details", "--", "node", "js/cli.js", "verify"], root)


def test_its_own_tests_pass(root: Path) -> None:
    assert re.search(r"pass [1-9]\d\d", run(["npm", "test"], root / "js"))


def test_its_types_check(root: Path) -> None:
    run(["npm", "run", "types"], root / "js")
