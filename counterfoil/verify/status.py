"""The checks on a record that depend on other records, or on the reader's consent (rules T5, T7, H1, H2)."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from counterfoil.schema.body import TESTIMONY, Chain
from counterfoil.verify.record import Fault, Record


def accept_unsigned(records: Iterable[Record]) -> None:
    """Rule T5."""
    for record in records:
        if record.status == "ignored":
            record.status = "accepted"


def require_anchors(records: Sequence[Record], anchoring_inputs: Collection[int]) -> None:
    """Rule T7. A signed failure needs no anchor: leaving it out of the log must not silence it."""
    anchored = {record.id for record in records if record.input in anchoring_inputs}
    unlogged = Fault("not_anchored", "a log is required, and no verified bundle or proof holds this receipt")
    unsigned = Fault("not_anchored", "a log is required, and unsigned evidence cannot be in one")
    for record in records:
        if record.status == "accepted" and record.source != TESTIMONY:
            if not record.signed:
                record.reject(unsigned)
            elif record.stage == "confirmed" and record.id not in anchored:
                record.reject(unlogged)


def check_chains(records: Iterable[Record], *, partial: bool) -> None:
    """Rules H1 and H2. One fault rejects the whole chain."""
    chains: dict[tuple[str, str], list[tuple[Chain, Record]]] = defaultdict(list)
    for record in records:
        if record.chain:
            chains[record.issuer, record.chain.id].append((record.chain, record))
    for (issuer, chain_id), links in chains.items():
        if fault := _chain_fault(links, f"the chain {chain_id!r} of {issuer!r}", partial):
            for _, record in links:
                record.reject(fault)


def _chain_fault(links: list[tuple[Chain, Record]], name: str, partial: bool) -> Fault | None:
    ids = {link.seq: record.id for link, record in links}
    forked = [link.seq for link, record in links if ids[link.seq] != record.id]
    if forked:
        return Fault("chain_fork", f"{name} has two different receipts at seq {min(forked)}")
    broken = [link.seq for link, _ in links if ids.get(link.seq - 1, link.prev) != link.prev]
    if broken:
        return Fault("chain_broken", f"in {name}, seq {min(broken)} does not link to the receipt before it")
    if not partial and max(ids) >= len(ids):
        first = next(seq for seq in range(len(ids) + 1) if seq not in ids)
        return Fault("chain_gap", f"{name} reaches seq {max(ids)}, but seq {first} is missing")
    return None
