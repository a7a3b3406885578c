"""The certificates of one side of a connection, and why a handshake failed."""

import os
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from seamask.errors import TlsError

File = str | os.PathLike[str]


@dataclass(frozen=True)
class Tls:
    """PEM files. They are checked here, because gRPC would only say that it failed to connect."""

    ca: File | None = None  # signs the other side's certificate; by default a client trusts the public authorities
    cert: File | None = None  # this side's own, followed by any intermediates
    key: File | None = None
    server_name: str | None = None  # what the server's certificate must name; by default the first host in the address

    def __post_init__(self) -> None:
        if (self.cert is None) != (self.key is None):
            raise TlsError("a certificate and its key go together; give both")
        self.context()

    def pem(self) -> tuple[bytes | None, bytes | None, bytes | None]:
        """The contents of `ca`, `key` and `cert`."""
        ca, key, cert = (None if file is None else _read(file).encode() for file in (self.ca, self.key, self.cert))
        return ca, key, cert

    def context(self) -> ssl.SSLContext:
        """A client's context for Python's own `ssl`."""

        def refuse_password() -> str:
            raise TlsError(f"{self.key} is encrypted; decrypt it with `openssl pkey`")

        self.pem()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_default_certs() if self.ca is None else context.load_verify_locations(self.ca)
        except ssl.SSLError as error:
            raise TlsError(f"{self.ca} holds no certificate") from error
        try:
            if self.cert is not None:
                context.load_cert_chain(self.cert, self.key, refuse_password)
        except ssl.SSLError as error:
            raise TlsError(f"{self.cert} and {self.key} are not a certificate and its key") from error
        return context


def find_fault(tls: Tls | None, plain: socket.socket, server_name: str) -> str | None:
    """Shake hands with a server, send it nothing more, and say what stands in the way of a client that has `tls`."""
    context = tls.context() if tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    shook_hands = False
    try:
        with context.wrap_socket(plain, server_hostname=server_name) as secure:
            shook_hands = True
            if secure.recv(1):  # in TLS 1.3 a server judges the client after the handshake
                return None
    except ssl.SSLCertVerificationError as error:
        if not tls:
            return "requires TLS; give `tls=Tls(...)`, or --tls-ca"
        return f"has a certificate that is not trusted ({error.verify_message}); check `ca` and `server_name`"
    except (ssl.SSLError, ConnectionError) as error:
        if not shook_hands and "_ALERT_" not in str(error):
            return "does not speak TLS; connect without it" if tls and "WRONG_VERSION" in str(error) else None
    if tls and tls.cert:
        return f"refused the client certificate {tls.cert}: it has expired, or the server does not trust its signer"
    return "requires a client certificate (mutual TLS); give one, with its key"


def _read(file: File) -> str:
    try:
        text = Path(file).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise TlsError(f"cannot read {file}: {error.strerror}") from error
    if "-----BEGIN " not in text:
        raise TlsError(f"{file} is not a PEM file in ASCII or UTF-8")
    return text
