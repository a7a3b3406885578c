import shutil
import socket
import ssl
from contextlib import ExitStack

import psutil
import pytest
from helpers import FREE_PORTS, seamask, seascape

from seamask import Client, Tls, TlsError
from seamask_serving.addresses import Addresses
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, select


@pytest.fixture(scope="module")
def servers(certificates, server):
    """The mutual one's files were saved by Notepad."""
    for name in ("ca.crt", "tls.crt", "tls.key"):
        (certificates / f"notepad-{name}").write_text((certificates / name).read_text(), "utf-8-sig", newline="\r\n")
    sides = {
        "mutual": Tls(*(certificates / f"notepad-{name}" for name in ("ca.crt", "tls.crt", "tls.key"))),
        "tls": Tls(None, certificates / "tls.crt", certificates / "tls.key"),
    }
    with ExitStack() as stack:
        models = select(STARTERS, ["ships"])
        yield {"plain": server} | {
            name: stack.enter_context(serving(models, Addresses(tls=tls))) for name, tls in sides.items()
        }


def tls_of(certificates, ca="ca.crt", own=None, **options):
    return Tls(
        certificates / ca, *((certificates / f"{own}.crt", certificates / f"{own}.key") if own else ()), **options
    )


@pytest.mark.parametrize(("kind", "own"), [("tls", None), ("mutual", "client")])
def test_a_trusted_client_is_answered_and_there_is_no_http(kind, own, servers, certificates):
    with Client(servers[kind].url, 60, tls=tls_of(certificates, own=own)) as client:
        assert len(client.segment(seascape(), "ships")) == 2
    at, sockets = servers[kind].addresses, psutil.Process(servers[kind].process.pid).net_connections()
    assert {each.laddr.port for each in sockets if each.status == "LISTEN"} == {at.grpc_port, at.metrics_port}
    with socket.create_connection(("127.0.0.1", at.metrics_port)) as plain:
        plain.sendall(b"POST /v2/models/ships/infer HTTP/1.1\r\nContent-Length: 0\r\n\r\n")
        assert plain.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 404", b"HTTP/1.1 405")


def test_a_list_of_replicas_is_checked_against_its_first_name(servers, certificates):
    urls = [servers[kind].url.replace("127.0.0.1", "localhost") for kind in ("tls", "mutual")]
    with Client(urls, tls=tls_of(certificates, own="client")) as client:
        assert client.models() == ["ships"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("mutual", {}, "requires a client certificate"),
        ("mutual", {"own": "stranger"}, "refused the client certificate .*stranger.crt"),
        ("mutual", None, "requires TLS"),
        ("tls", None, "requires TLS"),
        ("tls", {"ca": "other-ca.crt"}, "not trusted"),
        ("tls", {"server_name": "other.example"}, "not valid for 'other.example'"),
        ("plain", {}, "does not speak TLS"),
    ],
)
def test_a_refusal_says_why(host, kind, settings, cause, servers, certificates):
    tls = None if settings is None else tls_of(certificates, **settings)
    with Client(f"{host}:{servers[kind].addresses.grpc_port}", tls=tls) as client:
        for call in (client.wait_until_ready, lambda: client.segment(seascape(), "ships")):
            with pytest.raises(TlsError, match=cause):
                call()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["gone.crt"], "cannot read .*gone.crt"),
        (["binary.der"], "not a PEM file"),
        (["tls.key"], "holds no certificate"),
        (["ca.crt", "client.crt"], "give both"),
        (["ca.crt", "client.crt", "tls.key"], "not a certificate and its key"),
    ],
)
def test_a_bad_file_is_named(files, cause, certificates, tmp_path):
    folder = shutil.copytree(certificates, tmp_path / "copy")
    (folder / "binary.der").write_bytes(ssl.PEM_cert_to_DER_cert((folder / "ca.crt").read_text()))
    with pytest.raises(TlsError, match=cause):
        Tls(*(folder / name for name in files))


def test_a_server_is_never_left_open_by_half_its_options(certificates):
    assert "--tls-cert" in seamask("serve", *FREE_PORTS, "--tls-client-ca", certificates / "ca.crt", status=1)


def test_the_commands_take_certificates_and_headers(servers, certificates, tmp_path):
    (tmp_path / "sea.jpg").write_bytes(seascape())
    command = ["segment", tmp_path / "sea.jpg", "--model", "ships", "--out", tmp_path, "--url", servers["mutual"].url]
    files = ["--tls-ca", "ca.crt", "--tls-cert", "client.crt", "--tls-key", "client.key"]
    assert "2 object(s)" in seamask(*command, *files, "--header", "Authorization: Bearer a b", cwd=certificates)
