"""The published test keys, and the ways to write them. Anyone can derive them, so trust them nowhere."""

from base64 import b64encode, urlsafe_b64encode
from functools import cache
from hashlib import sha256
from typing import Any

import rfc8785
from nacl.signing import SigningKey

SEED_PREFIX = "counterfoil test key: "
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"

# Who is trusted for what, unless a case says otherwise. "stranger" is in no trust file.
SOURCES = {
    "agent": [],
    "helper": [],
    "shop": ["target_system"],
    "bank": ["target_system"],
    "reader": ["durable_record"],
    "judge": ["evaluator"],
    "witness": ["witness"],
    "clerk": ["target_system", "durable_record", "evaluator", "witness"],
}


def b64(data: bytes) -> str:
    return b64encode(data).decode()


def b64u(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def digest(data: bytes) -> str:
    return "sha256:" + sha256(data).hexdigest()


def seed(name: str) -> bytes:
    return sha256((SEED_PREFIX + name).encode()).digest()


@cache
def _key(name: str) -> SigningKey:
    return SigningKey(seed(name))


def sign(name: str, message: bytes) -> bytes:
    return _key(name).sign(message).signature


def public(name: str) -> bytes:
    return bytes(_key(name).verify_key)


def jwk(name: str) -> dict[str, str]:
    return {"kty": "OKP", "crv": "Ed25519", "x": b64u(public(name))}


@cache
def thumbprint(name: str) -> str:
    return b64u(sha256(rfc8785.dumps(jwk(name))).digest())


@cache
def did(name: str) -> str:
    number, text = int.from_bytes(b"\xed\x01" + public(name)), ""
    while number:
        number, digit = divmod(number, 58)
        text = _BASE58[digit] + text
    return "did:key:z" + text


def pem(name: str) -> str:
    return _armour("PUBLIC KEY", bytes.fromhex("302a300506032b6570032100") + public(name))


def private_pem(name: str) -> str:
    return _armour("PRIVATE KEY", bytes.fromhex("302e020100300506032b657004220420") + seed(name))


def openssh(name: str) -> str:
    return "ssh-ed25519 " + b64(b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + public(name)) + f" {name}"


def _armour(label: str, der: bytes) -> str:
    return f"-----BEGIN {label}-----\n{b64(der)}\n-----END {label}-----\n"


def entry(name: str, key_of: str | None = None, **settings: Any) -> dict[str, Any]:
    """An issuer's entry in a trust file."""
    sources = {"sources": SOURCES[name]} if SOURCES.get(name) else {}
    return {"name": name, "key": did(key_of or name), **sources, **settings}


def cast(**changes: dict[str, Any]) -> dict[str, Any]:
    """A trust file for everyone. `shop={"revoked": True}` changes one entry."""
    return {"issuer": [entry(name, **changes.get(name, {})) for name in SOURCES]}
