"""Each feature, through the interface that users call, on small and large inputs. It takes about five minutes."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import family, jpeg_at, memory_mb, publish, run_streams, table
from PIL import Image

from seamask import Client, contract, images
from seamask.connection import Connection
from seamask_serving.bench.frames import default_frames
from seamask_serving.bench.statistics import read_counters, steps_between
from seamask_serving.demo import data_folder
from seamask_serving.launcher import serving
from seamask_serving.machine import describe_machine
from seamask_serving.repository import MODEL_VERSION, STARTERS, WEIGHTS_FILE, select
from seamask_serving.seascape import draw_seascape
from seamask_training.presets import PRESETS

SEAMASK = Path(sys.executable).with_name("seamask")
SIZES = {"360p": (640, 360), "1080p": (1920, 1080), "4K": (3840, 2160), "24-megapixel": (6000, 4000)}
FILES, TRAINING_S, PRESET = 1000, 30, "solov2-gala-lite"


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""


def took(what: str, seconds: float, limit_s: float | None = None) -> Row:
    def shown(value: float) -> str:
        return f"{round(value * 1000, 2):.3g} ms" if value < 0.9995 else f"{value:.3g} s"

    return Row(what, shown(seconds), verdict(shown(limit_s), seconds < limit_s) if limit_s else "")


def verdict(limit: str, met: bool) -> str:
    return f"under {limit}: {'met' if met else '**missed**'}"


def timed(action: Callable[[], object], repeats: int = 7) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def command(*arguments: object, repeats: int = 1) -> float:
    return timed(partial(subprocess.run, list(map(str, arguments)), stdout=subprocess.DEVNULL, check=True), repeats)


def start_up() -> Iterator[Row]:
    for code, limit_s in (("import seamask", 0.5), ("from seamask import Client", None)):
        yield took(f"`{code}`, with Python's start", command(sys.executable, "-c", code, repeats=5), limit_s)
    yield took("`seamask --help`", command(SEAMASK, "--help", repeats=5), 0.5)


def memory(client: Client, pid: int) -> Iterator[Row]:
    """Before any large image, whose memory a step keeps for the next."""
    frames, processes, peak_mb = default_frames()[0], family(pid), 0.0
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(run_streams, client, name, frames, count, 4) for name, count in (("ships", 4), ("algae", 3))
        ]
        while not all(job.done() for job in jobs):
            peak_mb = max(peak_mb, memory_mb(processes))
            time.sleep(0.5)
    assert all(job.result().latencies for job in jobs)
    yield Row("Its memory under seven streams", f"{peak_mb:.0f} MB", verdict("1500 MB", peak_mb < 1500))


def inputs(client: Client, photo: Path) -> Iterator[Row]:
    for name, size in SIZES.items():
        picture = images.load(jpeg := jpeg_at(photo, size))
        forms = {"JPEG": jpeg}
        if name != "360p":
            forms |= {"BGR array": np.asarray(picture)[..., ::-1].copy(), "PIL image": picture}
        if name in ("1080p", "4K"):
            forms["PNG"] = images.to_bytes(picture, "PNG")
        for form, source in forms.items():
            yield took(f"`segment`, a {name} {form}", timed(partial(client.segment, source, "ships")))


def results(client: Client, photos: list[Path]) -> Iterator[Row]:
    fleet = Image.new("RGB", SIZES["4K"])
    for index, photo in enumerate(photos[:80]):
        fleet.paste(images.load(photo).resize((384, 270)), (index % 10 * 384, index // 10 * 270))
    cases = (
        (images.to_bytes(draw_seascape(ships=False)), None, None),
        (jpeg_at(photos[0], SIZES["1080p"]), None, None),
        (images.to_bytes(fleet), contract.MIN_SCORE_THRESHOLD, 0.025),
    )
    server = Connection(client.url, None, None)
    for data, threshold, limit_s in cases:
        segment = partial(client.segment, data, "ships", threshold=threshold)
        found, before = segment(), read_counters(server, "ships")
        height, width = found.image_size
        yield took(f"`segment`, {len(found)} object(s) in a JPEG of {width} x {height}", timed(segment))
        step = steps_between(before, read_counters(server, "ships"))["postprocess"]
        yield took("- of which postprocess", step.compute_ms / 1000, limit_s)
        yield took("- then `masks()`", timed(found.masks, 3))
        yield took("- then `draw`, decoding included", timed(partial(found.draw, data), 3))
        yield took("- then `coverage` of a polygon", timed(partial(found.coverage, [(0, 99), (width, 0), (9, height)])))


def commands(url: str, scratch: Path) -> Iterator[Row]:
    (folder := scratch / "photos").mkdir()
    for index, frame in enumerate(islice(cycle(default_frames()[0]), FILES)):
        (folder / f"{index}.jpg").write_bytes(frame)
    remote, video = ("--model", "ships", "--url", url, "--out", scratch / "out"), data_folder() / "video" / "tanker.mp4"
    segment = partial(command, SEAMASK, "segment", folder, *remote)
    yield took(f"`seamask segment --no-draw`, {FILES:,} 1080p JPEGs", segment("--no-draw"))
    yield took("- with drawn pictures", segment())
    seconds = command(SEAMASK, "watch", video, "--every-frame", *remote)
    answered = sum(len(path.read_bytes().splitlines()) for path in (scratch / "out").rglob("frames*.jsonl"))
    yield took(f"`seamask watch --every-frame`, {answered} frames of 1080p H.264", seconds)
    ships = data_folder() / "ships"
    seconds = command(SEAMASK, "evaluate", "ships", ships, "--url", url, "--errors", scratch / "errors.jpg")
    yield took(f"`seamask evaluate`, served, {len(images.find_images(ships / 'val'))} photos", seconds)


def training(weights: Path, scratch: Path) -> Iterator[Row]:
    run, ships = scratch / "run", data_folder() / "ships"
    seconds = command(SEAMASK, "train", PRESET, ships, "--from", "ships", "--minutes", TRAINING_S / 60, "--out", run)
    steps = len(json.loads((run / "history.json").read_bytes())["losses"])
    scenes = sum(count for count, _ in islice(cycle(PRESETS[PRESET].recipe.batches), steps))
    yield Row(f"`seamask train {PRESET}`, validation included", f"{scenes / TRAINING_S:.1f} scenes/s")
    yield took(f"- its start and end, beyond the {TRAINING_S} s asked for", seconds - TRAINING_S)
    target = "--name", "mine", "--repository", scratch / "models", "--photos", ships / "val"
    yield took("`seamask export`, with INT8 and every check", command(SEAMASK, "export", weights, *target))


def measure(scratch: Path) -> Iterator[Row]:
    photos, models = images.find_images(data_folder() / "ships" / "val"), select(STARTERS, ["ships", "algae"])
    yield from start_up()
    started = time.perf_counter()
    with serving(models) as server, Client(server.url, 60) as client:
        yield took("A server's start, with `ships` and `algae`", time.perf_counter() - started)
        yield from memory(client, server.process.pid)
        yield from inputs(client, photos[0])
        yield from results(client, photos)
        yield from commands(server.url, scratch)
    yield from training(models[0].folder(contract.BACKBONE_HEADS) / MODEL_VERSION / WEIGHTS_FILE, scratch)


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in measure(Path(scratch)):
            print(*row, sep="  ", file=sys.stderr)
            rows.append(row)
    runtime = select(STARTERS, ["ships"])[0].runtime.name
    method = f"{describe_machine()}, with the server on them too; `ships` on {runtime}. Short times are medians."
    publish("features", method, table(("What", "Measured", "Target"), rows))


if __name__ == "__main__":
    main()
