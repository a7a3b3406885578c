"""What the benchmarks share."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from seamask import Client, images
from seamask_serving import parity, runtimes
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, select


@contextmanager
def served(runtime: str) -> Iterator[Client]:
    """A client of the starters, served as `seamask serve --runtime` would."""
    with serving(select(STARTERS, runtime=runtimes.named(runtime))) as server, Client(server.url, 60) as client:
        yield client


def answers(client: Client, model: str, photos: Iterable[images.ImageSource]) -> list[parity.Answer]:
    """Seven at a time, so that they are batched."""
    found = client.segment_many(photos, model, threshold=0.05)
    return [parity.Answer(each, float(each.confidence.max(initial=0.05))) for each in found]


def jpeg_at(path: Path, size: tuple[int, int]) -> bytes:
    """The photo resized to a width and height."""
    buffer = io.BytesIO()
    images.load(path).resize(size, Image.Resampling.BICUBIC).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()
