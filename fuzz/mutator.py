"""Changes that keep a file's outer layers whole, so that the parser of the innermost one is reached.

A file is taken apart as JSON, CBOR, a zip archive, base64 or Bech32, to any depth. One part is changed,
and the layers are put back.
"""

import base64
import io
import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from random import Random
from typing import Any

import bech32
import cbor2
import rfc8785

from tests.harness.samples import zipped

ODD_VALUES = (
    *(None, True, False, 0, 1, -1, 100, 2**53, 2**64, 10**400, 1.0, -0.5, 1e308, float("nan")),
    *("", " ", "x", "0", "\0", "\ud800", "é\U0001f680", "0" * 64, "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z"),
    *([], [None], [[]], [{}], ["x"], {}, {"": None}, {"x": {}}),
)
_WORD = re.compile(rb"[A-Za-z0-9+/_-]{16,}=*")
_NOT_THIS_LAYER = (ValueError, TypeError, RecursionError, cbor2.CBORError, zipfile.BadZipFile, NotImplementedError)


class Mutator:
    """`scramble` changes raw bytes. The members of the seeds, and `words`, are spliced into other files."""

    def __init__(
        self, seeds: Iterable[bytes], words: Iterable[str], scramble: Callable[[bytes], bytes], chance: Random
    ) -> None:
        self._seeds, self._words, self._scramble, self._chance = list(seeds), sorted(words), scramble, chance
        self._members: dict[Any, list[Any]] = defaultdict(list)
        for seed in self._seeds:
            with suppress(*_NOT_THIS_LAYER):
                for name, member in _members(_json_values(seed)):
                    self._members[name].append(member)
        self._names = [*self._members, *self._words]

    def mutate(self, data: bytes) -> bytes:
        if self._chance.random() < 0.85:
            for layer in (self._in_json, self._in_cbor, self._in_zip, self._in_text):
                with suppress(*_NOT_THIS_LAYER):
                    return layer(data)
        return self._scramble(data)

    def _in_json(self, data: bytes) -> bytes:
        values = list(map(_rehashed, self._changed_part(_json_values(data))))
        text = "\n".join(json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in values)
        return text.encode("utf-8", "backslashreplace")

    def _in_cbor(self, data: bytes) -> bytes:
        if data[:1] < b"\x80":
            raise ValueError("no array, map or tag")
        stream, values = io.BytesIO(data), []
        while stream.tell() < len(data):
            values.append(cbor2.load(stream))
        return b"".join(cbor2.dumps(value, canonical=True) for value in self._changed_part(values))

    def _in_zip(self, data: bytes) -> bytes:
        if not data.startswith(b"PK"):
            raise ValueError("no archive")
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                members = {name: archive.read(name) for name in archive.namelist()}
            return zipped(self._changed_part(members).items(), method=0)
        except Exception as error:  # zipfile raises many kinds on a damaged archive
            raise ValueError(error) from None

    def _in_text(self, data: bytes) -> bytes:
        words, roll = list(_WORD.finditer(data)), self._chance.random()
        if words and roll < 0.6:
            word = self._chance.choice(words)
            changed = self._in_bech32(word[0]) if word[0].startswith(b"ln") else self._in_base64(word[0])
            return data[: word.start()] + changed + data[word.end() :]
        lines = data.split(b"\n")
        if len(lines) > 1 and roll < 0.8:
            donor = self._chance.choice(self._chance.choice(self._seeds).split(b"\n"))
            place = self._chance.randrange(len(lines))
            lines[place : place + self._chance.randrange(2)] = [donor] * self._chance.randrange(3)
            return b"\n".join(lines)
        return self._scramble(data)

    def _in_base64(self, word: bytes) -> bytes:
        changed = self.mutate(base64.urlsafe_b64decode(word + b"=="))
        is_standard = re.search(rb"[+/=]", word) or (len(word) % 4 == 0 and self._chance.random() < 0.5)
        return base64.b64encode(changed) if is_standard else base64.urlsafe_b64encode(changed).rstrip(b"=")

    def _in_bech32(self, word: bytes) -> bytes:
        prefix, _, digits = word.decode().rpartition("1")
        groups = self._scramble(bytes(map(bech32.CHARSET.index, digits[:-6])))
        return bech32.bech32_encode(prefix, [group % 32 for group in groups]).encode()

    def _changed(self, value: Any, name: Any) -> Any:
        roll = self._chance.random()
        if isinstance(value, cbor2.CBORTag):
            return cbor2.CBORTag(value.tag, self._changed(value.value, name))
        if isinstance(value, Mapping | list | tuple) and roll < 0.9:
            return self._changed_part(value)
        if isinstance(value, bytes) and roll < 0.8:
            return self.mutate(value)
        if isinstance(value, str) and roll < (0.8 if len(value) > 100 else 0.3):
            return self.mutate(value.encode("utf-8", "replace")).decode("utf-8", "replace")
        if type(value) is int and roll < 0.4:
            return value + self._chance.choice((-1, 1))
        return self._another(name)

    def _changed_part(self, whole: Any) -> Any:
        """A copy of a map or an array with one part added, removed or changed. Large parts are changed more often."""
        is_map, roll = isinstance(whole, Mapping), self._chance.random()
        copy: Any = dict(whole) if is_map else list(whole)
        steps = list(copy if is_map else range(len(copy)))
        if is_map and (roll < 0.12 or not steps):
            name = self._chance.choice(self._names if all(type(step) is str for step in steps) else range(-2, 400))
            copy[name] = self._another(name)
        elif roll < 0.06 or not steps:
            copy.insert(self._chance.randint(0, len(steps)), self._chance.choice([*copy, self._another(None)]))
        else:
            [step] = self._chance.choices(steps, [len(repr(copy[step])) ** 0.5 for step in steps])
            if roll > 0.93:
                del copy[step]
            else:
                copy[step] = self._changed(copy[step], step if is_map else None)
        return copy

    def _another(self, name: Any) -> Any:
        return self._chance.choice(self._chance.choice([ODD_VALUES, self._words, self._members[name] or ODD_VALUES]))


def _json_values(data: bytes) -> list[Any]:
    if data.lstrip()[:1] not in (b"{", b"["):
        raise ValueError("no object or array")
    try:
        return [json.loads(data)]
    except ValueError:
        return [json.loads(line) for line in data.splitlines()]


def _members(value: Any) -> Iterator[tuple[str | None, Any]]:
    """Every part of a value, with its name. An element of an array has none."""
    if isinstance(value, dict | list):
        for name, member in value.items() if isinstance(value, dict) else ((None, item) for item in value):
            yield name, member
            yield from _members(member)


def _rehashed(value: Any) -> Any:
    """Two formats check a digest of the content before its signature."""
    match value:
        case {"receipt_id": _, "receipt_type": _}:
            content = {name: member for name, member in value.items() if name not in ("receipt_id", "signatures")}
            return {**value, "receipt_id": sha256(b"APS-RECEIPT-ID-V1\0" + rfc8785.dumps(content)).hexdigest()}
        case {"verification_hash": _, "payload": payload}:
            return {**value, "verification_hash": sha256(json.dumps(payload, sort_keys=True).encode()).hexdigest()}
    return value
