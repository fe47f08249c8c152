"""Checking the shape of a settings file (trust, contract, map), with errors that name the place."""

import re
from contextlib import suppress
from typing import TypeVar

import msgspec

from counterfoil.schema.body import explain
from counterfoil.schema.errors import CannotCheck

T = TypeVar("T")


def read_settings(value: object, shape: type[T]) -> T:
    """Convert parsed TOML or JSON to `shape`. Entries are numbered from 1, as a person counts them."""
    try:
        converted = msgspec.convert(value, shape)
        with suppress(TypeError, RecursionError):  # a value that is not JSON is for its reader to refuse
            msgspec.json.encode(converted)  # finds an unpaired surrogate, which no report could hold
        return converted
    except msgspec.ValidationError as error:
        message = explain(error).replace("member", "setting")
        message = re.sub(r"\[(\d+)\]\.?", lambda index: f" {int(index[1]) + 1}, ", message)
        raise CannotCheck(message.replace(", :", ":")) from None
    except UnicodeError:
        raise CannotCheck("a string holds an unpaired surrogate") from None
