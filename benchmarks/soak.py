"""`python benchmarks/soak.py MINUTES`: cameras, bad requests and killed steps on one server, then a hang and overload.

Each outcome is held against that of the same request on the idle server. The exit status is 1 if any target is missed.
"""

import math
import random
import re
import shutil
import signal
import struct
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import cycle, pairwise, product
from typing import NamedTuple

import grpc
import overload
import psutil
from common import family, memory_mb, publish, table
from tritonclient.grpc import service_pb2_grpc

from seamask import BadRequestError, Client, SeamaskError, ServerUnavailableError, contract, wire
from seamask.connection import Connection
from seamask_serving.bench.frames import default_frames
from seamask_serving.machine import describe_machine

MODELS = ("ships", "algae")
STREAMS, FPS, FRAMES, BAD_SHARE = 7, 5, 42, 0.05
KILL_PERIOD_S, SAMPLE_PERIOD_S = 300, 10
KILLED_LIMIT_S, HUNG_LIMIT_S = 30, 90
TIMEOUT_S = 30
FLAT = 1.1  # the most that the last third's use may be of the first third's


class Request(NamedTuple):
    model: str
    data: bytes
    threshold: float
    output_size: tuple[int, int]


class Sender:
    """Good requests go through the SDK. Bad ones go past its checks, so that the server has to refuse them."""

    def __init__(self, url: str, frames: list[bytes]) -> None:
        self.client = Client(url, TIMEOUT_S)
        self.stub = service_pb2_grpc.GRPCInferenceServiceStub(Connection(url, None, None).open(grpc))
        # No two have the same size, so that even empty answers cannot be swapped unseen.
        pairs, frame, size = enumerate(product(frames, MODELS)), frames[0], (1080, 1920)
        self.good = [Request(model, data, 0.1, (1080 + index, 1920)) for index, (data, model) in pairs]
        images = b"", frame[: len(frame) // 2], b"<html><h1>502 Bad Gateway</h1></html>", b"GIF89a" + bytes(99)
        faults = [(data, 0.5, size) for data in images]
        faults += [(frame, math.nan, size), (frame, 7, size), (frame, 0.5, (0, -1)), (frame, 0.5, (2**30, 2**30))]
        self.bad = [Request(model, *fault) for model in MODELS for fault in faults]
        self.expected = {request: self.send(request) for request in self.good + self.bad}

    def send(self, request: Request) -> object:
        """All of its answer, or the cause of its refusal. Any other error is raised."""
        model, data, threshold, output_size = request
        if request in self.bad:
            return self._refusal(request)
        found = self.client.segment(data, model, threshold=threshold, output_size=output_size)
        return found.image_size, found.truncated, found.class_name.tolist(), found.to_coco()

    def _refusal(self, request: Request) -> str:
        message = wire.build_request(request.data, request.model, 0, (1, 1), TIMEOUT_S)
        message.raw_input_contents[1] = struct.pack("<f", request.threshold)
        message.raw_input_contents[2] = struct.pack("<2i", *request.output_size)
        try:
            self.stub.ModelInfer(message, timeout=TIMEOUT_S)
        except grpc.RpcError as failure:
            if isinstance(error := wire.typed_error(failure, self.client.url, TIMEOUT_S), BadRequestError):
                return re.sub("0x[0-9a-f]+", "", str(error))
            raise error from None
        raise SeamaskError("a bad request was answered")

    def answers(self) -> bool:
        with suppress(SeamaskError):
            return all(self.send(request) == self.expected[request] for request in self.good[: len(MODELS)])
        return False


class Use(NamedTuple):
    server_mb: float
    server_files: int
    shared_mb: float
    launcher_mb: float
    client_mb: float
    client_files: int

    @classmethod
    def now(cls, pid: int) -> "Use":
        processes, client = family(pid), psutil.Process()
        shared = shutil.disk_usage("/dev/shm").used  # all of it, so that what a dead server left would count
        launcher_mb, client_mb = (each.memory_info().rss / 1e6 for each in (processes[0], client))
        files = sum(each.num_fds() for each in processes)
        return cls(memory_mb(processes), files, shared / 1e6, launcher_mb, client_mb, client.num_fds())


USE_NAMES = (
    "The server's memory, MB", "The server's file handles", "`/dev/shm`, MB", "The launcher's memory, MB",
    "The client's memory, MB", "The client's file handles",
)  # fmt: skip


@dataclass
class Soak:
    pid: int
    sender: Sender
    outcomes: list[Counter[str]] = field(default_factory=list)  # by stream
    outages: list[tuple[float, float]] = field(default_factory=list)
    unavailable: list[tuple[float, float]] = field(default_factory=list)  # when each was sent, and failed
    lives: list[list[Use]] = field(default_factory=lambda: [[]])  # the samples between one kill and the next
    stop: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def streaming(self) -> Iterator[None]:
        with ThreadPoolExecutor(STREAMS) as pool:
            streams = pool.map(self._stream, range(STREAMS))
            try:
                yield
            finally:
                self.stop.set()
            self.outcomes = list(streams)

    def run(self, seconds: float) -> None:
        """The kills take the steps of both models in turn."""
        period_s, started = min(KILL_PERIOD_S, seconds), time.monotonic()
        victims = cycle(model + step for step in contract.STEP_SUFFIXES for model in MODELS)
        while (elapsed_s := time.monotonic() - started) < seconds:
            if elapsed_s > (len(self.outages) + 0.5) * period_s:
                self.strike(next(victims), signal.SIGKILL)
                self.lives.append([])
            time.sleep(SAMPLE_PERIOD_S)
            self.lives[-1].append(Use.now(self.pid))

    def strike(self, step: str, number: signal.Signals) -> None:
        """Signal one process of the step, and wait until a new server answers."""
        victim = next(each for each in family(self.pid) if any(word.startswith(step) for word in each.cmdline()))
        victim.send_signal(number)
        struck = time.monotonic()
        psutil.wait_procs([victim], 2 * HUNG_LIMIT_S)
        while not self.sender.answers() and time.monotonic() < struck + 2 * HUNG_LIMIT_S:
            time.sleep(0.1)
        self.outages.append((struck, time.monotonic()))
        print(f"{number.name} to {step}: answering again after {time.monotonic() - struck:.1f} s", file=sys.stderr)

    def _stream(self, seed: int) -> Counter[str]:
        """Every stream's turn is at the same instant, so that they are batched."""
        rng, outcomes = random.Random(seed), Counter[str]()
        while not self.stop.wait(-time.monotonic() % (1 / FPS)):
            bad = rng.random() < BAD_SHARE
            request, sent = rng.choice(self.sender.bad if bad else self.sender.good), time.monotonic()
            try:
                right = self.sender.send(request) == self.sender.expected[request]
                outcomes["wrong" if not right else "refused" if bad else "right"] += 1
            except ServerUnavailableError:
                self.unavailable.append((sent, time.monotonic()))
            except SeamaskError as error:
                outcomes[f"{type(error).__name__}: {error}"] += 1
        return outcomes

    def tally(self) -> tuple[Counter[str], int, int]:
        """The outcomes, and the requests that found no server during an outage, and at any other time."""
        excused = sum(
            any(failed > start and sent < end + 1 for start, end in self.outages) for sent, failed in self.unavailable
        )
        return sum(self.outcomes, Counter[str]()), excused, len(self.unavailable) - excused


def peaks(samples: list[Use]) -> list[float]:
    return [max(column) for column in zip(*samples, strict=True)]


def report(soak: Soak, hang: Soak, minutes: float, frames: str) -> bool:
    outcomes, excused, unexcused = soak.tally()
    right, refused, wrong = (outcomes.pop(name, 0) for name in ("right", "refused", "wrong"))
    killed_s = [end - start for start, end in soak.outages]
    ((start, end),), wrong_in_hang = hang.outages, hang.tally()[0]["wrong"]
    failed = outcomes.total() + unexcused
    results = [
        ("Right answers", f"{right:,}", "", right > 0),
        ("Bad requests refused with their own cause", f"{refused:,}", "", refused > 0),
        ("`ServerUnavailableError` during a restart", f"{excused:,}", "", True),
        ("Wrong or swapped", wrong + wrong_in_hang, 0, not wrong + wrong_in_hang),
        ("Unanswered, or any other error", failed, 0, not failed),
        (
            f"Answering again after each of {len(killed_s)} killed steps, s",
            f"{min(killed_s):.1f} to {max(killed_s):.1f}", KILLED_LIMIT_S, max(killed_s) <= KILLED_LIMIT_S,
        ),
        ("Answering again after a stopped step, s", f"{end - start:.1f}", HUNG_LIMIT_S, end - start <= HUNG_LIMIT_S),
    ]  # fmt: skip
    # A restart would hide a leak inside Triton, so the longest life is also compared with itself.
    samples, life = [use for life in soak.lives for use in life], max(soak.lives, key=len)
    thirds = [math.ceil(len(each) / 3) for each in (samples, life)]
    columns = [peaks(part) for each, n in zip((samples, life), thirds, strict=True) for part in (each[:n], each[-n:])]
    uses = list(zip(USE_NAMES, *columns, strict=True))
    missed = [name for name, *_, met in results if not met]
    missed += [name for name, *row in uses if any(late > FLAT * early for early, late in list(pairwise(row))[::2])]
    header = "Peak", "First third", "Last third", "Between two kills: first third", "Last third"
    publish(
        "soak",
        f"{minutes:g} minutes on {describe_machine()}. {STREAMS} streams at {FPS} frames/s each ask "
        f"{' and '.join(f'`{model}`' for model in MODELS)} on OpenVINO about {frames}. "
        f"{BAD_SHARE:.0%} of the requests are bad. Each outcome must equal the idle server's, bit for bit.",
        table(("What", "Measured", "At most"), (row[:3] for row in results)),
        table(header, ([name, *(f"{value:,.0f}" for value in row)] for name, *row in uses)),
    )
    for line in [f"{count} x {error}" for error, count in outcomes.items()] + [f"Missed: {name}" for name in missed]:
        print(line, file=sys.stderr)
    return not missed


def main(minutes: float) -> bool:
    frames = default_frames()[0][:FRAMES]
    with overload.launched(MODELS) as (pid, url):
        sender = Sender(url, frames)
        soak, hang = Soak(pid, sender), Soak(pid, sender)
        with soak.streaming():
            soak.run(minutes * 60)
        with hang.streaming():
            hang.strike(MODELS[0] + contract.BACKBONE_HEADS, signal.SIGSTOP)
        met = report(soak, hang, minutes, f"{len(frames)} 1080p JPEGs")
        return overload.measure(pid, url, frames) and met


if __name__ == "__main__":
    sys.exit(not main(float(sys.argv[1])))
