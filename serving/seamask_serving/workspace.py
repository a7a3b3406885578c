"""A server's temporary folder and shared memory. A killed launcher cannot remove its folder, so the next one does."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PREFIX = "seamask-"
MARK = ".launcher"  # a folder that has this file, and is not locked, was abandoned


@contextmanager
def workspace() -> Iterator[Path]:
    """A new folder, at a path that Triton 2.51 can safely hand to a shell."""
    parent = tempfile.gettempdir() if re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII) else "/tmp"
    for mark in Path(parent).glob(f"{PREFIX}*/{MARK}"):
        with suppress(OSError), _locked(mark.parent):
            if mark.parent.lstat().st_uid == os.getuid():
                unlink_shared_memory(mark.parent)
                shutil.rmtree(mark.parent)
    with tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent) as name, _locked(Path(name)):
        Path(name, MARK).touch()
        yield Path(name)


def shared_memory_prefix(folder: Path) -> str:
    return f"{folder.name}_"


def unlink_shared_memory(folder: Path) -> None:
    """Processes that have a region open keep it, and the kernel frees it when the last of them ends."""
    for region in Path("/dev/shm").glob(f"{shared_memory_prefix(folder)}*"):
        region.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError if it is in use. The lock also keeps systemd-tmpfiles from clearing an old server's files."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
