"""Starting Triton, keeping it running, and stopping it so that nothing is left behind."""

import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seamask.terminal import err
from seamask_serving import brake, pulse, staging
from seamask_serving.addresses import Addresses
from seamask_serving.errors import LaunchError
from seamask_serving.health import CHECK_INTERVAL_S, Health
from seamask_serving.installations import Triton, find_triton
from seamask_serving.machine import usable_cores
from seamask_serving.process import STOP_TIMEOUT_S, TritonProcess
from seamask_serving.repository import Model
from seamask_serving.workspace import check_shared_memory, shared_memory_prefix, unlink_shared_memory, workspace

DRAIN_TIMEOUT_S = 10
STABLE_S = 60  # a server that has lived this long starts the count of its faults again
MAX_RESTARTS = 4


class Server:
    """Triton on a staged folder, at addresses that stay the same when it is started again."""

    def __init__(self, triton: Triton, folder: Path, addresses: Addresses, on_gpu: bool) -> None:
        self.addresses, self.url = addresses, str(addresses.local(addresses.grpc_port))
        self._triton, self._folder, self._pulses = triton, folder, folder / "pulses"
        self._metrics = addresses.local(addresses.metrics_port)
        self._environment = triton.environment(folder) | {pulse.VARIABLE: str(self._pulses)}
        if not on_gpu:  # a GPU's network outruns the decoding
            self._environment |= brake.environment(self._metrics, staging.Sizing.for_cores(usable_cores()).preprocess)
        self._running: TritonProcess | None = None
        self._health: Health | None = None

    @property
    def process(self) -> subprocess.Popen[str]:
        assert self._running
        return self._running.process

    def start(self) -> None:
        check_shared_memory()
        self._pulses.mkdir()
        command = [str(self._triton.binary), *_arguments(self._folder)]
        self._running = TritonProcess(command, self._environment, self.addresses)
        self._running.wait_until_ready()
        unlink_shared_memory(self._folder)  # now, so that no kill can leave any
        self._health = Health(self._pulses, self._metrics)

    def keep_running(self) -> None:
        """Block for as long as it serves. Triton cannot restart a step, so at any fault all of it is started again."""
        restarts = 0
        while True:
            started = time.monotonic()
            fault: str | None = self._wait_for_fault()
            restarts = 0 if time.monotonic() - started > STABLE_S else restarts
            while fault:
                restarts += 1
                fault = self._restart(fault, restarts)

    def stop(self, gently: bool = True) -> None:
        if gently and self._health:
            self._health.drain(DRAIN_TIMEOUT_S)
        if self._running:
            self._running.stop(gently=gently and self._health is not None)
        self._running = self._health = None
        shutil.rmtree(self._pulses, ignore_errors=True)
        unlink_shared_memory(self._folder)

    def _wait_for_fault(self) -> str:
        assert self._health
        while (status := self.process.poll()) is None:
            due = time.monotonic() + CHECK_INTERVAL_S
            if fault := self._health.fault():
                return fault
            time.sleep(max(0, due - time.monotonic()))  # a check of a hung Triton takes the whole interval itself
        return f"Triton stopped by itself, with status {status}"

    def _restart(self, fault: str, attempt: int) -> str | None:
        """Returns the next fault, if it cannot start."""
        self.stop(gently=False)
        if attempt > MAX_RESTARTS:
            raise LaunchError(f"the server failed {attempt} times in a row, and stays down. The last time, {fault}")
        err.print(f"Restarting, because {fault}", style="red")
        time.sleep(2 ** (attempt - 1) - 1)
        try:
            self.start()
        except LaunchError as error:
            return str(error)
        err.print("Serving again.")
        return None


@contextmanager
def serving(models: Sequence[Model], addresses: Addresses | None = None, batching: bool = True) -> Iterator[Server]:
    """Triton with `models` loaded and warm, by default on free loopback ports. Call this from the main thread."""
    triton = find_triton()
    addresses = (addresses or Addresses()).checked()
    with _stop_signals() as ignore_signals, workspace() as folder:
        triton.stage_backends(folder / "backends")
        staging.add_python_backends(folder / "backends")
        for model in models:
            staging.stage_model(model, folder / "models", batching)
        server = Server(triton, folder, addresses, any(model.runtime.on_gpu for model in models))
        try:
            server.start()
            yield server
        finally:
            ignore_signals()
            server.stop()


def _arguments(folder: Path) -> list[str]:
    return [
        f"--model-repository={folder / 'models'}",
        f"--backend-directory={folder / 'backends'}",
        f"--backend-config=python,shm-region-prefix-name={shared_memory_prefix(folder)}",
        f"--exit-timeout-secs={STOP_TIMEOUT_S - 2}",
        "--disable-auto-complete-config",
        "--log-info=false",
    ]


@contextmanager
def _stop_signals() -> Iterator[Callable[[], None]]:
    """Make each request to stop raise KeyboardInterrupt. Yields a function that mutes them, for the clean-up."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # Under nohup a hang-up is ignored, and stays so.
    before = {n: signal.getsignal(n) for n in numbers if (n, signal.getsignal(n)) != (signal.SIGHUP, signal.SIG_IGN)}

    def handle_with(handler: Any) -> None:
        for number in before:
            signal.signal(number, handler)

    handle_with(signal.default_int_handler)
    try:
        yield lambda: handle_with(signal.SIG_IGN)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
