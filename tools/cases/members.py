"""What a receipt may hold (rules R1 to R5). A rejected pass leaves its task `claimed`."""

from collections.abc import Iterator

from tools.kit.case import Case, case, table
from tools.kit.keys import digest, jwk
from tools.kit.receipts import ABSENT, REFUND, TESTIMONY, attempt, claim, failed, link, passed, pending, raw, say

GOOD = passed()
CONTROL = {"unchanged": GOOD}
DIGEST = digest(b"any bytes")
EVERYTHING = link(
    passed(
        key="k1",
        prior=DIGEST,
        effect=REFUND,
        agent_id="agent",
        task_hash=DIGEST,
        evidence_digest=DIGEST,
        reason="paid in full",
        refs={"turn_id": "7", "anything_else": ""},
        extensions={"vendor": {"list": [1, None, True]}},
    ).moving(**{"from": "attempted"}),
    0,
    None,
)
OPTIONAL = (
    "agent_id",
    "idempotency_key",
    "effect",
    "task_hash",
    "evidence_digest",
    "reason",
    "refs",
    "chain",
    "extensions",
)


def cases() -> Iterator[Case]:
    yield case(
        "smallest-receipt",
        "R1 R9 T4 V8 X3 X4",
        "One signed pass with only the required members confirms.",
        [GOOD],
        0,
        "confirmed",
        details={
            "profile": "counterfoil-report/1",
            "ok": True,
            "findings": [],
            "inputs": [{"name": "receipts.jsonl", "format": "counterfoil", "authenticity": "valid", "records": 1}],
        },
    )
    yield table(
        "allowed-members",
        "R1 R2 R3 R4",
        "Every optional member, source and pair of words is accepted.",
        0,
        confirmed={
            "every-member": EVERYTHING,
            "empty-sentences": passed(claim="", reason=""),
            "empty-objects": passed(refs={}, extensions={}, effect={"action": "a", "params": {}}),
            "own-evidence-type": passed(evidence_type="x9_y"),
            "durable-record": passed("reader"),
            "evaluator": passed("judge"),
            "witness": passed("witness"),
            "attempted-unknown": [attempt(validation_result="unknown"), GOOD],
            "testimony-with-reference": [claim(target="shop://refunds/1"), GOOD],
            "any-from": GOOD.moving(**{"from": "failed"}),
        },
    )
    required = (
        "profile",
        "claim",
        "evidence_type",
        "proof_source",
        "target_reference",
        "validation_result",
        "timestamp",
        "issuer",
    )
    yield table(
        "missing-members",
        "R1 T6",
        "A receipt that lacks a required member is malformed.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={f"no-{name}": GOOD.but(**{name: ABSENT}) for name in required},
        missing={"no-to": GOOD.moving(to=ABSENT)},
    )
    yield table(
        "unknown-members",
        "R1",
        "A member that the profile does not list is malformed, though it is signed.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={
            "at-the-top": passed(note="hello"),
            "other-case": passed(Reason="hello"),
            "x": passed(x=1),
            "a-public-key": passed(jwk=jwk("shop")),
            "inherited-name": passed(constructor="hello"),
            "prototype": passed(__proto__={}),
            "in-transition": GOOD.moving(note="hello"),
            "in-effect": passed(effect={**REFUND, "note": "hello"}),
            "in-chain": passed(chain={"id": "c", "seq": 0, "prev": None, "note": "hello"}),
        },
    )
    yield table(
        "null-members",
        "R4",
        "An optional member is absent, never null.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={
            **{name: GOOD.but(**{name: None}) for name in OPTIONAL},
            "from": GOOD.moving(**{"from": None}),
            "prior": GOOD.moving(prior=None),
            "signature": GOOD.tampered(signature=None),
            "added-after-signing": GOOD.tampered(reason=None),
        },
    )
    yield table(
        "wrong-values",
        "R1 R2 R4",
        "Each member has its own type, and names are not empty.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={
            "profile-is-a-number": passed(profile=1),
            "claim-is-a-number": passed(claim=1),
            "empty-issuer": GOOD.but(issuer=""),
            "empty-agent": passed(agent_id=""),
            "empty-key": passed(key=""),
            "key-is-a-number": passed(key=1),
            "empty-reference": passed(target=""),
            "null-reference": passed(target=None),
            "unknown-source": GOOD.but(proof_source="oracle"),
            "empty-evidence-type": passed(evidence_type=""),
            "evidence-type-in-capitals": passed(evidence_type="File"),
            "evidence-type-with-a-dash": passed(evidence_type="git-commit"),
            "evidence-type-from-a-digit": passed(evidence_type="9lives"),
            "evidence-type-with-a-line-end": passed(evidence_type="file\n"),
            "reason-is-a-list": passed(reason=["why"]),
            "ref-is-a-number": passed(refs={"turn_id": 7}),
            "refs-is-a-list": passed(refs=[]),
            "extensions-is-a-list": passed(extensions=[]),
            "no-action": passed(effect={"params": {}}),
            "empty-action": passed(effect={"action": "", "params": {}}),
            "no-params": passed(effect={"action": "refund"}),
            "params-is-a-list": passed(effect={"action": "refund", "params": []}),
            "unknown-from": GOOD.moving(**{"from": "disputed"}),
        },
    )
    yield table(
        "wrong-digests",
        "R3 R4",
        "A digest is sha256: and exactly 64 lower-case hex digits.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={
            "capitals": passed(task_hash="sha256:" + DIGEST[7:].upper()),
            "short": passed(evidence_digest=DIGEST[:-1]),
            "long": passed(evidence_digest=DIGEST + "0"),
            "line-end": passed(task_hash=DIGEST + "\n"),
            "other-hash": passed(task_hash=DIGEST.replace("sha256", "sha512")),
            "bare-prior": passed(prior=DIGEST[7:]),
            "bare-prev": link(GOOD, 1, DIGEST[7:]),
        },
    )
    yield table(
        "wrong-chain-members",
        "R4",
        "A chain has an id, a whole seq from 0, and a prev that is null only at 0.",
        3,
        "malformed",
        flags="--partial",
        confirmed={"first-link": link(GOOD, 0, None), "seq-with-a-point": link(GOOD, 1.0, DIGEST)},
        claimed={
            "prev-at-0": link(GOOD, 0, DIGEST),
            "null-prev-at-1": link(GOOD, 1, None),
            "no-prev": link(GOOD, 0, ABSENT),
            "negative-seq": link(GOOD, -1, DIGEST),
            "fractional-seq": link(GOOD, 1.5, DIGEST),
            "seq-is-a-string": link(GOOD, "0", None),
            "seq-is-true": link(GOOD, True, DIGEST),
            "empty-id": link(GOOD, 0, None, ""),
            "no-id": link(GOOD, 0, None, ABSENT),
        },
    )
    yield table(
        "wrong-pairs",
        "R2 R3 T6 V7",
        "Only the listed pairs of `to` and result are allowed.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={
            **{f"confirmed-{word}": passed(validation_result=word) for word in ("failed", "pending", "unknown", "ok")},
            "claimed-passed": claim(validation_result="passed"),
            "claimed-pending": claim(validation_result="pending"),
        },
        missing={
            "failed-passed": failed(validation_result="passed"),
            "failed-unknown": failed(validation_result="unknown"),
            "attempted-passed": pending(validation_result="passed"),
            "attempted-failed": pending(validation_result="failed"),
            "claimed-by-a-system": say("shop", "claimed", 2),
            "unknown-to": GOOD.moving(to="disputed"),
        },
    )
    yield case(
        "receipts-of-no-task",
        "R1 R3 T6",
        "Without a task id and a run id, a rejected record is of no task.",
        [
            GOOD,
            GOOD.but(task_id=ABSENT),
            GOOD.but(task_id=""),
            GOOD.but(task_id=7),
            GOOD.but(task_id=raw('"\\ud800"')),
            GOOD.moving(run_id=ABSENT),
            GOOD.moving(run_id=""),
            GOOD.moving(run_id=None),
            GOOD.but(transition="confirmed"),
            GOOD.but(transition=ABSENT),
        ],
        3,
        "confirmed",
        "malformed",
        details={"summary": {"records": 10, "rejected": 9}},
    )
    yield table(
        "other-profile",
        "R1 T4",
        "Another profile is unsupported, even if it would also be malformed here.",
        3,
        "unsupported_profile",
        confirmed=CONTROL,
        claimed={
            "version-2": passed(profile="counterfoil/2"),
            "with-a-new-member": passed(profile="counterfoil/2", quorum=2),
            "longer-name": passed(profile="counterfoil/1.1"),
            "unsigned": passed(profile="counterfoil/2").unsigned(),
        },
        details={"inputs": [{"authenticity": "unverifiable"}]},
    )
    yield table(
        "extensions-change-nothing",
        "R4",
        "Nothing in `extensions`, `refs` or `claim` bears on a verdict.",
        1,
        confirmed={"pass": passed(claim="It failed", extensions={"validation_result": "failed", "agent_id": "shop"})},
        failed={"failure": failed(claim="It is confirmed", extensions={"transition": {"to": "confirmed"}})},
        claimed={"claim": claim(refs={"proof_source": "target_system"}, extensions={"receipt": GOOD.receipt("claim")})},
    )
    yield from _times()


def _times() -> Iterator[Case]:
    yield table(
        "allowed-times",
        "R5",
        "A time has up to six fraction digits, and is a real date from the year 1.",
        0,
        confirmed={
            "one-digit": passed(timestamp="2026-03-01T12:00:02.5Z"),
            "six-digits": passed(timestamp="2026-03-01T23:59:59.999999Z"),
            "trailing-zeros": passed(timestamp="2026-03-01T00:00:00.000Z"),
            "leap-day": passed(timestamp="2024-02-29T00:00:00Z"),
            "leap-century": passed(timestamp="2000-02-29T00:00:00Z"),
            "year-1": passed(timestamp="0001-01-01T00:00:00Z"),
        },
    )
    wrong = {
        "no-zone": "2026-03-01T12:00:02",
        "offset": "2026-03-01T12:00:02+00:00",
        "small-z": "2026-03-01T12:00:02z",
        "small-t": "2026-03-01t12:00:02Z",
        "space": "2026-03-01 12:00:02Z",
        "no-seconds": "2026-03-01T12:00Z",
        "seven-digits": "2026-03-01T12:00:02.1234567Z",
        "bare-point": "2026-03-01T12:00:02.Z",
        "comma": "2026-03-01T12:00:02,5Z",
        "leap-second": "2016-12-31T23:59:60Z",
        "minute-60": "2026-03-01T12:60:00Z",
        "hour-24": "2026-02-28T24:00:00Z",
        "not-a-leap-year": "2026-02-29T00:00:00Z",
        "not-a-leap-century": "1900-02-29T00:00:00Z",
        "april-31": "2025-04-31T00:00:00Z",
        "month-13": "2025-13-01T00:00:00Z",
        "year-0": "0000-01-01T00:00:00Z",
        "line-end": "2026-03-01T12:00:02Z\n",
        "other-digits": "2026-03-01T12:00:0\N{ARABIC-INDIC DIGIT TWO}Z",
        "a-number": 1_772_366_402,
    }
    yield table(
        "wrong-times",
        "R5",
        "A time has one spelling, in UTC, and must exist.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={name: passed(timestamp=text) for name, text in wrong.items()},
    )

    def history(failure: str, success: str) -> list:
        return [failed(timestamp=failure), passed(timestamp=success)]

    yield table(
        "times-are-instants",
        "R5 V1",
        "Times are compared as instants to the microsecond, and not as text.",
        1,
        confirmed={
            "fraction-after-none": history("2026-03-01T12:00:02Z", "2026-03-01T12:00:02.1Z"),
            "one-microsecond": history("2026-03-01T12:00:02.000001Z", "2026-03-01T12:00:02.000002Z"),
            "short-fraction-is-later": history("2026-03-01T12:00:02.25Z", "2026-03-01T12:00:02.3Z"),
            "microsecond-long-ago": history("0001-01-01T00:00:00Z", "0001-01-01T00:00:00.000001Z"),
            "year-99-is-not-1999": history("0099-01-01T00:00:00Z", "1970-01-01T00:00:00Z"),
        },
        failed={
            "one-instant": history("2026-03-01T12:00:02.000Z", "2026-03-01T12:00:02Z"),
            "none-before-fraction": history("2026-03-01T12:00:02.1Z", "2026-03-01T12:00:02Z"),
        },
    )
    yield table(
        "testimony-says-confirmed",
        "R2 V0 V7",
        "Testimony is no evidence, whoever signs it and whatever it says.",
        1,
        claimed={
            "by-the-agent": passed("agent"),
            "by-a-trusted-system": passed("shop", source=TESTIMONY, target="shop://refunds/1"),
            "with-a-record-type": passed("agent", evidence_type="persisted_record", target="shop://refunds/1"),
        },
    )
