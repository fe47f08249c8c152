"""RFC 6962 trees, straight from the recursive definitions, and the files that a log hands out."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from tools.kit import keys
from tools.kit.keys import b64, digest
from tools.kit.receipts import RUN, Draft, Json, canonical, id_of, written

ORIGIN = "log.example/receipts"
LOG_KEY, COSIGNER_KEY = 1, 4  # the signature types of a signed note
COSIGNED_AT = 1_772_366_700


def root(entries: Sequence[bytes]) -> bytes:
    if len(entries) < 2:
        return sha256(b"\0" + entries[0] if entries else b"").digest()
    split = _split(entries)
    return sha256(b"\1" + root(entries[:split]) + root(entries[split:])).digest()


def inclusion(index: int, entries: Sequence[bytes]) -> list[bytes]:
    if len(entries) == 1:
        return []
    split = _split(entries)
    if index < split:
        return [*inclusion(index, entries[:split]), root(entries[split:])]
    return [*inclusion(index - split, entries[split:]), root(entries[:split])]


def consistency(old_size: int, entries: Sequence[bytes], whole: bool = True) -> list[bytes]:
    if old_size == len(entries):
        return [] if whole else [root(entries)]
    split = _split(entries)
    if old_size <= split:
        return [*consistency(old_size, entries[:split], whole), root(entries[split:])]
    return [*consistency(old_size - split, entries[split:], False), root(entries[:split])]


def _split(entries: Sequence[bytes]) -> int:
    split = 1
    while split * 2 < len(entries):
        split *= 2
    return split


def key_id(name: str, signer: str, kind: int) -> bytes:
    return sha256(name.encode() + b"\n" + bytes([kind]) + keys.public(signer)).digest()[:4]


def verifier_key(name: str = ORIGIN, signer: str = "log", kind: int = LOG_KEY) -> str:
    return f"{name}+{key_id(name, signer, kind).hex()}+{b64(bytes([kind]) + keys.public(signer))}"


def cosigner_key(name: str) -> str:
    return verifier_key(name, name, COSIGNER_KEY)


def signature_line(text: str, name: str = ORIGIN, signer: str = "log", *, posing_as: str | None = None) -> str:
    signature = keys.sign(signer, text.encode())
    return f"\N{EM DASH} {name} {b64(key_id(name, posing_as or signer, LOG_KEY) + signature)}\n"


def cosignature_line(text: str, name: str, time: int = COSIGNED_AT, *, signed_time: int | None = None) -> str:
    signature = keys.sign(name, f"cosignature/v1\ntime {signed_time or time}\n{text}".encode())
    return f"\N{EM DASH} {name} {b64(key_id(name, name, COSIGNER_KEY) + time.to_bytes(8) + signature)}\n"


def note(text: str, name: str = ORIGIN, signer: str = "log", cosigners: Iterable[str] = ()) -> str:
    return text + "\n" + signature_line(text, name, signer) + "".join(cosignature_line(text, c) for c in cosigners)


def log_entry(origin: str = ORIGIN, signer: str = "log", **settings: Any) -> Json:
    """A log's entry in a trust file."""
    return {"origin": origin, "key": keys.did(signer), **settings}


def trusting(*logs: Json, **changes: Json) -> Json:
    return {**keys.cast(**changes), "log": list(logs)}


def run_of(entry: Json) -> Any:
    return entry.get("transition", {}).get("run_id")


def seal_over(entries: Iterable[Json], run: str) -> Json:
    ids = [id_of(entry) for entry in entries if run_of(entry) == run]
    listing = "".join(f"{id}\n" for id in ids).encode()
    return {"profile": "counterfoil-seal/1", "run_id": run, "count": len(ids), "digest": digest(listing)}


def lines(values: Iterable[Json | bytes]) -> bytes:
    return b"".join((value if isinstance(value, bytes) else written(value)) + b"\n" for value in values)


class Log:
    """A log that signs whatever it is given. A string among the entries stands for a true seal of that run."""

    def __init__(self, *entries: Draft | Json | str, origin: str = ORIGIN, signer: str = "log") -> None:
        self.origin, self.signer = origin, signer
        self.entries: list[Json] = []
        for entry in entries:
            if isinstance(entry, str):
                self.entries.append(seal_over(self.entries, entry))
            else:
                self.entries.append(entry.receipt() if isinstance(entry, Draft) else entry)
        self.leaves = [canonical(entry) for entry in self.entries]

    def up_to(self, size: int) -> "Log":
        return Log(*self.entries[:size], origin=self.origin, signer=self.signer)

    @property
    def text(self) -> str:
        return f"{self.origin}\n{len(self.leaves)}\n{b64(root(self.leaves))}\n"

    def checkpoint(self, *cosigners: str) -> str:
        return note(self.text, self.origin, self.signer, cosigners)

    def header(self, **changes: Any) -> Json:
        return {"profile": "counterfoil-bundle/1", "checkpoint": self.checkpoint(), **changes}

    def bundle(self, entries: Iterable[Json | bytes] | None = None, **header: Any) -> bytes:
        return lines([self.header(**header), *(self.entries if entries is None else entries)])

    def proof(self, index: int) -> list[str]:
        return [b64(node) for node in inclusion(index, self.leaves)]

    def line(self, place: int, /, **changes: Any) -> Json:
        """One line of a run bundle."""
        return {"index": place, "proof": self.proof(place), "entry": self.entries[place], **changes}

    def run_bundle(self, *shown: int | Json | bytes, run: str = RUN, **header: Any) -> bytes:
        body = [self.line(line) if isinstance(line, int) else line for line in shown]
        return lines([self.header(run_id=run, **header), *body])

    def proof_file(self, index: int, *, extra: bytes | None = None, checkpoint: str | None = None) -> bytes:
        head = ["c2sp.org/tlog-proof@v1", f"extra {b64(extra or self.leaves[index])}", f"index {index}"]
        return ("\n".join(head + self.proof(index)) + "\n\n" + (checkpoint or self.checkpoint())).encode()
