"""Each feature, through the interface that users call, on small and large inputs."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from common import jpeg_at, publish, table
from PIL import Image

from seamask import Client, images
from seamask.connection import Connection
from seamask_serving.bench.statistics import read_counters, steps_between
from seamask_serving.demo import data_folder
from seamask_serving.launcher import serving
from seamask_serving.machine import describe_machine
from seamask_serving.repository import STARTERS, select

SEAMASK = Path(sys.executable).with_name("seamask")
SIZES = {"360p": (640, 360), "1080p": (1920, 1080), "4K": (3840, 2160), "24-megapixel": (6000, 4000)}
Rows = Iterator[tuple[str, str]]


def timed(action: Callable[[], object], repeats: int = 7) -> str:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return f"{seconds * 1000:.1f} ms" if (seconds := np.median(times)) < 1 else f"{seconds:.1f} s"


def command(*arguments: object, repeats: int = 1) -> str:
    return timed(partial(subprocess.run, list(map(str, arguments)), capture_output=True, check=True), repeats)


def requests(client: Client, photos: list[Path]) -> Rows:
    segment = partial(client.segment, model="ships")
    for name, size in SIZES.items():
        yield f"`segment`, a {name} JPEG with one ship", timed(partial(segment, jpeg_at(photos[0], size)))
    for name in ("1080p", "4K"):
        picture = images.load(jpeg_at(photos[0], SIZES[name]))
        forms = {
            "PNG": images.to_bytes(picture, "PNG"),
            "BGR array": np.asarray(picture)[..., ::-1].copy(),
            "PIL image": picture,
        }
        for form, source in forms.items():
            yield f"`segment`, a {name} {form}", timed(partial(segment, source))
    yield (
        "`segment`, an empty 1080p JPEG",
        timed(partial(segment, images.to_bytes(Image.new("RGB", SIZES["1080p"]), "JPEG"))),
    )


def results(client: Client, photos: list[Path]) -> Rows:
    fleet = Image.new("RGB", SIZES["4K"])
    for index, photo in enumerate(photos[:64]):
        fleet.paste(images.load(photo).resize((480, 270)), (index % 8 * 480, index // 8 * 270))
    server = Connection(client.url, None, None)
    for data, threshold in ((jpeg_at(photos[0], SIZES["1080p"]), None), (images.to_bytes(fleet, "JPEG"), 0.05)):
        segment = partial(client.segment, data, "ships", threshold=threshold)
        found, before = segment(), read_counters(server, "ships")
        height, width = found.image_size
        what = f"{len(found)} object(s) in {width} x {height}"
        yield f"`segment`, {what}", timed(segment)
        yield (
            "of which postprocess",
            f"{steps_between(before, read_counters(server, 'ships'))['postprocess'].compute_ms:.1f} ms",
        )
        yield f"`masks()`, {what}", timed(found.masks, 3)
        yield f"`draw`, {what}", timed(partial(found.draw, data), 3)
        yield (
            f"`coverage` of a polygon, {what}",
            timed(partial(found.coverage, [(0, 99), (width, 200), (width, height)])),
        )


def commands(url: str, photos: list[Path], scratch: Path) -> Rows:
    (folder := scratch / "photos").mkdir()
    frames = [jpeg_at(photo, SIZES["1080p"]) for photo in photos[:50]]
    for index in range(1000):
        (folder / f"{index}.jpg").write_bytes(frames[index % len(frames)])
    remote, ships = ("--model", "ships", "--url", url, "--out", scratch / "out"), data_folder() / "ships"
    yield "`seamask segment --no-draw`, 1,000 1080p JPEGs", command(SEAMASK, "segment", folder, *remote, "--no-draw")
    yield "the same, with drawn pictures", command(SEAMASK, "segment", folder, *remote)
    video = data_folder() / "video" / "tanker.mp4"
    yield "`seamask watch --every-frame`, 300 1080p frames", command(SEAMASK, "watch", video, "--every-frame", *remote)
    yield "`seamask evaluate`, served, 189 photos", command(SEAMASK, "evaluate", "ships", ships, "--url", url)


def training(scratch: Path) -> Rows:
    run, steps, scenes_a_step = scratch / "run", 100, 8
    train = "train", "solov2-gala-lite", data_folder() / "ships", "--from", "ships", "--steps", steps, "--out", run
    yield f"`seamask train`, {steps * scenes_a_step} scenes and its validations", command(SEAMASK, *train)
    assert len(json.loads((run / "history.json").read_bytes())["losses"]) == steps
    yield "`seamask export`", command(SEAMASK, "export", run, "--name", "mine", "--repository", scratch / "models")


def main() -> None:
    photos = images.find_images(data_folder() / "ships" / "val")
    rows = [
        ("`import seamask`, with Python's start", command(sys.executable, "-c", "import seamask", repeats=5)),
        ("`from seamask import Client`", command(sys.executable, "-c", "from seamask import Client", repeats=5)),
        ("`seamask --help`", command(SEAMASK, "--help", repeats=5)),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        with serving(select(STARTERS)) as server, Client(server.url, 60) as client:
            rows.append(("A server's start, with both starters", f"{time.perf_counter() - started:.1f} s"))
            rows += [*requests(client, photos), *results(client, photos), *commands(server.url, photos, Path(scratch))]
        rows += training(Path(scratch))
    method = f"{describe_machine()}, with the server on them too; `ships` on OpenVINO. Short times are medians."
    publish("features", method, table(("What", "Time"), rows))


if __name__ == "__main__":
    main()
