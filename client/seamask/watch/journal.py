"""JSON lines in files that rotate. A kill or a full disk leaves whole lines."""

import json
import os
import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any

from seamask.terminal import err


def timestamp(ago_s: float = 0.0) -> str:
    return datetime.fromtimestamp(datetime.now(UTC).timestamp() - ago_s, UTC).isoformat(timespec="milliseconds")


def file_stamp() -> str:
    """Sorts by time, and no two calls give the same."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z"


class Journal:
    """Threads may share it. It never opens a file that exists, and never deletes one."""

    def __init__(self, folder: Path, name: str, max_bytes: int) -> None:
        self.folder, self.name, self.max_bytes = folder, name, max_bytes
        self.lost = 0
        self._lock, self._failing = threading.Lock(), False
        self._file, self._day = self._new_file(), datetime.now(UTC).date()

    def write(self, row: Mapping[str, Any]) -> None:
        """A row that cannot be written is counted and dropped, so that alarms go on."""
        line = json.dumps(row, separators=(",", ":")).encode() + b"\n"
        with self._lock:
            try:
                self._append(line)
                self._failing = False
            except OSError as error:
                if not self._failing:
                    err.print(f"Cannot write {self.name} in {self.folder}: {error.strerror}", style="red")
                self._failing, self.lost = True, self.lost + 1

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _new_file(self) -> FileIO:
        return FileIO(self.folder / f"{self.name}-{file_stamp()}.jsonl", "x")

    def _append(self, line: bytes) -> None:
        today, size = datetime.now(UTC).date(), self._file.tell()
        deleted = not os.fstat(self._file.fileno()).st_nlink
        if deleted or (size and (size + len(line) > self.max_bytes or today != self._day)):
            full, self._file, size = self._file, self._new_file(), 0
            full.close()
        self._day = today
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError:
            self._file.truncate(self._file.seek(size))
            raise
