"""The three forms, and copies (rules R12 to R14)."""

import json
import struct
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Any

import cbor2

from tools.cases.canonical import GOOD, ROCKET, holding
from tools.kit.case import Case, case, table
from tools.kit.receipts import (
    Draft,
    Json,
    as_cbor,
    as_token,
    body_of,
    canonical,
    claim,
    compact,
    effect,
    failed,
    header_for,
    passed,
    swap,
    written,
)

BOTH = {"first": "confirmed", "second": "confirmed"}
FIRST, SECOND = passed(task="first"), passed(task="second")


def cases() -> Iterator[Case]:
    yield from _text()
    yield from _cbor()
    yield from _copies()


def _text() -> Iterator[Case]:
    one, two = FIRST.receipt(), SECOND.receipt()
    yield case(
        "indented-receipt",
        "R12",
        "A file may hold one receipt in any layout.",
        {"receipt.json": b"\n " + written(GOOD.receipt(), indent="\t")},
        0,
        "confirmed",
    )
    yield case(
        "array-of-receipts",
        "R12",
        "A file may hold an array of receipts.",
        {"receipts.json": written([one, two], indent=2)},
        0,
        BOTH,
    )
    yield case(
        "array-with-a-stray",
        "R12 X4",
        "An element that is no receipt is malformed, and the others are read.",
        {"receipts.json": written([one, 7, two])},
        3,
        BOTH,
        "malformed",
        details={"findings": [{"input": "receipts.json", "position": 2}]},
    )
    yield case(
        "tokens",
        "R12",
        "A token is the same receipt, and the last line needs no line end.",
        {"receipts.tokens": as_token(one) + b"\n" + as_token(two)},
        0,
        BOTH,
    )
    yield case("tokens-among-json", "R12", "Lines of JSON and tokens may be mixed.", [FIRST, as_token(two)], 0, BOTH)
    yield case(
        "saved-on-windows",
        "R12",
        "A byte-order mark, CRLF and blank lines change nothing.",
        {"receipts.jsonl": BOM_UTF8 + written(one) + b"\r\n\r\n" + as_token(two) + b"\r\n\r\n"},
        0,
        BOTH,
    )
    yield case(
        "line-separators-in-a-string",
        "R12",
        "Only LF ends a line: U+2028 and U+0085 do not.",
        [FIRST.but(claim="a\u2028b\x85c"), SECOND],
        0,
        BOTH,
    )
    for name, pins, lines, position in (
        (
            "stray-line",
            "A line that is no receipt is malformed, and the others are read.",
            [FIRST, b"Done!", SECOND],
            2,
        ),
        ("first-line-cut", "A damaged first line does not hide the others.", [GOOD.item()[:-40], FIRST, SECOND], 1),
        ("last-line-cut", "A last line that was cut off is malformed.", [FIRST, SECOND, GOOD.item()[:-40]], 3),
    ):
        yield case(
            name,
            "R12 T6 X3 X4",
            pins,
            lines,
            3,
            BOTH,
            "malformed",
            details={"findings": [{"input": "receipts.jsonl", "position": position}]},
        )

    def token_of(spell: Callable[[Json], bytes]) -> Draft:
        return GOOD.shown(lambda receipt: compact(header_for("shop"), spell(receipt), "shop").encode())

    yield table(
        "wrong-token-payloads",
        "R12 T6",
        "A token's payload is exactly the body, even if more was signed.",
        3,
        "malformed",
        confirmed={"unchanged": token_of(body_of)},
        claimed={
            "spaced": token_of(lambda receipt: written(json.loads(body_of(receipt)))),
            "line-end": token_of(lambda receipt: body_of(receipt) + b"\n"),
            "with-a-signature": token_of(canonical),
            "other-type": GOOD.signed_by("shop", header_for("shop", typ="JWT")).shown(as_token),
        },
    )
    yield table(
        "tampered-token",
        "R9 R12",
        "A token's signature is checked like any other.",
        3,
        "bad_signature",
        confirmed={"unchanged": GOOD.shown(as_token)},
        claimed={"changed": GOOD.tampered(claim="Yes").shown(as_token)},
    )
    token = as_token(passed(task="other", claim="It is so.").receipt())
    header, payload, signature = token.split(b".")
    for name, pins, line in (
        (
            "token-with-padding",
            "A token's payload is strict base64url.",
            b".".join([header, payload + b"=" * (-len(payload) % 4), signature]),
        ),
        ("token-with-four-parts", "A token has exactly three parts.", token + b".AA"),
    ):
        yield case(name, "R12", pins, [GOOD, line], 3, "confirmed", "malformed", flags="--task refund")
    yield case(
        "array-of-tokens",
        "R12",
        "An array may hold tokens, as strings.",
        {"receipts.json": written([as_token(one).decode(), two])},
        0,
        BOTH,
    )


def _cbor() -> Iterator[Case]:
    numbers = holding(
        [23, 24, 256, 65_536, 2**53 - 1, -1, 3.0, 1.5, 100_000.5, 1.1, None, True, {"aa": 1, "b": ROCKET}]
    )
    yield case(
        "cbor-receipt",
        "R13",
        "The CBOR form carries the same signature.",
        {"receipt.cbor": as_cbor(numbers.receipt())},
        0,
        "confirmed",
    )
    yield case(
        "cbor-sequence",
        "R13",
        "Several receipts are a CBOR sequence, and each signature is checked.",
        {"receipts.cbor": as_cbor(FIRST.receipt()) + as_cbor(SECOND.tampered(claim="Yes").receipt())},
        3,
        {"first": "confirmed", "second": "claimed"},
        "bad_signature",
    )

    def respelled(task: str, value: Any, new: bytes) -> bytes:
        return swap(as_cbor(holding(value).receipt(task)), b"ax" + as_cbor(value), b"ax" + new)

    loose = {
        "unsorted-keys": cbor2.dumps(GOOD.receipt("unsorted-keys")),
        "keys-sorted-as-text": respelled("keys-sorted-as-text", {"aa": 1, "b": 2}, b"\xa2baa\x01ab\x02"),
        "long-integer": respelled("long-integer", 1, b"\x18\x01"),
        "long-length": respelled("long-length", "a", b"\x78\x01a"),
        "long-float": respelled("long-float", 1.5, b"\xfb" + struct.pack(">d", 1.5)),
        "whole-float": respelled("whole-float", 1, b"\xf9\x3c\x00"),
        "indefinite-length": respelled("indefinite-length", [1], b"\x9f\x01\xff"),
        "duplicate-key": respelled("duplicate-key", {"a": 1}, b"\xa2aa\x01aa\x01"),
    }
    yield case(
        "cbor-not-deterministic",
        "R13 T6",
        "Any other encoding of a good receipt is malformed.",
        {"receipts.cbor": as_cbor(FIRST.receipt()) + b"".join(loose.values()) + as_cbor(SECOND.receipt())},
        3,
        {**BOTH, **dict.fromkeys(loose, "claimed")},
        "malformed",
    )
    for name, pins, item in (
        ("cbor-tag", "A tag is malformed, even one that changes no value.", respelled("other", "a", b"\xd9\xd9\xf7aa")),
        ("cbor-byte-string", "A type that JSON lacks is malformed.", respelled("other", "a", b"\x41a")),
        ("cbor-undefined", "Undefined is not null.", respelled("other", None, b"\xf7")),
        (
            "cbor-cut",
            "An item that was cut off is malformed, and those before it are read.",
            as_cbor(FIRST.receipt())[:-9],
        ),
    ):
        yield case(
            name,
            "R13",
            pins,
            {"receipts.cbor": as_cbor(GOOD.receipt()) + item},
            3,
            "confirmed",
            "malformed",
            flags="--task refund",
        )


def _copies() -> Iterator[Case]:
    keyed = passed(key="k1", effect=effect("refund"))
    other_header = keyed.signed_by("shop", header_for("shop", alg="Ed25519"))
    yield case(
        "copies-count-once",
        "R7 R14",
        "One receipt in every form, and under two headers, is one record.",
        {
            "receipts.jsonl": [keyed, keyed, keyed.shown(as_token), other_header],
            "receipt.cbor": as_cbor(keyed.receipt()),
        },
        0,
        "confirmed",
        details={"summary": {"records": 1}, "tasks": [{"evidence": [{"id": keyed.id()}]}]},
    )
    yield table(
        "bad-copy-beside-a-good-one",
        "R14 T6 V7 X3",
        "A bad copy is reported, and never hides a good one.",
        3,
        "bad_signature malformed unknown_key",
        confirmed={
            "bad-first": [GOOD.forged(), GOOD],
            "bad-last": [GOOD, GOOD.forged()],
            "unknown-signer": [GOOD.signed_by("stranger"), GOOD],
            "signature-of-no-shape": [GOOD.tampered(signature="x"), GOOD, GOOD.tampered(signature=7)],
            "unsigned-testimony-is-good": [claim().forged(), claim().unsigned(), GOOD],
        },
        failed={"failure": [failed().forged(), failed(), failed().forged()]},
        attempted={
            "duplicate-name-is-no-copy": [GOOD, GOOD.respelled(b"{", b'{"issuer": "shop", ')],
            "other-body-is-no-copy": [GOOD, GOOD.tampered(claim="Yes")],
        },
    )
    yield table(
        "unsigned-copy-beside-a-signed-one",
        "R14 T5",
        "A stripped copy of an accepted record is not ignored evidence.",
        0,
        confirmed={
            "pass": [GOOD.unsigned(), GOOD],
            "failure": [failed(second=1), failed(second=1).unsigned(), GOOD],
        },
    )
    yield table(
        "signed-copy-comes-first",
        "R14 T5",
        "Of two accepted copies, the signed one is the record.",
        0,
        flags="--accept-unsigned",
        confirmed={
            "unsigned-first": [failed(second=1), GOOD.unsigned(), GOOD],
            "unsigned-last": [failed(second=1), GOOD, GOOD.unsigned()],
        },
    )
    bank = passed("bank")
    yield table(
        "ignored-copy-excuses-nothing",
        "R14 V7",
        "Only an accepted copy keeps a rejected one from tainting.",
        3,
        "bad_signature unsigned_evidence",
        attempted={
            "rejected-first": [GOOD, bank.forged(), bank.unsigned()],
            "rejected-last": [GOOD, bank.unsigned(), bank.forged()],
            "no-other-record": [bank.forged(), bank.unsigned()],
        },
    )
