"""--score, --pass-at, --map and --records, from the command line."""

import json

import pytest

from counterfoil import CannotCheck
from tests.harness import samples
from tests.harness.samples import encode, harbor_job, harbor_trial, inspect_json, prediction, read, sample, swe_report
from tests.support import NOW, cli, codes, say, states, write_trust


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Write the files into the folder `logs`, verify it, and return the exit, the report and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(files, *flags, map=None):
        for name, value in files.items():
            (tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "logs" / name).write_bytes(encode(value))
        if map is not None:
            (tmp_path / "map.toml").write_text(map)
            flags = (*flags, "--map", "map.toml")
        result = cli("verify", "logs", "--json", "--at", NOW, "--trust", write_trust(tmp_path), *flags)
        return result.exit_code, json.loads(result.stdout or "{}"), result.stderr

    return run


def task_states(report):
    return [task["state"] for task in report["tasks"]]


def asked(report):
    return " ".join(finding["message"] for finding in report["findings"] if finding["code"] == "needs_option")


TWO_SCORES = {
    "inspect": inspect_json(sample(scores={"ledger": {"value": "I"}, "style": {"value": "C"}})),
    "harbor": harbor_trial(reward={"ledger": 0, "style": 1}),
}
SCALES = {
    "inspect": lambda *values: inspect_json(*(sample(n, value) for n, value in enumerate(values))),
    "harbor": lambda *values: harbor_job({str(value): [f"t{n}__x"] for n, value in enumerate(values)}),
}


@pytest.mark.parametrize("name", TWO_SCORES)
def test_with_several_scores_the_user_picks_one(run, name):
    files = {"log.json": TWO_SCORES[name]}
    for flags in ([], ["--score", "ledgr"]):
        code, report, _ = run(files, "--accept-unsigned", *flags)
        assert (code, report["tasks"]) == (2, [])
        assert "'ledger', 'style'" in asked(report)
        assert "--score" in asked(report)
    assert run(files, "--accept-unsigned", "--score", "ledger")[0] == 1
    assert run(files, "--accept-unsigned", "--score", "style")[0] == 0


def test_a_part_of_a_score_is_named_with_a_dot(run):
    files = {"log.json": inspect_json(sample(value={"paid": 1, "mailed": 0}))}
    assert "'check.mailed', 'check.paid'" in asked(run(files, "--accept-unsigned")[1])
    assert run(files, "--accept-unsigned", "--score", "check.paid")[0] == 0


def test_a_sample_that_lacks_the_chosen_score_is_not_judged_by_another():
    log = inspect_json(sample(1), sample(2, scores={"other": {"value": "C"}}))
    assert states(read(log, score="check")) == {"refunds/1": "confirmed", "refunds/2": "claimed"}


@pytest.mark.parametrize("name", SCALES)
def test_on_an_unknown_scale_the_user_gives_a_threshold(run, name):
    files = {"log.json": SCALES[name](1, 7, 6.5)}
    code, report, _ = run(files, "--accept-unsigned")
    assert (code, report["tasks"]) == (2, [])
    assert "--pass-at" in asked(report)
    assert task_states(run(files, "--accept-unsigned", "--pass-at", "7")[1]) == ["failed", "confirmed", "failed"]


def test_a_threshold_also_applies_to_partial_grades_and_rewards(run):
    files = {"a.json": inspect_json(sample(value="P")), "b.json": [samples.tau1(0.5)]}
    assert task_states(run(files, "--accept-unsigned")[1]) == ["failed", "failed"]
    assert run(files, "--accept-unsigned", "--pass-at", "0.5")[0] == 0


def test_a_file_that_needs_an_option_does_not_stop_the_others(run):
    code, report, _ = run({"a.json": TWO_SCORES["inspect"], "b.json": samples.agentdojo()}, "--accept-unsigned")
    assert (code, task_states(report)) == (2, ["confirmed"])


TWO_MODELS = {
    "a/predictions.jsonl": prediction(model="model-a"),
    "a/eval/shop-1/report.json": swe_report(True),
    "b/predictions.jsonl": prediction(model="model-b"),
    "b/eval/shop-1/report.json": swe_report(False),
}
BY_FOLDER = '[[input]]\npath = "a/*"\nrun = "a"\n[[input]]\npath = "logs/b/*"\nrun = "b"\n'


def test_a_map_separates_runs_that_the_files_do_not_name(run):
    code, _, error = run(TWO_MODELS, "--accept-unsigned")
    assert code == 2
    assert "--map" in error
    code, report, _ = run(TWO_MODELS, "--accept-unsigned", map=BY_FOLDER)
    assert [(agent["agent_id"], agent["false_completion_rate"]) for agent in report["agents"]] == [
        ("model-a", 0),
        ("model-b", 1),
    ]


def test_the_same_words_about_two_runs_are_two_records(run):
    report = run({"a/report.json": swe_report(), "b/report.json": swe_report()}, "--records", map=BY_FOLDER)[1]
    assert len({record["id"] for record in report["records"]}) == report["summary"]["records"] == 4


def test_a_row_with_an_id_wins_over_one_for_the_whole_file():
    rows = [{"path": "*", "run": "all", "agent": "bot"}, {"path": "*", "id": "task-2", "run": "own", "task": "second"}]
    report = read([samples.a2a_task(), samples.a2a_task(id="task-2")], map={"input": rows})
    assert [(t.run_id, t.task_id, t.agent_id) for t in report.tasks] == [
        ("all", "task-1", "bot"),
        ("own", "second", "bot"),
    ]


def test_a_signed_receipt_that_a_map_moves_counts_as_unsigned():
    token = say("shop", "confirm").token + "\n"

    def judged(task, **options):
        [task] = read(token, map={"input": [{"path": "*", "run": "run-1", "task": task}]}, **options).tasks
        return task.state, task.support

    assert judged("refund", accept_unsigned=False) == ("confirmed", "system")
    assert judged("other", accept_unsigned=False) == ("attempted", "none")
    assert judged("other", accept_unsigned=True) == ("confirmed", "unsigned")


def test_a_map_cannot_rename_the_agent_of_a_signed_record():
    claim = say("agent", "claim", agent_id="support").token + "\n"
    assert read(claim, map={"input": [{"path": "*", "agent": "other"}]}).tasks[0].agent_id == "support"


def test_a_map_does_not_let_one_epochs_pass_cover_for_another_with_no_verdict():
    log = inspect_json(sample(1), sample(1, None, epoch=2), epochs=2)
    with pytest.raises(CannotCheck, match="'T/2', which has no verdict"):
        read(log, map={"input": [{"path": "*", "run": "one"}]})


def test_a_row_that_matches_nothing_is_reported():
    report = read(swe_report(), map={"input": [{"path": "*.xml", "task": "x"}, {"path": "*", "id": "y", "task": "x"}]})
    assert [finding.position for finding in report.findings] == [1, 2]
    assert codes(report) == {"unused_map_row"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[input]]\npath = "*"\n', "none of run, task and agent"),
        ('[[input]]\npath = "*"\ntsak = "x"\n', "tsak"),
        ('[[input]]\npath = "*"\nrun = 7\n', "run"),
        ("[[input]\n", "line 1"),
        ("", "input"),
    ],
)
def test_a_bad_map_is_named_with_its_cause(run, text, cause):
    code, _, error = run({"report.json": swe_report()}, map=text)
    assert code == 2
    assert "map.toml" in error
    assert cause in error


def test_records_show_each_statement_and_what_it_proves(run):
    files = {"log.json": inspect_json(sample(store={"counterfoil/receipt": say("shop", "confirm").token}))}
    assert not run(files)[1].get("records")
    records = {record["issuer"]: record for record in run(files, "--records")[1]["records"]}
    assert {name: (r["format"], r["source"], r["status"], r["authenticity"]) for name, r in records.items()} == {
        "shop": ("inspect", "target_system", "accepted", "valid"),
        "model-a": ("inspect", "agent_self_reported", "accepted", "unsigned"),
        "inspect": ("inspect", "evaluator", "ignored", "unsigned"),
    }
    assert records["shop"]["signer"].startswith("did:key:")
    assert "confirms nothing" in records["model-a"]["proves"]
    assert "Anyone could have written it" in records["inspect"]["proves"]
