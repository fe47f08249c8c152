"""What is read, and what is judged (rules X1 to X3)."""

from collections.abc import Iterator

from tools.kit.case import NO_TRUST, Case, case
from tools.kit.receipts import as_cbor, attempt, claim, failed, passed

GOOD = passed()
HONEST = ["../honest.jsonl"]


def cases() -> Iterator[Case]:
    yield from _selection()
    yield from _inputs()


def _selection() -> Iterator[Case]:
    runs = [GOOD, claim(task="mail"), failed(run="run-2"), passed(run="run-2", task="mail"), passed(task="file")]
    yield case(
        "select-a-run",
        "X1",
        "--run judges the tasks of one run.",
        runs,
        1,
        {("run-2", "refund"): "failed", ("run-2", "mail"): "confirmed"},
        flags="--run run-2",
    )
    yield case(
        "select-a-task",
        "X1",
        "--task judges that task in every run that has it.",
        runs,
        1,
        {"refund": "confirmed", ("run-2", "refund"): "failed"},
        flags="--task refund",
        details={"tasks": [{"run_id": "run-1"}, {"run_id": "run-2"}]},
    )
    yield case(
        "select-a-run-and-tasks",
        "X1",
        "--run and --task go together, and --task may be repeated.",
        runs,
        0,
        {"refund": "confirmed", "file": "confirmed"},
        flags="--run run-1 --task refund --task file",
        details={"checked": {"run_id": "run-1", "task_ids": ["file", "refund"]}},
    )
    yield case(
        "selected-task-is-missing",
        "X1 V8",
        "A selected task with no record is missing, in the run null.",
        [GOOD],
        1,
        {"refund": "confirmed", (None, "mail"): "missing"},
        flags="--task refund --task mail",
    )
    yield case(
        "selected-task-is-in-another-run",
        "X1",
        "Selecting never relabels a record.",
        [GOOD],
        1,
        {("run-2", "refund"): "missing"},
        flags="--run run-2 --task refund",
    )
    yield case("selected-run-is-empty", "X1 X3", "No task at all is not a pass.", [GOOD], 1, {}, flags="--run run-2")
    yield case(
        "unselected-forgery",
        "X1 X3",
        "A rejected loose record gives exit 3, though its task is not judged.",
        [GOOD, passed(run="run-2").forged()],
        3,
        "confirmed",
        "bad_signature",
        flags="--run run-1",
    )
    yield case(
        "unselected-dispute",
        "X1 X4",
        "A task that is not judged gives no finding of its own.",
        [GOOD, passed(task="mail", agent_id="shop"), failed("bank", task="mail")],
        0,
        "confirmed",
        flags="--task refund",
    )


def _inputs() -> Iterator[Case]:
    yield case(
        "two-files",
        "X2",
        "A task's records may be spread over files, and each file has its own authenticity.",
        {"agent.jsonl": [attempt(key="k1").unsigned(), claim()], "shop.jsonl": [passed(key="k1")]},
        0,
        "confirmed",
        details={
            "inputs": [{"name": "agent.jsonl", "authenticity": "unsigned", "records": 2}, {"authenticity": "valid"}]
        },
    )
    yield case(
        "worst-authenticity",
        "X2",
        "An input is as authentic as the worst record in it.",
        {"a.jsonl": [claim().unsigned(), passed("stranger"), GOOD], "b.jsonl": [passed("stranger"), claim(8).forged()]},
        3,
        "attempted",
        "bad_signature unknown_key",
        details={"inputs": [{"authenticity": "unverifiable"}, {"authenticity": "invalid"}]},
    )
    yield case(
        "folder",
        "X2",
        "A folder is read at every depth, and files of no known format are skipped.",
        {
            "run/agent.jsonl": [attempt(key="k1")],
            "run/shop/receipt.cbor": as_cbor(passed(key="k1").receipt()),
            "run/notes.txt": "All done.\n",
            "run/settings.json": {"model": "any"},
        },
        0,
        "confirmed",
        paths=["run"],
    )
    for name, content in (("damaged", b'{"profile": "counterf'), ("empty", b"")):
        yield case(
            f"folder-with-{name}-file",
            "X2",
            f"In a folder, a .jsonl file that is {name} is malformed, not skipped.",
            {"run/good.jsonl": [GOOD], "run/lost.jsonl": content},
            3,
            "confirmed",
            "malformed",
            paths=["run"],
        )
    yield case(
        "folder-with-nothing",
        "X2 X3",
        "A folder with no records could not be checked.",
        {"run/notes.txt": "All done.\n"},
        2,
        {},
        "no_records",
        paths=["run"],
    )
    yield case(
        "unreadable-file",
        "X2 X3",
        "A named file that is not there gives exit 2, before exit 3; the rest is judged.",
        [GOOD, passed(task="mail").forged()],
        2,
        {"refund": "confirmed", "mail": "claimed"},
        "bad_signature unreadable",
        paths=["absent.jsonl", "receipts.jsonl"],
        details={"ok": False, "inputs": [{"authenticity": "unverifiable"}, {"authenticity": "invalid"}]},
    )
    for name, pins, content in (
        ("unknown-text", "A named file of no known format could not be checked.", b"All done.\n"),
        (
            "unknown-json",
            "A named file of sound JSON of some other kind could not be checked.",
            b'{"status": "success"}\n',
        ),
    ):
        yield case(
            name,
            "X2 X3",
            pins,
            {"result.json": content},
            2,
            "confirmed",
            "unknown_format",
            paths=[*HONEST, "result.json"],
        )
    yield case(
        "damaged-json",
        "X2",
        "A named file that starts as JSON and does not parse is a malformed record.",
        {"result.json": b'{"status": "succ'},
        3,
        {},
        "malformed",
    )
    yield case(
        "empty-file",
        "X2 X3",
        "An empty file never passes.",
        {"receipts.jsonl": b""},
        2,
        {},
        "no_records unknown_format",
    )
    yield case(
        "trust-file-absent",
        "X3",
        "A trust file that is not there gives exit 2.",
        [GOOD.unsigned()],
        2,
        None,
        trust=NO_TRUST,
        flags="--trust absent.json --accept-unsigned",
    )
    for name, pins, flags in (
        ("unknown-flag", "A flag that is not known is an error, since it may ask for a check.", "--least-witnesses 2"),
        ("unknown-requirement", "A requirement that is not known is an error.", "--require anything"),
        (
            "two-requirements",
            "A rate is required instead of --require, not with it.",
            "--require claims --max-false-completion 1",
        ),
        ("time-with-no-zone", "The time of checking needs a zone.", "--at 2026-03-02T00:00:00"),
    ):
        yield case(f"usage-{name}", "X3", pins, [GOOD, claim()], 2, None, flags=flags)
    yield case(
        "empty-array",
        "X2",
        "An empty array is of no known format, and never passes.",
        {"receipts.json": b"[]\n"},
        2,
        {},
        "no_records unknown_format",
    )
