"""What a user stored with the first release opens and goes on working, and a newer format is refused untouched.

These fixtures are never regenerated. Their keys are test keys.
"""

import shutil
import sqlite3
from contextlib import closing

import pytest

from counterfoil import CannotCheck, Contract, Key, Log, Receipt, Trust, observe
from counterfoil.adapters import Responder
from counterfoil.adapters.responder import replies_of
from counterfoil.log import Appended
from tests.gate import world
from tests.log import support as logs
from tests.stores import store  # noqa: F401
from tests.support import REFUND, ROOT, cli, codes, issuer, key_of, say, states, verify

FIXTURES = ROOT / "tests/fixtures"
STORED = FIXTURES / "profile-1"
TRUST = Trust.load(STORED / "trust.toml")
ATTEMPT = say("agent", "attempt", key="k-1", effect=REFUND)


@pytest.mark.parametrize(
    ("name", "records", "covers"),
    [
        ("receipts.jsonl", 3, []),
        ("receipts.tokens", 3, []),
        ("receipts.cbor", 3, []),
        ("chain.jsonl", 1, []),
        ("bundle.jsonl", 3, ["log"]),
        ("run-bundle.jsonl", 3, ["run"]),
        ("receipt.tlog-proof", 1, ["receipt"]),
    ],
)
def test_evidence_with_its_trust_file_and_contract(name, records, covers):
    report = verify([STORED / name], trust=TRUST, contract=Contract.load(STORED / "contract.toml"), partial=True)
    assert (report.ok, states(report), report.summary.records) == (True, {"refund": "confirmed"}, records)
    assert [log.covers for log in report.logs] == covers


@pytest.mark.parametrize(
    ("name", "version", "code"),
    [
        ("receipts.jsonl", "counterfoil/1", "unsupported_profile"),
        ("bundle.jsonl", "counterfoil-bundle/1", "unsupported_profile"),
        ("bundle.jsonl", "counterfoil-seal/1", "unsupported_profile"),
        ("run-bundle.jsonl", "counterfoil-bundle/1", "unsupported_profile"),
        ("receipt.tlog-proof", "tlog-proof@v1", "malformed"),
    ],
)
def test_newer_evidence_is_rejected_by_its_version(name, version, code):
    newer = (STORED / name).read_bytes().replace(version.encode(), version[:-1].encode() + b"2")
    report = verify([newer], trust=TRUST, partial=True)
    assert not report.ok
    assert any(finding.code == code and version[:-1] in finding.message for finding in report.findings)


def test_a_private_key():
    assert Key.load(STORED / "shop.key").did == key_of("shop").did


def test_a_proof_file_that_was_pasted():
    text = "\n" + (STORED / "receipt.tlog-proof").read_text().replace("\n", "  \r\n") + "\r\n"
    assert verify([text.encode("utf-16")], trust=TRUST, partial=True).logs[0].size == 4


def test_a_checkpoint_that_was_held():
    held = {"trust": TRUST, "checkpoint": STORED / "log.checkpoint"}
    assert verify([STORED / "bundle.jsonl"], **held).ok
    assert codes(verify([STORED / "receipts.jsonl"], **held)) == {"log_rollback"}


def test_a_mapping_file_and_a_map():
    options = {"format": STORED / "mapping.toml", "map": STORED / "map.toml", "accept_unsigned": True}
    assert {(t.run_id, t.task_id, t.agent_id, t.state) for t in verify([STORED / "results.json"], **options).tasks} == {
        ("run-2", "refund", "large", "confirmed"),
        ("nightly-12", "cancel", "small", "failed"),
    }


@pytest.mark.parametrize(
    ("flag", "name"),
    [("--trust", "trust.toml"), ("--contract", "contract.toml"), ("--map", "map.toml"), ("--format", "mapping.toml")],
)
def test_a_setting_of_a_later_release_is_refused_and_never_ignored(flag, name, tmp_path):
    """These files have no version. They grow by settings."""
    (tmp_path / name).write_text("later = true\n" + (STORED / name).read_text())
    result = cli("verify", STORED / "results.json", flag, tmp_path / name)
    assert result.exit_code == 2
    assert name in result.stderr and "later" in result.stderr


def extend(chain):
    flags = ["--source", "target_system", "--state", "confirmed", "--run", "run-1", "--task", "mail"]
    flags += ["--target", "shop://mail/1", "--at", "2026-03-01T13:00:00Z"]
    return cli("attest", "--key", STORED / "shop.key", *flags, "--chain", chain)


def test_a_chain_file_is_continued(tmp_path):
    chain = shutil.copy(STORED / "chain.jsonl", tmp_path / "chain.jsonl")
    assert Receipt.from_json(extend(chain).stdout).to_dict()["chain"]["seq"] == 1
    assert states(verify([chain], trust=TRUST)) == {"refund": "confirmed", "mail": "confirmed"}


def test_a_chain_file_of_a_newer_profile_is_left_alone(tmp_path):
    newer = (STORED / "chain.jsonl").read_bytes().replace(b"counterfoil/1", b"counterfoil/2")
    (chain := tmp_path / "chain.jsonl").write_bytes(newer)
    result = extend(chain)
    assert (result.exit_code, chain.read_bytes()) == (2, newer)
    assert "chain.jsonl:1: the profile is 'counterfoil/2'" in result.stderr


def test_a_lost_log_is_rebuilt_under_its_memory_file_and_its_tiles_are_continued(tmp_path):
    folder = shutil.copytree(STORED / "tiles", tmp_path / "tiles")
    memory = shutil.copy(STORED / "log.checkpoint", tmp_path / "memory")
    scratch = Log.create(tmp_path / "log.db", origin="example.com/log", key=key_of("log"))
    with scratch, Log(tmp_path / "log.db", trust=TRUST, key=key_of("log"), memory=memory) as log:
        log.append((STORED / "receipts.tokens").read_text().split())
        with logs.rejected("log_rollback"):
            log.export("run-1")
        logs.exported(scratch, "run-1")  # only under another memory file is the lost seal written again
        assert logs.exported(log, "run-1") == (STORED / "run-bundle.jsonl").read_bytes()
        log.append(logs.passes(1))
        assert log.tiles(folder) == memory.read_text()
    for level in ("0", "entries"):
        old, new = STORED / f"tiles/tile/{level}/000.p/4", folder / f"tile/{level}/000.p/5"
        assert new.read_bytes().startswith(old.read_bytes())


def test_an_observer_signs_the_reference_that_it_always_did(tmp_path):
    """An observer stores nothing. But under a new reference, a second look at one effect would be a duplicate."""
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE refunds (id)")
    asked = {"params": {"id": "A-1"}, "expect": {"id": "A-1"}}
    by_sql = observe.sql(issuer("reader"), tmp_path / "shop.db", "SELECT id FROM refunds WHERE id = :id", **asked)
    by_function = observe.function(issuer("reader"), dict, target="crm://contacts", **asked)
    assert [look(run_id="run-1", task_id="refund").target for look in (by_sql, by_function)] == [
        f"sqlite://{tmp_path}/shop.db/#038868400500f1b7c2167912",
        "crm://contacts#b703e02250507b58445954c4",
    ]


def connect(location):
    if location.startswith("postgres"):
        return closing(pytest.importorskip("psycopg").connect(location, autocommit=True))
    return closing(sqlite3.connect(location, isolation_level=None))


def restore(fixture, location):
    """Make the empty store at `location` hold what this SQLite fixture does."""
    with closing(sqlite3.connect(":memory:")) as old, connect(location) as new:
        if fixture.endswith(".sql"):
            old.executescript((FIXTURES / fixture).read_text())
        else:
            with closing(sqlite3.connect(f"{(FIXTURES / fixture).as_uri()}?immutable=1", uri=True)) as file:
                old.executescript("\n".join(file.iterdump()))
        if isinstance(new, sqlite3.Connection):
            return old.backup(new)
        new.execute((FIXTURES / "postgres-1.sql").read_text())
        for (table,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in old.execute(f"SELECT * FROM {table}"):
                new.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)
    return None


def contents(location):
    with connect(location) as connection:
        if isinstance(connection, sqlite3.Connection):
            return list(connection.iterdump()), connection.execute("PRAGMA journal_mode").fetchall()
        return connection.execute("SELECT schema_to_xml(current_schema(), true, false, '')::text").fetchall()


def test_a_log(store):  # noqa: F811
    restore("log-1.sql", store)
    with logs.reopen(store) as log:
        cosigned = logs.trusting(required=True, cosigners=[logs.verifier_key("w1")])
        assert verify(logs.exported(log, "run-1"), trust=cosigned, run_id="run-1").ok
        assert log.append(logs.passes(3)) == Appended(added=1, present=2)
        later = issuer("agent", chain=True, log=log).claim(run_id="run-1", task_id="task-2", at="2026-03-01T13:00:00Z")
        assert later.to_dict()["chain"]["seq"] == 1
        assert verify(logs.exported(log), trust=logs.trusting(required=True)).ok


def test_a_ledger(store):  # noqa: F811
    restore("gate-1.db", store)
    with world.open_gate(store, contract=world.purchase(approver="boss")) as gate:
        gate.run(task_id="t", effect=world.PAY_B, do=world.never)
        mailed = {"target": "mail://1", "effect": world.MAIL}
        gate.run(task_id="t", effect=world.MAIL, do=lambda attempt: issuer("shop").confirm(attempt, **mailed))
        assert gate.claim("t").done and world.verified(gate).ok


def test_replies(store):  # noqa: F811
    restore("replies-1.db", store)
    with Responder(issuer("shop"), store) as responder:
        answer = replies_of(responder).begin(ATTEMPT, "request")
        assert (Receipt.from_token(answer.receipt).prior, answer.reply) == (ATTEMPT.id, b"reply")
        other = say("agent", "attempt", key="k-2", effect=REFUND)
        assert replies_of(responder).begin(other, "request") is None
        assert (
            responder.confirm(other, target="shop://refunds/2").token == replies_of(responder).answer_to(other).receipt
        )


@pytest.mark.parametrize(
    ("fixture", "start", "write"),
    [
        ("log-1.sql", logs.reopen, lambda log: log.append(logs.passes(3))),
        ("gate-1.db", world.open_gate, lambda gate: gate.run(task_id="t", effect=world.MAIL, do=world.never)),
        (
            "replies-1.db",
            lambda at: Responder(issuer("shop"), at),
            lambda shop: shop.confirm(ATTEMPT, target="shop://"),
        ),
    ],
    ids=["log", "ledger", "replies"],
)
def test_a_newer_store_is_refused_untouched_even_by_a_process_that_had_it_open(fixture, start, write, store):  # noqa: F811
    restore(fixture, store)
    newer = "format version 2, and this release reads version 1; upgrade"
    with start(store) as running:
        with connect(store) as connection:
            connection.execute("UPDATE counterfoil_formats SET version = 2")
        before = contents(store)
        with pytest.raises(CannotCheck, match=newer):
            write(running)
        assert contents(store) == before
    if not store.startswith("postgres"):
        with connect(store) as connection:
            connection.execute("PRAGMA journal_mode = DELETE")
        before = contents(store)
    with pytest.raises(CannotCheck, match=newer):
        start(store)
    assert contents(store) == before


def test_a_foreign_record_keeps_its_id():
    junit = b'<testsuite name="s"><testcase name="n"/></testsuite>'
    assert [record.id for record in verify([junit], records=True).records] == [
        "sha256:eb550bcf07d693fb092dfadd5f75d11a7481c20c9c6c400056a743145cc8cbf5"
    ]
