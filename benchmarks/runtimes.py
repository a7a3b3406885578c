"""Seven streams of 1080p JPEGs through the SDK and a real Triton, with the runtimes taking turns in one run."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from typing import Annotated

import numpy as np
import typer
from common import print_table, served
from tritonclient.grpc import InferenceServerClient

from seamask import Client
from seamask_serving.bench.frames import default_frames
from seamask_serving.machine import describe_machine

BASELINE = "pytorch"


def run_streams(
    client: Client, model: str, frames: list[bytes], streams: int, seconds: float
) -> tuple[float, list[float]]:
    """Each stream sends its next frame as soon as it has an answer. Returns frames a second, and every latency."""
    started = time.perf_counter()

    def stream(share: list[bytes]) -> list[float]:
        latencies, upcoming = [], cycle(share)
        while (sent := time.perf_counter()) < started + seconds:
            client.segment(next(upcoming), model)
            latencies.append(time.perf_counter() - sent)
        return latencies

    with ThreadPoolExecutor(streams) as pool:
        shares = [frames[index::streams] for index in range(streams)]
        latencies = [latency for share in pool.map(stream, shares) for latency in share]
    return len(latencies) / (time.perf_counter() - started), latencies


def batch_sizes(url: str, model: str) -> Counter[int]:
    """How many batches of each size the network has run, from Triton's own statistics."""
    with InferenceServerClient(url) as triton:
        (stats,) = triton.get_inference_statistics(f"{model}_backbone_heads").model_stats
    return Counter({row.batch_size: row.compute_infer.count for row in stats.batch_stats})


def compare(
    clients: dict[str, Client], models: list[str], streams: int = 7, rounds: int = 3, seconds: float = 8
) -> None:
    """`clients` has a server for each runtime, the baseline among them."""
    frames, description = default_frames()
    print(f"{describe_machine()}; {streams} streams of {description}; {rounds} rounds of {seconds:g} s a side\n")
    sides = [(model, name) for model in models for name in clients]
    results: dict[tuple[str, str], list[tuple[float, list[float]]]] = {side: [] for side in sides}
    for model, name in sides:
        run_streams(clients[name], model, frames, streams, 1)  # warm up
    for _ in range(rounds):
        for model, name in sides:
            results[model, name].append(run_streams(clients[name], model, frames, streams, seconds))

    rates = {side: [rate for rate, _ in runs] for side, runs in results.items()}
    rows = []
    for model, name in sides:
        rate = rates[model, name]
        p50, p99 = np.percentile(np.concatenate([times for _, times in results[model, name]]), (50, 99)) * 1000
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
    print_table(("Model", "Runtime", "Frames/s", f"Over {BASELINE}", "p50 ms", "p99 ms", "Batches above 1"), rows)


def main(
    model: Annotated[list[str], typer.Option()] = ["ships", "algae"],  # noqa: B006
    runtime: Annotated[list[str], typer.Option()] = ["openvino", "onnxruntime"],  # noqa: B006
    streams: int = 7,
    rounds: int = 3,
    seconds: float = 8,
) -> None:
    with ExitStack() as stack:
        clients = {name: stack.enter_context(served(name)) for name in dict.fromkeys([*runtime, BASELINE])}
        compare(clients, model, streams, rounds, seconds)


if __name__ == "__main__":
    typer.run(main)
