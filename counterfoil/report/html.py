"""The report as one HTML file, for a reader who never opens a terminal."""

from counterfoil.report import words
from counterfoil.report.advice import ADVICE
from counterfoil.report.html_page import ASSETS, render_page
from counterfoil.report.html_tasks import tasks_as_json
from counterfoil.verify.report import Agent, Finding, Report

STYLES_AND_SCRIPTS = tuple(ASSETS / name for name in ("page.css", "report.css", "tasks.css", "tasks.js"))

# By exit status: the headline, and the icon.
_VERDICTS = {
    0: ("Requirement met", "confirmed"),
    1: ("Requirement not met", "failed"),
    2: ("Could not check", "unchecked"),
    3: ("Evidence rejected", "rejected"),
}


def render_html(report: Report) -> bytes:
    """The timelines come from `report.records`, so verify with `records=True`."""
    if report.records is None:
        raise ValueError("an HTML report shows each record, so verify with records=True")
    report = words.as_shown(report)
    headline, icon = _VERDICTS[report.exit_code]
    outcome = words.outcome(report).partition(": ")[2]
    return render_page(
        ASSETS / "report.html",
        STYLES_AND_SCRIPTS,
        report=report,
        headline=headline,
        icon=icon,
        outcome=outcome[:1].upper() + outcome[1:],
        agents=_worst_first(report.agents),
        findings=_by_kind(report.findings),
        advice=ADVICE,
        data=tasks_as_json(report),
    )


def render_html_failure(message: str) -> bytes:
    """For a verification that stopped with no report."""
    return render_page(ASSETS / "failure.html", [ASSETS / "page.css"], message=message)


def _worst_first(agents: list[Agent]) -> list[Agent]:
    return sorted((a for a in agents if a.claims), key=lambda agent: -(agent.false_completion_rate or 0))


def _by_kind(findings: list[Finding]) -> dict[tuple[str, str], list[Finding]]:
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        kinds.setdefault((finding.level, finding.code), []).append(finding)
    return kinds
