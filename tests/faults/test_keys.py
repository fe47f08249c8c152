"""Only a key that the reader lists, and has not revoked, vouches for anything."""

import json

import pytest

from counterfoil import Issuer
from tests.faults.samples import FILES, TRUST, judged
from tests.log.support import create, trusting
from tests.signed import makers
from tests.support import NOW, cli, codes, key_of, say, trust_dict, write_trust

SIGNED = [name for name, data in FILES.items() if judged(data).inputs[0].authenticity == "valid"]
PASS = say("shop", "confirm")


def vouched_for(report):
    """Apart from a log's receipt of a statement, which stands on the log's own key."""
    issuers = (record for record in report.records if record.issuer != "rekor.example")
    return report.summary.states["confirmed"] or any(record.authenticity == "valid" for record in issuers)


@pytest.mark.parametrize("name", SIGNED)
def test_a_revoked_key_is_rejected_for_that_reason_in_every_format(name):
    report = judged(FILES[name], trust={**TRUST, "issuer": [{**entry, "revoked": True} for entry in TRUST["issuer"]]})
    assert (report.exit_code, "revoked_key" in codes(report), vouched_for(report)) == (3, True, False)


@pytest.mark.parametrize("name", SIGNED)
@pytest.mark.parametrize("others", [[], [makers.entry("stranger", sources=["target_system", "evaluator"])]])
def test_a_key_that_only_the_file_gives_grants_nothing_in_any_format(name, others):
    report = judged(FILES[name], trust={"issuer": others}, require="authentic")
    assert (report.exit_code in (2, 3), vouched_for(report)) == (True, False)


@pytest.mark.parametrize(
    "command",
    [("convert", "-", "--to", "token", "--at", NOW), ("log", "append", "log.db", "-")],
    ids=["convert", "log append"],
)
def test_a_revoked_key_is_refused_by_the_other_commands(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create("log.db").close()
    revoked = cli(*command, "--trust", write_trust(tmp_path, trust_dict(shop={"revoked": True})), stdin=PASS.token)
    assert (revoked.exit_code, "revoked_key" in revoked.stdout + revoked.stderr) == (3, True)
    assert cli(*command, "--trust", write_trust(tmp_path, trusting()), stdin=PASS.token).exit_code == 0


@pytest.mark.parametrize(
    "command",
    [
        ("attest", "--run", "r", "--task", "t"),
        ("observe", "file", "file.txt", "--run", "r", "--task", "t"),
        ("log", "init", "log.db", "--origin", "example.com/log"),
    ],
    ids=["attest", "observe", "log init"],
)
def test_no_command_signs_with_a_stand_in_key(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for flags, cause in (((), "--key"), (("--key", "absent.key"), "absent.key: cannot read")):
        result = cli(*command, *flags)
        assert (result.exit_code, result.stdout, cause in result.stderr) == (2, "", True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("key", [None, key_of("shop").public_key])
def test_an_issuer_needs_a_private_key(key):
    with pytest.raises(TypeError, match="needs a key"):
        Issuer("shop", key)


@pytest.mark.parametrize("text", ["", "# nobody yet\n", json.dumps({"issuer": []})])
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_an_empty_trust_file_says_that_nothing_was_checked(text, flags, tmp_path):
    (tmp_path / "trust.toml").write_text(text)
    result = cli("verify", "-", "--trust", tmp_path / "trust.toml", *flags, stdin=PASS.token)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "nothing was checked" in result.stderr and "signature" not in result.stderr
