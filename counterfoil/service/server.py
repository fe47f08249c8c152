"""Running the service under uvicorn."""

import os
import socket
import tempfile
from typing import TYPE_CHECKING, Any

import msgspec
import uvicorn
from msgspec import Struct

from counterfoil.schema.errors import CannotCheck
from counterfoil.service import Limits, create_app

if TYPE_CHECKING:
    from fastapi import FastAPI

_BACKLOG = 2048
_SETTINGS_VARIABLE = "_COUNTERFOIL_SERVE"


class Settings(Struct, frozen=True):
    trust: str
    token: str | None
    limits: Limits

    def app(self) -> "FastAPI":
        return create_app(self.trust, token=self.token, limits=self.limits)


def listen(host: str, port: int) -> socket.socket:
    """Bound here, so that the port is known, and a port in use is a plain error."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, TypeError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and (error.errno or 0) > 0 else error
        raise CannotCheck(f"cannot listen on {host} port {port}: {cause}") from None
    # Connections inherit this. Without it a reply's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(settings: Settings, listener: socket.socket, *, workers: int, access_log: bool) -> None:
    """Serve until a signal says to stop."""
    options: dict[str, Any] = {
        "factory": True,
        "workers": workers,
        "backlog": _BACKLOG,
        "ws": "none",
        "proxy_headers": False,
        "server_header": False,
        "access_log": False,  # uvicorn's own would hold the query
        "log_config": _log_config(access_log),
        "timeout_graceful_shutdown": int(settings.limits.timeout) + 1,
    }
    if workers == 1:
        uvicorn.Server(uvicorn.Config(settings.app, **options)).run([listener])
        return
    with tempfile.TemporaryDirectory(prefix="counterfoil-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        os.environ[_SETTINGS_VARIABLE] = msgspec.json.encode(settings).decode()
        uvicorn.run(f"{__name__}:_app_of_worker", fd=listener.fileno(), **options)


def _app_of_worker() -> "FastAPI":
    """uvicorn starts each of several processes afresh, knowing only this function's name."""
    return msgspec.json.decode(os.environ[_SETTINGS_VARIABLE], type=Settings).app()


def _log_config(access_log: bool) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {"counterfoil.service": {"level": "DEBUG" if access_log else "INFO"}},
    }
