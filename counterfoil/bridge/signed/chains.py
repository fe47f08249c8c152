"""Hash chains of foreign receipts, checked across all the inputs of one verification.

As with our own chains, one fault rejects the whole chain, copies count once, and only receipts whose
signature holds take part, so that a forgery beside an honest chain cannot spoil it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct, field

from counterfoil.bridge.reading import Reading
from counterfoil.verify.record import Fault, Record

# These reject a receipt that is still its signer's own.
_AUTHENTIC = frozenset({"outside_validity", "future_timestamp", "source_not_allowed", "target_not_allowed"})


class Link(Struct, kw_only=True):
    record: Record
    content: str  # a digest of the signed bytes: copies share it
    names: tuple[str, ...]  # what the next receipt may give as its link
    prev: str | None
    chain: str | None = None  # the chain's name, where the format gives it one
    seq: int | None = None
    id: str | None = None  # may not be used twice in a chain
    owner: str | None = None  # may not change along a chain
    closes: bool = False  # nothing may follow it
    hints: dict[str, str] = field(default_factory=dict)  # links to it that are known mistakes, with their causes

    @property
    def is_authentic(self) -> bool:
        return self.record.fault is None or self.record.fault.code in _AUTHENTIC


def links_of(reading: Reading) -> list[Link]:
    return [kept for kept in reading.kept if isinstance(kept, Link)]


def reject(links: Iterable[Link], fault: Fault | None) -> None:
    if fault:
        for link in links:
            link.record.reject(fault)


def check_named(readings: Sequence[Reading], *, first_seq: int = 0, must_close: bool = False) -> None:
    """Chains that have names. A chain is all that one issuer signed under a name, in any files and any order."""
    chains: dict[tuple[str, str | None], list[Link]] = defaultdict(list)
    for reading in readings:
        for link in links_of(reading):
            if link.is_authentic:
                chains[link.record.issuer, link.chain].append(link)
    partial = readings[0].choices.partial
    for (issuer, chain), links in chains.items():
        name = f"the chain {chain!r:.100} of {issuer!r}"
        fault = _fault(links, name, first_seq, lambda link: partial)
        if must_close and not (fault or partial or any(link.closes for link in links)):
            fault = Fault("chain_gap", f"the last entry of {name} is missing")
        reject(links, fault)


def check_logs(
    readings: Sequence[Reading], *, restarts: bool = False, may_start_at: Callable[[Link], bool] | None = None
) -> list[list[Link]]:
    """Chains with no names, in which each receipt of a file links to the one before it. Returns them.

    With `restarts`, a receipt with no link starts a new chain. A file may continue another.
    """
    sound: list[Link] = []
    for reading in readings:
        for run in _runs(links_of(reading), restarts):
            reject(run, _order_fault(run))
            sound += [link for link in run if link.is_authentic]
    partial = readings[0].choices.partial
    chains = _joined(sound)
    for links in chains:
        reject(links, _fault(links, "its chain", 0, lambda link: partial or bool(may_start_at and may_start_at(link))))
    return chains


def _runs(log: list[Link], restarts: bool) -> Iterator[list[Link]]:
    starts = [index for index, link in enumerate(log) if index == 0 or (restarts and link.prev is None)]
    for start, end in pairwise([*starts, len(log)]):
        yield log[start:end]


def _order_fault(run: list[Link]) -> Fault | None:
    for before, link in pairwise(run):
        place = f"the receipt at position {link.record.position}"
        if link.prev not in before.names:
            return Fault(
                "chain_broken", f"{place} does not link to the one before it{before.hints.get(link.prev or '', '')}"
            )
    return None


def _joined(links: list[Link]) -> list[list[Link]]:
    """Group the receipts that are copies of each other, link to each other, or link to the same one."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = leaders[above]  # halves the path, so that a long chain takes linear time
            name = leaders[name]
        return name

    for link in links:
        for name in (*link.names, link.prev or link.content):
            leaders[leader(name)] = leader(link.content)
    chains: dict[str, list[Link]] = defaultdict(list)
    for link in links:
        chains[leader(link.content)].append(link)
    return list(chains.values())


def _fault(copies: list[Link], name: str, first_seq: int, may_start_at: Callable[[Link], bool]) -> Fault | None:
    named = {known: link for link in copies for known in link.names}
    links = sorted({link.content: link for link in copies}.values(), key=lambda link: (link.seq or 0, link.content))
    numbered = {link.seq: link for link in links if link.seq is not None}
    if (seq := _repeated(link.seq for link in links)) is not None:
        return Fault("chain_fork", f"{name} has two different receipts at sequence number {seq}")
    if not numbered and (prev := _repeated(_place(link, named) for link in links)) is not None:
        where = f"after {prev[:24]}" if prev else "at its start"
        return Fault("chain_fork", f"{name} has two different receipts {where}")
    if (id := _repeated(link.id for link in links)) is not None:
        return Fault("chain_broken", f"{name} uses the id {id!r:.100} twice")
    if len({link.owner for link in links}) > 1:
        return Fault("chain_broken", f"{name} changes its issuer along the way")
    if numbered and (complaint := _numbering_complaint(links, numbered, named, first_seq)):
        return Fault("chain_broken", f"in {name}, {complaint}")
    for link in links:
        if link.prev is not None and link.prev not in named and not may_start_at(link):
            missing = f"the receipt {link.prev[:24]}" if link.seq is None else f"number {link.seq - 1}"
            return Fault("chain_gap", f"{missing} of {name} is missing, or was rejected")
    return None


def _place(link: Link, named: dict[str, Link]) -> str:
    """What it follows, by one name however the link is spelt."""
    return named[link.prev].content if link.prev in named else link.prev or ""


def _numbering_complaint(
    links: list[Link], numbered: dict[int, Link], named: dict[str, Link], first_seq: int
) -> str | None:
    if len(numbered) < len(links):
        return "only some of the receipts are numbered"
    for seq, link in numbered.items():
        before, linked = numbered.get(seq - 1), named.get(link.prev or "")
        if (link.prev is None) != (seq == first_seq):
            return f"number {seq} has {'no link' if link.prev is None else 'a link'}, and the first is {first_seq}"
        if linked and linked.seq != seq - 1:
            return f"number {seq} links to number {linked.seq}"
        if before and not linked:
            return f"number {seq} does not link to the receipt before it"
        if link.closes and link is not links[-1]:
            return f"number {seq} closes the chain, and another follows it"
    return None


def _repeated(values: Iterable[int | str | None]) -> str | None:
    """The least value that occurs twice, so that the message does not depend on the order of the files."""
    twice = [str(value) for value, count in Counter(values).items() if count > 1 and value is not None]
    return min(twice, default=None)
