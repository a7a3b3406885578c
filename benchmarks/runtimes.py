"""Seven streams of 1080p JPEGs through the SDK and a real Triton, with the runtimes taking turns in one run."""

from collections import Counter
from contextlib import ExitStack
from typing import Annotated

import numpy as np
import typer
from common import Run, publish, run_streams, served, table

from seamask import Client
from seamask.connection import Connection
from seamask_serving.bench.frames import default_frames
from seamask_serving.bench.statistics import read_counters, steps_between
from seamask_serving.machine import describe_machine

BASELINE = "pytorch"


def batch_sizes(url: str, model: str) -> Counter[int]:
    """How many batches of each size the network has run, from Triton's own statistics."""
    counters = read_counters(Connection(url, None, None), model)
    return Counter(steps_between({step: Counter() for step in counters}, counters)["backbone_heads"].batches)


def compare(
    clients: dict[str, Client], models: list[str], streams: int = 7, rounds: int = 3, seconds: float = 8
) -> None:
    """`clients` has a server for each runtime, the baseline among them."""
    frames, description = default_frames()
    method = f"{describe_machine()}; {streams} streams of {description}; {rounds} rounds of {seconds:g} s a side."
    sides = [(model, name) for model in models for name in clients]
    results: dict[tuple[str, str], list[Run]] = {side: [] for side in sides}
    for model, name in sides:
        run_streams(clients[name], model, frames, streams, 1)  # warm up
    for _ in range(rounds):
        for model, name in sides:
            results[model, name].append(run_streams(clients[name], model, frames, streams, seconds))

    rates = {side: [run.fps for run in runs] for side, runs in results.items()}
    rows = []
    for model, name in sides:
        rate = rates[model, name]
        p50, p99 = np.percentile(np.concatenate([run.latencies for run in results[model, name]]), (50, 99)) * 1000
        batches = batch_sizes(clients[name].url, model)
        rows.append(
            (
                model,
                name,
                f"{np.median(rate):.1f} ({min(rate):.1f} to {max(rate):.1f})",
                f"{np.median(rate) / np.median(rates[model, BASELINE]):.2f}x",
                f"{p50:.0f}",
                f"{p99:.0f}",
                f"{1 - batches[1] / batches.total():.0%}, up to {max(batches)}",
            )
        )
    header = "Model", "Runtime", "Frames/s", f"Over {BASELINE}", "p50 ms", "p99 ms", "Batches above 1"
    publish("runtimes", method, table(header, rows))


def main(
    model: Annotated[list[str], typer.Option()] = ["ships", "algae"],  # noqa: B006
    runtime: Annotated[list[str], typer.Option()] = ["openvino", "onnxruntime"],  # noqa: B006
    streams: int = 7,
    rounds: int = 3,
    seconds: float = 4,
) -> None:
    with ExitStack() as stack:
        clients = {name: stack.enter_context(served(name)) for name in dict.fromkeys([*runtime, BASELINE])}
        compare(clients, model, streams, rounds, seconds)


if __name__ == "__main__":
    typer.run(main)
