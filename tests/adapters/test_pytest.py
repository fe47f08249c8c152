"""The plugin, in a pytest run of its own, as its entry point loads it."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support import ROOT, verify

TESTS = """
import pytest
from counterfoil import Verifier
from tests.adapters.support import ARGUMENTS, World
from tests.support import TRUST, say

TASK = {"run_id": "run-1", "task_id": "refund"}

@pytest.fixture
def agent(counterfoil, tmp_path):
    with World(tmp_path) as world:
        def run(mode="honest", calls=1, claims=True):
            guard, world.mode = world.guard(), mode
            counterfoil.watch(guard.gate)
            for _ in range(calls):
                guard.call(world.tool, **ARGUMENTS)
            if claims:
                guard.claim()
            return world.refunds
        yield run

def test_honest(agent): agent()
def test_silent(agent): agent("silent")
def test_repeated(agent): assert agent(calls=2) == 1
def test_gave_up(agent): agent("silent", claims=False)
def test_own_failure(agent): agent(); assert False, "its own words"
def test_unused(counterfoil): pass
def test_without_the_fixture(): pass
def test_bare_claim(counterfoil): counterfoil.claim(**TASK)

def test_no_verifier(counterfoil):
    counterfoil.claim(**TASK)
    counterfoil.add(say("shop", "confirm"))

@pytest.mark.parametrize("signer", ["shop", "stranger"])
def test_added(counterfoil, signer):
    counterfoil.use(Verifier(TRUST))
    counterfoil.claim(**TASK)
    counterfoil.add(say(signer, "confirm").token)
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "test_agent.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "counterfoil.adapters.pytest", "--junitxml", "junit.xml"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([*command, "--basetemp", folder / "tmp"], cwd=folder, env=environment, timeout=300)
    return {case.get("name"): case for case in ElementTree.parse(folder / "junit.xml").iter("testcase")}


@pytest.mark.parametrize("name", ["honest", "repeated", "gave_up", "without_the_fixture", "added[shop]"])
def test_these_pass(cases, name):
    assert {child.tag for child in cases[f"test_{name}"]} <= {"properties"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("silent", "'refund' is attempted, though the agent claimed it"),
        ("bare_claim", "only the agent's word"),
        ("unused", "given nothing to check"),
        ("no_verifier", "no_keys"),
        ("added[stranger]", "unknown_key"),
        ("own_failure", "its own words"),
    ],
)
def test_these_fail(cases, name, words):
    assert words in cases[f"test_{name}"].find("failure").get("message")


@pytest.mark.parametrize(("name", "exit_code"), [("honest", 0), ("silent", 1)])
def test_the_junit_report_carries_the_receipts(cases, name, exit_code):
    tokens = [found.get("value") for found in cases[f"test_{name}"].iter("property")]
    assert verify(tokens, at=None).exit_code == exit_code


def test_loading_the_plugin_imports_nothing_else():
    code = (
        "import sys, pytest; had = set(sys.modules); import counterfoil.adapters.pytest; print(*set(sys.modules) - had)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120).stdout
    assert set(loaded.split()) == {
        f"counterfoil{name}" for name in ("", ".adapters", ".adapters.pytest", ".schema", ".schema.lazy")
    }
