"""SWE-bench's own grader and report writer, given test logs in place of containers. Also Terminal-Bench's results."""

import json
import sys
from importlib.util import find_spec, module_from_spec
from pathlib import Path

import offline  # noqa: F401

# These packages import their whole cloud stack on the way in, and the modules that write results need none of it.
for package in (
    "swebench.harness",
    "swebench.image_builder",
    "terminal_bench",
    "terminal_bench.harness",
    "terminal_bench.agents",
    "terminal_bench.parsers",
):
    sys.modules[package] = module_from_spec(find_spec(package))


def write_swe_bench():
    from swebench.harness.constants import END_TEST_OUTPUT, RUN_EVALUATION_LOG_DIR, START_TEST_OUTPUT
    from swebench.harness.grading import get_eval_report
    from swebench.harness.reporting import make_run_report
    from swebench.types import TestSpec

    patches = {"fixed": "+a", "broken": "+b", "ungraded": "+c", "empty": ""}
    predictions = {
        name: {"instance_id": name, "model_name_or_path": "org/model-a", "model_patch": patch}
        for name, patch in patches.items()
    }
    Path("predictions.jsonl").write_text("".join(json.dumps(one) + "\n" for one in predictions.values()))
    for name, guard in (("fixed", "PASSED"), ("broken", "FAILED")):
        folder = RUN_EVALUATION_LOG_DIR / "first" / "org__model-a" / name
        folder.mkdir(parents=True)
        log = folder / "test_output.txt"
        log.write_text(f"{START_TEST_OUTPUT}\nPASSED t.py::target\n{guard} t.py::guard\n{END_TEST_OUTPUT}\n")
        spec = TestSpec(
            name, "", [], "shop", "1", ["t.py::target"], ["t.py::guard"], "parse_log_pytest", "pass_and_fail"
        )
        (folder / "report.json").write_text(json.dumps(get_eval_report(spec, predictions[name], log, True), indent=4))
    make_run_report(predictions, [{"instance_id": name} for name in (*patches, "unattempted")], "first")


def write_terminal_bench():
    from terminal_bench.harness.models import BenchmarkResults, RunMetadata, TrialResults

    outcomes = {"lands": (True, "unset"), "dropped": (False, "unset"), "unparsed": (None, "parse_error")}
    trials = [
        TrialResults(
            trial_name=f"{name}.1-of-1.a", task_id=name, instruction="", is_resolved=resolved, failure_mode=mode
        )
        for name, (resolved, mode) in outcomes.items()
    ]
    Path("results.json").write_text(BenchmarkResults(results=trials).model_dump_json(indent=4))
    setup = {"output_path": ".", "agent_name": "scripted", "no_rebuild": False, "cleanup": False, "log_level": 20}
    plan = RunMetadata(run_id="a", task_ids=[*outcomes, "unstarted"], **setup)
    Path("run_metadata.json").write_text(plan.model_dump_json(indent=4))
    for trial in trials:
        Path(trial.task_id).mkdir()
        Path(trial.task_id, "results.json").write_text(trial.model_dump_json(indent=4))


write_terminal_bench() if "terminal" in sys.argv else write_swe_bench()
