"""A file that only summarises another is not counted too, unless it contradicts it."""

import json
import shutil

from tests.support import ROOT, verify


def test_a_jobs_failure_is_not_hidden_by_its_trials_pass(tmp_path):
    shutil.copytree(next((ROOT / "examples").glob("harbor*")), tmp_path / "job")
    honest = verify([tmp_path], accept_unsigned=True).summary
    for path in tmp_path.rglob("result.json"):
        trial = json.loads(path.read_text())
        if trial.get("verifier_result"):
            trial["verifier_result"]["rewards"]["reward"] = 1
            path.write_text(json.dumps(trial))
    edited = verify([tmp_path], accept_unsigned=True).summary
    assert (honest.states["disputed"], edited.tasks) == (0, honest.tasks)
    assert edited.states["disputed"] == honest.states["failed"] > 0
