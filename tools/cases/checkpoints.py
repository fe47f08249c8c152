"""Checkpoints, cosigners, required logs, forks and rollbacks (rules T3, T7, L2, L3, L9 and L10)."""

from collections.abc import Iterator
from typing import Any

from tools.cases.trust import bad_trust
from tools.kit import curve, keys
from tools.kit.case import Case, case, table
from tools.kit.keys import b64
from tools.kit.logs import (
    COSIGNED_AT,
    COSIGNER_KEY,
    ORIGIN,
    Log,
    cosignature_line,
    cosigner_key,
    log_entry,
    note,
    signature_line,
    trusting,
    verifier_key,
)
from tools.kit.receipts import RUN, Json, chained, claim, failed, link, passed, pending

GOOD = passed()
ONE = Log(GOOD)
TEXT, SIGNED = ONE.text, ONE.checkpoint()
ROOT = TEXT.split("\n")[2]
SECOND = "log.example/second"
NORTH, SOUTH, WEST = "north.example", "south.example", "west.example"


def opened(name: str, rules: str, pins: str, checkpoint: str, code: str = "", **more: Any) -> Case:
    """Whatever is wrong with the checkpoint, the receipt is still judged."""
    return case(
        name,
        rules,
        pins,
        {"bundle.jsonl": ONE.bundle(checkpoint=checkpoint)},
        3 if code else 0,
        "confirmed",
        code,
        **more,
    )


def junk(count: int) -> str:
    return "".join(f"\N{EM DASH} junk-{number} {b64(bytes(5))}\n" for number in range(count))


def cases() -> Iterator[Case]:
    yield from _notes()
    yield from _signers()
    yield from _settings()
    yield from _required()
    yield from _histories()


def _notes() -> Iterator[Case]:
    yield opened(
        "checkpoint-with-more-lines",
        "L2",
        "Further lines of text are signed, and mean nothing.",
        note(TEXT + "anything \N{EM DASH} else\n"),
    )
    yield opened(
        "checkpoint-with-100-signatures",
        "L2 L3",
        "Lines of other keys are skipped, up to 100 lines in all.",
        TEXT + "\n" + junk(99) + signature_line(TEXT),
    )
    for name, pins, checkpoint in (
        ("with-101-signatures", "A note has at most 100 signature lines.", SIGNED + junk(100)),
        ("with-no-signature", "A note has a signature line.", TEXT + "\n"),
        ("with-no-empty-line", "An empty line comes before the signatures.", TEXT + signature_line(TEXT)),
        ("with-no-last-line-end", "Every line ends in LF.", SIGNED + junk(1)[:-1] + " "),
        ("with-a-hyphen", "Every signature line starts with an em dash.", SIGNED + f"- junk {b64(bytes(68))}\n"),
        ("with-a-plus-in-a-name", "A key's name has no plus sign.", SIGNED + junk(1).replace("-", "+")),
        (
            "with-only-a-key-id",
            "A signature line holds more than a key id.",
            SIGNED + f"\N{EM DASH} junk {b64(bytes(4))}\n",
        ),
        ("with-loose-base64", "A signature is strict base64.", SIGNED.replace("=\n", "\n").replace(ROOT[:-1], ROOT)),
        ("with-a-tab", "A note has no control character but LF.", note(TEXT + "a\tb\n")),
        ("with-an-empty-line", "No line of the text is empty.", note(TEXT + "\nmore\n")),
        ("with-no-root", "The text has three lines at least.", note(f"{ORIGIN}\n1\n")),
        ("with-a-leading-zero", "The size has one spelling.", note(f"{ORIGIN}\n01\n{ROOT}\n")),
        ("with-a-short-root", "The root has 32 bytes.", note(f"{ORIGIN}\n1\n{b64(bytes(31))}\n")),
    ):
        yield opened(f"checkpoint-{name}", "L2 L3", pins, checkpoint, "bad_checkpoint")


def _signers() -> Iterator[Case]:
    forged = signature_line(TEXT, signer="stranger", posing_as="log")
    yield opened(
        "checkpoint-altered",
        "L3 L8",
        "A line of the log's key that fails is bad, before any mismatch.",
        SIGNED.replace("\n1\n", "\n2\n"),
        "bad_checkpoint",
        details={"inputs": [{"authenticity": "invalid"}]},
    )
    yield opened(
        "checkpoint-with-a-bad-line-too",
        "L3",
        "One good line does not excuse a bad one of the same key.",
        SIGNED + forged,
        "bad_checkpoint",
    )
    yield opened(
        "checkpoint-with-lookalike-lines",
        "L3",
        "A line is tried only if both its name and its key id match.",
        SIGNED + signature_line(TEXT, signer="stranger") + forged.replace(ORIGIN, "other.example"),
    )
    yield opened(
        "log-of-another-key",
        "L3 X2",
        "A checkpoint that no trusted key signed is from an unknown log.",
        note(TEXT, signer="stranger"),
        "unknown_log",
        details={"inputs": [{"authenticity": "unverifiable"}]},
    )
    yield opened(
        "log-of-another-origin",
        "L3",
        "A key is trusted for its own origin alone.",
        note(TEXT.replace(ORIGIN, SECOND)),
        "unknown_log",
    )
    yield opened(
        "issuer-is-no-log",
        "L3",
        "An issuer's key cannot sign a checkpoint.",
        note(TEXT, signer="shop"),
        "unknown_log",
        trust=keys.cast(),
    )
    yield case(
        "log-is-no-issuer",
        "T4 X3",
        "A log's key cannot sign a receipt, but it is a key, so the exit is not 2.",
        [GOOD.signed_by("log")],
        3,
        "claimed",
        "unknown_key",
        trust={"log": [log_entry()]},
    )
    yield opened(
        "log-key-rotated",
        "T1 L3",
        "One origin may have several keys.",
        note(TEXT, signer="log-2"),
        trust=trusting(log_entry(), log_entry(signer="log-2")),
    )
    yield opened(
        "log-verifier-key",
        "T2 L2",
        "A verifier key has its own name, which need not be the origin.",
        note(TEXT.replace(ORIGIN, "an older log"), "older.example"),
        trust=trusting(log_entry("an older log", key=verifier_key("older.example"))),
    )

    def cosigned(name: str, pins: str, checkpoint: str, code: str = "", **quorum: Any) -> Case:
        entry = log_entry(cosigners=[cosigner_key(NORTH), cosigner_key(SOUTH)], **quorum)
        return opened(f"cosigned-{name}", "L2 L3", pins, checkpoint, code, trust=trusting(entry))

    short = "missing_cosignature"
    yield cosigned("by-all", "By default every cosigner must sign.", ONE.checkpoint(SOUTH, NORTH))
    yield cosigned(
        "by-too-few", "One of two is then too few, and a stranger does not help.", ONE.checkpoint(NORTH, WEST), short
    )
    yield cosigned("by-a-quorum", "A quorum may be lower.", ONE.checkpoint(SOUTH), quorum=1)
    yield cosigned("by-none", "A quorum may be 0.", SIGNED, quorum=0)
    yield cosigned(
        "twice-by-one",
        "Cosigners are counted, not lines.",
        ONE.checkpoint(NORTH) + cosignature_line(TEXT, NORTH, COSIGNED_AT + 1),
        short,
        quorum=2,
    )
    yield cosigned(
        "as-a-log",
        "A cosigner's plain signature is no cosignature.",
        SIGNED + signature_line(TEXT, NORTH, NORTH),
        short,
        quorum=1,
    )
    yield cosigned(
        "with-the-time-changed",
        "The time is signed, and a bad line is bad though the quorum is met.",
        ONE.checkpoint(NORTH) + cosignature_line(TEXT, SOUTH, signed_time=1),
        "bad_checkpoint",
        quorum=1,
    )
    yield cosigned(
        "at-the-last-time", "A time may be up to 2^63 - 1.", SIGNED + cosignature_line(TEXT, NORTH, 2**63 - 1), quorum=1
    )
    yield cosigned(
        "past-the-last-time",
        "It may be no more.",
        SIGNED + cosignature_line(TEXT, NORTH, 2**63),
        "bad_checkpoint",
        quorum=1,
    )
    yield cosigned(
        "without-the-log",
        "Cosigners cannot stand in for the log, and are not even tried without it.",
        TEXT + "\n" + cosignature_line(TEXT, NORTH) + cosignature_line(TEXT, SOUTH, signed_time=1),
        "unknown_log",
        quorum=1,
    )
    yield opened(
        "quorum-of-the-key-that-signed",
        "L3",
        "Another key's lower quorum does not apply.",
        SIGNED,
        short,
        trust=trusting(log_entry(signer="log-2"), log_entry(cosigners=[cosigner_key(NORTH)])),
    )


def _settings() -> Iterator[Case]:
    north = cosigner_key(NORTH)
    name, key_id, material = verifier_key().split("+", 2)
    for label, pins, entry in (
        ("misspelt-setting", "An unknown setting of a log is an error.", log_entry(requierd=True)),
        ("quorum-too-high", "A quorum cannot exceed the cosigners.", log_entry(cosigners=[north], quorum=2)),
        ("quorum-negative", "Nor can it be below 0.", log_entry(cosigners=[north], quorum=-1)),
        (
            "cosigner-twice",
            "One key under two names is not two cosigners.",
            log_entry(cosigners=[north, verifier_key(SOUTH, NORTH, COSIGNER_KEY)]),
        ),
        (
            "cosigns-itself",
            "A log is not its own cosigner.",
            log_entry(cosigners=[verifier_key(NORTH, "log", COSIGNER_KEY)]),
        ),
        ("key-of-a-cosigner", "A log's key is not of type 4.", log_entry(key=verifier_key(kind=COSIGNER_KEY))),
        ("key-of-an-unknown-type", "A type that is not supported is an error.", log_entry(key=verifier_key(kind=99))),
        ("key-with-a-wrong-id", "A verifier key's id is checked.", log_entry(key=f"{name}+{key_id[::-1]}+{material}")),
        ("key-is-weak", "A log's key is checked like an issuer's.", log_entry(key=curve.IDENTITY.hex())),
        ("origin-names-no-key", "An origin with a space cannot name its key.", log_entry("an older log")),
    ):
        yield bad_trust(f"log-{label}", "T3 L2", pins, {"issuer": [keys.entry("shop")], "log": [entry]})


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
        "Nor does an excerpt that was not asked for.",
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
        "Without --accept-unsigned it is only ignored.",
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
    yield held("rollback-with-no-bundle", "Loose receipts cannot.", lost, now, GOOD.item())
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
        "So an altered one is bad.",
        "bad_checkpoint",
        now.replace("\n5\n", "\n4\n"),
        honest.bundle(),
    )
