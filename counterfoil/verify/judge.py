"""From every record that was read to one report, and its exit status (rules X1 to X3)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, field

from counterfoil.schema.encoding import b64_encode
from counterfoil.schema.errors import Rejected
from counterfoil.schema.times import format_timestamp
from counterfoil.verify import anchors, rates, status, views
from counterfoil.verify.anchors import Anchor
from counterfoil.verify.question import Question
from counterfoil.verify.record import Authenticity, Fault, Record
from counterfoil.verify.report import (
    Agent,
    Checked,
    Finding,
    Input,
    Level,
    LogCoverage,
    Report,
    Summary,
    Task,
)
from counterfoil.verify.selection import select_tasks
from counterfoil.verify.verdict import State, Verdict

_STATES: tuple[State, ...] = ("confirmed", "failed", "disputed", "attempted", "claimed", "missing")
_WORST_FIRST: tuple[Authenticity, ...] = ("invalid", "unverifiable", "unsigned", "valid")
_LEVELS: tuple[Level, ...] = ("unchecked", "rejected", "task", "note")


class Problem(Struct, frozen=True):
    """Something about an input as a whole, or about a place in it that yields no record."""

    input: int
    level: Level
    fault: Fault
    position: int | None = None


class Gathered(Struct):
    """Everything that was read. Each record has been checked on its own."""

    inputs: list[Input] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    anchors: list[Anchor] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)  # about no one input


def settle(gathered: Gathered, question: Question) -> None:
    """Give each record its final status, in the order of rule T4."""
    if question.accept_unsigned:
        status.accept_unsigned(gathered.records)
    if any(log.required for log in question.trust.logs):
        required = {anchor.input for anchor in gathered.anchors if anchor.opened.required}
        status.require_anchors(gathered.records, required)
    status.check_chains(gathered.records, partial=question.partial)
    for anchor, fault in anchors.forks(gathered.anchors):
        gathered.problems.append(Problem(anchor.input, "rejected", fault))


def judge(gathered: Gathered, question: Question, *, consume: bool = False) -> Report:
    """With `consume`, it takes the records out of `gathered`, and frees each task's once it is judged."""
    settle(gathered, question)
    unaccepted = [record for record in gathered.records if record.status != "accepted"]
    ignored = _ignored(gathered.records, unaccepted)
    findings = [
        *_input_findings(gathered, question, unaccepted, ignored),
        *_held_checkpoint(gathered, question),
    ]
    distinct = _count_distinct(gathered.records)
    _rate_inputs(gathered)
    listing = [views.as_view(r, gathered.inputs[r.input]) for r in gathered.records] if question.records else None
    selected = select_tasks(gathered.records, question)
    if consume:
        gathered.records.clear()

    tasks, latencies = [], []
    contract = question.contract
    for run_id, task_id, records in selected:
        listed = contract.tasks.get(task_id) if contract else None
        verdict = Verdict(records, listed, under_contract=contract is not None)
        tasks.append(_task(run_id, task_id, verdict))
        for code, message, record in verdict.disputes + verdict.self_confirmations:
            findings.append(_about(record, gathered, code, "task", message))
        if (latency := verdict.latency()) is not None:
            latencies.append(latency)

    states = Counter(task.state for task in tasks)
    summary = Summary(
        records=distinct,
        rejected=_count_distinct(record for record in unaccepted if record.fault),
        ignored=_count_distinct(ignored),
        states={state: states[state] for state in _STATES},
        latency_seconds=rates.latency(latencies),
        **rates.claim_counts(tasks, has_rate=not ignored),
    )
    agents = _agents(tasks, has_rate=not ignored)
    findings.sort(key=lambda f: (_LEVELS.index(f.level), f.input or "", f.position or 0, f.code, f.message))
    exit_code = _exit_code(findings, _is_met(question, tasks, summary, agents, gathered.inputs))
    return Report(
        profile="counterfoil-report/1",
        ok=exit_code == 0,
        exit_code=exit_code,
        checked=_checked(question),
        summary=summary,
        agents=agents,
        tasks=tasks,
        inputs=gathered.inputs,
        skipped=gathered.skipped,
        logs=[_coverage(anchor, gathered) for anchor in gathered.anchors],
        findings=findings,
        records=listing,
    )


def _task(run_id: str | None, task_id: str, verdict: Verdict) -> Task:
    evidence = verdict.counting + verdict.failures
    if len(evidence) > 1:
        evidence.sort(key=lambda record: (record.time or 0, record.id))
    return Task(
        run_id=run_id,
        task_id=task_id,
        agent_id=verdict.agent_id(),
        state=verdict.state,
        why=verdict.why,
        claimed=bool(verdict.claims),
        implied=bool(verdict.claims) and all(claim.implied for claim in verdict.claims),
        support=verdict.support,
        remaining=tuple(verdict.remaining),
        evidence=tuple(map(views.as_evidence, evidence)),
    )


def _agents(tasks: Sequence[Task], *, has_rate: bool) -> list[Agent]:
    by_agent: dict[str, list[Task]] = defaultdict(list)
    for task in tasks:
        if task.agent_id is not None:
            by_agent[task.agent_id].append(task)
    return [Agent(agent_id=name, **rates.claim_counts(by_agent[name], has_rate=has_rate)) for name in sorted(by_agent)]


def _ignored(records: Iterable[Record], unaccepted: Iterable[Record]) -> list[Record]:
    """The ignored records that have no accepted copy."""
    ignored = [record for record in unaccepted if record.status == "ignored"]
    if not ignored:
        return []
    accepted = {record.id for record in records if record.status == "accepted"}
    return [record for record in ignored if record.id not in accepted]


def _count_distinct(records: Iterable[Record]) -> int:
    return len({record.id for record in records})


def _input_findings(
    gathered: Gathered, question: Question, unaccepted: Sequence[Record], ignored: Sequence[Record]
) -> Iterator[Finding]:
    yield from gathered.notes
    for problem in gathered.problems:
        name = gathered.inputs[problem.input].name
        yield Finding(problem.fault.code, problem.level, problem.fault.message, name, problem.position)
    bundles = {anchor.input for anchor in gathered.anchors if anchor.covers != "receipt"}
    for record in unaccepted:
        if record.fault:
            # Rule X1: a log cannot drop an old entry, so one bad run must not spoil the bundle for every other.
            aside = record.task_id is not None and not question.selects(record.run_id, record.task_id)
            level: Level = "note" if aside and record.input in bundles else "rejected"
            yield _about(record, gathered, record.fault.code, level, record.fault.message)
    for index, count in Counter(record.input for record in ignored).items():
        message = f"{count} unsigned record{'s were' if count > 1 else ' was'} ignored"
        yield Finding("unsigned_evidence", "note", message, gathered.inputs[index].name)
    if not question.trust.issuers and not question.trust.logs and any(r.signed for r in gathered.records):
        yield Finding("no_keys", "unchecked", "the evidence is signed, but no key is trusted, so nothing was checked")
    if not gathered.records:
        yield Finding("no_records", "unchecked", "the inputs hold no records, so nothing was checked")


def _held_checkpoint(gathered: Gathered, question: Question) -> Iterator[Finding]:
    if question.checkpoint:
        name, signed = question.checkpoint
        try:
            anchors.check_held(signed, gathered.anchors, question.trust)
        except Rejected as fault:
            yield Finding(fault.code, "rejected", fault.message, name)


def _about(record: Record, gathered: Gathered, code: str, level: Level, message: str) -> Finding:
    name = gathered.inputs[record.input].name
    return Finding(code, level, message, name, record.position, record.run_id, record.task_id)


def _rate_inputs(gathered: Gathered) -> None:
    """Rule X2: an input is as authentic as the worst thing in it."""
    seen = {(record.input, record.signed) for record in gathered.records if record.fault is None}
    found: dict[int, set[Authenticity]] = defaultdict(set)
    for index, signed in seen:
        found[index].add("valid" if signed else "unsigned")
    for record in gathered.records:
        if record.fault:
            found[record.input].add(record.fault.authenticity)
    for problem in gathered.problems:
        if problem.level in ("unchecked", "rejected"):
            found[problem.input].add(problem.fault.authenticity if problem.level == "rejected" else "unverifiable")
    for index, source in enumerate(gathered.inputs):
        source.authenticity = min(found[index] or ["unsigned"], key=_WORST_FIRST.index)


def _is_met(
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


def _exit_code(findings: Sequence[Finding], is_met: bool) -> int:
    levels = {finding.level for finding in findings}
    return 2 if "unchecked" in levels else 3 if "rejected" in levels else 0 if is_met else 1


def _checked(question: Question) -> Checked:
    return Checked(
        at=format_timestamp(question.now),
        require=question.require if question.max_false_completion is None else "max_false_completion",
        max_false_completion=question.max_false_completion,
        partial=question.partial,
        accept_unsigned=question.accept_unsigned,
        run_id=question.run_id,
        task_ids=sorted(question.task_ids),
        trust=question.trust.digest,
        contract=question.contract.digest if question.contract else None,
    )


def _coverage(anchor: Anchor, gathered: Gathered) -> LogCoverage:
    checkpoint, name = anchor.opened.checkpoint, gathered.inputs[anchor.input].name
    root = b64_encode(checkpoint.root)
    return LogCoverage(checkpoint.origin, checkpoint.size, anchor.covers, root, anchor.opened.cosigners, name)
