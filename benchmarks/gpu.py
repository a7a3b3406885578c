"""`make test-gpu`: each runtime of this machine, served, against the float graph; then the seven-stream benchmark."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from common import answers, served
from runtimes import compare

from seamask import Client
from seamask_serving import parity, runtimes
from seamask_serving.bench.frames import default_frames
from seamask_serving.machine import find_gpu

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
    frames = default_frames()[0][:42]
    for model in MODELS:
        expected = answers(clients["onnxruntime"], model, frames)
        for name in clients.keys() - {"onnxruntime"}:
            measured = parity.agreement(expected, answers(clients[name], model, frames))
            print(f"{model} on {name}: mask IoU {measured.mask_iou:.4f}, score error {measured.score_error:.4f}")
            limits = parity.INT8_LIMITS if name == "openvino" else parity.FP16_LIMITS
            parity.require(measured, limits, f"{model} on {name} differs from the float graph")


def main() -> None:
    if not find_gpu():
        raise SystemExit("This machine has no NVIDIA GPU, or no driver for it. Nothing was checked.")
    local = runtimes.fastest_first()
    has_docker = shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0
    if not has_docker and not any(runtime.on_gpu for runtime in local):
        raise SystemExit("No runtime can use the GPU: there is no Docker engine, and torch does not see it.")
    with ExitStack() as stack:
        clients = {runtime.name: stack.enter_context(served(runtime.name)) for runtime in local}
        if has_docker and "tensorrt" not in clients:
            clients["tensorrt"] = stack.enter_context(container())
        check_parity(clients)
        compare(clients, MODELS)
    if "tensorrt" not in clients:
        print("tensorrt was not checked: it runs only in the container, and there is no Docker engine.")


if __name__ == "__main__":
    main()
