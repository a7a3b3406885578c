"""What the benchmarks share."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import psutil
from PIL import Image

from seamask import Client, images
from seamask_serving import parity, runtimes
from seamask_serving.launcher import serving
from seamask_serving.repository import STARTERS, select


class Run(NamedTuple):
    fps: float
    latencies: list[float]  # in seconds, one for each frame
    masks: int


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
    return images.to_bytes(images.load(path).resize(size, Image.Resampling.BICUBIC))


def run_streams(client: Client, model: str, frames: list[bytes], streams: int, seconds: float) -> Run:
    """Each stream sends its next frame as soon as it has an answer."""
    started = time.perf_counter()

    def stream(share: list[bytes]) -> list[tuple[float, int]]:
        rows, upcoming = [], cycle(share)
        while (sent := time.perf_counter()) < started + seconds:
            masks = len(client.segment(next(upcoming), model))
            rows.append((time.perf_counter() - sent, masks))
        return rows

    with ThreadPoolExecutor(streams) as pool:
        shares = pool.map(stream, [frames[index::streams] for index in range(streams)])
        latencies, masks = zip(*(row for share in shares for row in share), strict=True)
    return Run(len(latencies) / (time.perf_counter() - started), list(latencies), sum(masks))


def family(pid: int) -> list[psutil.Process]:
    return [root := psutil.Process(pid), *root.children(recursive=True)]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def memory_mb(processes: Iterable[psutil.Process]) -> float:
    """Pages that several of them share count once."""
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def publish(block: str, *paragraphs: str) -> None:
    """Print them. Under `make bench`, which sets BENCH_PAGE, they also replace that block of the page."""
    print(text := "\n\n".join(paragraphs), end="\n\n")
    if page := os.environ.get("BENCH_PAGE"):
        before, start, rest = Path(page).read_text().partition(f"<!-- {block} -->\n")
        Path(page).write_text(f"{before}{start}{text}\n{rest[rest.index('<!-- end -->') :]}")
