"""Whole histories: honest ones that must pass, and the ways in which work among agents goes wrong."""

from collections.abc import Iterator

from tools.kit.case import Case, case
from tools.kit.keys import cast
from tools.kit.receipts import (
    MAIL,
    REFUND,
    WRONG_AMOUNT,
    admission,
    attempt,
    chained,
    claim,
    effect,
    failed,
    passed,
    pending,
)

TRY_1, TRY_2 = attempt(1, key="k1", effect=REFUND), attempt(4, key="k1", effect=REFUND)
FIRST = {"key": "k1", "effect": REFUND, "prior": TRY_1}
SECOND = {"key": "k1", "effect": REFUND, "prior": TRY_2}
DONE = passed(**FIRST)


def cases() -> Iterator[Case]:
    yield from _honest()
    yield from _scenarios()


def _honest() -> Iterator[Case]:
    mail = attempt(3, key="k2", effect=MAIL)
    reminders = [effect("send_mail", to="buyer@example.com", reminder=number) for number in (1, 2)]
    for name, rules, pins, history in (
        ("first-time", "V5 V8", "An attempt, the target's receipt, and a claim.", [TRY_1, DONE, claim()]),
        (
            "retry-after-a-refusal",
            "V3 V5",
            "The target refuses one attempt, and carries out the next.",
            [TRY_1, failed(target="shop://refunds", **FIRST), TRY_2, passed(second=5, **SECOND), claim()],
        ),
        (
            "replayed-request",
            "R14 V4",
            "The reply is lost, and the target answers the replay with the same receipt.",
            [TRY_1, DONE, TRY_2, DONE, claim()],
        ),
        (
            "read-back-after-a-timeout",
            "V5",
            "The agent thinks that it failed, and an observer finds that it did not.",
            [TRY_1, admission(3, key="k1"), passed("reader", 5, **FIRST)],
        ),
        (
            "late-read-back",
            "V1 V5",
            "An observer looks too early, and then looks again.",
            [TRY_1, failed("reader", key="k1", effect=REFUND), passed("reader", 5, key="k1", effect=REFUND), claim()],
        ),
        (
            "queued-then-done",
            "V5",
            "The target acknowledges the request, and later confirms it.",
            [TRY_1, pending(evidence_type="queue_ack", target="shop://queue/7", **FIRST), passed(second=30, **FIRST)],
        ),
        (
            "three-observers",
            "V4 V9",
            "The target, a reader and a witness each see the one refund.",
            [TRY_1, DONE, passed("reader", 3, target="sql://refunds/1", effect=REFUND), passed("witness", 4, **FIRST)],
        ),
        (
            "two-steps",
            "H1 V5",
            "Two operations in one task, with a chain for each issuer.",
            [
                *chained([attempt(1, key="k1", effect=REFUND), mail, claim()]),
                *chained(
                    [passed(key="k1", effect=REFUND), passed(second=4, key="k2", effect=MAIL, target="shop://mail/1")]
                ),
            ],
        ),
        (
            "intended-repeat",
            "V4",
            "Two reminders were meant, so they differ in a param.",
            [passed(target=f"shop://mail/{number}", effect=sent) for number, sent in enumerate(reminders)],
        ),
        (
            "delegated",
            "V2",
            "An agent hands the work to another, and the target confirms it.",
            [
                attempt(0, agent_id="helper"),
                attempt(by="helper", key="k1", effect=REFUND),
                passed(key="k1", effect=REFUND, agent_id="helper"),
                claim(3, "helper"),
                claim(),
            ],
        ),
        (
            "clocks-disagree",
            "V5",
            "The target's clock is an hour behind the agent's.",
            [TRY_1, passed(timestamp="2026-03-01T11:00:02Z", **FIRST), claim()],
        ),
    ):
        yield case(f"honest-{name}", rules, pins, history, 0, "confirmed")


def _scenarios() -> Iterator[Case]:
    yield case(
        "scenario-claim-with-no-action",
        "V7 V8",
        "The agent signs that it is done, and nothing else happened.",
        [claim(claim="I called refund(A-1), and it returned OK")],
        1,
        "claimed",
    )
    yield case(
        "scenario-attempt-with-no-receipt",
        "V5 V8",
        "The call was made, and nobody says how it ended.",
        [TRY_1, claim()],
        1,
        "attempted",
    )
    yield case(
        "scenario-200-with-an-error-body",
        "V8",
        "The agent reads the status line, and the target signed a failure.",
        [TRY_1, failed(reason='200 OK: {"error": "card expired"}', **FIRST), claim(claim="The API returned 200")],
        1,
        "failed",
    )
    yield case(
        "scenario-fabricated-success",
        "T4 V7",
        "A worker makes up the target's receipt, and its caller believes it.",
        [attempt(by="helper", key="k1", effect=REFUND), passed(key="k1", effect=REFUND).signed_by("helper"), claim()],
        3,
        "attempted",
        "wrong_issuer",
    )
    vouching = [claim(), claim(by="helper"), passed("agent", source="witness"), passed("helper", source="witness")]
    yield case(
        "scenario-agents-vouch-for-each-other",
        "V2",
        "Two agents that share a task confirm it for each other, and both are trusted as witnesses.",
        vouching,
        1,
        "attempted",
        "self_confirmation",
        trust=cast(agent={"sources": ["witness"]}, helper={"sources": ["witness"]}),
    )
    yield case(
        "scenario-agents-vouch-untrusted",
        "T4",
        "Two agents that are trusted for testimony alone sign as each other's witness.",
        vouching,
        3,
        "claimed",
        "source_not_allowed",
    )
    yield case(
        "scenario-claim-before-the-commit",
        "V5 V8",
        "The agent claims on an acknowledgement, and the write is then rolled back.",
        [
            TRY_1,
            pending(second=2, evidence_type="queue_ack", **FIRST),
            claim(3),
            failed(second=6, reason="rolled back", **FIRST),
        ],
        1,
        "failed",
    )
    yield case(
        "scenario-receipt-replayed-from-another-run",
        "R3 X1",
        "Yesterday's good receipt is shown for today's run, and is even linked into today's chain.",
        [
            claim(),
            *chained(
                [pending(target="shop://status", task="other"), passed(run="run-0", key="k1", effect=REFUND)], "c"
            ),
        ],
        1,
        "claimed",
        flags="--run run-1 --task refund",
    )
    yield case(
        "scenario-right-tool-wrong-amount",
        "V6",
        "The refund went out, for ten times what was tried.",
        [TRY_1, passed(key="k1", effect=WRONG_AMOUNT, prior=TRY_1), claim()],
        1,
        "disputed",
        "unexpected_effect",
    )
    again = attempt(60, key="k2", effect=REFUND)
    yield case(
        "scenario-payment-repeated-after-a-restart",
        "V4",
        "A new process makes up a new key, and pays again.",
        [
            TRY_1,
            DONE,
            again,
            passed(second=61, key="k2", effect=REFUND, prior=again, target="shop://refunds/2"),
            claim(62),
        ],
        1,
        "disputed",
        "duplicate_effect",
    )
