"""Signs of life from the Python steps to the launcher, through files in the folder that SEAMASK_PULSES names.

Each step's process has a file of two bytes: a counter that moves while it is well, and whether it is at work.
"""

import mmap
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from seamask_serving.brake import Brake

VARIABLE = "SEAMASK_PULSES"
CLOSED = ".closed"  # once this file exists, preprocess takes no more requests


class Beat(NamedTuple):
    step: str
    counter: int
    busy: bool


class Pulse:
    """It beats each second while the step is idle, and at each piece of work. Under plain Triton it does nothing."""

    def __init__(self, step: str) -> None:
        self._bytes: bytearray | mmap.mmap = bytearray(2)
        self._closed: Path | None = None
        self._brake = Brake(step)
        if folder := os.environ.get(VARIABLE):
            self._closed = Path(folder, CLOSED)
            with Path(folder, f"{os.getpid()}.{step}").open("w+b", buffering=0) as file:
                file.write(self._bytes)
                self._bytes = mmap.mmap(file.fileno(), 2)
            threading.Thread(target=self._beat_while_idle, daemon=True).start()

    @property
    def closed(self) -> bool:
        return bool(self._closed and self._closed.exists())

    @contextmanager
    def working(self) -> Iterator[None]:
        """Entering may wait for the later steps, which counts as idle."""
        self._brake.wait()
        self._beat(busy=True)
        try:
            yield
        finally:
            self._beat(busy=False)

    def _beat(self, busy: bool) -> None:
        self._bytes[:] = bytes([(self._bytes[0] + 1) % 251, busy])

    def _beat_while_idle(self) -> None:
        while True:
            time.sleep(1)
            self._bytes[0] = (self._bytes[0] + (not self._bytes[1])) % 251


def read_beats(folder: Path) -> dict[int, Beat]:
    """By process id."""
    beats = {}
    for path in folder.glob("[0-9]*"):
        (pid, _, step), (count, busy) = path.name.partition("."), path.read_bytes()
        beats[int(pid)] = Beat(step, count, bool(busy))
    return beats
