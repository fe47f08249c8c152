"""Ed25519 keys and signatures on which libraries disagree. The arithmetic on points is libsodium's."""

from hashlib import sha512

from nacl.bindings import crypto_core_ed25519_add, crypto_scalarmult_ed25519_base_noclamp

from tools.kit import keys

ORDER = 2**252 + 27742317777372353535851937790883648493
_PRIME = 2**255 - 19


def _encode(number: int) -> bytes:
    return number.to_bytes(32, "little")


def _multiples(point: bytes) -> list[bytes]:
    found = [point]
    while found[-1] != IDENTITY:
        found.append(crypto_core_ed25519_add(found[-1], point))
    return found


IDENTITY = _encode(1)
ORDER_8 = bytes.fromhex("c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a")
SMALL_ORDER = _multiples(ORDER_8)
LOOSE_IDENTITY = _encode(_PRIME + 1)
OFF_THE_CURVE = _encode(2)


def of_mixed_order(point: bytes) -> bytes:
    return crypto_core_ed25519_add(point, ORDER_8)


def with_large_s(name: str, message: bytes) -> bytes:
    signature = keys.sign(name, message)
    return signature[:32] + _encode(int.from_bytes(signature[32:], "little") + ORDER)


def with_identity_r(name: str, message: bytes) -> bytes:
    """It satisfies the equation, with or without the cofactor."""
    return _signature(name, message, 0, IDENTITY)


def with_mixed_r(name: str, message: bytes) -> bytes:
    """It satisfies the equation only with the cofactor."""
    return _signature(name, message, 7, of_mixed_order(crypto_scalarmult_ed25519_base_noclamp(_encode(7))))


def with_chosen_r(name: str, message: bytes) -> bytes:
    """A good signature that no deterministic signer would make."""
    return _signature(name, message, 7, crypto_scalarmult_ed25519_base_noclamp(_encode(7)))


def _signature(name: str, message: bytes, nonce: int, r: bytes) -> bytes:
    secret = int.from_bytes(sha512(keys.seed(name)).digest()[:32], "little") & (2**254 - 8) | 2**254
    challenge = int.from_bytes(sha512(r + keys.public(name) + message).digest(), "little")
    return r + _encode((nonce + challenge * secret) % ORDER)
