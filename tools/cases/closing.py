"""Order, support, and when a contract is met (rules C7 and C9)."""

from collections.abc import Iterator

from tools.cases.contracts import ASK_MAIL, ASK_REFUND, DONE, LOOK, asks, mailed, one_task
from tools.kit.case import Case, case, table
from tools.kit.logs import Log, log_entry, trusting
from tools.kit.receipts import (
    MAIL,
    MORE_DETAIL,
    REFUND,
    RUN,
    Draft,
    Json,
    attempt,
    claim,
    effect,
    passed,
)


def cases() -> Iterator[Case]:
    yield from _order()
    yield from _closing()


def _order() -> Iterator[Case]:
    mail_after = {**ASK_MAIL, "after": ["refund"]}
    yield table(
        "in-order",
        "C7 C9",
        "Order is judged by each issuer's own clock, from its first passes.",
        0,
        each=asks(mail_after, ASK_REFUND),
        flags="--accept-unsigned",
        confirmed={
            "later": [mailed(), DONE],
            "same-instant": [DONE, mailed(2)],
            "two-clocks": [DONE, mailed(0, "bank")],
            "unsigned-is-another-clock": [DONE, mailed(0).unsigned()],
            "read-back-again": [passed(second=8, effect=REFUND), DONE, mailed()],
        },
    )
    yield table(
        "out-of-order",
        "C7",
        "An issuer saw a step before one that it comes after.",
        1,
        "out_of_order",
        each=asks(ASK_REFUND, mail_after),
        disputed={
            "earlier": [DONE, mailed(1)],
            "a-later-look-does-not-mend-it": [mailed(8), mailed(1), DONE],
            "one-of-two-issuers": [DONE, mailed(), passed("reader", 6, effect=REFUND), mailed(5, "reader")],
        },
        attempted={"first-step-missing": mailed()},
    )

    def step(action: str, second: int, by: str = "shop") -> Draft:
        return passed(by, second, target=f"shop://{action}", effect=effect(action))

    def ask(action: str, *after: str) -> Json:
        return {"id": action, "action": action, "after": list(after)}

    yield table(
        "order-at-a-distance",
        "C7",
        "`after` is followed through steps that another issuer saw.",
        1,
        "out_of_order",
        each=asks(ask("d", "b", "c"), ask("c"), ask("b", "a"), ask("a")),
        confirmed={
            "in-order": [step("a", 1), step("b", 2), step("c", 3), step("d", 4)],
            "branches-are-free": [step("c", 1), step("a", 2), step("b", 3), step("d", 4)],
        },
        disputed={
            "through-another-issuer": [step("a", 5), step("b", 6, "bank"), step("c", 1), step("d", 4)],
            "before-the-first-branch": [step("a", 1), step("b", 5), step("c", 3), step("d", 4)],
            "before-the-second-branch": [step("a", 1), step("b", 2), step("c", 5), step("d", 4)],
        },
    )
    yield case(
        "remaining-follows-after",
        "C9",
        "A step is not closed until all before it are.",
        [step("b", 2), step("c", 3), step("d", 4)],
        1,
        "attempted",
        contract=one_task(ask("d", "b", "c"), ask("c"), ask("b", "a"), ask("a")),
        details={"tasks": [{"remaining": ["d", "b", "a"]}]},
    )


def _closing() -> Iterator[Case]:
    yield table(
        "every-obligation",
        "C9",
        "The contract is met when no obligation remains.",
        1,
        each=asks(ASK_REFUND, ASK_MAIL),
        confirmed={"both": [DONE, mailed()]},
        attempted={
            "first-only": [DONE, claim()],
            "second-only": mailed(),
            "testimony-closes-nothing": [DONE, passed("agent", effect=MAIL)],
            "open-attempt": [DONE, mailed(), attempt(key="k1")],
        },
    )
    yield table(
        "support-system",
        "C9 V9",
        "A task may ask for signed evidence.",
        1,
        each={"support": "system"},
        flags="--accept-unsigned",
        confirmed={
            "signed": DONE,
            "signed-then-unsigned": [DONE, passed("reader", 1).unsigned()],
            "unsigned-then-signed": [DONE, passed("reader", 3).unsigned()],
            "witnessed-is-more": [DONE, passed("witness")],
        },
        attempted={"unsigned": DONE.unsigned()},
    )
    yield table(
        "support-system-for-each",
        "C9",
        "Each obligation needs that support of its own.",
        1,
        each=asks(ASK_REFUND, ASK_MAIL, support="system"),
        flags="--accept-unsigned",
        confirmed={"backed-by-a-signed-pass": [DONE, mailed().unsigned(), passed("reader", target="shop://mail/1")]},
        attempted={"one-is-unsigned": [DONE, mailed().unsigned()]},
    )
    yield table(
        "support-not-asked",
        "C9",
        "Without `support`, an accepted unsigned pass closes an obligation.",
        0,
        each=asks(ASK_REFUND),
        flags="--accept-unsigned",
        confirmed={"unsigned": DONE.unsigned()},
    )
    yield table(
        "support-witnessed",
        "C9 V9",
        "Witnessed takes a witness, and another issuer of another source, both signed.",
        1,
        each={"support": "witnessed"},
        flags="--accept-unsigned",
        confirmed={
            "system-and-witness": [passed(), passed("witness")],
            "one-of-two-witnesses": [passed("clerk"), passed("clerk", source="witness", target="x"), passed("witness")],
        },
        attempted={
            "two-systems": [passed(), passed("reader")],
            "witness-alone": passed("witness"),
            "two-witnesses": [passed("witness"), passed("clerk", source="witness")],
            "one-issuer-as-both": [passed("clerk"), passed("clerk", source="witness", target="x")],
            "unsigned-witness": [passed(), passed("witness").unsigned()],
            "unsigned-system": [passed().unsigned(), passed("witness")],
        },
    )
    seen = passed("witness", target="x", effect=REFUND)
    yield table(
        "support-witnessed-for-each",
        "C4 C9",
        "The witness must back each obligation's pass.",
        1,
        each=asks({**ASK_REFUND, "issuer": "shop"}, ASK_MAIL, support="witnessed"),
        confirmed={
            "by-equal-effects": [DONE, seen, mailed(), mailed(by="witness", target="y")],
            "by-reference": [DONE, seen, mailed(), passed("witness", target="shop://mail/1")],
            "by-key": [DONE, seen, mailed(key="k2"), passed("witness", target="y", key="k2")],
        },
        attempted={
            "one-unseen": [DONE, seen, mailed()],
            "saw-something-else": [DONE, seen, mailed(), passed("witness", target="y")],
        },
    )
    yield table(
        "no-effects-are-not-equal",
        "C4 C9 V0",
        "Two passes with no effect do not back each other by that alone.",
        1,
        each=asks({"id": "graded", "source": "evaluator"}, support="witnessed"),
        confirmed={"same-reference": [passed("judge"), passed("witness")]},
        attempted={"nothing-shared": [passed("judge"), passed("witness", target="x")]},
    )
    yield table(
        "witness-did-the-work",
        "C9 V2",
        "Only counting passes give support.",
        1,
        "self_confirmation",
        each=asks(ASK_REFUND, support="witnessed"),
        attempted={"backs-it": [DONE, seen.but(agent_id="witness"), passed("clerk", source="witness", target="y")]},
    )
    refund, mail = attempt(1, key="k1", effect=REFUND), attempt(5, key="k2", effect=MAIL)
    story = Log(
        passed(second=0, effect=LOOK, target="shop://orders/A-1"),
        refund,
        passed(key="k1", effect=MORE_DETAIL, prior=refund),
        passed("witness", 3, key="k1", effect=REFUND),
        mail,
        mailed(6, key="k2", prior=mail),
        mailed(7, "witness"),
        claim(),
        RUN,
    )
    yield case(
        "honest-everything",
        "C1 C9 L6 T7",
        "Two witnessed steps in order, in a run bundle from a required log.",
        {"bundle.jsonl": story.run_bundle(*range(9))},
        0,
        "confirmed",
        flags="--run run-1",
        trust=trusting(log_entry(required=True)),
        contract={
            **one_task(ASK_REFUND, {**ASK_MAIL, "after": ["refund"]}, support="witnessed"),
            "ignore": ["get_order"],
        },
        details={"tasks": [{"support": "witnessed", "remaining": []}]},
    )
