import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest
from helpers import FREE_PORTS, ROOT, SEAMASK, seamask, seascape

from seamask import Client
from seamask_serving import runtimes
from seamask_serving.errors import RepositoryError
from seamask_serving.repository import CHECKSUMS_FILE, STARTERS, check_name, select, write_checksums
from seamask_serving.staging import Sizing


def shared_memory(prefix):
    return list(Path("/dev/shm").glob(f"{prefix}*"))


@pytest.fixture
def repository(tmp_path):
    """The starters, at a path that a shell would split and run."""
    return shutil.copytree(STARTERS, tmp_path / "my models $(touch ran); 'é")


@pytest.fixture
def namespaces():
    if subprocess.run(["sh", "-c", "unshare --map-root-user --net --mount true"]).returncode:
        pytest.skip("this user cannot have a network and mounts of their own")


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


def test_it_runs_from_a_checkout_whose_path_has_a_space_and_any_script(tmp_path):
    checkout = tmp_path / "my 船 é"
    venv.create(checkout / ".venv", symlinks=True)
    for package in ("client", "serving", "model_repository"):
        shutil.copytree(ROOT / package, checkout / package, symlinks=True)
    (packages,) = checkout.glob(".venv/lib/*/site-packages")
    (checkout / "libraries").symlink_to(sysconfig.get_path("purelib"))
    lines = (f"{checkout / name}\n" for name in ("client", "serving", "libraries"))
    (packages / "editable.pth").write_text("".join(lines), "utf-8")
    code = "from seamask_serving.demo import *; run_demo(None, ['ships'], Path('a.jpg')); print(STARTERS)"
    printed = subprocess.check_output([checkout / ".venv/bin/python", "-c", code], cwd=checkout, text=True, timeout=200)
    assert "ship 0." in printed
    assert str(checkout) in printed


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


@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_a_graph_that_is_not_whole_is_refused_by_name(fault, repository):
    graph = repository / "ships_backbone_heads" / "1" / "model.int8.onnx"
    write_checksums(graph.parent)
    with graph.open("r+b") as file:  # it would still load
        file.seek(graph.stat().st_size // 2)
        file.write(bytes(64))
    if fault == "missing":
        graph.unlink()
    assert f"{graph} is {fault}" in seamask("serve", "--repository", repository, "--model=ships", *FREE_PORTS, status=1)


def test_a_small_shared_memory_is_named_and_a_noexec_folder_is_avoided(namespaces, tmp_path):
    code = "from seamask_serving.workspace import *\ncheck_shared_memory()\nwith workspace() as folder: print(folder)"
    script = 'mount -t tmpfs -o size=64m none /dev/shm && mount -t tmpfs -o noexec none "$TMPDIR" && "$0" -c "$1"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, sys.executable, code]
    done = subprocess.run(command, env={"TMPDIR": str(tmp_path)}, capture_output=True, text=True, check=True)
    assert "/dev/shm has only 64 MB free" in done.stderr
    assert tmp_path not in Path(done.stdout).parents


def test_only_loopback_is_needed_or_tried(namespaces):
    command = [sys.executable, ROOT / "benchmarks" / "loopback.py", "segment", "watch", "plot"]
    assert "| Tried another address | none |" in subprocess.check_output(command, text=True)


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
