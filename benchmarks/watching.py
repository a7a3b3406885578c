"""`seamask watch` on seven 1080p videos: at its default rate, and for long against a server that cannot keep up."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import av
import numpy as np
import psutil
import typer
from common import publish, served, table

from seamask_serving.demo import data_folder
from seamask_serving.machine import describe_machine

CAMERAS = 7


def repeated(video: Path, seconds: float, target: Path) -> Path:
    """`video` over and over, without coding it again."""
    with av.open(str(target), "w") as file:
        shift = 0
        while not shift or shift * file.streams[0].time_base < seconds:
            with av.open(str(video)) as source:
                stream = source.streams.video[0]
                copy = file.streams[0] if shift else file.add_stream_from_template(stream)
                for packet in (each for each in source.demux(stream) if each.size):
                    packet.dts, packet.pts, packet.stream = packet.dts + shift, packet.pts + shift, copy
                    file.mux(packet)
                shift += stream.duration
    return target


def watch(video: Path, url: str, seconds: float, *options: str) -> tuple[list[dict], list[float]]:
    """The rows, and the memory of `watch` each second, in MB."""
    with tempfile.TemporaryDirectory() as out:
        sources = [repeated(video, seconds, Path(out, "long.mp4"))] * CAMERAS
        command = [Path(sys.executable).with_name("seamask"), "watch", *sources, "--url", url, "--out", out, *options]
        memory = []
        with psutil.Popen([*command, "--duration", str(seconds)], stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                memory.append(process.memory_info().rss / 1e6)
                time.sleep(1)
        files = sorted(Path(out).glob("frames*.jsonl"))
        return [json.loads(line) for path in files for line in path.read_text().splitlines()], memory


def at_the_default_rate(video: Path) -> None:
    with served("openvino") as client:
        rows, _ = watch(video, client.url, 10, "--model", "ships")
    counts, ages = Counter(row["source"] for row in rows).values(), [row["age_ms"] for row in rows]
    publish(
        "watch",
        f"{describe_machine()}; `ships`; {CAMERAS} 1080p H.264 files at 30 frames/s, for 10 s, at the default rate.",
        table(
            ("Fewest answers", "Most", "Age of a frame at its answer, p50 ms", "p99 ms"),
            [(min(counts), max(counts), *(f"{each:.0f}" for each in np.percentile(ages, (50, 99))))],
        ),
    )


def against_a_slow_server(video: Path, minutes: float) -> None:
    with served("onnxruntime") as client:
        rows, memory = watch(video, client.url, minutes * 60, "--model", "ships", "--model", "algae", "--fps", "30")
    counts = Counter(row["source"] for row in rows).values()
    fifths = zip(np.array_split([row["age_ms"] for row in rows], 5), np.array_split(memory[:-1], 5), strict=True)
    publish(
        "slow-server",
        f"The same files for {minutes:g} minutes, asking 30 frames/s of both starters on `onnxruntime`. "
        f"Each camera got {min(counts) / minutes / 60:.2f} to {max(counts) / minutes / 60:.2f} frames/s.",
        table(
            ("Fifth of the run", "Age of a frame, p50 ms", "Peak memory of `watch`, MB"),
            [(index, f"{np.median(ages):.0f}", f"{max(used):.0f}") for index, (ages, used) in enumerate(fifths, 1)],
        ),
    )


def main(minutes: float = 10, default_rate: bool = True) -> None:
    video = data_folder() / "video" / "tanker.mp4"
    if default_rate:
        at_the_default_rate(video)
    if minutes:
        against_a_slow_server(video, minutes)


if __name__ == "__main__":
    typer.run(main)
