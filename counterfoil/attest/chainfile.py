"""A JSON Lines file of chained receipts, which separate processes can extend in turn."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from counterfoil.schema.canonical import parse_json
from counterfoil.schema.errors import CannotCheck, Rejected, malformed
from counterfoil.schema.jws import Signer
from counterfoil.schema.receipt import Receipt
from counterfoil.schema.text import wide_encoding

Heads = dict[tuple[str, str], tuple[int, str]]  # by issuer and chain id: the last seq, and that receipt's id


def extend(path: Path, receipts: Iterable[Receipt], signer: Signer, warn: Callable[[str], None]) -> list[Receipt]:
    """Sign each receipt as the next of its run's chain, and append them durably before returning them."""
    path.touch()
    with FileLock(f"{path.resolve()}.lock"), path.open("r+b") as file:
        data = file.read()
        if wide_encoding(data[:4]):
            raise CannotCheck(f"{path}: it is UTF-16, which cannot be appended to; save it as UTF-8")
        kept = _acknowledged(data)
        heads = _heads(kept, path)
        signed = [_link(receipt, heads).signed_by(signer) for receipt in receipts]
        if len(kept) < len(data):
            warn(f"{path}: dropped the {len(data) - len(kept)} bytes of a last line that was never finished")
        file.seek(len(kept))
        file.truncate()
        separator = b"\n" if kept and not kept.endswith(b"\n") else b""
        file.write(separator + b"".join(receipt.to_json() + b"\n" for receipt in signed))
        file.flush()
        os.fsync(file.fileno())
    return signed


def _acknowledged(data: bytes) -> bytes:
    """Without a last line that a crash cut short. One that only lacks its line end is whole, and stays."""
    start = data.rfind(b"\n") + 1
    if data[start : start + 1] == b"{":
        try:
            parse_json(data[start:], strict=False)
        except Rejected:
            return data[:start]
    return data


def _heads(data: bytes, path: Path) -> Heads:
    heads: Heads = {}
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1):
        if not line.strip():
            continue
        try:
            receipt = Receipt.from_json(line)
        except Rejected as fault:
            raise CannotCheck(f"{path}:{number}: {fault.message}; nothing was appended") from None
        if link := receipt._members.chain:
            seq, prev = heads.get((receipt.issuer, link.id), (-1, None))
            if (link.seq, link.prev) != (seq + 1, prev):
                raise CannotCheck(f"{path}:{number}: it does not follow its chain's last receipt; nothing was appended")
            heads[receipt.issuer, link.id] = link.seq, receipt.id
    return heads


def _link(receipt: Receipt, heads: Heads) -> Receipt:
    body = parse_json(receipt.body)
    if "chain" in body:
        raise malformed("a body that is to be chained must not have a chain member")
    seq, prev = heads.get((receipt.issuer, receipt.run_id), (-1, None))
    linked = Receipt.from_dict({**body, "chain": {"id": receipt.run_id, "seq": seq + 1, "prev": prev}})
    heads[receipt.issuer, receipt.run_id] = seq + 1, linked.id
    return linked
