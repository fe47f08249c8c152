"""SWE-bench predictions, instance reports and run summaries. They are never signed, and hold no time.

Reports name neither the run nor the model, so the files of two runs need a map.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from counterfoil.bridge.document import Document, as_shape
from counterfoil.bridge.format import Format
from counterfoil.bridge.harness.trial import Trial, note_if_empty, note_undecided
from counterfoil.bridge.reading import Reading
from counterfoil.schema.body import Name
from counterfoil.schema.errors import malformed

_SUBMITTED = "A patch was submitted."
_NO_PATCH = "there was no patch to grade"


class _Prediction(Struct):
    instance_id: Name
    model_name_or_path: Name
    model_patch: str | None


class _Tests(Struct):
    failure: list[str] = []


class _Report(Struct):
    resolved: bool
    patch_exists: bool
    tests_status: dict[str, _Tests] | None = None


class _Summary(Struct):
    """`completed_ids` is not read: it says that the grading finished, and nothing about success."""

    total_instances: int
    resolved_ids: list[Name]
    unresolved_ids: list[Name]
    submitted_ids: list[Name] = []
    empty_patch_ids: list[Name] = []
    error_ids: list[Name] = []
    incomplete_ids: list[Name] = []


def _is_prediction(value: object) -> bool:
    return isinstance(value, dict) and {"instance_id", "model_name_or_path", "model_patch"} <= value.keys()


def _is_report(value: object) -> bool:
    return isinstance(value, dict) and {"resolved", "patch_exists"} <= value.keys()


def _is_summary(value: dict[str, Any]) -> bool:
    return {"total_instances", "resolved_ids"} <= value.keys()


def _detect(document: Document) -> bool:
    return any(
        _is_summary(value) or any(map(_is_prediction, (value, *value.values()))) or any(map(_is_report, value.values()))
        for value in document.sample
    )


def _read(reading: Reading) -> None:
    predictions: list[tuple[int, _Prediction]] = []
    for value in reading.document.values:
        with reading.at(value.position):
            parsed = as_shape(value.parse(), dict[str, Any])
            if _is_summary(parsed):
                _read_summary(reading, as_shape(parsed, _Summary))
            elif any(map(_is_report, parsed.values())):
                for instance, report in as_shape(parsed, dict[Name, _Report]).items():
                    _read_report(reading, instance, report)
            else:  # one prediction, or an object of them by instance
                several = parsed.values() if any(map(_is_prediction, parsed.values())) else [parsed]
                predictions += [(value.position, as_shape(one, _Prediction)) for one in several]

    # Two models' patches for one instance are two runs, or one model's pass would cover for the other.
    has_rivals = len({p.instance_id for _, p in predictions}) < len(
        {(p.instance_id, p.model_name_or_path) for _, p in predictions}
    )
    for position, prediction in predictions:
        with reading.at(position):
            model = prediction.model_name_or_path
            trial = _trial(reading, prediction.instance_id, model, run=model if has_rivals else None)
            _add_patch(trial, bool(prediction.model_patch))
    note_if_empty(reading)


def _trial(reading: Reading, instance: str, model: str | None = None, *, run: str | None = None) -> Trial:
    return Trial(reading, f"swe-bench://{instance}", run=run, task=instance, agent=model)


def _add_patch(trial: Trial, exists: bool) -> None:
    """Many agents hand in whatever they have when their budget ends, so a patch only implies a claim."""
    if exists:
        trial.claims(_SUBMITTED)
    else:
        trial.makes_no_claim("No patch was submitted.")


def _read_report(reading: Reading, instance: str, report: _Report) -> None:
    status = report.tests_status or {}
    failing = [test for group in ("FAIL_TO_PASS", "PASS_TO_PASS") if group in status for test in status[group].failure]
    if report.resolved and (failing or not report.patch_exists):
        raise malformed(f"{instance!r:.100} is marked as resolved, but {'tests fail' if failing else 'has no patch'}")
    trial = _trial(reading, instance)
    _add_patch(trial, report.patch_exists)
    if report.patch_exists:
        words = (
            "it is resolved" if report.resolved else f"tests fail: {_some(failing)}" if failing else "it is unresolved"
        )
        trial.is_judged(report.resolved, words, evidence_type="test_result")
    else:
        trial.is_left_unjudged(_NO_PATCH)


def _read_summary(reading: Reading, summary: _Summary) -> None:
    resolved, unresolved, errors = set(summary.resolved_ids), set(summary.unresolved_ids), set(summary.error_ids)
    empty = set(summary.empty_patch_ids)
    unpatched = {*empty, *summary.incomplete_ids}
    if both := resolved & (unresolved | errors | unpatched):
        raise malformed(f"resolved_ids and a list of instances that are not resolved both have {_some(both)}")
    listed = {*summary.submitted_ids, *resolved, *unresolved, *errors, *unpatched}
    for instance in sorted(listed):
        trial = _trial(reading, instance)
        _add_patch(trial, instance not in unpatched)
        if instance in resolved or instance in unresolved:
            words = "it is resolved" if instance in resolved else "it is unresolved"
            trial.is_judged(instance in resolved, words, evidence_type="test_result")
        elif instance in errors or instance in empty:  # one that is only incomplete may be in another shard
            trial.is_left_unjudged("it could not be graded" if instance in errors else _NO_PATCH)
    note_undecided(reading, len(errors), "instance", "could not be graded")
    if (unlisted := summary.total_instances - len(listed)) > 0:
        _trial(reading, "(unlisted instances)").makes_no_claim("The summary counts them, and does not name them.")
        note_undecided(reading, unlisted, "instance", "of the data set could not be found in the summary")


def _some(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    return first[:150] + (f" and {len(others)} more" if others else "")


FORMAT = Format(
    name="swe-bench",
    detect=_detect,
    read=_read,
    title="SWE-bench predictions, instance report or run summary",
    signer="nobody",
    proves="the instance's tests passed with the patch",
    run="none; the model, if one file has rival predictions",
    task="`instance_id`",
    agent="`model_name_or_path`, in predictions only",
    claim="implied: a patch that is not empty",
    issuer="`swe-bench`",
    reference="`swe-bench://TASK`",
)
