"""Starting Triton, and stopping it so that nothing is left behind."""

import ctypes
import os
import re
import signal
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from seamask.client import Client
from seamask.errors import ServerUnavailableError
from seamask.terminal import err
from seamask_serving import staging
from seamask_serving.addresses import Addresses
from seamask_serving.embedded import EmbeddedTriton
from seamask_serving.errors import LaunchError
from seamask_serving.repository import Model

STOP_TIMEOUT_S = 10
PR_SET_PDEATHSIG = 1


class Server:
    """A running Triton process."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], addresses: Addresses) -> None:
        self.addresses, self.url = addresses, addresses.local_grpc_url
        self._ready = False
        self._log: deque[str] = deque(maxlen=30)
        prctl = ctypes.CDLL(None).prctl
        self.process = subprocess.Popen(
            command,
            env=environment,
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
        with Client(self.url) as client:
            while self.process.poll() is None:
                with suppress(ServerUnavailableError):
                    client.wait_until_ready(0.25)
                    self._ready = True
                    return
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
def serving(models: Sequence[Model], addresses: Addresses | None = None) -> Iterator[Server]:
    """Triton with `models` loaded and warm, by default on free loopback ports. Call this from the main thread."""
    triton = EmbeddedTriton()
    addresses = (addresses or Addresses()).checked()
    sizing = staging.Sizing.for_cores(staging.usable_cores())
    safe_parent = None if re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII) else "/tmp"
    with _stop_signals() as ignore_signals, tempfile.TemporaryDirectory(prefix="seamask-", dir=safe_parent) as name:
        folder = Path(name)
        triton.stage_python_backend(folder / "backends")
        staging.stage_backends(folder / "backends")
        for model in models:
            staging.stage_model(model, sizing, folder / "models")
        server = Server([str(triton.binary), *_arguments(folder, addresses)], triton.environment(), addresses)
        try:
            server.wait_until_ready()
            yield server
        finally:
            ignore_signals()
            server.stop()
            for region in Path("/dev/shm").glob(f"{folder.name}_*"):
                region.unlink(missing_ok=True)


def _arguments(folder: Path, addresses: Addresses) -> list[str]:
    return [
        f"--model-repository={folder / 'models'}",
        f"--backend-directory={folder / 'backends'}",
        f"--backend-config=python,shm-region-prefix-name={folder.name}_",
        f"--grpc-address={addresses.url_host}",
        f"--grpc-port={addresses.grpc_port}",
        *(f"--{service}-address={_http_host(addresses.host)}" for service in ("http", "metrics")),
        f"--http-port={addresses.http_port}",
        f"--metrics-port={addresses.metrics_port}",
        f"--exit-timeout-secs={STOP_TIMEOUT_S - 2}",
        "--disable-auto-complete-config",
        "--log-info=false",
    ]


def _http_host(host: str) -> str:
    return f"ipv6:{host}" if ":" in host else host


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
