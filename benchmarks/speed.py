"""The starters behind their server, beside Ultralytics' nano segmenters with none. Run it with `make bench-peers`."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import floor
import numpy as np
import psutil
from common import Run, cpu_seconds, family, memory_mb, publish, run_streams, table

from seamask import Client, Instances, rle
from seamask_serving.bench.frames import default_frames
from seamask_serving.demo import data_folder
from seamask_serving.installations import ALLOCATOR
from seamask_serving.launcher import serving
from seamask_serving.machine import describe_machine
from seamask_serving.repository import STARTERS, select
from seamask_training import scoring
from seamask_training.data.dataset import Split, read_validation
from seamask_training.evaluate import evaluate_served

RUNS, PYTHON, WORKER = Path("runs/peers"), ".venv-peers/bin/python", Path(__file__).parent / "peers" / "worker.py"
PEERS = ("yolo26n-seg", "yolo11n-seg")
RUNTIMES = {"torch": ("float", "bf16"), "onnxruntime": ("float", "INT8"), "openvino": ("float", "bf16", "INT8")}
STREAMS, ROUNDS, SECONDS, TRIAL_SECONDS = 7, 5, 3, 1.5
CORES = sorted(os.sched_getaffinity(0))


class SetUp(NamedTuple):
    peer: str
    runtime: str
    precision: str
    per_core: bool

    def __str__(self) -> str:
        return f"{self.peer}, {self.runtime} {self.precision}, {'a process a core' if self.per_core else 'one process'}"


class Workers:
    """A peer's processes: one on every core, or one for each."""

    def __init__(self, per_core: bool, stack: ExitStack) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.processes = [
            stack.enter_context(psutil.Popen(["taskset", "-c", cores, PYTHON, WORKER], **pipes))
            for cores in (map(str, CORES[:STREAMS]) if per_core else [",".join(map(str, CORES))])
        ]

    def ask(self, commands: list[list[Any]]) -> list[Any]:
        for process, command in zip(self.processes, commands, strict=True):
            print(json.dumps(command), file=process.stdin)
        return [json.loads(process.stdout.readline()) for process in self.processes]

    def load(self, set_up: SetUp) -> "Workers":
        self.ask(
            [["load", str(RUNS / set_up.peer / "weights"), set_up.runtime, set_up.precision]] * len(self.processes)
        )
        return self

    def run(self, paths: list[str], threshold: float, streams: int, seconds: float) -> Run:
        count = len(self.processes)
        shares = np.array_split(paths, count)
        parts = self.ask(
            [["run", list(shares[at]), len(range(at, streams, count)), seconds, threshold] for at in range(count)]
        )
        fps, latencies, masks = zip(*(Run(**part) for part in parts), strict=True)
        return Run(sum(fps), [each for part in latencies for each in part], sum(masks))

    def answers(self, paths: list[str], threshold: float) -> list[Any]:
        shares = np.array_split(paths, len(self.processes))
        return [each for part in self.ask([["answers", list(share), threshold] for share in shares]) for each in part]

    def threshold_for(self, paths: list[str], masks: int) -> float:
        """The score at which it draws this many masks on these frames, so that no false one slows it."""
        scores = sorted((score for rows in self.answers(paths, 0.25) for score, _ in rows), reverse=True)
        return scores[masks] if len(scores) > masks else 0.25

    def mask_ap(self, split: Split) -> float:
        answers = self.answers([str(photo.path) for photo in split.photos], 0.05)
        cases = []
        for photo, rows in zip(split.photos, answers, strict=True):
            scores, masks = np.array([score for score, _ in rows], np.float32), [mask for _, mask in rows]
            names = np.array(["ship"] * len(rows), str)
            found = Instances(
                rle.boxes(masks), scores, np.zeros(len(rows), np.int32), names, masks, photo.labelled_size
            )
            cases.append(scoring.Case(photo.outlines, found))
        return scoring.metrics(cases, split.classes)["AP"]


@dataclass
class Side:
    name: str
    run: Callable[[int, float], Run]  # from streams and seconds
    processes: list[psutil.Process]
    mask_ap: float | None
    runs: list[Run] = field(default_factory=list)
    cpu_s: float = 0.0
    peak_mb: float = 0.0

    def take_turn(self) -> None:
        self.run(STREAMS, 0.5)  # warm up
        before = cpu_seconds(self.processes) + time.process_time()
        self.runs.append(self.run(STREAMS, SECONDS))
        self.cpu_s += cpu_seconds(self.processes) + time.process_time() - before
        self.peak_mb = max(self.peak_mb, memory_mb(self.processes))

    @property
    def fps(self) -> float:
        return float(np.median([run.fps for run in self.runs]))

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cpu_s / sum(len(run.latencies) for run in self.runs)

    def row(self, rival: "Side") -> list[str]:
        latencies, rates = np.concatenate([run.latencies for run in self.runs]), [run.fps for run in self.runs]
        return [
            self.name,
            f"{self.fps:.1f} ({min(rates):.1f} to {max(rates):.1f})",
            f"{self.fps / rival.fps:.2f}x",
            *(f"{value:.0f}" for value in np.percentile(latencies, (50, 99)) * 1000),
            f"{self.cpu_ms:.1f}",
            f"{self.peak_mb:.0f}",
            f"{sum(run.masks for run in self.runs) / len(latencies):.2f}",
            "-" if self.mask_ap is None else f"{self.mask_ap:.3f}",
        ]


def try_set_ups(paths: list[str], masks: int) -> tuple[dict[SetUp, float], dict[str, float]]:
    """Frames a second, from one short run of each, and each peer's threshold."""
    rates, thresholds = {}, {}
    with ExitStack() as stack:
        pools = {per_core: Workers(per_core, stack) for per_core in (True, False)}
        for peer in PEERS:
            threshold = pools[True].load(SetUp(peer, "openvino", "INT8", True)).threshold_for(paths, masks)
            thresholds[peer] = threshold
            for runtime, per_core in product(RUNTIMES, pools):
                for set_up in (SetUp(peer, runtime, precision, per_core) for precision in RUNTIMES[runtime]):
                    rates[set_up] = pools[per_core].load(set_up).run(paths, threshold, STREAMS, TRIAL_SECONDS).fps
    return rates, thresholds


def peer_side(set_up: SetUp, paths: list[str], thresholds: dict[str, float], split: Split, stack: ExitStack) -> Side:
    workers = Workers(set_up.per_core, stack).load(set_up)
    threshold, mask_ap = thresholds[set_up.peer], workers.mask_ap(split)
    return Side(str(set_up), partial(workers.run, paths, threshold), workers.processes, mask_ap)


def main() -> None:
    os.environ.update(ALLOCATOR)  # the server's, so that the peers and the floor have it too
    (frames, description), split = default_frames(), read_validation(data_folder() / "ships")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        paths = [str(folder / f"{index}.jpg") for index in range(len(frames))]
        for path, frame in zip(paths, frames, strict=True):
            Path(path).write_bytes(frame)
        models = select(STARTERS, ["ships", "algae"])
        server = stack.enter_context(serving(models))
        client = stack.enter_context(Client(server.url, 60))
        rates, thresholds = try_set_ups(paths, masks=sum(map(len, client.segment_many(frames, "ships"))))
        start = partial(peer_side, paths=paths, thresholds=thresholds, split=split, stack=stack)
        ranked = sorted(rates, key=rates.get, reverse=True)
        peers = [start(next(each for each in ranked if each.peer == peer)) for peer in PEERS]
        alone = start(next(each for each in ranked if not each.per_core))

        scores = {"ships": evaluate_served(client, "ships", split)["mask"]["AP"], "algae": None}
        ours = [
            Side(f"seamask `{name}`", partial(run_streams, client, name, frames), family(server.process.pid), score)
            for name, score in scores.items()
        ]
        single: dict[str, list[float]] = {side.name: [] for side in (*ours, alone)}
        bare: dict[str, list[float]] = {model.name: [] for model in models}
        pool = stack.enter_context(ProcessPoolExecutor(len(CORES), get_context("spawn")))

        def on_every_core(function: Callable[..., Any], *arguments: object) -> list[Any]:
            return [job.result() for job in [pool.submit(function, *arguments, frames) for _ in CORES]]

        for _ in range(ROUNDS):
            for side in (*ours, *peers):
                side.take_turn()
            for side in (*ours, alone):
                single[side.name] += side.run(1, 1).latencies
            for model in models:
                bare[model.name] += on_every_core(floor.steps_ms, model)
        graphs = {side.name: (floor.int8_graph(model), True) for side, model in zip(ours, models, strict=True)}
        graphs |= {peer: (next((RUNS / peer).glob("weights/*int8_openvino*/*.xml")), False) for peer in PEERS}
        floors = {name: np.mean(on_every_core(floor.floor_ms, *graph), axis=0) for name, graph in graphs.items()}

    best, trained = max(peers, key=lambda side: side.fps), (RUNS / PEERS[0] / "trained").read_text()
    header = "Side", "Frames/s", "Ratio", "p50 ms", "p99 ms", "CPU ms", "Peak MB", "Masks a frame", "Mask AP"
    publish(
        "speed",
        f"{describe_machine()}; {STREAMS} streams of {description}; {ROUNDS} rounds of {SECONDS} s a side, by turns. "
        f"The peers trained for {trained} **from random weights**, as their pretrained ones could not be had; "
        "the starter had an ImageNet backbone.",
        table(header, [side.row(best) for side in (*ours, *peers)]),
        table(("One stream", "p50 ms"), [(name, f"{np.median(each) * 1000:.1f}") for name, each in single.items()]),
        table(
            ("CPU ms a frame", "Served", "The steps' own work", "Triton, plumbing and the client"),
            [
                (side.name, *(f"{each:.1f}" for each in (side.cpu_ms, np.median(own), side.cpu_ms - np.median(own))))
                for side, own in zip(ours, bare.values(), strict=True)
            ],
        ),
        table(
            ("The floor: INT8, no object", "Decoding ms", "Convolutions ms", "Frames/s"),
            [
                (name, *(f"{ms:.1f}" for ms in each), f"{1000 * len(CORES) / sum(each):.0f}")
                for name, each in floors.items()
            ],
        ),
        table(
            ("Frames/s of each set-up", *(f"{peer}, {way}" for peer in PEERS for way in ("a process a core", "one"))),
            [
                (
                    f"{runtime} {precision}",
                    *(f"{rates[peer, runtime, precision, way]:.1f}" for peer, way in product(PEERS, (True, False))),
                )
                for runtime in RUNTIMES
                for precision in RUNTIMES[runtime]
            ],
        ),
    )


if __name__ == "__main__":
    main()
