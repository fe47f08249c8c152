"""Canonical bytes and limits (rules R6 to R8)."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from tools.kit.case import Case, case, table
from tools.kit.receipts import (
    Draft,
    Json,
    canonical,
    detached,
    effect,
    failed,
    header_for,
    passed,
    raw,
    written,
)

GOOD = passed()
CONTROL = {"unchanged": GOOD}
ROCKET, WIDE_A = "\N{ROCKET}", "\N{FULLWIDTH LATIN CAPITAL LETTER A}"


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
            "pass-then-failure": [draft.respelled(b"{", b'{"issuer": "shop", ') for draft in (GOOD, failed())],
            "failure-then-pass": [draft.respelled(b"{", b'{"issuer": "shop", ') for draft in (failed(), GOOD)],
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
