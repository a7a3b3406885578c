import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import FREE_PORTS, SEAMASK, seamask, seascape

from seamask import Client
from seamask_serving import runtimes
from seamask_serving.errors import RepositoryError
from seamask_serving.repository import CHECKSUMS_FILE, STARTERS, check_name, select
from seamask_serving.staging import Sizing


def shared_memory(prefix):
    return list(Path("/dev/shm").glob(f"{prefix}*"))


@pytest.fixture
def repository(tmp_path):
    """The starters, at a path that a shell would split and run."""
    return shutil.copytree(STARTERS, tmp_path / "my models $(touch ran); 'é")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_listens_on_loopback_and_leaves_nothing_behind(stop, repository, tmp_path):
    files = set(repository.rglob("*"))
    command = [SEAMASK, "serve", "--repository", repository, "--model", "ships", *FREE_PORTS]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as launcher:
        try:
            assert "ships on openvino (INT8)" in launcher.stdout.readline()
            ready = next(line for line in launcher.stdout if line.startswith("Ready"))
            with Client(re.search(r"gRPC on (\S+),", ready)[1]) as client:
                client.wait_until_ready()
                assert len(client.segment(seascape(), "ships")) == 2
            family = launcher.children(recursive=True)
            sockets = [each for process in family for each in process.net_connections()]
            assert sum(each.status == "LISTEN" for each in sockets) == 3
            assert all(each.laddr.ip.endswith("127.0.0.1") for each in sockets)
            assert not [part for process in family for part in process.memory_maps() if "libtorch" in part.path]
            staged = Path(family[0].cmdline()[1].partition("=")[2])
            mapped = {part.path for process in family for part in process.memory_maps() if "/dev/shm/" in part.path}
            assert mapped
            assert all(path.startswith(f"/dev/shm/{staged.parent.name}") for path in mapped)
        finally:
            launcher.send_signal(stop)
        assert launcher.wait(30) == 0
    assert not psutil.wait_procs(family, 2)[1]
    assert not shared_memory(staged.parent.name)
    assert not staged.exists()
    assert not (tmp_path / "ran").exists()
    assert set(repository.rglob("*")) == files


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        printed = seamask("serve", *FREE_PORTS, "--http-port", port, status=1)
    assert f"port {port} is in use" in printed
    assert "--http-port" in printed


def test_a_model_that_cannot_load_gives_the_cause(repository):
    (repository / "ships_backbone_heads" / "1" / CHECKSUMS_FILE).unlink(missing_ok=True)
    (repository / "ships_backbone_heads" / "1" / "model.int8.onnx").write_bytes(b"damaged")
    printed = seamask("serve", "--repository", repository, "--model", "ships", *FREE_PORTS, status=1)
    assert not shared_memory(re.search(r"/(seamask-\w+)/models/\S+model.int8.onnx", printed)[1])


def test_the_fastest_runtime_is_picked_and_a_missing_one_is_an_error(repository):
    (repository / "ships_backbone_heads" / "configs" / "openvino.pbtxt").unlink()
    assert select(repository, ["ships"])[0].runtime == runtimes.ONNXRUNTIME
    with pytest.raises(RepositoryError, match="not exported for openvino"):
        select(repository, ["ships"], runtimes.OPENVINO)
    with pytest.raises(RepositoryError, match=r"its models are: .*ships"):
        select(repository, ["boats"])


@pytest.mark.parametrize("name", ["", "my ships", "a;b", "$(x)", "../up", "-flag", "ships\n", "x_preprocess", "船"])
def test_unsafe_model_names_are_refused(name):
    with pytest.raises(RepositoryError):
        check_name(name)


@pytest.mark.parametrize("cores", [1, 2, 3, 12, 64])
def test_the_network_gets_most_of_the_cores_and_no_more(cores):
    sizing = Sizing.for_cores(cores)
    assert min(sizing) >= 1
    assert 0.75 * cores <= sizing.backbone_heads * sizing.threads <= cores


@pytest.mark.parametrize("module", ["seamask_serving.runtimes.openvino", "seamask_export.int8"])
def test_telemetry_is_off(module):
    code = f"""
import os, sys, {module}
assert not [name for name, loaded in sys.modules.items() if name.startswith("openvino_telemetry") and loaded]
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", code], check=True, env={})
