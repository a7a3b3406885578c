"""A server's temporary folder and shared memory. A killed launcher cannot remove its folder, so the next one does."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seamask.terminal import err

SHARED_MEMORY, LEAST_SHARED_BYTES = Path("/dev/shm"), 256 * 2**20
PREFIX = "seamask-"
MARK = ".launcher"  # a folder that has this file, and is not locked, was abandoned


@contextmanager
def workspace() -> Iterator[Path]:
    """A new folder, for as long as the server runs."""
    parent = _parent()
    for mark in Path(parent).glob(f"{PREFIX}*/{MARK}"):
        with suppress(OSError), _locked(mark.parent):
            if mark.parent.lstat().st_uid == os.getuid():
                unlink_shared_memory(mark.parent)
                shutil.rmtree(mark.parent)
    with tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent) as name, _locked(Path(name)):
        Path(name, MARK).touch()
        yield Path(name)


def check_shared_memory() -> None:
    """A step that finds no room there is killed, with no word of why."""
    if (free := shutil.disk_usage(SHARED_MEMORY).free) < LEAST_SHARED_BYTES:
        err.print(
            f"{SHARED_MEMORY} has only {free // 2**20} MB free, and the steps die when it is full. "
            "In Docker, pass --shm-size 2g.",
            style="red",
        )


def shared_memory_prefix(folder: Path) -> str:
    return f"{folder.name}_"


def unlink_shared_memory(folder: Path) -> None:
    """Processes that have a region open keep it, and the kernel frees it when the last of them ends."""
    for region in SHARED_MEMORY.glob(f"{shared_memory_prefix(folder)}*"):
        region.unlink(missing_ok=True)


def _parent() -> str:
    """Triton 2.51 hands its path to a shell, and the embedded server runs a program from it."""
    places = (tempfile.gettempdir(), "/tmp", "/var/tmp", os.environ.get("HOME", ""))
    safe = [each for each in places if re.fullmatch(r"[\w/.-]+", each, re.ASCII) and os.access(each, os.W_OK)]
    return min(safe, key=lambda each: os.statvfs(each).f_flag & os.ST_NOEXEC, default="/tmp")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError if it is in use. The lock also keeps systemd-tmpfiles from clearing an old server's files."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
