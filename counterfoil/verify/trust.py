"""Whom the reader trusts, and for what (rules T1 to T4). A key inside a record grants nothing."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from functools import cached_property
from typing import Annotated, Any, Self

from msgspec import UNSET, Meta, Struct, UnsetType

from counterfoil.schema.body import TESTIMONY, Name, Source
from counterfoil.schema.canonical import canonical
from counterfoil.schema.encoding import digest
from counterfoil.schema.errors import CannotCheck
from counterfoil.schema.keys import PublicKey
from counterfoil.schema.keytext import ListedKey, parse_keys
from counterfoil.schema.settings import read_settings
from counterfoil.schema.times import SECOND, format_timestamp, to_instant
from counterfoil.verify.note import COSIGNER, NoteKey
from counterfoil.verify.record import Fault

_CLOCK_SKEW = 300 * SECOND


def _covered(target: str, patterns: Iterable[str]) -> bool:
    """A pattern is exact, or a prefix if it ends in "/"."""
    for pattern in patterns:  # noqa: SIM110 (this runs for every receipt, and any() takes twice as long)
        if target.startswith(pattern) if pattern[-1] == "/" else target == pattern:
            return True
    return False


class IssuerEntry(Struct, frozen=True):
    """One key of one issuer. `label` is the key's id in the file that it came from, if it had one."""

    name: str
    key: PublicKey
    sources: frozenset[Source] = frozenset()
    targets: tuple[str, ...] | None = None
    not_before: int | None = None
    not_after: int | None = None
    revoked: bool = False
    label: str | None = None

    def standing_fault(self, issuer: str) -> Fault | None:
        """Rule T4, once the signature holds: is the key good, and is it this issuer's?"""
        if self.revoked:
            return Fault("revoked_key", f"it was signed by a key of {self.name!r} that is revoked")
        if issuer != self.name:
            return Fault("wrong_issuer", f"it names the issuer {issuer!r}, but the key is {self.name!r}'s")
        return None

    def scope_fault(self, source: Source, target: str | None, time: int | None, now: int) -> Fault | None:
        """Rule T4, last part: may this key say this, about this target, at this time?"""
        if self.not_before is not None and (time is None or time < self.not_before):
            return self._outside(time, "from", self.not_before)
        if self.not_after is not None and (time is None or time >= self.not_after):
            return self._outside(time, "before", self.not_after)
        if time is not None and time > now + _CLOCK_SKEW:
            dated, checked = format_timestamp(time), format_timestamp(now)
            return Fault("future_timestamp", f"it is dated {dated}, over 300 s after the check at {checked}")
        if source == TESTIMONY:
            return None
        if source not in self.sources:
            allowed = ", ".join(sorted(self.sources)) or "testimony"
            return Fault("source_not_allowed", f"{self.name!r} signed as {source}; it is trusted for {allowed}")
        if self.targets is not None and not _covered(target or "", self.targets):
            allowed = ", ".join(self.targets) or "no target"
            return Fault("target_not_allowed", f"{self.name!r} signed for {target!r}; it is trusted for {allowed}")
        return None

    def _outside(self, time: int | None, side: str, bound: int) -> Fault:
        dated = "has no time" if time is None else f"is dated {format_timestamp(time)}"
        valid = f"{side} {format_timestamp(bound)}"
        return Fault("outside_validity", f"it {dated}, and this key of {self.name!r} is valid only {valid}")

    def to_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": self.name, "key": str(self.key), "sources": sorted(self.sources)}
        if self.targets is not None:
            entry["targets"] = list(self.targets)
        for name, bound in (("not_before", self.not_before), ("not_after", self.not_after)):
            if bound is not None:
                entry[name] = format_timestamp(bound)
        return {**entry, "revoked": self.revoked}


class LogEntry(Struct, frozen=True):
    origin: str
    key: NoteKey
    required: bool = False
    cosigners: tuple[NoteKey, ...] = ()
    quorum: int = 0

    def to_dict(self) -> dict[str, Any]:
        return {
            "origin": self.origin,
            "key": str(self.key),
            "required": self.required,
            "cosigners": [str(cosigner) for cosigner in self.cosigners],
            "quorum": self.quorum,
        }


class Trust:
    """Issuers and logs. `Trust()` trusts nobody."""

    def __init__(self, issuers: Iterable[IssuerEntry] = (), logs: Iterable[LogEntry] = ()) -> None:
        self.issuers = tuple(issuers)
        self.logs = tuple(logs)
        self.by_thumbprint: dict[str, IssuerEntry] = {}
        for entry in self.issuers:
            first = self.by_thumbprint.setdefault(entry.key.thumbprint, entry)
            if first is not entry:
                raise CannotCheck(f"the key {entry.key} is listed for {first.name!r} and again for {entry.name!r}")

    @classmethod
    def from_dict(cls, value: Mapping[str, Any]) -> Self:
        """Build from what a trust file holds. Raises `CannotCheck`, naming the entry and the cause."""
        return cls(*read_entries(value, _no_files))

    def to_dict(self) -> dict[str, Any]:
        """The same trust as a JSON trust file, with every key inline."""
        return {"issuer": [e.to_dict() for e in self.issuers], "log": [e.to_dict() for e in self.logs]}

    @cached_property
    def digest(self) -> str:
        return digest(canonical(self.to_dict()))


class _Keyed(Struct, forbid_unknown_fields=True, kw_only=True):
    key: Name | UnsetType = UNSET
    key_file: Name | UnsetType = UNSET

    def key_text(self, read_file: Callable[[str], str]) -> str:
        if self.key is not UNSET and self.key_file is UNSET:
            return self.key
        if self.key is UNSET and self.key_file is not UNSET:
            return read_file(self.key_file)
        raise ValueError("give either key or key_file")


class _Issuer(_Keyed):
    name: Name
    sources: frozenset[Source] = frozenset()
    targets: tuple[Name, ...] | UnsetType = UNSET
    not_before: Any = UNSET
    not_after: Any = UNSET
    revoked: bool = False


class _Log(_Keyed):
    origin: Name
    required: bool = False
    cosigners: tuple[Name, ...] = ()
    quorum: Annotated[float, Meta(ge=0, le=1000, multiple_of=1)] | UnsetType = UNSET


class _File(Struct, forbid_unknown_fields=True):
    issuer: tuple[_Issuer, ...] = ()
    log: tuple[_Log, ...] = ()


def read_entries(value: object, read_file: Callable[[str], str]) -> tuple[list[IssuerEntry], list[LogEntry]]:
    """The entries of a parsed trust file. `read_file` gives the text of a `key_file`."""
    file = read_settings(value, _File)
    issuers, logs, place = [], [], ""
    try:
        for number, issuer in enumerate(file.issuer, 1):
            place = f"issuer {number} ({issuer.name!r})"
            issuers += [_issuer_entry(issuer, key) for key in parse_keys(issuer.key_text(read_file))]
        for number, log in enumerate(file.log, 1):
            place = f"log {number} ({log.origin!r})"
            logs.append(_log_entry(log, log.key_text(read_file).strip()))
    except (ValueError, CannotCheck) as error:
        raise CannotCheck(f"{place}: {error}") from None
    return issuers, logs


def _issuer_entry(issuer: _Issuer, listed: ListedKey) -> IssuerEntry:
    # A key file's own span can only narrow the entry's.
    starts = [bound for bound in (_bound(issuer.not_before), listed.not_before) if bound is not None]
    ends = [bound for bound in (_bound(issuer.not_after), listed.not_after) if bound is not None]
    if starts and ends and max(starts) >= min(ends):
        raise ValueError("not_before, or the key's valid_from, must be earlier than not_after or valid_until")
    return IssuerEntry(
        name=issuer.name,
        key=listed.key,
        sources=issuer.sources - {TESTIMONY},
        targets=None if issuer.targets is UNSET else issuer.targets,
        not_before=max(starts, default=None),
        not_after=min(ends, default=None),
        revoked=issuer.revoked,
        label=listed.label,
    )


def _bound(value: object) -> int | None:
    if value is UNSET:
        return None
    if not isinstance(value, datetime | str):
        written = value.isoformat() if isinstance(value, date) else repr(value)
        raise ValueError(f"{written} is not a time with a zone, such as 2026-01-01T00:00:00Z")
    return to_instant(value)


def _log_entry(log: _Log, text: str) -> LogEntry:
    if text.count("+") >= 2 and not any(character.isspace() for character in text):
        key = NoteKey.parse(text)
    else:
        first, *others = parse_keys(text)
        if others:
            raise ValueError("a log entry takes one key; write an entry for each")
        key = NoteKey.of(log.origin, first.key)
    if key.kind == COSIGNER:
        raise ValueError("its key is a cosigner's key (type 4), not a log's")
    cosigners = tuple(map(NoteKey.parse, log.cosigners))
    if len({key.key, *(cosigner.key for cosigner in cosigners)}) <= len(cosigners):
        raise ValueError("the log and each of its cosigners must have a key of their own")
    quorum = len(cosigners) if log.quorum is UNSET else int(log.quorum)
    if quorum > len(cosigners):
        raise ValueError(f"the quorum is {quorum}, but only {len(cosigners)} cosigners are listed")
    return LogEntry(log.origin, key, log.required, cosigners, quorum)


def _no_files(name: str) -> str:
    raise ValueError(f"key_file {name!r} can be used only in a trust file; give the key itself")
