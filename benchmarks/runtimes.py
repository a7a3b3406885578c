"""Seven streams of 1080p JPEGs through the SDK and a real Triton, with the runtimes taking turns in one run."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from typing import Annotated

import numpy as np
import typer
from common import hardware, jpeg_at, print_table, served
from tritonclient.grpc import InferenceServerClient

from seamask import Client, images
from seamask_serving.demo import data_folder

BASELINE = "pytorch"


def load_frames() -> list[bytes]:
    """Every 1080p shore frame, alternating with as many different ship photos at that size."""
    shore = [path for path in images.find_images(data_folder() / "shore-cameras") if images.load(path).height == 1080]
    ships = images.find_images(data_folder() / "ships" / "val")
    if not shore or not ships:
        raise SystemExit(f"{data_folder()} lacks shore-cameras or ships; point SEAMASK_DATA at the data folder")
    pairs = zip(shore, ships, strict=False)
    return [frame for one, other in pairs for frame in (one.read_bytes(), jpeg_at(other, (1920, 1080)))]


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


def main(
    model: Annotated[list[str], typer.Option()] = ["ships", "algae"],  # noqa: B006
    runtime: Annotated[list[str], typer.Option()] = ["openvino", "onnxruntime"],  # noqa: B006
    streams: int = 7,
    rounds: int = 3,
    seconds: float = 8,
) -> None:
    frames = load_frames()
    print(f"{hardware()}; {streams} streams of {len(frames)} frames; {rounds} rounds of {seconds:g} s a side\n")
    with ExitStack() as stack:
        clients = {name: stack.enter_context(served(name)) for name in dict.fromkeys([*runtime, BASELINE])}
        sides = [(each, name) for each in model for name in clients]
        results: dict[tuple[str, str], list[tuple[float, list[float]]]] = {side: [] for side in sides}
        for each, name in sides:
            run_streams(clients[name], each, frames, streams, 1)  # warm up
        for _ in range(rounds):
            for each, name in sides:
                results[each, name].append(run_streams(clients[name], each, frames, streams, seconds))

        rates = {side: [rate for rate, _ in runs] for side, runs in results.items()}
        rows = []
        for each, name in sides:
            rate = rates[each, name]
            p50, p99 = np.percentile(np.concatenate([times for _, times in results[each, name]]), (50, 99)) * 1000
            batches = batch_sizes(clients[name].url, each)
            rows.append(
                (
                    each,
                    name,
                    f"{np.median(rate):.1f} ({min(rate):.1f} to {max(rate):.1f})",
                    f"{np.median(rate) / np.median(rates[each, BASELINE]):.2f}x",
                    f"{p50:.0f}",
                    f"{p99:.0f}",
                    f"{1 - batches[1] / batches.total():.0%}, up to {max(batches)}",
                )
            )
    print_table(("Model", "Runtime", "Frames/s", f"Over {BASELINE}", "p50 ms", "p99 ms", "Batches above 1"), rows)


if __name__ == "__main__":
    typer.run(main)
