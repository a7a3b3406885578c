"""Adding several entries to a folder, all or none. A move that a kill cut short is undone by the next writer."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from seamask.files import replacing
from seamask.terminal import err

UNFINISHED = ".unfinished"


class Aside:
    """A hidden folder inside `target`, and so on its disk."""

    def __init__(self, target: Path) -> None:
        self.target = target
        self.new, self.scratch, self._old, self._listing = (
            target / UNFINISHED / name for name in ("new", "scratch", "old", "moving.json")
        )

    def move_in(self, names: Sequence[str]) -> None:
        """From `new`, in this order. Entries of the same names leave first, in the opposite order."""
        self._old.mkdir()
        with replacing(self._listing) as partial:
            partial.write_text(json.dumps(names))
        for name in reversed(names):
            if (self.target / name).exists():
                (self.target / name).rename(self._old / name)
        for name in names:
            (self.new / name).rename(self.target / name)

    def clear(self, keep_scratch: bool) -> None:
        names = json.loads(self._listing.read_bytes()) if self._listing.exists() else []
        if names and (self.new / names[-1]).exists():
            for name in reversed(names):
                if not (self.new / name).exists():
                    (self.target / name).rename(self.new / name)
            for name in names:
                if (self._old / name).exists():
                    (self._old / name).rename(self.target / name)
        self._listing.unlink(missing_ok=True)
        kept = keep_scratch and any(self.scratch.glob("*"))
        for folder in (self.new, self._old) if kept else (self.target / UNFINISHED,):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def writing_aside(target: Path, resumable: bool = False) -> Iterator[Aside]:
    """One writer at a time. If `resumable`, the scratch folder outlives a failure, for the next try."""
    aside, is_new = Aside(target), not target.exists()
    target.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(os.close, lock := os.open(target, os.O_RDONLY))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            err.print(f"Waiting for another command that is writing {target}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        aside.clear(keep_scratch=resumable)
        try:
            for folder in (aside.new, aside.scratch):
                folder.mkdir(parents=True, exist_ok=True)
            yield aside
        except BaseException:
            aside.clear(keep_scratch=resumable)
            if is_new:
                with suppress(OSError):  # if it is not empty
                    target.rmdir()
            raise
        aside.clear(keep_scratch=False)
