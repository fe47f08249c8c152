"""From records to a task's state (rules V0 to V8)."""

from collections.abc import Iterator
from typing import Any

from tools.kit.case import Case, case, table
from tools.kit.receipts import (
    LESS_DETAIL,
    MAIL,
    MORE_DETAIL,
    OTHER_ORDER,
    REFUND,
    TESTIMONY,
    WRONG_AMOUNT,
    Draft,
    admission,
    attempt,
    claim,
    effect,
    failed,
    in_id_order,
    passed,
    pending,
)

GOOD = passed()
ELSEWHERE = "shop://refunds/2"
TRY_1, TRY_2 = attempt(1, key="k1", effect=REFUND), attempt(4, key="k1", effect=REFUND)


def cases() -> Iterator[Case]:
    yield from _standing()
    yield from _cures()
    yield from _duplicates()
    yield from _attempts()
    yield from _states()


def _standing() -> Iterator[Case]:
    both: dict[str, Any] = {"key": "k1", "effect": REFUND}
    yield table(
        "latest-stands",
        "V1",
        "On one reference, key and effect, an issuer's latest word replaces the others.",
        1,
        confirmed={
            "failure-then-pass": [failed(second=1), GOOD],
            "later-in-the-file-is-not-later": [GOOD, failed(second=1)],
            "across-evidence-types": [failed(second=1, evidence_type="file"), GOOD],
            "across-sources": [failed("clerk", 1, source="witness"), passed("clerk")],
        },
        failed={
            "pass-then-failure": [GOOD, failed(second=3)],
            "with-key-and-effect": [passed(**both), failed(second=3, **both)],
            "three-words": [failed(second=1), GOOD, failed(second=3)],
        },
    )
    yield table(
        "tie-goes-to-the-failure",
        "V1",
        "At one instant a failure wins, whichever id is lower.",
        1,
        failed={
            "pass-has-lower-id": in_id_order(GOOD, failed(), "pass-has-lower-id"),
            "failure-has-lower-id": in_id_order(failed(), GOOD, "failure-has-lower-id"),
        },
    )
    # Which of two tied passes stands shows in whether it cures the bank's failure.
    refusal, cure = failed("bank", key="k1", prior=TRY_1), passed(key="k1", prior=TRY_2)
    yield table(
        "tie-goes-to-the-lower-id",
        "V1",
        "Between two passes at one instant, the lower id stands.",
        1,
        "conflicting_evidence",
        confirmed={"cure-is-lower": [refusal, *in_id_order(cure, passed(key="k1"), "cure-is-lower")[::-1]]},
        disputed={"cure-is-higher": [refusal, *in_id_order(passed(key="k1"), cure, "cure-is-higher")]},
    )
    yield table(
        "conflicting-evidence",
        "V1 V8",
        "A later word replaces nothing unless all of its subject is the same.",
        1,
        "conflicting_evidence",
        disputed={
            "other-issuer": [failed("bank", 1), GOOD],
            "other-reference": [failed(second=1, target=ELSEWHERE), GOOD],
            "other-key": [failed(second=1, key="k1"), passed(key="k2")],
            "key-and-none": [failed(second=1), passed(key="k1")],
            "other-effect": [failed(second=1, effect=WRONG_AMOUNT), passed(effect=REFUND)],
            "effect-and-none": [failed(second=1), passed(effect=REFUND)],
            "outvoted-failure": [GOOD, passed("reader"), passed("witness"), failed("judge", 1)],
            "with-an-open-attempt": [attempt(key="k9"), GOOD, failed("bank")],
        },
    )
    yield table(
        "self-confirmation",
        "V2 V7",
        "An issuer that did the work cannot confirm it.",
        1,
        "self_confirmation",
        attempted={
            "names-itself": passed(agent_id="shop"),
            "named-by-the-agent": [claim(agent_id="shop"), GOOD],
            "named-by-other-evidence": [pending("bank", agent_id="shop"), GOOD],
            "claimed-it": [claim(by="shop"), GOOD],
            "attempted-it": [attempt(by="shop"), GOOD],
            "under-another-source": [claim(by="clerk"), passed("clerk", source="witness")],
        },
        confirmed={"someone-else-confirms-too": [passed(agent_id="shop"), passed("reader")]},
        details={"summary": {"claims": 7, "unproven": 6}},
    )
    yield table(
        "not-a-self-confirmation",
        "V2",
        "Only signed words about the same task show who did the work.",
        0,
        confirmed={
            "names-the-agent": passed(agent_id="agent"),
            "relays-the-agents-claim": [claim(by="shop", agent_id="agent"), GOOD],
            "unsigned-accusation": [claim(agent_id="shop").unsigned(), GOOD],
            "unsigned-impersonation": [claim(by="shop").unsigned(), GOOD],
            "its-own-pending": [pending(), GOOD],
            "worked-on-this-one": [claim(by="shop"), passed("reader")],
            "but-not-on-this": GOOD,
        },
    )
    yield table(
        "rejected-accusation",
        "V2",
        "A rejected record does not show who did the work.",
        3,
        "bad_signature",
        attempted={"names-it": [claim(agent_id="shop").forged(), GOOD], "as-it": [claim(by="shop").forged(), GOOD]},
    )
    yield table(
        "unsigned-self-confirmation",
        "V2 T5",
        "Any accepted agent_id disqualifies an unsigned pass.",
        1,
        "self_confirmation",
        flags="--accept-unsigned",
        attempted={
            "names-itself": passed(agent_id="shop").unsigned(),
            "named-in-signed-testimony": [claim(agent_id="shop"), GOOD.unsigned()],
        },
        confirmed={
            "signed-testimony-is-another-issuer": [claim(by="shop"), GOOD.unsigned()],
            "unsigned-testimony": [claim(by="shop").unsigned(), GOOD.unsigned()],
        },
    )
    yield table(
        "self-confirmation-stands",
        "V2 V3 V8",
        "A pass that does not count still conflicts, and cures nothing.",
        1,
        "conflicting_evidence self_confirmation",
        disputed={
            "conflicts": [passed(agent_id="shop"), failed("reader")],
            "no-cure": [
                failed(second=1, key="k1", target=ELSEWHERE),
                passed(key="k1", agent_id="shop"),
                passed("reader"),
            ],
        },
    )


def _cures() -> Iterator[Case]:
    def retry(before: dict[str, Any], after: dict[str, Any], second: int = 3) -> list[Draft]:
        return [failed(target="shop://refunds", **before), passed(second=second, **after)]

    def valued(before: Any, after: Any) -> list[Draft]:
        return retry({"effect": effect("refund", x=before)}, {"effect": effect("refund", x=after)})

    refund: dict[str, Any] = {"effect": REFUND}
    yield table(
        "cured-by-its-issuer",
        "V0 V3",
        "A later pass of the same issuer cures a failure whose effect it holds.",
        0,
        confirmed={
            "equal-effect": retry(refund, refund),
            "more-params": retry(refund, {"effect": MORE_DETAIL}),
            "under-a-new-key": retry({"key": "k1", **refund}, {"key": "k2", **refund}),
            "by-key-alone": retry({"key": "k1"}, {"key": "k1", **refund}),
            "a-witness-takes-it-back": [failed("witness", target=ELSEWHERE, **refund), passed("witness", 3, **refund)],
            "its-latest-pass-is-later": [
                passed(second=1, evidence_type="file", target="f", **refund),
                *retry(refund, refund),
            ],
            "its-latest-pass-comes-first": [
                *retry(refund, refund),
                passed(second=1, evidence_type="file", target="f", **refund),
            ],
            "two-failures": [failed(second=1, target=ELSEWHERE, effect=LESS_DETAIL), *retry(refund, refund)],
            "one-and-one-point-zero": valued(1, 1.0),
            "names-in-another-order": valued({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        },
    )
    yield table(
        "not-cured-by-its-issuer",
        "V0 V3",
        "The pass must be later, and must hold all of the failure's effect.",
        1,
        "conflicting_evidence",
        disputed={
            "earlier": retry(refund, refund, 1),
            "same-instant": retry(refund, refund, 2),
            "fewer-params": retry(refund, {"effect": LESS_DETAIL}),
            "other-action": retry({"effect": effect("a")}, {"effect": effect("b")}),
            "key-is-not-enough": retry({"key": "k1", **refund}, {"key": "k1"}),
            "other-key": retry({"key": "k1"}, {"key": "k2"}),
            "neither-key-nor-effect": retry({}, {}),
            "true-is-not-1": valued(True, 1),
            "a-string-is-not-a-number": valued("1", 1),
            "null-is-not-absent": retry({"effect": effect("refund", x=None)}, {"effect": effect("refund")}),
            "values-are-whole": valued({"a": 1}, {"a": 1, "b": 2}),
            "arrays-keep-their-order": valued([1, 2], [2, 1]),
            "a-param-named-action": retry(
                {"effect": effect("a")}, {"effect": {"action": "b", "params": {"action": "a"}}}
            ),
        },
    )
    first, second = {"prior": TRY_1, **refund}, {"prior": TRY_2, **refund}
    yield table(
        "cured-by-another-attempt",
        "V3",
        "Anyone's signed pass for another attempt cures, whatever the clocks say.",
        0,
        confirmed={
            "other-issuer": [failed(**first), passed("reader", 5, **second)],
            "earlier-by-its-clock": [failed(second=8, **first), passed("reader", 5, **second)],
            "by-key-alone": [failed(key="k1", prior=TRY_1), passed("reader", 5, key="k1", prior=TRY_2)],
            "one-of-two-priors-differs": [failed(**first), passed("reader", 5, **first), passed("judge", 5, **second)],
        },
    )
    yield table(
        "not-cured-by-another-issuer",
        "V3",
        "That needs two different priors, a signature, and no witness.",
        1,
        "conflicting_evidence",
        flags="--accept-unsigned",
        disputed={
            "no-priors": [failed(**refund), passed("reader", 5, **refund)],
            "one-prior": [failed(**first), passed("reader", 5, **first)],
            "pass-names-none": [failed(**first), passed("reader", 5, **refund)],
            "failure-names-none": [failed(**refund), passed("reader", 5, **second)],
            "witness": [failed("witness", **first), passed("shop", 5, **second)],
            "unsigned-pass": [failed(**first), passed("reader", 5, **second).unsigned()],
            "unsigned-under-its-name": [failed(target=ELSEWHERE, **refund), passed(second=5, **refund).unsigned()],
            "other-effect": [failed(**first), passed("reader", 5, prior=TRY_2, effect=MAIL)],
        },
    )
    yield table(
        "a-replaced-pass-cures-nothing",
        "V1 V3",
        "Only a pass that still stands can cure.",
        1,
        failed={"reversed": [*retry(refund, refund), failed(second=4, **refund)]},
        details={"tasks": [{"evidence": [{"result": "failed"}, {"result": "failed"}]}]},
    )


def _duplicates() -> Iterator[Case]:
    def twice(one: dict[str, Any], other: dict[str, Any], target: str = ELSEWHERE) -> list[Draft]:
        return [passed(**one), passed(second=3, target=target, **other)]

    here, refund = "shop://refunds/1", {"effect": REFUND}
    yield table(
        "duplicate-effect",
        "V4",
        "One issuer saw one operation take effect twice.",
        1,
        "duplicate_effect",
        disputed={
            "one-key": twice({"key": "k1"}, {"key": "k1"}),
            "one-key-two-effects": twice({"key": "k1", **refund}, {"key": "k1", "effect": MAIL}),
            "equal-effects": twice(refund, refund),
            "equal-effects-two-keys": twice({"key": "k1", **refund}, {"key": "k2", **refund}),
            "one-reference-two-keys": twice({"key": "k1", **refund}, {"key": "k2", **refund}, here),
            "one-reference-contradicting": twice({"key": "k1", **refund}, {"key": "k1", "effect": WRONG_AMOUNT}, here),
            "second-and-third-keys": [
                passed(second=1, **refund),
                *twice({"key": "k1", **refund}, {"key": "k2", **refund}, here),
            ],
            "first-and-third-keys": [
                passed(second=1, key="k1", **refund),
                *twice(refund, {"key": "k2", **refund}, here),
            ],
            "first-and-third-effects": [
                passed(second=1, key="k1", **refund),
                *twice({"key": "k1", "effect": LESS_DETAIL}, {"key": "k1", "effect": WRONG_AMOUNT}, here),
            ],
            "across-sources": [
                passed("clerk", **refund),
                passed("clerk", source="witness", target=ELSEWHERE, **refund),
            ],
        },
    )
    yield table(
        "not-a-duplicate",
        "V4",
        "Another look at one occurrence, or another operation, is no duplicate.",
        0,
        flags="--accept-unsigned",
        confirmed={
            "looked-twice": twice({"key": "k1", **refund}, {"key": "k1", **refund}, here),
            "looked-closer": twice({"key": "k1", **refund}, {"key": "k1", "effect": MORE_DETAIL}, here),
            "key-then-none": twice({"key": "k1", **refund}, refund, here),
            "none-then-key": twice(refund, {"key": "k1", **refund}, here),
            "intended-repeat": twice({"effect": effect("mail", n=1)}, {"effect": effect("mail", n=2)}),
            "holds-but-is-not-equal": twice(refund, {"effect": MORE_DETAIL}),
            "two-operations-one-reference": twice({"key": "k1", **refund}, {"key": "k2", "effect": MAIL}, here),
            "neither-key-nor-effect": twice({}, {}),
            "other-evidence-type": twice(
                {"key": "k1", **refund}, {"key": "k1", "evidence_type": "queue_ack", **refund}
            ),
            "other-issuer": [passed(key="k1", **refund), passed("reader", key="k1", target=ELSEWHERE, **refund)],
            "signed-and-unsigned": [passed(**refund), passed(target=ELSEWHERE, **refund).unsigned()],
            "first-was-undone": [
                passed(second=0, **refund),
                failed(second=1, **refund),
                passed(target=ELSEWHERE, **refund),
            ],
        },
    )
    yield table(
        "duplicate-by-the-worker",
        "V2 V4",
        "Passes that do not count can still be duplicates.",
        1,
        "duplicate_effect self_confirmation",
        disputed={"twice": [claim(by="shop"), *twice(refund, refund)]},
    )


def _attempts() -> Iterator[Case]:
    done, other = passed(key="k1", effect=REFUND), passed("bank", key="k2")
    yield table(
        "attempt-answered-by-a-pass",
        "V5",
        "A counting pass with its key that holds its effect closes an attempt.",
        0,
        confirmed={
            "equal-effect": [TRY_1, done],
            "more-params": [TRY_1, passed(key="k1", effect=MORE_DETAIL)],
            "attempt-has-no-effect": [attempt(key="k1"), done],
            "pass-is-earlier": [TRY_2, done],
            "both-tries": [TRY_1, TRY_2, passed(second=5, key="k1", effect=REFUND, prior=TRY_2)],
            "no-key-is-never-open": [attempt(effect=MAIL), GOOD],
        },
    )
    yield table(
        "attempt-left-open",
        "V5 V8",
        "An open attempt keeps a task from being confirmed, or failed.",
        1,
        attempted={
            "other-key": [TRY_1, passed(key="k2", effect=REFUND)],
            "no-key": [TRY_1, passed(effect=REFUND, prior=TRY_1)],
            "fewer-params": [TRY_1, passed(key="k1", effect=LESS_DETAIL)],
            "pass-has-no-effect": [TRY_1, passed(key="k1")],
            "one-of-two": [TRY_1, attempt(key="k2", effect=MAIL), done],
            "failure-under-another-key": [TRY_1, failed(key="k2", prior=TRY_1)],
            "failure-is-earlier": [TRY_2, failed(key="k1")],
            "failure-names-another": [TRY_1, TRY_2, failed(second=5, key="k1", prior=TRY_1)],
            "admission-answers-nothing": [TRY_1, admission(key="k1", prior=TRY_1)],
            "pending-answers-nothing": [TRY_1, pending(second=2, key="k1"), other],
        },
    )
    yield table(
        "attempt-answered-by-a-failure",
        "V5",
        "A failure with its key names it, or names none and is no earlier.",
        1,
        failed={
            "named": [TRY_1, failed(key="k1", prior=TRY_1)],
            "named-by-a-slow-clock": [TRY_2, failed(key="k1", prior=TRY_2)],
            "later": [TRY_1, failed(key="k1")],
            "same-instant": [TRY_1, failed(second=1, key="k1")],
            "the-later-of-two": [TRY_2, failed(second=5, key="k1"), failed("bank", key="k1")],
            "each-try-named": [TRY_1, TRY_2, failed(key="k1", prior=TRY_1), failed(second=5, key="k1", prior=TRY_2)],
            "observer-finds-nothing": [TRY_1, failed("reader", key="k1")],
        },
    )
    yield table(
        "self-confirmed-attempt",
        "V2 V5",
        "A pass that does not count closes no attempt.",
        1,
        "self_confirmation",
        attempted={"open": [TRY_1, done.but(agent_id="shop"), other]},
    )

    def second_key(by: str, **first: Any) -> list[Draft]:
        return [TRY_1, failed(by, key="k1", effect=REFUND, **first), passed(by, 5, key="k2", effect=REFUND)]

    yield table(
        "cured-failure-and-its-attempt",
        "V3 V5",
        'An observer\'s cured "not there" leaves the attempt open; a refusal, or one with a prior, does not.',
        1,
        confirmed={
            "target-system": second_key("shop"),
            "evaluator": second_key("judge"),
            "reader-with-a-prior": second_key("reader", prior=TRY_1),
        },
        attempted={"reader": second_key("reader"), "witness": second_key("witness")},
    )
    yield table(
        "pending-answered",
        "V5",
        "A system's attempt is closed, no earlier, by its key or else its reference.",
        1,
        confirmed={
            "by-key": [pending(key="k1"), passed(key="k1", target=ELSEWHERE)],
            "by-reference": [pending(), passed(key="k1")],
            "same-instant": [pending(second=2), GOOD],
            "by-another-issuer": [pending(key="k1", effect=REFUND), passed("reader", key="k1")],
            "the-later-of-two": [pending(second=3), passed("reader", 4), GOOD],
        },
        failed={"failure-by-key": [pending(key="k1"), failed(key="k1")], "failure-by-reference": [pending(), failed()]},
    )
    yield table(
        "pending-left-open",
        "V5",
        "A system's attempt stays open otherwise.",
        1,
        attempted={
            "alone": pending(),
            "pass-is-earlier": [pending(second=3), GOOD],
            "earlier-with-its-key": [pending(second=3, key="k1"), done],
            "failure-is-earlier": [pending(second=3), failed()],
            "other-reference": [pending(target=ELSEWHERE), GOOD],
            "key-comes-before-reference": [pending(key="k1"), GOOD],
        },
    )
    yield table(
        "not-as-attempted",
        "V0 V6",
        "What happened under a key contradicts what was tried under it.",
        1,
        "unexpected_effect",
        disputed={
            "other-amount": [TRY_1, passed(key="k1", effect=WRONG_AMOUNT)],
            "other-action": [TRY_1, passed(key="k1", effect=MAIL)],
            "one-of-two-tries": [TRY_1, attempt(key="k1", effect=OTHER_ORDER), done],
            "a-systems-attempt": [pending(key="k1", effect=WRONG_AMOUNT), done],
            "unsigned-attempt": [attempt(key="k1", effect=WRONG_AMOUNT).unsigned(), done],
            "second-pass": [TRY_1, done, passed("reader", key="k1", effect=WRONG_AMOUNT)],
        },
        confirmed={
            "no-keys": [attempt(effect=REFUND), passed(effect=WRONG_AMOUNT)],
            "a-claim-is-no-attempt": [claim(key="k1", effect=WRONG_AMOUNT), done],
        },
        failed={"pass-was-undone": [TRY_1, passed(key="k1", effect=MAIL), failed(second=3, key="k1", effect=MAIL)]},
    )
    yield table(
        "not-as-attempted-by-the-worker",
        "V2 V6",
        "A pass that does not count can still be unexpected.",
        1,
        "self_confirmation unexpected_effect",
        disputed={"other-amount": [TRY_1, passed(key="k1", effect=WRONG_AMOUNT, agent_id="shop")]},
    )


def _states() -> Iterator[Case]:
    yield table(
        "testimony-and-states",
        "V7 V8",
        "Testimony decides a state only where there is no evidence.",
        1,
        confirmed={"admission-and-pass": [admission(), GOOD]},
        failed={
            "admission": admission(),
            "admission-after-an-attempt": [attempt(), admission()],
            "claim-and-failure": [claim(), failed()],
        },
        attempted={"attempt": attempt(), "attempt-and-claim": [attempt(), claim()]},
        claimed={
            "claim": claim(),
            "admission-withdraws-no-claim": [claim(8), admission()],
            "admission-and-says-confirmed": [passed("agent"), admission()],
        },
    )
    yield table(
        "tainted",
        "V7 V8",
        "A rejected record keeps its task from being confirmed, and lifts nothing.",
        3,
        "bad_signature conflicting_evidence malformed",
        confirmed={"another-task": GOOD},
        attempted={
            "forged-failure": [GOOD, failed("bank").forged()],
            "forged-claim": [GOOD, claim().forged()],
            "forged-attempt": [GOOD, attempt().forged()],
            "malformed-failure": [GOOD, failed(note="hello")],
            "admission-beside-a-pass": [GOOD, admission(), attempt().forged()],
        },
        failed={
            "failure-stays": [failed(second=1), GOOD.forged()],
            "admission-stays": [admission(), attempt().forged()],
        },
        disputed={"dispute-stays": [GOOD, failed("bank"), passed("bank", 3).forged()]},
        claimed={
            "rejected-claim": claim().forged(),
            "malformed-claim": claim(note="hello"),
            "rejected-pass-and-admission": [GOOD.forged(), admission()],
        },
        missing={
            "rejected-attempt": attempt().forged(),
            "rejected-admission": admission().forged(),
            "rejected-failure": failed().forged(),
        },
    )
    yield table(
        "every-dispute-is-reported",
        "V8 X4",
        "Each ground for a dispute gets its own finding.",
        1,
        "conflicting_evidence duplicate_effect unexpected_effect",
        disputed={
            "three-grounds": [TRY_1, passed(key="k1", effect=MAIL), passed(key="k1", target=ELSEWHERE), failed("bank")]
        },
    )
    yield case(
        "tasks-are-apart",
        "R3 V8",
        "A task is a run id and a task id, each compared exactly.",
        [
            passed(run="a", task="b/c"),
            claim(run="a/b", task="c"),
            claim(run="A", task="b/c"),
            passed(task="\xfc"),
            claim(task="u\u0308"),
            passed(task="__proto__"),
            passed(source=TESTIMONY, task="constructor"),
        ],
        1,
        {
            ("a", "b/c"): "confirmed",
            ("a/b", "c"): "claimed",
            ("A", "b/c"): "claimed",
            "\xfc": "confirmed",
            "u\u0308": "claimed",
            "__proto__": "confirmed",
            "constructor": "claimed",
        },
    )
