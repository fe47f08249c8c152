"""Run bundles and proof files (rules L6 to L8)."""

from collections.abc import Iterator

from tools.cases.bundles import GOOD, LOG, ONE, OTHER, STORY, bundled
from tools.kit.case import Case, States, case
from tools.kit.keys import b64, digest
from tools.kit.logs import ORIGIN, Log, lines, note, root, seal_over
from tools.kit.receipts import REFUND, RUN, claim, failed, passed, swap, written


def cases() -> Iterator[Case]:
    yield from _runs()
    yield from _proofs()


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
    yield run("index-repeated", "No index comes twice.", Log(a, b, seal_over([a, b, b], RUN)).run_bundle(0, 1, 1, 2))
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
    for count, codes in ((64, "bundle_mismatch"), (65, "bundle_mismatch too_large")):
        yield run(
            f"proof-of-{count}-hashes",
            "A line's proof is too large only past 64 hashes.",
            LOG.run_bundle(0, 2, LOG.line(3, proof=[proof[0]] * count), 4),
            codes,
        )
    yield run(
        "negative-index",
        "An index is a whole number from 0.",
        LOG.run_bundle(LOG.line(0, index=-1), 2, 3, 4),
        "bundle_mismatch malformed",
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
    yield proof(
        "with-stray-spaces",
        "Spaces after a line, and blank lines around the whole, are dropped.",
        b"\n" + good.replace(b"\n", b" \n") + b"\n",
    )
    yield proof("with-crlf", "CRLF is read as LF.", good.replace(b"\n", b"\r\n"))
    yield proof(
        "needs-partial",
        "A proof file shows nothing of the other entries, even with --run.",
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
        "A proof file's checkpoint is opened like any other.",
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
        ("with-no-index", "A proof file has an index line.", [head, extra, *rest]),
        ("with-a-misspelt-index", "The index line starts with its name.", [head, extra, b"entry 2", *rest]),
        ("with-a-misspelt-entry", "The entry's line starts with `extra`.", [head, b"other" + extra[5:], index, *rest]),
        ("with-only-an-entry", "A proof file goes on after its entry.", [head, extra, b""]),
        ("with-only-a-first-line", "A proof file goes on after its first line.", [head, b""]),
        ("with-a-leading-zero", "The index has one spelling.", [head, extra, b"index 02", *rest]),
        ("with-a-short-hash", "Each hash has 32 bytes.", [head, extra, index, b64(bytes(31)).encode(), *rest[1:]]),
    ):
        yield proof(name, pins, lines(parts[:-1]), "malformed", {})
    for count, code, states in ((64, "bundle_mismatch", "confirmed"), (65, "too_large", {})):
        yield proof(
            f"of-{count}-hashes",
            "A proof file is too large only past 64 hashes.",
            lines([head, extra, index, *[rest[0]] * count, *rest[3:-1]]),
            code,
            states,
        )
