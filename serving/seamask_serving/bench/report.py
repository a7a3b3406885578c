"""A load test's results as a table, as JSON and as a plot."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from matplotlib.figure import Figure

from seamask.files import replacing
from seamask_serving.bench.scenarios import Result

HEADER = ("Model", "Streams", "Batching", "Frames/s", "p50", "p95", "p99", "Pre", "Network", "Post", "Batch")
LEGEND = (
    "Times are in ms. For each step they are a frame's mean wait + the mean time of its batch. "
    "Batch is the network's mean and largest."
)


@dataclass(frozen=True)
class Capacity:
    model: str
    fps: float
    p99_ms: float
    cameras: int

    def __str__(self) -> str:
        return f"{self.model} carries {self.cameras} camera(s) at {self.fps:g} frames/s, p99 within {self.p99_ms:g} ms."


@dataclass(frozen=True)
class Report:
    method: str
    results: list[Result]
    capacities: list[Capacity]

    def rows(self) -> list[list[str]]:
        return [_row(result) for result in sorted(self.results, key=_order)]

    def notes(self) -> list[str]:
        voids = [each for each in sorted(self.results, key=_order) if each.timing.void]
        return [
            *(f"Void: {_label(each.model, each.batching)}, {each.load}: {each.timing.void}." for each in voids),
            *map(str, self.capacities),
        ]

    def save(self, folder: Path) -> None:
        with replacing(folder / "bench.json") as partial:
            partial.write_text(json.dumps(asdict(self), indent=2))
        with replacing(folder / "bench.png") as partial:
            self._figure().savefig(partial, dpi=110)

    def _figure(self) -> Figure:
        valid = sorted((each for each in self.results if not each.timing.void), key=_order)
        figure = Figure((14, max(4.5, 1.5 + 0.25 * len(valid))), layout="constrained")
        rates, latencies = figure.subplots(1, 2)
        for model, batching in dict.fromkeys((each.model, each.batching) for each in valid):
            runs = [each for each in valid if (each.model, each.batching, each.load.fps) == (model, batching, None)]
            points = [each.load.streams for each in runs], [each.timing.fps for each in runs]
            rates.plot(*points, "o-" if batching else "x--", label=_label(model, batching))
        rates.set(xlabel="Streams, flat out", ylabel="Frames/s", ylim=(0, None))
        names = [f"{_label(each.model, each.batching)}: {each.load}" for each in valid]
        for share in ("p99", "p95", "p50"):
            latencies.barh(names, [getattr(each.timing, f"{share}_ms") for each in valid], label=share)
        latencies.set(xlabel="Latency, ms")
        latencies.invert_yaxis()
        for panel in (rates, latencies) if valid else ():
            panel.legend()
        figure.suptitle(self.method, fontsize=9, wrap=True, parse_math=False)
        return figure


def _label(model: str, batching: bool) -> str:
    return model if batching else f"{model} without batching"


def _order(result: Result) -> tuple[object, ...]:
    return result.model, result.load.together, result.load.fps or 0, result.load.streams, not result.batching


def _row(result: Result) -> list[str]:
    start = [result.model, str(result.load), "on" if result.batching else "off"]
    if result.timing.void:
        return [*start, "void", *["-"] * (len(HEADER) - 4)]
    timing, network = result.timing, result.steps["backbone_heads"]
    return [
        *start,
        f"{timing.fps:.1f}",
        *(f"{value:.0f}" for value in (timing.p50_ms, timing.p95_ms, timing.p99_ms)),
        *(f"{step.queue_ms:.1f} + {step.compute_ms:.1f}" for step in result.steps.values()),
        f"{network.mean_batch:.1f}, {max(network.batches, default=0)}",
    ]
