"""`make test-gpu`: each runtime of this machine, served, against the float graph; then the seven-stream benchmark."""

import os
import shutil
import subprocess
import timeit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from common import answers, publish, served, table
from runtimes import compare

from seamask import Client, contract
from seamask_serving import frames, parity, runtimes
from seamask_serving.bench.frames import default_frames
from seamask_serving.machine import find_gpu
from seamask_serving.repository import MODEL_VERSION, STARTERS, WEIGHTS_FILE, select

MODELS = ["ships", "algae"]
COMPOSE = [
    "docker",
    "compose",
    "--project-name",
    "seamask-test",
    "--file",
    Path(__file__).parents[1] / "deploy/compose.yaml",
]


@contextmanager
def container() -> Iterator[Client]:
    """TensorRT, through the real image."""
    environment = os.environ | {"SEAMASK_HOST": "127.0.0.1"}
    try:
        subprocess.run([*COMPOSE, "up", "--build", "--wait", "gpu"], check=True, env=environment)
        with Client(timeout_s=60) as client:
            yield client
    finally:
        subprocess.run([*COMPOSE, "logs"], check=False)
        subprocess.run([*COMPOSE, "down"], check=False)


def check_parity(clients: dict[str, Client]) -> None:
    photos = default_frames()[0][:42]
    for model in MODELS:
        expected = answers(clients["onnxruntime"], model, photos)
        for name in clients.keys() - {"onnxruntime"}:
            measured = parity.agreement(expected, answers(clients[name], model, photos))
            print(f"{model} on {name}: mask IoU {measured.mask_iou:.4f}, score error {measured.score_error:.4f}")
            limits = parity.INT8_LIMITS if name == "openvino" else parity.FP16_LIMITS
            parity.require(measured, limits, f"{model} on {name} differs from the float graph")


def time_networks() -> None:
    """The `pytorch` runtime alone, from pixels in the host's memory to slots there."""
    rows = []
    for model in select(STARTERS, MODELS):
        network = runtimes.PYTORCH.load(model.folder(contract.BACKBONE_HEADS) / MODEL_VERSION / WEIGHTS_FILE, 1)
        size = tuple(model.info["input_size"])
        pixels = np.stack([frames.prepare(each, size).pixels for each in default_frames()[0][:7]])
        seconds = (timeit.repeat(partial(network, pixels[:batch]), number=1, repeat=200) for batch in (1, 7))
        rows.append((model.name, *(f"{np.median(each) * 1000:.2f}" for each in seconds)))
    publish("gpu-networks", table(("Model", "Batch 1, ms", "Batch 7, ms"), rows))


def main() -> None:
    if not find_gpu():
        raise SystemExit("This machine has no NVIDIA GPU, or no driver for it. Nothing was checked.")
    local = runtimes.fastest_first()
    has_docker = shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    if not has_docker and not any(runtime.on_gpu for runtime in local):
        raise SystemExit("No runtime can use the GPU: there is no Docker engine, and torch does not see it.")
    if runtimes.PYTORCH in local and runtimes.PYTORCH.on_gpu:
        time_networks()
    with ExitStack() as stack:
        clients = {runtime.name: stack.enter_context(served(runtime.name)) for runtime in local}
        if has_docker and "tensorrt" not in clients:
            clients["tensorrt"] = stack.enter_context(container())
        check_parity(clients)
        compare(clients, MODELS, seconds=3)
    if "tensorrt" not in clients:
        print("tensorrt was not checked: it runs only in the container, and there is no Docker engine.")


if __name__ == "__main__":
    main()
