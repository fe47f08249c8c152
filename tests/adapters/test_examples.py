"""Each example, run as its reader would run it."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, cli

EXAMPLES = ROOT / "examples/adapters"
NEEDS = {
    "a2a_agent": "a2a",
    "autogen_agent": "autogen_ext",
    "fastapi_agent": "fastapi",
    "inspect_task": "inspect_ai",
    "langchain_agent": "langchain",
    "mcp_agent": "mcp",
    "openai_agent": "agents",
    "pytest_agent": "pytest",
}


def run(name, folder, **environment):
    """The example's output, and the exit of `counterfoil verify` on what it left."""
    pytest.importorskip(NEEDS[name])
    if name == "fastapi_agent":
        pytest.importorskip("httpx")
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    cli("init", folder)
    command = ["-m", "pytest", "--junitxml", "junit.xml"] if name == "pytest_agent" else []
    environment = {**os.environ, "XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder), **environment}
    done = subprocess.run(
        [sys.executable, *command, f"{name}.py"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    if name == "pytest_agent":
        evidence = (folder / "junit.xml").read_bytes()
    else:
        evidence = cli("gate", "export", folder / "gate.db").stdout_bytes
    return done, cli("verify", "-", "--trust", folder / "trust.toml", "--task", "refund-A-1", stdin=evidence).exit_code


@pytest.mark.parametrize("name", NEEDS)
def test_its_output_verifies(name, tmp_path):
    done, verified = run(name, tmp_path)
    assert (done.returncode, verified) == (0, 0), done.stdout + done.stderr


@pytest.mark.parametrize("name", NEEDS)
def test_it_does_not_if_the_shop_loses_the_refund(name, tmp_path):
    done, verified = run(name, tmp_path, SHOP_LOSES_REFUNDS="1")
    assert verified == 1, done.stdout + done.stderr
    assert (tmp_path / "gate.db").exists() or "1 failed" in done.stdout


@pytest.mark.parametrize(
    "path", sorted(set(EXAMPLES.glob("*.py")) - {EXAMPLES / "shop.py"}), ids=lambda path: path.stem
)
def test_adopting_takes_at_most_five_lines(path):
    """Beside imports, that is each line which uses a name of ours, or a variable made by one of our classes."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("counterfoil")]
    ours = {alias.name for node in imports for alias in node.names}
    ours |= {"actions", "counterfoil", "gate", "guard", "keys", "reader", "responder", "seen", "setup"}
    assert 1 <= len({node.lineno for node in nodes if isinstance(node, ast.Name) and node.id in ours}) <= 5


def test_the_manual_quotes_the_examples():
    written = {line.strip() for path in EXAMPLES.glob("*.py") for line in path.read_text().splitlines()}
    blocks = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/adapters.md").read_text(), re.DOTALL | re.MULTILINE)
    quoted = {line.strip() for block in blocks for line in block.splitlines()}
    assert blocks and quoted - written == set()
