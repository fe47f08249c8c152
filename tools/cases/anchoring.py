"""Required logs, forks and rollbacks (rules T7, L9 and L10)."""

from collections.abc import Iterator

from tools.cases.checkpoints import GOOD, ONE, SECOND, SIGNED, TEXT, opened
from tools.kit import keys
from tools.kit.case import Case, case, table
from tools.kit.logs import (
    Log,
    log_entry,
    note,
    signature_line,
    trusting,
)
from tools.kit.receipts import RUN, Json, chained, claim, failed, link, passed, pending


def cases() -> Iterator[Case]:
    yield from _required()
    yield from _histories()


def _required() -> Iterator[Case]:
    required: Json = {"trust": trusting(log_entry(required=True), log_entry(SECOND, "log-2"))}
    yield case("log-not-required", "T7", "Unless a log is required, a loose pass counts.", [GOOD], 0, "confirmed")
    yield table(
        "required-log-loose-records",
        "T7",
        "Under a required log only a pass needs an anchor.",
        3,
        "not_anchored",
        claimed={"pass": GOOD, "testimony": passed("agent")},
        failed={"failure": failed()},
        attempted={"pending": pending()},
        **required,
    )
    yield case(
        "required-log",
        "T7 R14",
        "A copy in the log anchors a loose one, and testimony needs no anchor.",
        {"receipts.jsonl": [GOOD, passed("agent"), claim().unsigned()], "bundle.jsonl": ONE.bundle()},
        0,
        "confirmed",
        **required,
    )
    yield case(
        "required-log-excerpts",
        "T7 L6 L7",
        "Run bundles and proof files anchor too.",
        {
            "bundle.jsonl": Log(GOOD, RUN, passed(run="run-2")).run_bundle(0, 1),
            "receipt.tlog-proof": Log(GOOD, RUN, passed(run="run-2")).proof_file(2),
        },
        0,
        {"refund": "confirmed", ("run-2", "refund"): "confirmed"},
        flags="--partial",
        **required,
    )
    yield case(
        "required-log-lacks-one",
        "T7",
        "A bundle anchors only its own receipts.",
        {"bundle.jsonl": ONE.bundle(), "receipts.jsonl": [passed(task="mail")]},
        3,
        {"refund": "confirmed", "mail": "claimed"},
        "not_anchored",
        **required,
    )
    yield case(
        "required-log-unlogged-failure",
        "T7",
        "Leaving a failure out of the log does not silence it.",
        {"bundle.jsonl": ONE.bundle(), "receipts.jsonl": [failed("reader")]},
        1,
        "disputed",
        "conflicting_evidence",
        **required,
    )
    yield case(
        "required-log-is-another",
        "T7",
        "A trusted log that is not required anchors nothing that counts.",
        {"bundle.jsonl": Log(GOOD, origin=SECOND, signer="log-2").bundle()},
        3,
        "claimed",
        "not_anchored",
        **required,
    )
    yield case(
        "required-log-mismatch",
        "T7 L8",
        "A bundle with a code anchors nothing.",
        {"bundle.jsonl": Log(GOOD, claim()).bundle(ONE.entries)},
        3,
        "claimed",
        "bundle_mismatch not_anchored",
        **required,
    )
    yield case(
        "required-log-excerpt-not-meant",
        "T7 L8",
        "An excerpt that was not asked for anchors nothing.",
        {"receipt.tlog-proof": ONE.proof_file(0)},
        3,
        "claimed",
        "bundle_excerpt not_anchored",
        **required,
    )
    rotating = trusting(log_entry(), log_entry(signer="log-2", required=True))
    yield case(
        "required-log-key-not-required",
        "T7",
        "It is the entry whose key signed that must be required.",
        {"bundle.jsonl": ONE.bundle()},
        3,
        "claimed",
        "not_anchored",
        trust=rotating,
    )
    yield opened(
        "required-log-signed-by-both",
        "T7",
        "One required entry among those that signed is enough.",
        SIGNED + signature_line(TEXT, signer="log-2"),
        trust=rotating,
    )
    yield table(
        "required-log-unsigned",
        "T5 T7",
        "Unsigned evidence cannot be anchored, whatever it says.",
        3,
        "not_anchored",
        flags="--accept-unsigned",
        claimed={"pass": GOOD.unsigned()},
        missing={"failure": failed().unsigned(), "pending": pending().unsigned()},
        **required,
    )
    yield table(
        "required-log-ignored",
        "T5 T7",
        "Under a required log, unsigned evidence that was not accepted is only ignored.",
        1,
        "unsigned_evidence",
        attempted={"pass": GOOD.unsigned()},
        **required,
    )
    yield table(
        "not-anchored-in-its-order",
        "T4 T7",
        "not_anchored comes after the signer's rights, and before the chain's.",
        3,
        "not_anchored source_not_allowed",
        claimed={"also-a-gap": link(GOOD, 1, keys.digest(b"")), "also-another-source": passed(source="witness")},
        **required,
    )
    yield case(
        "chain-across-a-bundle",
        "H1 L8",
        "A log does not excuse a gap in a chain.",
        {"bundle.jsonl": Log(chained([pending(), GOOD])[1]).bundle()},
        3,
        "claimed",
        "chain_gap",
    )


def _histories() -> Iterator[Case]:
    honest = Log(GOOD, RUN, claim(7), claim(8), RUN)
    other = Log(GOOD, RUN, claim(7), claim(9), RUN, claim(10))
    required = trusting(log_entry(required=True))
    both_logs = trusting(log_entry(), log_entry(SECOND, "log-2"))
    second = Log(*other.entries[:5], origin=SECOND, signer="log-2")

    def files(*contents: bytes) -> dict[str, bytes]:
        return {f"{n}.{'jsonl' if data[:1] == b'{' else 'tlog-proof'}": data for n, data in enumerate(contents, 1)}

    def pair(name: str, pins: str, code: str, *contents: bytes, trust: Json | None = None) -> Case:
        return case(
            name, "L9", pins, files(*contents), 3 if code else 0, "confirmed", code, flags="--partial", trust=trust
        )

    yield pair(
        "one-history",
        "Files from one log at several sizes agree.",
        "",
        honest.up_to(3).bundle(),
        honest.bundle(),
        honest.proof_file(0),
        honest.up_to(4).run_bundle(0, 1),
    )
    yield pair(
        "fork-at-one-size",
        "Two roots at one size are a fork, and the files still anchor.",
        "log_fork",
        honest.bundle(),
        other.up_to(5).bundle(),
        trust=required,
    )
    yield pair(
        "fork-at-two-sizes",
        "The shorter bundle is not the start of the longer.",
        "log_fork",
        honest.up_to(4).bundle(),
        other.bundle(),
    )
    yield pair(
        "fork-between-excerpts",
        "Two excerpts with one size and two roots are a fork.",
        "log_fork",
        honest.run_bundle(0, 1),
        other.up_to(5).proof_file(0),
    )
    yield pair(
        "fork-of-an-excerpt",
        "An excerpt's checkpoint is held against a longer whole bundle.",
        "log_fork",
        honest.proof_file(0),
        other.bundle(),
    )
    yield pair(
        "fork-beside-a-longer-excerpt",
        "A longer excerpt does not hide a fork between whole bundles.",
        "log_fork",
        other.proof_file(0),
        honest.up_to(4).bundle(),
        other.up_to(5).bundle(),
    )
    yield pair(
        "fork-that-cannot-be-seen",
        "An excerpt longer than every whole bundle cannot be compared.",
        "",
        honest.bundle(),
        other.proof_file(0),
        Log(*honest.entries, RUN, RUN).proof_file(0),
    )
    yield pair(
        "two-logs-are-no-fork",
        "Logs of different origins need not agree.",
        "",
        honest.bundle(),
        second.bundle(),
        trust=both_logs,
    )
    yield pair(
        "a-mismatch-is-no-fork",
        "Only verified files are compared.",
        "bundle_mismatch",
        honest.bundle(),
        other.bundle(other.entries[:3]),
    )

    def held(name: str, pins: str, code: str, checkpoint: str, *contents: bytes, trust: Json | None = None) -> Case:
        return case(
            name,
            "L10",
            pins,
            files(*contents),
            3 if code else 0,
            "confirmed",
            code,
            flags="--partial --checkpoint held.checkpoint",
            files={"held.checkpoint": checkpoint},
            trust=trust,
        )

    now, lost = honest.checkpoint(), "log_rollback"
    yield held("held-checkpoint", "The bundle has the held root at the held size.", "", now, honest.bundle())
    yield held(
        "held-checkpoint-is-older",
        "A bundle may have grown since, and CRLF is read as LF.",
        "",
        honest.up_to(3).checkpoint().replace("\n", "\r\n"),
        honest.bundle(),
    )
    yield held("held-checkpoint-is-empty", "Every log extends the empty one.", "", Log().checkpoint(), honest.bundle())
    yield held(
        "held-checkpoint-one-of-two", "One bundle that is new enough will do.", "", now, ONE.bundle(), honest.bundle()
    )
    yield held(
        "rollback",
        "An old bundle is good in itself, and is caught only by a newer checkpoint.",
        lost,
        now,
        honest.up_to(4).bundle(),
        trust=required,
    )
    yield held("rollback-and-regrowth", "A longer bundle must have the held root too.", lost, now, other.bundle())
    yield held(
        "rollback-with-only-an-excerpt",
        "Only a whole bundle can answer a held checkpoint.",
        lost,
        now,
        honest.run_bundle(0, 1),
    )
    yield held("rollback-with-no-bundle", "Loose receipts cannot answer a held checkpoint.", lost, now, GOOD.item())
    yield held(
        "rollback-with-another-log",
        "The bundle is of the checkpoint's own log.",
        lost,
        other.up_to(5).checkpoint(),
        second.bundle(),
        trust=both_logs,
    )
    yield held(
        "held-checkpoint-of-a-stranger",
        "A held checkpoint is opened like any other.",
        "unknown_log",
        note(honest.text, signer="stranger"),
        honest.bundle(),
    )
    yield held(
        "held-checkpoint-altered",
        "A held checkpoint that was altered is bad.",
        "bad_checkpoint",
        now.replace("\n5\n", "\n4\n"),
        honest.bundle(),
    )
