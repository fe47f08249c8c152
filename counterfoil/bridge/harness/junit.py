"""JUnit XML reports. They are never signed, and hold verdicts but no claims.

Each case is a task, unless a map gives the whole file to one task. The report is then one verdict.
"""

import io
from collections.abc import Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from counterfoil.bridge.document import Document
from counterfoil.bridge.format import Format
from counterfoil.bridge.reading import Reading, instant, shortened
from counterfoil.schema import limits
from counterfoil.schema.body import Stage
from counterfoil.schema.errors import malformed, too_large
from counterfoil.schema.text import wide_encoding

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_SUITES = ("testsuites", "testsuite")
# CTest and GoogleTest put the outcome in an attribute. A word that is in none of these is no pass.
_PASSED = frozenset({"", "run", "completed", "pass", "passed", "success", "successful", "succeeded", "ok"})
_FAILED = frozenset({"fail", "failed", "failure", "error"})
_NOT_RUN = frozenset({"notrun", "disabled", "skip", "skipped", "suppressed", "filtered", "ignored", "pending"})
_UNFINISHED = "(unfinished tests)"
_BEST_FIRST: tuple[Stage, ...] = ("confirmed", "attempted", "failed")


class _Case(NamedTuple):
    name: str
    stage: Stage
    words: str
    time: int | None
    is_unfinished: bool = False  # unlike a skipped one, it keeps the report as a whole from passing


def _read(reading: Reading) -> None:
    root = _parse(reading.document)
    cases = list(_cases(root, "", None))
    if lack := _unlisted(root, cases):
        cases.append(_Case(_UNFINISHED, "attempted", lack, None, is_unfinished=True))
    # Two reports on one task may be shards of one test run, so neither may replace the other.
    report = "junit://" + sha256(reading.document.data).hexdigest()[:16]

    if not reading.choices.one_task:
        # A case that fails and then errs in its teardown is listed twice. Its worst outcome stands.
        worst = {case.name: case for case in sorted(cases, key=lambda case: _BEST_FIRST.index(case.stage))}
        for position, name in enumerate(dict.fromkeys(case.name for case in cases), 1):
            with reading.at(position):
                _add(reading, worst[name], f"{report}/{name}")
    elif whole := _as_one(cases):
        _add(reading, whole, report)
    if all(case.stage == "attempted" for case in cases):
        reading.note("no test ran to its end, so the report decides nothing", code="incomplete_evidence")
    elif unfinished := next((case for case in cases if case.is_unfinished), None):
        reading.note(unfinished.words, code="incomplete_evidence")
    elif (counted := max(_count(suite, "tests") for suite in _suites(root))) > len(cases):
        reading.note(f"it counts {counted} tests and lists {len(cases)}; some runners count subtests or assertions")
    reading.carry([{item.get("name"): item.get("value", item.text)} for item in root.iter("property")])


def _unlisted(root: "Element", cases: list[_Case]) -> str | None:
    """What the counts show to be missing. They can hold a pass back, and never give one.

    Honest runners count more tests than they list, so only a suite that lists none is known to lack some.
    """
    if any(case.stage == "failed" for case in cases):
        return None
    for suite in _suites(root):
        if any(suite.get(name, "").strip(" 0.") for name in ("failures", "errors")):
            return "the report counts failures that it does not list"
        skipped = max(_count(whole, "skipped") + _count(whole, "disabled") for whole in (suite, root))
        if _count(suite, "tests") > skipped and next(suite.iter("testcase"), None) is None:
            return "a suite counts tests, and lists none of them"
    return None


def _suites(root: "Element") -> Iterator["Element"]:
    return (element for element in root.iter() if element.tag in _SUITES)


def _count(suite: "Element", name: str) -> int:
    text = suite.get(name, "").strip()
    return int(text[:18]) if text.isdecimal() else 0


def _add(reading: Reading, case: _Case, reference: str) -> None:
    reading.add(
        case.stage,
        "evaluator",
        task=case.name,
        target=reference,
        time=case.time,
        claim=case.words,
        reason=None if case.stage == "confirmed" else case.words,
        result="unknown" if case.stage == "attempted" else None,
        evidence_type="test_result",
    )


def _as_one(cases: list[_Case]) -> _Case | None:
    """Any failure fails the report. One that was interrupted stays open, so that another shard cannot pass for it."""
    failed, passed = ([case for case in cases if case.stage == stage] for stage in ("failed", "confirmed"))
    time = max((case.time for case in cases if case.time is not None), default=None)
    if failed:
        words = f"{len(failed)} of {len(failed) + len(passed)} tests failed, first {failed[0].name}"
        return _Case("(report)", "failed", words, time)
    if unfinished := next((case for case in cases if case.is_unfinished), None):
        return unfinished
    return (
        _Case("(report)", "confirmed", f"{len(passed)} of {len(cases)} tests ran, and passed", time) if passed else None
    )


def _parse(document: Document) -> "Element":
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError, iterparse

    # A Windows shell changes the encoding and leaves the declaration as it was.
    is_wide = wide_encoding(document.raw_head[:4])
    content = io.StringIO(document.text) if is_wide else io.BytesIO(document.data.lstrip())
    root: Element  # the last element to end
    depth = 0
    try:
        for event, root in iterparse(content, ("start", "end"), forbid_dtd=True):
            root.tag = root.tag.rpartition("}")[2]  # without its namespace
            depth += 1 if event == "start" else -1
            if depth > limits.DOCUMENT_DEPTH:
                raise too_large(f"it is nested more than {limits.DOCUMENT_DEPTH} levels deep")
    except DefusedXmlException:
        raise malformed("it declares a document type or an entity, which a test report has no use for") from None
    except ParseError as error:
        raise malformed(f"it is not well-formed XML, and may have been cut off: {error}") from None
    except (LookupError, ValueError):
        raise malformed("it declares an encoding that cannot be read; save it as UTF-8") from None
    if root.tag not in _SUITES:
        raise malformed(f"its root element is {root.tag!r:.60}, not 'testsuites' or 'testsuite'")
    return root


def _cases(element: "Element", path: str, time: int | None) -> Iterator[_Case]:
    """Every case at any depth, named by the suites that hold it."""
    time = instant(element.get("timestamp")) or time
    if element.tag == "testsuite" and (name := element.get("name")):
        path = _joined(path, name)
    if element.tag == "testcase":
        yield _case(element, path, time)
    elif element.tag in _SUITES and (words := _failure(element)):  # a suite's own setup can fail
        yield _Case(path or "(suite)", "failed", words, time)
    for child in element:
        yield from _cases(child, path, time)


def _joined(*names: str | None) -> str:
    return shortened("/".join(filter(None, names)))


def _case(element: "Element", path: str, time: int | None) -> _Case:
    name = _joined(path, element.get("classname"), element.get("name")) or "(unnamed)"
    marks = {element.get("status", "").lower(), element.get("result", "").lower()}
    if words := _failure(element) or ("it failed" if marks & _FAILED or "failure" in element.attrib else None):
        return _Case(name, "failed", words, time)
    if not element.get("name"):  # what pytest leaves of the test that was running
        return _Case(_UNFINISHED, "attempted", "the test run was interrupted", time, is_unfinished=True)
    if element.find("skipped") is not None or marks & _NOT_RUN:
        return _Case(name, "attempted", "it was skipped", time)
    if unknown := marks - _PASSED:
        return _Case(
            name, "attempted", f"a test ended as {min(unknown)!r:.40}, which is no pass", time, is_unfinished=True
        )
    return _Case(name, "confirmed", "it passed", time)


def _failure(element: "Element") -> str | None:
    """The first line of the message. The rest, and the traceback, can reveal the machine."""
    for child in element:
        if child.tag in ("failure", "error"):
            return child.get("message", "").strip().partition("\n")[0][:200] or f"it has a <{child.tag}>"
    return None


FORMAT = Format(
    name="junit",
    detect=lambda document: (document.xml_root or "").rpartition(":")[2] in _SUITES,
    read=_read,
    title="JUnit XML report",
    signer="nobody",
    proves="the tests passed",
    run="none",
    task="suite names/`classname`/`name`; or the whole report, by a map",
    agent="none",
    claim="none",
    issuer="`junit`",
    reference="`junit://` the start of the file's SHA-256/TASK",
    suffixes=(".xml",),
)
