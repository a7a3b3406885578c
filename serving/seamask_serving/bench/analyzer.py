"""NVIDIA's perf_analyzer: getting it, and running one load through it."""

import base64
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from seamask import contract, wire
from seamask.connection import Connection
from seamask.errors import SeamaskError
from seamask.extras import MissingExtraError
from seamask.files import cache_folder
from seamask.terminal import err

WHEEL = "tritonclient==2.51.0"  # its binary runs on glibc 2.36. It pins an old protobuf, so it is kept apart.
LIBRARIES = {"libb64.so.0d": "libb64-*", "libcudart.so.12": "libcudart-*"}  # the embedded Triton's wheel has both
WINDOWS = 3
OVERLOAD = re.compile("Exceeds maximum queue size|timeout expired")


class BenchError(SeamaskError):
    """perf_analyzer cannot be had, or failed."""


@dataclass(frozen=True)
class Load:
    streams: int
    fps: float | None = None  # for each stream; without it, each sends as soon as it has an answer
    together: bool = False  # all the streams fire at the same instant, and are not spread evenly

    def __str__(self) -> str:
        if not self.fps:
            return f"{self.streams} flat out"
        return f"{self.streams} at {self.fps:g}/s{', together' if self.together else ''}"


@dataclass(frozen=True)
class Timing:
    fps: float | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None
    void: str | None = None  # why the run does not count


def find_binary() -> Path:
    """The one that SEAMASK_PERF_ANALYZER names, or else one that pip fetches into the cache."""
    if given := os.environ.get("SEAMASK_PERF_ANALYZER"):
        return Path(given)
    folder = cache_folder() / WHEEL.replace("==", "-")
    if not (triton := find_spec("pytriton")) or not triton.origin:
        raise MissingExtraError("nvidia-pytriton", "serve")
    if not folder.exists():
        err.print(f"Fetching perf_analyzer, from {WHEEL}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            command = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", scratch, WHEEL]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise BenchError(f"pip could not fetch {WHEEL}; or set SEAMASK_PERF_ANALYZER:\n{done.stderr[-500:]}")
            for name, pattern in LIBRARIES.items():
                (library,) = (Path(triton.origin).parent.parent / "nvidia_pytriton.libs").glob(pattern)
                shutil.copy(library, Path(scratch, "bin", name))
            Path(scratch, "bin", "perf_client").unlink()
            if not folder.exists():  # another run may have been quicker
                Path(scratch, "bin").rename(folder)
    return folder / "perf_analyzer"


class Analyzer:
    def __init__(self, frames: Sequence[bytes], scratch: Path, seconds: float) -> None:
        self.binary, self.scratch, self.seconds = find_binary(), scratch, seconds
        encoded = (base64.b64encode(wire.serialize_image(frame)).decode() for frame in frames)
        rows = [{contract.IMAGE.name: {"b64": each}} for each in encoded]
        (scratch / "frames.json").write_text(json.dumps({"data": rows}))

    def run(self, server: Connection, model: str, load: Load) -> Timing:
        report = self.scratch / "report.csv"
        report.unlink(missing_ok=True)
        # It measures in windows of 1.2 intervals, and reports on the last three, which need to hold whole periods.
        window_s = max(self.seconds / WINDOWS, 4 / load.fps if load.fps else 0)
        command = [
            *(self.binary, "-m", model, "-i", "grpc", "--async", "--input-data", self.scratch / "frames.json"),
            *("--measurement-interval", round(window_s / 1.2 * 1000), "--stability-percentage", 999, "-f", report),
            *_reaching(server),
            *self._sending(load),
        ]
        libraries = os.pathsep.join(filter(None, (str(self.binary.parent), os.environ.get("LD_LIBRARY_PATH"))))
        # Its gRPC's own resolver would ask a name server even about localhost.
        environment = os.environ | {"LD_LIBRARY_PATH": libraries, "GRPC_DNS_RESOLVER": "native"}
        try:
            output = subprocess.run(
                list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
                env=environment, timeout=120 + 12 * window_s, check=False,
            ).stdout  # fmt: skip
        except subprocess.TimeoutExpired:
            raise BenchError(f"perf_analyzer got no result from {server.url} in time") from None
        if OVERLOAD.search(output):
            return Timing(void="the server's queue overflowed")
        if not (rows := list(csv.DictReader(report.read_text().splitlines())) if report.exists() else []):
            raise BenchError(f"perf_analyzer failed. Its output ends:\n{output[-1500:]}")
        fps = float(rows[0]["Inferences/Second"])
        p50, p95, p99 = (int(rows[0][f"p{share} latency"]) / 1000 for share in (50, 95, 99))
        return Timing(fps, p50, p95, p99, _why_void(load, fps, WINDOWS * window_s, output))

    def _sending(self, load: Load) -> list[object]:
        if not load.fps:
            return ["--concurrency-range", load.streams]
        if not load.together:
            return ["--request-rate-range", f"{load.streams * load.fps:f}", "--max-threads", min(4, load.streams)]
        gaps_us = [*[1] * (load.streams - 1), round(1e6 / load.fps) - load.streams + 1]
        (self.scratch / "gaps").write_text("\n".join(map(str, gaps_us)))
        return ["--request-intervals", self.scratch / "gaps", "--max-threads", load.streams]


def _why_void(load: Load, fps: float, seconds: float, output: str) -> str | None:
    if not load.fps:
        return None
    asked = load.streams * load.fps
    if fps < 0.98 * asked - load.streams / seconds:  # a window's edge may cut one frame of each stream
        return f"{fps:.1f} of {asked:g} frames/s were answered"
    # Frames that are due at one instant leave one after another, which perf_analyzer always counts as late.
    return "perf_analyzer could not send on time" if "not able to keep up" in output and not load.together else None


def _reaching(server: Connection) -> list[object]:
    (address,), tls = server.addresses, server.tls
    options: list[object] = ["-u", address, *(each for pair in server.metadata for each in ("-H", ":".join(pair)))]
    if tls:
        files = {"root-certifications": tls.ca, "certificate-chain": tls.cert, "private-key": tls.key}
        options += ["--ssl-grpc-use-ssl", *(f"--ssl-grpc-{name}-file={path}" for name, path in files.items() if path)]
    return options
