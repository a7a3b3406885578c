"""One run of `tritonserver`."""

import ctypes
import os
import signal
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from seamask.terminal import err
from seamask_serving.addresses import Addresses
from seamask_serving.errors import LaunchError

START_TIMEOUT_S, STOP_TIMEOUT_S = 600, 10
UNNOTICED_S = 3  # a step that Triton stops itself is reaped sooner
PR_SET_PDEATHSIG = 1


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] not in b"ZX"
    except OSError:
        return False


class TritonProcess:
    """It has a process group of its own, with its steps."""

    def __init__(self, command: Sequence[str], environment: dict[str, str], addresses: Addresses) -> None:
        self.addresses = addresses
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
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),  # in case the launcher is killed
            )
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def wait_until_ready(self) -> None:
        """Triton opens its metrics port last, once every model is warm. Unlike gRPC's, it needs no certificate."""
        deadline, why = time.monotonic() + START_TIMEOUT_S, ""
        first_dead: dict[int, float] = {}
        while self.process.poll() is None and not why:
            with suppress(OSError), socket.create_connection(self.addresses.local(self.addresses.metrics_port), 1):
                self._ready = True
                self._stop_preempting()
                return
            time.sleep(0.1)
            now = time.monotonic()
            first_dead = {pid: first_dead.get(pid, now) for pid in self._children() if not is_running(pid)}
            if now - min(first_dead.values(), default=now) > UNNOTICED_S:  # Triton would wait for it for ever
                why = ", because a step died as it started"
            elif now > deadline:
                why = f" within {START_TIMEOUT_S} s"
        self._reader.join(2)
        raise LaunchError(f"Triton could not start{why}. Its log ends:\n{''.join(self._log)}")

    def stop(self, gently: bool) -> None:
        if gently:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_TIMEOUT_S)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        with suppress(ChildProcessError):  # a container's first process inherits the steps, and must reap them
            while True:
                os.waitpid(-self.process.pid, 0)
        self._reader.join(STOP_TIMEOUT_S)  # the log closes when the last step has gone

    def _children(self) -> list[int]:
        pids: list[int] = []
        with suppress(OSError):
            for listing in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
                pids += map(int, listing.read_text().split())
        return pids

    def _stop_preempting(self) -> None:
        """An instance wakes its batcher just before it is free. With a bounded queue, a batcher that runs first finds
        no free instance, and sleeps until the next request or for 500 ms. Under SCHED_BATCH it seldom runs first.
        """
        with suppress(OSError):
            for thread in Path(f"/proc/{self.process.pid}/task").iterdir():
                os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))

    def _read_log(self) -> None:
        """Start-up chatter is kept in case it fails. Whatever Triton says later is shown."""
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self._log.append(line)
                if self._ready and not line.startswith("Signal ("):
                    err.print(line, end="")
