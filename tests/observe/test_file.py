import os
from hashlib import sha256

import pytest

from counterfoil import observe
from tests.observe.support import READER, TASK, attempt_with, reason, result, verdict

CONTENT = b'{"total": 3}'
SHA = sha256(CONTENT).hexdigest()
SCHEMA = {"type": "object", "required": ["total"], "properties": {"total": {"type": "integer"}}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a report.json"


@pytest.mark.parametrize("spelling", [SHA, SHA.upper(), f"sha256:{SHA}"])
def test_a_digest(path, spelling):
    observer = observe.file(READER, path, sha256=spelling, action="write")
    missing = observer(**TASK)
    path.write_bytes(b"stale")
    stale = observer(**TASK)
    path.write_bytes(CONTENT)
    written = observer(**TASK)
    assert reason(missing) == "there is no such file"
    assert result(stale) == "failed" and sha256(b"stale").hexdigest() in reason(stale)
    assert written.effect.params == {"path": str(path), "sha256": SHA}
    assert (written.target, written.to_dict()["evidence_digest"]) == (path.as_uri(), f"sha256:{SHA}")
    assert verdict(missing, stale, written) == "confirmed"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CONTENT, "passed"),
        (b"\xef\xbb\xbf" + CONTENT, "passed"),
        (b'{"total": "hidden"}', "failed"),
        (b'{"total": "hidden", "total": 3}', "failed"),
        (b"hidden", "failed"),
        (b"", "failed"),
    ],
)
def test_a_schema(path, content, expected):
    path.write_bytes(content)
    receipt = observe.file(READER, path, schema=SCHEMA)(**TASK)
    assert result(receipt) == expected
    assert "hidden" not in receipt.to_json().decode().replace(path.parent.name, "")


def test_a_lax_schema_does_not_cure_the_failure_of_a_strict_one(path):
    path.write_bytes(b"{}")
    receipts = [observe.file(READER, path, schema=s, action="write")(**TASK) for s in (SCHEMA, {"type": "object"})]
    assert verdict(*receipts) == "disputed"


def test_a_schema_is_never_fetched(path, server):
    path.write_bytes(CONTENT)
    server.answer = (200, b"{}", {})
    assert result(observe.file(READER, path, schema={"$ref": f"{server.url}/schema"})(**TASK)) == "unknown"
    assert not server.requests


@pytest.mark.parametrize("make", [os.mkdir, getattr(os, "mkfifo", os.mkdir)])
def test_what_is_not_a_file_is_not_opened(path, make):
    make(path)
    assert reason(observe.file(READER, path, sha256=SHA)(**TASK)) == "it is not a regular file"


def test_an_unreadable_file_is_unknown(path):
    path.symlink_to(path)
    assert result(observe.file(READER, path, sha256=SHA)(**TASK)) == "unknown"


def test_an_attempt_gives_the_path_and_digest(path):
    observer = observe.file(READER, "{path}", sha256="{sha256}", action="write", settle=0)
    attempt = attempt_with("write", path=str(path), sha256=SHA)
    assert result(observer(attempt)) == "failed"
    path.write_bytes(CONTENT)
    assert verdict(attempt, observer(attempt)) == "confirmed"
    assert result(observer(attempt_with("write", path=str(path), sha256="no digest"))) == "unknown"
    assert result(observer(attempt_with("write", path=str(path)))) == "unknown"


def test_a_relative_path_stays_put_when_the_agent_changes_directory(path, monkeypatch):
    path.write_bytes(CONTENT)
    monkeypatch.chdir(path.parent)
    observer = observe.file(READER, path.name, sha256=SHA)
    monkeypatch.chdir(path.parent.parent)
    assert result(observer(**TASK)) == "passed"


@pytest.mark.parametrize("options", [{}, {"sha256": "abc"}, {"schema": {}}, {"schema": {"type": 7}}])
def test_existence_alone_or_a_bad_expectation_is_refused(path, options):
    with pytest.raises(ValueError, match=r"(?i)sha-?256|schema"):
        observe.file(READER, path, **options)


def test_a_missing_folder_is_unknown(path):
    assert result(observe.file(READER, path / "report.json", sha256=SHA)(**TASK)) == "unknown"


@pytest.mark.parametrize("name", ["name", "path"])
def test_a_param_that_is_part_of_the_path_is_signed(path, name):
    observer = observe.file(READER, path.parent / f"{{{name}}}", sha256="{digest}", action="write")
    attempt = attempt_with("write", **{name: path.name}, digest=SHA)
    path.write_bytes(b"stale")
    assert result(observer(attempt)) == "unknown"
    path.write_bytes(CONTENT)
    assert verdict(attempt, observer(attempt)) == "confirmed"
