"""A real server whose steps die or hang, or that is told to stop with work in hand."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from cameras import wait_for
from helpers import FREE_PORTS, SEAMASK, encoded, launched, seascape
from PIL import Image

from seamask import Client, SeamaskError
from seamask_serving import health, launcher
from seamask_serving.errors import LaunchError
from seamask_serving.repository import STARTERS, select

SERVE = SEAMASK, "serve", "--model", "ships", *FREE_PORTS


def step(root, name):
    return next(each for each in psutil.Process(root).children(recursive=True) if name in " ".join(each.cmdline()))


def answers(client):
    try:
        return len(client.segment(seascape(), "ships")) == 2
    except SeamaskError:
        return False


def test_a_killed_step_is_brought_back_and_a_killed_launcher_leaves_no_server():
    with launched(*SERVE, stderr=subprocess.STDOUT) as process, Client(process.url) as client:
        old = psutil.Process(process.pid).children(recursive=True)
        step(process.pid, "ships_postprocess").kill()
        assert any("because the step ships_postprocess" in line and "died" in line for line in process.stdout)
        wait_for(lambda: answers(client))
        assert not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in old)
        new = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in new))


def test_a_stopped_step_is_a_hang_and_a_long_queue_is_not(monkeypatch):
    monkeypatch.setattr(health, "HUNG_CHECKS", 5)
    monkeypatch.setattr(launcher, "MAX_RESTARTS", 0)
    with launcher.serving(select(STARTERS, ["ships"])) as server, Client(server.url, 60) as client:
        until = time.monotonic() + 7
        with ThreadPoolExecutor(40) as pool:
            for _ in range(40):
                pool.submit(lambda: all(answers(client) for _ in iter(lambda: time.monotonic() < until, False)))
            while time.monotonic() < until:
                assert server._health.fault() is None
                time.sleep(1)
        os.kill(step(server.process.pid, "ships_backbone_heads").pid, signal.SIGSTOP)
        with pytest.raises(LaunchError, match=r"stays down. The last time, the step ships_backbone_heads .* hangs"):
            server.keep_running()


def test_sigterm_lets_accepted_requests_finish():
    slow = encoded(Image.linear_gradient("L").resize((4000, 3000)), "PNG")
    with launched(*SERVE) as process, Client(process.url, 60) as client, ThreadPoolExecutor(20) as pool:
        jobs = [pool.submit(client.segment, slow, "ships") for _ in range(20)]
        wait_for(lambda: sum(job.done() for job in jobs) >= 2)
        process.terminate()
        assert not all(job.done() for job in jobs)
        assert [job.result().image_size for job in jobs] == 20 * [(3000, 4000)]
        assert process.wait(30) == 0
