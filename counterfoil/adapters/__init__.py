"""Counterfoil inside agent frameworks.

This package holds what they all share: a `Guard` on the agent's side, and a `Responder` on the
target's. Each framework has a module here, which alone imports it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {"Action": "action", "Guard": "guard", "current_attempt": "guard", "Responder": "responder"}

__all__ = list(_HOMES)

if TYPE_CHECKING:
    from counterfoil.adapters.action import Action as Action
    from counterfoil.adapters.guard import Guard as Guard
    from counterfoil.adapters.guard import current_attempt as current_attempt
    from counterfoil.adapters.responder import Responder as Responder
else:

    def __getattr__(name: str) -> object:
        # On first use, since every pytest run imports this package for the plugin.
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
