"""What an action did, or was meant to do."""

from collections.abc import Mapping
from typing import Any

import msgspec

from counterfoil.schema import limits
from counterfoil.schema.canonical import canonical, check_depth, check_portable
from counterfoil.schema.errors import malformed

_decode = msgspec.json.Decoder().decode


class Effect:
    """An action and its parameters, without what differs between occurrences (ids, times).

    An effect cannot be changed, and two are equal when their canonical bytes are: 1 equals 1.0,
    and differs from true.
    """

    __slots__ = ("_canonical",)

    def __init__(self, action: str, params: Mapping[str, Any] | None = None) -> None:
        if not isinstance(action, str) or not action:
            raise malformed("an effect's action must be a non-empty string")
        if params is not None and not isinstance(params, Mapping):
            raise malformed("an effect's params must be an object")
        value = {"action": action, "params": dict(params or {})}
        check_depth(value, limits.RECEIPT_DEPTH - 1)
        check_portable(value, "effect")
        self._canonical = canonical(value)

    @property
    def action(self) -> str:
        action: str = self.to_dict()["action"]
        return action

    @property
    def params(self) -> dict[str, Any]:
        params: dict[str, Any] = self.to_dict()["params"]
        return params

    def to_dict(self) -> dict[str, Any]:
        value: dict[str, Any] = _decode(self._canonical)
        return value

    def to_json(self) -> bytes:
        """The canonical bytes."""
        return self._canonical

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Effect) and other._canonical == self._canonical

    def __hash__(self) -> int:
        return hash(self._canonical)

    def __repr__(self) -> str:
        return f"Effect({self.action!r}, {self.params!r})"


def effect_from_canonical(data: bytes) -> Effect:
    """Wrap bytes that are known to be a canonical effect, without checking or copying them."""
    effect = object.__new__(Effect)
    effect._canonical = data
    return effect
