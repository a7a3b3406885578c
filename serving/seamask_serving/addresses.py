"""Where a server listens."""

import errno
import socket
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from seamask_serving.errors import LaunchError


@dataclass(frozen=True)
class Addresses:
    """A port of 0 stands for any free one."""

    host: str = "127.0.0.1"
    grpc_port: int = 0
    http_port: int = 0
    metrics_port: int = 0

    def checked(self) -> Self:
        """With the host resolved and each port known to be free. Triton would find out only after loading."""
        try:
            choices = socket.getaddrinfo(self.host, 0, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise LaunchError(f"cannot listen on {self.host!r}: {error}") from error
        family, *_, (host, *_) = min(choices)  # IPv4 if it has both
        ports = []
        with ExitStack() as held:
            for option, port in (("grpc", self.grpc_port), ("http", self.http_port), ("metrics", self.metrics_port)):
                try:
                    listener = held.enter_context(socket.create_server((host, port), family=family))
                except OSError as error:
                    if error.errno == errno.EADDRINUSE:
                        raise LaunchError(f"port {port} is in use; free it, or change --{option}-port") from error
                    raise LaunchError(f"cannot listen on {self.host} port {port}: {error.strerror}") from error
                ports.append(listener.getsockname()[1])
        return type(self)(str(host), *ports)

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def local_grpc_url(self) -> str:
        """For a client on this machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(self.host, self.url_host)
        return f"{host}:{self.grpc_port}"
