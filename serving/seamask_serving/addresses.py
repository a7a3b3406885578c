"""Where a server listens, and how."""

import errno
import socket
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Self

from seamask.connection import Address
from seamask.errors import TlsError
from seamask.tls import Tls
from seamask_serving.errors import LaunchError


@dataclass(frozen=True)
class Addresses:
    """A port of 0 stands for any free one."""

    host: str = "127.0.0.1"
    grpc_port: int = 0
    http_port: int = 0
    metrics_port: int = 0
    tls: Tls | None = None  # with a `ca` it is mutual. Only gRPC has TLS, so HTTP is then switched off.
    max_connection_age_s: int | None = None  # a client looks for new replicas only when a connection closes

    def checked(self) -> Self:
        """With the host resolved and each port known to be free. Triton would find out only after loading."""
        if self.tls and not self.tls.cert:
            raise TlsError("a server needs its own certificate and key for TLS; give --tls-cert and --tls-key")
        try:
            choices = socket.getaddrinfo(self.host, 0, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise LaunchError(f"cannot listen on {self.host!r}: {error}") from error
        family, *_, (host, *_) = min(choices)  # IPv4 if it has both
        wanted = {"grpc": self.grpc_port, "http": 0 if self.tls else self.http_port, "metrics": self.metrics_port}
        ports = {}
        with ExitStack() as held:
            for option, port in wanted.items():
                try:
                    listener = held.enter_context(socket.create_server((host, port), family=family))
                except OSError as error:
                    if error.errno == errno.EADDRINUSE:
                        raise LaunchError(f"port {port} is in use; free it, or change --{option}-port") from error
                    raise LaunchError(f"cannot listen on {self.host} port {port}: {error.strerror}") from error
                ports[f"{option}_port"] = listener.getsockname()[1]
        return replace(self, host=str(host), **ports)

    def local(self, port: int) -> Address:
        """For a client on this machine."""
        return Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), port)

    def describe(self) -> str:
        grpc, http, metrics = (Address(self.host, each) for each in (self.grpc_port, self.http_port, self.metrics_port))
        if not self.tls:
            return f"gRPC on {grpc}, HTTP on {http}, metrics on {metrics}"
        return f"gRPC on {grpc}, with {'mutual ' if self.tls.ca else ''}TLS and no HTTP, metrics on {metrics}"

    def arguments(self, as_file: Callable[[bytes], str]) -> list[str]:
        """Triton's options for all this. `as_file` gives a path at which Triton can read some bytes."""
        http_host = f"ipv6:{self.host}" if ":" in self.host else self.host
        options: dict[str, object] = {
            "grpc-address": f"[{self.host}]" if ":" in self.host else self.host,
            "grpc-port": self.grpc_port,
            "metrics-address": http_host,
            "metrics-port": self.metrics_port,
        }
        if self.max_connection_age_s:
            options["grpc-max-connection-age"] = self.max_connection_age_s * 1000
        if self.tls:
            files = zip(("root-cert", "server-key", "server-cert"), self.tls.pem(), strict=True)
            options |= {f"grpc-{name}": as_file(pem) for name, pem in files if pem}
            options |= {"grpc-use-ssl-mutual" if self.tls.ca else "grpc-use-ssl": "true", "allow-http": "false"}
        else:
            options |= {"http-address": http_host, "http-port": self.http_port}
        return [f"--{name}={value}" for name, value in options.items()]
