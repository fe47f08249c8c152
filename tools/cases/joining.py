"""Maps, and receipts that travel inside other tools' files (rules B5 and B7)."""

from collections.abc import Iterator

from tools.cases.bridges import ACCEPT, BUILD, FAILURE, PASSED
from tools.kit.case import Case, case
from tools.kit.foreign import (
    a2a_task,
    agentdojo,
    dsse,
    inspect_log,
    inspect_sample,
    junit,
    statement,
)
from tools.kit.logs import lines
from tools.kit.receipts import Json, as_token, at, attempt, claim, effect, failed, passed

TOKEN = as_token(passed().receipt()).decode()


def cases() -> Iterator[Case]:
    yield from _maps()
    yield from _timeless()
    yield from _carried()


def _maps() -> Iterator[Case]:
    def mapped(
        name: str, pins: str, inputs: dict, rows: list, exit: int, states, codes: str = "", flags: str = ""
    ) -> Case:
        return case(
            f"map-{name}",
            "B5",
            pins,
            inputs,
            exit,
            states,
            codes,
            flags=f"--map map.json {flags}",
            files={"map.json": {"input": rows}},
        )

    place = {"run": "run-1", "task": "refund"}
    yield mapped(
        "moves-a-self-confirmation",
        "A pass that a map moves is still its signer's, and cannot confirm what that signer claimed.",
        {"claim.jsonl": lines([claim(by="shop").receipt()]), "pass.jsonl": lines([passed(task_id="other").receipt()])},
        [{"path": "pass.jsonl", **place}],
        1,
        "attempted",
        "self_confirmation",
        ACCEPT,
    )
    yield mapped(
        "joins-files",
        "A map makes a whole test report the verdict on a claim.",
        {"claim.jsonl": [claim()], "report.xml": junit(a="", b=FAILURE)},
        [{"path": "*.xml", **place}],
        1,
        "failed",
        flags=ACCEPT,
    )
    yield mapped(
        "unsigns-what-it-moves",
        "A signed foreign record that a map moves is ignored, like any unsigned one.",
        {"envelope.json": PASSED},
        [{"path": "envelope.json", **place}],
        1,
        "attempted",
        "unsigned_evidence",
    )
    yield mapped(
        "cannot-replay-a-receipt",
        "A map cannot make another run's receipt count as signed.",
        {"old.jsonl": [passed(run="run-0")]},
        [{"path": "old.jsonl", "run": "run-1"}],
        1,
        "attempted",
        "unsigned_evidence",
    )
    yield mapped(
        "that-moves-nothing",
        "A record that is already in its place stays signed, and an idle row is reported.",
        {"new.jsonl": [passed()]},
        [{"path": "new.jsonl", **place}, {"path": "absent.json", **place}],
        0,
        "confirmed",
        "unused_map_row",
    )
    yield mapped(
        "by-foreign-id",
        "A row with an id moves only that task.",
        {"report.xml": junit(a="", b=FAILURE)},
        [{"path": "report.xml", "id": "suite/a", **place}],
        1,
        {"refund": "confirmed", (None, "suite/b"): "failed"},
        flags=ACCEPT,
    )
    yield mapped(
        "misspelt",
        "An unknown setting in a map is an error.",
        {"new.jsonl": [passed()]},
        [{"path": "new.jsonl", "run": "run-1", "tsak": "mail"}],
        2,
        None,
    )
    reports = {"monday.xml": junit(a=FAILURE), "tuesday.xml": junit(a="")}
    yield case(
        "two-verdicts-and-no-run",
        "B5",
        "Files that name no run, and disagree on a task, need a map.",
        reports,
        2,
        None,
        flags=ACCEPT,
    )
    yield mapped(
        "tells-runs-apart",
        "With a run for each file, both verdicts are judged.",
        reports,
        [{"path": f"{day}.xml", "run": day} for day in ("monday", "tuesday")],
        1,
        {("monday", "suite/a"): "failed", ("tuesday", "suite/a"): "confirmed"},
        flags=ACCEPT,
    )
    warned, later = dsse(statement("build", "WARNED"), "judge"), passed("judge", target="https://ci.example/build")
    yield case(
        "no-time-is-never-answered",
        "B4 V5",
        "No pass can be shown to follow an attempt that has no time.",
        {"envelope.json": warned, "receipts.jsonl": [later.but(task_id=BUILD[1])]},
        1,
        {BUILD[1]: "attempted"},
        flags=f"--map map.json {ACCEPT}",
        files={"map.json": {"input": [{"path": "envelope.json", "run": "run-1"}]}},
    )


def _timeless() -> Iterator[Case]:
    """A mapping is the one format that can give a verdict a key and an effect, and no time."""
    pointers = {name: f"/{name}" for name in ("reference", "key", "action", "params")}
    mapping = {
        "name": "own",
        "run": {"value": "run-1"},
        "task": "/task",
        "time": "/time",
        "verdict": {"at": "/ok", "passed": [True], "failed": [False], **pointers},
    }

    def row(task: str, ok: bool, second: int | None, action: str = "refund") -> Json:
        when = {} if second is None else {"time": at(second)}
        return {"task": task, "ok": ok, "reference": f"own://{action}/{ok}", "key": action, **effect(action), **when}

    rows = [
        *(row("timed-cure", False, 1), row("timed-cure", True, 2)),
        *(row("pass-cures-nothing", False, 1), row("pass-cures-nothing", True, None)),
        *(row("failure-is-not-cured", False, None), row("failure-is-not-cured", True, 2)),
        row("pass-answers-nothing", True, None),
        row("failure-answers-nothing", False, None),
        *(row("in-no-order", True, 2), row("in-no-order", True, None, "mail")),
    ]
    receipts = [
        attempt(key="refund", task="pass-answers-nothing"),
        attempt(key="refund", task="failure-answers-nothing"),
    ]
    states = {
        **dict.fromkeys(("timed-cure", "in-no-order"), "confirmed"),
        **dict.fromkeys(("pass-cures-nothing", "failure-is-not-cured"), "disputed"),
        **dict.fromkeys(("pass-answers-nothing", "failure-answers-nothing"), "attempted"),
    }
    ordered = [{"id": "refund", "action": "refund"}, {"id": "mail", "action": "mail", "after": ["refund"]}]
    yield case(
        "no-time-in-a-format-of-your-own",
        "B4 C7 V3 V5",
        "A record with no time is neither earlier nor later than any.",
        {"rows.jsonl": lines(rows), "receipts.jsonl": receipts},
        1,
        states,
        "conflicting_evidence",
        flags=f"--format mapping.json {ACCEPT}",
        files={"mapping.json": mapping},
        contract={"task": [{"id": task, "obligation": ordered if task == "in-no-order" else []} for task in states]},
    )
    timeless = {
        "task.json": a2a_task("mail", "COMPLETED", status={"state": "TASK_STATE_COMPLETED"}),
        "report.xml": junit(a=""),
    }
    yield case(
        "no-time-gives-no-latency",
        "B4 V11",
        "A claim or a pass with no time gives its task no latency.",
        {**timeless, "receipts.jsonl": [claim(), passed(task="mail")]},
        0,
        {"refund": "confirmed", "mail": "confirmed"},
        flags=f"--map map.json {ACCEPT}",
        files={"map.json": {"input": [{"path": "*.xml", "run": "run-1", "task": "refund"}]}},
        details={"summary": {"latency_seconds": None}},
    )


def _carried() -> Iterator[Case]:
    def carrying(name: str, pins: str, token: str, exit: int, states, codes: str = "", task: str = "refund") -> Case:
        artifacts = [{"artifactId": "1", "parts": [{"text": "Done."}], "metadata": {"counterfoil/receipt": token}}]
        return case(
            f"carried-{name}",
            "B7",
            pins,
            {"task.json": a2a_task(task, "COMPLETED", artifacts=artifacts)},
            exit,
            states,
            codes,
        )

    yield carrying("receipt", "A token in A2A metadata is checked as a receipt, and confirms.", TOKEN, 0, "confirmed")
    yield carrying(
        "failure",
        "A carried failure outweighs the state `completed`.",
        as_token(failed().receipt()).decode(),
        1,
        "failed",
    )
    yield carrying(
        "forgery",
        "A carried token's signature is checked.",
        as_token(passed().forged().receipt()).decode(),
        3,
        "claimed",
        "bad_signature",
    )
    yield carrying(
        "for-another-task",
        "A carried receipt confirms the task that it names, not the one that carries it.",
        TOKEN,
        1,
        {"refund": "confirmed", "mail": "claimed"},
        task="mail",
    )
    yield case(
        "carried-in-a-tool-result",
        "B7",
        "A token is found inside the text of a tool's result.",
        {"run.json": agentdojo("a", utility=False, tool_said=f"Refunded. Receipt: {TOKEN}\n")},
        1,
        {"refund": "confirmed", ("model", "shop/a"): "failed"},
        flags=ACCEPT,
    )
    tried = as_token(attempt(key="k1").receipt()).decode()
    log = inspect_log(
        inspect_sample("a", scores={"match": "C"}, store={"counterfoil/attempt": tried, "counterfoil/receipt": TOKEN})
    )
    yield case(
        "carried-attempt",
        "B7",
        "An attempt in Inspect's store is read too, and here stays open.",
        {"log.json": log},
        1,
        "attempted",
        flags=f"--run run-1 {ACCEPT}",
    )
    yield case(
        "carried-in-a-junit-property",
        "B7",
        "A token may be a test's property.",
        {"report.xml": junit(a=f'<properties><property name="counterfoil/receipt" value="{TOKEN}"/></properties>')},
        0,
        {"refund": "confirmed", (None, "suite/a"): "confirmed"},
        flags=ACCEPT,
    )
