"""One case: its files, its arguments, and what the specification says must come of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tools.kit.receipts import RUN, TASK, Draft, Json, written

NOW = "2026-03-02T00:00:00Z"
STATES = ("confirmed", "failed", "disputed", "attempted", "claimed", "missing")
NO_TRUST: Json = {"no trust file": True}

Content = bytes | str | Json | Sequence[Draft | bytes]
# One state is that of the usual task. A key is a task of the usual run, or a run and a task.
States = str | Mapping[Any, str]


@dataclass
class Case:
    name: str
    rules: list[str]
    pins: str
    files: dict[str, bytes]
    args: list[str]
    expect: Json
    details: Json | None


def json_file(value: Any) -> bytes:
    return written(value, indent=1) + b"\n"


def to_bytes(content: Content) -> bytes:
    if isinstance(content, bytes | str):
        return content if isinstance(content, bytes) else content.encode()
    if isinstance(content, dict):
        return json_file(content)
    return b"".join((item if isinstance(item, bytes) else item.item()) + b"\n" for item in content)


def case(
    name: str,
    rules: str,
    pins: str,
    inputs: Sequence[Draft | bytes] | Mapping[str, Content],
    exit: int,
    states: States | None,
    codes: str = "",
    *,
    flags: str = "",
    trust: Json | None = None,
    contract: Json | None = None,
    files: Mapping[str, Content] | None = None,
    paths: Sequence[str] | None = None,
    details: Json | None = None,
) -> Case:
    """`inputs` are named on the command line, and `files` are only there. With no `states`, no report is due.

    Without a `trust` of its own, a case uses the one that its level shares.
    """
    named = dict(inputs) if isinstance(inputs, Mapping) else {"receipts.jsonl": inputs}
    contents: dict[str, Content] = {**named, **(files or {})}
    args = list(named if paths is None else paths)
    if trust is None:
        args += ["--trust", "../trust.json"]
    elif trust is not NO_TRUST:
        contents["trust.json"] = trust
        args += ["--trust", "trust.json"]
    if contract is not None:
        contents["contract.json"] = contract
        args += ["--contract", "contract.json"]
    args += [*flags.split(), *([] if "--at" in flags.split() else ["--at", NOW])]
    expect: Json = {"exit": exit}
    if states is not None:
        expect |= {"tasks": _tasks(states), "codes": sorted(codes.split())}
    return Case(name, rules.split(), pins, {n: to_bytes(c) for n, c in contents.items()}, args, expect, details)


def table(
    name: str,
    rules: str,
    pins: str,
    exit: int,
    codes: str = "",
    *,
    each: Json | None = None,
    **options: Any,
) -> Case:
    """Several short histories in one file, each a task named after what sets it apart.

    They are given under the state that they must reach: `confirmed={"task": [drafts]}`. `each` is
    what a contract asks of every one of them.
    """
    states, items = {}, list[bytes]()
    for state in [option for option in options if option in STATES]:
        for task, history in options.pop(state).items():
            if task in states:
                raise ValueError(f"{name} has two tasks named {task}")
            states[task] = state
            items += [draft.item(task) for draft in _several(history)]
    if each is not None:
        options["contract"] = {**options.get("contract", {}), "task": [{"id": task, **each} for task in states]}
    return case(name, rules, pins, items, exit, states, codes, **options)


def _several(history: Draft | Iterable[Draft]) -> Iterable[Draft]:
    return [history] if isinstance(history, Draft) else history


def _tasks(states: States) -> list[Json]:
    by_key = {TASK: states} if isinstance(states, str) else states
    keyed = {(RUN, key) if isinstance(key, str) else key: state for key, state in by_key.items()}
    return [{"run_id": run, "task_id": task, "state": state} for (run, task), state in keyed.items()]
