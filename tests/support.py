"""The cast of most tests, and ways to run the product."""

import json
import os
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest
from click.testing import CliRunner

from counterfoil import Contract, Effect, Issuer, Key, Trust, Verifier
from counterfoil.cli import counterfoil_command

ROOT = Path(__file__).parent.parent
NOW = "2026-03-02T00:00:00Z"
REFUND = Effect("refund", {"order": "A-1", "amount": "12.50"})
SOURCES = {
    "agent": "agent_self_reported",
    "shop": "target_system",
    "reader": "durable_record",
    "judge": "evaluator",
    "witness": "witness",
}


def key_of(name):
    return Key(sha256(f"test key of {name}".encode()).digest())


def issuer(name, **options):
    return Issuer(name, key_of(name), **{"source": SOURCES.get(name, "target_system"), **options})


def trust_dict(**changes):
    """The cast, each trusted for its own source. `shop={"revoked": True}` changes one entry."""
    return {
        "issuer": [
            {"name": name, "key": key_of(name).did, "sources": [source] * (name != "agent"), **changes.get(name, {})}
            for name, source in SOURCES.items()
        ]
    }


TRUST = Trust.from_dict(trust_dict())


def at(second):
    return f"2026-03-01T12:{second // 60:02}:{second % 60:02}Z"


def say(name, verb, second=0, **details):
    """One receipt about the task "refund" of the run "run-1": say("shop", "confirm", 3, key="k")."""
    target = {} if name == "agent" or verb == "claim" else {"target": "shop://refunds/1"}
    return getattr(issuer(name), verb)(
        **{"run_id": "run-1", "task_id": "refund", "at": at(second), **target, **details}
    )


def verify(inputs, *, trust=TRUST, contract=None, accept_unsigned=False, partial=False, jobs=1, **options):
    trust = Trust.from_dict(trust) if isinstance(trust, dict) else trust
    contract = Contract.from_dict(contract) if isinstance(contract, dict) else contract
    verifier = Verifier(trust, contract=contract, accept_unsigned=accept_unsigned, partial=partial, jobs=jobs)
    return verifier.verify(inputs, **{"at": NOW, **options})


def codes(report):
    return {finding.code for finding in report.findings}


def states(report):
    return {task.task_id: task.state for task in report.tasks}


def write_trust(folder, value=None):
    path = folder / "trust.json"
    path.write_text(json.dumps(trust_dict() if value is None else value))
    return path


def cli(*args, stdin=None):
    """Run the command line in this process. The result has exit_code, stdout, stdout_bytes and stderr."""
    result = CliRunner().invoke(counterfoil_command, [str(arg) for arg in args], input=stdin, catch_exceptions=False)
    assert "this is a bug" not in result.stderr, result.stderr
    return result


def spawn(*args, **options):
    """Run the command line as a user does, in a process of its own."""
    command = [sys.executable, "-m", "counterfoil", *map(str, args)]
    return subprocess.run(command, **{"capture_output": True, "text": True, "timeout": 120, **options})


def cases(corpus, name):
    found = json.loads((corpus / name / "cases.json").read_text())["cases"]
    assert found
    return found


def setting(name):
    """The value of an environment variable that `.ci/run` sets. Without it the test is skipped."""
    return os.environ.get(name) or pytest.skip(f"{name} is not set")
