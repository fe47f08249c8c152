"""What `counterfoil gate status` shows."""

from collections.abc import Iterator
from typing import Any

import msgspec

from counterfoil.gate.admission import ENDINGS
from counterfoil.gate.context import context_of
from counterfoil.gate.run import Run
from counterfoil.report.words import count


def view_of(run: Run) -> dict[str, Any]:
    # An approver must see the exact effect, so nothing is hidden here as it is from the model.
    context = context_of(run, hide_secrets=False)
    return {"agent": run.agent, "entries": len(run.entries), "head": run.head, **msgspec.structs.asdict(context)}


def status_lines(view: dict[str, Any]) -> Iterator[str]:
    entries = "1 entry" if view["entries"] == 1 else f"{view['entries']:,} entries"
    yield f"Run {view['run_id']} of {view['agent']}: {entries}, head {view['head']}"
    if view["budget_left"] is not None:
        yield f"Budget: {count(view['budget_left'], 'attempt')} left"
    if view["deadline"]:
        yield f"Deadline: {view['deadline']}"
    if view["ended"]:
        yield f"Ended: {ENDINGS[view['ended']]}"
    for task_id, state in view["tasks"].items():
        yield f"  task {task_id} is {state}"
    for heading, label in (
        ("confirmed", "receipt"),
        ("unknown", "attempt"),
        ("failed", "attempt"),
        ("waiting", "approval"),
        ("invalidated", "repair"),
        ("remaining", ""),
    ):
        for item in view[heading]:
            yield f"  {heading:<12}{item}"
            if item.id and heading != "confirmed":
                yield f"  {'':<12}{label} {item.id}"


def trace_lines(view: dict[str, Any]) -> Iterator[str]:
    yield f"Run {view['run_id']}"
    shown: set[tuple[str, str]] = set()
    for event in view["events"]:
        effect = event.effect if event.effect and event.effect not in event.text else None
        told = "; ".join(part for part in (event.text, effect) if part)
        yield f"{event.entry:>4}  {event.time[:19]}Z  {event.kind:<10} {event.issuer}: {told}"
        new = {ref for ref in event.refs.items() if ref[0] != "frontier"} - shown
        yield from (f"{'':<39}{name}={value}" for name, value in sorted(new))
        shown |= new
