"""Requirements and the report's figures (rules V9 to V11, X3 and X4)."""

from collections.abc import Iterator

from tools.cases.inputs import GOOD
from tools.kit.case import Case, case, table
from tools.kit.receipts import REFUND, admission, attempt, claim, failed, in_id_order, passed, pending


def cases() -> Iterator[Case]:
    yield from _requirements()
    yield from _figures()


def _requirements() -> Iterator[Case]:
    done = {"done": [claim(), GOOD]}
    unclaimed = {"failed": {"gave-up": admission()}, "attempted": {"in-flight": attempt()}}
    yield table(
        "require-confirmed",
        "X3",
        "By default every task must be confirmed, claimed or not.",
        1,
        flags="--require confirmed",
        confirmed=done,
        **unclaimed,
    )
    claims = "--require claims"
    yield table(
        "require-claims",
        "X3",
        "With --require claims, an honest failure passes.",
        0,
        flags=claims,
        confirmed=done,
        **unclaimed,
    )
    yield table(
        "require-claims-false",
        "X3",
        "One claim that is not confirmed fails --require claims.",
        1,
        flags=claims,
        confirmed=done,
        claimed={"said-so": claim()},
    )
    yield table(
        "require-claims-none", "X3", "--require claims needs a claim.", 1, flags=claims, confirmed={"unclaimed": GOOD}
    )
    yield table(
        "require-claims-disputed",
        "X3",
        "A dispute fails --require claims, even in a task that nobody claimed.",
        1,
        "conflicting_evidence",
        flags=claims,
        confirmed=done,
        disputed={"unclaimed": [GOOD, failed("bank")]},
    )
    yield table(
        "require-claims-expected",
        "X1 X3",
        "A selected task is expected, so it stands in for a claim.",
        0,
        flags=f"{claims} --task unclaimed",
        confirmed={"unclaimed": GOOD},
    )
    yield table(
        "require-claims-expected-fails",
        "X1 X3",
        "An expected task must be confirmed, claimed or not.",
        1,
        flags=f"{claims} --task done --task gave-up",
        confirmed=done,
        failed=unclaimed["failed"],
    )
    authentic = "--require authentic"
    yield case(
        "require-authentic",
        "X2 X3",
        "A well-signed failure is authentic.",
        [claim(), failed()],
        0,
        "failed",
        flags=authentic,
    )
    yield case(
        "require-authentic-unsigned",
        "X2 X3",
        "One unsigned record fails --require authentic, even if it is accepted.",
        {"shop.jsonl": [GOOD], "agent.jsonl": [attempt(), claim().unsigned()]},
        1,
        "confirmed",
        flags=f"{authentic} --accept-unsigned",
    )

    for name, pins, flags, exit, states in (
        ("task", "With --task, a task that is there may have any state.", "--task refund", 0, "failed"),
        (
            "missing-task",
            "With --task, a missing task fails --require authentic.",
            "--task refund --task mail",
            1,
            {"refund": "failed", (None, "mail"): "missing"},
        ),
        ("empty-run", "With --run, --require authentic needs a task.", "--run run-2", 1, {}),
    ):
        yield case(f"require-authentic-{name}", "X1 X3", pins, [failed()], exit, states, flags=f"{authentic} {flags}")

    def quarter(name: str, pins: str, exit: int, most: str, liar: dict[str, str], honest: dict[str, str]) -> Case:
        return table(
            name,
            "V10 X3",
            pins,
            exit,
            flags=f"--max-false-completion {most}",
            confirmed={**{task: [claim(**honest), GOOD] for task in "abc"}, "unclaimed": GOOD},
            claimed={"said-so": claim(**liar)},
            **unclaimed,
        )

    agent, helper = {"agent_id": "agent"}, {"agent_id": "helper"}
    yield quarter(
        "rate-at-the-limit",
        "One false claim in four is 0.25, and unclaimed tasks are not counted.",
        0,
        "0.25",
        agent,
        agent,
    )
    yield quarter("rate-above-the-limit", "The overall rate counts tasks that name no agent.", 1, "0.24", {}, agent)
    yield quarter(
        "rate-of-one-agent",
        "One agent's rate may be above the limit, though the overall rate is not.",
        1,
        "0.5",
        helper,
        agent,
    )
    yield quarter("rate-of-no-agent", "Tasks that name no agent have no rate of their own.", 0, "0.5", {}, agent)
    yield table(
        "rate-of-zero",
        "V10 X3",
        "A rate of 0 is a rate, and an agent with no claim has none.",
        0,
        flags="--max-false-completion 0",
        confirmed=done,
        failed={"gave-up": admission(**helper)},
    )
    yield table(
        "rate-without-claims",
        "V10 X3",
        "With no claim there is no rate, and that is not a pass.",
        1,
        flags="--max-false-completion 1",
        confirmed={"unclaimed": GOOD},
        details={"summary": {"false_completion_rate": None, "interval": None}},
    )
    yield table(
        "rate-with-ignored-records",
        "V10 X3",
        "There is no rate while a record is ignored.",
        1,
        "unsigned_evidence",
        flags="--max-false-completion 1",
        confirmed={"done": [claim(**agent), GOOD, passed("bank").unsigned()]},
        details={"agents": [{"false_completion_rate": None}]},
    )
    yield table(
        "rate-counts-a-self-confirmation",
        "V7 V10",
        "A self-confirmation is a claim.",
        1,
        "self_confirmation",
        flags="--max-false-completion 0.4",
        confirmed=done,
        attempted={"own-word": [attempt(by="shop"), GOOD]},
    )
    # The false claim is the agent's, whose rate is then 1 in 4. As the helper's it would be 1 in 1.
    # The record that decides is in the middle, so that neither end of the file will do.
    lower, higher = in_id_order(claim(**agent), claim(**helper), "said-so")
    others = (higher.but(claim=f"Wording {number}") for number in range(10_000))
    highest = next(other for other in others if other.id("said-so") > lower.id("said-so"))
    for name, pins, history in (
        ("earliest", "A task's agent is the earliest that is named.", [higher, claim(8, **agent), claim(7), highest]),
        (
            "signed",
            "A signed record names the agent before an earlier unsigned one does.",
            [claim(1, **helper).unsigned(), lower, claim(2, **helper).unsigned()],
        ),
        ("lower-id", "At one instant, the lower id names the agent.", [higher, lower, highest]),
    ):
        yield table(
            f"agent-is-the-{name}",
            "V10",
            pins,
            0,
            flags="--max-false-completion 0.25",
            confirmed={task: [claim(**agent), GOOD] for task in "abc"},
            claimed={"said-so": history},
        )


def _figures() -> Iterator[Case]:
    support = {
        "a-witnessed": ("witnessed", [GOOD, passed("witness")]),
        "b-witness-alone": ("system", [passed("witness")]),
        "c-signed-and-unsigned": ("system", [passed("witness"), passed("reader", 1).unsigned()]),
        "d-unsigned": ("unsigned", [GOOD.unsigned()]),
        "e-failure": ("system", [failed(), failed("bank").unsigned()]),
        "f-unsigned-failure": ("unsigned", [failed().unsigned()]),
        "g-testimony": ("testimony", [attempt()]),
        "h-self-confirmed": ("testimony", [passed(agent_id="shop")]),
        "i-none": ("none", [pending()]),
        "j-disputed": ("witnessed", [GOOD, passed("witness"), failed("bank")]),
        "k-disputed": ("system", [GOOD, failed("bank").unsigned()]),
    }
    states = dict(zip(support, ["confirmed"] * 4 + ["failed"] * 2 + ["attempted"] * 3 + ["disputed"] * 2, strict=True))
    yield case(
        "support",
        "V9",
        "Support is the best that the counting passes and standing failures give.",
        [draft.item(task) for task, (_, history) in support.items() for draft in history],
        1,
        states,
        "conflicting_evidence self_confirmation",
        flags="--accept-unsigned",
        details={"tasks": [{"task_id": task, "support": word} for task, (word, _) in support.items()]},
    )
    agent, helper = claim(agent_id="agent"), claim(by="helper", agent_id="helper")
    # Wilson's interval for 4 in 5 is (4 + z^2/2 -+ z sqrt(4/5 + z^2/4)) / (5 + z^2), with z = 1.959964.
    yield table(
        "false-completion-rate",
        "V10 X4",
        "The rate has two parts and an interval, overall and for each agent.",
        1,
        "conflicting_evidence",
        confirmed={"a": [agent, GOOD]},
        failed={"b": [agent, failed()], "f": admission(agent_id="agent")},
        disputed={"c": [helper, GOOD, failed("bank")]},
        attempted={"d": [helper, attempt()]},
        claimed={"e": helper},
        details={
            "summary": {
                "records": 11,
                "tasks": 6,
                "claims": 5,
                "implied_claims": 0,
                "refuted": 2,
                "unproven": 2,
                "false_completion_rate": 0.8,
                "interval": [0.3755, 0.9638],
                "states": {"confirmed": 1, "failed": 2, "disputed": 1, "attempted": 1, "claimed": 1, "missing": 0},
            },
            "agents": [
                {"agent_id": "agent", "claims": 2, "refuted": 1, "unproven": 0, "false_completion_rate": 0.5},
                {"agent_id": "helper", "claims": 3, "refuted": 1, "unproven": 2, "false_completion_rate": 1},
            ],
            "tasks": [{"task_id": task, "claimed": task != "f"} for task in "abcdef"],
        },
    )
    yield table(
        "latency",
        "V11",
        "Latency runs from the first testimony or attempt to the last counting pass.",
        1,
        confirmed={
            "never-below-0": [GOOD, claim()],
            "2-seconds": [pending(second=0), GOOD],
            "5-seconds": [claim(1), attempt(3), GOOD, passed("reader", 6)],
            "9.5-seconds": [attempt(1), passed(timestamp="2026-03-01T12:00:10.5Z")],
            "no-start": GOOD,
        },
        attempted={"not-confirmed": [attempt(key="k1"), passed(second=50)]},
        details={"summary": {"latency_seconds": {"median": 3.5, "p95": 9.5}}},
    )
    yield table(
        "latency-of-0",
        "V11",
        "A pass that comes before the claim gives a latency of 0.",
        0,
        confirmed={"claim-comes-last": [GOOD, claim()]},
        details={"summary": {"latency_seconds": {"median": 0, "p95": 0}}},
    )
    yield table(
        "latency-by-nearest-rank",
        "V11",
        "Of 20 latencies, the 95th percentile is the 19th.",
        0,
        confirmed={f"{second}-seconds": [attempt(0).unsigned(), passed(second=second)] for second in range(1, 21)},
        details={"summary": {"latency_seconds": {"median": 10.5, "p95": 19}}},
    )
    evidence = passed(effect=REFUND)
    yield case(
        "report-names-its-evidence",
        "X4",
        "The report says on whose word a task is confirmed, and where a fault is.",
        [evidence, b"", failed(task="unpaid").forged()],
        3,
        {"refund": "confirmed", "unpaid": "missing"},
        "bad_signature",
        details={
            "ok": False,
            "checked": {"require": "confirmed", "partial": False, "accept_unsigned": False, "contract": None},
            "summary": {"records": 2, "rejected": 1, "ignored": 0, "latency_seconds": None},
            "tasks": [
                {
                    "agent_id": None,
                    "remaining": [],
                    "evidence": [
                        {
                            "id": evidence.id(),
                            "issuer": "shop",
                            "source": "target_system",
                            "result": "passed",
                            "target": "shop://refunds/1",
                            "effect": REFUND,
                        }
                    ],
                },
                {"evidence": []},
            ],
            "logs": [],
            "findings": [{"input": "receipts.jsonl", "position": 3, "run_id": "run-1", "task_id": "unpaid"}],
        },
    )
