"""Starting Triton, and stopping it so that nothing is left behind."""

import ctypes
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from seamask.terminal import err
from seamask_serving import staging
from seamask_serving.addresses import Addresses
from seamask_serving.errors import LaunchError
from seamask_serving.installations import find_triton
from seamask_serving.repository import Model

STOP_TIMEOUT_S = 10
PR_SET_PDEATHSIG = 1


class Server:
    """A running Triton process."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], addresses: Addresses) -> None:
        self.addresses, self.url = addresses, str(addresses.local(addresses.grpc_port))
        self._ready = False
        self._log: deque[str] = deque(maxlen=30)
        prctl = ctypes.CDLL(None).prctl
        with ExitStack() as held:
            descriptors = []

            def in_memory(content: bytes) -> str:
                """So that no copy of a key is ever on disk."""
                file = held.enter_context(os.fdopen(os.memfd_create("tls"), "wb", buffering=0))
                file.write(content)
                descriptors.append(file.fileno())
                return f"/proc/self/fd/{file.fileno()}"

            self.process = subprocess.Popen(
                [*command, *addresses.arguments(in_memory)],
                env=environment,
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,  # Ctrl-C reaches only the launcher, which stops things in order
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGTERM),  # in case the launcher is killed
            )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def wait_until_ready(self) -> None:
        """Triton opens its metrics port last, once every model is warm. Unlike gRPC's, it needs no certificate."""
        while self.process.poll() is None:
            with suppress(OSError), socket.create_connection(self.addresses.local(self.addresses.metrics_port), 1):
                self._ready = True
                return
            time.sleep(0.05)
        self._reader.join(2)
        raise LaunchError(f"Triton could not start. Its log ends:\n{''.join(self._log)}")

    def wait(self) -> None:
        """Block for as long as it serves."""
        raise LaunchError(f"Triton stopped by itself, with status {self.process.wait()}")

    def stop(self) -> None:
        if self._ready:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_TIMEOUT_S)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join(STOP_TIMEOUT_S)  # the log closes when the last step has gone

    def _read_log(self) -> None:
        """Start-up chatter is kept in case it fails. Whatever Triton says later is shown."""
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self._log.append(line)
                if self._ready and not line.startswith("Signal ("):
                    err.print(line, end="")


@contextmanager
def serving(models: Sequence[Model], addresses: Addresses | None = None, batching: bool = True) -> Iterator[Server]:
    """Triton with `models` loaded and warm, by default on free loopback ports. Call this from the main thread."""
    triton = find_triton()
    addresses = (addresses or Addresses()).checked()
    safe_parent = None if re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII) else "/tmp"
    with _stop_signals() as ignore_signals, tempfile.TemporaryDirectory(prefix="seamask-", dir=safe_parent) as name:
        folder = Path(name)
        triton.stage_backends(folder / "backends")
        staging.add_python_backends(folder / "backends")
        for model in models:
            staging.stage_model(model, folder / "models", batching)
        server = Server([str(triton.binary), *_arguments(folder)], triton.environment(), addresses)
        try:
            server.wait_until_ready()
            yield server
        finally:
            ignore_signals()
            server.stop()
            for region in Path("/dev/shm").glob(f"{folder.name}_*"):
                region.unlink(missing_ok=True)


def _arguments(folder: Path) -> list[str]:
    return [
        f"--model-repository={folder / 'models'}",
        f"--backend-directory={folder / 'backends'}",
        f"--backend-config=python,shm-region-prefix-name={folder.name}_",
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
