"""What was asked (rules C1 to C9). In a table, the contract asks the same of every task."""

from collections.abc import Iterator
from typing import Any

from tools.kit.case import Case, case, table
from tools.kit.keys import digest
from tools.kit.logs import Log, log_entry, trusting
from tools.kit.receipts import (
    LESS_DETAIL,
    MAIL,
    MORE_DETAIL,
    OTHER_ORDER,
    REFUND,
    RUN,
    WRONG_AMOUNT,
    Draft,
    Json,
    admission,
    attempt,
    claim,
    effect,
    failed,
    passed,
    pending,
)

ASK_REFUND = {"id": "refund", **REFUND}
ASK_MAIL = {"id": "mail", "action": "send_mail"}
ELSEWHERE = "shop://refunds/2"
DONE = passed(effect=REFUND)
LOOK = effect("get_order", order="A-1")


def asks(*obligations: Json, **settings: Any) -> Json:
    return {"obligation": list(obligations), **settings}


def one_task(*obligations: Json, **settings: Any) -> Json:
    return {"task": [{"id": "refund", **asks(*obligations, **settings)}]}


def mailed(second: int = 3, by: str = "shop", **members: Any) -> Draft:
    return passed(by, second, **{"target": "shop://mail/1", "effect": MAIL, **members})


def cases() -> Iterator[Case]:
    yield from _files()
    yield from _listing()
    yield from _matching()
    yield from _operations()
    yield from _order()
    yield from _closing()


def _files() -> Iterator[Case]:
    def many(count: int) -> Json:
        """Each comes after the next, so a verifier cannot rely on the order, or on recursion."""
        steps = [{"id": str(n), "action": str(n), "after": [str(n + 1)]} for n in range(1, count - 1)]
        return one_task(*steps, {"id": str(count - 1), "action": "last"}, ASK_REFUND)

    yield case(
        "1000-obligations",
        "C1 C9",
        "A task may have 1,000 obligations, in one line of `after`.",
        [DONE],
        1,
        "attempted",
        contract=many(1000),
    )
    task = {"id": "refund"}
    for name, pins, contract in (
        ("with-nothing", "A contract with neither a task nor `ignore` is bad.", {"task": []}),
        ("misspelt-table", "An unknown setting is an error.", {"task": [task], "ignored": ["a"]}),
        ("misspelt-task-setting", "An unknown setting of a task is an error.", {"task": [{**task, "obligations": []}]}),
        (
            "misspelt-obligation-setting",
            "An unknown setting of an obligation is an error.",
            one_task({"id": "a", "param": {}}),
        ),
        ("unknown-support", "The support asked for is system or witnessed.", one_task(support="testimony")),
        (
            "asks-for-testimony",
            "An obligation's source is a confirming one.",
            one_task({"id": "a", "source": "agent_self_reported"}),
        ),
        ("task-twice", "Two tasks with one id are an error.", {"task": [task, task]}),
        (
            "obligation-twice",
            "Two obligations with one id are an error.",
            one_task(ASK_REFUND, {**ASK_MAIL, "id": "refund"}),
        ),
        ("unknown-after", "An unknown id in `after` is an error.", one_task({**ASK_REFUND, "after": ["approve"]})),
        (
            "cycle",
            "A cycle in `after` is an error.",
            one_task({**ASK_REFUND, "after": ["mail"]}, {**ASK_MAIL, "after": ["refund"]}),
        ),
        ("after-itself", "So is a cycle of one.", one_task({**ASK_REFUND, "after": ["refund"]})),
        (
            "ignores-what-it-asks",
            "An obligation whose action is ignored is an error.",
            {**one_task(ASK_REFUND), "ignore": ["refund"]},
        ),
        ("1001-obligations", "A task has at most 1,000 obligations.", many(1001)),
    ):
        yield case(f"bad-{name}", "C1", pins, {}, 2, None, contract=contract, paths=["../honest.jsonl"])
    lookup: Json = {"effect": LOOK, "target": "shop://orders/A-1"}
    yield table(
        "ignore",
        "C1",
        "Records with an ignored action are left out, unless they are claims.",
        1,
        contract={"ignore": ["get_order", "A-1"]},
        each={},
        confirmed={
            "failure": [DONE, failed(**lookup)],
            "open-attempt": [DONE, attempt(key="k1", effect=LOOK), pending(**lookup)],
            "repeats": [DONE, passed(**lookup), passed(effect=LOOK, target=ELSEWHERE)],
        },
        claimed={
            "pass-confirms-nothing": [claim(), passed(**lookup)],
            "claim-is-kept": claim(effect=LOOK),
            "says-confirmed-is-kept": passed("agent", effect=LOOK),
        },
    )
    yield case(
        "ignore-empties-a-task",
        "C1 C2",
        "A task whose records are all left out has none.",
        [passed(**lookup), passed(task="browse", **lookup), admission(task="gave-up", effect=LOOK)],
        1,
        {(None, "refund"): "missing"},
        contract={**one_task(), "ignore": ["get_order"]},
    )
    yield case(
        "ignore-alone",
        "C1 C2",
        "A contract may have `ignore` and no task.",
        [passed(), failed("bank", **lookup)],
        0,
        "confirmed",
        contract={"ignore": ["get_order"]},
    )
    yield table(
        "ignore-rejected",
        "C1 T6",
        "A rejected record that is left out is still reported; a malformed one has no effect.",
        3,
        "bad_signature malformed",
        contract={"ignore": ["get_order"]},
        each={},
        confirmed={"forged": [DONE, failed(**lookup).forged()]},
        attempted={"malformed": [DONE, failed(note="hello", **lookup)]},
    )


def _listing() -> Iterator[Case]:
    two = {"task": [{"id": "refund"}, {"id": "mail"}]}
    yield case(
        "listed-task-is-missing",
        "C2 X1",
        "A listed task with no record is missing, in the run null.",
        [DONE],
        1,
        {"refund": "confirmed", (None, "mail"): "missing"},
        contract=two,
    )
    spread = [DONE, mailed(task="mail", run="run-2")]
    yield case(
        "listed-task-in-any-run",
        "C2",
        "A listed task is expected in some run, not in each.",
        spread,
        0,
        {"refund": "confirmed", ("run-2", "mail"): "confirmed"},
        contract=two,
    )
    yield case(
        "listed-task-in-a-run-not-judged",
        "C2 X1",
        "With --run it is expected in that run.",
        spread,
        1,
        {"refund": "confirmed", "mail": "missing"},
        contract=two,
        flags="--run run-1",
    )
    yield case(
        "listed-task-not-selected",
        "X1",
        "With --task, only those named are expected.",
        [DONE],
        0,
        "confirmed",
        contract=two,
        flags="--task refund",
    )
    yield case(
        "listed-task-needs-no-claim",
        "C2 X3",
        "Under --require claims, a listed task must be confirmed, claimed or not.",
        [DONE, claim(), admission(task="mail")],
        1,
        {"refund": "confirmed", "mail": "failed"},
        contract=two,
        flags="--require claims",
    )
    yield case(
        "obligations-hold-in-each-run",
        "C2 C9",
        "One run's receipt closes nothing in another.",
        [DONE, mailed(run="run-2")],
        1,
        {"refund": "attempted", ("run-2", "refund"): "attempted"},
        contract=one_task(ASK_REFUND, ASK_MAIL),
    )
    yield table(
        "unlisted-task",
        "C2",
        "In a task that is not listed, a standing pass must have no effect.",
        1,
        "unexpected_effect",
        contract=one_task(),
        confirmed={"refund": [DONE, mailed()], "no-effect": passed()},
        disputed={"effect": DONE},
        failed={"undone": [DONE, failed(second=3, effect=REFUND)]},
    )
    yield table(
        "unlisted-task-by-the-worker",
        "C2 V2",
        "That holds for a pass that does not count.",
        1,
        "self_confirmation unexpected_effect",
        contract={"ignore": ["get_order"]},
        disputed={"effect": DONE.but(agent_id="shop")},
    )


def _matching() -> Iterator[Case]:
    def valued(value: Any) -> Draft:
        return passed(effect=effect("set", x=value))

    yield table(
        "action-and-params",
        "C3 C5",
        "A pass has the action and each param, and may have others.",
        1,
        "unexpected_effect",
        each=asks({**ASK_REFUND, "approver": "manager"}),
        confirmed={
            "equal": DONE,
            "more-params": passed(effect=MORE_DETAIL),
            "beside-one-with-no-effect": [DONE, passed("judge", target="x")],
        },
        attempted={"no-effect": passed()},
        disputed={
            "other-value": passed(effect=OTHER_ORDER),
            "fewer-params": passed(effect=LESS_DETAIL),
            "other-action": passed(effect={**REFUND, "action": "charge"}),
            "also-something-else": [DONE, mailed()],
        },
        failed={"wrong-one-undone": [mailed(), failed(second=4, target="shop://mail/1", effect=MAIL)]},
    )
    yield table(
        "param-values",
        "C3 R7",
        "Params are equal when their canonical bytes are.",
        1,
        "unexpected_effect",
        each=asks({"id": "set", "params": {"x": {"n": 1.0, "list": ["a", None]}}}),
        confirmed={"respelled": valued({"list": ["a", None], "n": 1})},
        disputed={
            "true-for-1": valued({"n": True, "list": ["a", None]}),
            "string-for-1": valued({"n": "1", "list": ["a", None]}),
            "reordered-list": valued({"n": 1, "list": [None, "a"]}),
            "more-inside": valued({"n": 1, "list": ["a", None], "m": 2}),
        },
    )
    yield case(
        "scenario-right-tool-wrong-amount",
        "C3 C5",
        "The agent tries the wrong amount, and gets a real receipt for it. Only a contract can tell.",
        [attempt(key="k1", effect=WRONG_AMOUNT), passed(key="k1", effect=WRONG_AMOUNT), claim()],
        1,
        "disputed",
        "unexpected_effect",
        contract=one_task(ASK_REFUND),
        details={"tasks": [{"remaining": ["refund"]}]},
    )
    stated = {
        "target": "shop://refunds/",
        "issuer": "clerk",
        "source": "target_system",
        "evidence_type": "persisted_record",
        "idempotency_key": "k1",
        "task_hash": digest(b"the task"),
    }
    exact = passed("clerk", key="k1", task_hash=stated["task_hash"])
    yield table(
        "everything-stated",
        "C3",
        "A pass agrees with everything that an obligation states.",
        1,
        each=asks({"id": "all", **stated}),
        flags="--accept-unsigned",
        confirmed={
            "agrees": exact,
            "with-any-effect": exact.but(effect=MAIL),
            "the-prefix-itself": exact.but(target_reference="shop://refunds/"),
        },
        attempted={
            "target": exact.but(target_reference="shop://refunds-old/1"),
            "target-without-the-slash": exact.but(target_reference="shop://refunds"),
            "issuer": exact.but(issuer="shop").signed_by("shop"),
            "issuer-unsigned": exact.unsigned(),
            "source": exact.but(proof_source="witness"),
            "evidence-type": exact.but(evidence_type="queue_ack"),
            "key": exact.but(idempotency_key="k2"),
            "no-key": passed("clerk", task_hash=stated["task_hash"]),
            "task-hash": exact.but(task_hash=digest(b"another task")),
            "no-task-hash": passed("clerk", key="k1"),
        },
    )
    yield table(
        "exact-target",
        "C3 T1",
        "A target that does not end in a slash is exact.",
        1,
        each=asks({"id": "one", "target": "shop://refunds/1"}, {"id": "any", "target": "shop://mail/box/"}),
        confirmed={"exact": [passed(), passed(target="shop://mail/box/a/b")]},
        attempted={
            "longer": [passed(target="shop://refunds/12"), passed(target="shop://mail/box/1")],
            "below": [passed(target="shop://refunds/1/a"), passed(target="shop://mail/box/1")],
        },
    )
    yield table(
        "bare-obligation",
        "C3",
        "An obligation that states nothing is matched by any pass.",
        0,
        each=asks({"id": "anything"}),
        confirmed={"no-effect": passed(), "an-effect": DONE},
    )
    yield table(
        "ambiguous-evidence",
        "C3 C9",
        "A standing pass that matches two obligations closes neither.",
        1,
        "ambiguous_evidence",
        each=asks(ASK_REFUND, {"id": "euros", "params": {"currency": "EUR"}}),
        disputed={"a-both": passed(effect=MORE_DETAIL)},
        confirmed={"b-one-each": [DONE, mailed(effect=effect("convert", currency="EUR"))]},
        failed={"c-undone": [passed(effect=MORE_DETAIL), failed(second=3, effect=MORE_DETAIL)]},
        details={"tasks": [{"remaining": ["refund", "euros"]}, {"remaining": []}, {}]},
    )
    yield case(
        "twin-obligations",
        "C3",
        "Two obligations that state the same are ambiguous, and not met by one pass.",
        [DONE],
        1,
        "disputed",
        "ambiguous_evidence",
        contract=one_task(ASK_REFUND, {**ASK_REFUND, "id": "again"}),
    )
    keyed = passed(key="k1", effect=REFUND)
    yield table(
        "backing",
        "C4 C5",
        "A pass that matches nothing must back a standing pass that does.",
        1,
        "unexpected_effect",
        each=asks({**ASK_REFUND, "issuer": "shop"}),
        confirmed={
            "equal-effects": [DONE, passed("reader", target=ELSEWHERE, effect=REFUND)],
            "same-key": [keyed, passed("reader", target=ELSEWHERE, key="k1", effect=LESS_DETAIL)],
            "same-reference": [DONE, passed("reader", effect=MORE_DETAIL)],
        },
        disputed={
            "nothing-shared": [DONE, passed("reader", target=ELSEWHERE, effect=LESS_DETAIL)],
            "other-key": [keyed, passed("reader", target=ELSEWHERE, key="k2", effect=LESS_DETAIL)],
            "key-is-no-reference": [keyed, passed("reader", target="k1", effect=LESS_DETAIL)],
            "same-key-contradicts": [keyed, passed("reader", target=ELSEWHERE, key="k1", effect=WRONG_AMOUNT)],
            "same-reference-contradicts": [DONE, passed("reader", effect=MAIL)],
            "only-each-other": [passed("reader", effect=REFUND), passed("witness", effect=REFUND)],
            "at-second-hand": [
                DONE,
                passed("reader", target=ELSEWHERE, effect=REFUND),
                passed("judge", target=ELSEWHERE, effect=LESS_DETAIL),
            ],
        },
    )
    yield table(
        "backing-the-worker",
        "C5 C9 V2",
        "A pass that does not count can be backed or unexpected, and closes nothing.",
        1,
        "self_confirmation unexpected_effect",
        each=asks({**ASK_REFUND, "issuer": "shop"}),
        attempted={"backed": [DONE.but(agent_id="shop"), passed("reader", effect=REFUND)]},
        disputed={"unexpected": [DONE, mailed(by="bank", agent_id="bank")]},
    )


def _operations() -> Iterator[Case]:
    yield table(
        "one-obligation-twice",
        "C6 V4",
        "Two effects that match one obligation are one operation done twice.",
        1,
        "duplicate_effect",
        each=asks({"id": "refund", "target": "shop://refunds/"}),
        disputed={
            "two-references": [DONE, passed(target=ELSEWHERE, effect=MORE_DETAIL)],
            "one-reference-contradicting": [DONE, passed(effect=WRONG_AMOUNT)],
        },
        confirmed={
            "one-reference-agreeing": [DONE, passed(effect=MORE_DETAIL)],
            "two-issuers": [DONE, passed("reader", target=ELSEWHERE, effect=MORE_DETAIL)],
            "one-has-no-effect": [DONE, passed(target=ELSEWHERE)],
        },
    )
    by_card, by_wire = (effect("refund", order="A-1", amount="12.50", via=way) for way in ("card", "wire"))
    first, second = digest(b"first try"), digest(b"second try")

    def refused(tried: Json, **members: Any) -> Draft:
        return failed(second=1, target="shop://refunds", effect=tried, **members)

    yield table(
        "cured-through-an-obligation",
        "C6 V3",
        "Another way of meeting the same obligation cures a failure.",
        1,
        "conflicting_evidence",
        each=asks(ASK_REFUND),
        confirmed={
            "same-issuer": [refused(by_card), passed(effect=by_wire)],
            "another-attempt": [refused(by_card, prior=first), passed("bank", effect=by_wire, prior=second)],
        },
        disputed={
            "pass-is-earlier": [refused(by_card), passed(second=0, effect=by_wire)],
            "another-issuer": [refused(by_card), passed("bank", effect=by_wire)],
            "failure-lacks-a-param": [refused(effect("refund", order="A-1", via="card")), passed(effect=by_wire)],
        },
    )
    yield table(
        "not-cured-without-an-action",
        "C6",
        "Only an obligation that states an action can stand in for an effect.",
        1,
        "conflicting_evidence",
        each=asks({"id": "refund", "params": {"order": "A-1"}}),
        disputed={"params-alone": [refused(by_card), passed(effect=by_wire)]},
    )
    yield table(
        "not-cured-through-another-obligation",
        "C6",
        "It must be the obligation that the failure was about.",
        1,
        "conflicting_evidence",
        each=asks(ASK_REFUND, ASK_MAIL),
        disputed={"mail-only": [refused(REFUND), mailed()]},
    )
    wrong = refused(WRONG_AMOUNT)
    yield table(
        "wrong-try",
        "C8",
        "A refusal of something that nobody asked for does not stand.",
        1,
        each=asks(ASK_REFUND, ASK_MAIL),
        confirmed={
            "other-amount": [wrong, DONE, mailed()],
            "other-action": [refused(effect("delete")), DONE, mailed()],
            "closes-its-attempt": [attempt(0, key="k0"), refused(WRONG_AMOUNT, key="k0"), DONE, mailed()],
        },
        attempted={
            "alone": wrong,
            "observers-word-leaves-it-open": [
                attempt(0, key="k0"),
                failed("reader", target="x", key="k0", effect=WRONG_AMOUNT),
                DONE,
                mailed(),
            ],
        },
        failed={
            "agrees-with-one": refused(effect("send_mail", to="anyone")),
            "too-vague-to-contradict": refused(LESS_DETAIL),
            "no-effect": failed(),
            "admitted": [wrong, admission()],
        },
    )
    yield table(
        "wrong-try-touches-a-pass",
        "C8",
        "It stands if any pass has its reference, its key or its effect.",
        1,
        "conflicting_evidence",
        each=asks(ASK_REFUND),
        disputed={
            "reference": [failed("reader", effect=WRONG_AMOUNT), DONE],
            "key": [refused(WRONG_AMOUNT, key="k1"), passed(key="k1", effect=REFUND)],
            "pass-no-longer-stands": [
                passed(second=0, target=ELSEWHERE, effect=MAIL),
                failed(second=1, target=ELSEWHERE, effect=MAIL),
                DONE,
            ],
        },
    )
    yield table(
        "wrong-try-that-happened",
        "C8",
        "An equal effect is enough to keep it standing.",
        1,
        "conflicting_evidence unexpected_effect",
        each=asks(ASK_REFUND),
        disputed={"effect": [wrong, passed("bank", effect=WRONG_AMOUNT)]},
    )
    yield table(
        "no-wrong-try-without-an-effect-asked",
        "C8",
        "No effect contradicts an obligation that states none.",
        1,
        each=asks(ASK_REFUND, {"id": "graded", "source": "evaluator"}),
        failed={"stands": wrong},
    )
    yield table(
        "no-wrong-try-without-obligations",
        "C2 C8",
        "In a task with no obligation, every failure stands.",
        1,
        each={},
        failed={"stands": wrong},
    )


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
