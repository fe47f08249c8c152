"""Which tasks are judged, and from which records (rules X1, C1 and C2)."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from counterfoil.verify.question import Question
from counterfoil.verify.record import Record
from counterfoil.verify.verdict import is_left_out


def select_tasks(records: Iterable[Record], question: Question) -> Iterator[tuple[str | None, str, list[Record]]]:
    """Each task's run, id and records, in order; then the expected tasks that have no record.

    It lets go of each task's records once it has yielded them, so a large input is not held twice.
    """
    contract = question.contract if question.contract and question.contract.ignore else None
    everything = question.run_id is None and not question.task_ids
    pending = [
        record
        for record in records
        if record.task_id is not None
        and (everything or question.selects(record.run_id, record.task_id))
        and not (contract and is_left_out(record, contract))
    ]
    pending.sort(key=attrgetter("task_id"), reverse=True)
    pending.sort(key=lambda record: record.run_id or "", reverse=True)
    return _groups(pending, question)


def _groups(pending: list[Record], question: Question) -> Iterator[tuple[str | None, str, list[Record]]]:
    unseen = set(question.expected)
    while pending:
        group = [pending.pop()]
        run_id, task_id = group[0].run_id, group[0].task_id or ""
        while pending and pending[-1].task_id == task_id and pending[-1].run_id == run_id:
            group.append(pending.pop())
        unseen.discard(task_id)
        yield run_id, task_id, group
    for task_id in sorted(unseen):
        yield question.run_id, task_id, []
