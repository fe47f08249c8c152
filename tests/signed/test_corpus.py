"""Every outside sample of the signed formats gives its expected result, or names our stricter rule."""

import json

import pytest

from counterfoil import Trust
from counterfoil.api.settings import with_keys
from tests.support import cases, codes, verify

LATER = "2027-06-01T00:00:00Z"
FORMATS = ["agent-receipts", "acta", "aerf", "sahu-action-receipts", "aps", "aer1", "security-harness", "receipt-claim"]
SIDE_OF_THE_AGENT = FORMATS[:6]


def trust_for(folder, case, more=()):
    """Every key may confirm as any source. A key's label says whose it is, where the case names a boundary."""
    keys = [str(folder / name) for name in case.get("keys", ())]
    if "boundary" in case:
        table = json.loads((folder / case["keys"][0]).read_text())
        return Trust.from_dict({"issuer": [{"name": id.split("#")[0], "key": key} for id, key in table.items()]})
    return with_keys(Trust.from_dict({"issuer": [{"name": "pinned", "key": key} for key in more]}), keys, [])


def key_inside(path):
    first = json.loads(path.read_text().splitlines()[0] if path.suffix == ".jsonl" else path.read_text())
    return first.get("public_key") or first.get("signer_did") or first["issuer"]["id"]


def run(folder, case, *, more=(), reverse=False):
    names = [*case.get("previous", ()), *([case["head"]] if "head" in case else ()), case["file"]]
    paths = [folder / name for name in (reversed(names) if reverse else names)]
    trust = trust_for(folder, case, more)
    report = verify(paths, trust=trust, at=case.get("at", LATER), records=True, accept_unsigned=True)
    return report, next(source for source in report.inputs if source.name == str(folder / case["file"]))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_each_case(corpus, name, reverse):
    folder = corpus / name
    for case in cases(corpus, name):
        report, source = run(folder, case, reverse=reverse)
        if case["native"] == "valid" and not case.get("keys"):
            # Stricter: a key inside a record grants nothing. Once the reader pins it, the result is upstream's.
            assert (source.authenticity, report.exit_code) == ("unverifiable", 2), case
            report, source = run(folder, case, more=[key_inside(folder / case["file"])])
        assert (source.format, source.authenticity) == (name, case["native"]), (case, report.findings)
        assert case["native"] != "invalid" or report.exit_code == 3
        if name in SIDE_OF_THE_AGENT:
            assert report.summary.states["confirmed"] == 0
            last = [record for record in report.records if record.input == source.name][-1]
            unreadable = case["file"] == "result-no-subject.json"  # it lacks a required member, so nothing is read
            assert last.refs.get("outcome") == (None if unreadable else case["outcome"]), case
        elif "tasks" in case:
            counts = [report.summary.states[state] for state in ("confirmed", "failed", "attempted")]
            assert counts == [case["passed"], case["failed"], case["undecided"]]
            assert len(report.tasks) == case["tasks"]
        else:
            assert (report.exit_code == 0) == (case.get("outcome") == "success"), case


@pytest.mark.parametrize(
    ("name", "file", "code"),
    [
        ("agent-receipts", "bad-mutated-action-type.json", "bad_signature"),
        ("acta", "sequence-payload-only.jsonl", "chain_broken"),
        ("acta", "trace-wrong-key.json", "bad_signature"),
        ("aerf", "08-pdp-binding-split-context.json", "bad_signature"),
        ("aerf", "10-log-inclusion-invalid.json", "bundle_mismatch"),
        ("sahu-action-receipts", "15-genesis-with-prevhash.jsonl", "chain_gap"),
        ("sahu-action-receipts", "18-tampered-extension.jsonl", "chain_broken"),
        ("sahu-action-receipts", "19-replayed-step-id.jsonl", "chain_broken"),
        ("sahu-action-receipts", "20-seq-gap.jsonl", "chain_broken"),
        ("aps", "result-wrong-prev.json", "chain_broken"),
        ("aps", "intent-wrong-key.json", "bad_signature"),
    ],
)
def test_a_rejection_has_the_right_reason(corpus, name, file, code):
    (case,) = [case for case in cases(corpus, name) if case["file"] == file]
    assert codes(run(corpus / name, case)[0]) == {code}
