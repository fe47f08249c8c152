"""Whole bundles and seals (rules L1, L4, L5 and L8)."""

from collections.abc import Iterator
from typing import Any

from tools.kit.case import Case, States, case
from tools.kit.keys import b64
from tools.kit.logs import ORIGIN, Log, note, root, seal_over
from tools.kit.receipts import REFUND, RUN, as_token, attempt, claim, failed, passed, written

GOOD, OTHER = passed(key="k1", effect=REFUND), passed(run="run-2")
STORY = (attempt(key="k1", effect=REFUND), OTHER, GOOD, claim())
LOG = Log(*STORY, RUN, claim(run="run-2"), "run-2")  # run-1 is entries 0, 2 and 3, and its seal is 4
BOTH = {"refund": "confirmed", ("run-2", "refund"): "confirmed"}
ONE = Log(GOOD)


def bundled(
    name: str, rules: str, pins: str, data: bytes, exit: int, states: States, codes: str = "", **more: Any
) -> Case:
    return case(name, rules, pins, {"bundle.jsonl": data}, exit, states, codes, **more)


def cases() -> Iterator[Case]:
    yield from _whole()
    yield from _seals()


def _whole() -> Iterator[Case]:
    entries = LOG.entries
    yield bundled(
        "whole-bundle",
        "L1 L2 L4 L5 L8",
        "A checkpoint and exactly its entries. A seal is not a record.",
        LOG.bundle(),
        0,
        BOTH,
        details={
            "summary": {"records": 5},
            "inputs": [{"authenticity": "valid"}],
            "logs": [{"origin": ORIGIN, "size": 7, "covers": "log"}],
        },
    )
    yield case(
        "trees-of-every-shape",
        "L1 L5 L9",
        "Bundles of 1 to 9 entries each have their root, and are one history.",
        {
            "1.jsonl": ONE.bundle(),
            **{f"{size}.jsonl": Log(GOOD, *[RUN] * (size - 1)).bundle() for size in (2, 3, 6, 8, 9)},
        },
        0,
        "confirmed",
    )
    yield bundled(
        "bundle-saved-on-windows",
        "L5 R12",
        "A byte-order mark, CRLF and a blank line change nothing.",
        b"\xef\xbb\xbf" + LOG.bundle().replace(b"\n", b"\r\n") + b"\r\n",
        0,
        BOTH,
    )
    yield bundled(
        "empty-log",
        "L1 L5 X3",
        "An empty log is a good bundle, and proves nothing.",
        Log().bundle(),
        2,
        {},
        "no_records",
    )
    resigned = GOOD.but(claim="Reworded").receipt()
    for name, pins, shown in (
        ("end-cut-off", "A bundle has as many entries as its checkpoint says.", entries[:4]),
        ("entry-added", "A bundle has no more entries than its checkpoint says.", [*entries, resigned]),
        ("entry-repeated", "A repeated last entry does not give the same root.", [*entries, entries[-1]]),
        ("entries-swapped", "The order is part of the root.", [entries[1], entries[0], *entries[2:]]),
        ("entry-as-a-token", "An entry is a JSON object.", [*entries[:2], as_token(entries[2]), *entries[3:]]),
    ):
        yield bundled(
            name,
            "L5 L8",
            pins,
            LOG.bundle(shown),
            3,
            BOTH,
            "bundle_mismatch",
            details={"logs": [], "inputs": [{"authenticity": "invalid"}]},
        )
    unsealed = Log(claim(7), GOOD, claim(9))
    for place, name in enumerate(("first", "middle", "last")):
        shown = [resigned if index == place else entry for index, entry in enumerate(unsealed.entries)]
        yield bundled(
            f"{name}-entry-replaced",
            "L1 L5",
            f"The {name} entry was replaced by another good receipt.",
            unsealed.bundle(shown),
            3,
            "confirmed",
            "bundle_mismatch",
        )
    three = Log(GOOD, claim(8), claim(9))
    yield bundled(
        "size-is-not-the-count",
        "L5",
        "The size is checked as well as the root.",
        three.bundle(checkpoint=note(three.text.replace("\n3\n", "\n4\n"))),
        3,
        "confirmed",
        "bundle_mismatch",
    )
    yield bundled(
        "signature-is-in-the-leaf",
        "L4 L5",
        "A leaf covers the signature, which an id does not.",
        ONE.bundle([GOOD.forged().receipt()]),
        3,
        "claimed",
        "bad_signature bundle_mismatch",
    )
    spaced = f"{ORIGIN}\n1\n{b64(root([written(GOOD.receipt())]))}\n"
    yield bundled(
        "leaf-over-the-written-bytes",
        "L5",
        "A leaf is over the canonical bytes, not the line as written.",
        ONE.bundle(checkpoint=note(spaced)),
        3,
        "confirmed",
        "bundle_mismatch",
    )
    yield bundled(
        "stray-line-in-a-bundle",
        "L5 L8",
        "A line that is no entry is a rejected record as well.",
        ONE.bundle([*ONE.entries, b"Done!"]),
        3,
        "confirmed",
        "bundle_mismatch malformed",
    )
    yield bundled(
        "logged-stray",
        "L8 X1",
        "Something logged that is of no task is rejected, whatever is selected.",
        Log(GOOD, {"status": "success"}).bundle(),
        3,
        "confirmed",
        "malformed",
        flags="--run run-1",
    )
    dropped = Log(attempt(key="k1", effect=REFUND), GOOD, failed("reader", 5, effect=REFUND), claim())
    yield bundled(
        "logged-failure",
        "L5 V8",
        "Anchoring a history does not make it a success.",
        dropped.bundle(),
        1,
        "disputed",
        "conflicting_evidence",
    )
    yield bundled(
        "scenario-failure-dropped-from-the-log",
        "L5 L8",
        "The reader's failure is deleted, so what is left reads as a success, but the bundle does not hold.",
        dropped.bundle(dropped.entries[:2] + dropped.entries[3:]),
        3,
        "confirmed",
        "bundle_mismatch",
    )
    for name, pins, code, header in (
        (
            "of-another-version",
            "A bundle of another version is unsupported.",
            "unsupported_profile",
            {"profile": "counterfoil-bundle/2", "shards": 2},
        ),
        ("with-an-unknown-member", "A bundle's first line has no other member.", "malformed", {"complete": True}),
        ("with-no-checkpoint", "A bundle's checkpoint is a string.", "malformed", {"checkpoint": None}),
    ):
        yield bundled(f"bundle-{name}", "L5 L8", pins, ONE.bundle(**header), 3, "confirmed", code)
    spoilt = Log(GOOD, OTHER.forged(), passed(task="mail").forged())
    selection = "--run run-1 --task refund"
    yield bundled(
        "logged-forgery",
        "L8 T4",
        "A log vouches for no signature.",
        spoilt.bundle(),
        3,
        {"refund": "confirmed", "mail": "claimed"},
        "bad_signature",
        flags="--run run-1",
    )
    yield bundled(
        "logged-forgery-not-selected",
        "X1",
        "In a verified bundle, another task's forgery is only a finding.",
        spoilt.bundle(),
        0,
        "confirmed",
        "bad_signature",
        flags=selection,
    )
    yield case(
        "loose-forgery-beside-a-bundle",
        "X1",
        "A loose copy of another task's logged forgery still gives exit 3.",
        {"bundle.jsonl": spoilt.bundle(), "receipts.jsonl": [OTHER.forged()]},
        3,
        "confirmed",
        "bad_signature",
        flags=selection,
    )
    yield bundled(
        "logged-forgery-is-not-authentic",
        "X1 X2",
        "A bundle with a forgery is not valid, whichever task is selected.",
        spoilt.bundle(),
        1,
        "confirmed",
        "bad_signature",
        flags=f"{selection} --require authentic",
    )
    yield bundled(
        "logged-number",
        "L8 T6",
        "A logged value that is no object is a rejected record, and the bundle holds.",
        Log(GOOD, 7).bundle(),
        3,
        "confirmed",
        "malformed",
    )
    yield bundled(
        "line-with-a-duplicate-name",
        "L8 R6",
        "A line that breaks R6 has no canonical bytes, so it is a mismatch.",
        ONE.bundle([GOOD.respelled(b"{", b'{"issuer": "bank", ').item()]),
        3,
        "claimed",
        "bundle_mismatch malformed",
    )


def _seals() -> Iterator[Case]:
    a, other, b, c = Log(*STORY).entries
    true = seal_over([a, b, c], RUN)
    yield bundled(
        "seals-add-up",
        "L4 L5",
        "A later seal covers its run from the start, and a run may have no receipt.",
        Log(a, RUN, other, b, RUN, "run-3", c, {**true, "count": 3.0}).bundle(),
        0,
        BOTH,
    )
    for name, pins, seal in (
        ("count", "A seal's count must be true, though the log signed it.", {**true, "count": 2}),
        ("digest", "A seal's digest must be true, and is over the ids in log order.", seal_over([b, a, c], RUN)),
        ("omission", "A seal that leaves out a receipt of its run is false.", seal_over([a, b], RUN)),
    ):
        yield bundled(
            f"false-seal-{name}", "L4 L5", pins, Log(a, other, b, c, seal, RUN).bundle(), 3, BOTH, "bundle_mismatch"
        )
    yield bundled(
        "seal-comes-too-early",
        "L4 L5",
        "A seal covers only what is before it.",
        Log(a, b, true, c).bundle(),
        3,
        "confirmed",
        "bundle_mismatch",
    )
    yield bundled(
        "seal-with-an-unknown-member",
        "L4 L8",
        "A seal has exactly its four members.",
        Log(a, b, c, {**true, "final": True}).bundle(),
        3,
        "confirmed",
        "bundle_mismatch malformed",
    )
    untidy = Log(GOOD, GOOD, claim().unsigned(), RUN, passed(run="run-2", note="hello"), "run-2")
    yield bundled(
        "seal-over-untidy-entries",
        "L4 T6",
        "A seal counts repeated, unsigned and rejected records of its run too.",
        untidy.bundle(),
        0,
        "confirmed",
        "malformed",
        flags="--run run-1",
    )
    yield bundled(
        "seal-with-a-negative-count",
        "L4 L8",
        "A seal's count is a whole number from 0.",
        Log(b, {**true, "count": -1}).bundle(),
        3,
        "confirmed",
        "bundle_mismatch malformed",
    )
