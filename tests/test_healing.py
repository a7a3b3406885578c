"""A real server whose steps die or hang, that is overloaded, or that is told to stop with work in hand."""

import asyncio
import ctypes
import os
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from cameras import wait_for
from helpers import FREE_PORTS, SEAMASK, encoded, launched, seascape
from PIL import Image

from seamask import (
    AsyncClient,
    Client,
    Instances,
    OverloadedError,
    RequestTimeoutError,
    SeamaskError,
    ServerUnavailableError,
    calls,
)
from seamask_serving import health, launcher
from seamask_serving.counts import read_counts
from seamask_serving.errors import LaunchError
from seamask_serving.repository import STARTERS, select
from seamask_serving.workspace import workspace

SERVE = SEAMASK, "serve", "--model", "ships", *FREE_PORTS
PR_SET_CHILD_SUBREAPER = 36


def family(root):
    return psutil.Process(root).children(recursive=True)


def step(root, name):
    return next(each for each in family(root) if name in " ".join(each.cmdline()))


def staged_folder(triton):
    return Path(psutil.Process(triton).cmdline()[1].partition("=")[2]).parent


def answers(client):
    try:
        return len(client.segment(seascape(), "ships")) == 2
    except SeamaskError:
        return False


def inherit_orphans():
    """As the first process of a container does."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def flood(url, requests, timeout_s):
    """Sends them all at once, and counts the outcomes by type."""

    async def send():
        async with AsyncClient(url, timeout_s) as client:
            sent = (client.segment(small, "ships") for _ in range(requests))
            return await asyncio.gather(*sent, return_exceptions=True)

    small = encoded(Image.new("RGB", (64, 36)))
    return Counter(map(type, asyncio.run(send())))


def test_a_killed_step_is_brought_back_and_a_killed_launcher_leaves_no_server(tmp_path):
    repository = shutil.copytree(STARTERS, tmp_path / "models")
    with (
        open("/dev/full", "w") as full_log,  # noqa: PTH123
        launched(*SERVE, "--repository", repository, stderr=full_log, preexec_fn=inherit_orphans) as process,
        Client(process.url) as client,
    ):
        shutil.rmtree(repository)  # it restarts with what it first loaded
        old = family(process.pid)
        step(process.pid, "ships_postprocess").kill()
        wait_for(lambda: not any(each.is_running() for each in old))  # not even as a zombie
        wait_for(lambda: answers(client))

        new = family(process.pid)
        folder = staged_folder(new[0].pid)
        wait_for(lambda: not list(Path("/dev/shm").glob(f"{folder.name}*")))
        with workspace():
            assert folder.exists()
        process.kill()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in new))
        with workspace():
            assert not folder.exists()


def test_a_hang_is_a_fault_and_a_crash_loop_ends_with_its_cause(monkeypatch, capsys):
    monkeypatch.setattr(health, "HUNG_CHECKS", 3)
    monkeypatch.setattr(launcher, "MAX_RESTARTS", 2)
    with launcher.serving(select(STARTERS, ["ships"])) as server:
        crash = "import os; os.write(2, b'last words\\n'); os._exit(1)"
        (staged_folder(server.process.pid) / "models/ships_postprocess/1/model.py").write_text(crash)
        os.kill(step(server.process.pid, "ships_backbone_heads").pid, signal.SIGSTOP)
        with pytest.raises(LaunchError, match=r"(?s)failed 3 times in a row, and stays down.*last words"):
            server.keep_running()
    first, second = capsys.readouterr().err.split("Restarting, because ")[1:]
    assert first.startswith("the step ships_backbone_heads") and "hangs" in first
    assert second.startswith("Triton could not start")


def test_overload_is_refused_before_decoding_is_no_hang_and_leaves_no_trace(monkeypatch):
    monkeypatch.setattr(health, "HUNG_CHECKS", 4)
    with launcher.serving(select(STARTERS, ["ships"])) as server, ThreadPoolExecutor(4) as pool:
        metrics, until = server.addresses.local(server.addresses.metrics_port), time.monotonic() + 6

        def keep_flooding():
            return sum((flood(server.url, 80, 60) for _ in iter(lambda: time.monotonic() < until, False)), Counter())

        warm_ups = read_counts(metrics).batches["ships_preprocess"]
        floods = [pool.submit(keep_flooding) for _ in range(4)]
        while not all(each.done() for each in floods):
            assert server._health.fault() is None
            time.sleep(1)
        outcomes = sum((each.result() for each in floods), Counter())
        assert set(outcomes) == {Instances, OverloadedError}
        assert read_counts(metrics).batches["ships_preprocess"] == warm_ups + outcomes[Instances]

        assert flood(server.url, 200, 0.1)[RequestTimeoutError]
        wait_for(lambda: (counts := read_counts(metrics)) and not counts.waiting.total(), 10)
        with Client(server.url, 60) as client:
            assert answers(client)


def test_a_stopping_server_refuses_whole_batches_and_survives(monkeypatch):
    monkeypatch.setattr(calls, "RETRIES", 1)
    with launcher.serving(select(STARTERS, ["ships"])) as server:
        server._health.drain(10)
        assert set(flood(server.url, 60, 60) + flood(server.url, 60, 60)) == {ServerUnavailableError}
        assert server._health.fault() is None and server.process.poll() is None


def test_sigterm_lets_accepted_requests_finish():
    slow = encoded(Image.linear_gradient("L").resize((4000, 3000)), "PNG")
    with launched(*SERVE) as process, Client(process.url, 60) as client, ThreadPoolExecutor(20) as pool:
        jobs = [pool.submit(client.segment, slow, "ships") for _ in range(20)]
        wait_for(lambda: sum(job.done() for job in jobs) >= 2)
        process.terminate()
        assert not all(job.done() for job in jobs)
        assert [job.result().image_size for job in jobs] == 20 * [(3000, 4000)]
        assert process.wait(30) == 0
