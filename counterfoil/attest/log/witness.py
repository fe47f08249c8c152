"""A client of the witness protocol (c2sp.org/tlog-witness), and the cosignatures that it has gathered."""

import logging
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from counterfoil.attest.log.signing import Checkpoints, Signed, read_signed
from counterfoil.attest.log.tree import Tree
from counterfoil.schema import limits
from counterfoil.schema.encoding import b64_encode
from counterfoil.schema.errors import CannotCheck, Rejected
from counterfoil.verify.note import COSIGNER, Note, NoteKey, SignatureLine

TIMEOUT_SECONDS = 30
_TRIES = 5
_logger = logging.getLogger("counterfoil.log")


class Witness(NamedTuple):
    key: NoteKey
    url: str

    def __str__(self) -> str:
        return f"the witness {self.key.name!r} at {self.url}"


class _Overtaken(CannotCheck):
    """The witness has meanwhile been shown a larger checkpoint of this same tree."""


def read_witnesses(given: Mapping[str, str], quorum: int | None) -> tuple[list[Witness], int]:
    witnesses: list[Witness] = []
    for text, url in given.items():
        try:
            key, parts = NoteKey.parse(text), urlsplit(url)
            if key.kind != COSIGNER:
                raise ValueError("its key is not a cosigner's key (type 4)")
            if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[^!-~]|[@?#]", url):
                raise ValueError("its URL must be http or https, in ASCII, with no user name and no query")
        except ValueError as error:
            raise CannotCheck(f"witness {len(witnesses) + 1}: {error}") from None
        witnesses.append(Witness(key, url.rstrip("/").removesuffix("/add-checkpoint")))
    if len({witness.key.key for witness in witnesses}) < len(witnesses):
        raise CannotCheck("each witness must have a key of its own")
    if quorum is not None and not 0 <= quorum <= len(witnesses):
        raise CannotCheck(f"the quorum is {quorum}, and there are {len(witnesses)} witnesses")
    return witnesses, len(witnesses) if quorum is None else quorum


class Cosignatures:
    def __init__(self, tree: Tree, checkpoints: Checkpoints, witnesses: list[Witness], quorum: int) -> None:
        self._tree, self._checkpoints, self.witnesses, self._quorum = tree, checkpoints, witnesses, quorum

    def covering(self, size: int) -> Signed:
        """A checkpoint of at least `size` entries, with as many cosignatures as can be had.

        A proof is as good under an older checkpoint, so one that was cosigned is preferred to a newer one.
        """
        if self.witnesses:
            return self.current()
        stored = self._stored(self._tree, size)
        _, best = self._checkpoints.survey(stored)
        for older in stored:
            if _signers(older) > _signers(best):
                best = older
        return best if best.size >= size else self.current()

    def current(self, *others: Signed) -> Signed:
        """A checkpoint of every entry so far, cosigned by the witnesses, and by any that did so before."""
        for _ in range(_TRIES - 1):
            try:
                return self._gather(self._checkpoints.current(others))
            except _Overtaken:
                continue
        return self._gather(self._checkpoints.current(others))

    def _gather(self, signed: Signed) -> Signed:
        lines, failures = [], list[CannotCheck | Rejected]()
        for witness in self.witnesses:
            try:
                lines.append(self._ask(witness, signed))
            except (CannotCheck, Rejected) as error:
                failures.append(error)
        cosigned = self._keep(signed, lines) if lines else _joined(signed, self._stored(self._tree, signed.size), [])
        for failure in failures:
            # No quorum excuses a witness that has seen another history.
            if isinstance(failure, Rejected):
                raise failure
        if len(lines) < self._quorum:
            kind = _Overtaken if any(isinstance(failure, _Overtaken) for failure in failures) else CannotCheck
            causes = "; ".join(map(str, failures))
            raise kind(f"{len(lines)} of the {self._quorum} witnesses needed have cosigned: {causes}")
        for failure in failures:
            _logger.warning("%s", failure)
        if not self.witnesses and len(cosigned.note.lines) == 1 and self._stored(self._tree, 0):
            _logger.warning("this checkpoint is newer than the last one that was cosigned, and no witness was named")
        return cosigned

    def _ask(self, witness: Witness, signed: Signed) -> SignatureLine:
        """Start from size 0, and let the witness say where it stands. So there is no state to lose."""
        old = 0
        for _ in range(_TRIES):
            proof = "".join(b64_encode(node) + "\n" for node in self._tree.prove_growth(old, signed.size))
            status, answer = _post(witness, f"old {old}\n{proof}\n{signed.note}".encode())
            if status == 200:
                return _cosignature(witness, signed.note.text, answer)
            seen = int(answer) if status == 409 and re.fullmatch(r"[0-9]{1,19}\n?", answer) else None
            if status == 422 or (status == 409 and old == signed.size and seen in (old, None)):
                raise Rejected(
                    "log_fork", f"{witness} cosigned {old} entries of this log, which these {signed.size} do not extend"
                )
            if seen is None:
                hint = f"; has it been given the key {self._checkpoints.key}?" if status in (403, 404) else ""
                raise CannotCheck(f"{witness} answered {status} {answer.strip()[:200]!r}{hint}")
            if seen > signed.size:
                if seen > (size := self._tree.head().size):
                    raise Rejected("log_rollback", f"{witness} cosigned {seen} entries of this log, which has {size}")
                break
            old = seen
        raise _Overtaken(f"{witness} keeps being shown other checkpoints first")

    def _keep(self, signed: Signed, lines: list[SignatureLine]) -> Signed:
        with self._tree.database.write() as tx:
            stored = self._stored(Tree(self._tree.database, tx), 0)
            cosigned = _joined(signed, stored, lines)
            for old in stored:  # one that is no larger and has no other cosigner would never be chosen again
                if old.size == signed.size or (old.size < signed.size and _signers(old) <= _signers(cosigned)):
                    tx.execute("DELETE FROM log_cosigned WHERE size = ?", (old.size,))
            tx.insert("log_cosigned", [(cosigned.size, cosigned.to_bytes())])
        return cosigned

    def _stored(self, tree: Tree, size: int) -> list[Signed]:
        """The cosigned checkpoints of at least `size` entries, largest first."""
        rows = tree.rows("SELECT checkpoint FROM log_cosigned WHERE size >= ? ORDER BY size DESC", (size,))
        stored = [read_signed(data, self._checkpoints.key, "the table log_cosigned") for (data,) in rows]
        return [signed for signed in stored if signed.size >= size]


def _signers(signed: Signed) -> set[tuple[str, bytes]]:
    return {(line.name, line.key_id) for line in signed.note.lines}


def _joined(signed: Signed, stored: list[Signed], new: list[SignatureLine]) -> Signed:
    """One line for each key, the newest winning."""
    earlier = [line for other in stored if other.note.text == signed.note.text for line in other.note.lines]
    lines = {(line.name, line.key_id): line for line in (*signed.note.lines, *earlier, *new)}
    return signed._replace(note=Note(signed.note.text, tuple(lines.values())))


def _cosignature(witness: Witness, text: str, answer: str) -> SignatureLine:
    """Lines of other keys often come along. They cannot be checked, so they are dropped."""
    try:
        note = Note.parse(f"{text}\n{answer}")
        if note.text != text or not note.signers([witness.key]):
            raise ValueError("it has no line of that key")
    except ValueError as error:
        raise CannotCheck(f"{witness} gave no valid cosignature: {error}") from None
    return next(line for line in note.lines if (line.name, line.key_id) == (witness.key.name, witness.key.id))


def _post(witness: Witness, body: bytes) -> tuple[int, str]:
    from http.client import HTTPException
    from urllib import request

    # With only these handlers, a redirect is not followed, and an error status is just an answer.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    asking = request.Request(f"{witness.url}/add-checkpoint", body, {"Content-Type": "text/plain; charset=utf-8"})
    try:
        with opener.open(asking, timeout=TIMEOUT_SECONDS) as response:
            return response.status, response.read(limits.WITNESS_ANSWER_BYTES).decode("utf-8", "replace")
    except (OSError, HTTPException, ValueError) as error:
        raise CannotCheck(f"{witness} did not answer: {getattr(error, 'reason', error)}") from None
