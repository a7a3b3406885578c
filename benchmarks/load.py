"""`seamask bench` on the starters, and the SDK beside perf_analyzer."""

import asyncio
import tempfile
import time
from itertools import cycle, takewhile
from pathlib import Path

import numpy as np
from common import publish, run_streams, served, table

from seamask import AsyncClient
from seamask.connection import Connection
from seamask.remote import Remote
from seamask_serving.bench.analyzer import Analyzer, Load
from seamask_serving.bench.frames import default_frames
from seamask_serving.bench.options import Options
from seamask_serving.bench.report import HEADER, LEGEND
from seamask_serving.bench.run import measure
from seamask_serving.machine import describe_machine

STREAMS, ROUNDS, SECONDS = 7, 3, 3


async def async_fps(url: str, frames: list[bytes]) -> float:
    started = time.perf_counter()
    async with AsyncClient(url) as client:
        upcoming = takewhile(lambda _: time.perf_counter() < started + SECONDS, cycle(frames))
        answers = [None async for _ in client.segment_many(upcoming, "ships", in_flight=STREAMS)]
    return len(answers) / (time.perf_counter() - started)


def compare_clients() -> None:
    frames, _ = default_frames()
    with served("openvino") as client, tempfile.TemporaryDirectory() as scratch:
        analyzer, server = Analyzer(frames, Path(scratch), SECONDS), Connection(client.url, None, None)
        sides = {
            "perf_analyzer": lambda: analyzer.run(server, "ships", Load(STREAMS)).fps,
            "`Client`, a thread a stream": lambda: run_streams(client, "ships", frames, STREAMS, SECONDS).fps,
            "`AsyncClient.segment_many`": lambda: asyncio.run(async_fps(client.url, frames)),
        }
        rates = np.median([[run() for run in sides.values()] for _ in range(ROUNDS)], axis=0)
    rows = [(name, f"{rate:.1f}", f"{rate / rates[0]:.0%}") for name, rate in zip(sides, rates, strict=True)]
    method = f"{describe_machine()}; `ships`, {STREAMS} streams flat out; the median of {ROUNDS} turns of {SECONDS} s."
    publish("clients", method, table(("Client", "Frames/s", "Share"), rows))


if __name__ == "__main__":
    report = measure(Options(seconds=SECONDS), Remote())
    publish(
        "load",
        f"{report.method} {LEGEND}",
        table(HEADER, report.rows()),
        "\n".join(f"- {each}" for each in report.notes()),
    )
    compare_clients()
