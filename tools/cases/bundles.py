"""Whole bundles, run bundles and proof files (rules L1 and L4 to L8)."""

from collections.abc import Iterator
from typing import Any

from tools.kit.case import Case, States, case
from tools.kit.keys import b64, digest
from tools.kit.logs import ORIGIN, Log, lines, note, root, seal_over
from tools.kit.receipts import REFUND, RUN, as_token, attempt, claim, failed, passed, swap, written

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
    yield from _runs()
    yield from _proofs()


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
        ("entry-added", "It has no more than that.", [*entries, resigned]),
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
        ("with-no-checkpoint", "Its checkpoint is a string.", "malformed", {"checkpoint": None}),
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
        "That holds only for the copy in the bundle.",
        {"bundle.jsonl": spoilt.bundle(), "receipts.jsonl": [OTHER.forged()]},
        3,
        "confirmed",
        "bad_signature",
        flags=selection,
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
        ("digest", "So must its digest, which is over the ids in log order.", seal_over([b, a, c], RUN)),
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


def _runs() -> Iterator[Case]:
    def run(name: str, pins: str, data: bytes, codes: str = "bundle_mismatch", states: States = "confirmed") -> Case:
        return bundled(f"run-bundle-{name}", "L6 L8", pins, data, 3, states, codes, flags="--run run-1")

    whole = LOG.run_bundle(0, 2, 3, 4)
    yield bundled(
        "run-bundle",
        "L1 L4 L6",
        "One run's entries with their proofs, and its seal last.",
        whole,
        0,
        "confirmed",
        flags="--run run-1",
        details={"logs": [{"origin": ORIGIN, "size": 7, "covers": "run"}]},
    )
    yield bundled(
        "run-bundle-at-the-trees-edge",
        "L1 L6",
        "The last leaves of a tree have shorter proofs.",
        LOG.run_bundle(1, 5, 6, run="run-2"),
        0,
        {("run-2", "refund"): "confirmed"},
        flags="--partial",
    )
    yield bundled(
        "run-bundle-not-selected",
        "L6",
        "A run bundle hides other runs, so its run must be asked for.",
        whole,
        3,
        "confirmed",
        "bundle_excerpt",
    )
    yield bundled(
        "run-bundle-of-another-run",
        "L6",
        "--run must name its run.",
        whole,
        3,
        {},
        "bundle_excerpt",
        flags="--run run-2",
    )
    yield bundled(
        "run-bundle-mismatch-comes-first",
        "L8",
        "A file gets one code: a mismatch before an excerpt.",
        LOG.run_bundle(0, 2, 4),
        3,
        "confirmed",
        "bundle_mismatch",
    )
    yield bundled(
        "run-bundle-forgery-not-selected",
        "L6 X1",
        "A run bundle is a verified bundle too.",
        Log(GOOD, passed(task="mail").forged(), RUN).run_bundle(0, 1, 2),
        0,
        "confirmed",
        "bad_signature",
        flags="--run run-1 --task refund",
    )
    yield bundled(
        "run-bundle-partial-excuses-no-gap",
        "L6",
        "--partial does not excuse a missing receipt.",
        LOG.run_bundle(2, 3, 4),
        3,
        "confirmed",
        "bundle_mismatch",
        flags="--partial",
    )
    yield run("receipt-left-out", "Every proof holds, but the seal covers one more receipt.", LOG.run_bundle(0, 2, 4))
    yield run("no-seal", "Without its seal, the end may have been cut off.", LOG.run_bundle(0, 2, 3))
    yield case(
        "run-bundle-no-lines",
        "L6",
        "A first line alone shows nothing.",
        {"bundle.jsonl": LOG.run_bundle()},
        3,
        "confirmed",
        "bundle_mismatch",
        flags="--run run-1",
        paths=["bundle.jsonl", "../honest.jsonl"],
    )
    yield run(
        "seal-of-another-run",
        "The seal is of the bundle's run.",
        Log(GOOD, {**seal_over(ONE.entries, RUN), "run_id": "run-2"}).run_bundle(0, 1),
    )
    yield run("two-seals", "Only the last line is a seal.", Log(GOOD, RUN, claim(), RUN).run_bundle(0, 1, 2, 3))
    yield run("wrong-index", "A proof holds only at its own index.", LOG.run_bundle(LOG.line(0, index=1), 2, 3, 4))
    yield run("index-beyond-the-tree", "An index is below the size.", LOG.run_bundle(0, 2, 3, LOG.line(4, index=12)))
    proof = LOG.proof(2)
    for name, pins, wrong in (
        ("wrong-proof", "Each receipt's proof is checked.", [proof[0], b64(bytes(32)), proof[2]]),
        ("short-proof", "A proof reaches the root.", proof[:-1]),
        ("long-proof", "A proof stops at the root.", [*proof, proof[0]]),
        ("loose-base64", "A proof's hashes are strict base64.", [proof[0].rstrip("="), *proof[1:]]),
    ):
        yield run(name, pins, LOG.run_bundle(0, LOG.line(2, proof=wrong), 3, 4))
    a, other, b, c = Log(*STORY).entries
    yield run(
        "seal-not-logged",
        "The seal's own proof is checked, or anyone could write one.",
        LOG.run_bundle(0, 2, LOG.line(4, entry=seal_over([a, b], RUN))),
    )
    # A dishonest log's seal is true of these lines, so only the rule in question can refuse them.
    yield run("out-of-order", "The indexes rise.", Log(a, b, seal_over([b, a], RUN)).run_bundle(1, 0, 2))
    yield run("index-repeated", "They rise strictly.", Log(a, b, seal_over([a, b, b], RUN)).run_bundle(0, 1, 1, 2))
    mixed = {**seal_over([b], RUN), "count": 2, "digest": digest(f"{GOOD.id()}\n{OTHER.id()}\n".encode())}
    yield run(
        "receipt-of-another-run", "Every receipt is of the bundle's run.", Log(b, other, mixed).run_bundle(0, 1, 2)
    )
    yield run(
        "line-with-an-unknown-member",
        "A line has exactly index, proof and entry.",
        Log(b, c, RUN).run_bundle(0, Log(b, c, RUN).line(1, note="hello"), 2),
        "bundle_mismatch malformed",
    )
    yield bundled(
        "run-bundle-with-an-old-seal",
        "L6",
        "A run bundle says nothing of what came after its seal.",
        Log(b, RUN, failed(second=5, key="k1", effect=REFUND)).run_bundle(0, 1),
        0,
        "confirmed",
        flags="--run run-1",
    )


def _proofs() -> Iterator[Case]:
    def proof(
        name: str, pins: str, data: bytes, codes: str = "", states: States = "confirmed", flags: str = "--partial"
    ) -> Case:
        return case(
            f"proof-{name}", "L7 L8", pins, {"receipt.tlog-proof": data}, 3 if codes else 0, states, codes, flags=flags
        )

    good = LOG.proof_file(2)
    yield case(
        "proof-file",
        "L1 L7",
        "A proof file carries one receipt.",
        {"receipt.tlog-proof": good},
        0,
        "confirmed",
        flags="--partial",
        details={"logs": [{"origin": ORIGIN, "size": 7, "covers": "receipt"}]},
    )
    yield proof("in-a-tree-of-one", "In a tree of one entry the proof is empty.", ONE.proof_file(0))
    yield proof("with-crlf", "CRLF is read as LF.", good.replace(b"\n", b"\r\n"))
    yield proof(
        "needs-partial",
        "It shows nothing of the other entries, even with --run.",
        good,
        "bundle_excerpt",
        flags="--run run-1",
    )
    yield proof(
        "of-another-entry",
        "The verifier hashes the receipt itself.",
        LOG.proof_file(3, extra=LOG.leaves[2]),
        "bundle_mismatch",
    )
    yield proof(
        "mismatch-comes-first",
        "A wrong proof is a mismatch, with or without --partial.",
        swap(good, b"index 2", b"index 3"),
        "bundle_mismatch",
        flags="",
    )
    yield proof(
        "index-at-the-size",
        "An index is below the size.",
        swap(ONE.proof_file(0), b"index 0", b"index 1"),
        "bundle_mismatch",
    )
    loose = written(GOOD.receipt())
    yield proof(
        "entry-not-canonical",
        "The entry is canonical, even if the log took it as it was.",
        ONE.proof_file(0, extra=loose, checkpoint=note(f"{ORIGIN}\n1\n{b64(root([loose]))}\n")),
        "bundle_mismatch",
    )
    yield proof(
        "from-an-unknown-log",
        "Its checkpoint is opened like any other.",
        Log(GOOD, signer="stranger").proof_file(0),
        "unknown_log",
    )
    yield proof(
        "of-a-forgery",
        "A proof file is no bundle, so its forgery gives exit 3 whatever is selected.",
        Log(OTHER.forged()).proof_file(0),
        "bad_signature",
        {},
        "--partial --run run-1",
    )
    head, extra, index, *rest = good.split(b"\n")
    for name, pins, parts in (
        ("of-another-version", "The first line is exact.", [head[:-1] + b"2", extra, index, *rest]),
        ("with-no-entry", "The `extra` line is required here.", [head, index, *rest]),
        ("with-no-index", "So is the index.", [head, extra, *rest]),
        ("with-a-misspelt-index", "The index line starts with its name.", [head, extra, b"entry 2", *rest]),
        ("with-a-leading-zero", "The index has one spelling.", [head, extra, b"index 02", *rest]),
        ("with-a-short-hash", "Each hash has 32 bytes.", [head, extra, index, b64(bytes(31)).encode(), *rest[1:]]),
    ):
        yield proof(name, pins, lines(parts[:-1]), "malformed", {})
