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
)

if TYPE_CHECKING:
    from seamask.client import Client
    from seamask.instances import Instances
else:

    def __getattr__(name: str) -> type:
        """Load NumPy and gRPC on first use: `seamask --help` needs neither, and the server's steps no gRPC."""
        if module := {"Client": "seamask.client", "Instances": "seamask.instances"}.get(name):
            return getattr(import_module(module), name)
        raise AttributeError(f"module 'seamask' has no attribute {name!r}")


__all__ = [
    "BadImageError",
    "BadRequestError",
    "Client",
    "Instances",
    "ModelNotFoundError",
    "OverloadedError",
    "RequestTimeoutError",
    "SeamaskError",
    "ServerUnavailableError",
]
