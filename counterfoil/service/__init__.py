"""The verifier over HTTP. It needs the `server` extra."""

import os
from typing import TYPE_CHECKING

from counterfoil.api import settings
from counterfoil.service.limits import Limits
from counterfoil.verify.trust import Trust

if TYPE_CHECKING:
    from fastapi import FastAPI

__all__ = ["Limits", "create_app"]


def create_app(
    trust: str | os.PathLike[str] | Trust, *, token: str | None = None, limits: Limits | None = None
) -> "FastAPI":
    """The service as an ASGI application, to run or to mount.

    `trust` is the path of a trust file, which is read again whenever it changes, or a fixed
    `Trust`. With a `token`, callers must send it as a bearer token. Raises `CannotCheck` if the
    trust file is unusable.
    """
    from counterfoil.service.app import build  # here, so that the checking processes never load a web framework

    if not isinstance(trust, Trust):
        settings.Trust.load(trust)
    return build(trust, token, limits or Limits())
