"""Whether the requirement is met, and the exit status (rule X3)."""

from collections.abc import Sequence

from counterfoil.verify.question import Question
from counterfoil.verify.report import Agent, Finding, Input, Summary, Task


def is_met(
    question: Question,
    tasks: Sequence[Task],
    summary: Summary,
    agents: Sequence[Agent],
    inputs: Sequence[Input],
) -> bool:
    """Rule X3. Nothing to judge is never a pass."""
    if question.max_false_completion is not None:
        most, overall = question.max_false_completion, summary.false_completion_rate
        return overall is not None and overall <= most and all((a.false_completion_rate or 0) <= most for a in agents)
    if question.require == "authentic":
        is_absent = not tasks or any(task.state == "missing" for task in tasks)
        if is_absent and (question.run_id or question.task_ids):
            return False
        return all(source.authenticity == "valid" for source in inputs)
    if question.require == "claims":
        expected = question.expected
        tasks = [task for task in tasks if task.claimed or task.task_id in expected or task.state == "disputed"]
    return bool(tasks) and all(task.state == "confirmed" for task in tasks)


def exit_code(findings: Sequence[Finding], met: bool) -> int:
    levels = {finding.level for finding in findings}
    return 2 if "unchecked" in levels else 3 if "rejected" in levels else 0 if met else 1
