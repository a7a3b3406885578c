"""`python benchmarks/overload.py`: ten times a server's capacity for a minute. `soak.py` also runs this, last."""

import asyncio
import math
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import psutil
from common import family, publish, run_streams, table

from seamask import AsyncClient, Client, Instances, SeamaskError
from seamask_serving.bench.frames import default_frames
from seamask_serving.machine import describe_machine

MODEL, TIMES, SECONDS = "ships", 10, 60
REFUSAL_LIMIT_S, RECOVERY_LIMIT_S = 1, 5
NORMAL = 1.5  # times the idle latency
BOUNDED = 1.1  # the most that the second half's memory may be of the first half's


async def flood(url: str, expected: dict[bytes, Instances], rate: float) -> tuple[dict[str, list[float]], float]:
    """Sends on time, whatever comes back. Returns the latencies by outcome, and when the last request went."""
    latencies: dict[str, list[float]] = defaultdict(list)

    async def ask(frame: bytes) -> None:
        sent = time.monotonic()
        try:
            found = await client.segment(frame, MODEL)
            outcome = "right" if found.rle == expected[frame].rle else "wrong"
        except SeamaskError as error:
            outcome = type(error).__name__
        latencies[outcome].append(time.monotonic() - sent)

    async with AsyncClient(url) as client, asyncio.TaskGroup() as tasks:
        started = time.monotonic()
        for index, frame in enumerate(cycle(expected)):
            await asyncio.sleep(started + index / rate - time.monotonic())
            if (ended := time.monotonic()) > started + SECONDS:
                break
            tasks.create_task(ask(frame))
    return latencies, ended


def memory_each_second(processes: list[psutil.Process]) -> list[float]:
    """In MB. Resident memory counts shared pages in each process, but takes no time to read."""
    samples = []
    for _ in range(SECONDS):
        samples.append(sum(process.memory_info().rss for process in processes) / 1e6)
        time.sleep(1)
    return samples


def latency_s(client: Client, frame: bytes) -> float:
    def once() -> float:
        sent = time.monotonic()
        client.segment(frame, MODEL)
        return time.monotonic() - sent

    return statistics.median(once() for _ in range(9))


def measure(pid: int, url: str, frames: list[bytes]) -> bool:
    """Whether every target was met."""
    with Client(url) as client, ThreadPoolExecutor(1) as pool:
        expected = {frame: client.segment(frame, MODEL) for frame in frames}
        capacity = run_streams(client, MODEL, frames, streams=7, seconds=10).fps
        idle_s, processes = latency_s(client, frames[0]), family(pid)
        sampling = pool.submit(memory_each_second, processes)
        latencies, ended = asyncio.run(flood(url, expected, TIMES * capacity))
        while (after_s := latency_s(client, frames[0])) > NORMAL * idle_s and time.monotonic() < ended + SECONDS:
            pass
        recovery_s, memory = time.monotonic() - ended, sampling.result()

    times = sum(map(len, latencies.values())) / SECONDS / capacity
    right, refused = latencies.pop("right", [math.nan]), latencies.pop("OverloadedError", [math.nan])
    others = {outcome: len(each) for outcome, each in latencies.items()}
    early, late = max(memory[: SECONDS // 2]), max(memory[SECONDS // 2 :])
    restarts = int(not all(process.is_running() for process in processes))
    rows = [
        ("Load sent, times the capacity", f"{times:.1f}", "", times > 0.98 * TIMES),
        ("Right answers a second", f"{len(right) / SECONDS:.1f}", "", True),
        ("The slowest answer, s", f"{max(right):.2f}", "", True),
        ("`OverloadedError`s a second", f"{len(refused) / SECONDS:.0f}", "", True),
        ("The median refusal, s", f"{statistics.median(refused):.3f}", "", True),
        ("The slowest refusal, s", f"{max(refused):.2f}", REFUSAL_LIMIT_S, max(refused) <= REFUSAL_LIMIT_S),
        ("Wrong answers and other errors", others or 0, 0, not others),
        ("Restarts", restarts, 0, not restarts),
        (
            "Resident memory before, and at most in each half, MB",
            f"{memory[0]:,.0f}; {early:,.0f}; {late:,.0f}", "", late <= BOUNDED * early,
        ),
        (
            f"Latency back at {after_s * 1000:.0f} ms, from {idle_s * 1000:.0f} ms idle, after s",
            f"{recovery_s:.1f}", RECOVERY_LIMIT_S, recovery_s <= RECOVERY_LIMIT_S,
        ),
    ]  # fmt: skip
    publish(
        "overload",
        f"On {describe_machine()}, a server carried {capacity:.1f} frames/s of `{MODEL}` as 1080p JPEGs. "
        f"Then one `AsyncClient`, on the same cores, sent {TIMES * capacity:.0f} a second for {SECONDS} s.",
        table(("What", "Measured", "At most"), (row[:3] for row in rows)),
    )
    missed = [name for name, *_, met in rows if not met]
    for name in missed:
        print(f"Missed: {name}", file=sys.stderr)
    return not missed


@contextmanager
def launched(models: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The process id and address of `seamask serve`."""
    command = [Path(sys.executable).with_name("seamask"), "serve", "--runtime", "openvino"]
    command += [f"--model={model}" for model in models] + [f"--{use}-port=0" for use in ("grpc", "http", "metrics")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.pid, next(at[1] for line in process.stdout if (at := re.search(r"gRPC on (\S+),", line)))
        finally:
            process.terminate()
            process.communicate()


if __name__ == "__main__":
    with launched([MODEL]) as (pid, url):
        sys.exit(not measure(pid, url, default_frames()[0]))
