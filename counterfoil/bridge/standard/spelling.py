"""How the standards spell bytes. They allow more spellings than our own profile does."""

import binascii
import re

from counterfoil.schema.errors import malformed

_TO_STANDARD = str.maketrans("-_", "+/")


def any_base64(text: str, what: str) -> bytes:
    """Either alphabet, padded or not. The error does not quote `text`, which may be a secret."""
    digits = text.rstrip("=").translate(_TO_STANDARD)
    try:
        return binascii.a2b_base64(digits + "=" * (-len(digits) % 4), strict_mode=True)
    except ValueError:
        raise malformed(f"{what} is not base64") from None


def hex_bytes(text: object, size: int, what: str) -> bytes:
    """In either case, with or without 0x."""
    if not isinstance(text, str) or not re.fullmatch(f"(0x)?[0-9a-fA-F]{{{2 * size}}}", text):
        raise malformed(f"{what} is not {size} bytes in hex")
    return bytes.fromhex(text.removeprefix("0x"))
