"""Where a client connects, and how: replicas, TLS and a gateway's headers."""

import json
import re
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import grpc

from seamask.errors import BadRequestError, ServerUnavailableError, TlsError
from seamask.tls import Tls, find_fault

CHANNEL_OPTIONS = {
    "grpc.service_config": json.dumps({"loadBalancingConfig": [{"round_robin": {}}]}),
    "grpc.dns_min_time_between_resolutions_ms": 5000,
    "grpc.max_receive_message_length": -1,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,  # gRPC's own two minutes would outlast a restart
    "grpc.use_local_subchannel_pool": 1,  # so a new client does not inherit another's back-off
    # Drop a replica that leaves data unacknowledged for 5 s. Triton would refuse more frequent pings.
    "grpc.keepalive_time_ms": 360_000,
    "grpc.keepalive_timeout_ms": 5000,
}
DIAGNOSIS_TIMEOUT_S = 1.0


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        parts = re.fullmatch(r"(?:\[([\w:.%]+)\]|([\w.-]+)):(\d{1,5})", text.strip())
        if not parts or int(parts[3]) > 65535:
            raise BadRequestError(f"give the server's gRPC address as HOST:PORT, with no scheme, not {text!r}")
        return cls(parts[1] or parts[2], int(parts[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Connection:
    def __init__(self, url: str | Sequence[str], tls: Tls | None, headers: Mapping[str, str] | None) -> None:
        self.url = url if isinstance(url, str) else ",".join(url)
        self.addresses = [Address.parse(each) for each in re.sub("^(dns:///|ipv[46]:)", "", self.url).split(",")]
        self.tls = tls
        self.server_name = (tls and tls.server_name) or self.addresses[0].host
        self.metadata = tuple(_header(name, value) for name, value in (headers or {}).items())

    def open(self, api: Any) -> Any:
        """A channel of `api`, which is `grpc` or `grpc.aio`."""
        first = self.addresses[0]
        options = CHANNEL_OPTIONS | {
            "grpc.default_authority": str(Address(self.server_name, first.port)),
            "grpc.enable_http_proxy": int(len(self.addresses) == 1 and not _is_loopback(first.host)),
        }
        if self.tls is None:
            return api.insecure_channel(self._target(), list(options.items()))
        return api.secure_channel(self._target(), grpc.ssl_channel_credentials(*self.tls.pem()), list(options.items()))

    def check_tls(self, timeout_s: float) -> None:
        """Raise TlsError if that is why no connection could be made. gRPC may report no more than a closed socket."""
        for address in self.addresses:
            with suppress(OSError), socket.create_connection(address, min(timeout_s, DIAGNOSIS_TIMEOUT_S)) as plain:
                if fault := find_fault(self.tls, plain, self.server_name):
                    raise TlsError(f"{address} {fault}")

    def _target(self) -> str:
        """gRPC follows one name as its records change, but takes a list only as IP addresses of one family."""
        if len(self.addresses) == 1:
            return f"dns:///{self.addresses[0]}"
        for scheme, family in (("ipv4", socket.AF_INET), ("ipv6", socket.AF_INET6)):
            with suppress(socket.gaierror, UnicodeError):
                rows = [row for each in self.addresses for row in socket.getaddrinfo(*each, family)]
                return f"{scheme}:" + ",".join({str(Address(str(at[0]), int(at[1]))): None for *_, at in rows})
        raise ServerUnavailableError(f"the names in {self.url} do not all resolve, to IPv4 or else to IPv6")


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or host.startswith("127.")


def _header(name: str, value: str) -> tuple[str, str]:
    """No error shows the value, which may be a secret."""
    if not re.fullmatch(r"(?!grpc-)[a-z0-9_.-]+(?<!-bin)", name.lower()):
        raise BadRequestError("a header's name is letters, digits, -, _ and ., with no grpc- first and no -bin last")
    if not (value.isascii() and value.strip().isprintable()):
        raise BadRequestError(f"the value of the header {name} must be one line of ASCII")
    return name.lower(), value.strip()
