"""Text encodings of bytes. Each value has one spelling, and the decoders refuse any other."""

import binascii
from hashlib import sha256

_FROM_URL = bytes.maketrans(b"-_+/=", b"+/!!!")
# By length modulo 4: the padding that was left off, and the last characters whose spare bits are zero.
_PADDING = (b"", b"", b"==", b"=")
_CLEAN_ENDINGS = (b"", b"", b"AQgw", b"AEIMQUYcgkosw048")
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"


def digest(data: bytes) -> str:
    return "sha256:" + sha256(data).hexdigest()


def b64u_encode(data: bytes) -> bytes:
    """URL-safe base64 without padding."""
    return binascii.b2a_base64(data).replace(b"+", b"-").replace(b"/", b"_").rstrip(b"=\n")


def b64u_decode(text: bytes | str) -> bytes:
    """The inverse of `b64u_encode`. Raises ValueError for any other spelling."""
    data = text.encode("ascii") if isinstance(text, str) else text
    spare = len(data) % 4
    if spare and data[-1] not in _CLEAN_ENDINGS[spare]:
        raise ValueError("the last character is not one that base64url would write")
    return binascii.a2b_base64(data.translate(_FROM_URL) + _PADDING[spare], strict_mode=True)


def b64_encode(data: bytes) -> str:
    """Standard base64 with padding."""
    return binascii.b2a_base64(data, newline=False).decode("ascii")


def b64_decode(text: str) -> bytes:
    """The inverse of `b64_encode`. Raises ValueError for any other spelling."""
    data = binascii.a2b_base64(text, strict_mode=True)
    if b64_encode(data) != text:
        raise ValueError("not the way base64 writes these bytes")
    return data


def base58_encode(data: bytes) -> str:
    number, digits = int.from_bytes(data), ""
    while number:
        number, digit = divmod(number, 58)
        digits = _BASE58[digit] + digits
    return "1" * (len(data) - len(data.lstrip(b"\0"))) + digits


def base58_decode(text: str) -> bytes:
    """Takes quadratic time, so bound the length first. Raises ValueError outside the alphabet."""
    number = 0
    for character in text:
        if character not in _BASE58:
            raise ValueError(f"{character!r} is not a base58 digit")
        number = number * 58 + _BASE58.index(character)
    return bytes(len(text) - len(text.lstrip("1"))) + number.to_bytes((number.bit_length() + 7) // 8)
