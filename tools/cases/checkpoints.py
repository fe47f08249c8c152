"""Checkpoints, cosigners, and the trust in them (rules T3, L2 and L3)."""

from collections.abc import Iterator
from typing import Any

from tools.cases.trust import bad_trust
from tools.kit import curve, keys
from tools.kit.case import Case, case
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
from tools.kit.receipts import passed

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
        ("with-a-size-of-2-to-the-64", "The size is below 2^64.", note(f"{ORIGIN}\n{2**64}\n{ROOT}\n")),
        (
            "with-a-wide-space",
            "A key's name has no Unicode space.",
            SIGNED + junk(1).replace("-", "\N{NO-BREAK SPACE}"),
        ),
        ("with-a-short-root", "The root has 32 bytes.", note(f"{ORIGIN}\n1\n{b64(bytes(31))}\n")),
    ):
        yield opened(f"checkpoint-{name}", "L2 L3", pins, checkpoint, "bad_checkpoint")
    yield opened(
        "checkpoint-of-the-largest-size",
        "L2 L5",
        "A size of 2^64 - 1 is a good checkpoint, though not this bundle's.",
        note(f"{ORIGIN}\n{2**64 - 1}\n{ROOT}\n"),
        "bundle_mismatch",
    )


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
        "by-too-few",
        "By default one cosigner of two is too few, and a stranger does not help.",
        ONE.checkpoint(NORTH, WEST),
        short,
    )
    yield cosigned(
        "by-a-quorum", "A quorum may be lower than the number of cosigners.", ONE.checkpoint(SOUTH), quorum=1
    )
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
        "at-the-last-time",
        "A cosignature's time may be up to 2^63 - 1.",
        SIGNED + cosignature_line(TEXT, NORTH, 2**63 - 1),
        quorum=1,
    )
    yield cosigned(
        "past-the-last-time",
        "A cosignature's time is below 2^63.",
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
    yield opened(
        "cosigned-with-a-key-of-type-1",
        "L2 L3",
        "A cosigner whose key is of type 1 signs as a log does.",
        SIGNED + signature_line(TEXT, NORTH, NORTH),
        trust=trusting(log_entry(cosigners=[verifier_key(NORTH, NORTH)])),
    )
    signers = (f"log-{number}" for number in range(3, 10_000))
    plus = next(name for name in signers if keys.pem(name).count("+") > 1 and verifier_key(signer=name).count("+") > 2)
    yield opened(
        "log-key-with-plus-signs",
        "T2 L2",
        "Base64 may hold plus signs, in a verifier key and in PEM.",
        note(TEXT, signer=plus),
        trust=trusting(log_entry(key=verifier_key(signer=plus)), log_entry(SECOND, key=keys.pem(plus))),
    )


def _settings() -> Iterator[Case]:
    north = cosigner_key(NORTH)
    name, key_id, material = verifier_key().split("+", 2)
    for label, pins, entry in (
        ("misspelt-setting", "An unknown setting of a log is an error.", log_entry(requierd=True)),
        ("quorum-too-high", "A quorum cannot exceed the cosigners.", log_entry(cosigners=[north], quorum=2)),
        ("quorum-negative", "A quorum cannot be below 0.", log_entry(cosigners=[north], quorum=-1)),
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
        (
            "key-with-a-space",
            "A verifier key's name has no space.",
            log_entry(cosigners=[cosigner_key("north example")]),
        ),
        ("cosigner-is-a-did", "A cosigner is given as a verifier key.", log_entry(cosigners=[keys.did(NORTH)])),
        ("key-is-weak", "A log's key is checked like an issuer's.", log_entry(key=curve.IDENTITY.hex())),
        ("origin-names-no-key", "An origin with a space cannot name its key.", log_entry("an older log")),
    ):
        yield bad_trust(f"log-{label}", "T3 L2", pins, {"issuer": [keys.entry("shop")], "log": [entry]})
