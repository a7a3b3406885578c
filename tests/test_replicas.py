import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import seascape
from runtimes import batch_sizes

import seamask
from seamask import Client
from seamask_serving import launcher
from seamask_serving.addresses import Addresses
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, select


def frames_served(server):
    return sum(size * count for size, count in batch_sizes(server.url, "ships").items())


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_requests_are_spread_and_none_is_lost_when_a_replica_goes(stop, server):
    with serving(select(STARTERS, ["ships"])) as other, Client([server.url, other.url], 60) as client:
        before, counts = frames_served(server), []
        for found in client.segment_many([seascape()] * 120, "ships"):
            counts.append(len(found))
            if len(counts) == 30:
                assert min(frames_served(server) - before, frames_served(other)) >= 10
                other.process.send_signal(stop)
        assert counts == [2] * 120


def test_a_replica_that_is_down_from_the_start_is_passed_over(server):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with Client(f"localhost:{reserved.getsockname()[1]}, {server.url}") as client:
            assert [len(client.segment(seascape(), "ships")) for _ in range(3)] == [2] * 3


def test_a_gateways_header_reaches_triton_and_old_connections_cost_no_request(monkeypatch):
    arguments = launcher._arguments
    restriction = "--grpc-restricted-protocol=inference:key=open sesame"
    monkeypatch.setattr(launcher, "_arguments", lambda folder: [*arguments(folder), restriction])
    with serving(select(STARTERS, ["ships"]), Addresses(max_connection_age_s=1)) as server:
        with Client(server.url) as client, pytest.raises(seamask.SeamaskError, match="restricted"):
            client.segment(seascape(), "ships")
        headers = {"Triton-gRPC-Protocol-Key": "open sesame"}
        with Client(server.url, 60, headers=headers) as client, ThreadPoolExecutor(3) as pool:
            assert set(pool.map(lambda _: len(client.segment(seascape(), "ships")), range(90))) == {2}


@pytest.mark.parametrize("headers", [{"a b": "secret"}, {"key": "secret\r\nother: 1"}, {"key": "secret é"}])
def test_a_bad_header_is_refused_without_its_value(headers):
    with pytest.raises(seamask.BadRequestError, match="header") as caught:
        Client(headers=headers)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("url", ["", "localhost", "http://localhost:8001", "localhost:8001,", "localhost:99999", []])
def test_a_bad_address_is_refused(url):
    with pytest.raises(seamask.BadRequestError, match="HOST:PORT"):
        Client(url)
