"""The seamask SDK: send an image to a server, and get the outline of each object in it."""

from importlib import import_module
from typing import TYPE_CHECKING

from seamask.errors import (
    BadImageError,
    BadRequestError,
    ModelNotFoundError,
    OverloadedError,
    RequestTimeoutError,
    SeamaskError,
    ServerUnavailableError,
    TlsError,
)

if TYPE_CHECKING:
    from seamask.async_client import AsyncClient
    from seamask.client import Client
    from seamask.instances import Instances
    from seamask.tls import Tls
else:
    _MODULES = {"AsyncClient": "async_client", "Client": "client", "Instances": "instances", "Tls": "tls"}

    def __getattr__(name: str) -> type:
        """Load NumPy and gRPC on first use: `seamask --help` needs neither, and the server's steps no gRPC."""
        if name in _MODULES:
            return getattr(import_module(f"seamask.{_MODULES[name]}"), name)
        raise AttributeError(f"module 'seamask' has no attribute {name!r}")


__all__ = [
    "AsyncClient",
    "BadImageError",
    "BadRequestError",
    "Client",
    "Instances",
    "ModelNotFoundError",
    "OverloadedError",
    "RequestTimeoutError",
    "SeamaskError",
    "ServerUnavailableError",
    "Tls",
    "TlsError",
]
