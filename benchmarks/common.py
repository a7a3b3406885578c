"""What the benchmarks share."""

import io
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from seamask import Client, images
from seamask_serving import runtimes
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, select
from seamask_serving.staging import usable_cores


@contextmanager
def served(runtime: str) -> Iterator[Client]:
    """A client of the starters, served as `seamask serve --runtime` would."""
    with serving(select(STARTERS, runtime=runtimes.named(runtime))) as server, Client(server.url, 60) as client:
        yield client


def jpeg_at(path: Path, size: tuple[int, int]) -> bytes:
    """The photo resized to a width and height."""
    buffer = io.BytesIO()
    images.load(path).resize(size, Image.Resampling.BICUBIC).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def hardware() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{usable_cores()} cores of {name[1] if name else platform.machine()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()
