"""How each camera is doing, as a table and as Prometheus metrics."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from rich.table import Table
from rich.text import Text

from seamask.terminal import printable

WATCHING = "watching"


@dataclass
class Status:
    name: str
    state: str = "connecting"
    answered: int = 0
    unanswered: int = 0
    losses: int = 0
    latency_s: float = 0.0  # summed over the answers, as is the next
    age_s: float = 0.0
    alarms: int = 0
    last: dict[str, Any] = field(default_factory=dict)  # the newest row
    _recent: deque[float] = field(default_factory=lambda: deque(maxlen=20))

    def count(self, row: dict[str, Any]) -> None:
        self.state, self.last = WATCHING, row
        self.answered += 1
        self.latency_s += row["latency_ms"] / 1000
        self.age_s += row["age_ms"] / 1000
        self._recent.append(time.monotonic())

    @property
    def fps(self) -> float | None:
        recent = self._recent
        return (len(recent) - 1) / (recent[-1] - recent[0]) if self.state == WATCHING and len(recent) > 1 else None

    def current(self, measure: str) -> Any:
        """None once it is out of date."""
        return self.last.get(measure) if self.state == WATCHING else None


def as_table(cameras: Sequence[Status]) -> Table:
    table = Table("Camera", "State", "Answers", "Frames/s", "Age ms", "Ships", "Algae", "Alarms", box=None)
    for each in cameras:
        values = each.answered, each.fps, *map(each.current, ("age_ms", "ships", "algae_coverage")), each.alarms
        formats = ",", ".1f", ".0f", "d", ".1%", "d"
        cells = ("-" if value is None else format(value, spec) for value, spec in zip(values, formats, strict=True))
        table.add_row(Text(printable(each.name)), each.state, *cells, style="red" if each.alarms else None)
    return table


class Metrics(Collector):
    def __init__(self, cameras: Sequence[Status]) -> None:
        self.cameras = cameras

    def collect(self) -> Iterator[Metric]:
        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        families: Any = (
            (gauge, "up", "1 while frames are being answered", lambda each: each.state == WATCHING),
            (counter, "answered_frames", "Frames answered", lambda each: each.answered),
            (counter, "unanswered_frames", "Frames that got no answer", lambda each: each.unanswered),
            (counter, "losses", "Times that the camera was lost", lambda each: each.losses),
            (counter, "latency_seconds", "Time from sending to the answer", lambda each: each.latency_s),
            (counter, "age_seconds", "Time from a frame's arrival to its answer", lambda each: each.age_s),
            (gauge, "ships", "Ships on the water", lambda each: each.current("ships")),
            (gauge, "algae_coverage", "Share of the water", lambda each: each.current("algae_coverage")),
            (gauge, "alarms", "Levels that are crossed now", lambda each: each.alarms),
        )
        for kind, name, text, read in families:
            family = kind(f"seamask_camera_{name}", text, labels=["camera"])
            for camera in self.cameras:
                if (value := read(camera)) is not None:
                    family.add_metric([printable(camera.name)], float(value))
            yield family
