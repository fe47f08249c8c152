"""Writing JUnit XML, in the dialect that CI systems share. Any text is safe to give."""

from collections.abc import Sequence
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from msgspec import Struct

from counterfoil.report.words import visible


class Case(Struct, frozen=True):
    """One test. It passed unless it has an `outcome`, which `message` explains in a line."""

    name: str
    classname: str
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    type: str = ""  # the kind of failure or error
    details: Sequence[str] = ()  # lines that are shown when the test is opened


class Suite(Struct, frozen=True):
    name: str
    cases: Sequence[Case]


def render_suites(name: str, suites: Sequence[Suite]) -> bytes:
    """A whole document, in UTF-8. Characters that XML cannot hold, or that would hide, become escapes."""
    root = Element("testsuites", _totals(name, [case for suite in suites for case in suite.cases]))
    for suite in suites:
        parent = SubElement(root, "testsuite", _totals(suite.name, suite.cases))
        parent.extend([_case(case) for case in suite.cases])
    indent(root)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root, encoding="unicode").encode() + b"\n"


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    outcomes = [case.outcome for case in cases]
    return {
        "name": visible(name),
        "tests": str(len(cases)),
        "failures": str(outcomes.count("failure")),
        "errors": str(outcomes.count("error")),
        "skipped": str(outcomes.count("skipped")),
        "time": "0",  # some readers insist on one
    }


def _case(case: Case) -> Element:
    element = Element("testcase", name=visible(case.name), classname=visible(case.classname), time="0")
    details = "\n".join(map(visible, case.details))
    if case.outcome:
        outcome = SubElement(element, case.outcome, message=visible(case.message))
        if case.type and case.outcome != "skipped":
            outcome.set("type", visible(case.type))
        outcome.text = details or visible(case.message)  # some readers show only the text
    elif details:
        SubElement(element, "system-out").text = details
    return element
