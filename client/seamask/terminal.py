"""Output for people. File and class names are printed as they are, never read as markup or as a terminal's commands."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, TypeVar

from rich.console import Console
from rich.text import Text

Item = TypeVar("Item")


def printable(text: str) -> str:
    """`text` on one line, with each control character and undecodable byte spelt out."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


class _Console(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str("\n".join(map(printable, text.expandtabs().split("\n"))), **options)


out = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def progress(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    """`items`, with a progress bar when a person is watching."""
    from rich.progress import track

    return track(items, description, total, console=err, transient=True, disable=not err.is_terminal)


class _LossyFile(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def _lossy(stream: TextIO) -> TextIO:
    try:
        file = _LossyFile(stream.fileno(), "w", closefd=False)
    except (AttributeError, OSError):  # it is closed, or is no file
        return stream
    return io.TextIOWrapper(io.BufferedWriter(file), stream.encoding, "backslashreplace", line_buffering=True)


@contextmanager
def lossy_output() -> Iterator[None]:
    """Drop what cannot be printed, so that an unattended command outlives its terminal or its log's disk."""
    with redirect_stdout(_lossy(sys.stdout)), redirect_stderr(_lossy(sys.stderr)):
        yield
