"""Canonical bytes, limits, and the three forms (rules R6 to R8 and R12 to R14)."""

import json
import struct
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Any

import cbor2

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
    detached,
    effect,
    failed,
    header_for,
    passed,
    raw,
    swap,
    written,
)

GOOD = passed()
CONTROL = {"unchanged": GOOD}
ROCKET, WIDE_A = "\N{ROCKET}", "\N{FULLWIDTH LATIN CAPITAL LETTER A}"
BOTH = {"first": "confirmed", "second": "confirmed"}
FIRST, SECOND = passed(task="first"), passed(task="second")


def holding(value: Any) -> Draft:
    return passed(extensions={"x": value})


def nested(levels: int) -> Any:
    return [nested(levels - 1)] if levels > 1 else {}


def sized(size: int, task: str) -> Draft:
    """A receipt with this many canonical bytes, in far fewer characters."""
    room = size - len(canonical(passed(claim="").receipt(task)))
    return passed(claim=ROCKET * (room // 4) + "." * (room % 4))


def signed_over(draft: Draft, spell: Callable[[Json], bytes]) -> Draft:
    """Signed over bytes that are not canonical."""
    return draft.unsigned().edited(
        lambda body: {**body, "signature": detached(header_for("shop"), spell(body), "shop")}
    )


def cases() -> Iterator[Case]:
    yield from _canonical()
    yield from _text()
    yield from _cbor()
    yield from _copies()


def _canonical() -> Iterator[Case]:
    yield table(
        "canonical-bytes",
        "R6 R7",
        "The signature is over RFC 8785 bytes, however the receipt is written.",
        0,
        confirmed={
            "nested-names-are-sorted": holding({"b": [{"z": 1, "a": 2}], "a": {"d": 1, "c": 2}}),
            "names-sort-by-utf-16": holding({WIDE_A: 1, ROCKET: 2}),
            "names-sort-as-text": holding({"2": 1, "10": 2, "a": 3, "B": 4, "": 5}),
            "unusual-names": holding({"__proto__": {"a": 1}, "toJSON": 2, "signature": 3}),
            "raw-utf-8": holding("\xfc\u20ac\u2028\x7f"),
            "escaped-utf-8": holding("\xfc" + ROCKET).shown(lambda receipt: written(receipt, ensure_ascii=True)),
            "not-normalised": holding({"u\u0308": 1, "\xfc": 2}),
            "control-characters": holding('\0\b\t\n\f\r\x1f"\\'),
            "escaped-slash": GOOD.respelled(b"shop://", b"shop:\\/\\/"),
            "escaped-name": GOOD.respelled(b'"issuer"', b'"\\u0069ssuer"'),
            "whole-floats": holding([3.0, -0.0, 1e15]),
            "exponent-as-written": holding(100).respelled(b'"x": 100', b'"x": 1E+2'),
            "small-numbers": holding([2e-7, 0.000001, 5e-324, 0.1 + 0.2]),
            "largest-integers": holding([2**53 - 1, 1 - 2**53]),
        },
    )
    by_code_point = lambda body: written(body, sort_keys=True, separators=(",", ":"))  # noqa: E731
    yield table(
        "other-bytes-signed",
        "R7 R9",
        "A signature over any other spelling of the body is bad.",
        3,
        "bad_signature",
        confirmed={"same-bytes": signed_over(GOOD, by_code_point)},
        claimed={
            "as-written": signed_over(GOOD, written),
            "only-top-names-sorted": signed_over(
                holding({"b": 1, "a": 2}), lambda body: written(dict(sorted(body.items())), separators=(",", ":"))
            ),
            "sorted-by-code-point": signed_over(holding({WIDE_A: 1, ROCKET: 2}), by_code_point),
            "float-with-a-point": signed_over(holding(3.0), by_code_point),
            "escaped-to-ascii": signed_over(
                holding("\xfc"), lambda body: json.dumps(body, sort_keys=True, separators=(",", ":")).encode()
            ),
            "null-left-out": holding({}).tampered(extensions={"x": {"y": None}}),
        },
    )
    yield table(
        "duplicate-names",
        "R6 T6",
        "A name that appears twice in one object is malformed, at any depth.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={
            "at-the-top": GOOD.respelled(b"{", b'{"validation_result": "failed", '),
            "with-one-value": GOOD.respelled(b"{", b'{"issuer": "shop", '),
            "the-last-task-wins": GOOD.respelled(b"{", b'{"task_id": "unchanged", '),
            "in-transition": GOOD.respelled(b'"to"', b'"to": "failed", "to"'),
            "by-an-escape": GOOD.respelled(b"{", b'{"\\u0069ssuer": "bank", '),
            "in-an-array": holding([{"a": 1}]).respelled(b'{"a"', b'{"a": 2, "a"'),
            "two-signatures": GOOD.respelled(b"{", b'{"signature": "", '),
        },
    )
    yield table(
        "unportable-values",
        "R6 T6",
        "Unpaired surrogates and numbers beyond 2^53 - 1 are malformed.",
        3,
        "malformed",
        confirmed=CONTROL,
        claimed={
            "high-surrogate": holding(raw('"\\ud800"')),
            "low-surrogate": holding(raw('"\\udc00"')),
            "surrogate-in-a-name": holding(raw('{"\\ud83d":1}')),
            "two-to-the-53": holding(raw("9007199254740992")),
            "negative": holding(raw("-9007199254740992")),
            "large-float": holding(3e20),
            "beyond-a-double": holding(raw("1e400")),
        },
    )
    for name, pins, value in (
        ("not-a-number", "NaN is malformed.", raw("NaN")),
        ("not-utf-8", "Text that is not UTF-8 is malformed, and is not mended.", raw(b'"\xfc"')),
    ):
        damaged = holding(value).but(task_id="other")
        yield case(name, "R6", pins, [GOOD, damaged], 3, "confirmed", "malformed", flags="--task refund")
    yield table(
        "size-limit",
        "R8",
        "A receipt has at most 65,535 canonical bytes, signature included.",
        3,
        "too_large",
        confirmed={"at-the-limit": sized(65_535, "at-the-limit")},
        claimed={"one-more": sized(65_536, "one-more")},
    )
    yield table(
        "depth-limit",
        "R8 T4",
        "A receipt has at most 32 levels, and too_large comes before other codes.",
        3,
        "too_large",
        confirmed={"32-levels": holding(nested(30))},
        claimed={
            "33-levels": holding(nested(31)),
            "in-params": passed(effect=effect("refund", x=nested(30))),
            "also-another-profile": holding(nested(31)).but(profile="counterfoil/2"),
            "also-malformed": holding(nested(31)).but(note="hello"),
        },
    )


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
