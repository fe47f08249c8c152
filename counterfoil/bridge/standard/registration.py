"""COSE Receipts (RFC 9942): a log's signature on the root of a tree, and the path to it from one entry.

A receipt shows that a statement was registered. It says nothing of whether the statement is true.
"""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from counterfoil.bridge.standard.sign1 import PROOFS, TREE_KIND, Sign1, decode_one, is_array
from counterfoil.schema import limits
from counterfoil.schema.errors import Rejected, malformed, too_large
from counterfoil.schema.keys import PublicKey
from counterfoil.verify import merkle
from counterfoil.verify.trust import Trust

_RFC_9162, _CCF = 1, 2
_INCLUSION = -1


def check_receipt(receipt: Sign1, entry: bytes, trust: Trust, signer: PublicKey | None) -> None:
    """Raises `Rejected` unless a trusted key signed the root. `signer` is the key of the statement itself."""
    kind, root = receipt.key_kind(), root_of(receipt, entry)
    # A receipt gives a statement no right that it lacked, so its log may be trusted as an issuer, with --key.
    keys = [*(log.key.key for log in trust.logs), *(issuer.key for issuer in trust.issuers if not issuer.revoked)]
    if any(receipt.is_signed_by(key, root) for key in keys):
        return
    if all(key == signer or key.kind != kind for key in keys):
        raise Rejected("unknown_log", f"its receipt is signed with a {kind} key of a log that is not trusted")
    raise Rejected("bundle_mismatch", "its receipt's proof does not lead to a root that a trusted log signed")


def root_of(receipt: Sign1, entry: bytes) -> bytes:
    tree, proofs = receipt.header.get(TREE_KIND), receipt.unprotected.get(PROOFS)
    if type(tree) is not int or tree not in (_RFC_9162, _CCF):
        raise Rejected("unsupported_profile", f"its receipt is for a kind of tree that is not known, {tree!r:.40}")
    paths: Any = proofs.get(_INCLUSION) if isinstance(proofs, Mapping) else None
    if not is_array(paths) or not paths:
        raise malformed("its receipt has no inclusion proof")
    roots = {(_rfc_9162_root if tree == _RFC_9162 else _ccf_root)(decode_one(path), entry) for path in paths}
    if receipt.payload is not None:
        roots.add(receipt.payload)
    if len(roots) > 1:
        raise Rejected("bundle_mismatch", "its receipt's proof does not lead to the receipt's own root")
    return roots.pop()


def _rfc_9162_root(proof: Any, entry: bytes) -> bytes:
    match proof:
        case [int(size), int(index), [*path]] if all(isinstance(node, bytes) for node in _bounded(path)):
            try:
                return merkle.root_from_inclusion(index, size, merkle.leaf_hash(entry), path)
            except ValueError as error:
                raise Rejected("bundle_mismatch", f"in its receipt, {error}") from None
    raise malformed("its receipt's proof is not [tree size, leaf index, hashes]")


def _ccf_root(proof: Any, entry: bytes) -> bytes:
    """CCF's tree has no prefix bytes. A leaf is three hashes long and a node two, so neither can pose as the other."""
    match proof:
        case {1: [bytes(writes), str(evidence), bytes(data)], 2: [*path]} if len(writes) == 32:
            if data != entry:
                raise Rejected("bundle_mismatch", "its receipt is for another statement")
            root = sha256(writes + sha256(evidence.encode()).digest() + data).digest()
            for step in _bounded(path):
                match step:
                    case [bool(on_left), bytes(sibling)] if len(sibling) == 32:
                        root = sha256(sibling + root if on_left else root + sibling).digest()
                    case _:
                        raise malformed("a step of its receipt's proof is not [is_left, hash]")
            return root
    raise malformed("its receipt's proof is not a CCF leaf and path")


def _bounded(path: list[Any]) -> list[Any]:
    if len(path) > limits.PROOF_HASHES:
        raise too_large(f"its receipt's proof has more than {limits.PROOF_HASHES} hashes")
    return path
